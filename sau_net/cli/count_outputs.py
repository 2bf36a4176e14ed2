"""The files and pictures that show one image's count."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from cellcore.annotations import Regions
from cellcore.images import Image
from cellcore.tiling import Window
from sau_net.result import Result

WHOLE_PIXELS = 2**24  # a bigger image is never held at full size
TIFF_TILE = 512
DETAIL_PX, DETAIL_TRIES = 1024, 5


def whole(image: Image) -> Window:
    return tuple(slice(0, size) for size in image.shape)


def write_density(result: Result, image: Image, path: Path) -> None:
    """Float32 with axes [Z][C]YX, a channel for each class. Fiji opens it as it is unless it is huge."""
    import tifffile

    *depth, height, width = image.shape
    classes = len(result.class_counts)
    shape = (*depth, *[classes] * bool(classes), height, width)
    metadata = {"axes": "Z" * len(depth) + "C" * bool(classes) + "YX"}

    def parts(step_y: int, step_x: int) -> Iterator[np.ndarray]:
        steps = *map(range, depth), range(classes or 1), range(0, height, step_y), range(0, width, step_x)
        for *z, k, y, x in product(*steps):
            window = slice(y, min(y + step_y, height)), slice(x, min(x + step_x, width))
            part = result.density_in((*(slice(at, at + 1) for at in z), *window))[..., k]
            yield part.reshape(part.shape[-2:]).astype(np.float32, copy=False)

    if height * width <= WHOLE_PIXELS:
        tifffile.imwrite(path, parts(height, width), shape=shape, dtype="f4", imagej=True, metadata=metadata)
    else:
        tifffile.imwrite(
            path,
            parts(TIFF_TILE, TIFF_TILE),
            shape=shape,
            dtype="f4",
            metadata=metadata,
            photometric="minisblack",
            tile=(TIFF_TILE, TIFF_TILE),
            bigtiff=True,
            compression="zlib",
            compressionargs={"level": 1},
            buffersize=2**24,
        )


def detail(result: Result, image: Image) -> tuple[Window, np.ndarray, tuple[str, ...] | None]:
    """A busy part of a huge image, with its points and their classes, found without touching the rest."""
    grid = result.grid
    *depth, height, width = grid.values.shape[:-1]
    sides = [math.ceil(DETAIL_PX / step) for step in grid.step[-2:]]
    spans = [
        [
            slice(at, min(at + side, size))
            for at in np.linspace(0, max(size - side, 0), DETAIL_TRIES, dtype=int).tolist()
        ]
        for size, side in zip((height, width), sides, strict=True)
    ]
    tries = product(*([slice(0, size)] for size in depth), *spans)
    busiest = max(tries, key=lambda window: grid.values[window].sum())
    values = grid.values[busiest]
    window = tuple(
        slice(round(part.start * step), min(round(part.stop * step), size))
        for part, step, size in zip(busiest, grid.step, image.shape, strict=True)
    )
    counts = values.reshape(-1, values.shape[-1]).sum(axis=0, dtype=np.float64)
    dots = replace(
        result,
        count=float(counts.sum()),
        class_counts=dict(zip(result.class_counts, counts.tolist(), strict=False)),
        grid=replace(grid, values=values, image_shape=tuple(part.stop - part.start for part in window)),
    ).dots
    return window, dots.points + [part.start for part in window], dots.classes


def region_outlines(regions: Regions, window: Window) -> list[np.ndarray]:
    """Polygons as (n, 2) in (y, x), relative to `window`. In a stack, as seen from above."""
    import cv2

    outlines = []
    for _, part, mask in regions.masks(window):
        flat = np.asarray(mask.any(axis=0) if mask.ndim == 3 else mask, np.uint8)
        contours, _ = cv2.findContours(flat, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        outlines += [contour[:, 0, ::-1] + [part[-2].start, part[-1].start] for contour in contours]
    return outlines
