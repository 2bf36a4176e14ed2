"""Learning two maps, as linear functions of the patch features.

`cells` tells specimen from bare dish, as the outline network does, and weighs the patches in a grade.
`colony` is taught by the first of these that there is:
1. masks;
2. the dish, where the training images show enough of it: colonies are those of the outline network;
3. the labels: a colony is the part of the images in which the classes differ most;
4. nothing, where they differ all over: colonies are again those of the outline network.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from mil_net.card import CoveredOutline, LearntOutline
from mil_net.outlines.learnt import above_otsu, covered_cue
from mil_net.resizing import resize

DISH_SHARE = 0.1  # of the training images' area
DIRECTIONS = 8
CLEAR_GAP = 0.25  # the log of the ratio by which the classes differ more in one part than in the other
HEAD_START = 0.05  # in that gap, for the main direction: a near tie is noise


class Bag(NamedTuple):
    features: np.ndarray  # (row, column, feature)
    covered: np.ndarray  # (row, column): the share of each patch that holds cells


class MaskedBag(NamedTuple):
    features: np.ndarray
    log_odds: np.ndarray  # (y, x), from the outline network
    mask: np.ndarray  # (y, x) from 0 to 1


class Linear(NamedTuple):
    kernel: np.ndarray  # (feature,) or (feature, output)
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kernel + self.bias


def bare_parts_are_colonies(bags: Sequence[Bag], labels: np.ndarray) -> bool:
    """Among rough feeder cells, a smooth colony can pass for bare dish.

    But it carries the class, and keeps away from the edge, as a colony does that was aimed at.
    """
    bare = [bag.covered < 0.5 for bag in bags]
    at_edge = np.mean([np.concatenate([*part[[0, -1]], *part.T[[0, -1]]]).mean() for part in bare])
    if at_edge >= 0.7 * np.mean([part.mean() for part in bare]):
        return False
    patches = [_patches(bag.features) for bag in bags]
    return _gap(patches, labels, [part.ravel() for part in bare], _spread(patches)) > CLEAR_GAP


def fit_cells(bags: Sequence[Bag], blanks: Sequence[Bag]) -> Linear:
    return _regress([*bags, *max(1, len(bags) // (6 * len(blanks))) * list(blanks)])


def fit_to_masks(bags: Sequence[MaskedBag], outline: LearntOutline) -> tuple[Linear, LearntOutline]:
    """The map `colony`, and its weight against the outline network, which draws finer edges."""
    colony = _regress(
        [Bag(bag.features, resize(bag.mask, bag.features.shape[:2]).clip(0, 1)) for bag in bags]
    )

    def samples() -> Iterator[np.ndarray]:
        for bag in bags:
            columns = resize(colony(bag.features), bag.mask.shape), covered_cue(bag.log_odds), bag.mask
            yield np.stack([column[::5, ::5].ravel() for column in columns], axis=1)

    table = np.concatenate(list(samples()))
    # Masks with hardly any dish say too little about the outline network.
    if (
        not _show_dish([resize(bag.log_odds > 0, bag.features.shape[:2]) for bag in bags])
        or len(set(table[:, 2] > 0.5)) < 2
    ):
        return colony, outline
    blend = LogisticRegression().fit(table[:, :2], table[:, 2] > 0.5)
    weights = map(float, (*blend.coef_[0], blend.intercept_[0]))
    return colony, outline.model_copy(
        update=dict(zip(("colony_weight", "covered_weight", "offset"), weights, strict=True))
    )


def fit_to_labels(
    bags: Sequence[Bag], labels: np.ndarray, blanks: Sequence[Bag], cells: Linear, outline: LearntOutline
) -> tuple[Linear, LearntOutline | CoveredOutline]:
    """The map `colony`, and how to use it."""
    if _show_dish([bag.covered for bag in bags]) or (direction := _telling_direction(bags, labels)) is None:
        return cells, CoveredOutline()
    parts = [Bag(bag.features, above_otsu(bag.features @ direction)) for bag in bags]
    return _regress([*parts, *blanks]), outline


def _show_dish(covers: Sequence[np.ndarray]) -> bool:
    """Whether there is open dish, three patches wide. Gaps in tissue or among feeder cells are narrower."""
    bare = [
        cv2.morphologyEx((cover < 0.2).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) for cover in covers
    ]
    return bool(np.mean([part.mean() for part in bare]) > DISH_SHARE)


def _patches(features: np.ndarray) -> np.ndarray:
    return features.reshape(-1, features.shape[-1]).astype(np.float32)


def _spread(patches: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate(patches).std(axis=0) + 1e-6


def _regress(bags: Sequence[Bag]) -> Linear:
    """The function that is 1 where the bags are covered and -1 elsewhere."""
    patches = np.concatenate([_patches(bag.features) for bag in bags])
    targets = 2 * np.concatenate([bag.covered.ravel() for bag in bags], dtype=np.float32) - 1
    spread = patches.std(axis=0) + 1e-6
    patches /= spread
    # The penalty suits the 768 features of the default encoder, and shrinks with their number.
    ridge = Ridge(alpha=patches.size / 768, copy_X=False).fit(patches, targets)
    return Linear(ridge.coef_ / spread, np.asarray(ridge.intercept_))


def _telling_direction(bags: Sequence[Bag], labels: np.ndarray) -> np.ndarray | None:
    """The direction in feature space towards the part of the images that carries their class, if one does."""
    patches = [_patches(bag.features) for bag in bags]
    spread = _spread(patches)
    centred = [own - own.mean(axis=0) for own in patches]
    covariance = sum(own.T @ own for own in centred) / np.outer(spread, spread)
    # Only the two main ways in which patches of one image differ are searched: more would fit noise.
    second, first = np.linalg.eigh(covariance)[1].T[-2:] / spread
    angles = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    directions = (np.outer(np.cos(angles), first) + np.outer(np.sin(angles), second)).astype(np.float32)
    gaps = np.array([_gap(patches, labels, [own @ way > 0 for own in centred], spread) for way in directions])
    best = (np.abs(gaps) + HEAD_START * (angles == 0)).argmax()
    return directions[best] * int(np.sign(gaps[best])) if abs(gaps[best]) > CLEAR_GAP else None


def _gap(
    patches: Sequence[np.ndarray], labels: np.ndarray, parts: Sequence[np.ndarray], spread: np.ndarray
) -> float:
    """The log of how much further apart the classes are in a part of each bag's patches than in the rest."""
    split = [index for index, part in enumerate(parts) if 0 < part.mean() < 1]
    if len(set(labels := labels[split])) < 2:
        return 0

    def separation(side: bool) -> float:
        pooled = np.array([patches[index][parts[index] == side].mean(axis=0) for index in split])
        means = np.array([pooled[labels == label].mean(axis=0) for label in np.unique(labels)])
        return float(np.linalg.norm((means - means.mean(axis=0)) / spread)) + 1e-9

    return float(np.log(separation(True) / separation(False)))
