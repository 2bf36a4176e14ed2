"""Images with their labels, one at a time. The labels are checked before any image is read."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from cellcore.annotations import Companions, read_labels
from cellcore.console import progress, say
from cellcore.errors import InputError
from cellcore.images import (
    Image,
    ReadOptions,
    Source,
    as_image,
    find_files,
    item_name,
    join_fields,
    open_images,
)
from cellcore.images.names import JOINING, NamePattern
from cellcore.images.reading import DEFAULTS, ImageLike
from mil_net.labels.names import labels_from_names
from mil_net.labels.spelling import as_text
from mil_net.labels.table import LabelTable


@dataclass(frozen=True, eq=False)
class Labelled:
    name: str
    image: Image  # a lazy one can be read only until the next is asked for
    label: str
    group: str  # "" where it is not known
    field: str  # of view: the time points of one scene share it
    mask: np.ndarray | None  # (y, x) bool


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which image a failure is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def from_lists(
    images: Sequence[ImageLike],
    labels: Sequence[object],
    groups: Sequence[object] | None = None,
    masks: Sequence[ImageLike | None] | None = None,
    read: ReadOptions = DEFAULTS,
) -> Iterator[Labelled]:
    if not len(images):
        raise InputError("The list of images is empty.")
    for kind, values in {"labels": labels, "groups": groups, "masks": masks}.items():
        if values is not None and len(values) != len(images):
            raise InputError(
                f"There are {len(images)} images and {len(values)} {kind}. Give one for each image."
            )
    names = [
        str(image) if isinstance(image, str | PathLike) else f"image {at}" for at, image in enumerate(images)
    ]
    # In order, never by index: a pandas column keeps its old index when it is sorted or shuffled.
    if missing := [name for name, label in zip(names, labels, strict=True) if not as_text(label)]:
        raise InputError(f"{missing[0]} has no label. Give it one, or leave it out.")
    optional = ([None] * len(images) if part is None else part for part in (groups, masks))
    with progress("Reading", len(images)) as advance:
        for name, given, label, group, mask in zip(names, images, labels, *optional, strict=True):
            with naming(name):
                image = as_image(given, read)
                drawn = _read_mask(mask, image)
            yield Labelled(name, image, as_text(label), as_text(group), name, drawn)
            advance()


def from_folder(
    images: Path,
    labels: Path | None = None,
    *,
    pattern: str | None = None,
    masks: Path | None = None,
    read: ReadOptions = DEFAULTS,
    classes: Collection[str] = (),
) -> Iterator[Labelled]:
    """Each scene and time point that has a label. `classes` are a model's, where one is evaluated."""
    files = find_files([images], exclude=[masks] if masks else [])
    companions = Companions(masks, "masks", [file.path for file in files]) if masks else None
    if companions:
        if companions.single:
            raise InputError(f"--masks {masks} is one file. Give the folder that holds the masks.")
        drawn = {path.resolve() for file in files for path in companions.related(file.name)}
        files = [file for file in files if file.path.resolve() not in drawn]
    sources, used = join_fields(files, pattern, join_channels=read.channel is not None), set()
    for source, image, label, group in _labelled(sources, labels, pattern, read, classes):
        name = item_name(source, image)
        used.add(path := companions.find_for(source, image) if companions else None)
        with naming(name):
            mask = _read_mask(path, image)
        yield Labelled(name, image, label, group, _field(source, image), mask)
    if not used:
        raise InputError(f"No image in {images} has a label. Check --labels or --pattern.")
    if companions:
        _check_masks_used(companions, used, files)


def _labelled(
    sources: Sequence[Source],
    labels: Path | None,
    pattern: str | None,
    read: ReadOptions,
    classes: Collection[str],
) -> Iterator[tuple[Source, Image, str, str]]:
    names = NamePattern(pattern) if pattern else None
    if names and not {"group", "label", *JOINING} & set(names.groups):
        raise InputError("--pattern needs a group named group or label here, such as (?P<group>dish[0-9]+)")
    table = LabelTable(labels, sources) if labels else None
    by_pattern = bool(names and "label" in names.groups)
    by_name = {} if table or by_pattern else labels_from_names(sources, classes)
    wanted = [s for s in sources if (table.mentions(s) if table else by_pattern or s in by_name)]
    unlabelled = [source.name for source in set(sources) - set(wanted)]
    with progress("Reading", len(wanted)) as advance:
        for source in wanted:
            with open_images(source, read) as found:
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


def _field(source: Source, image: Image) -> str:
    """What all pictures of one field of view share, in one file or in files that an instrument named."""
    place = {key: value for key, value in image.identity.items() if key not in ("time", *JOINING)}
    return "/".join(place.values()) if {"well", "field"} <= set(place) else f"{source.name}/{image.scene}"


def _read_mask(mask: ImageLike | None, image: Image) -> np.ndarray | None:
    if mask is None:
        return None
    values = read_labels(Path(mask), image) if isinstance(mask, str | PathLike) else as_image(mask).pixels
    if values.shape[:-1] != image.shape:
        raise InputError(
            f"its mask is {values.shape[:-1]} pixels, and it is {image.shape}. Give the same size."
        )
    return np.asarray(values, bool).max(axis=-1)


def _check_masks_used(masks: Companions, used: set[Path | None], files: Sequence[Source]) -> None:
    accounted = {path.resolve() for path in [*used, *(file.path for file in files)] if path}
    if stray := sorted(path for path in masks.files if path.resolve() not in accounted):
        raise InputError(
            f"{stray[0]} belongs to no labelled image. Name it after its image, or move it away."
        )
    if not any(used):
        raise InputError(f"No mask in {masks.path} belongs to an image. Name each after its image.")
