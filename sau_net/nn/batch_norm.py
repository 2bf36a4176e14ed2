"""Online batch normalisation (section 3.3)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cellcore.console import progress


@keras.saving.register_keras_serializable("sau_net")
class OnlineBatchNorm(keras.layers.BatchNormalization):
    """Batch norm over the last axis whose statistics `pool_statistics` sets from chosen images.

    While `fixed` is true it uses them in training too, and still learns its scale and shift.
    """

    fixed = False

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        return super().call(inputs, training=training and not self.fixed)


def pool_statistics(network: keras.Model, batches: Sequence[np.ndarray]) -> None:
    """Give each `OnlineBatchNorm` the statistics that it would see if all `batches` were one batch.

    A layer's input depends on the statistics before it, so the layers take turns. Only one batch is in
    the network at a time, and batches may differ in shape.
    """
    layers = online_layers(network)
    with progress("Pooling statistics", len(layers)) as advance:
        for layer in layers:
            mean, variance = _moments(network, layer, batches)
            layer.moving_mean.assign(mean)
            layer.moving_variance.assign(variance)
            advance()


def online_layers(network: keras.Model) -> list[OnlineBatchNorm]:
    return [layer for layer in network.layers if isinstance(layer, OnlineBatchNorm)]


def _moments(network: keras.Model, layer: OnlineBatchNorm, batches: Sequence[np.ndarray]) -> np.ndarray:
    """(2, feature): the mean and variance of the layer's input, over all pixels of all batches."""
    probe, parts = keras.Model(network.input, layer.input), []
    for batch in batches:
        values = ops.cast(probe(batch, training=False), "float32")
        rows = ops.reshape(values, (-1, values.shape[-1]))
        parts.append((rows.shape[0], *map(ops.convert_to_numpy, ops.moments(rows, axes=[0]))))
    sizes, means, variances = map(np.array, zip(*parts, strict=True))
    mean = np.average(means, axis=0, weights=sizes)
    return np.array([mean, np.average(variances + (means - mean) ** 2, axis=0, weights=sizes)], np.float32)
