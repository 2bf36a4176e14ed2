"""SAU-Net: a U-Net with self-attention and online batch norm, for images or volumes."""

from typing import Any

import keras
from keras import layers

from sau_net.nn.attention import SelfAttention
from sau_net.nn.batch_norm import OnlineBatchNorm
from sau_net.recipes import PAPER, Architecture

STAGE = "stage"  # starts the name of the layer that ends the stem, and each level of the encoder

_LAYERS = {
    2: (layers.Conv2D, layers.Conv2DTranspose, layers.MaxPooling2D),
    3: (layers.Conv3D, layers.Conv3DTranspose, layers.MaxPooling3D),
}


def build_network(
    architecture: Architecture = PAPER.architecture, channels: int = 3, classes: int = 1, axes: int = 2
) -> keras.Model:
    """(batch, [z,] y, x, channels) → scaled density (batch, [z,] y, x, classes), before the head's ReLU.

    Input sides are multiples of `architecture.multiple`; output sides are 1/`architecture.stride` of them.
    """
    conv, transposed, pool = _LAYERS[axes]
    widths, stride = architecture.widths, architecture.stride

    def block(x: Any, name: str, width: int, kernel: int = 3, strides: int = 1, kind: Any = conv) -> Any:
        x = kind(width, kernel, strides, "same", use_bias=not architecture.norm_first, name=name)(x)
        norm, relu = OnlineBatchNorm(name=f"{name}_norm"), layers.ReLU(name=f"{name}_relu")
        return relu(norm(x)) if architecture.norm_first else norm(relu(x))

    x = images = keras.Input((*[None] * axes, channels), name="normalised")
    if stride > 1:
        x = layers.Identity(name=f"{STAGE}_stem")(block(x, "stem", widths[0], 2 * stride, stride))
    skips = []
    for level, (width, depth) in enumerate(zip(widths, architecture.depths, strict=True)):
        if level:
            skips.append(x)
            x = pool(2, name=f"pool{level}")(x)
        for k in range(depth):
            x = block(x, f"down{level}_{k}", width)
        x = layers.Identity(name=f"{STAGE}{level}")(x)
    if architecture.key_width:
        x = SelfAttention(architecture.key_width, architecture.dropout, architecture.reach, name="attention")(
            x
        )
    for level in reversed(range(len(skips))):
        join = layers.Add if architecture.add_skips else layers.Concatenate
        x = join(name=f"join{level}")([block(x, f"up{level}", widths[level], 2, 2, transposed), skips[level]])
        for k in range(architecture.decoder_depths[level]):
            x = block(x, f"up{level}_{k}", widths[level])
    return keras.Model(images, conv(classes, 1, name="head")(x), name="sau_net")


def with_features(network: keras.Model) -> keras.Model:
    """The same network with a second output: the mean of each feature at each stage of the encoder.

    The early stages matter: by the last one, a picture with nothing like a cell looks like an empty field.
    """
    stages = [layer.output for layer in network.layers if layer.name.startswith(STAGE)]
    means = [keras.ops.mean(stage, axis=tuple(range(1, len(stage.shape) - 1))) for stage in stages]
    return keras.Model(network.input, [network.output, keras.ops.concatenate(means, axis=-1)])
