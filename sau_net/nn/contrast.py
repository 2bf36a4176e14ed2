"""What the network sees of pixels that are in units above the background."""

from typing import Any

import keras
from keras import ops

CLIP = 8
KNOT_PX = 8  # local means are taken this far apart, and interpolated. Tiles start at multiples of it.
REACH_PX = 24  # of a local mean: about two cells
KNEE = 30  # in units of noise; brighter values are compressed, so that a speck dims little around it
FLOOR = 3  # in units of noise: the least local contrast, so that an empty field stays flat


class LocalContrast(keras.layers.Layer):
    """(batch, [z,] y, x, channel) in units of noise above the background → (..., 2 × `channels`).

    The first half is each pixel against its surroundings, which a flaw or uneven light changes only nearby.
    The second is its brightness on a log scale, which may be what tells two kinds of cell apart.
    NaN marks what was not imaged: it is left out of all means, and comes out as zero.
    A grey image may stand in for all `channels`.
    """

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.channels = channels

    def call(self, x: Any) -> Any:
        x = ops.moveaxis(x, -1, 1)
        unknown = ops.isnan(x)
        x, seen = ops.where(unknown, 0.0, x), 1 - ops.cast(unknown[:, :1], "float32")
        down, up = zip(*(_knots(size) for size in ops.shape(x)[2:]), strict=True)
        weight = _along(seen, down[::-1], reverse=True) + 1e-6

        def local_mean(values: Any) -> Any:
            return _along(values, down[::-1], reverse=True) / weight

        size = ops.abs(x)
        soft = ops.log(size * (2 / KNEE) + 1) * x / (size + 1e-6) * (KNEE / 2)
        detail = (soft - _along(local_mean(soft), up)) * seen
        variance = ops.mean(local_mean(detail * detail), axis=1, keepdims=True)
        views = detail * _along(ops.rsqrt(variance + FLOOR**2), up), soft / KNEE
        every = ops.ones((self.channels, *[1] * len(down)))
        return ops.moveaxis(ops.concatenate([view * every for view in views], axis=1), 1, -1)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return (*shape[:-1], 2 * self.channels)


def _knots(size: Any) -> tuple[Any, Any]:
    """(pixel, knot) weights that average round each knot, and (knot, pixel) weights that interpolate."""
    pixels = ops.cast(ops.arange(size, dtype="int32"), "float32") + 0.5
    knots = ops.cast(ops.arange((size + 2 * KNOT_PX - 1) // KNOT_PX, dtype="int32"), "float32") * KNOT_PX
    distance = ops.abs(pixels[:, None] - knots[None])
    bump = ops.relu(1 - ops.square(distance / REACH_PX))
    return bump * bump, ops.transpose(ops.relu(1 - distance / KNOT_PX))


def _along(x: Any, matrices: tuple, reverse: bool = False) -> Any:
    """Multiply each spatial axis by its matrix. The last needs no transpose, so it gets the large array."""
    axes = range(-len(matrices), 0)
    for axis, matrix in zip(axes[::-1] if reverse else axes, matrices, strict=True):
        x = (
            ops.matmul(x, matrix)
            if axis == -1
            else ops.swapaxes(ops.matmul(ops.swapaxes(x, axis, -1), matrix), axis, -1)
        )
    return x


class Clipped(keras.layers.Layer):
    """For the models that have one contrast an image: values within ±8, and zero for NaN."""

    def call(self, x: Any) -> Any:
        # On flat rows, and without `clip`: ONNX Runtime is otherwise ten times slower.
        rows = ops.reshape(x, (ops.shape(x)[0], -1))
        rows = ops.where(ops.isnan(rows), 0.0, rows)
        return ops.reshape((ops.abs(rows + CLIP) - ops.abs(rows - CLIP)) * 0.5, ops.shape(x))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape
