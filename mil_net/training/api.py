"""Training and evaluating from Python, on lists of images or on a folder."""

from collections.abc import Collection, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from cellcore.console import OnProgress, reporting_to
from cellcore.errors import InputError
from cellcore.images import ReadOptions
from cellcore.images.reading import ImageLike
from cellcore.recipes import pick
from mil_net.grader import Grader
from mil_net.labels.reading import Labelled, from_folder, from_lists
from mil_net.recipes import RECIPES, Recipe
from mil_net.training.evaluation import Evaluation, evaluate_images
from mil_net.training.stages import train_grader

if TYPE_CHECKING:
    from mil_net.nn.pretrained import FrozenEncoder

PathName = str | PathLike


def train(
    images: Sequence[ImageLike] | PathName,
    labels: Sequence[object] | PathName | None = None,
    *,
    groups: Sequence[object] | None = None,
    masks: Sequence[ImageLike | None] | PathName | None = None,
    pattern: str | None = None,
    axes: str | None = None,
    channel: int | str | None = None,
    project: str | None = None,
    spacing_um: float | None = None,
    seed: int = 0,
    recipe: Recipe | str = "tuned",
    encoder: "PathName | FrozenEncoder | None" = None,
    log_dir: PathName | None = None,
    progress: OnProgress | None = None,
) -> Grader:
    """Train a grader. Its cross-validated scores are in `.card.record.scores`.

    `images` is a list of what `read_image` takes, with one label, and optionally one group and one mask or
    None, for each. Or it is a folder, `labels` a CSV or None, `masks` a folder, and `pattern` the command's.
    `spacing_um` is the pixel size of images that have none.
    `encoder` is a local copy of the pretrained encoder, as a folder or from `load_encoder`.
    """
    read = _options(axes, channel, project, spacing_um)
    with reporting_to(progress):
        return train_grader(
            _labelled(images, labels, groups, masks, pattern, read),
            seed=seed,
            recipe=pick(recipe, RECIPES),
            encoder=Path(encoder) if isinstance(encoder, str | PathLike) else encoder,
            log_dir=Path(log_dir) if log_dir else None,
        )[0]


def evaluate(
    grader: Grader,
    images: Sequence[ImageLike] | PathName,
    labels: Sequence[object] | PathName | None = None,
    *,
    groups: Sequence[object] | None = None,
    pattern: str | None = None,
    axes: str | None = None,
    channel: int | str | None = None,
    project: str | None = None,
    spacing_um: float | None = None,
    progress: OnProgress | None = None,
) -> Evaluation:
    """Grade labelled images, given as for `train`."""
    read = _options(axes, channel, project, spacing_um)
    with reporting_to(progress):
        return evaluate_images(grader, _labelled(images, labels, groups, None, pattern, read, grader.classes))


def _options(
    axes: str | None, channel: int | str | None, project: str | None, size: float | None
) -> ReadOptions:
    return ReadOptions(axes, None if channel is None else str(channel), project, size)


def _labelled(
    images: Sequence[ImageLike] | PathName,
    labels: Sequence[object] | PathName | None,
    groups: Sequence[object] | None,
    masks: Sequence[ImageLike | None] | PathName | None,
    pattern: str | None,
    read: ReadOptions,
    classes: Collection[str] = (),
) -> Iterator[Labelled]:
    if isinstance(images, str | PathLike):
        if (
            isinstance(labels, str | PathLike | None)
            and isinstance(masks, str | PathLike | None)
            and groups is None
        ):
            table, drawn = Path(labels) if labels else None, Path(masks) if masks else None
            return from_folder(Path(images), table, pattern=pattern, masks=drawn, read=read, classes=classes)
        raise InputError("With a folder of images, give labels and groups as a CSV, and masks as a folder.")
    if isinstance(labels, str | PathLike | None) or isinstance(masks, str | PathLike) or pattern:
        raise InputError(
            "With a list of images, give labels, groups and masks as lists of its length, and no pattern."
        )
    return from_lists(images, labels, groups, masks, read)
