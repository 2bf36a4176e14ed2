"""Training a counter from images and dots, and calibrating its intervals."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path

import numpy as np

from cellcore.annotations import Dots, DottedImage, as_dots, load_annotated
from cellcore.annotations.annotated import with_common_classes
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.recipes import pick
from sau_net.counter import Counter, ImageLike, as_counted
from sau_net.measure.intervals import MIN_IMAGES, Calibration
from sau_net.recipes import RECIPES, Recipe
from sau_net.training.evaluation import Evaluation, evaluate_annotated
from sau_net.training.examples import Example, round_up
from sau_net.training.planning import plan

FOLDS = 3

ImagesLike = str | PathLike | Sequence[ImageLike] | np.ndarray
DotsLike = str | PathLike | Sequence[Dots | np.ndarray | str | PathLike]


def train(
    images: ImagesLike,
    dots: DotsLike,
    *,
    seed: int = 0,
    recipe: Recipe | str = "tuned",
    start_from: Counter | None = None,
    calibrate: bool = False,
    log_dir: str | PathLike | None = None,
) -> Counter:
    """Train on two folders, or on two lists of equal length that hold paths or arrays.

    An image array is (y, x), or (y, x, 2 to 4) for two channels, RGB or RGBA, and its
    dots are (n, 2) as (y, x). Volumes have z first in
    both. `start_from` is a model to fine-tune, `calibrate` adds intervals, and `log_dir` gets TensorBoard's
    logs.
    """
    return train_annotated(
        as_annotated(images, dots),
        seed=seed,
        recipe=recipe,
        start_from=start_from,
        calibrate=calibrate,
        log_dir=log_dir,
    )


def train_annotated(
    annotated: Sequence[DottedImage],
    *,
    seed: int = 0,
    recipe: Recipe | str = "tuned",
    start_from: Counter | None = None,
    calibrate: bool = False,
    log_dir: str | PathLike | None = None,
) -> Counter:
    """As `train`, for what `cellcore.annotations.load_annotated` returns, which may include regions."""
    axes = len(annotated[0].image.shape)
    recipe = pick(recipe, RECIPES).for_axes(axes)
    if start_from:
        recipe = _going_on_from(start_from, recipe, axes)
    inherited = start_from.card.trained_on if start_from else ()
    if calibrate:
        _check_enough(sum(len(entry.dots.points) > 0 for entry in annotated), "images with cells")
    card, examples = plan(annotated, recipe, seed)
    # An image that the starting model has seen would flatter the errors.
    unseen = [k for k, digest in enumerate(card.trained_on) if digest not in inherited]
    if calibrate:
        _check_enough(
            sum(len(examples[k].points) > 0 for k in unseen), "images that are new to the --from model"
        )

    from sau_net.nn.fitting import fit_counter, for_this_device

    recipe, start = for_this_device(recipe, axes), start_from.weights if start_from else None
    record = {"recipe": asdict(recipe), "trained_on": tuple(dict.fromkeys(inherited + card.trained_on))}
    card, logs = card.model_copy(update=record), Path(log_dir) if log_dir else None

    def fit(examples: Sequence[Example], logs: Path | None = None) -> Counter:
        return Counter(*fit_counter(card, examples, recipe, start, logs))

    if not calibrate:
        return fit(examples, logs)
    if card.classes:
        say("With classes, the interval is for their total: Python's Result has it, and counts.csv does not.")
    scores = []
    for number, fold in enumerate(np.array_split(np.random.default_rng(seed).permutation(unseen), FOLDS), 1):
        say(f"Calibrating: fold {number} of {FOLDS}.")
        counter = fit([example for k, example in enumerate(examples) if k not in fold])
        scores.append(evaluate_annotated(counter, [annotated[k] for k in fold]))
    predicted, true = np.concatenate([(score.predicted, score.true) for score in scores], axis=1)
    error = {"cross_validated_mae": float(np.abs(predicted - true).mean())}
    say("Training on all images.")
    return fit(examples, logs).changed(calibration=Calibration.fit(predicted, true), scores=error)


def evaluate(
    counter: Counter, images: ImagesLike, dots: DotsLike, *, radius_px: float | None = None
) -> Evaluation:
    """Score a counter on images and dots, given as for `train`. See `evaluate_annotated` for `radius_px`."""
    return evaluate_annotated(counter, as_annotated(images, dots), radius_px)


def _check_enough(count: int, what: str) -> None:
    if count < MIN_IMAGES:
        raise InputError(
            f"Calibration needs {MIN_IMAGES} dotted {what}, and there are {count}. "
            f"Dot {MIN_IMAGES - count} more, or train without --calibrate."
        )


def _going_on_from(start: Counter, recipe: Recipe, axes: int) -> Recipe:
    """The recipe for fine-tuning: the model's own network and statistics, and gentler steps."""
    card = start.card
    if card.axes != axes:
        raise InputError(
            f"The model to start from is {card.axes}D, and the images are {axes}D. Train without --from."
        )
    if (card.levels is None) != recipe.levels_per_image:
        suited = "paper" if card.levels else "tuned"
        raise InputError(f"The model to start from is normalised as in --recipe {suited}, so use that.")
    (crop,) = round_up([recipe.crop], card.architecture.multiple)
    return replace(
        recipe,
        architecture=card.architecture,
        tile=card.tile,
        tile_margin=card.tile_margin,
        crop=crop,
        steps=recipe.steps // 2,
        learning_rate=recipe.learning_rate / 3,
        online_at=0,
    )


def as_annotated(images: ImagesLike, dots: DotsLike) -> list[DottedImage]:
    if isinstance(images, str | PathLike) and isinstance(dots, str | PathLike):
        return load_annotated(Path(images), Path(dots))
    if (
        isinstance(images, str | PathLike)
        or isinstance(dots, str | PathLike)
        or not 0 < len(images) == len(dots)
    ):
        raise InputError(
            "Give images and dots as two folders, or as two lists with one entry for each image."
        )
    points = [entry.points if isinstance(entry, Dots) else entry for entry in dots]
    axes = 3 if any(np.asarray(entry).shape[1:] == (3,) for entry in points) else 2
    read, marked = {}, {}
    for index, (image, its_dots) in enumerate(zip(images, dots, strict=True)):
        name = f"image {index}" + (f" ({image})" if isinstance(image, str | PathLike) else "")
        try:
            read[name] = as_counted(image, axes)
            marked[name] = as_dots(its_dots, read[name])
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    return [DottedImage(name, read[name], own) for name, own in with_common_classes(marked).items()]
