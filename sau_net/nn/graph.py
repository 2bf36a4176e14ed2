"""The graphs round the network: from raw pixels to cells per pixel. ONNX and SavedModel share them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from cellcore.engine import Engine
from cellcore.model_folder import unpack_weights
from cellcore.nn.export import export, load_weights, to_onnx
from cellcore.nn.training import backend
from sau_net.card import Card
from sau_net.nn.network import build_network, with_features
from sau_net.nn.resize import Resize
from sau_net.predict.levels import measure_levels, normalise


@keras.saving.register_keras_serializable("sau_net")
class Levels(keras.layers.Layer):
    """Raw images → (batch, 2, channel): measured, or the `fixed` ones."""

    def __init__(self, fixed: Any = None, light: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fixed, self.light = fixed, light

    def call(self, images: Any) -> Any:
        if self.fixed is None:
            return measure_levels(images, ops, light=self.light)
        return ops.tile(np.array([self.fixed], np.float32), (ops.shape(images)[0], 1, 1))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return (shape[0], 2, shape[-1])


@keras.saving.register_keras_serializable("sau_net")
class Prepare(keras.layers.Layer):
    """Normalise raw images by their levels, and pad their far sides with background to a `multiple`."""

    def __init__(self, multiple: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.multiple = multiple

    def call(self, images: Any, levels: Any) -> Any:
        spare = [(0, self.multiple - 1)] * (len(images.shape) - 2)
        padded = ops.pad(normalise(images, levels, ops), [(0, 0), *spare, (0, 0)])
        return _crop(padded, [size // self.multiple * self.multiple for size in ops.shape(padded)[1:-1]])

    def compute_output_shape(self, images_shape: tuple, levels_shape: tuple) -> tuple:
        return images_shape


@keras.saving.register_keras_serializable("sau_net")
class Finish(keras.layers.Layer):
    """The network's output as cells, without the padding, and with background at exactly zero."""

    def __init__(self, stride: int, faint: float, cells_per_output: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stride, self.faint, self.cells_per_output = stride, faint, cells_per_output

    def call(self, output: Any, images: Any) -> Any:
        output = _crop(output, [(size + self.stride - 1) // self.stride for size in ops.shape(images)[1:-1]])
        return without_background(output, self.faint) * np.array(self.cells_per_output, np.float32)

    def compute_output_shape(self, output_shape: tuple, images_shape: tuple) -> tuple:
        return output_shape


def without_background(output: Any, faint: float) -> Any:
    """The head's ReLU: zero up to `faint`, then a ramp to the output. A step would amplify rounding."""
    return ops.minimum(ops.relu(output), 2 * ops.relu(output - faint))


def network_for(card: Card) -> keras.Model:
    return build_network(card.architecture, card.channels, len(card.cells_per_output), card.axes)


def restore_network(card: Card, weights: bytes) -> keras.Model:
    network = network_for(card)
    load_weights(network, unpack_weights(weights))
    return network


def tile_graph(network: keras.Model, card: Card) -> keras.Model:
    """(images, levels) → density, and the means of the encoder's features."""
    images = keras.Input(network.input.shape[1:], name="images")
    levels = keras.Input((2, card.channels), name="levels")
    output, features = with_features(network)(Prepare(card.architecture.multiple)(images, levels))
    density = Finish(card.architecture.stride, card.faint_output, card.cells_per_output)(output, images)
    return keras.Model([images, levels], {"density": density, "features": features})


def tile_engine(network: keras.Model, card: Card) -> Callable[..., list[np.ndarray]]:
    """What `Engine` is to a saved model, for a network in memory on any Keras backend."""
    graph = tile_graph(network, card)
    if backend() == "tensorflow":
        return Engine(to_onnx(graph))
    return lambda *inputs: list(graph.predict_on_batch(list(inputs)).values())


def export_counter(card: Card, weights: bytes, format: str, out: Path) -> None:
    tile = tile_graph(restore_network(card, weights), card)
    images = keras.Input(tile.inputs[0].shape[1:], name="images")
    resize, measure = Resize(card.scale.zoom), Levels(card.levels, card.light_ground)
    resized = resize(images)
    density = tile([resized, measure(resized)])["density"]
    count = ops.sum(density, axis=tuple(range(1, card.axes + 2)))
    whole = keras.Model(images, {"count": count, "density": density})
    steps = {
        "resize": keras.Model(images, resized),
        "levels": keras.Model(images, measure(images)),
        "tile": tile,
    }
    export(whole, format, out, steps)


def _crop(x: Any, sizes: list) -> Any:
    return x[(slice(None), *(slice(0, size) for size in sizes))]
