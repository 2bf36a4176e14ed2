"""What `model.json` holds for a grader.

No setting has a default here: the values are in `recipes.py`, where they can change without changing the
results of a saved model.
"""

from typing import Any, Literal

from pydantic import BaseModel, Field

from cellcore.novelty import Familiar
from mil_net.architecture import Framing, Unet, Vit

KIND = "grading"


class Texture(BaseModel, frozen=True):
    """How texture tells cells from bare dish."""

    contrast: float  # the least ratio by which cells have more texture than the dish
    # A dish is smooth against its brightness, or far smoother than the cells. Tissue has neither.
    smooth: float
    clear_contrast: float
    rough: float  # texture against brightness, above which an even field is full of something
    noise_ratio: float  # and against the finest grain, above which it is not the camera's noise
    smallest_share: float  # of the field, for either dish or cells
    # Texture counts as none below these shares of the brightness, the strongest texture and one grey level.
    floors: tuple[float, float, float]
    median_px: int  # the width of the filter that drops debris
    rim_px: int  # the width of the square around a black border's pixels that is ignored


class Blend(BaseModel, frozen=True):
    """A pixel's log odds: one of the network's maps, plus the texture cue if there is one."""

    network_weight: float
    texture_weight: float
    texture_offset: float


class LearntOutline(BaseModel, frozen=True):
    """The default recipe's masks. Sizes are in pixels of the working copy."""

    kind: Literal["learnt"] = "learnt"
    texture: Texture
    cells: Blend
    colony: Blend | None  # None where a colony is whatever is not bare dish
    sure_cells: float  # the level of the map `cells` that overrules the texture cue
    opening_px: int  # anything thinner is debris
    smallest_area_px: int  # and so is anything smaller,
    smallest_share: float  # unless it covers this share of the field
    hole_share: float  # of the field: a smaller hole is filled
    empty_share: float  # of the field: fewer cells than this are no colony


class ActivationOutline(BaseModel, frozen=True):
    """The paper's mask: the last layer's mean, thresholded and opened, and its largest object."""

    kind: Literal["activation"] = "activation"
    opening_px: int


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
    framing: Framing
    encoder: Vit | Unet = Field(discriminator="kind")
    outline: LearntOutline | ActivationOutline = Field(discriminator="kind")
    clear_lead: float  # of the grade's probability over the next; less is borderline
    field_um: (
        tuple[float, float] | None
    )  # the sizes of field that it suits, if the training images knew theirs
    record: Record
    familiar: Familiar
    trained_on: tuple[str, ...]  # digests of the training images
