"""Running the network over an image, tile by tile."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellcore.console import progress
from cellcore.tiling import Tile, Window, tiles
from sau_net.card import Card
from sau_net.predict.grid import DensityGrid
from sau_net.predict.scaling import ScaledImage

Run = Callable[..., list[np.ndarray]]  # (images, levels) → density, features, and any radii

GRID_IN_MEMORY = 2**25  # values; a bigger map goes to a temporary folder


@dataclass(frozen=True)
class Prediction:
    grid: DensityGrid
    counts: np.ndarray  # for each class
    smear: float  # 0 where each cell is one clean bump, and towards 1 where the density is spread thin
    features: np.ndarray  # the encoder's means over the image
    scaled: ScaledImage


def predict(run: Run, card: Card, scaled: ScaledImage, threads: int = 1) -> Prediction:
    shape, stride = card.architecture, card.architecture.stride
    core = card.tile - 2 * card.tile_margin
    parts = list(tiles(scaled.shape, [core] * card.axes, [card.tile_margin] * card.axes))
    values = _empty_map(scaled.shape, len(card.cells_per_output), stride, core, np.float32)
    radii = _empty_map(scaled.shape, shape.rays, 2 * stride, core, np.float16) if shape.rays else None
    levels = scaled.levels[None]

    def work(tile: Tile) -> tuple[np.ndarray, float, np.ndarray]:
        density, features, *more = run(np.ascontiguousarray(scaled.read(tile.read)[None]), levels)
        values[_coarse(tile.core, stride)] = kept = density[0][_coarse(tile.keep, stride)]
        if radii is not None:
            radii[_coarse(tile.core, 2 * stride)] = more[0][0][_coarse(tile.keep, 2 * stride)] * (
                card.scale.diameter_px / 2 / stride
            )
        counts = kept.reshape(-1, kept.shape[-1]).sum(axis=0, dtype=np.float64)
        return counts, np.square(kept.sum(axis=-1)).sum(), features[0]

    counts, squares, features = map(np.array, zip(*_each(work, parts, threads), strict=True))
    sizes = [math.prod(part.stop - part.start for part in tile.core) for tile in parts]
    sigma = card.sigma_px / stride
    clean = (4 * np.pi * (sigma**2 + 1 / 12)) ** (-card.axes / 2)  # Σ density² of one cell's bump
    return Prediction(
        DensityGrid(values, stride / scaled.zoom, scaled.image.shape, sigma, radii),
        counts.sum(axis=0),
        max(1 - float(squares.sum() / counts.sum()) / clean, 0) if counts.any() else 0,
        np.average(features, axis=0, weights=sizes),
        scaled,
    )


def _each(work: Callable[[Tile], Any], parts: list[Tile], threads: int) -> list:
    """Tiles go through several threads, so that reading one overlaps with computing another."""
    if len(parts) == 1 or threads == 1:  # one thread each: the caller counts many files at once
        return list(map(work, parts))
    results, pool = [], ThreadPoolExecutor(threads)
    try:
        with progress("Tiles", len(parts)) as advance:
            for result in pool.map(work, parts):
                results.append(result)
                advance()
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _coarse(window: Window, stride: int) -> Window:
    return tuple(slice(part.start // stride, math.ceil(part.stop / stride)) for part in window)


def _empty_map(image_shape: tuple[int, ...], depth: int, stride: int, core: int, dtype: type) -> Any:
    shape = (*(math.ceil(size / stride) for size in image_shape), depth)
    if math.prod(shape) <= GRID_IN_MEMORY:
        return np.empty(shape, dtype)
    import zarr

    folder = tempfile.mkdtemp(prefix="sau-net-")
    # One chunk a tile, so that threads never write to the same chunk.
    grid = zarr.create_array(
        folder, shape=shape, chunks=(*[core // stride] * len(image_shape), depth), dtype=dtype
    )
    weakref.finalize(grid, shutil.rmtree, folder, ignore_errors=True)
    return grid
