"""Images with their dots and regions, ready for training or evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from unicodedata import normalize

import numpy as np

from cellcore.annotations.dots import read_dots
from cellcore.annotations.marks import Dots
from cellcore.annotations.pairing import Pairing
from cellcore.annotations.regions import Regions, read_regions
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Image, ReadOptions, Source, item_name, open_images
from cellcore.images.reading import DEFAULTS

FIRST_COUNTER = "Counter 0"  # ImageJ names its counters only in files that use more than this one


@dataclass(frozen=True)
class DottedImage:
    name: str
    image: Image
    dots: Dots
    regions: Regions | None = None  # None: the whole image is dotted


def load_annotated(
    images: Path | Sequence[Path],
    dots: Path,
    options: ReadOptions = DEFAULTS,
    *,
    regions: Path | None = None,
    are_masks: bool = False,
    pattern: str | None = None,
) -> list[DottedImage]:
    """Every image that has dots, sorted by name. Says how many have none.

    The groups `channel` and `z` of `pattern` join files into fields, as an instrument's own names do.
    """
    paths = [Path(images)] if isinstance(images, str | PathLike) else [Path(path) for path in images]
    pairing = Pairing(
        paths,
        Path(dots),
        Path(regions) if regions else None,
        pattern=pattern,
        join_channels=options.channel is not None,
    )
    loaded, left_out = [], []
    for source in pairing.sources:
        if not pairing.may_have_dots(source):  # so it is never opened, and may even be unreadable
            left_out.append(source.name)
            continue
        for name, item in _load(source, pairing, options, are_masks):
            if item:
                loaded.append(item)
            else:
                left_out.append(name)
    pairing.check_all_used()
    if not loaded:
        raise InputError(
            f"No image has dots in {dots}. Name each dots file after its image, such as "
            f"{Path(left_out[0]).stem}.csv for {left_out[0]}."
        )
    if left_out:
        say(f"Using {len(loaded)} image(s). Left out {len(left_out)} without dots, such as {left_out[0]}.")
    if regions is not None:
        _check_regions(loaded, regions)
    classed = with_common_classes({item.name: item.dots for item in loaded})
    return [replace(item, dots=classed[item.name]) for item in loaded]


def annotate(source: Source, image: Image, pairing: Pairing, are_masks: bool) -> DottedImage | None:
    """None if the image has no dots file."""
    name = item_name(source, image)
    files = pairing.dots_files(source, image)
    if not files:
        return None
    regions_file = pairing.regions.find_for(source, image) if pairing.regions else None
    regions = read_regions(regions_file, image) if regions_file else None
    first, *others = (read_dots(f, image, are_masks=are_masks, partial=regions is not None) for f in files)
    for file, other in zip(files[1:], others, strict=True):
        if not _same(first, other):
            raise InputError(
                f"{name}: {files[0]} and {file} both belong to it, and their dots differ. "
                "Keep the one that you corrected, and move the others away."
            )
    return DottedImage(name, image, first, regions)


def _load(
    source: Source, pairing: Pairing, options: ReadOptions, are_masks: bool
) -> Iterator[tuple[str, DottedImage | None]]:
    try:
        with open_images(source, options) as images:
            for image in images:
                yield item_name(source, image), annotate(source, image, pairing, are_masks)
    except InputError as error:
        if "/" not in source.name or str(error).startswith(source.name):
            raise
        raise InputError(f"For {source.name}: {error}") from error  # files in other folders share its name


def _check_regions(loaded: list[DottedImage], regions: Path) -> None:
    whole = [item.name for item in loaded if item.regions is None]
    if len(whole) == len(loaded):
        raise InputError(f"No image has regions in {regions}. Name each regions file after its image.")
    if whole:
        say(f"{len(whole)} image(s) have no regions and are taken as dotted all over, such as {whole[0]}.")


def _same(first: Dots, second: Dots) -> bool:
    """Whether two files hold the same points, as far as their formats' rounding allows."""
    from scipy.spatial import KDTree

    if len(first.points) != len(second.points) or not len(first.points):
        return len(first.points) == len(second.points)
    names = sorted({*(first.classes or ()), *(second.classes or ())})
    # Planes are rounded, and another class is far away.
    scale = [0.1] * (first.points.shape[1] - 2) + [1, 1]
    a, b = (
        np.column_stack(
            [d.points * scale, np.searchsorted(names, d.classes) if d.classes else -np.ones(len(d.points))]
        )
        for d in (first, second)
    )
    return all(KDTree(one).query(other)[0].max() < 0.1 for one, other in ((a, b), (b, a)))


def with_common_classes(dots: Mapping[str, Dots]) -> dict[str, Dots]:
    """Either all dots get a class, or none does. dots: by image."""
    names = {name for own in dots.values() for name in own.classes or ()}
    spellings: dict[str, str] = {}
    for name in sorted(names):
        if (other := spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            raise InputError(
                f"The dots have both '{other}' and '{name}' as classes. Spell each class one way."
            )
    bare = [image for image, own in dots.items() if own.classes is None and len(own.points)]
    by_counter = all(name.startswith("Counter ") for name in names)
    if not names or (bare and len(names) == 1 and not by_counter):
        return {image: Dots(own.points) for image, own in dots.items()}
    if bare and not by_counter:
        raise InputError(
            f"{bare[0]}: its dots have no classes, and other images have {', '.join(sorted(names))}. "
            "Give all dots a class, or none."
        )
    return {
        image: Dots(own.points, own.classes or (FIRST_COUNTER,) * len(own.points))
        for image, own in dots.items()
    }
