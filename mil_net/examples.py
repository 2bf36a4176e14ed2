"""Labelled images, read and checked before any long work."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from cellcore.annotations import Companions, read_labels
from cellcore.batch.pattern import NamePattern
from cellcore.console import progress, say
from cellcore.digest import digest
from cellcore.errors import InputError
from cellcore.images import (
    Image,
    ReadOptions,
    Source,
    as_image,
    find_images,
    item_name,
    open_images,
)
from mil_net.label_names import labels_from_names
from mil_net.label_table import LabelTable
from mil_net.recipes import WORKING_PX
from mil_net.resizing import shrink, working_copy
from mil_net.spelling import as_text, spelt_alike

ImageLike = Image | np.ndarray | str | PathLike


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    image: Image  # its working copy
    label: str
    group: str  # "" where it is not known
    field: str  # of view: the time points of one scene share it
    digest: str
    mask: np.ndarray | None = None  # (y, x) from 0 to 1, at the working copy's size


def as_examples(
    images: Sequence[ImageLike],
    labels: Sequence[object],
    groups: Sequence[object] | None = None,
    masks: Sequence[ImageLike | None] | None = None,
    working_px: int = WORKING_PX,
) -> list[Example]:
    if not len(images):
        raise InputError("The list of images is empty.")
    for kind, values in {"labels": labels, "groups": groups, "masks": masks}.items():
        if values is not None and len(values) != len(images):
            raise InputError(
                f"There are {len(images)} images and {len(values)} {kind}. Give one for each image."
            )
    examples, nothing = [], [None] * len(images)
    # In order, never by index: a pandas column keeps its old index when it is sorted or shuffled.
    rows = zip(images, labels, *(nothing if part is None else part for part in (groups, masks)), strict=True)
    with progress("Reading", len(images)) as advance:
        for index, (image, label, group, mask) in enumerate(rows):
            name = str(image) if isinstance(image, str | PathLike) else f"image {index}"
            if not as_text(label):
                raise InputError(f"{name} has no label. Give it one, or leave it out.")
            examples.append(
                _example(name, as_image(image), as_text(label), as_text(group), name, mask, working_px)
            )
            advance()
    return _spelt_alike(examples)


def load_examples(
    images: Path,
    labels: Path | None = None,
    *,
    pattern: str | None = None,
    masks: Path | None = None,
    read: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    classes: Collection[str] = (),
    working_px: int = WORKING_PX,
) -> list[Example]:
    """One for each scene and time point that has a label. `classes` are a model's, where one is evaluated."""
    sources = find_images([images], exclude=[masks] if masks else [])
    companions = Companions(masks, "masks", [source.path for source in sources]) if masks else None
    if companions:
        if companions.single:
            raise InputError(f"--masks {masks} is one file. Give the folder that holds the masks.")
        drawn = {path.resolve() for source in sources for path in companions.related(source.name)}
        sources = [source for source in sources if source.path.resolve() not in drawn]
    examples, used = [], set()
    for source, image, label, group in _labelled(sources, labels, pattern, read, classes):
        name = item_name(source, image)
        used.add(mask := companions.find(name, source.path) if companions else None)
        examples.append(_example(name, image, label, group, f"{source.name}/{image.scene}", mask, working_px))
    if not examples:
        raise InputError(f"No image in {images} has a label. Check --labels or --pattern.")
    if companions:
        _check_masks_used(companions, used, sources)
    return _spelt_alike(examples)


def _labelled(
    sources: Sequence[Source],
    labels: Path | None,
    pattern: str | None,
    read: ReadOptions,
    classes: Collection[str],
) -> Iterator[tuple[Source, Image, str, str]]:
    names = NamePattern(pattern, ()) if pattern else None
    if names and not {"group", "label"} & set(names.groups):
        raise InputError("--pattern needs a group named group or label here, such as (?P<group>dish[0-9]+)")
    table = LabelTable(labels, sources) if labels else None
    by_pattern = bool(names and "label" in names.groups)
    by_name = {} if table or by_pattern else labels_from_names(sources, classes)
    wanted = [s for s in sources if (table.mentions(s) if table else by_pattern or s in by_name)]
    unlabelled = [source.name for source in set(sources) - set(wanted)]
    with progress("Reading", len(wanted)) as advance:
        for source in wanted:
            with open_images(source.path, read) as found:
                for image in found:
                    entry = table.find(source, image) if table else None
                    label, group = (entry.label, entry.group) if entry else by_name.get(source, ("", ""))
                    if names and (label or not table):
                        if not (match := names.search(source.name, image.scene)):
                            raise InputError(
                                f"--pattern does not match {item_name(source, image)}. Widen it."
                            )
                        label = label or match.groupdict().get("label") or ""
                        group = match.groupdict().get("group") or group
                    if label:
                        yield source, image, label, group
                    else:
                        unlabelled.append(item_name(source, image))
            advance()
    if table:
        table.check_all_used()
    if unlabelled:
        say(f"Left out {len(unlabelled)} image(s) without a label, such as {min(unlabelled)}.")


def _example(
    name: str, image: Image, label: str, group: str, field: str, mask: ImageLike | None, working_px: int
) -> Example:
    try:
        small = working_copy(image, 3 if image.colour else 1, working_px)[0]
        drawn = None if mask is None else shrink(_read_mask(mask, image), working_px)[..., 0]
        return Example(name, small, label, group, field, digest(image), drawn)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _read_mask(mask: ImageLike, image: Image) -> Image:
    values = read_labels(Path(mask), image) if isinstance(mask, str | PathLike) else as_image(mask).pixels
    if values.shape[:-1] != image.shape:
        raise InputError(
            f"its mask is {values.shape[:-1]} pixels, and it is {image.shape}. Give the same size."
        )
    return Image(np.asarray(values, bool).max(axis=-1, keepdims=True))


def _check_masks_used(masks: Companions, used: set[Path | None], sources: Sequence[Source]) -> None:
    accounted = {path.resolve() for path in [*used, *(source.path for source in sources)] if path}
    if stray := sorted(path for path in masks.files if path.resolve() not in accounted):
        raise InputError(
            f"{stray[0]} belongs to no labelled image. Name it after its image, or move it away."
        )
    if not any(used):
        raise InputError(f"No mask in {masks.path} belongs to an image. Name each after its image.")


def _spelt_alike(examples: list[Example]) -> list[Example]:
    """`Good` and `good` are one class, under the commoner spelling; groups likewise."""
    labels, groups = spelt_alike([e.label for e in examples]), spelt_alike([e.group for e in examples])
    return [
        replace(e, label=label, group=group) for e, label, group in zip(examples, labels, groups, strict=True)
    ]
