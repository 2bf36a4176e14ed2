"""SAU-Net: a U-Net with self-attention and online batch norm, for images or volumes."""

from typing import Any

import keras
from keras import layers, ops

from sau_net.nn.attention import SelfAttention
from sau_net.nn.batch_norm import OnlineBatchNorm
from sau_net.recipes import CONDITIONS, KINDS, PAPER, SIZE_BINS_PX, Architecture

STAGE = "stage"  # starts the name of the layer that ends the stem, and each level of the encoder

REVIVAL = 0.3

_LAYERS = {
    2: (layers.Conv2D, layers.Conv2DTranspose, layers.MaxPooling2D),
    3: (layers.Conv3D, layers.Conv3DTranspose, layers.MaxPooling3D),
}


def build_network(
    architecture: Architecture = PAPER.architecture,
    channels: int = 3,
    classes: int = 1,
    axes: int = 2,
    dtype: str = "float32",
) -> keras.Model:
    """(batch, [z,] y, x, channels) → scaled density (batch, [z,] y, x, classes), before the head's ReLU.

    Input sides are multiples of `architecture.multiple`; output sides are 1/`architecture.stride` of them.
    """
    images = keras.Input((*[None] * axes, channels), name="normalised")
    return keras.Model(images, attach_network(images, architecture, classes, dtype=dtype)[0], name="sau_net")


def attach_network(
    x: Any, architecture: Architecture, classes: int, *, fixed: bool = False, dtype: str = "float32"
) -> list:
    """The outputs of the architecture's heads: the density, and any radii, which have half its sides.

    A surveyor has these logits instead: a map of where cells are, then their size, condition and kind.

    With `fixed`, batch norm uses its stored statistics in training too. The weights are the same.
    """
    conv, transposed, pool = _LAYERS[len(x.shape) - 2]
    widths, stride = architecture.widths, architecture.stride

    def block(x: Any, name: str, width: int, kernel: int = 3, strides: int = 1, kind: Any = conv) -> Any:
        linear = kind(
            width, kernel, strides, "same", use_bias=not architecture.norm_first, name=name, dtype=dtype
        )
        norm, relu = (
            OnlineBatchNorm(name=f"{name}_norm", dtype=dtype),
            layers.ReLU(name=f"{name}_relu", dtype=dtype),
        )
        norm.fixed = fixed
        if not architecture.norm_first:
            return norm(relu(linear(x)))
        if fixed:
            linear.build(x.shape)
            norm.build(linear.compute_output_shape(x.shape))
            if name == f"up0_{architecture.decoder_depths[0] - 1 if architecture.decoder_depths else 0}":
                relu = Revivable(name=f"{name}_relu")
            return relu(Folded(linear, norm, name=f"{name}_folded")(x))
        return relu(norm(linear(x)))

    if stride > 1:
        x = layers.Identity(name=f"{STAGE}_stem", dtype=dtype)(
            block(x, "stem", widths[0], 2 * stride, stride)
        )
    skips = []
    for level, (width, depth) in enumerate(zip(widths, architecture.depths, strict=True)):
        if level:
            skips.append(x)
            x = pool(2, name=f"pool{level}", dtype=dtype)(x)
        for k in range(depth):
            x = block(x, f"down{level}_{k}", width)
        x = layers.Identity(name=f"{STAGE}{level}", dtype=dtype)(x)
    if architecture.key_width:
        x = SelfAttention(architecture.key_width, architecture.dropout, architecture.reach, name="attention")(
            x
        )
    if architecture.surveys:
        choices = {"size": len(SIZE_BINS_PX), "condition": len(CONDITIONS), "kind": len(KINDS)}
        cover = conv(1, 1, name="cover")(x)
        cells = ops.sigmoid(cover)
        pooled = ops.sum(x * cells, axis=(1, 2)) / (
            ops.sum(cells, axis=(1, 2)) + 0.1
        )  # what is no cell has no say
        hidden = layers.Dense(2 * widths[-1], "relu", name="verdict")(pooled)
        return [cover, *(layers.Dense(number, name=name)(hidden) for name, number in choices.items())]
    for level in reversed(range(len(skips))):
        coarse, join = x, layers.Add if architecture.add_skips else layers.Concatenate
        x = block(x, f"up{level}", widths[level], 2, 2, transposed)
        x = join(name=f"join{level}", dtype=dtype)([x, skips[level]])
        for k in range(architecture.decoder_depths[level]):
            x = block(x, f"up{level}_{k}", widths[level])

    outputs = [conv(classes, 1, name="head")(x)]
    if architecture.rays:
        outputs.append(conv(architecture.rays, 1, name="radii", kernel_initializer="zeros")(coarse))
    return outputs


class Revivable(layers.Layer):
    """A ReLU through which a little of the gradient always passes.

    The last layer is narrow. When a model counts too many, a few steps can switch all of it off for good.
    """

    def call(self, x: Any, training: bool = False) -> Any:
        if not training:
            return ops.relu(x)
        soft = (1 - REVIVAL) * ops.relu(x) + REVIVAL * ops.elu(
            x
        )  # the gradient fades below zero, so that no value is pushed down without end
        return soft + ops.stop_gradient(ops.relu(x) - soft)


class Folded(layers.Layer):
    """A convolution and a fixed batch norm as one convolution, which saves several passes over its output."""

    def __init__(self, linear: Any, norm: Any, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.linear, self.norm = linear, norm

    def call(self, x: Any) -> Any:
        norm, dtype = self.norm, self.linear.compute_dtype
        slope = norm.gamma.value * ops.rsqrt(norm.moving_variance.value + norm.epsilon)
        shift = norm.beta.value - slope * norm.moving_mean.value
        x, kernel = ops.cast(x, dtype), self.linear.kernel.value
        if isinstance(self.linear, layers.Conv2DTranspose | layers.Conv3DTranspose):
            y = ops.conv_transpose(x, ops.cast(kernel * slope[:, None], dtype), self.linear.strides, "same")
        else:
            y = ops.conv(x, ops.cast(kernel * slope, dtype), self.linear.strides, "same")
        return y + ops.cast(shift, dtype)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return self.linear.compute_output_shape(shape)


def mean_features(network: keras.Model) -> Any:
    """The mean of each feature at each stage of the encoder.

    The early stages matter: by the last one, a picture with nothing like a cell looks like an empty field.
    """
    stages = [layer.output for layer in network.layers if layer.name.startswith(STAGE)]
    means = [ops.mean(stage, axis=tuple(range(1, len(stage.shape) - 1))) for stage in stages]
    return ops.concatenate(means, axis=-1)
