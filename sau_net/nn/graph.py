"""The graph round the network that counting runs: from a tile's raw pixels to cells per pixel."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cellcore.engine import Engine
from cellcore.model_folder import pack_weights, unpack_weights
from cellcore.nn.export import OnnxTemplate, load_weights, weights_of
from cellcore.nn.training import backend, seeded
from sau_net.card import Card
from sau_net.nn.batch_norm import pool_statistics
from sau_net.nn.contrast import Clipped, LocalContrast
from sau_net.nn.network import attach_network, mean_features
from sau_net.predict.density import Run
from sau_net.predict.levels import in_units
from sau_net.predict.plain import plain_batches
from sau_net.predict.scaling import ScaledImage

FAINT_COVER = 0.1  # up to this, a surveyor sees no cell: on a large field, doubts would add up to some


class Prepare(keras.layers.Layer):
    """Raw images in the units of their levels, with the far sides padded to a `multiple` by NaN."""

    def __init__(self, multiple: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.multiple = multiple

    def call(self, images: Any, levels: Any) -> Any:
        spare = [(0, self.multiple - 1)] * (len(images.shape) - 2)
        padded = ops.pad(in_units(images, levels), [(0, 0), *spare, (0, 0)], constant_values=np.nan)
        return _crop(padded, [size // self.multiple * self.multiple for size in ops.shape(padded)[1:-1]])

    def compute_output_shape(self, images_shape: tuple, levels_shape: tuple) -> tuple:
        return images_shape


class Finish(keras.layers.Layer):
    """The network's output as cells, without the padding, and with background at exactly zero."""

    def __init__(self, stride: int, faint: float, least_peak: float, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stride, self.faint, self.least_peak = stride, faint, least_peak
        self.cells_per_output = self.add_weight((classes,), "ones", trainable=False, name="cells_per_output")

    def call(self, output: Any, images: Any) -> Any:
        output = _crop(output, [(size + self.stride - 1) // self.stride for size in ops.shape(images)[1:-1]])
        # The head's ReLU: zero up to `faint`, then a ramp to the output. A step would amplify rounding.
        output = ops.minimum(ops.relu(output), 2 * ops.relu(output - self.faint))
        if self.least_peak:
            peaks = (
                ops.max_pool(ops.sum(output, axis=-1, keepdims=True), 5, 1, padding="same") / self.least_peak
            )
            output *= ops.relu(peaks - 1) - ops.relu(peaks - 2)
        return output * self.cells_per_output

    def compute_output_shape(self, output_shape: tuple, images_shape: tuple) -> tuple:
        return output_shape


class Verdict(keras.layers.Layer):
    """A surveyor's outputs in one row: the share of the image in cells, then the chance of each choice."""

    def call(self, outputs: list, padded: Any, images: Any) -> Any:
        cover, *choices = outputs
        padded_px, image_px = (
            ops.cast(ops.shape(x)[1] * ops.shape(x)[2], "float32") for x in (padded, images)
        )
        share = ops.mean(ops.relu(ops.sigmoid(cover) - FAINT_COVER), axis=(1, 2)) * padded_px / image_px
        return ops.concatenate([share, *map(ops.softmax, choices)], axis=-1)

    def compute_output_shape(self, outputs_shape: list, padded_shape: tuple, images_shape: tuple) -> tuple:
        return (images_shape[0], sum(shape[-1] for shape in outputs_shape))


def network_for(card: Card, *, fixed: bool = False, dtype: str = "float32") -> keras.Model:
    """The network behind its normalisation. It takes pixels in units, as `in_units` gives them."""
    images = keras.Input((*[None] * card.axes, None if card.also_grey else card.channels), name="in_units")
    seen = (LocalContrast(card.channels) if card.preprocessing.contrast == "local" else Clipped())(images)
    with seeded(card.seed):
        outputs = attach_network(
            seen, card.architecture, len(card.cells_per_output), fixed=fixed, dtype=dtype
        )
    return keras.Model(images, outputs, name="sau_net")


def restore_network(card: Card, weights: bytes, *, fixed: bool = True) -> keras.Model:
    network = network_for(card, fixed=fixed)
    load_weights(network, unpack_weights(weights))
    return network


def tile_graph(network: keras.Model, card: Card) -> keras.Model:
    """(images, levels) → density, the encoder's mean features and any radii; or a surveyor's verdict."""
    images = keras.Input(network.input.shape[1:], name="images")
    levels = keras.Input((2, images.shape[-1]), name="levels")
    shape = card.architecture
    prepared = Prepare(shape.multiple)(images, levels)
    if shape.surveys:
        return keras.Model([images, levels], {"survey": Verdict()(network(prepared), prepared, images)})
    outputs = {"density": network.outputs[0], "features": mean_features(network)}
    if shape.rays:  # as shares of a typical radius
        outputs["radii"] = ops.exp(ops.minimum(network.outputs[1], 3.0))
    outputs = keras.Model(network.input, outputs)(prepared)
    finish = Finish(
        shape.stride, card.faint_output, card.least_peak, len(card.cells_per_output), name="finish"
    )
    finish.cells_per_output.assign(np.array(card.cells_per_output, np.float32))
    return keras.Model([images, levels], outputs | {"density": finish(outputs["density"], images)})


class Runner:
    """Gives what `Engine` is to a saved model, for weights that may change, on any Keras backend."""

    def __init__(self, card: Card) -> None:
        self._network = network_for(card, fixed=True)
        self._graph = tile_graph(self._network, card)
        self._template = OnnxTemplate(self._graph) if backend() == "tensorflow" else None

    def __call__(self, card: Card, weights: dict[str, np.ndarray]) -> Run:
        if self._template is None:
            graph = tile_graph(restore_network(card, pack_weights(weights)), card)
            return lambda *inputs: [part for _, part in sorted(graph.predict_on_batch(list(inputs)).items())]
        load_weights(self._network, weights)
        if not card.architecture.surveys:
            self._graph.get_layer("finish").cells_per_output.assign(
                np.array(card.cells_per_output, np.float32)
            )
        return Engine(self._template.with_weights())


def adapted(card: Card, weights: bytes, images: Sequence[ScaledImage]) -> tuple[bytes, Run]:
    """The weights with their batch-norm statistics pooled over `images`, and their graph."""
    network = restore_network(card, weights, fixed=False)
    pool_statistics(network, plain_batches(images, card))
    return pack_weights(weights_of(network)), Runner(card)(card, weights_of(network))


def _crop(x: Any, sizes: list) -> Any:
    return x[(slice(None), *(slice(0, size) for size in sizes))]
