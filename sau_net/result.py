"""What counting one image gives."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cellcore.annotations import Dots
from cellcore.tiling import Window
from sau_net.points import find_points


@dataclass(frozen=True)
class DensityGrid:
    """Density as the network gives it, coarser than the image."""

    values: Any  # ([z,] y, x, class); an array, held compressed for a huge image
    step: np.ndarray  # pixels of the image that one value covers, along each axis
    image_shape: tuple[int, ...]
    sigma: float  # of one cell's bump, in values

    def at_full_size(self, window: Window) -> np.ndarray:
        """Each value shared among the image's pixels that it covers, so that sums are kept."""
        spans = [range(*part.indices(size)) for part, size in zip(window, self.image_shape, strict=True)]
        covering = tuple(
            slice(int(span.start / step), min(math.ceil(span.stop / step), size))
            for span, step, size in zip(spans, self.step, self.values.shape, strict=False)
        )
        density = self.values[covering]
        for axis, (span, part) in enumerate(zip(spans, covering, strict=True)):
            edges = np.minimum(np.arange(part.start, part.stop + 1) * self.step[axis], self.image_shape[axis])
            density = _rebin(density, axis, edges, np.arange(span.start, span.stop + 1))
        return density


@dataclass(frozen=True)
class Result:
    count: float
    interval: tuple[float, float] | None  # holds the true count 90% of the time; None if not known
    note: str
    class_counts: dict[str, float]  # empty for a model without classes
    sharpness: float  # Σ density² / Σ density on the grid: low where the map is smeared
    grid: DensityGrid

    @property
    def counts(self) -> list[float]:
        """One count for each class, or the total alone."""
        return list(self.class_counts.values()) or [self.count]

    @cached_property
    def dots(self) -> Dots:
        """One dot for each counted cell, with its class."""
        grid = self.grid
        found = [find_points(grid.values, k, round(count), grid.sigma) for k, count in enumerate(self.counts)]
        points = np.clip((np.concatenate(found) + 0.5) * grid.step - 0.5, 0, np.subtract(grid.image_shape, 1))
        classes = tuple(name for name, part in zip(self.class_counts, found, strict=False) for _ in part)
        return Dots(points, classes if self.class_counts else None)

    @property
    def points(self) -> np.ndarray:
        """(n, 2) as (y, x), or (n, 3) as (z, y, x)."""
        return self.dots.points

    @cached_property
    def density(self) -> np.ndarray:
        """Cells per pixel at the image's size: ([z,] y, x), with a last axis if the model has classes."""
        density = self.density_in(tuple(slice(0, size) for size in self.grid.image_shape))
        return density if self.class_counts else density[..., 0]

    def density_in(self, window: Window) -> np.ndarray:
        """(*window, class): a part of `density`, for images too big to hold whole."""
        return self.grid.at_full_size(window)

    def __repr__(self) -> str:
        return f"Result(count={self.count:.2f}, interval={self.interval}, note={self.note!r})"


def _rebin(values: np.ndarray, axis: int, edges: np.ndarray, new_edges: np.ndarray) -> np.ndarray:
    """Share the contents of bins with `edges` among bins with `new_edges`, by overlap."""
    first = np.searchsorted(edges, new_edges[:-1], side="right") - 1
    spread = [-1 if k == axis else 1 for k in range(values.ndim)]
    rebinned = np.float32(0)
    for offset in range(int((np.searchsorted(edges, new_edges[1:]) - first).max(initial=1))):
        index = np.minimum(first + offset, len(edges) - 2)
        overlap = np.minimum(edges[index + 1], new_edges[1:]) - np.maximum(edges[index], new_edges[:-1])
        share = np.maximum(overlap, 0) / np.diff(edges)[index] * (index == first + offset)
        rebinned = rebinned + values.take(index, axis) * share.astype(np.float32).reshape(spread)
    return np.asarray(rebinned)
