"""One trial of Table 2."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import sau_net
from cellcore.annotations import DottedImage
from experiments.counting.benchmarks import PUBLISHED_ABLATION
from experiments.counting.figure import draw_sample
from experiments.counting.trials import Protocol, Trial, describe, online, train


def run_ablation_trial(protocol: Protocol, data: Sequence[DottedImage], seed: int, folder: Path) -> Trial:
    """The first two rows share one trained U-Net, and differ only in its batch-norm statistics."""
    training, test = protocol.split(data, seed)
    recipe = replace(protocol.recipe, online_at=None)
    without_attention = replace(recipe, architecture=replace(recipe.architecture, key_width=None))
    plain = train(replace(protocol, recipe=without_attention), training, seed, folder / "u-net")
    attentive = train(replace(protocol, recipe=recipe), training, seed, folder)
    counters = (plain, online(plain, training, test), online(attentive, training, test))
    scores = [sau_net.evaluate_annotated(counter, test) for counter in counters]
    draw_sample(folder / f"sample-{seed}.png", test[0], scores[-1].results[0])
    return describe(protocol, data, seed, attentive) | {
        "mae": scores[-1].mae,
        "rows": {
            name: {"mae": row.mae, "bias": row.bias}
            for name, row in zip(PUBLISHED_ABLATION, scores, strict=True)
        },
    }
