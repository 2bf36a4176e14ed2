"""The loss (section 3.4) and the optimiser (section 5.1.1)."""

import math
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from cellcore.nn.muon import KernelMuon
from cellcore.nn.training import backend
from sau_net.recipes import Recipe

MUON_CLIP = 1  # one huge gradient would rule Muon's momentum, and steer it one way for hundreds of steps
DEEPEST, DEPTH_WEIGHT = 1, 0.05  # how far below zero the output may go freely, and the cost of more
RADII_WEIGHT = 0.3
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
        if leak:  # or a window that counts too many would push its background down without end
            total += DEPTH_WEIGHT * ops.mean(ops.square(ops.relu(-output - DEEPEST)))
        if window_weight:
            local = ops.average_pool(error, WINDOW, WINDOW // 2, padding="same")
            total += window_weight * ops.mean(ops.sqrt(ops.square(local) + 1e-5))  # |local|, smooth at 0
        return total

    return loss


def radii_loss(target: Any, output: Any) -> Any:
    """The target is (batch, y, x, rays + 1): the log of each radius, then each place's weight."""
    return ops.mean(ops.abs(output - target[..., :-1]) * target[..., -1:])


def choice_loss(target: Any, output: Any) -> Any:
    """Cross-entropy. Where the target's shares are all zero, nothing is asked."""
    return -ops.mean(ops.sum(target * ops.log_softmax(output), axis=-1))


def learning_rate(recipe: Recipe, step: int, steps: int) -> float:
    """Cosine decay: after a warm-up, or with restarts that each last twice as long (figure 4)."""
    if recipe.first_restart:
        cycle = 2 ** int(math.log2(step / recipe.first_restart + 1))
        done = (step / recipe.first_restart + 1) / cycle - 1
    elif step < (warm_up := round(recipe.warm_up * steps)):
        return recipe.learning_rate * (step + 1) / warm_up
    else:
        done = (step - warm_up) / (steps - warm_up)
    return recipe.learning_rate * (1 + math.cos(math.pi * done)) / 2


def compile_network(network: keras.Model, recipe: Recipe) -> None:
    optimiser = (KernelMuon if recipe.muon else keras.optimizers.AdamW)(
        weight_decay=recipe.weight_decay, global_clipnorm=MUON_CLIP if recipe.muon else None
    )
    losses, weights = (
        [keras.losses.BinaryCrossentropy(from_logits=True), *[choice_loss] * 3],
        [3, 1, 0.3, 0.2],
    )
    if not recipe.architecture.surveys:
        losses = [density_loss(recipe.density_scale, recipe.window_weight, recipe.leak), radii_loss]
        losses, weights = losses[: len(network.outputs)], [1, RADII_WEIGHT][: len(network.outputs)]
    network.compile(optimiser, losses, loss_weights=weights, jit_compile=backend() == "jax")
