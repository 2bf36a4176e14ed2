"""Self-attention across a feature map (section 3.2)."""

from typing import Any

import keras
from keras import ops

FLOOR = 40  # logits stop this far below zero: smaller weights are subnormal, which many processors crawl on
BOUND = 3  # on the logits that content gives, or one bright speck would draw the attention of a whole tile


@keras.saving.register_keras_serializable("sau_net")
class SelfAttention(keras.layers.Layer):
    """x + dropout(softmax(f(x) g(x')ᵀ / √key_width) h(x')), where x' is x max-pooled by 2 (equation 2).

    Input and output: (batch, [z,] y, x, features), of any spatial size. With a `reach`, logits are bounded
    and weights fall off as a Gaussian of that many positions, so that a crop and a large tile agree.
    """

    def __init__(
        self, key_width: int, dropout: float = 0.0, reach: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.key_width, self.dropout, self.reach = key_width, dropout, reach

    def build(self, shape: tuple) -> None:
        self.f = keras.layers.Dense(self.key_width, name="f")
        self.g = keras.layers.Dense(self.key_width, name="g")
        self.h = keras.layers.Dense(shape[-1], name="h")
        self.drop = keras.layers.Dropout(self.dropout)
        for embedding in (self.f, self.g, self.h):
            embedding.build((None, None, shape[-1]))

    def call(self, x: Any, training: bool = False) -> Any:
        pooled = _rows(_pool(x))
        queries, keys = self.f(_rows(x)) * self.key_width**-0.5, self.g(pooled)
        if self.reach:
            logits = _with_distance(queries, keys, x, self.reach)
        else:
            logits = ops.matmul(queries, ops.transpose(keys, (0, 2, 1)))
        weights = ops.softmax(logits)
        attended = ops.reshape(ops.matmul(weights, self.h(pooled)), ops.shape(x))
        return x + self.drop(attended, training=training)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "key_width": self.key_width,
            "dropout": self.dropout,
            "reach": self.reach,
        }


def _with_distance(queries: Any, keys: Any, x: Any, reach: float) -> Any:
    """The bounded logits less |p - q|²/2, for places p and q in units of `reach`, as one matrix product."""
    queries, keys = (v * ops.rsqrt(1 + ops.sum(v * v, -1, keepdims=True) / BOUND) for v in (queries, keys))
    ones = ops.ones_like(x[..., :1])
    places = ops.concatenate([ops.cumsum(ones, axis) for axis in range(1, len(x.shape) - 1)], -1)
    p, q = _rows(places) / reach, (_rows(_pool(places)) - 0.5) / reach
    p_term, q_term = (-ops.sum(place * place, -1, keepdims=True) / 2 for place in (p, q))
    queries = ops.concatenate([queries, p, p_term + FLOOR, ops.ones_like(p_term)], -1)
    keys = ops.concatenate([keys, q, ops.ones_like(q_term), q_term], -1)
    return ops.relu(ops.matmul(queries, ops.transpose(keys, (0, 2, 1))))


def _pool(x: Any) -> Any:
    return ops.max_pool(x, 2, 2, padding="same")


def _rows(x: Any) -> Any:
    return ops.reshape(x, (ops.shape(x)[0], -1, x.shape[-1]))
