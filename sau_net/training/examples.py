"""Training images, and the crop that the network gets from a window of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cellcore.annotations import DottedImage, Regions
from cellcore.images import Image
from cellcore.tiling import Window
from sau_net.card import Card
from sau_net.predict.levels import in_units
from sau_net.predict.plain import inside, pixels_in_units, shape_of
from sau_net.predict.scaling import ScaledImage, zoom_for
from sau_net.training.targets import Cells, Crop, cell_contrast


@dataclass(frozen=True)
class Example:
    image: Image
    zoom: np.ndarray
    levels: np.ndarray  # (2, channel)
    contrast: float  # of its cells, in the unit of its levels
    cells: Cells  # in the image's own pixels
    regions: Regions | None  # the dotted part; None means all
    taught: np.ndarray  # which cells lie in it

    def crop(self, scaled: ScaledImage, window: Window, card: Card, margin: int) -> Crop:
        """A cell at a cut of the window may have its dot on either side, so the loss keeps `margin` away."""
        seen, stride = inside(window, scaled), card.architecture.stride
        points = scaled.place(self.cells.points, seen) - [part.start for part in window]
        reach = 4 * card.sigma_px + stride
        near = np.all((points > -reach) & (points < np.add(shape_of(window), reach)), axis=1)
        cells = replace(self.cells, points=points)[near]
        scored, rows = [], []
        for part, size, factor, source in zip(
            window, scaled.shape, scaled.zoom, scaled.source(seen), strict=True
        ):
            first = margin if part.start > 0 else 0
            last = part.stop - margin if part.stop < size else size
            scored.append(slice(first // stride, math.ceil((last - part.start) / stride)))
            centres = (np.arange(scored[-1].start, scored[-1].stop) + 0.5) * stride / factor
            rows.append(np.minimum(centres.astype(int), source.stop - source.start - 1))
        weight = np.zeros([length // stride for length in shape_of(window)], np.float32)
        weight[tuple(scored)] = (
            covered(self.regions, scaled.source(seen))[np.ix_(*rows)] if self.regions else 1
        )
        return Crop(
            pixels_in_units(scaled, window, self.levels),
            self.contrast,
            card.scale.diameter_px,
            replace(cells, radii=cells.radii * scaled.zoom[-1]),
            weight,
            window,
            scaled.shape,
        )


@dataclass(frozen=True)
class Lessons:
    examples: Sequence[Example]
    believed: Sequence[Example] = ()  # dotted by the starting model, outside the user's regions
    trust: float = 0  # in that model, from 0 to 1


def example_of(entry: DottedImage, card: Card) -> Example:
    points, zoom = entry.dots.points, zoom_for(card.scale, entry.image)
    scaled = ScaledImage(entry.image, zoom, card.preprocessing)
    contrast = cell_contrast(in_units(scaled.sample()[None], scaled.levels[None]))
    named = entry.dots.classes if card.classes else None
    classes = np.searchsorted(card.classes, named) if named else np.zeros(len(points), int)
    cells = Cells(points, classes, np.full((len(points), card.architecture.rays), np.nan, np.float32))
    return Example(
        entry.image, zoom, scaled.levels, contrast, cells, entry.regions, in_regions(points, entry.regions)
    )


def covered(regions: Regions, window: Window) -> np.ndarray:
    """Which pixels of a window of the full-size image lie in any region."""
    mask = np.zeros(shape_of(window), bool)
    for _, part, within in regions.masks(window):
        mask[part] |= within
    return mask


def in_regions(points: np.ndarray, regions: Regions | None) -> np.ndarray:
    """Which points lie in any region; all of them if there are no regions."""
    if regions is None:
        return np.ones(len(points), bool)
    pixels = np.clip(np.rint(points), 0, np.subtract(regions.shape, 1)).astype(int)
    blocks, found = pixels // 512, np.zeros(len(points), bool)
    for block in np.unique(blocks, axis=0):
        own = (blocks == block).all(axis=1)
        first, last = pixels[own].min(axis=0), pixels[own].max(axis=0)
        found[own] = covered(regions, tuple(map(slice, first, last + 1)))[tuple((pixels[own] - first).T)]
    return found
