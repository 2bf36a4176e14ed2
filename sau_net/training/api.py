"""Training and scoring in one call."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from cellcore.annotations import DottedImage
from cellcore.console import OnProgress, reporting_to
from sau_net.counter import Counter
from sau_net.recipes import Recipe
from sau_net.training.evaluation import Evaluation, evaluate_annotated
from sau_net.training.inputs import DotsLike, ImagesLike, as_dotted
from sau_net.training.learner import Learner


def train(
    images: ImagesLike | Sequence[DottedImage],
    dots: DotsLike | None = None,
    regions: Any = None,
    *,
    start_from: Counter | str | PathLike | None = None,
    recipe: Recipe | str = "tuned",
    steps: int | None = None,
    seed: int = 0,
    calibrate: bool = False,
    log_dir: str | PathLike | None = None,
    checkpoints: str | PathLike | None = None,
    progress: OnProgress | None = None,
    **reading: Any,
) -> Counter:
    """Train on two folders, or on two lists of equal length that hold paths, arrays, `Image`s or `Dots`.

    An image array is (y, x) or (y, x, channel), and its dots are (n, 2) as (y, x). Volumes have z first in
    both. `regions` are the dotted parts: a folder, or for each image what `Counter.count` takes, or None.
    `calibrate` adds intervals. `reading` may hold `axes`, `channel`, `project`, `spacing_um`, `pattern` and
    `dots_are_masks`. `Learner` describes the rest.
    """
    learner = Learner(
        start_from, recipe=recipe, steps=steps, seed=seed, log_dir=log_dir, checkpoints=checkpoints
    )
    return learner.update(images, dots, regions, calibrate=calibrate, progress=progress, **reading)


train_annotated = train  # which takes what `cellcore.annotations.load_annotated` returns


def evaluate(
    counter: Counter,
    images: ImagesLike | Sequence[DottedImage],
    dots: DotsLike | None = None,
    regions: Any = None,
    *,
    radius_px: float | None = None,
    diameter: float | None = None,
    progress: OnProgress | None = None,
    **reading: Any,
) -> Evaluation:
    """Score a counter on images and dots, given as for `train`.

    A point matches a dot within `radius_px` of it; by default, within 0.6 of a cell's diameter.
    """
    with reporting_to(progress):
        return evaluate_annotated(counter, as_dotted(images, dots, regions, **reading), radius_px, diameter)
