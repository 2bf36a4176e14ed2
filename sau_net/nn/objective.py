"""The loss (section 3.4) and the optimiser (section 5.1.1)."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from cellcore.nn.muon import KernelMuon
from sau_net.recipes import Recipe

WINDOW = 8  # values along each side of the windows whose counts are compared


def density_loss(scale: float, window_weight: float = 0, leak: float = 0) -> Callable[[Any, Any], Any]:
    """Mean squared error between ReLU(output) and `scale` times the true density.

    `window_weight` adds the absolute error of local counts. That asks for the median count of a doubtful
    spot, where the squared error asks for the mean and leaves a fraction of a cell on every speck.
    The target is (batch, [z,] y, x, classes + 1): the density of each class, then each pixel's weight.
    """

    def loss(target: Any, output: Any) -> Any:
        rectified = ops.relu(output)
        rectified += leak * ((output - rectified) - ops.stop_gradient(output - rectified))
        error = (rectified - scale * target[..., :-1]) * target[..., -1:]
        total = ops.mean(ops.square(error))
        if window_weight:
            local = ops.average_pool(error, WINDOW, WINDOW // 2, padding="same")
            total += window_weight * ops.mean(ops.sqrt(ops.square(local) + 1e-5))  # |local|, smooth at 0
        return total

    return loss


def learning_rate(recipe: Recipe) -> keras.optimizers.schedules.LearningRateSchedule:
    schedules = keras.optimizers.schedules
    if recipe.first_restart:
        return schedules.CosineDecayRestarts(recipe.learning_rate, recipe.first_restart, t_mul=2.0)
    warm_up = max(round(recipe.warm_up * recipe.steps), 1)
    return schedules.CosineDecay(
        0.0, max(recipe.steps - warm_up, 1), warmup_target=recipe.learning_rate, warmup_steps=warm_up
    )


def compile_network(network: keras.Model, recipe: Recipe) -> None:
    kind = KernelMuon if recipe.muon else keras.optimizers.AdamW
    optimiser = kind(learning_rate(recipe), weight_decay=recipe.weight_decay)
    network.compile(optimiser, density_loss(recipe.density_scale, recipe.window_weight, recipe.leak))
