"""What a trained network shows on its own images: its bias, what it failed to learn, and what is familiar."""

from collections.abc import Sequence

import numpy as np

from cellcore.novelty import Familiar
from sau_net.card import Card
from sau_net.predict.density import Run
from sau_net.predict.plain import Wanted, plain_windows
from sau_net.predict.scaling import ScaledImage
from sau_net.training.augment import empty_field
from sau_net.training.crops import Crops
from sau_net.training.examples import Example, covered
from sau_net.training.targets import targets_of

JUDGED_PIXELS = 2**23
FAMILIAR_CROPS = 96
FAMILIAR_MARGIN = 1.25
LEARNT = 0.45  # the least overlap of found and dotted density, as a share of the larger
FEW_DOTS = 30  # this many imagined, rightly counted cells steady the correction of bias


def finished(run: Run, crops: Crops) -> Card:
    """The crops' card, completed."""
    card, examples = crops.card, crops.examples
    scaled, space = scaled_images(examples, card), tuple(range(card.axes))
    sums, features = np.zeros((3, len(card.cells_per_output))), []
    for index, window in plain_windows(scaled, card, dotted_parts(examples), JUDGED_PIXELS):
        crop = examples[index].crop(scaled[index], window, card, 0)
        found, means = _apply(run, crop.pixels[None])
        true, weight = np.split(targets_of(crop, card)[0], [-1], axis=-1)
        sums += [(part * weight).sum(axis=space) for part in (true, found[0], np.minimum(true, found[0]))]
        features.append(means[0])
    true, found, both = sums
    failed = (both < LEARNT * np.maximum(true, found)) & (true > 0.5)
    # A network far off its targets is not mended by a factor.
    factors = np.clip((true + FEW_DOTS) / (found + FEW_DOTS), 0.8, 1.25) if crops.recipe.correct_bias else 1
    return card.model_copy(
        update={
            "cells_per_output": tuple(np.multiply(card.cells_per_output, factors).tolist()),
            "unlearnt": tuple(
                name for name, bad in zip(card.classes or ["cells"], failed, strict=True) if bad
            ),
            "familiar": _familiar(run, np.array(features), crops),
        }
    )


def scaled_images(examples: Sequence[Example], card: Card) -> list[ScaledImage]:
    return [
        ScaledImage(example.image, example.zoom, card.preprocessing, example.levels) for example in examples
    ]


def dotted_parts(examples: Sequence[Example]) -> Wanted:
    return lambda k, window: (regions := examples[k].regions) is None or bool(covered(regions, window).any())


def _familiar(run: Run, tile_features: np.ndarray, crops: Crops) -> Familiar:
    """The features of made-up images: a training tile or a few augmented crops, with some empty field.

    Features are means over an image, so they mix linearly. That shows how far they may stray even when
    there is one training image, and keeps a sparse field familiar.
    """
    rng, card = np.random.default_rng(crops.seed), crops.card
    batches = (crops(2**31 + k)[0] for k in range(-(-FAMILIAR_CROPS // crops.recipe.batch)))
    of_crops = np.concatenate(
        [_apply(run, part)[1] for batch in batches for part in np.array_split(batch, -(-len(batch) // 8))]
    )
    shape = (*np.minimum(2 * crops.shape, 128), card.channels)
    # An empty field has its full noise. Beside a few cells, which may set the contrast, that is fainter.
    empty = _apply(run, np.stack([empty_field(shape, card, rng) * noise for noise in (0.2, 1, 1) * 6]))[1]
    filled = np.concatenate([rng.choice(tile_features, 200), rng.choice(of_crops, (200, 4)).mean(axis=1)])
    share = rng.uniform(-1, 1.2, (len(filled), 1)).clip(0, 1)
    return Familiar.fit((1 - share) * filled + share * rng.choice(empty, len(filled)), FAMILIAR_MARGIN)


def _apply(run: Run, in_units: np.ndarray) -> list[np.ndarray]:
    """Density and features."""
    levels = np.broadcast_to(np.array([[0], [1]], np.float32), (len(in_units), 2, in_units.shape[-1]))
    return run(np.ascontiguousarray(in_units, np.float32), levels.copy())[:2]
