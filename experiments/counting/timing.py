"""How long one training step takes here."""

import time

import numpy as np

from cellcore.nn.training import quickest_precision
from sau_net import Recipe
from sau_net.nn import build_network, compile_network


def step_seconds(recipe: Recipe, batch: int, repeats: int = 2) -> float:
    """Timed on `batch` random colour crops, and scaled to the recipe's batch."""
    network = build_network(
        recipe.architecture, dtype=quickest_precision() if recipe.half_precision else "float32"
    )
    compile_network(network, recipe)
    rng, side = np.random.default_rng(0), recipe.crop // recipe.architecture.stride
    images = rng.random((batch, recipe.crop, recipe.crop, 3), np.float32)
    targets = rng.random((batch, side, side, 2), np.float32)
    times = []
    for _ in range(1 + repeats):  # the first step builds the graph
        started = time.perf_counter()
        network.train_on_batch(images, targets)
        times.append(time.perf_counter() - started)
    return min(times) * recipe.batch / batch
