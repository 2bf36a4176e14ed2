"""The shapes of the two encoders and of their input: all that is needed to rebuild and feed one."""

import math
from typing import Literal

from pydantic import BaseModel


class Vit(BaseModel, frozen=True):
    kind: Literal["vit"] = "vit"
    width: int
    taps: tuple[int, ...]  # the blocks, from 1, whose outputs make up the features; the last is the depth
    heads: int
    patch_px: int
    grid: int  # patches along a side of the learnt position embedding


class Unet(BaseModel, frozen=True):
    kind: Literal["unet"] = "unet"
    widths: tuple[int, ...]


class Framing(BaseModel, frozen=True):
    """The sizes at which an image is seen."""

    working_px: int  # the longer side, at most, of the working copy, on which outlines are drawn
    area_px: int  # of the encoder's input, roughly
    step_px: int  # divides that input's sides
    square: bool  # otherwise the image keeps its proportions

    def size(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The encoder's (y, x) for an image of `shape`."""
        steps = self.area_px / self.step_px**2
        rows = math.sqrt(steps * (1 if self.square else shape[0] / shape[1]))
        height, width = (max(1, round(min(side, steps))) * self.step_px for side in (rows, steps / rows))
        return height, width
