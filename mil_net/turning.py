"""The eight turned and mirrored views of an image, and the one of them that every network is shown."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from cellcore.images import Image, LazyArray, Pixels
from cellcore.tiling import Window

AS_IT_IS = 0
_FLIP_Y, _FLIP_X, _SWAP = 1, 2, 4  # the bits of a view; the flips come first
HALF_TURN = _FLIP_Y | _FLIP_X
_MIDDLE_PX = 2048

Array = TypeVar("Array", np.ndarray, LazyArray, Pixels)


def upright_view(image: Image) -> int:
    """The view that is wider than high, and brighter towards its bottom and right.

    However an image was turned or mirrored, this view of it has the very same pixels. So do the results.
    """
    margins = [max(0, side - _MIDDLE_PX) // 2 for side in image.shape]
    middle = image.pixels[
        tuple(slice(gap, side - gap) for gap, side in zip(margins, image.shape, strict=True))
    ]
    if middle.dtype.kind == "f":
        middle = np.where(np.isfinite(middle), middle, 0)
    bright = middle > middle.mean(dtype=float)  # so that a scale bar weighs no more than its area
    totals = np.count_nonzero(bright, axis=(1, 2)), bright.sum(axis=0, dtype=np.int32).sum(axis=1)
    down, across = (((line - line[::-1]) * np.arange(len(line))).sum() for line in totals)
    is_high = (image.shape[0], abs(down)) > (image.shape[1], abs(across))
    return _FLIP_Y * int(down < 0) | _FLIP_X * int(across < 0) | _SWAP * int(is_high)


def turned(image: Image, view: int) -> Image:
    spacing = image.spacing_um[::-1] if image.spacing_um and view & _SWAP else image.spacing_um
    valid = None if image.valid is None else turn(image.valid, view)
    return replace(image, pixels=turn(image.pixels, view), valid=valid, spacing_um=spacing, read_channel=None)


def turn(pixels: Array, view: int) -> Array:
    """One of the views 0 to 7 of (y, x, ...). Nothing is copied or read."""
    steps = -1 if view & _FLIP_Y else 1, -1 if view & _FLIP_X else 1
    order = (1, 0, *range(2, pixels.ndim)) if view & _SWAP else tuple(range(pixels.ndim))
    if isinstance(pixels, np.ndarray):
        return pixels[:: steps[0], :: steps[1]].transpose(order)

    def read(window: Window) -> np.ndarray:
        parts = [window[axis] for axis in order]
        for axis, step in enumerate(steps):
            span = range(pixels.shape[axis])[::step][parts[axis]]
            parts[axis] = slice(span.start, span.stop if span.stop >= 0 else None, span.step)
        return pixels[tuple(parts)].transpose(order)

    return LazyArray(tuple(pixels.shape[axis] for axis in order), pixels.dtype, read)


def turn_back(pixels: Array, view: int) -> Array:
    return turn(turn(pixels, view & _SWAP), view & HALF_TURN)


def points_turned_back(points: np.ndarray, shape: tuple[int, ...], view: int) -> np.ndarray:
    """Where `points` (n, 2) of a view of this `shape` lie in the image itself."""
    if view & _SWAP:
        points, shape = points[:, ::-1], shape[::-1]
    return np.where([view & _FLIP_Y, view & _FLIP_X], np.subtract(shape, 1) - points, points)
