"""Everything that decides how a counter is trained, as frozen values."""

from dataclasses import dataclass, replace
from typing import Any, Literal

# What a pixel is measured against: the training set's mean and deviation, one contrast for its image, or
# its own surroundings.
Contrast = Literal["fixed", "image", "local"]

# What a surveyor tells apart.
SIZE_BINS_PX = tuple(9 * 2 ** (k / 2) for k in range(-4, 5))
CONDITIONS = ("fine", "blurred", "noisy", "saturated")
KINDS = ("nuclei", "cells")  # the bundled models


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The shape of the network. The defaults are the paper's."""

    widths: tuple[int, ...] = (32, 64, 128, 256)  # features at each level of the U-Net
    depths: tuple[int, ...] = (2, 2, 2, 2)  # 3×3 convolutions at each level on the way down
    decoder_depths: tuple[int, ...] = (2, 2, 2)  # and on the way up, finest level first
    stride: int = 1  # above 1, a strided first layer: density comes at 1/stride of the input's size
    add_skips: bool = False  # in place of concatenating them
    norm_first: bool = False  # batch norm before ReLU, where it folds into the convolution
    key_width: int | None = 256  # of self-attention; None leaves it out
    reach: float | None = None  # of self-attention, in positions of the deepest level; None is the whole tile
    dropout: float = 0.5
    rays: int = 0  # radii of each cell's outline
    surveys: bool = False  # no decoder and no density: it tells the cells' size, condition and kind

    @property
    def multiple(self) -> int:
        """The sides of an input must be multiples of this."""
        return self.stride * 2 ** (len(self.widths) - 1)


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Random changes beyond flips and quarter turns. Intensities are in units of a cell's contrast."""

    zoom: float  # factors apply either way: 1.2 is from 1/1.2 to 1.2
    gain: float
    colour: float
    offset: float
    noise: float
    blur_px: float
    warped: float  # share of crops that are turned by any angle and squeezed
    empty: float  # share of crops that hold only camera noise
    flawed: float  # share of crops with text, fibres, frames and the like drawn in


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    architecture: Architecture

    # Input and target. Lengths are pixels at the model's scale.
    contrast: Contrast
    diameter_px: float | None  # images are resized to give cells about this size; None leaves them
    sigma_px: float  # of the Gaussian at each dot
    density_scale: float
    tile: int
    tile_margin: int

    # Batches
    batch: int
    crop: int
    crop_margin: int  # the loss ignores this much where a crop cuts through the image
    augmentation: Augmentation | None

    # Loss and optimiser
    window_weight: float  # of the absolute error of local counts, beside the pixel-wise squared error
    leak: float  # share of the gradient that passes the head's ReLU where it is off
    muon: bool  # for convolution kernels, in place of AdamW
    steps: int | None  # None follows the number of dots
    learning_rate: float
    warm_up: float  # share of the steps
    first_restart: int | None  # each later cosine cycle is twice as long; None makes one cycle
    weight_decay: float  # Keras multiplies it by the learning rate

    # Batch norm and finish
    online_at: float | None  # share of the steps after which online batch norm fixes the statistics
    faint_density: float  # share of a dot's peak below which density is background, and exactly zero
    least_peak: float  # and the share of it below which a whole bump is no cell
    half_precision: bool  # multiply in bfloat16 where the processor can; it pays only for large networks
    correct_bias: bool  # scale counts so that they are right on average over the training images

    def steps_for(self, dots: int, *, from_scratch: bool) -> int:
        return self.steps or round(min(max(260 * (dots / 100) ** 0.68, 150), 7000)) * (
            2 if from_scratch else 1
        )

    def for_axes(self, axes: int) -> "Recipe":
        """For volumes, crops, tiles and widths are smaller. A value that was changed by hand stays."""
        if axes == 2:
            return self
        # About half as wide, in multiples of 16: other widths make 3D convolutions ten times slower.
        widths = tuple(-(-width // 32) * 16 for width in self.architecture.widths)
        changes: dict[str, Any] = {
            "architecture": replace(self.architecture, widths=widths),
            "diameter_px": self.diameter_px and 0.8 * self.diameter_px,
            "density_scale": self.density_scale * 2.5 * self.sigma_px,  # keeps the height of a dot's peak
            "tile": 128,
            "tile_margin": 16,
            "batch": max(self.batch // 4, 2),
            "crop": 40,
            "crop_margin": self.crop_margin // 2,
        }
        named = PAPER if self.contrast == PAPER.contrast else TUNED
        return replace(
            self, **{k: value for k, value in changes.items() if getattr(self, k) == getattr(named, k)}
        )


# Sections 5.1 and 5.2, with the values for VGG. The published rows rest on these: never change them.
PAPER = Recipe(
    name="paper",
    architecture=Architecture(),
    contrast="fixed",
    diameter_px=None,
    sigma_px=3,
    density_scale=100,
    tile=640,
    tile_margin=48,
    batch=75,
    crop=224,
    crop_margin=0,
    augmentation=None,
    window_weight=0,
    leak=0,
    muon=False,
    steps=350,
    learning_rate=1e-3,
    warm_up=0,
    first_restart=50,
    weight_decay=1.0,  # the paper's 0.001 a step, at the full learning rate
    online_at=1,
    faint_density=0,
    least_peak=0,
    half_precision=True,
    correct_bias=False,
)

TUNED = Recipe(
    name="tuned",
    architecture=Architecture(
        widths=(24, 48, 64),
        depths=(1, 2, 2),
        decoder_depths=(1, 1),
        stride=2,
        add_skips=True,
        norm_first=True,
        key_width=16,
        reach=2,
        dropout=0,
    ),
    contrast="local",
    diameter_px=10,
    sigma_px=2,
    density_scale=10,
    tile=512,
    tile_margin=32,
    batch=6,
    crop=64,
    crop_margin=4,
    augmentation=Augmentation(
        zoom=1.08,
        gain=1.25,
        colour=1.1,
        offset=0.06,
        noise=0.08,
        blur_px=0.6,
        warped=0.25,
        empty=0.05,
        flawed=0.15,
    ),
    window_weight=2,
    leak=0.3,
    muon=True,
    steps=None,
    learning_rate=0.012,
    warm_up=0.1,
    first_restart=None,
    weight_decay=0.05,
    online_at=0.65,  # with fixed statistics at the full learning rate, training can blow up
    faint_density=0.01,
    least_peak=0.05,
    half_precision=False,
    correct_bias=True,
)

RECIPES = {recipe.name: recipe for recipe in (TUNED, PAPER)}
