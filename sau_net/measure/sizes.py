"""Each cell's size and shape, and whether the border cuts it."""

import math

import numpy as np

from cellcore.images import Pixels
from cellcore.tiling import tiles
from sau_net.measure.blocks import Block, block_shape
from sau_net.measure.shapes import Shapes, ends

# A shape is cut if it comes this near the centres of the outermost pixels: in pixels, or in diameters if that
# is more. The outline that a model draws round a cut cell tends to end a little short of the border.
BORDER_PX, BORDER_SHARE = 0.5, 0.06
SLIVER = 0.22  # of a typical diameter
LAYER = 2  # diameters: a stack no deeper holds one layer of cells, whose top and bottom are no border


def second_moments(block: Block) -> np.ndarray:
    """(4, cells): the number of pixels, their variance along y and along x, and their covariance."""
    first, length, _ = block.stretches
    row, left = np.divmod(first, block.labels.shape[-1])
    y, x = row % block.labels.shape[-2], left + (length - 1) / 2
    pixels = block.total(length)

    def mean(values: np.ndarray) -> np.ndarray:
        return block.total(values * length) / pixels

    # A stretch is a rectangle one pixel high, with a variance of its own.
    mean_y, mean_x = mean(y), mean(x)
    yy, xx = mean(y * y + 1 / 12) - mean_y**2, mean(x * x + length**2 / 12) - mean_x**2
    return np.stack([pixels, yy, xx, mean(x * y) - mean_x * mean_y])


def size_columns(
    moments: np.ndarray, shapes: Shapes, spacing_um: tuple[float, ...] | None
) -> dict[str, np.ndarray]:
    """The table's columns from `second_moments`. A disc or ball says nothing of shape, so it has none."""
    pixels, yy, xx, xy = moments
    columns = {}
    for unit, squared, cubed, steps in (
        ("px", "px", "px", np.ones(len(shapes.image_shape))),
        *([("um", "um2", "um3", np.array(spacing_um))] if spacing_um else []),
    ):
        area = pixels * steps[-2] * steps[-1]
        if len(steps) == 3:
            columns[f"volume_{cubed}"] = pixels * steps.prod()
            share = pixels / (math.pi / 6 * shapes.size_px.prod())  # of a whole ball
            area = math.pi / 4 * (shapes.size_px * steps)[-2:].prod() * share ** (2 / 3)
        columns |= {f"area_{squared}": area, f"diameter_{unit}": np.sqrt(4 / math.pi * area)}
        if shapes.polygons is not None:  # the axes of the ellipse with the same moments
            tall, wide, skew = yy * steps[0] ** 2, xx * steps[1] ** 2, xy * steps.prod()
            middle, swing = (tall + wide) / 2, np.hypot((tall - wide) / 2, skew)
            columns[f"length_{unit}"] = 4 * np.sqrt(middle + swing)
            columns[f"width_{unit}"] = 4 * np.sqrt(middle - swing)
    if shapes.polygons is not None:
        unit = "um" if spacing_um else "px"
        columns["eccentricity"] = np.sqrt(1 - (columns[f"width_{unit}"] / columns[f"length_{unit}"]) ** 2)
    return columns


def on_border(shapes: Shapes, valid: Pixels | None) -> np.ndarray:
    """Whether each cell is cut by the image's border or by the edge of a gap in it."""
    low, high = shapes.bounds
    near = np.maximum(BORDER_SHARE * shapes.size_px, BORDER_PX)
    past = (low < near) | (high > np.subtract(shapes.image_shape, 1 + near))
    # The outline of a sliver falls short of the border, but no whole cell has its middle so near it.
    middle, close = (low + high) / 2, SLIVER * np.asarray(shapes.size_px)
    past |= (shapes.polygons is not None) & (
        (middle < close) | (middle > np.subtract(shapes.image_shape, 1 + close))
    )
    is_layer = len(shapes.image_shape) == 3 and shapes.image_shape[0] <= LAYER * shapes.size_px[0]
    cut: np.ndarray = np.logical_or.reduce(past[:, int(is_layer) :], axis=1)
    if valid is None:
        return cut
    planes = [slice(0, size) for size in shapes.image_shape[:-2]]
    for tile in tiles(
        shapes.image_shape[-2:], block_shape(2), (shapes.reach[-2:] + math.ceil(near[-1]) + 2).tolist()
    ):
        cells = shapes.seeded_in((*planes, *tile.core))
        if not cells.size or (imaged := np.asarray(valid[tile.read])).all():
            continue
        spokes = shapes.spokes(cells)
        beyond = spokes * (1 + (near[-1] + 0.5) / np.linalg.norm(spokes, axis=-1, keepdims=True).clip(0.1))
        places = np.rint(shapes.points[cells, None, -2:] + beyond).astype(int) - ends(tile.read)[0]
        y, x = np.moveaxis(places.clip(0, np.subtract(imaged.shape, 1)), -1, 0)
        cut[cells] |= ~imaged[y, x].all(axis=1)
    return cut
