"""What `model.json` says about a counter: all that is needed to rebuild and run it."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from cellcore.novelty import Familiar
from sau_net.recipes import Architecture, Contrast

KIND = "counting"


class Preprocessing(BaseModel, frozen=True):
    """How pixel values reach the network."""

    contrast: Contrast
    levels: tuple[tuple[float, ...], ...] | None = None  # the mean and deviation of `fixed` contrast
    light_ground: bool = False  # for `image` contrast: the background is the bright tenth, not the median
    unit_by_channel: bool = False  # for `local` contrast: each channel has its own noise, as colours have not
    # Pixels with less grain, in units of noise, have no say in the background, so a dark surround has little.
    least_grain: float = 0
    retouch: bool = False  # scale bars, blank borders and hot pixels are painted over first


class Scale(BaseModel, frozen=True):
    """How images are resized before the network sees them. Tuples have one value a spatial axis."""

    zoom: tuple[float, ...]  # for an image taken like the training images
    spacing_um: tuple[float, ...] | None  # of a resized pixel, if the training images knew theirs
    diameter_px: float = Field(gt=0)  # of a typical cell across the plane, after resizing


class Calibration(BaseModel, frozen=True):
    """The count ± `width` × (count + 1) ** `growth`; past `largest`, a fixed share of the count."""

    width: float = Field(ge=0)
    growth: float = 0.75  # between independent mistakes (0.5) and a misjudged image (1)
    largest: float  # of the counts seen; nothing says that the errors of larger ones average out
    images: int
    smear_weight: float = 0  # `width` × this × the density's smear is a further share of the count


class Card(BaseModel, frozen=True, extra="forbid"):
    architecture: Architecture
    preprocessing: Preprocessing
    channels: int = Field(ge=1)
    colour: bool
    also_grey: bool = False  # a colour model that takes grey images too
    channel_names: tuple[str, ...] = ()  # if the training images had any
    classes: tuple[str, ...]  # empty if the dots had none
    scale: Scale
    sigma_px: float = Field(gt=0)
    tile: int
    tile_margin: int = Field(ge=0)
    arithmetic: Literal["float32", "int8"] = "float32"  # of the convolutions in `model.onnx`
    faint_output: float  # network output up to this is background
    least_peak: float = 0  # and so is a bump that peaks below this; from twice this, it counts in full
    cells_per_output: tuple[float, ...]  # for each class
    familiar: Familiar | None = None
    calibration: Calibration | None = None
    surveyor: Architecture | None = None  # the network that finds the cells' size in each image
    kind_of_cell: str | None = None  # the surveyor's name for what this model counts
    unlearnt: tuple[str, ...] = ()  # what it fails to find in its own training images: classes, or "cells"

    # A record only: counting reads none of it.
    recipe: dict[str, Any] = {}
    started_from: str | None = None
    seed: int
    trained_on: tuple[str, ...]  # digests of the images
    scores: dict[str, float] = {}

    @property
    def axes(self) -> int:
        return len(self.scale.zoom)

    def model_post_init(self, _: Any) -> None:
        multiple, core = self.architecture.multiple, self.tile - 2 * self.tile_margin
        if core < multiple or self.tile % multiple or self.tile_margin % multiple:
            raise ValueError(
                f"tile and tile_margin must be multiples of {multiple}, and the tile wider than both margins"
            )
        if len(self.cells_per_output) != max(len(self.classes), 1):
            raise ValueError("cells_per_output needs one value for each class")
        if len(self.scale.spacing_um or self.scale.zoom) != self.axes or min(self.scale.zoom) <= 0:
            raise ValueError("scale needs one positive zoom, and one spacing or none, for each axis")
