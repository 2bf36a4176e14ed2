"""From an image of any size to the small arrays that the networks work on."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cellcore.images import Image
from cellcore.tiling import Window, tiles

_BLOCK_PX = 2048


def shrink(image: Image, side_px: int, window: Window | None = None) -> np.ndarray:
    """Finite float32 (y, x, channel) of the image or a window of it, at most `side_px` a side."""
    window = window or tuple(slice(0, side) for side in image.shape)
    shape = [part.stop - part.start for part in window]
    scale = min(1, side_px / max(shape))
    # Whole bins are several times quicker than any other ratio.
    small = binned(image, window, max(1, max(shape) // side_px))
    return resize(small, [max(1, round(side * scale)) for side in shape])


def binned(image: Image, window: Window, factor: int) -> np.ndarray:
    """The means of a window's squares of `factor` pixels, as finite float32 (y, x, channel). Gaps are 0.

    A large window is read block by block.
    """
    shape = [math.ceil((part.stop - part.start) / factor) for part in window]
    if factor == 1:
        return _read(image, window)
    result = np.empty((*shape, image.channels), np.float32)
    for tile in tiles(shape, [max(1, _BLOCK_PX // factor)] * 2):
        block = _read(
            image,
            tuple(
                slice(whole.start + part.start * factor, min(whole.start + part.stop * factor, whole.stop))
                for whole, part in zip(window, tile.core, strict=True)
            ),
        )
        result[tile.core] = resize(padded(block, factor, cv2.BORDER_REPLICATE), result[tile.core].shape[:2])
    return result


def padded(values: np.ndarray, step: int, border: int = cv2.BORDER_REFLECT) -> np.ndarray:
    """(y, x) or (y, x, channel), made longer at its bottom and right so that `step` divides its sides."""
    below, right = (-side % step for side in values.shape[:2])
    if not below and not right:
        return values
    return cv2.copyMakeBorder(values, 0, below, 0, right, border).reshape(
        len(values) + below, -1, *values.shape[2:]
    )


def resize(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """(y, x) or (y, x, channel) at another (y, x): averaged when it shrinks, bicubic when it grows."""
    method = cv2.INTER_AREA if math.prod(shape) < math.prod(values.shape[:2]) else cv2.INTER_CUBIC
    resized = cv2.resize(np.ascontiguousarray(values, np.float32), (shape[1], shape[0]), interpolation=method)
    return resized.reshape(*shape, *values.shape[2:])


def _read(image: Image, window: Window) -> np.ndarray:
    block = np.ascontiguousarray(image.pixels[window], np.float32)
    if image.pixels.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
        block = np.where(finite, block, np.median(block[finite]) if finite.any() else np.float32(0))
    return block if image.valid is None else block * image.valid[window][..., None]
