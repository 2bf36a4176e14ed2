"""An image seen at the model's scale, read a window at a time."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.tiling import Window
from sau_net.card import Preprocessing, Scale
from sau_net.predict.levels import measure_levels

ZOOM_RANGE = (1 / 64, 8)
SAME_SIZE = 0.02  # a zoom this near 1 is not worth the blur of resizing
# The least unit, in grey levels: JPEG turns the grain that it is measured from into blocks.
JPEG_UNIT = {"image": 8, "local": 3}
READ_PIXELS = 2**25  # a larger part of an image is read and shrunk in halves
SAMPLE_PIXELS = 2**23  # levels come from at most this many pixels
SAMPLE_BLOCK_PIXELS = 2**16

_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def zoom_for(scale: Scale, image: Image, diameter_px: float | None = None) -> np.ndarray:
    """The factors for `image`: from its cells' diameter if given, else from its pixel size if known."""
    zoom = np.array(scale.zoom)
    if scale.spacing_um and image.spacing_um:
        zoom = np.divide(image.spacing_um, scale.spacing_um)
    if diameter_px is not None:
        zoom *= scale.diameter_px / max(diameter_px, 1e-9) / zoom[-1]
    if not ZOOM_RANGE[0] <= zoom[-1] <= ZOOM_RANGE[1]:
        cause = f"a diameter of {diameter_px} px"
        if diameter_px is None and image.spacing_um:
            cause = f"its pixel size of {image.spacing_um[-1]:.3g} µm"
        raise InputError(
            f"{cause} is too far from this model's scale. Give the cells' size with --diameter, between "
            f"{scale.diameter_px / ZOOM_RANGE[1]:.1f} and {scale.diameter_px / ZOOM_RANGE[0]:.0f} pixels."
        )
    return np.where(np.abs(zoom - 1) < SAME_SIZE, 1, zoom)


