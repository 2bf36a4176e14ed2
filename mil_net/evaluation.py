"""Grades against labels: of a model on labelled images, or of the folds of its training."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cellcore.console import progress
from cellcore.errors import InputError
from mil_net.card import Estimate
from mil_net.checks import known_groups, units
from mil_net.examples import Example
from mil_net.grader import Grader
from mil_net.result import Result
from mil_net.scores import score
from mil_net.spelling import word_key


@dataclass(frozen=True, eq=False)
class Evaluation:
    examples: Sequence[Example]
    classes: tuple[str, ...]
    true: np.ndarray  # (n,) class numbers
    probabilities: np.ndarray  # (n, class); NaN for an image without a grade
    notes: Sequence[str]
    trained_on: Sequence[str] = ()  # the names of those images that the model has learnt from

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        return score(self.true, self.probabilities, self.classes, units(self.examples))

    @property
    def grades(self) -> list[str | None]:
        return [None if np.isnan(row).any() else self.classes[row.argmax()] for row in self.probabilities]

    def facts(self) -> dict[str, str]:
        """The scores and what they rest on, in words."""
        groups = known_groups(self.examples)
        facts = {"images": str(len(self.true)), "groups": str(groups or "not known")}
        if ungraded := self.grades.count(None):
            facts["no colony, counted as errors"] = str(ungraded)
        if self.trained_on:
            facts["training images among them"] = str(len(self.trained_on))
        return facts | {name: str(estimate) for name, estimate in self.scores.items()}

    def write_page(self, path: Path, title: str, grader: Grader) -> None:
        """The ROC curves, the confusion matrix, and the worst cases with `grader`'s outlines."""
        from cellcore.report import Overlay, write_grade_evaluation

        def overlay(index: int) -> Overlay:
            image = self.examples[index].image
            return Overlay(image, outlines=[colony.outline for colony in grader.grade(image).colonies])

        names, true = [example.name for example in self.examples], [self.classes[k] for k in self.true]
        write_grade_evaluation(
            path,
            names,
            true,
            self.grades,
            self.probabilities,
            self.classes,
            title=title,
            facts=self.facts(),
            notes=self.notes,
            overlay=overlay,
        )


def evaluate_examples(grader: Grader, examples: Sequence[Example]) -> Evaluation:
    numbers = {word_key(name): number for number, name in enumerate(grader.classes)}
    if strange := [example for example in examples if word_key(example.label) not in numbers]:
        raise InputError(
            f"{strange[0].name} is labelled '{strange[0].label}', and the model knows only "
            f"{', '.join(grader.classes)}. Use those names."
        )
    known_groups(examples)  # refuses partial groups before the long work
    rows, notes, seen, trained_on = [], [], [], set(grader.card.trained_on)
    with progress("Grading", len(examples)) as advance:
        for example in examples:
            result, is_seen = _grade(grader, example), example.digest in trained_on
            rows.append([result.probabilities.get(name, np.nan) for name in grader.classes])
            notes.append("; ".join(filter(None, ["a training image" * is_seen, result.note])))
            seen += [example.name] * is_seen
            advance()
    true = np.array([numbers[word_key(example.label)] for example in examples])
    return Evaluation(examples, grader.classes, true, np.array(rows), notes, seen)


def _grade(grader: Grader, example: Example) -> Result:
    try:
        return grader.grade(example.image)
    except InputError as error:
        raise InputError(f"{example.name}: {error}") from error
