"""What must not change a grade, and how well single colonies are graded."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mil_net import Grader, Image, Result
from mil_net.simulate import simulate_mixed

GLASS_SHARE, GLASS_LEVEL = 0.4, 240
MIXED_FIELDS, WELLS = 40, 3
MIXTURES = (("good", "bad"), ("bad", "good", "good"), ("good", "bad", "bad"))

Mixed = tuple[np.ndarray, Sequence[np.ndarray], Sequence[str]]  # an image, and its colonies' masks and labels


def is_noted(result: Result, kind: str) -> bool:
    return any(note.kind == kind for note in result.notes)


def with_glass(grader: Grader, images: Sequence[Image], seed: int) -> dict[str, int]:
    """How many grades change."""
    rng, changed = np.random.default_rng(seed), {"in place of tissue": 0, "beside the tissue": 0}
    for image in images:
        pixels, grade = np.asarray(image.pixels), grader.grade(image).grade
        kept = pixels[:, : round((1 - GLASS_SHARE) * image.shape[1])], pixels
        for way, tissue in zip(changed, kept, strict=True):
            width = round(tissue.shape[1] * GLASS_SHARE / (1 - GLASS_SHARE))
            glass = rng.normal(GLASS_LEVEL, 2, (len(tissue), width, image.channels)).astype(np.uint8)
            changed[way] += grader.grade(np.hstack([tissue, glass])).grade != grade
    return changed


def when_turned(grader: Grader, images: Sequence[Image]) -> dict[str, float]:
    changes = []
    for image in images:
        views = [np.rot90(np.asarray(image.pixels)[::flip], turns) for flip in (1, -1) for turns in range(4)]
        areas = [grader.grade(view).area_px for view in views]
        changes.append(np.ptp(areas) / max(areas[0], 1))
    return {"images": len(images), "largest_change": float(max(changes))}


def on_mixed_fields(grader: Grader, seed: int) -> dict[str, float]:
    return _colony_scores(grader, (_mixed(seed, index) for index in range(MIXED_FIELDS)))


def on_whole_wells(grader: Grader, seed: int) -> dict[str, float]:
    return _colony_scores(
        grader, (_well([_mixed(seed, 1000 * well + at) for at in range(9)]) for well in range(1, WELLS + 1))
    )


def on_strangers(grader: Grader, paths: Sequence[Path]) -> dict[str, int]:
    results = [grader.grade(path) for path in paths]
    unnoted = sum(result.grade is not None and not is_noted(result, "unfamiliar") for result in results)
    return {"images": len(paths), "unnoted": unnoted}


def in_well(image: np.ndarray) -> np.ndarray:
    """The image (y, x) inside the dark rim of a well that nearly spans it."""
    y, x = np.indices(image.shape) - np.array(image.shape)[:, None, None] / 2
    return (image * (0.55 - 0.45 * np.tanh((np.hypot(y, x) - 0.48 * max(image.shape)) / 3))).astype(np.uint8)


def _mixed(seed: int, index: int) -> Mixed:
    labels = MIXTURES[index % len(MIXTURES)]
    return *simulate_mixed(labels, 10**6 * (seed + 1) + index), labels


def _well(fields: Sequence[Mixed]) -> Mixed:
    """Nine fields at one exposure, in the middle of a round floor."""
    (height, width), side = fields[0][0].shape, 2048
    image, masks = np.random.default_rng(0).normal(128, 2, (side, side)), []
    for index, (pixels, own, _) in enumerate(fields):
        top, left = side // 2 + np.multiply(np.subtract(divmod(index, 3), 1.5), (height, width)).astype(int)
        image[top : top + height, left : left + width] = pixels * (128 / np.median(pixels))
        masks += [np.pad(mask, [(top, side - top - height), (left, side - left - width)]) for mask in own]
    return in_well(image.clip(0, 255)), masks, [label for *_, labels in fields for label in labels]


def _colony_scores(grader: Grader, images: Iterable[Mixed]) -> dict[str, float]:
    colonies, found, right, errors = 0, 0, 0, []
    for image, masks, labels in images:
        result = grader.grade(image)
        numbers, areas = result.labels, np.array([mask.sum() for mask in masks])
        for mask, label in zip(masks, labels, strict=True):
            votes = np.bincount(numbers[mask])
            if (number := votes.argmax()) and votes.max() >= votes.sum() / 2:
                found, right = found + 1, right + (result.colonies[number - 1].grade == label)
        colonies += len(masks)
        good = 100 * areas[np.array(labels) == "good"].sum() / areas.sum()
        errors.append(abs(result.percent_by_grade.get("good", 0) - good))
    return {
        "colonies": colonies,
        "found": found,
        "right": right,
        "percent_error": round(float(np.mean(errors)), 2),
    }
