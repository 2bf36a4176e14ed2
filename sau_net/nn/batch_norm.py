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
            ((mean, variance),) = _moments(network, [layer], batches)
            layer.moving_mean.assign(mean)
            layer.moving_variance.assign(variance)
            advance()


def anchor_statistics(network: keras.Model, batches: Sequence[np.ndarray]) -> None:
    """Store the statistics of `batches`, with scale and shift changed so that no output moves.

    Pooling the same images later then changes nothing, and other images only by how they differ.
    """
    layers = online_layers(network)
    for layer, (mean, variance) in zip(layers, _moments(network, layers, batches), strict=True):
        slope = layer.gamma / ops.sqrt(layer.moving_variance + layer.epsilon)
        layer.beta.assign(layer.beta + slope * (mean - layer.moving_mean))
        layer.gamma.assign(slope * np.sqrt(variance + layer.epsilon))
        layer.moving_mean.assign(mean)
        layer.moving_variance.assign(variance)


def online_layers(network: keras.Model) -> list[OnlineBatchNorm]:
    return [layer for layer in network.layers if isinstance(layer, OnlineBatchNorm)]


def _moments(
    network: keras.Model, layers: Sequence[OnlineBatchNorm], batches: Sequence[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The mean and variance of each layer's input, over all pixels of all batches."""
    probe = keras.Model(network.input, {layer.name: layer.input for layer in layers})
    parts: dict[str, list] = {layer.name: [] for layer in layers}
    for batch in batches:
        for name, values in probe(batch, training=False).items():
            rows = ops.reshape(values, (-1, values.shape[-1]))
            parts[name].append((rows.shape[0], *map(ops.convert_to_numpy, ops.moments(rows, axes=[0]))))
    pooled = []
    for part in parts.values():
        sizes, means, variances = map(np.array, zip(*part, strict=True))
        mean = np.average(means, axis=0, weights=sizes)
        variance = np.average(variances + (means - mean) ** 2, axis=0, weights=sizes)
        pooled.append((mean.astype(np.float32), variance.astype(np.float32)))
    return pooled
