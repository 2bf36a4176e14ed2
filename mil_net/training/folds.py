"""Cross-validation folds that keep each group whole."""

from collections.abc import Sequence

import numpy as np

FOLDS = 5


def assign_folds(labels: Sequence | np.ndarray, groups: Sequence[str] | None, seed: int) -> np.ndarray:
    """Each image's fold. Classes are spread as evenly as the groups allow; few groups give fewer folds."""
    from sklearn.model_selection import StratifiedGroupKFold

    units = np.arange(len(labels)) if groups is None else np.asarray(groups)
    splitter = StratifiedGroupKFold(min(FOLDS, len(set(units))), shuffle=True, random_state=seed)
    folds = np.empty(len(labels), int)
    for fold, (_, held_out) in enumerate(splitter.split(units, labels, units)):
        folds[held_out] = fold
    return folds
