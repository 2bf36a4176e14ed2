"""The whole grader as one graph: an encoder, the MIL head, and the two maps behind the outlines."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
from keras import layers, ops

from cellcore.nn.export import export, load_weights, to_onnx, weights_of
from mil_net.card import Card, Vit
from mil_net.nn.layers import MILAveragePool
from mil_net.nn.unet import build_unet
from mil_net.nn.vit import build_vit


def build_heads(features: int, classes: int, pooling: str) -> keras.Model:
    """Features (batch, row, column, feature) to the outputs that `mil_net.encoding.Outputs` describes."""
    bag = keras.Input((None, None, features), name="features")
    head = MILAveragePool(classes, return_evidence=True, name="head")
    outputs = {name: layers.Dense(1, name=name)(bag)[..., 0] for name in ("cells", "colony")}
    logits, outputs["evidence"] = head(bag)
    if pooling == "specimen":
        outputs["specimen"] = specimen_weights(outputs["cells"], ops)
        weights = ops.expand_dims(outputs["specimen"], -1)
        mean = ops.sum(bag * weights, (1, 2), keepdims=True) / ops.sum(weights, (1, 2), keepdims=True)
        logits, outputs["pooled"] = head(mean)[0], mean[:, 0, 0]
    else:
        outputs["pooled"] = layers.GlobalAveragePooling2D()(bag)
    return keras.Model(bag, outputs | {"probabilities": layers.Softmax()(logits)}, name="heads")


def specimen_weights(cells: Any, library: Any = np) -> Any:
    """Each patch's vote, by the map `cells`. The least is above 0, so that an empty field has a mean."""
    return library.clip(cells + 0.5, 1e-4, 1.0)


def assemble(
    encoder: keras.Model, encoder_graph: bytes, pooling: str, linear: Mapping[str, Sequence[np.ndarray]]
) -> tuple[bytes, dict[str, np.ndarray]]:
    """The grader's graph and weights. The graph holds the very encoder that gave the training features.

    `linear` has the kernel and the bias of `head`, `cells` and `colony`.
    """
    features, classes = linear["head"][0].shape
    heads = build_heads(features, classes, pooling)
    for name, (kernel, bias) in linear.items():
        heads.get_layer(name).set_weights([kernel.reshape(len(kernel), -1), bias.reshape(-1)])
    first, second = onnx.load_from_string(encoder_graph), onnx.load_from_string(to_onnx(heads))
    second = onnx.compose.add_prefix(second, "heads/", rename_outputs=False)
    joint = (first.graph.output[0].name, second.graph.input[0].name)
    graph = onnx.compose.merge_models(first, second, [joint])
    return graph.SerializeToString(), weights_of(encoder) | weights_of(heads)


def export_grader(card: Card, weights: Mapping[str, np.ndarray], format: str, out: Path) -> None:
    shape = card.encoder
    encoder = (
        build_vit(shape, card.channels) if isinstance(shape, Vit) else build_unet(shape.widths, card.channels)
    )
    images = keras.Input((None, None, card.channels), name="images")
    heads = build_heads(encoder.output_shape[-1], len(card.classes), card.pooling)
    model = keras.Model(images, heads(encoder(images)))
    load_weights(model, weights)
    export(model, format, out)
