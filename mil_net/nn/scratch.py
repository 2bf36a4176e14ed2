"""Training a classifier end to end, with the paper's augmentation, optimiser and schedule."""

import math
from functools import partial
from pathlib import Path

import keras
import numpy as np

from cellcore.nn.training import Batch, Logs, fit
from mil_net.nn.layers import MILAveragePool
from mil_net.nn.unet import build_unet
from mil_net.recipes import Scratch
from mil_net.turning import turn


def build_mil_net(settings: Scratch, classes: int, channels: int = 1) -> keras.Model:
    """The paper's network: raw images (batch, y, x, channel) to logits (batch, class)."""
    images = keras.Input((None, None, channels), name="images")
    features = build_unet(settings.network.widths, channels)(images)
    return keras.Model(images, MILAveragePool(classes, name="head", dtype="float32")(features))


def count_steps(settings: Scratch, images: int) -> int:
    return math.ceil(settings.epochs * images / settings.batch)


def augmented_batch(pixels: np.ndarray, labels: np.ndarray, size: int, seed: int, step: int) -> Batch:
    """The next images of a shuffled epoch, each flipped and turned. `pixels`: (n, y, y, channel)."""
    epochs, places = np.divmod(step * size + np.arange(size), len(pixels))
    chosen = [
        np.random.default_rng([seed, 0, epoch]).permutation(len(pixels))[place]
        for epoch, place in zip(epochs, places, strict=True)
    ]
    views = np.random.default_rng([seed, 1, step]).integers(8, size=size)
    turned = [turn(pixels[index], view) for index, view in zip(chosen, views, strict=True)]
    return np.stack(turned), labels[chosen]


class Trainer:
    """Trains one classifier again and again from its first weights, so that it is built and traced once."""

    def __init__(self, model: keras.Model, settings: Scratch) -> None:
        self.model, self._batch = model, settings.batch
        rate = keras.optimizers.schedules.ExponentialDecay(
            settings.learning_rate, settings.decay_steps, settings.decay, staircase=True
        )
        decay = settings.weight_decay / settings.learning_rate  # Keras multiplies it by the rate
        optimizer = keras.optimizers.Adam(rate, settings.beta_1, weight_decay=decay)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(optimizer, loss, metrics=["accuracy"], jit_compile=False)
        optimizer.build(model.trainable_variables)
        self._first = [keras.ops.convert_to_numpy(variable) for variable in model.variables]

    def fit(
        self,
        pixels: np.ndarray,
        labels: np.ndarray,
        steps: int,
        seed: int,
        *,
        checkpoint: Path | None = None,
        logs: Logs | None = None,
        label: str = "Training",
    ) -> None:
        """`pixels`: (n, y, y, channel); `labels`: (n,) class numbers."""
        for variable, value in zip(self.model.variables, self._first, strict=True):
            variable.assign(value)
        for variable in self.model.optimizer.variables:
            variable.assign(keras.ops.zeros_like(variable.value))
        batch_at = partial(augmented_batch, pixels, labels, self._batch, seed)
        fit(self.model, batch_at, steps, checkpoint=checkpoint, logs=logs, label=label)

    def logits(self, pixels: np.ndarray) -> np.ndarray:
        return self.model.predict(pixels, batch_size=self._batch, verbose=0).astype(np.float32)
