"""Running every method on the same splits, and keeping each finished trial."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from cellcore.console import say
from experiments.mil.data import Dataset
from experiments.mil.methods import METHODS, Budget, Trial
from experiments.mil.tables import HOLD_OUT
from mil_net.parts import PAPER, TUNED, assign_folds


def splits(data: Dataset, seed: int) -> dict[str, np.ndarray]:
    """The test images of the hold-out split (a fifth, as in the paper's 74/20) and of each fold."""
    folds, other = (assign_folds(data.labels, data.groups, seed + offset) for offset in (0, 1))
    return {HOLD_OUT: np.flatnonzero(other == 0)} | {
        f"fold-{fold + 1}": np.flatnonzero(folds == fold) for fold in np.unique(folds)
    }


def run_trials(
    data: Dataset, methods: Sequence[str], tests: Mapping[str, np.ndarray], budget: Budget, folder: Path
) -> Iterator[tuple[str, str, Trial]]:
    """Yield (method, split, trial). A saved trial is used again only for the same data, recipe and budget."""
    digest = hashlib.sha256(repr((data.labels, data.groups, budget)).encode())
    for image in data.images:
        digest.update(np.asarray(image.pixels).tobytes())
    for name in methods:
        recipe = TUNED if name == "tuned" else PAPER
        key = hashlib.sha256(digest.digest() + repr(recipe).encode()).hexdigest()[:12]
        method = None
        for split, test in tests.items():
            path = folder / data.name / f"{name}-{key}" / f"{split}.npz"
            if not path.exists():
                say(f"{data.name}: {name}, {split}")
                method = method or METHODS[name](budget)
                checkpoint = path.with_suffix(".checkpoint.npz")
                _save(path, method(data, np.setdiff1d(np.arange(len(data.images)), test), test, checkpoint))
                checkpoint.unlink(missing_ok=True)
            with np.load(path) as saved:
                yield (
                    name,
                    split,
                    Trial(saved["scores"], json.loads(str(saved["training"])), saved.get("maps")),
                )


def _save(path: Path, trial: Trial) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    maps = [] if trial.maps is None else [("maps", trial.maps)]
    partial = path.with_suffix(".partial.npz")
    np.savez(
        partial, allow_pickle=False, scores=trial.scores, training=json.dumps(trial.training), **dict(maps)
    )
    partial.replace(path)
