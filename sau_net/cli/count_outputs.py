"""The files and pictures that show one image's cells."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np

from cellcore.annotations import OUTLINE_FORMATS, Dots, Regions, encode_outlines, encode_points
from cellcore.images import Image
from cellcore.report import Overlay, Stain, encode_overlay
from cellcore.tiling import Window
from sau_net.cli.count_options import POINT_SAVES
from sau_net.measure.markers import phenotypes
from sau_net.result import Result

WHOLE_PIXELS = 2**24  # a bigger plane is never held at full size
TIFF_TILE = 512
MARKED_SAVES = {*POINT_SAVES, "outlines", "overlay"}  # the files that show markers' calls


@dataclass(frozen=True)
class Marks:
    """An image's cells as points and outlines, which is all that most files need of them."""

    dots: Dots
    classes: Sequence[str]  # all of the model's
    outlines: np.ndarray | None  # (n, corners, 2)
    time: int | None

    @classmethod
    def of(cls, result: Result, *, discs: bool = False) -> Self:
        """With `discs`, a model that draws no outlines gets its discs for them."""
        outlines = result.outlines if result.has_outlines or discs else None
        return cls(result.dots, tuple(result.class_counts), outlines, result.image.time)

    def files(
        self,
        name: str,
        save: Sequence[str],
        scene: Callable[[], tuple[Image, Regions | None]],
        intensities: Mapping[str, np.ndarray],
        calls: Mapping[str, np.ndarray],
    ) -> Iterator[tuple[str, bytes]]:
        """`intensities` and `calls` are by marker. `scene` is asked for only for an overlay."""
        labels, classes = phenotypes(calls) if calls else (self.dots.classes, self.classes)
        for word in filter(POINT_SAVES.get, save):
            columns = _marker_columns(intensities, calls)
            suffix, content = encode_points(self.dots, POINT_SAVES[word], columns, self.time)
            yield f"points/{name}{suffix}", content
        for format in OUTLINE_FORMATS if "outlines" in save else ():
            assert self.outlines is not None
            numbers = [str(number) for number in range(1, len(self.outlines) + 1)]
            suffix, content = encode_outlines(
                list(self.outlines), numbers, format, classes=labels, cells=True, time=self.time
            )
            yield f"outlines/{name}{suffix}", content
        if "overlay" in save:
            yield f"overlay/{name}.png", encode_overlay(self._overlay(*scene(), labels, classes))

    def picture(self, image: Image, regions: Regions | None, stains: Sequence[Stain]) -> Overlay:
        return self._overlay(image, regions, self.dots.classes, self.classes, stains)

    def _overlay(
        self,
        image: Image,
        regions: Regions | None,
        labels: Sequence[str] | None,
        classes: Sequence[str],
        stains: Sequence[Stain] = (),
    ) -> Overlay:
        fits = math.prod(image.shape[-2:]) <= WHOLE_PIXELS
        named = list(_region_outlines(regions)) if regions and fits else []
        return Overlay(
            image,
            points=self.dots.points,
            labels=labels,
            classes=classes,
            cell_outlines=self.outlines,
            outlines=[outline for _, outline in named],
            outline_names=[name for name, _ in named],
            stains=stains,
        )


def _marker_columns(
    intensities: Mapping[str, np.ndarray], calls: Mapping[str, np.ndarray]
) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for marker in calls:
        suffix = f"_{marker}" if len(calls) > 1 else ""
        for kind, values in (("intensity", intensities[marker]), ("positive", calls[marker])):
            columns[kind + suffix] = [None if math.isnan(value) else value for value in values.tolist()]
    return columns


def _region_outlines(regions: Regions) -> Iterator[tuple[str, np.ndarray]]:
    """Names with polygons, as (n, 2) in (y, x). In a stack, as seen from above."""
    import cv2

    for index, part, mask in regions.masks(tuple(slice(0, size) for size in regions.shape)):
        flat = np.asarray(mask.any(axis=0) if mask.ndim == 3 else mask, np.uint8)
        for contour in cv2.findContours(flat, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            yield regions.names[index], contour[:, 0, ::-1] + [part[-2].start, part[-1].start]


def write_density(result: Result, path: Path) -> None:
    """Float32, with a channel for each class."""
    _write_tiff(path, result.density_in, result.image.shape, len(result.class_counts), "f4")


def write_mask(result: Result, path: Path) -> None:
    dtype = "u2" if len(result.points) < 2**16 else "u4"
    _write_tiff(path, lambda window: result.labels_in(window)[..., None], result.image.shape, 0, dtype)


def _write_tiff(
    path: Path, read: Callable[[Window], np.ndarray], size: tuple[int, ...], channels: int, dtype: str
) -> None:
    """With axes [Z][C]YX, a plane or a tile at a time. Fiji opens it as it is unless it is huge."""
    import tifffile

    *depth, height, width = size
    shape = (*depth, *[channels] * bool(channels), height, width)
    step_y, step_x = height, width
    options: dict[str, Any] = {"imagej": dtype != "u4"}  # ImageJ's own format has no such type
    if is_huge := height * width > WHOLE_PIXELS:
        step_y = step_x = TIFF_TILE
        options = {"tile": (step_y, step_x), "bigtiff": True, "buffersize": 2**24}
    if is_huge or dtype != "f4":
        options |= {"compression": "zlib", "compressionargs": {"level": 1}}

    def parts() -> Iterator[np.ndarray]:
        steps = *map(range, depth), range(channels or 1), range(0, height, step_y), range(0, width, step_x)
        for *z, k, y, x in product(*steps):
            window = slice(y, min(y + step_y, height)), slice(x, min(x + step_x, width))
            part = read((*(slice(at, at + 1) for at in z), *window))[..., k]
            yield part.reshape(part.shape[-2:]).astype(dtype, copy=False)

    metadata = {"axes": "Z" * len(depth) + "C" * bool(channels) + "YX"}
    tifffile.imwrite(
        path, parts(), shape=shape, dtype=dtype, photometric="minisblack", metadata=metadata, **options
    )
