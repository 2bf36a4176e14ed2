"""The default encoder: DINOv2 (Oquab et al. 2023), a vision transformer, from Keras layers."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from mil_net.card import Vit
from mil_net.nn.layers import Standardise


@keras.saving.register_keras_serializable("mil_net")
class Tokens(layers.Layer):
    """Patches (batch, y, x, feature) to tokens (batch, 1 + y * x, feature) that know their position."""

    def __init__(self, grid: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid = grid

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.class_token = self.add_weight(shape=(1, 1, input_shape[-1]), name="class_token")
        self.positions = self.add_weight(shape=(input_shape[-1], self.grid, self.grid), name="positions")

    def call(self, patches: Any) -> Any:
        batch, rows, columns, width = ops.shape(patches)
        positions = ops.matmul(self.positions, ops.transpose(self._bicubic(columns)))
        positions = ops.matmul(self._bicubic(rows), positions)
        tokens = ops.reshape(patches + ops.transpose(positions, (1, 2, 0)), (batch, -1, width))
        return ops.concatenate([ops.zeros_like(tokens[:, :1]) + self.class_token, tokens], axis=1)

    def _bicubic(self, size: Any) -> Any:
        """(size, grid) weights that resize as PyTorch does. Keras's own bicubic kernel is another one."""
        centres = (ops.cast(ops.arange(size), "float32") + 0.5) * self.grid / ops.cast(size, "float32") - 0.5
        taps = np.arange(-2, self.grid + 2)
        gap = ops.minimum(ops.abs(centres[:, None] - taps.astype("float32")), 2.0)
        near, far = (1.25 * gap - 2.25) * gap * gap + 1, -0.75 * (((gap - 5) * gap + 8) * gap - 4)
        repeat_edges = np.eye(self.grid, dtype="float32")[taps.clip(0, self.grid - 1)]
        return ops.matmul(ops.where(gap <= 1, near, far), repeat_edges)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape[0], None, input_shape[-1]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"grid": self.grid}


@keras.saving.register_keras_serializable("mil_net")
class Normalise(layers.LayerNormalization):
    """Layer normalisation, spelt the way that ONNX Runtime fuses into one operation."""

    def call(self, tokens: Any) -> Any:
        centred = tokens - ops.mean(tokens, axis=-1, keepdims=True)
        variance = ops.mean(ops.power(centred, 2.0), axis=-1, keepdims=True)
        return centred / ops.sqrt(variance + self.epsilon) * self.gamma + self.beta


@keras.saving.register_keras_serializable("mil_net")
def gelu(values: Any) -> Any:
    """The exact GELU. TensorFlow's own has no ONNX form."""
    return values * (ops.erf(values / 2**0.5) + 1.0) * 0.5


@keras.saving.register_keras_serializable("mil_net")
class Attend(layers.Layer):
    """Multi-head attention from queries, keys and values side by side: (batch, token, 3 * feature)."""

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def call(self, packed: Any) -> Any:
        batch, width = ops.shape(packed)[0], packed.shape[-1] // 3
        depth = width // self.heads
        query, key, value = (
            ops.transpose(ops.reshape(part, (batch, -1, self.heads, depth)), (0, 2, 1, 3))
            for part in ops.split(packed, 3, axis=-1)
        )
        weights = ops.softmax(ops.matmul(query * depth**-0.5, ops.transpose(key, (0, 1, 3, 2))))
        return ops.reshape(ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3)), (batch, -1, width))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return *input_shape[:-1], input_shape[-1] // 3

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"heads": self.heads}


@keras.saving.register_keras_serializable("mil_net")
class PatchGrid(layers.Layer):
    """Lay tokens (batch, 1 + y * x, feature) out like `patches` again, without the class token."""

    def call(self, tokens: Any, patches: Any) -> Any:
        return ops.reshape(tokens[:, 1:], (*ops.shape(patches)[:3], tokens.shape[-1]))

    def compute_output_shape(self, tokens_shape: tuple[int, ...], patches_shape: tuple[int, ...]) -> Any:
        return *patches_shape[:3], tokens_shape[-1]


def build_vit(vit: Vit, channels: int = 3) -> keras.Model:
    """Raw images (batch, y, x, 1 or 3) to features (batch, patch row, patch column, feature)."""
    images = keras.Input((None, None, channels), name="images")
    patches = layers.Conv2D(vit.width, vit.patch_px, vit.patch_px, name="patches")(
        Standardise(name="standardise")(images)
    )
    tokens, tapped = Tokens(vit.grid, name="tokens")(patches), []
    normalise = Normalise(epsilon=1e-6, name="norm")
    for block in range(vit.taps[-1]):
        branch = Normalise(epsilon=1e-6, name=f"block{block}_norm1")(tokens)
        branch = Attend(vit.heads)(layers.Dense(3 * vit.width, name=f"block{block}_qkv")(branch))
        tokens += layers.Dense(vit.width, name=f"block{block}_mix")(branch)
        branch = Normalise(epsilon=1e-6, name=f"block{block}_norm2")(tokens)
        branch = layers.Dense(4 * vit.width, activation=gelu, name=f"block{block}_expand")(branch)
        tokens += layers.Dense(vit.width, name=f"block{block}_reduce")(branch)
        if block + 1 in vit.taps:
            tapped.append(normalise(tokens))
    features = PatchGrid(name="features")(layers.Concatenate()(tapped), patches)
    return keras.Model(images, features, name="encoder")


def load_dinov2(model: keras.Model, vit: Vit, tensors: Mapping[str, np.ndarray]) -> None:
    """Set the weights of `build_vit(vit)` from the tensors of a Hugging Face `Dinov2Model`."""

    def pair(name: str) -> list[np.ndarray]:
        return [tensors[f"{name}.weight"].T, tensors[f"{name}.bias"]]

    kernel, bias = pair("embeddings.patch_embeddings.projection")
    kernel = kernel.swapaxes(0, 1)
    if model.input_shape[-1] == 1:  # the same as showing the grey image in all three channels
        kernel = kernel.sum(axis=2, keepdims=True)
    positions = tensors["embeddings.position_embeddings"][0]
    weights = {
        "patches": [kernel, bias],
        "tokens": [
            tensors["embeddings.cls_token"] + positions[0],
            positions[1:].T.reshape(-1, vit.grid, vit.grid),
        ],
        "norm": pair("layernorm"),
    }
    for block in range(vit.taps[-1]):
        at = f"encoder.layer.{block}"
        projections = [pair(f"{at}.attention.attention.{part}") for part in ("query", "key", "value")]
        # Each layer scale is folded into the dense layer before it.
        scale1, scale2 = (tensors[f"{at}.layer_scale{n}.lambda1"] for n in (1, 2))
        weights |= {
            f"block{block}_norm1": pair(f"{at}.norm1"),
            f"block{block}_qkv": [np.concatenate(parts, axis=-1) for parts in zip(*projections, strict=True)],
            f"block{block}_mix": [part * scale1 for part in pair(f"{at}.attention.output.dense")],
            f"block{block}_norm2": pair(f"{at}.norm2"),
            f"block{block}_expand": pair(f"{at}.mlp.fc1"),
            f"block{block}_reduce": [part * scale2 for part in pair(f"{at}.mlp.fc2")],
        }
    for name, values in weights.items():
        model.get_layer(name).set_weights(values)
