"""Making a model's weights: by training on examples, or by adapting to images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from cellcore.console import say
from cellcore.errors import InputError
from cellcore.model_folder import pack_weights, unpack_weights
from cellcore.nn.export import weights_of
from cellcore.nn.training import device, seed_everything
from cellcore.novelty import Familiar
from sau_net.card import Card
from sau_net.nn.batch_norm import pool_statistics
from sau_net.nn.graph import network_for, restore_network, tile_engine, without_background
from sau_net.nn.network import with_features
from sau_net.nn.trainer import fit_network
from sau_net.recipes import Recipe
from sau_net.training.augment import empty_field
from sau_net.training.crops import Crops
from sau_net.training.examples import Example, plain_images, plain_tiles

CPU_BATCH_PIXELS = 2_200_000  # the paper's network then trains in under 16 GiB
FAMILIAR_CROPS = 128
FAMILIAR_MARGIN = 1.25


class Fitted(NamedTuple):
    card: Card
    weights: bytes
    run: Callable[..., list[np.ndarray]]


def for_this_device(recipe: Recipe, axes: int = 2) -> Recipe:
    """The recipe, with a smaller batch if a CPU's memory needs it."""
    most = max(CPU_BATCH_PIXELS // recipe.crop**axes, 1)
    if recipe.batch <= most or device() != "CPU":
        return recipe
    say(f"Using batches of {most} crops in place of {recipe.batch}, to fit in 16 GiB of memory on a CPU.")
    return replace(recipe, batch=most)


def fit_counter(
    card: Card,
    examples: Sequence[Example],
    recipe: Recipe,
    start: bytes | None = None,
    log_dir: Path | None = None,
) -> Fitted:
    """`start` holds the weights of a model with the same architecture, to go on from."""
    crops = Crops(examples, recipe, card.seed)
    plain = plain_tiles(examples, card.tile, card.architecture.multiple)
    images = plain_images(plain)

    seed_everything(card.seed)
    network = network_for(card)
    if start:
        _inherit(network, unpack_weights(start))
    fit_network(network, recipe, crops, images, log_dir)

    say("Measuring the model's bias and what is familiar to it.")
    outputs, features = _apply(network, images, card.faint_output)
    if recipe.correct_bias:
        targets = [example.target(scaled, window, recipe) for example, scaled, window in plain]
        card = card.model_copy(update={"cells_per_output": _unbiased(card, outputs, targets)})
    usual = {
        "familiar": _familiar(network, features, crops),
        "least_sharpness": _least_sharpness(card, outputs),
    }
    return _fitted(network, card.model_copy(update=usual))


def adapt_counter(card: Card, weights: bytes, examples: Sequence[Example]) -> Fitted:
    network = restore_network(card, weights)
    pool_statistics(network, plain_images(plain_tiles(examples, card.tile, card.architecture.multiple)))
    return _fitted(network, card.model_copy(update={"calibration": None, "scores": {}}))


def _fitted(network: keras.Model, card: Card) -> Fitted:
    return Fitted(card, pack_weights(weights_of(network)), tile_engine(network, card))


def _inherit(network: keras.Model, weights: dict[str, np.ndarray]) -> None:
    """Where channels or classes differ in number, each new one takes an equal share of the old ones."""
    for weight in network.weights:
        value = weights[weight.path]
        for axis in np.flatnonzero(np.not_equal(value.shape, weight.shape)):
            value = np.repeat(value.sum(axis, keepdims=True) / weight.shape[axis], weight.shape[axis], axis)
        weight.assign(value)


def _apply(network: keras.Model, batches: Sequence[np.ndarray], faint: float) -> tuple[list, np.ndarray]:
    """For each image of each batch: the output as counting keeps it, and its mean features."""
    probe = with_features(network)
    outputs, features = [], []
    for batch in batches:
        output, means = probe(batch, training=False)
        outputs.extend(keras.ops.convert_to_numpy(without_background(output, faint)))
        features.extend(keras.ops.convert_to_numpy(means))
    return outputs, np.array(features)


def _familiar(network: keras.Model, tile_features: np.ndarray, crops: Crops) -> Familiar:
    """The features of made-up images: a training tile or a few augmented crops, with some empty field.

    Features are means over an image, so they mix linearly. That shows how far they may stray even when
    there is one training image, and keeps a sparse field familiar.
    """
    rng, recipe = np.random.default_rng(crops.seed), crops.recipe
    batches = [crops(recipe.steps + k)[0] for k in range(math.ceil(FAMILIAR_CROPS / recipe.batch))]
    of_crops = _apply(network, np.array_split(np.concatenate(batches), 8), 0)[1]
    shape = (*2 * crops.shape, batches[0].shape[-1])
    # An empty field has its full noise. Beside a few cells, which set the contrast, that is fainter.
    fields = [empty_field(shape, rng, uneven) * noise for uneven in (0, 0, 1) * 3 for noise in (0.1, 0.4, 1)]
    empty = _apply(network, [np.stack(fields)], 0)[1]
    filled = np.concatenate([rng.choice(tile_features, 200), rng.choice(of_crops, (200, 4)).mean(axis=1)])
    share = rng.uniform(-1, 1.2, (len(filled), 1)).clip(0, 1)
    return Familiar.fit((1 - share) * filled + share * rng.choice(empty, len(filled)), FAMILIAR_MARGIN)


def _least_sharpness(card: Card, outputs: Sequence[np.ndarray]) -> float:
    """Well under what the training tiles show, since a network is surer of those than of any others."""
    densities = [output * card.cells_per_output for output in outputs]
    seen = [np.square(density).sum() / density.sum() for density in densities if density.sum() >= 1]
    return float(min(0.8 * np.quantile(seen, 0.05), 0.5 * np.median(seen))) if seen else 0


def _unbiased(card: Card, outputs: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> tuple[float, ...]:
    """Factors that make the training images' total right. Never an offset: an empty field stays at zero."""
    space = tuple(range(card.axes))
    true = sum((target[..., :-1] * target[..., -1:]).sum(axis=space) for target in targets)
    found = sum(
        (output * target[..., -1:]).sum(axis=space) for output, target in zip(outputs, targets, strict=True)
    )
    nominal = np.array(card.cells_per_output)
    if np.sum(found * nominal) < np.sum(true) / 3:
        raise InputError(
            "Training failed: the model finds few of the dotted cells, even in its own images. See that the "
            "dots lie on the cells (sau-net check --draw), then dot more images or try another --seed."
        )
    # A few dots say little, and a network far off its targets is not mended by a factor.
    return tuple((nominal * np.clip((true + 10) / (found * nominal + 10), 0.8, 1.25)).tolist())
