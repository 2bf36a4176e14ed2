"""Fitting the network to batches, as a recipe says."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras
import numpy as np

from cellcore.console import say
from cellcore.nn.export import load_weights, weights_of
from cellcore.nn.training import Batch, Logs, device, fit, quickest_precision
from sau_net.card import Card
from sau_net.nn.batch_norm import pool_statistics
from sau_net.nn.graph import network_for
from sau_net.nn.objective import compile_network, learning_rate
from sau_net.recipes import Recipe

CPU_BATCH_PIXELS = 2_200_000  # the paper's network then trains in under 16 GiB, in float32
LOOKS = 5  # times that TensorBoard gets count error and pictures

Weights = dict[str, np.ndarray]


def for_this_device(recipe: Recipe, axes: int = 2) -> Recipe:
    """The recipe, with a smaller batch if a CPU's memory needs it."""
    halved = recipe.half_precision and quickest_precision() != "float32"
    most = max(CPU_BATCH_PIXELS * (1 + halved) // recipe.crop**axes, 1)
    if recipe.batch <= most or device() != "CPU":
        return recipe
    say(f"Using batches of {most} crops in place of {recipe.batch}, to fit in 16 GiB of memory on a CPU.")
    return replace(recipe, batch=most)


class Trainer:
    """A network with its compiled steps, which can be fitted again and again.

    It learns first with each batch's own statistics, and then with fixed ones, as counting has them.
    """

    def __init__(self, card: Card, recipe: Recipe) -> None:
        self._card, self._recipe, self._networks = card, recipe, dict[bool, keras.Model]()

    def fresh_weights(self) -> Weights:
        return weights_of(network_for(self._card))

    def fit(
        self,
        weights: Mapping[str, np.ndarray],
        recipe: Recipe,
        batch_at: Callable[[int], Batch],
        plain: Callable[[], Sequence[np.ndarray]],
        log_dir: Path | None = None,
        checkpoints: Path | None = None,
    ) -> Weights:
        """Go on from `weights`. `recipe` may differ from the first in its steps, rate and `online_at`.

        `plain` gives batches of unaugmented tiles, for online batch norm.
        """
        assert recipe.steps
        steps, logs = recipe.steps, Logs(log_dir)
        online_step = steps if recipe.online_at is None else round(recipe.online_at * steps)
        for fixed, first, last in ((False, 0, online_step), (True, online_step, steps)):
            if first == last:
                continue
            network = self._network(fixed)
            load_weights(network, weights)
            for variable in network.optimizer.variables:
                variable.assign(keras.ops.zeros_like(variable.value))

            def after_step(step: int, network: keras.Model = network) -> None:
                if logs.enabled and step % max(steps // LOOKS, 1) == 0:
                    logs.write(
                        step, _look(network, recipe, batch_at(steps))
                    )  # a batch that training never gets

            fit(
                network,
                batch_at,
                last,
                first=first,
                rate_at=partial(learning_rate, recipe, steps=steps),
                checkpoint=checkpoints and checkpoints / f"from-step-{first}.npz",
                logs=logs,
                after_step=after_step,
            )
            if not fixed and recipe.online_at is not None:
                exact = network_for(self._card)  # the network in training may round to bfloat16
                load_weights(exact, weights_of(network))
                pool_statistics(network := exact, plain())
            weights = weights_of(network)
        return dict(weights)

    def _network(self, fixed: bool) -> keras.Model:
        if fixed not in self._networks:
            dtype = quickest_precision() if self._recipe.half_precision else "float32"
            self._networks[fixed] = network_for(self._card, fixed=fixed, dtype=dtype)
            compile_network(self._networks[fixed], self._recipe)
        return self._networks[fixed]


def _look(network: keras.Model, recipe: Recipe, batch: Batch) -> dict:
    """The count error on a few crops, and their pictures: image, true density, predicted density."""
    images, targets = batch[0][:8], batch[1][0][:8]
    weight = targets[..., -1:]
    true, output = targets[..., :-1] * weight, keras.tree.flatten(network(images, training=False))[0]
    predicted = np.maximum(keras.ops.convert_to_numpy(output), 0) / recipe.density_scale * weight
    error = np.abs((predicted - true).reshape(len(images), -1).sum(axis=1)).mean()
    pictures = np.concatenate([true, predicted], axis=-2).sum(axis=-1, keepdims=True)
    grey = np.arcsinh(np.nan_to_num(images).mean(axis=-1, keepdims=True) / 10)
    if images.ndim == 5:
        pictures, grey = pictures.max(axis=1), grey.max(axis=1)
    return {
        "count_error_per_crop": error,
        "image": (grey - grey.min()) / (np.ptp(grey) or 1),
        "density_true_and_predicted": pictures / (pictures.max() or 1),
    }
