"""The pages of `train` and `evaluate`: predictions against the truth, with the worst cases first."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np

from cellcore.report import charts, score_charts
from cellcore.report.overlay import Overlay
from cellcore.report.page import Card, Case, Page, provenance
from cellcore.report.picture import picture_file
from cellcore.report.svg import Chart
from cellcore.tables import Row

NO_GRADE = "no grade"
MEANINGS = {
    "file": "The image.",
    "true": "What its annotation says.",
    "predicted": "What the model says.",
    "error": "The predicted count less the true one.",
}


def write_count_evaluation(
    path: Path,
    names: Sequence[str],
    true: Sequence[float] | np.ndarray,
    predicted: Sequence[float] | np.ndarray,
    *,
    title: str,
    facts: Mapping[str, str],
    about: Mapping[str, str] | None = None,
    notes: Sequence[str] | None = None,
    overlay: Callable[[int], Overlay] | None = None,
) -> None:
    """One entry an image. Its picture, `overlay(index)`, is written into a folder beside the page.

    `facts` are the headline scores, as {"mean absolute error": "2.1"}. `about` names the input and the model.
    """
    true, predicted = np.asarray(true, float), np.asarray(predicted, float)
    errors = predicted - true
    order = _worst_first(np.abs(errors))
    rows: list[Row] = [
        {
            "file": names[i],
            "true": f"{true[i]:.0f}",
            "predicted": f"{predicted[i]:.2f}",
            "error": f"{errors[i]:+.2f}",
        }
        for i in order
    ]
    shown = [
        score_charts.agreement([names[i] for i in order], true[order], predicted[order]),
        charts.spread("Spread of errors", dict(enumerate(errors[order].tolist())), "predicted − true"),
    ]
    cases = _cases(path.parent, order, rows, [False] * len(rows), notes, overlay)
    _write(path, title, facts, about, shown, cases, MEANINGS)


def write_grade_evaluation(
    path: Path,
    names: Sequence[str],
    true: Sequence[str],
    predicted: Sequence[str | None],
    probabilities: np.ndarray,
    classes: Sequence[str],
    *,
    title: str,
    facts: Mapping[str, str],
    about: Mapping[str, str] | None = None,
    notes: Sequence[str] | None = None,
    overlay: Callable[[int], Overlay] | None = None,
) -> None:
    """As `write_count_evaluation`. `probabilities`: (images, classes); `predicted` is None for no grade."""
    from sklearn.metrics import auc, roc_curve

    called = [grade or NO_GRADE for grade in predicted]
    is_class = np.equal.outer(np.asarray(true, object), np.asarray(classes, object))
    scores = np.nan_to_num(probabilities)
    curves = {}
    for name, actual, score in zip(classes, is_class.T, scores.T, strict=True):
        if actual.any() and not actual.all():
            false_rate, true_rate, _ = roc_curve(actual, score)
            curves[f"{name}, AUC {auc(false_rate, true_rate):.3f}"] = false_rate, true_rate
    wrong = [actual != grade for actual, grade in zip(true, called, strict=True)]
    order = _worst_first(np.add(wrong, 1 - (scores * is_class).sum(axis=1)))
    rows: list[Row] = [
        {"file": names[i], "true": true[i], "predicted": called[i]}
        | {
            f"p_{label}": None if np.isnan(p) else f"{p:.3f}"
            for label, p in zip(classes, probabilities[i], strict=True)
        }
        for i in order
    ]
    shown = [score_charts.confusion([true[i] for i in order], [called[i] for i in order], classes)]
    shown += [score_charts.roc(curves)] if curves else []
    meanings = MEANINGS | {f"p_{label}": f"The model's probability that it is {label}." for label in classes}
    _write(
        path, title, facts, about, shown, _cases(path.parent, order, rows, wrong, notes, overlay), meanings
    )


def _worst_first(badness: np.ndarray) -> list[int]:
    return np.argsort(-badness, kind="stable").tolist()


def _cases(
    folder: Path,
    order: Sequence[int],
    rows: Sequence[Row],
    wrong: Sequence[bool],
    notes: Sequence[str] | None,
    overlay: Callable[[int], Overlay] | None,
) -> list[Case]:
    """`rows` are in `order` already."""
    cases = []
    for index, row in zip(order, rows, strict=True):
        note, picture = notes[index] if notes else "", None
        if overlay:
            picture, content = picture_file(overlay(index))
            (folder / picture).parent.mkdir(parents=True, exist_ok=True)
            (folder / picture).write_bytes(content)
        cases.append(
            Case(
                name=str(row["file"]),
                flag="wrong" * wrong[index],
                headline=f"{row['predicted']} (true: {row['true']})",
                note=note,
                rows=[{**row, "note": note}],
                picture=picture,
            )
        )
    return cases


def _write(
    path: Path,
    title: str,
    facts: Mapping[str, str],
    about: Mapping[str, str] | None,
    shown: Sequence[Chart],
    cases: Sequence[Case],
    meanings: Mapping[str, str],
) -> None:
    cards = [Card(name, value) for name, value in facts.items()]
    if wrong := [row for row, case in enumerate(cases) if case.flag]:
        cards.append(Card("wrong", f"{len(wrong):,}", wrong))
    page = Page(
        title=title,
        about={**provenance(version("sau-mil-net"), datetime.now().astimezone()), **(about or {})},
        cards=cards,
        charts=shown,
        columns=list(cases[0].rows[0]),
        meanings=meanings,
        cases=cases,
        featured=range(len(cases)),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(page.render(path.parent))
