"""Counts, and cells per mm², for each region and class."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cellcore.annotations import Regions
from cellcore.images import Image
from cellcore.tiling import tiles
from sau_net.measure.blocks import block_shape
from sau_net.measure.cells import Cells
from sau_net.measure.filters import Filter
from sau_net.predict.grid import DensityGrid


@dataclass(frozen=True, eq=False)
class Subtotal:
    """The cells of one class in one region: a row of counts.csv."""

    region: str | None  # None for the whole image
    cell_class: str | None  # None for a model without classes
    count: float
    area_mm2: float | None  # imaged; None for a stack, or without a pixel size
    cells_per_mm2: float | None  # cut cells count half
    rows: np.ndarray  # of the table of cells, from 0


def subtotals(
    cells: Cells,
    image: Image,
    regions: Regions | None,
    classes: Sequence[str],
    filter: Filter,
    density: tuple[DensityGrid, Sequence[float]] | None,
) -> Iterator[Subtotal]:
    """With `density`, a map and its sum for each class, counts are sums of it; otherwise, of cells."""
    spacing = image.spacing_um
    pixel_mm2 = math.prod(spacing) / 1e6 if spacing and len(spacing) == 2 else 0
    places: Sequence[str | None] = [None]
    if regions:
        places, members = regions.names, cells.by_region
        pixels, sums = _sum_by_region(regions, image, density[0] if density else None, len(classes) or 1)
    else:
        members = [np.arange(len(cells))]
        pixels, sums = np.array([image.imaged_px if pixel_mm2 else 0]), np.array([density and density[1]])

    weights, right_size = filter.weights(cells), filter.right_size(cells)
    row_of = np.cumsum(weights > 0) - 1
    labels = np.array(cells.dots.classes or (), str)
    for place, inside, area_px, summed in zip(places, members, pixels.tolist(), sums, strict=True):
        for k, label in enumerate(classes or [None]):
            own = inside[labels[inside] == label] if label else inside
            own = own[right_size[own]]
            seen = float(summed[k]) if density else len(own)
            count = seen if density else float(weights[own].sum())
            area_mm2 = area_px * pixel_mm2 or None
            per_mm2 = area_mm2 and max(seen - int(cells.on_border[own].sum()) / 2, 0) / area_mm2
            yield Subtotal(place, label, count, area_mm2, per_mm2, row_of[own[weights[own] > 0]])


def _sum_by_region(
    regions: Regions, image: Image, grid: DensityGrid | None, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's imaged pixels, and its density as (region, class)."""
    pixels, sums = np.zeros(len(regions.names), int), np.zeros((len(regions.names), classes))
    for tile in tiles(image.shape, block_shape(len(image.shape))):
        density = valid = None
        for region, part, mask in regions.masks(tile.core):
            if grid:
                density = grid.at_full_size(tile.core) if density is None else density
                sums[region] += density[part][mask].sum(axis=0, dtype=np.float64)
            if image.valid is not None:
                valid = np.asarray(image.valid[tile.core[-2:]]) if valid is None else valid
                mask = mask & valid[part[-2:]]
            pixels[region] += np.count_nonzero(mask)
    return pixels, sums
