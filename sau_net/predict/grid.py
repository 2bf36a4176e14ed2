"""The network's maps of one image, which are coarser than the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellcore.tiling import Window
from sau_net.predict.points import find_points


@dataclass(frozen=True)
class DensityGrid:
    """Density as the network gives it, coarser than the image."""

    values: Any  # ([z,] y, x, class); an array, held compressed for a huge image
    step: np.ndarray  # pixels of the image that one value covers, along each axis
    image_shape: tuple[int, ...]
    sigma: float  # of one cell's bump, in values
    radii: Any = None  # (y, x, ray) at half the resolution of `values`, and in their units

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

    def points(self, counts: Sequence[float]) -> list[np.ndarray]:
        """For each class, one point for each counted cell: (n, axes) in the image's pixels."""
        found = (find_points(self.values, k, round(count), self.sigma) for k, count in enumerate(counts))
        return [
            np.clip((part + 0.5) * self.step - 0.5, 0, np.subtract(self.image_shape, 1)) for part in found
        ]

    def outlines(self, points: np.ndarray) -> np.ndarray | None:
        """(n, corners, 2) as (y, x): the polygon round each point's cell. None if the model draws none."""
        if self.radii is None:
            return None
        height, width, rays = self.radii.shape
        places = np.clip((points + 0.5) / self.step // 2, 0, (height - 1, width - 1)).astype(int)
        radii = (
            self.radii[places[:, :1], places[:, 1:], np.arange(rays)] if len(points) else np.empty((0, rays))
        )
        return points[:, None] + radii[..., None] * ray_directions(rays) * self.step


def ray_directions(rays: int) -> np.ndarray:
    """(ray, 2) as (y, x), turning from +x towards +y."""
    angles = np.arange(rays) * 2 * np.pi / rays
    return np.stack([np.sin(angles), np.cos(angles)], axis=1)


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
