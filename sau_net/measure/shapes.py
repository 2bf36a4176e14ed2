"""Where each cell lies: the model's polygon, or else a disc or ball of the typical size."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from cellcore.errors import InputError
from cellcore.tiling import Window

DISC_CORNERS = 32


class Runs(NamedTuple):
    """Stretches of pixels along x, as indices into a flattened window."""

    cell: np.ndarray
    first: np.ndarray
    length: np.ndarray

    def pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """For every pixel, its cell and its index."""
        return np.repeat(self.cell, self.length), _ranges(self.first, self.length)


@dataclass(frozen=True, eq=False)
class Shapes:
    points: np.ndarray  # (n, axes) as ([z,] y, x)
    polygons: np.ndarray | None  # (n, corners, 2) as (y, x), star-shaped about the points
    size_px: np.ndarray  # a typical cell's diameter along each axis
    image_shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.points)

    def spokes(self, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(cells, corners, 2): from each point to the corners of its outline, in the point's own plane."""
        points = self.points[cells]
        if self.polygons is not None:
            return self.polygons[cells] - points[:, None, -2:]
        angles = np.arange(DISC_CORNERS) * (2 * np.pi / DISC_CORNERS)
        circle = np.stack([np.sin(angles), np.cos(angles)], axis=-1) * self.size_px[-2:] / 2
        return np.broadcast_to(circle, (len(points), *circle.shape))

    def outlines(self, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(cells, corners, 2) as (y, x), ending at the image's border."""
        corners = (self.points[cells, None, -2:] + self.spokes(cells)).astype(np.float32)
        for axis, size in enumerate(self.image_shape[-2:]):
            np.clip(corners[..., axis], -0.5, size - 0.5, out=corners[..., axis])
        return corners

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest coordinates of each shape, (n, axes) each."""
        if self.polygons is None:
            return self.points - self.size_px / 2, self.points + self.size_px / 2
        by_axis = np.moveaxis(self.polygons, -1, 0)
        low, high = (np.stack([end(part, axis=1) for part in by_axis], axis=-1) for end in (np.min, np.max))
        return np.minimum(low, self.points), np.maximum(high, self.points)

    @cached_property
    def seeds(self) -> np.ndarray:
        """(n, axes): a pixel of its own for each cell, at its point or, if that is taken, next to it."""
        shape = self.image_shape
        seeds = np.rint(self.points).astype(np.intp).clip(0, np.subtract(shape, 1))
        _, firsts = np.unique(np.ravel_multi_index(tuple(seeds.T), shape), return_index=True)
        if len(firsts) < len(seeds):
            taken = set(map(tuple, seeds.tolist()))
            for cell in np.delete(np.arange(len(seeds)), firsts):
                seeds[cell] = free = _nearest_free(seeds[cell].tolist(), taken, shape)
                taken.add(free)
        return seeds

    @cached_property
    def reach(self) -> np.ndarray:
        """Along each axis, the farthest that any shape goes from its seed."""
        low, high = self.bounds
        return np.ceil(np.maximum(self.seeds - low, high - self.seeds).max(axis=0, initial=0)).astype(int)

    @cached_property
    def _by_row(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.seeds[:, -2], kind="stable")
        return order, self.seeds[order, -2]

    def seeded_in(self, window: Window, margin: np.ndarray | int = 0) -> np.ndarray:
        """The cells whose seeds lie within `margin` of `window`, in order. It looks at no other rows."""
        first, stop = ends(window)
        first, stop = first - margin, stop + margin
        order, rows = self._by_row
        cells = np.sort(order[slice(*np.searchsorted(rows, [first[-2], stop[-2]]))])
        return cells[((self.seeds[cells] >= first) & (self.seeds[cells] < stop)).all(axis=1)]

    def runs(self, cells: np.ndarray, window: Window, scale: float = 1) -> Runs:
        """The pixels of `window` whose centres lie in each shape, shrunk about its point by `scale`.

        `Runs.cell` indexes `cells`.
        """
        first, stop = ends(window)
        if self.polygons is None:
            cell, line, left, right = _ball_spans(self.points[cells], self.size_px / 2 * scale, first, stop)
        else:
            corners = self.points[cells, None] + self.spokes(cells) * scale
            cell, line, left, right = _polygon_spans(corners, first, stop)
        return Runs(cell, line * (stop[-1] - first[-1]) + left, right - left)


def ends(window: Window) -> np.ndarray:
    """The starts and the stops of a window's slices, as (2, axes)."""
    return np.array([(part.start, part.stop) for part in window]).T


def _polygon_spans(corners: np.ndarray, first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cell, row, first column and end of each span, counted from `first`. All polygons go at once."""
    y0, x0 = corners[..., 0].ravel(), corners[..., 1].ravel()
    y1, x1 = (np.roll(corners[..., axis], -1, axis=1).ravel() for axis in (0, 1))
    top, bottom = (_pixel(end(y0, y1), first[0], stop[0]) for end in (np.minimum, np.maximum))
    edge, y = np.repeat(np.arange(len(top)), bottom - top), _ranges(top, bottom - top)
    x = _pixel(x0[edge] + (y - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge], first[1], stop[1])
    # In order along its row, a polygon's crossings enter and leave it in turn.
    height, width = stop - first + 1
    crossings = np.sort((edge // corners.shape[1] * height + y - first[0]) * width + x - first[1])
    row, left = np.divmod(crossings[::2], width)
    return *np.divmod(row, height), left, crossings[1::2] - row * width


def _ball_spans(
    centres: np.ndarray, radii: np.ndarray, first: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, ...]:
    """As `_polygon_spans`, for discs or balls. Rows are numbered on through the planes."""
    steps = np.array(list(product(*(range(-reach, reach + 1) for reach in np.ceil(radii[:-1]).astype(int)))))
    lines = np.rint(centres[:, None, :-1]).astype(np.intp) + steps
    room = 1 - np.square((lines - centres[:, None, :-1]) / radii[:-1]).sum(axis=-1)
    cell, step = np.nonzero((room > 0) & ((lines >= first[:-1]) & (lines < stop[:-1])).all(axis=-1))
    half = radii[-1] * np.sqrt(room[cell, step])
    left, right = (_pixel(centres[cell, -1] + side, first[-1], stop[-1]) for side in (-half, half))
    line = np.ravel_multi_index(tuple((lines[cell, step] - first[:-1]).T), (stop - first)[:-1])
    return cell, line, left - first[-1], right - first[-1]


def _pixel(places: np.ndarray, first: int, stop: int) -> np.ndarray:
    """The first pixel whose centre is at or past each place."""
    return np.ceil(places).clip(first, stop).astype(np.intp)


def _ranges(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(first, first + length)` for each pair, joined."""
    joined = np.repeat(firsts - np.cumsum(lengths) + lengths, lengths)
    joined += np.arange(len(joined))
    return joined


def _nearest_free(seed: list[int], taken: set[tuple[int, ...]], shape: tuple[int, ...]) -> tuple[int, ...]:
    for reach in range(1, max(shape)):
        around = (
            range(max(at - reach, 0), min(at + reach + 1, n)) for at, n in zip(seed, shape, strict=True)
        )
        if free := next((place for place in product(*around) if place not in taken), None):
            return free
    raise InputError("there are more cells than pixels. Check the dots and the diameter.")
