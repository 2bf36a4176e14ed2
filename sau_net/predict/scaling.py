"""An image seen at the model's scale, read a window at a time."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cellcore.images import Image
from cellcore.tiling import Window

SAMPLE_PIXELS = 2**23  # levels come from at most this many pixels
SAMPLE_BLOCK_PIXELS = 2**16

_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


class ScaledImage:
    """`image` resized by `zoom`, which has one factor for each spatial axis."""

    def __init__(self, image: Image, zoom: Sequence[float] | np.ndarray) -> None:
        self.image = image
        self.shape = tuple(
            max(round(size * factor), 1) for size, factor in zip(image.shape, zoom, strict=True)
        )
        self.zoom = np.divide(self.shape, image.shape)
        self._whole: np.ndarray | None = None

    def read(self, window: Window) -> np.ndarray:
        """The pixels of a window inside `shape`, as finite float32 (*window, channel)."""
        if self._whole is not None:
            return self._whole[window]
        pixels = _finite(self.image.pixels[self.source(window)])
        return resize(pixels, [part.stop - part.start for part in window])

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
        if math.prod(self.shape) <= SAMPLE_PIXELS:
            if (
                math.prod(self.image.shape) > 4 * SAMPLE_PIXELS
            ):  # small only after resizing: read it in strips
                step = max(int(self.shape[0] * SAMPLE_PIXELS / math.prod(self.image.shape)), 1)
            else:
                step = self.shape[0]
            rest = [slice(0, size) for size in self.shape[1:]]
            strips = [
                (slice(at, min(at + step, self.shape[0])), *rest) for at in range(0, self.shape[0], step)
            ]
            self._whole = np.concatenate([self.read(strip) for strip in strips])
            return self._whole
        block = np.minimum(self.shape, 2 * round(SAMPLE_BLOCK_PIXELS ** (1 / len(self.shape)) / 2))
        places = np.random.default_rng(0).random((SAMPLE_PIXELS // SAMPLE_BLOCK_PIXELS, len(self.shape)))
        starts = (places * (np.subtract(self.shape, block) + 1)).astype(int)
        return np.concatenate([self.read(tuple(map(slice, start, start + block))) for start in starts])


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


def resize(pixels: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """([z,] y, x, channel) as float32 with the spatial size `shape`."""
    if pixels.shape[:-1] == tuple(shape):
        return pixels.astype(np.float32, copy=False)
    planes = np.moveaxis(pixels, -1, 0).reshape(-1, *pixels.shape[-3:-1])
    resized = np.stack([_resize_plane(_despeckle(plane), *shape[-2:]) for plane in planes])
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


def _finite(pixels: np.ndarray) -> np.ndarray:
    """Give a NaN or infinite pixel its left neighbour's value, or the median where that is missing too."""
    if pixels.dtype.kind != "f" or (known := np.isfinite(pixels)).all():
        return pixels
    filled = np.where(known, pixels, np.roll(pixels, 1, axis=-2))
    return np.where(np.isfinite(filled), filled, np.median(pixels[known]) if known.any() else 0)
