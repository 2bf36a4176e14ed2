"""Images, dots and regions as Python callers give them: as folders, or as lists of paths or arrays."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cellcore.annotations import Dots, DottedImage, as_dots, as_regions, load_annotated
from cellcore.annotations.annotated import with_common_classes
from cellcore.errors import InputError
from cellcore.images import ReadOptions, read_image
from sau_net.counter import ImageLike, array_axes

ImagesLike = str | PathLike | Sequence[ImageLike] | np.ndarray
DotsLike = str | PathLike | Sequence[Dots | np.ndarray | str | PathLike]


def as_dotted(
    images: Any,
    dots: DotsLike | None,
    regions: Any = None,
    *,
    axes: str | None = None,
    channel: str | int | None = None,
    project: str | None = None,
    spacing_um: float | Sequence[float] | None = None,
    pattern: str | None = None,
    dots_are_masks: bool = False,
) -> list[DottedImage]:
    """Without `dots`, `images` are `DottedImage`s already."""
    is_folder = [isinstance(given, str | PathLike) for given in (images, dots)]
    if dots is None and not is_folder[0] and len(images) and all(isinstance(e, DottedImage) for e in images):
        return list(images)
    if isinstance(dots, str | PathLike) and is_folder[0] and isinstance(regions, str | PathLike | None):
        options = ReadOptions(axes, None if channel is None else str(channel), project)
        folder = Path(regions) if regions else None
        found = load_annotated(
            Path(images), Path(dots), options, regions=folder, are_masks=dots_are_masks, pattern=pattern
        )
        return [replace(entry, image=read_image(entry.image, spacing_um=spacing_um)) for entry in found]
    if dots is None or isinstance(dots, str | PathLike) or is_folder[0] or not 0 < len(images) == len(dots):
        raise InputError(
            "Give images and dots as two folders, or as two lists with one entry for each image."
        )
    if regions is not None and (isinstance(regions, str | PathLike) or len(regions) != len(images)):
        raise InputError(
            "With a list of images, give regions as a list with one entry, or None, for each image."
        )

    points = [entry.points if isinstance(entry, Dots) else entry for entry in dots]
    spatial = 3 if any(np.asarray(entry).shape[1:] == (3,) for entry in points) else 2
    found = []
    for index, (image, its_dots) in enumerate(zip(images, dots, strict=True)):
        name = f"image {index}" + (f" ({image})" if isinstance(image, str | PathLike) else "")
        try:
            order = axes or array_axes(image, spatial)
            image = read_image(image, axes=order, channel=channel, project=project, spacing_um=spacing_um)
            areas = None if regions is None or regions[index] is None else as_regions(regions[index], image)
            marked = as_dots(its_dots, image, are_masks=dots_are_masks, partial=areas is not None)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        found.append(DottedImage(name, image, marked, areas))
    classed = with_common_classes({entry.name: entry.dots for entry in found})
    return [replace(entry, dots=classed[entry.name]) for entry in found]
