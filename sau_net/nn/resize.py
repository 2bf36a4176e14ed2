"""What `scaling.resize` does with OpenCV, as a layer for the exported graphs. A test ties the two."""

from itertools import product
from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("sau_net")
class Resize(keras.layers.Layer):
    """Raw images (batch, [z,] y, x, channel), resized by one `zoom` factor for each spatial axis."""

    def __init__(self, zoom: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.zoom = zoom

    def call(self, images: Any) -> Any:
        if all(factor == 1 for factor in self.zoom):
            return images
        images = _despeckle(images)
        for axis, factor in enumerate(self.zoom, 1):
            if factor != 1:
                weights = _weights(ops.shape(images)[axis], factor)
                images = ops.swapaxes(ops.matmul(ops.swapaxes(images, axis, -1), weights), axis, -1)
        return images

    def compute_output_shape(self, shape: tuple) -> tuple:
        return (shape[0], *[None] * len(self.zoom), shape[-1])


def _weights(size: Any, factor: float) -> Any:
    """(old, new): the share of each old pixel in each new one. Areas when shrinking, else linear."""
    size = ops.cast(size, "float64")
    new_size = ops.maximum(ops.round(size * ops.convert_to_tensor(factor, "float64")), 1)
    old, new = (
        ops.cast(ops.arange(ops.cast(n, "int32"), dtype="int32"), "float64") for n in (size, new_size)
    )
    step = size / new_size
    distance = ops.abs(old[:, None] + 0.5 - (new[None] + 0.5) * step)
    weights = ops.clip((step + 1) / 2 - distance, 0, 1) if factor < 1 else ops.relu(1 - distance)
    return ops.cast(weights / ops.sum(weights, axis=0), "float32")


def _despeckle(images: Any) -> Any:
    spare = [(0, 0)] * (len(images.shape) - 3) + [(1, 1), (1, 1), (0, 0)]
    padded, shifts = (
        ops.pad(images, spare, constant_values=-1e30),
        (slice(0, -2), slice(1, -1), slice(2, None)),
    )
    neighbours = [padded[..., y, x, :] for y, x in product(shifts, shifts) if not y == x == shifts[1]]
    return ops.minimum(images, ops.max(ops.stack(neighbours), axis=0))
