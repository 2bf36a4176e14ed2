"""Named parts of an image, drawn as outlines or painted as a label image."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cellcore.annotations import polygons
from cellcore.annotations.formats import read_drawing
from cellcore.annotations.labels import read_labels
from cellcore.annotations.marks import Area
from cellcore.errors import InputError
from cellcore.images import Image, Pixels
from cellcore.images.formats import is_image_name
from cellcore.images.limits import size_text
from cellcore.images.reading import explaining
from cellcore.tiling import Window, tiles

MAX_REGIONS = 10_000

Part = tuple[int, Window, np.ndarray]


class Regions(ABC):
    names: tuple[str, ...]  # all different
    shape: tuple[int, ...]  # the image's

    def masks(self, window: Window) -> Iterator[Part]:
        """For each region in `window`: its index, its part of the window, and a mask of that part.

        The part is relative to the window. A 2D region covers every plane of a stack.
        """
        window = tuple(slice(*part.indices(size)[:2]) for part, size in zip(window, self.shape, strict=True))
        if any(part.start >= part.stop for part in window):
            return
        for index, part, mask in self._masks(window):
            if mask.ndim < len(window):
                planes = window[0].stop - window[0].start
                part, mask = (slice(0, planes), *part), np.broadcast_to(mask, (planes, *mask.shape))
            yield index, part, mask

    @abstractmethod
    def _masks(self, window: Window) -> Iterator[Part]: ...


RegionsLike = Regions | str | PathLike | np.ndarray | Sequence[Any] | Mapping[str, Any]


class _Outlined(Regions):
    def __init__(self, areas: Sequence[Area], shape: tuple[int, ...]) -> None:
        self.names = _distinct([area.name or str(number) for number, area in enumerate(areas, 1)])
        self.shape, self._areas = shape, areas
        self._bounds = np.array([polygons.bounds(area.rings) for area in areas])

    def _masks(self, window: Window) -> Iterator[Part]:
        corner, end = np.array([(part.start, part.stop) for part in window[-2:]]).T
        low, high = np.maximum(self._bounds[:, 0], corner), np.minimum(self._bounds[:, 1], end)
        for index in np.flatnonzero((low < high).all(axis=1)).tolist():
            mask = polygons.fill(self._areas[index].rings, _window(low[index], high[index]))
            if mask.any():
                yield index, _window(low[index] - corner, high[index] - corner), mask


class _Painted(Regions):
    def __init__(self, labels: Pixels, values: np.ndarray, shape: tuple[int, ...]) -> None:
        self.names = tuple(map(str, values))
        self.shape, self._labels, self._values = shape, labels, values

    def _masks(self, window: Window) -> Iterator[Part]:
        from scipy import ndimage

        labels = self._labels[window[1 - self._labels.ndim :]][..., 0]
        numbers = np.where(labels != 0, np.searchsorted(self._values, labels) + 1, 0)
        for index, part in enumerate(ndimage.find_objects(numbers)):
            if part is not None:
                yield index, part, numbers[part] == index + 1


def read_regions(path: Path, image: Image) -> Regions:
    """From ImageJ ROIs, GeoJSON or a label image."""
    path = Path(path)
    with explaining(path):
        if is_image_name(path.name):
            return _painted(read_labels(path, image), image)
        areas = read_drawing(path).areas
        return _outlined([area for area in areas if not area.is_cell] or areas, image)


def as_regions(regions: RegionsLike, image: Image) -> Regions:
    """From a file, a mask or label array of the image's shape, or shapes in a list or by name in a dict.

    A shape is a polygon, (n, 2) as (y, x) with the first pixel's centre at 0, or a box (top, left, bottom,
    right), which holds the pixels `[top:bottom, left:right]`. One shape needs no list.
    """
    if isinstance(regions, Regions):
        if regions.shape != image.shape:
            raise InputError(
                f"The regions are for {size_text(regions.shape)} pixels, and the image has "
                f"{size_text(image.shape)}."
            )
        return regions
    if isinstance(regions, str | PathLike):
        return read_regions(Path(regions), image)
    try:
        if isinstance(regions, np.ndarray) and regions.shape in (image.shape, image.shape[-2:]):
            if regions.dtype.kind == "f" and (regions % 1).any():
                raise InputError("an array of regions must hold whole numbers.")
            return _painted(
                (regions if regions.dtype.kind in "ui" else regions.astype(int))[..., None], image
            )
        return _outlined([Area([_ring(shape)], name) for name, shape in _by_name(regions)], image)
    except InputError as error:
        raise InputError(f"regions: {error}") from error
    except (TypeError, ValueError) as error:
        raise InputError(
            "regions: give boxes as (top, left, bottom, right), polygons of shape (n, 2) as (y, x), or a "
            f"mask of the image's shape {image.shape}."
        ) from error


def _by_name(shapes: Any) -> list[tuple[str, Any]]:
    if isinstance(shapes, Mapping):
        return [(str(name), shape) for name, shape in shapes.items()]
    is_one = len(shapes) and np.shape(shapes[0]) in ((), (2,))  # a side of a box, or a corner
    return [("", shape) for shape in ([shapes] if is_one else shapes)]


def _ring(shape: Any) -> np.ndarray:
    values = np.asarray(shape, float)
    if values.shape == (4,):
        top, left, bottom, right = values - 0.5
        if top >= bottom or left >= right:
            raise InputError(f"the box {values.tolist()} is empty. Give (top, left, bottom, right).")
        return np.array([(top, left), (top, right), (bottom, right), (bottom, left)])
    if values.ndim != 2 or values.shape[1] != 2 or len(values) < 3:
        raise ValueError(f"a shape of {values.shape}")
    return values


def _outlined(areas: Sequence[Area], image: Image) -> Regions:
    _check_count(len(areas))
    if not all(area.rings and np.isfinite(np.concatenate(area.rings)).all() for area in areas):
        raise InputError("a region has no usable corners. Draw it again.")
    for number, area in enumerate(areas, 1):
        corners = np.concatenate(area.rings) + 0.5
        if (corners.max(axis=0) <= 0).any() or (corners.min(axis=0) >= image.shape[-2:]).any():
            raise InputError(
                f"region '{area.name or number}' lies outside the image of "
                f"{size_text(image.shape)} pixels. Was it drawn on another image, or at another size?"
            )
    return _Outlined(areas, image.shape)


def _painted(labels: Pixels, image: Image) -> Regions:
    if labels.ndim > image.pixels.ndim:
        raise InputError("it is a stack, and the image is flattened. Give 2D regions.")
    values = np.zeros(0, labels.dtype)
    for tile in tiles(labels.shape[:-1], [*[1] * (labels.ndim - 3), 4096, 4096]):
        block = labels[tile.core].ravel()
        values = np.union1d(values, np.append(block[1:][block[1:] != block[:-1]], block[0]))  # one a run
        if len(values) > MAX_REGIONS + 1:
            break
    values = values[values != 0]
    _check_count(len(values))
    return _Painted(labels, values, image.shape)


def _check_count(count: int) -> None:
    if count == 0:
        raise InputError("it holds no regions. Draw areas; points and lines are not regions.")
    if count > MAX_REGIONS:
        raise InputError(f"it holds more than the limit of {MAX_REGIONS:,} regions.")


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Names that recur get the region's number."""
    while max((uses := Counter(names)).values()) > 1:
        names = [name if uses[name] == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
    return tuple(names)


def _window(low: np.ndarray, high: np.ndarray) -> Window:
    return tuple(map(slice, low.tolist(), high.tolist()))
