"""The default recipe beyond accuracy: its outlines, calibration and notes, and how its export agrees."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from cellcore.console import say
from cellcore.images import find_files
from experiments.mil import robustness
from experiments.mil.data import Dataset, simulated
from experiments.mil.encoders import train_tuned
from mil_net import Grader, Image, Result
from mil_net.parts import framed
from mil_net.simulate import simulate_field

MASKS, MASK_DRAWS = 8, 3
EMPTY_FIELDS, SIMULATED_TEST_IMAGES = 20, 60


def on_glas(data: Dataset, seed: int) -> dict[str, Any]:
    train, test = np.flatnonzero(np.logical_not(data.is_test)), np.flatnonzero(data.is_test)
    record = train_tuned(data, np.arange(len(data.images)), seed).card.record
    grader = train_tuned(data, train, seed)
    with_masks = []
    for draw in range(seed, seed + MASK_DRAWS):
        say(f"Training with {MASKS} masks, draw {draw}")
        order = np.random.default_rng(draw).permutation(train)
        masked = np.concatenate([order[data.targets[order] == target][: MASKS // 2] for target in (0, 1)])
        with_masks.append(_on_test(train_tuned(data, train, seed, masked), data, test))
    return {
        "cross_validated": record.model_dump(include={"images", "groups", "scores"}),
        "labels_only": _on_test(grader, data, test),
        "masks": MASKS,
        "with_masks": with_masks,
        "glass": robustness.with_glass(grader, [data.images[index] for index in test], seed),
        "turned": robustness.when_turned(grader, [data.images[index] for index in test[::8]]),
        "export_gap": _export_gap(grader, [data.images[index] for index in test]),
    }


def on_simulated(data: Dataset, seed: int, real: Sequence[Path]) -> dict[str, Any]:
    unseen = simulated(seed + 1, SIMULATED_TEST_IMAGES)
    grader = train_tuned(data, np.arange(len(data.images)), seed)
    empty = [simulate_field("good", seed + index, colonies=0).image for index in range(EMPTY_FIELDS)]
    empty[::2] = map(robustness.in_well, empty[::2])
    fields = list(zip(data.images, data.masks, strict=True))
    shortcuts = {
        "area": [mask.sum() for _, mask in fields],
        "brightness": [np.asarray(image.pixels)[mask].mean() for image, mask in fields],
    }
    return {
        "cross_validated": grader.card.record.model_dump(include={"images", "groups", "scores"}),
        "labels_only": _on_test(grader, unseen, np.arange(SIMULATED_TEST_IMAGES)),
        "empty_fields": EMPTY_FIELDS,
        "empty_fields_graded": sum(grader.grade(field).grade is not None for field in empty),
        "mixed": robustness.on_mixed_fields(grader, seed),
        "wells": robustness.on_whole_wells(grader, seed),
        "real": robustness.on_strangers(
            grader, [file.path for folder in real for file in find_files([folder])[:5]]
        ),
        "shortcut_auc": {name: roc_auc_score(data.targets, values) for name, values in shortcuts.items()},
    }


def _on_test(grader: Grader, data: Dataset, test: np.ndarray) -> dict[str, float]:
    results: list[Result] = [grader.grade(data.images[index]) for index in test]
    masks = [data.masks[index] for index in test]
    pairs = [(result.mask, mask) for result, mask in zip(results, masks, strict=True)]
    soft = np.concatenate([result.soft_mask.ravel() for result in results])
    values = {
        "accuracy": np.mean([r.grade == data.labels[index] for r, index in zip(results, test, strict=True)]),
        "confidence": np.mean([max(result.probabilities.values(), default=0) for result in results]),
        "pixel_ap": 100
        * average_precision_score(np.concatenate([mask.ravel() for mask in masks]), soft.round(3)),
        "dice": np.mean([2 * (ours & true).sum() / (ours.sum() + true.sum()) for ours, true in pairs]),
    }
    return {name: round(float(value), 4) for name, value in values.items()} | {
        "images": len(test),
        "no_colony": sum(result.grade is None for result in results),
        "borderline": sum(robustness.is_noted(result, "borderline") for result in results),
        "unfamiliar": sum(robustness.is_noted(result, "unfamiliar") for result in results),
    }


def _export_gap(grader: Grader, images: Sequence[Image]) -> dict[str, float]:
    """Between grading, which uses 8-bit arithmetic, and the exported floating-point network."""
    with TemporaryDirectory() as scratch:
        grader.export(Path(scratch, "model.keras"), "keras")
        model = keras.saving.load_model(Path(scratch, "model.keras"))
    card = grader.card
    copies = [grader.take_in(image).working_copy(card.framing.working_px).image for image in images]
    inputs = [framed(np.asarray(copy.pixels), card.framing)[None] for copy in copies]
    theirs = np.concatenate([model.predict_on_batch(batch)["probabilities"] for batch in inputs])
    ours = np.array([list(grader.grade(image).probabilities.values()) for image in images])
    gaps = np.abs(ours - theirs).max(axis=1)
    changed = int((ours.argmax(axis=1) != theirs.argmax(axis=1)).sum())
    return {
        "mean": round(float(gaps.mean()), 4),
        "largest": round(float(gaps.max()), 4),
        "grades_changed": changed,
    }
