"""Learning the two maps that outlines are made from, as linear functions of the patch features.

`cells` tells cells from bare dish. `colony` is taught by the first of these that there is:
1. masks;
2. the dish, where the training images show enough of it: a colony is whatever is not bare;
3. the labels: a colony is the part of the images in which the classes differ most;
4. nothing, where they differ all over: a colony is again whatever is not bare.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from mil_net.card import Blend, LearntOutline
from mil_net.outlines import above_otsu, trusted_cue
from mil_net.resizing import resize
from mil_net.texture import texture_cue

DISH_SHARE = 0.1  # of the training images' area
DIRECTIONS = 8
CLEAR_GAP = 0.25  # the log of the ratio by which the classes differ more in one part than in the other
HEAD_START = 0.05  # in that gap, for the main direction: a near tie is noise
NETWORK_ONLY = Blend(network_weight=4, texture_weight=0, texture_offset=0)


class Bag(NamedTuple):
    features: np.ndarray  # (row, column, feature)
    pixels: np.ndarray  # the working copy
    label: int
    mask: np.ndarray | None = None  # (y, x) from 0 to 1, at the working copy's size


class Linear(NamedTuple):
    kernel: np.ndarray  # (feature,) or (feature, output)
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kernel + self.bias


Lesson = tuple[np.ndarray, np.ndarray]  # features (row, column, feature), and their targets from -1 to 1


def fit_maps(
    bags: Sequence[Bag], masked: Sequence[Bag], blanks: Sequence[np.ndarray], outline: LearntOutline
) -> tuple[Linear, Linear, Blend | None]:
    """The maps `cells` and `colony`, and how to use the second. `blanks` are the features of empty fields."""
    spread = np.concatenate([_patches(bag.features) for bag in bags]).std(axis=0) + 1e-6
    cues = [texture_cue(bag.pixels, outline.texture) for bag in bags]
    rough = [
        _lesson(bag, np.ones((1, 1)) if cue is None else cue > 0) for bag, cue in zip(bags, cues, strict=True)
    ]
    smooth = [target < 0 for _, target in rough]
    shows_dish = np.mean([part.mean() for part in smooth]) > DISH_SHARE
    if shows_dish and _are_islands(smooth) and _gap(bags, smooth, spread) > CLEAR_GAP:
        # That is no dish: these are smooth colonies among rough feeder cells.
        shows_dish, rough = False, [_lesson(bag, np.ones((1, 1))) for bag in bags]
    # Among fields that show a dish, an even one may well be empty.
    lessons = [lesson for lesson, cue in zip(rough, cues, strict=True) if cue is not None or not shows_dish]
    repeats = max(1, len(lessons) // (3 * len(blanks)))
    empty = [(blank, -np.ones(blank.shape[:2])) for blank in blanks]
    cells = _regress(lessons + repeats * empty)
    if masked:
        colony = _regress([_lesson(bag, bag.mask) for bag in masked if bag.mask is not None])
        return cells, colony, _fit_blend(masked, cells, colony, outline)
    if not shows_dish and (direction := _telling_direction(bags, spread)) is not None:
        parts = [_lesson(bag, above_otsu(bag.features @ direction)) for bag in bags]
        return cells, _regress(parts + empty), NETWORK_ONLY
    return cells, cells, None


def _lesson(bag: Bag, mask: np.ndarray) -> Lesson:
    return bag.features, 2 * resize(mask, bag.features.shape[:2]).clip(0, 1) - 1


def _patches(features: np.ndarray) -> np.ndarray:
    return features.reshape(-1, features.shape[-1])


def _regress(lessons: Sequence[Lesson]) -> Linear:
    patches = np.concatenate([_patches(features) for features, _ in lessons])
    targets = np.concatenate([target.ravel() for _, target in lessons], dtype=np.float32)
    spread = patches.std(axis=0) + 1e-6
    patches /= spread
    # The penalty suits the 768 features of the default encoder, and shrinks with their number.
    ridge = Ridge(alpha=patches.size / 768, copy_X=False).fit(patches, targets)
    return Linear(ridge.coef_ / spread, np.asarray(ridge.intercept_))


def _telling_direction(bags: Sequence[Bag], spread: np.ndarray) -> np.ndarray | None:
    """The direction in feature space towards the part of the images that carries their class, if one does."""
    centred = [_patches(bag.features) - bag.features.mean(axis=(0, 1)) for bag in bags]
    covariance = sum(patches.T @ patches for patches in centred) / np.outer(spread, spread)
    # Only the two main ways in which patches of one image differ are searched: more would fit noise.
    second, first = np.linalg.eigh(covariance)[1].T[-2:] / spread
    angles = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    directions = (np.outer(np.cos(angles), first) + np.outer(np.sin(angles), second)).astype(np.float32)
    gaps = np.array([_gap(bags, [patches @ way > 0 for patches in centred], spread) for way in directions])
    best = (np.abs(gaps) + HEAD_START * (angles == 0)).argmax()
    return directions[best] * int(np.sign(gaps[best])) if abs(gaps[best]) > CLEAR_GAP else None


def _are_islands(parts: Sequence[np.ndarray]) -> bool:
    """Whether the parts keep away from the edge, as a colony does that someone has set out to photograph."""
    at_edge = [np.concatenate([*part[[0, -1]], *part.T[[0, -1]]]).mean() for part in parts]
    return bool(np.mean(at_edge) < 0.7 * np.mean([part.mean() for part in parts]))


def _gap(bags: Sequence[Bag], parts: Sequence[np.ndarray], spread: np.ndarray) -> float:
    """The log of how much further apart the classes are in a part of each bag's patches than in the rest."""
    split = [(bag, part.ravel()) for bag, part in zip(bags, parts, strict=True) if 0 < part.mean() < 1]
    labels = np.array([bag.label for bag, _ in split])
    if len(set(labels)) < 2:
        return 0

    def separation(side: bool) -> float:
        pooled = np.array([_patches(bag.features)[part == side].mean(axis=0) for bag, part in split])
        means = np.array([pooled[labels == label].mean(axis=0) for label in np.unique(labels)])
        return float(np.linalg.norm((means - means.mean(axis=0)) / spread)) + 1e-9

    return float(np.log(separation(True) / separation(False)))


def _fit_blend(masked: Sequence[Bag], cells: Linear, colony: Linear, outline: LearntOutline) -> Blend:
    """Weigh the colony map against the texture cue, on a sample of the masks' pixels."""

    def samples() -> Iterator[np.ndarray]:
        for bag in masked:
            shape = bag.pixels.shape[:2]
            cue = trusted_cue(bag.pixels, resize(cells(bag.features), shape), outline)
            texture = [np.zeros(shape)] * 2 if cue is None else [cue, np.ones(shape)]
            columns = [resize(colony(bag.features), shape), *texture, bag.mask]
            yield np.stack([np.asarray(column)[::5, ::5].ravel() for column in columns], axis=1)

    table = np.concatenate(list(samples()))
    # Masks with hardly any dish say too little about the cue.
    if (table[:, 1] < 0).mean() < DISH_SHARE or len(set(table[:, 3] > 0.5)) < 2:
        return NETWORK_ONLY
    network, texture, offset = (
        LogisticRegression(fit_intercept=False).fit(table[:, :3], table[:, 3] > 0.5).coef_[0]
    )
    return Blend(network_weight=network, texture_weight=texture, texture_offset=offset)
