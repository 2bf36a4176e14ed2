"""Grades against labels: of a model on labelled images, or of the folds of its training."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cellcore.errors import InputError
from cellcore.images import Image
from mil_net.card import Estimate
from mil_net.grader import Grader
from mil_net.labels.reading import Labelled, naming
from mil_net.labels.spelling import word_key
from mil_net.training.checks import known_groups, units
from mil_net.training.examples import Example, as_example, in_one_spelling
from mil_net.training.scores import score
from mil_net.turning import turn_back


@dataclass(frozen=True, eq=False)
class Evaluation:
    examples: Sequence[Example]
    classes: tuple[str, ...]
    true: np.ndarray  # (n,) class numbers
    probabilities: np.ndarray  # (n, class); NaN for an image without a grade
    notes: Sequence[str]
    outlines: Sequence[Sequence[np.ndarray]]  # of each image's colonies, in its working copy, not turned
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

    def write_page(self, path: Path, title: str, about: Mapping[str, str] | None = None) -> None:
        """The ROC curves, the confusion matrix, and the images with their outlines, worst first."""
        from cellcore.report import Overlay, write_grade_evaluation

        def overlay(index: int) -> Overlay:
            example = self.examples[index]
            image = Image(turn_back(example.pixels, example.sample.view), colour=example.image.colour)
            return Overlay(image, outlines=self.outlines[index])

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
            about=about,
            notes=self.notes,
            overlay=overlay,
        )


def evaluate_images(grader: Grader, images: Iterable[Labelled]) -> Evaluation:
    """Each image is graded as it is read, just as `grade` would grade it."""
    numbers = {word_key(name): number for number, name in enumerate(grader.classes)}
    examples, rows, notes, outlines, seen = [], [], [], [], []
    for one in images:
        if word_key(one.label) not in numbers:
            raise InputError(
                f"{one.name} is labelled '{one.label}', and the model knows only "
                f"{', '.join(grader.classes)}. Use those names."
            )
        with naming(one.name):
            result = grader.grade_sample(sample := grader.take_in(one.image))
        examples.append(example := as_example(one, sample, grader.card.framing.working_px))
        is_seen, zoom = example.digest in grader.card.trained_on, example.sample.side_px / sample.side_px
        rows.append([result.probabilities.get(name, np.nan) for name in grader.classes])
        notes.append("; ".join(filter(None, ["a training image" * is_seen, result.note])))
        outlines.append([(colony.outline + 0.5) * zoom - 0.5 for colony in result.colonies])
        seen += [example.name] * is_seen
    known_groups(examples)
    true = np.array([numbers[word_key(example.label)] for example in examples])
    return Evaluation(in_one_spelling(examples), grader.classes, true, np.array(rows), notes, outlines, seen)
