"""The paper's comparison: scores, ROC curves and a picture of masks, for every method on the same splits."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score, roc_curve

from cellcore.report import thumbnail
from experiments.mil.data import Dataset
from experiments.mil.methods import PICTURED, Budget, Trial
from experiments.mil.tables import FOLDS, HOLD_OUT, TITLES
from experiments.mil.trials import run_trials, splits
from mil_net.parts import PAPER_ENCODER, resize, weak_mask

Trials = Mapping[str, Mapping[str, Trial]]  # by method, then split


def compare(
    data: Dataset, methods: Sequence[str], budget: Budget, folder: Path, *, folds: bool = True
) -> dict[str, Any]:
    """Write the figures to `folder`, and return the scores. Without `folds`, run only the hold-out split."""
    tests = {name: test for name, test in splits(data, budget.seed).items() if folds or name == HOLD_OUT}
    trials: dict[str, dict[str, Trial]] = {method: {} for method in methods}
    for method, split, trial in run_trials(data, methods, tests, budget, folder / "trials"):
        trials[method][split] = trial
    shown = [split for split in tests if split != HOLD_OUT] or [HOLD_OUT]
    true = np.concatenate([data.targets[tests[split]] for split in shown])
    pooled = {
        method: np.concatenate([own[split].scores for split in shown]) for method, own in trials.items()
    }
    title = "Five folds, pooled" if folds else "The hold-out split"
    _roc_figure(true, pooled, title).savefig(folder / f"roc-{data.name}.png")
    _mask_figure(data, tests[HOLD_OUT], trials).savefig(folder / f"masks-{data.name}.png")
    return {
        "data": data.name,
        "images": len(data.images),
        "hold_out_images": len(tests[HOLD_OUT]),
        "positive": data.positive,
        "grouped": data.groups is not None,
        "budget": asdict(budget),
        "methods": {
            method: {
                "recipe": "tuned" if method == "tuned" else "paper",
                "training": own[HOLD_OUT].training,
                HOLD_OUT: _scores(data.targets[tests[HOLD_OUT]], own[HOLD_OUT].scores),
            }
            | ({FOLDS: _scores(true, pooled[method])} if folds else {})
            for method, own in trials.items()
        },
    }


def _no_grade_is_wrong(true: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(scores), 1 - true, scores)


def _scores(true: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    scores = _no_grade_is_wrong(true, scores)
    precision, recall, f1, _ = precision_recall_fscore_support(
        true, scores > 0.5, average="binary", zero_division=0
    )
    values = {"accuracy": np.mean(true == (scores > 0.5)), "precision": precision, "recall": recall, "F1": f1}
    return {
        name: round(float(value), 4)
        for name, value in (values | {"AUC": roc_auc_score(true, scores)}).items()
    }


def _roc_figure(true: np.ndarray, pooled: Mapping[str, np.ndarray], title: str) -> Figure:
    figure = Figure((5.5, 5), layout="constrained")
    axes = figure.subplots()
    for method, scores in pooled.items():
        axes.plot(*roc_curve(true, _no_grade_is_wrong(true, scores))[:2], label=TITLES[method])
    axes.set(xlabel="false positive rate", ylabel="true positive rate", title=title)
    axes.legend(loc="lower right")
    return figure


def _mask_figure(data: Dataset, test: np.ndarray, trials: Trials) -> Figure:
    rows = {"true mask": [data.masks[index] for index in test[:PICTURED]]} if data.masks else {}
    for method, own in trials.items():
        if (maps := own[HOLD_OUT].maps) is not None:
            opening_px = PAPER_ENCODER.outline.opening_px
            rows[TITLES[method]] = [
                part if method == "tuned" else weak_mask(part, opening_px) for part in maps
            ]
    figure = Figure((2.6 * PICTURED, 2 * max(len(rows), 1)), layout="constrained")
    for row, (title, masks) in enumerate(rows.items()):
        for column, mask in enumerate(masks):
            axes, picture = figure.add_subplot(len(rows), PICTURED, 1 + row * PICTURED + column), test[column]
            axes.imshow(shown := thumbnail(data.images[picture], 400))
            axes.contour(resize(mask, shown.shape[:2]), [0.5], colors="yellow", linewidths=1)
            axes.set(
                xticks=[],
                yticks=[],
                ylabel="" if column else title,
                title="" if row else data.labels[picture],
            )
    return figure
