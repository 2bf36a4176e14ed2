"""What `model.json` says about a counter: all that is needed to rebuild and run it."""

from typing import Any

import numpy as np
from pydantic import BaseModel

from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.novelty import Familiar
from sau_net.measure.intervals import Calibration
from sau_net.predict.levels import measure_levels
from sau_net.predict.scaling import ScaledImage, without_padding
from sau_net.recipes import Architecture

KIND = "counting"
ZOOM_RANGE = (1 / 64, 8)
JPEG_CONTRAST = 8  # the least, in grey levels: JPEG hides the grain from which the noise floor is measured


class Scale(BaseModel, frozen=True):
    """How images are resized before the network sees them. Tuples have one value a spatial axis."""

    zoom: tuple[float, ...]  # for an image taken like the training images
    spacing_um: tuple[float, ...] | None  # of a resized pixel, if the training images knew theirs
    diameter_px: float  # of a typical cell across the plane, after resizing

    def zoom_for(self, image: Image, diameter_px: float | None = None) -> np.ndarray:
        """The factors for `image`: from its cells' diameter if given, else from its pixel size if known."""
        zoom = np.array(self.zoom)
        if self.spacing_um and image.spacing_um:
            zoom = np.divide(image.spacing_um, self.spacing_um)
        if diameter_px is not None:
            zoom *= self.diameter_px / max(diameter_px, 1e-9) / zoom[-1]
        if not ZOOM_RANGE[0] <= zoom[-1] <= ZOOM_RANGE[1]:
            cause = f"a diameter of {diameter_px} px"
            if diameter_px is None and image.spacing_um:
                cause = f"its pixel size of {image.spacing_um[-1]:.3g} µm"
            raise InputError(
                f"{cause} is too far from this model's scale. Give the cells' size with --diameter, between "
                f"{self.diameter_px / ZOOM_RANGE[1]:.1f} and {self.diameter_px / ZOOM_RANGE[0]:.0f} pixels."
            )
        return np.where(np.abs(zoom - 1) < 0.02, 1, zoom)  # not worth the blur of resizing


class Card(BaseModel, frozen=True):
    architecture: Architecture
    channels: int
    colour: bool
    channel_names: tuple[str, ...] = ()  # if the training images had any
    classes: tuple[str, ...]  # empty if the dots had none
    scale: Scale
    sigma_px: float
    tile: int
    tile_margin: int
    levels: tuple[tuple[float, ...], ...] | None  # fixed mean and deviation; None measures each image
    light_ground: bool = False  # see measure_levels
    faint_output: float  # network output up to this is background
    cells_per_output: tuple[float, ...]  # for each class
    familiar: Familiar | None = None
    least_sharpness: float = 0  # below it, the network is not finding single cells
    calibration: Calibration | None = None

    # A record only: counting reads none of it.
    recipe: dict[str, Any] = {}
    seed: int
    trained_on: tuple[str, ...]  # digests of the images
    scores: dict[str, float] = {}

    @property
    def axes(self) -> int:
        return len(self.scale.zoom)

    def levels_for(self, scaled: ScaledImage) -> np.ndarray:
        """(2, channel): what the image is normalised by."""
        if self.levels:
            return np.array(self.levels, np.float32)
        levels = measure_levels(without_padding(scaled.sample())[None], light=self.light_ground)[0]
        if scaled.image.lossy:
            levels[1] = np.maximum(levels[1], JPEG_CONTRAST)
        return levels
