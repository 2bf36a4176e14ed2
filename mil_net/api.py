"""Training and evaluating from Python, on lists of images or on a folder."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from cellcore.errors import InputError
from cellcore.recipes import pick
from mil_net.evaluation import Evaluation, evaluate_examples
from mil_net.examples import Example, ImageLike, as_examples, load_examples
from mil_net.grader import Grader
from mil_net.recipes import RECIPES, Recipe
from mil_net.training import train_examples

if TYPE_CHECKING:
    from mil_net.nn.pretrained import FrozenEncoder

PathName = str | PathLike


def train(
    images: Sequence[ImageLike] | PathName,
    labels: Sequence[object] | PathName | None = None,
    *,
    groups: Sequence[object] | None = None,
    masks: Sequence[ImageLike | None] | PathName | None = None,
    seed: int = 0,
    recipe: Recipe | str = "tuned",
    encoder: "PathName | FrozenEncoder | None" = None,
    log_dir: PathName | None = None,
) -> Grader:
    """Train a grader. Its cross-validated scores are in `.card.record.scores`.

    `images` is a list of paths or of arrays, (y, x) or (y, x, 3), with one label, and optionally one group
    and one mask or None, for each. Or it is a folder, `labels` a CSV or None, and `masks` a folder.
    `encoder` is a local copy of the pretrained encoder, as a folder or from `load_encoder`.
    """
    recipe = pick(recipe, RECIPES)
    return train_examples(
        _examples(images, labels, groups, masks, recipe.framing.working_px),
        seed=seed,
        recipe=recipe,
        encoder=Path(encoder) if isinstance(encoder, str | PathLike) else encoder,
        log_dir=Path(log_dir) if log_dir else None,
    )[0]


def evaluate(
    grader: Grader,
    images: Sequence[ImageLike] | PathName,
    labels: Sequence[object] | PathName | None = None,
    *,
    groups: Sequence[object] | None = None,
) -> Evaluation:
    """Grade labelled images, given as for `train`."""
    examples = _examples(images, labels, groups, None, grader.card.framing.working_px, grader.classes)
    return evaluate_examples(grader, examples)


def _examples(
    images: Sequence[ImageLike] | PathName,
    labels: Sequence[object] | PathName | None,
    groups: Sequence[object] | None,
    masks: Sequence[ImageLike | None] | PathName | None,
    working_px: int,
    classes: Collection[str] = (),
) -> list[Example]:
    if isinstance(images, str | PathLike):
        if (
            isinstance(labels, str | PathLike | None)
            and isinstance(masks, str | PathLike | None)
            and groups is None
        ):
            table, drawn = Path(labels) if labels else None, Path(masks) if masks else None
            return load_examples(Path(images), table, masks=drawn, classes=classes, working_px=working_px)
        raise InputError("With a folder of images, give labels and groups as a CSV, and masks as a folder.")
    if isinstance(labels, str | PathLike | None) or isinstance(masks, str | PathLike):
        raise InputError("With a list of images, give labels, groups and masks as lists of the same length.")
    return as_examples(images, labels, groups, masks, working_px)
