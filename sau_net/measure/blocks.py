"""Which cell owns each pixel, worked out for one block of an image at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cellcore.images import Pixels
from cellcore.tiling import Window, tiles
from sau_net.measure.shapes import Shapes, ends

BLOCK_VALUES = 2**22
GAP = -1  # the label of a pixel that was not imaged

INNER = 0.7  # of the way to the outline: what lies further out is blurred with the neighbours
# In typical diameters. The ring starts clear of the nucleus's own blur.
RING_STEPS, LEAST_RING_STEPS_PX = np.array([0.12, 0.2, 0.28]), np.array([1.5, 2.5, 3.5])
SURROUNDINGS, SAMPLES = (0.75, 2.5), 128


class Samples(NamedTuple):
    """The same number of pixels for each cell, as (cells, samples)."""

    at: np.ndarray  # indices into the flattened window
    imaged: np.ndarray
    free: np.ndarray  # imaged, and in no cell


def block_shape(axes: int) -> list[int]:
    return [round(BLOCK_VALUES ** (1 / axes))] * axes


def paint(shapes: Shapes, window: Window, valid: Pixels | None) -> np.ndarray:
    """Each pixel's cell, counted from 1; 0 for none, or GAP. It does not depend on the window."""
    first, stop = ends(window)
    labels = np.zeros(stop - first, np.int32)
    flat, near = labels.ravel(), shapes.seeded_in(window, shapes.reach)
    runs = shapes.runs(near, window)
    label, index = runs._replace(cell=(near + 1).astype(np.int32)[runs.cell]).pixels()
    flat[index] = label

    if (lost := np.flatnonzero(flat[index] != label)).size:  # where shapes overlap, the nearer point wins
        where = np.tile(index[lost], 2)
        rivals = np.concatenate([label[lost], flat[index[lost]]])
        places = np.unravel_index(where, labels.shape)
        distance = sum(
            np.square((at + start - points[rivals - 1]) / size)
            for at, start, points, size in zip(places, first, shapes.points.T, shapes.size_px, strict=True)
        )
        least = np.empty(len(flat))  # only the contested pixels are touched
        least[where] = np.inf
        np.minimum.at(least, where, distance)
        nearest = distance == least[where]
        flat[where] = 0
        np.maximum.at(flat, where[nearest], rivals[nearest])

    if valid is not None:
        labels[..., ~np.asarray(valid[window[-2:]])] = GAP
    seeded = shapes.seeded_in(window)
    labels[tuple((shapes.seeds[seeded] - first).T)] = seeded + 1
    return labels


@dataclass(frozen=True, eq=False)
class Block:
    """Some cells, and a window that holds them with all their surroundings."""

    shapes: Shapes
    cells: np.ndarray
    window: Window
    valid: Pixels | None

    @cached_property
    def labels(self) -> np.ndarray:
        return paint(self.shapes, self.window, self.valid)

    @cached_property
    def stretches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The flattened labels cut at each change and each row's end.

        Gives each stretch's first index, its length, and its place in `cells`, which is `len(cells)` for
        the pixels that are not theirs.
        """
        flat = self.labels.ravel()
        starts = np.empty(len(flat), bool)
        np.not_equal(flat[1:], flat[:-1], out=starts[1:])
        starts[:: self.labels.shape[-1]] = True
        first = np.flatnonzero(starts)
        cell = flat[first] - 1
        place = np.searchsorted(self.cells, cell)
        place[self.cells.take(place, mode="clip") != cell] = len(self.cells)
        return first, np.diff(first, append=len(flat)), place

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each cell, the sum of a value that each of its stretches has."""
        return np.bincount(self.stretches[2], values, len(self.cells) + 1)[:-1]

    @cached_property
    def inner(self) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of the cells' inner parts: their places in `cells`, and their indices."""
        place, index = self.shapes.runs(self.cells, self.window, INNER).pixels()
        own = self.labels.ravel()[index] == (self.cells + 1)[place]
        return place[own], index[own]

    @cached_property
    def ring(self) -> Samples:
        shapes = self.shapes
        y, x = np.moveaxis(shapes.spokes(self.cells), -1, 0).astype(np.float32)
        longer = 1 + _ring_steps(shapes)[:, None, None] / np.maximum(np.sqrt(y * y + x * x), 0.1)
        return self._samples(np.hstack(y * longer), np.hstack(x * longer))

    @cached_property
    def surroundings(self) -> Samples:
        # A sunflower's pattern covers the disc evenly.
        radii = np.sqrt(np.linspace(SURROUNDINGS[0] ** 2, SURROUNDINGS[1] ** 2, SAMPLES))
        angles = np.arange(SAMPLES) * math.pi * (3 - math.sqrt(5))
        height, width = self.shapes.size_px[-2:]
        return self._samples(radii * np.sin(angles) * height, radii * np.cos(angles) * width)

    def _samples(self, down: np.ndarray, across: np.ndarray) -> Samples:
        """At these offsets from each seed. They stay in its plane, since light changes with depth."""
        *planes, y, x = (self.shapes.seeds[self.cells] - ends(self.window)[0]).T[..., None]
        height, width = self.labels.shape[-2:]
        y, x = y + np.rint(down).astype(np.intp), x + np.rint(across).astype(np.intp)
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        index = ((y + sum(planes) * height) * width + x) * inside
        labels = self.labels.ravel()[index]
        return Samples(index, inside & (labels != GAP), inside & (labels == 0))


def blocks(shapes: Shapes, valid: Pixels | None) -> Iterator[Block]:
    """Every cell is in one block. A field of an ordinary camera is a single block."""
    margin = shapes.reach.copy()
    around = np.maximum(margin[-2:] + _ring_steps(shapes)[-1], SURROUNDINGS[1] * shapes.size_px[-2:])
    margin[-2:] = np.ceil(around) + 1
    for tile in tiles(shapes.image_shape, block_shape(len(margin)), margin.tolist()):
        if (cells := shapes.seeded_in(tile.core)).size:
            yield Block(shapes, cells, tile.read, valid)


def _ring_steps(shapes: Shapes) -> np.ndarray:
    return np.maximum(RING_STEPS * shapes.size_px[-1], LEAST_RING_STEPS_PX).astype(np.float32)
