"""What `scaling.resize` and `DensityGrid.at_full_size` do, in Keras for the exports. Tests tie them."""

from itertools import product
from typing import Any

from keras import ops


def resize(images: Any, zoom: Any, despeckle: bool = False) -> Any:
    """Raw images (batch, [z,] y, x, channel), resized by one factor for each spatial axis."""
    zoom = ops.cast(zoom, "float64")
    if despeckle:
        images = ops.where(ops.all(ops.equal(zoom, 1)), images, _despeckle(images))
    for axis in range(1, len(images.shape) - 1):
        size = ops.cast(ops.shape(images)[axis], "float64")
        step = size / (new_size := ops.maximum(ops.round(size * zoom[axis - 1]), 1))
        distance = ops.abs(_places(size)[:, None] + 0.5 - (_places(new_size)[None] + 0.5) * step)
        # Areas when shrinking, else linear.
        weights = ops.clip((ops.maximum(step, 1) + 1) / 2 - distance, 0, 1)
        images = _times(images, weights / ops.sum(weights, axis=0), axis)
    return images


def at_full_size(density: Any, resized: Any, images: Any, stride: int) -> Any:
    """Each value of the density of `resized` shared among the pixels of `images` that it covers."""
    for axis in range(1, len(images.shape) - 1):
        values, small, size = (ops.cast(ops.shape(x)[axis], "float64") for x in (density, resized, images))
        first, pixel = _places(values)[:, None] * (step := stride * size / small), _places(size)[None]
        overlap = ops.relu(ops.minimum(first + step, pixel + 1) - ops.maximum(first, pixel))
        density = _times(density, overlap / ops.sum(overlap, axis=1, keepdims=True), axis)
    return density


def _places(size: Any) -> Any:
    return ops.cast(ops.arange(ops.cast(size, "int32"), dtype="int32"), "float64")


def _times(x: Any, matrix: Any, axis: int) -> Any:
    return ops.swapaxes(ops.matmul(ops.swapaxes(x, axis, -1), ops.cast(matrix, "float32")), axis, -1)


def _despeckle(images: Any) -> Any:
    spare = [(0, 0)] * (len(images.shape) - 3) + [(1, 1), (1, 1), (0, 0)]
    padded, shifts = (
        ops.pad(images, spare, constant_values=-1e30),
        (slice(0, -2), slice(1, -1), slice(2, None)),
    )
    neighbours = [padded[..., y, x, :] for y, x in product(shifts, shifts) if not y == x == shifts[1]]
    return ops.minimum(images, ops.max(ops.stack(neighbours), axis=0))
