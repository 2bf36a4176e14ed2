"""An array that is read only where it is sliced."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from cellcore.tiling import Window


@dataclass(frozen=True, eq=False)
class LazyArray:
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Window], np.ndarray]  # gets one slice for every axis, in bounds and not empty

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        """As NumPy's. Only the box around the elements asked for is read."""
        index = index if isinstance(index, tuple) else (index,)
        if len(index) <= self.ndim and all(type(part) is slice and (part.step or 1) > 0 for part in index):
            return self._box([range(size)[part] for size, part in zip(self.shape, index, strict=False)])
        parts = list(map(_plain, index))
        free = self.ndim - sum(map(_axes_taken, parts))
        if free < 0 or sum(part is ... for part in parts) > 1:
            raise IndexError(f"too many indices for an array of shape {self.shape}")
        spans: list[range] = []
        picks: list[Any] = []  # what takes the result from the box
        for part in parts:
            sizes = self.shape[len(spans) :]
            if part is ... or (isinstance(part, np.ndarray) and part.dtype == bool):
                spans += map(range, sizes[: free if part is ... else part.ndim])
            elif isinstance(part, slice):
                span = range(sizes[0])[part]
                spans.append(span if span.step > 0 else span[::-1])
                part = slice(None, None, 1 if span.step > 0 else -1)
            elif part is not None:
                if ((part < -sizes[0]) | (part >= sizes[0])).any():
                    raise IndexError(f"an index is out of bounds for axis {len(spans)} with size {sizes[0]}")
                part = np.where(part < 0, part + sizes[0], part)
                spans.append(range(part.min(), part.max() + 1) if part.size else range(0))
                part = part - spans[-1].start
            picks.append(part)
        return self._box(spans)[tuple(picks)]

    def _box(self, spans: list[range]) -> np.ndarray:
        """spans: rising, over the leading axes."""
        spans = [*spans, *map(range, self.shape[len(spans) :])]
        if not all(spans):
            return np.empty([len(span) for span in spans], self.dtype)
        return self.read(tuple([slice(span.start, span[-1] + 1, span.step) for span in spans]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[()], dtype)


Pixels = np.ndarray | LazyArray


def _plain(part: Any) -> Any:
    """Numbers and lists as arrays."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    array = np.asarray(part)
    if array.dtype.kind not in "biu" and array.size:
        raise IndexError(f"{part!r} is not an index")
    return array if array.dtype == bool else array.astype(np.intp)


def _axes_taken(part: Any) -> int:
    if isinstance(part, np.ndarray) and part.dtype == bool:
        return part.ndim
    return 0 if part is None or part is ... else 1


def map_pixels(pixels: Pixels, convert: Callable[[np.ndarray], np.ndarray]) -> Pixels:
    """Apply a function of each pixel's channels, (..., channel) to (..., channel), lazily if lazy."""
    if isinstance(pixels, np.ndarray):
        return convert(pixels)
    probe = convert(np.zeros((1, pixels.shape[-1]), pixels.dtype))
    return LazyArray(
        (*pixels.shape[:-1], probe.shape[-1]),
        probe.dtype,
        lambda window: convert(pixels[window[:-1]])[..., window[-1]],
    )


def project_planes(stack: Pixels) -> LazyArray:
    """The maximum along the first axis."""

    def read(window: Window) -> np.ndarray:
        # A plane at a time, so that a deep stack takes no more memory. fmax passes over NaN.
        return reduce(np.fmax, (stack[(slice(z, z + 1), *window)][0] for z in range(len(stack))))

    return LazyArray(stack.shape[1:], stack.dtype, read)
