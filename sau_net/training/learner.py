"""Teaching a counter, and going on with more dots."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cellcore.annotations import DottedImage
from cellcore.annotations.annotated import with_common_classes
from cellcore.console import OnProgress, Progress, listener, log, reporting_to, say
from cellcore.digest import digest
from cellcore.errors import InputError
from cellcore.model_folder import pack_weights, unpack_weights
from cellcore.recipes import pick
from sau_net.counter import BUNDLED, STARTER, Counter, load
from sau_net.measure.intervals import MIN_IMAGES, fit_calibration
from sau_net.predict.plain import plain_batches
from sau_net.recipes import RECIPES, TUNED, Recipe
from sau_net.training.crops import Crops
from sau_net.training.evaluation import evaluate_annotated
from sau_net.training.examples import Example, Lessons, example_of
from sau_net.training.finishing import dotted_parts, finished, scaled_images
from sau_net.training.inputs import DotsLike, ImagesLike, as_dotted
from sau_net.training.planning import Plan, alike, classes_of, dots_in, plan
from sau_net.training.start import inherited, with_start

if TYPE_CHECKING:
    from sau_net.nn.graph import Runner
    from sau_net.nn.trainer import Trainer, Weights

SCRATCH = "scratch"
FOLDS = 3
FULL_RATE_STEPS = 1500
CLASS_DOTS = 500  # classes need new features, which take at least the steps of this many dots
FEW_DOTS, HELD, HELD_BY_TRUST = 150, 0.3, 0.3


class _Cancelled(Exception):
    pass


class Learner:
    """Keeps a network and its compiled step, so that each further `update` takes seconds.

    `start_from` is a bundled model's name, a model's folder, a `Counter`, or "scratch". Without it, the
    bundled model that fits the dots better is taken; volumes and other networks start from scratch.
    `log_dir` gets TensorBoard's logs. With `checkpoints`, a folder, a stopped update resumes where it was.
    """

    def __init__(
        self,
        start_from: Counter | str | PathLike | None = None,
        *,
        recipe: Recipe | str = "tuned",
        steps: int | None = None,
        seed: int = 0,
        log_dir: str | PathLike | None = None,
        checkpoints: str | PathLike | None = None,
    ) -> None:
        if steps is not None and steps < 1:
            raise InputError(f"--steps {steps} is too few. Give 1 or more, or leave it out.")
        recipe = pick(recipe, RECIPES)
        self._recipe, self._seed = replace(recipe, steps=steps or recipe.steps), seed
        self._log_dir, self._checkpoints = (
            Path(folder) if folder else None for folder in (log_dir, checkpoints)
        )
        self._may_choose = start_from is None
        if not isinstance(start_from, Counter | None):
            start_from = None if str(start_from) == SCRATCH else load(start_from)
        self._start = start_from
        self._compiled: dict[tuple, tuple[Trainer, Runner]] = {}  # by all that shapes the network
        self._cancelled = threading.Event()
        self.reset()

    def reset(self) -> None:
        """Forget all dots and all that was learnt. The compiled step stays."""
        self.counter: Counter | None = self._start  # the latest
        self._dotted: dict[str, list[DottedImage]] = {}  # by the image's digest
        self._plan: Plan | None = None
        self._updates, self._dots = 0, dict[str, int]()

    def update(
        self,
        images: ImagesLike | Sequence[DottedImage],
        dots: DotsLike | None = None,
        regions: Any = None,
        *,
        forget: bool = False,
        calibrate: bool = False,
        progress: OnProgress | None = None,
        **reading: Any,
    ) -> Counter:
        """Learn from these dots, given as for `sau_net.train`, and from those of earlier updates.

        An image that is given again replaces its earlier dots and regions. `forget` drops all earlier ones.
        """
        given: dict[str, list[DottedImage]] = {}
        for entry in as_dotted(images, dots, regions, **reading):
            given.setdefault(digest(entry.image), []).append(entry)
        known, report = given if forget else self._dotted | given, progress or listener()

        def watch(now: Progress) -> None:
            if report:
                report(now)
            if self._cancelled.is_set():
                raise _Cancelled

        try:
            with reporting_to(watch):
                self._learn([entry for entries in known.values() for entry in entries], calibrate)
        except _Cancelled:
            return self.counter or load(STARTER)
        finally:
            self._cancelled.clear()
        self._dotted = known
        assert self.counter
        return self.counter

    def cancel(self) -> None:
        """Stop the update, from any thread. It returns the model before it, or else `nuclei`."""
        self._cancelled.set()

    def _learn(self, dotted: list[DottedImage], calibrate: bool) -> None:
        """Nothing of the learner changes until the new model is whole."""
        classed = with_common_classes({f"{k}: {entry.name}": entry.dots for k, entry in enumerate(dotted)})
        dotted = alike(
            [replace(entry, dots=own) for entry, own in zip(dotted, classed.values(), strict=True)]
        )
        digests = [digest(entry.image) for entry in dotted]
        dots = dict(zip(digests, (dots_in([entry]) for entry in dotted), strict=True))
        going_on = self.counter if not calibrate and self._still_suits(dotted, digests) else None
        planned = self._plan if self._plan and going_on else self._new_plan(dotted)
        card, start = planned.card, planned.start
        # An image that the starting model has seen would flatter the errors.
        unseen = [k for k, own in enumerate(digests) if own not in card.trained_on]
        if calibrate:
            _check_enough(dotted, unseen)
        lessons = with_start(dotted, card, start) if start else Lessons([example_of(e, card) for e in dotted])

        earlier = going_on.card.trained_on if going_on else card.trained_on
        record: dict[str, Any] = {"trained_on": tuple(dict.fromkeys([*earlier, *digests]))}
        if calibrate:
            record |= self._cross_validated(planned, lessons.examples, dotted, unseen)
        if going_on:  # the earlier dots are learnt already
            new = sum(max(number - self._dots.get(own, 0), 0) for own, number in dots.items())
            counter = self._fit(planned, lessons, unpack_weights(going_on.weights), max(new, 100), last=True)
        else:
            counter = self._fit(planned, lessons, None, dots_in(dotted), last=True)
        if missed := ", ".join(counter.card.unlearnt):
            log.warning(
                f"The model fails on its own dots ({missed}). See that each such cell has a dot, that the "
                "dots lie on the cells, and that the images show what sets them apart. Then dot more."
            )
        self.counter, self._plan, self._dots = counter.changed(**record), planned, dots
        self._updates += 1

    def _still_suits(self, dotted: Sequence[DottedImage], digests: Sequence[str]) -> bool:
        """Whether the last plan holds. With thrice the dots, the start and the scale are chosen anew."""
        if self._plan is None or self._dots.keys().isdisjoint(digests):
            return False
        card, image = self._plan.card, dotted[0].image
        was = (card.classes, card.channels, card.colour, card.channel_names, card.axes)
        now = (classes_of(dotted), image.channels, image.colour, image.channel_names, len(image.shape))
        return was == now and (dots_in(dotted) < 3 * self._plan.dots or self._plan.dots >= 100)

    def _new_plan(self, dotted: Sequence[DottedImage]) -> Plan:
        recipe, axes, starts = self._recipe, len(dotted[0].image.shape), [self._start] if self._start else []
        if self._may_choose and (axes, recipe.architecture, recipe.contrast) == (
            2,
            TUNED.architecture,
            "local",
        ):
            starts = [load(name) for name in BUNDLED]
        planned = plan(dotted, recipe.for_axes(axes), starts, self._seed)
        if planned.start and self._may_choose:
            say(
                f"Starting from {planned.card.started_from}, which fits these dots better "
                f"(F1 {planned.start.fit:.2f})."
            )
        return planned

    def _fit(
        self, planned: Plan, lessons: Lessons, weights: "Weights | None", dots: int, *, last: bool
    ) -> Counter:
        """From `weights`, or else from the plan's start. Only the `last` fit of an update is logged."""
        from sau_net.nn.graph import Runner
        from sau_net.nn.trainer import Trainer, for_this_device

        card, start, examples = planned.card, planned.start, lessons.examples
        recipe = for_this_device(planned.recipe, card.axes)
        if card.classes and not weights:
            dots = max(dots, CLASS_DOTS)
        recipe = replace(recipe, steps=recipe.steps_for(dots, from_scratch=not (start or weights)))
        if weights:
            recipe = replace(recipe, online_at=0, learning_rate=recipe.learning_rate / (1 if start else 3))
        if start and recipe.steps:  # a short run has no time to mend what large steps break
            recipe = replace(
                recipe, learning_rate=recipe.learning_rate * min(recipe.steps / FULL_RATE_STEPS, 1) ** 0.5
            )
        shape = (card.architecture, card.preprocessing, card.channels, len(card.cells_per_output), card.axes)
        if shape not in self._compiled:
            self._compiled[shape] = Trainer(card, recipe), Runner(card)
        trainer, runner = self._compiled[shape]
        if not weights:
            old = start and start.counter
            weights = (
                inherited(unpack_weights(old.weights), old.card, card) if old else trainer.fresh_weights()
            )

        crops = Crops(lessons, card, recipe, self._seed + self._updates)
        taught = trainer.fit(
            weights,
            recipe,
            crops,
            lambda: plain_batches(scaled_images(examples, card), card, dotted_parts(examples)),
            log_dir=self._log_dir if last else None,
            checkpoints=self._checkpoints and self._checkpoints / _fingerprint(crops, weights),
        )
        # A few dots show only some of what cells look like, so the model stays nearer to where it was.
        held = (
            (HELD + HELD_BY_TRUST * lessons.trust)
            * min(FEW_DOTS / sum(e.taught.sum() for e in examples), 1)
            * bool(start and not card.classes)  # where it was, it could not tell these classes apart
        )
        weights = {name: value + np.float32(held) * (weights[name] - value) for name, value in taught.items()}
        card = finished(runner(card, weights), crops).model_copy(update={"recipe": asdict(recipe)})
        return Counter(card, pack_weights(weights), runner(card, weights))

    def _cross_validated(
        self, planned: Plan, examples: Sequence[Example], dotted: Sequence[DottedImage], unseen: Sequence[int]
    ) -> dict[str, Any]:
        """The card's fields that come from counting each image with a model that has not seen it."""
        if planned.card.classes:
            say("With classes, the interval is for their total: Python's Result has it, and counts.csv not.")
        order, scores = np.random.default_rng(self._seed).permutation(unseen).tolist(), []
        order.sort(key=lambda k: not examples[k].taught.any())  # so that each fold has images with cells
        for fold in range(FOLDS):
            say(f"Calibrating: fold {fold + 1} of {FOLDS}.")
            rest = [example for k, example in enumerate(examples) if k not in order[fold::FOLDS]]
            counter = self._fit(
                planned, Lessons(rest), None, sum(int(e.taught.sum()) for e in rest), last=False
            )
            scores.append(evaluate_annotated(counter, [dotted[k] for k in order[fold::FOLDS]]))
        say("Training on all images.")
        predicted, true = np.concatenate([(score.predicted, score.true) for score in scores], axis=1)
        error = float(np.abs(predicted - true).mean())
        return {"calibration": fit_calibration(predicted, true), "scores": {"cross_validated_mae": error}}


def _fingerprint(crops: Crops, weights: "Weights") -> str:
    """Of all that decides a fit, so that it never resumes from another's checkpoint."""
    key = hashlib.sha256(
        repr((crops.card, crops.recipe, crops.seed)).encode()
        + b"".join(value.tobytes() for value in weights.values())
    )
    for example, (anchors, _) in zip(crops.examples, crops.anchors, strict=True):
        key.update(b"" if anchors is None else anchors.tobytes())
        cells = example.cells
        key.update(
            b"".join(
                [
                    digest(example.image).encode(),
                    cells.points.tobytes(),
                    cells.classes.tobytes(),
                    example.taught.tobytes(),
                ]
            )
        )
    return key.hexdigest()[:16]


def _check_enough(dotted: Sequence[DottedImage], unseen: Sequence[int]) -> None:
    groups = {
        "images with cells": range(len(dotted)),
        "images that are new to the model it starts from": unseen,
    }
    for what, members in groups.items():
        if (count := sum(bool(dots_in([dotted[k]])) for k in members)) < MIN_IMAGES:
            raise InputError(
                f"Calibration needs {MIN_IMAGES} dotted {what}, and there are {count}. "
                f"Dot {MIN_IMAGES - count} more, or train without --calibrate."
            )
