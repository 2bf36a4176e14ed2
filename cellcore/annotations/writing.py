"""Points and outlines as other tools read them. All of them read back in place."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from cellcore.annotations.formats import geojson, table
from cellcore.annotations.marks import Dots
from cellcore.errors import InputError

POINT_FORMATS = ("csv", "imagej", "qupath", "napari")
OUTLINE_FORMATS = ("imagej", "qupath")


def encode_points(
    dots: Dots,
    format: str,
    columns: Mapping[str, Sequence[Any]] = MappingProxyType({}),
    time: int | None = None,
) -> tuple[str, bytes]:
    """The file's suffix and content. `columns` has a value for each dot, and goes into the two tables.

    `time` is the image's. QuPath needs it, since it shows points in one frame only.
    """
    _check_format(format, POINT_FORMATS)
    if format == "csv":
        return ".csv", table.encode_plain(dots, columns)
    if format == "napari":
        return ".napari.csv", table.encode_napari(dots, columns)
    if format == "qupath":
        return ".geojson", geojson.encode_points(dots, time)
    from cellcore.annotations.formats import imagej

    return ".zip", imagej.encode_points(dots)


def encode_outlines(
    outlines: Sequence[np.ndarray],
    names: Sequence[str],
    format: str,
    *,
    classes: Sequence[str] | None = None,
    cells: bool = False,
    time: int | None = None,
) -> tuple[str, bytes]:
    """The file's suffix and content. outlines: (n, 2) as (y, x) each, the first pixel's centre at 0.

    QuPath gets `cells` as detections, of which it can show far more than of annotations.
    """
    _check_format(format, OUTLINE_FORMATS)
    labelled = list(zip(outlines, names, [""] * len(names) if classes is None else classes, strict=True))
    if format == "qupath":
        return ".geojson", geojson.encode_outlines(labelled, "detection" if cells else "annotation", time)
    from cellcore.annotations.formats import imagej

    return ".zip", imagej.encode_outlines(labelled)


def _check_format(format: str, known: tuple[str, ...]) -> None:
    if format not in known:
        raise InputError(f"'{format}' is not a format that can be written. Choose from {', '.join(known)}.")