class ScaledImage:
    """`image` resized by `zoom`, which has one factor for each spatial axis."""

    def __init__(
        self,
        image: Image,
        zoom: Sequence[float] | np.ndarray,
        preprocessing: Preprocessing,
        levels: np.ndarray | None = None,
    ) -> None:
        self.image, self.preprocessing = image, preprocessing
        if levels is not None:
            self.levels = levels
        self.shape = tuple(
            max(round(size * factor), 1) for size, factor in zip(image.shape, zoom, strict=True)
        )
        self.zoom = np.divide(self.shape, image.shape)
        self._whole: np.ndarray | None = None

    def read(self, window: Window) -> np.ndarray:
        """The pixels of a window inside `shape`, as float32 (*window, channel).

        What was not imaged is NaN, for a model of local contrast. For the others it is filled in.
        """
        if self._whole is not None:
            return self._whole[window]
        source, valid, shape = (
            self.source(window),
            self.image.valid,
            [part.stop - part.start for part in window],
        )
        if shape[0] > 1 and math.prod(part.stop - part.start for part in source) > READ_PIXELS:
            first, last, rest = window[0].start, window[0].stop, window[1:]
            halves = slice(first, (first + last) // 2), slice((first + last) // 2, last)
            return np.concatenate([self.read((half, *rest)) for half in halves])
        pixels, retouch = self.image.pixels[source], self.preprocessing.retouch
        if valid is not None:
            pixels = np.where(valid[source[-2:]][..., None], pixels, np.float32(np.nan))
        if pixels.dtype.kind != "f" or (known := np.isfinite(pixels)).all():
            return resize(pixels, shape, retouch)
        if self.preprocessing.contrast != "local":
            return resize(_filled(pixels, known), shape, retouch)
        share = resize(known.astype(np.float32), shape)
        return resize(np.where(known, pixels, 0), shape) / np.where(share > 0.3, share, np.nan).astype(
            np.float32
        )

    @cached_property
    def levels(self) -> np.ndarray:
        """(2, channel): the background and the unit, from a bounded sample that ignores the tile grid."""
        if self.preprocessing.levels:
            return np.array(self.preprocessing.levels, np.float32)
        is_local = self.preprocessing.contrast == "local"
        levels = measure_levels(
            (self.sample() if is_local else without_padding(self.sample()))[None], self.preprocessing
        )[0]
        if self.image.lossy:
            levels[1] = np.maximum(levels[1], JPEG_UNIT[self.preprocessing.contrast])
        return levels

    @property
    def is_blank(self) -> bool:
        """Whether the image has one value throughout, as far as its sample shows."""
        plane = self.sample().sum(axis=-1)
        low, high = np.fmin.reduce(plane, axis=None), np.fmax.reduce(plane, axis=None)
        return not high - low > 1e-6 * abs(high)

    def source(self, window: Window) -> Window:
        """The part of the full-size image that a window shows."""
        parts = []
        for part, factor, size in zip(window, self.zoom, self.image.shape, strict=True):
            start = min(round(part.start / factor), size - 1)
            parts.append(slice(start, max(round(part.stop / factor), start + 1)))
        return tuple(parts)

    def place(self, points: np.ndarray, window: Window) -> np.ndarray:
        """Where points of the full-size image lie, on this image's axes, in the pixels read for `window`."""
        start, stop = np.array([(part.start, part.stop) for part in window]).T
        first, last = np.array([(part.start, part.stop) for part in self.source(window)]).T
        return (points + 0.5 - first) * (stop - start) / (last - first) + start - 0.5

    def sample(self) -> np.ndarray:
        """The whole image, which later reads then share, or evenly spread blocks of a huge one."""
        if self._whole is not None:
            return self._whole
        if math.prod(self.shape) <= SAMPLE_PIXELS:
            self._whole = self.read(tuple(slice(0, size) for size in self.shape))
            return self._whole
        block = np.minimum(self.shape, 2 * round(SAMPLE_BLOCK_PIXELS ** (1 / len(self.shape)) / 2))
        places = np.random.default_rng(0).random((SAMPLE_PIXELS // SAMPLE_BLOCK_PIXELS, len(self.shape)))
        starts = (places * (np.subtract(self.shape, block) + 1)).astype(int)
        return np.concatenate([self.read(tuple(map(slice, start, start + block))) for start in starts])


def part_of(image: Image, window: Window) -> Image:
    valid = None if image.valid is None else image.valid[window[-2:]]
    return replace(image, pixels=image.pixels[window], valid=valid, read_channel=None)


def without_padding(pixels: np.ndarray) -> np.ndarray:
    """Drop the flat rows and columns of a mosaic that is mostly padding, which would hide its noise.

    A background that is flat between the cells too, as after thresholding, is no padding.
    """
    rows = pixels.reshape(-1, *pixels.shape[-2:])[..., 0]
    kept_rows, kept_columns = np.ptp(rows, axis=1) > 0, np.ptp(rows, axis=0) > 0
    if not 0 < kept_rows.mean() * kept_columns.mean() < 0.5:
        return pixels
    kept = pixels.reshape(-1, *pixels.shape[-2:])[np.ix_(kept_rows, kept_columns)]
    padding = rows[np.argmin(kept_rows), np.argmin(kept_columns)]
    return kept if np.mean(kept[..., 0] == padding) < 0.1 else pixels


def resize(pixels: np.ndarray, shape: Sequence[int], despeckle: bool = False) -> np.ndarray:
    """([z,] y, x, channel) as float32 with the spatial size `shape`."""
    if pixels.shape[:-1] == tuple(shape):
        return pixels.astype(np.float32, copy=False)
    planes = np.moveaxis(pixels, -1, 0).reshape(-1, *pixels.shape[-3:-1])
    resized = np.stack(
        [_resize_plane(_despeckle(plane) if despeckle else plane, *shape[-2:]) for plane in planes]
    )
    if len(shape) == 3:
        stacks = resized.reshape(pixels.shape[-1], pixels.shape[0], -1)
        resized = np.stack([_resize_plane(stack, shape[0], stack.shape[1]) for stack in stacks])
    return np.ascontiguousarray(np.moveaxis(resized.reshape(-1, *shape), 0, -1))


def _resize_plane(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    method = cv2.INTER_AREA if height * width < plane.size else cv2.INTER_LINEAR
    return cv2.resize(plane.astype(np.float32, copy=False), (width, height), interpolation=method)


def _despeckle(plane: np.ndarray) -> np.ndarray:
    """Cap each pixel at its brightest neighbour, or resizing would smear a hot pixel into a spot."""
    plane = np.ascontiguousarray(plane, plane.dtype if plane.dtype in (np.uint8, np.uint16) else np.float32)
    return np.minimum(plane, cv2.dilate(plane, _NEIGHBOURS)) if plane.size > 1 else plane


def _filled(pixels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Give a NaN or infinite pixel its left neighbour's value, or the median where that is missing too."""
    filled = np.where(known, pixels, np.roll(pixels, 1, axis=-2))
    return np.where(np.isfinite(filled), filled, np.median(pixels[known]) if known.any() else 0)
