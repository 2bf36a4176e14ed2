"""What `model.json` holds for a grader.

No setting has a default here: the values are in `recipes.py`, where they can change without changing the
results of a saved model.
"""

import math
from typing import Any, Literal

from pydantic import BaseModel, Field

from cellcore.novelty import Familiar

KIND = "grading"
FIELD_MARGIN = 1.25  # fields of view that differ by less count as alike; objectives differ by more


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

    working_px: (
        int  # the longer side, at most, of the copy that training keeps and the encoder's input comes from
    )
    area_px: int  # of the encoder's input, roughly
    step_px: int  # divides that input's sides
    square: bool  # otherwise the image keeps its proportions

    def size(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The encoder's (y, x) for an image of `shape`."""
        steps = self.area_px / self.step_px**2
        rows = math.sqrt(steps * (1 if self.square else shape[0] / shape[1]))
        height, width = (max(1, round(min(side, steps))) * self.step_px for side in (rows, steps / rows))
        return height, width


class Preprocessing(BaseModel, frozen=True):
    """What is done to an image before it is resized."""

    paint_over: bool  # scale bars and blank borders, for an encoder that was never taught to ignore them
    upright: bool  # it is turned to one of its eight views, so that turning it changes no result


class TrainingField(BaseModel, frozen=True):
    """The largest field of view in training. A larger image, such as a well, is seen in such parts."""

    side_px: float  # of a square of the same area
    side_um: float | None  # None where the images had no pixel size


class CoveredOutline(BaseModel, frozen=True):
    """A colony is what `mil-net outline` finds: cells on a bare dish."""

    kind: Literal["covered"] = "covered"


class LearntOutline(BaseModel, frozen=True):
    """A colony is what masks or labels taught. Its log odds are a sum of the map `colony` and the cells."""

    kind: Literal["learnt"] = "learnt"
    colony_weight: float
    covered_weight: float  # of the outline network's answer, from -1 on bare dish to 1 on cells
    offset: float
    smallest_share: float  # of a field: anything smaller is debris
    hole_share: float  # of a field: a smaller hole is filled


class ActivationOutline(BaseModel, frozen=True):
    """The paper's mask: the last layer's mean, thresholded and opened, and its largest object."""

    kind: Literal["activation"] = "activation"
    opening_px: int


Outline = CoveredOutline | LearntOutline | ActivationOutline


class Estimate(BaseModel, frozen=True):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} (95% interval {self.low:.3f} to {self.high:.3f})"


class Record(BaseModel, frozen=True):
    """How the model came about. Grading reads none of it."""

    recipe: dict[str, Any]
    seed: int
    images: int
    groups: int | None  # None where they were not known
    masks: int
    scores: dict[str, Estimate]  # cross-validated


class Card(BaseModel, frozen=True):
    classes: tuple[str, ...]
    channels: Literal[1, 3]  # three are red, green and blue
    preprocessing: Preprocessing
    framing: Framing
    training_field: TrainingField | None  # None where an image is always one field
    encoder: Vit | Unet = Field(discriminator="kind")
    pooling: Literal["all", "specimen"]  # the patches that the head averages
    outline: Outline = Field(discriminator="kind")
    clear_lead: float  # of the grade's probability over the next; less is borderline
    field_um: tuple[float, float] | None  # the sizes of field that it suits, if they were known
    record: Record
    familiar: Familiar
    trained_on: tuple[str, ...]  # digests of the training images
