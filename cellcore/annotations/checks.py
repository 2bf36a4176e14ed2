"""Catching dots that do not belong where they are: outside, x and y swapped, or in micrometres."""

import numpy as np

from cellcore.annotations.marks import Mark
from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.images.limits import size_text

_SWAPPED = "x and y look swapped. In a table x runs across and y down; an array is (y, x)."
_MICROMETRES = (
    "the coordinates look like micrometres, not pixels. Name the columns 'x (um)' and 'y (um)' if the image "
    "has its pixel size, or export pixels (in Fiji, first Analyze > Set Scale > Click to Remove Scale)."
)
# How clearly dots must stand out from their surroundings, in standard errors, to be on or off the cells.
_ON_CELLS, _OFF_CELLS = 6.0, 3.0
_FEWEST_DOTS, _MOST_DOTS = 8, 400


def inside_image(points: np.ndarray, image: Image) -> np.ndarray:
    """Refuse dots outside the image, but move in those that a click put just past its edge."""
    if not np.isfinite(points).all():
        raise InputError("a dot has a coordinate that is not a number.")
    outside = _outside(points, image)
    if outside.any():
        causes = [
            cause for cause, moved in _other_readings(points, image) if not _outside(moved, image).any()
        ]
        first = ", ".join(f"{a}={v:g}" for a, v in zip("xyz", points[outside][0][::-1], strict=False))
        raise InputError(
            f"{outside.sum()} of {len(points)} dots lie outside the image, which is "
            f"{size_text(image.shape)} pixels ({'×'.join('zyx'[-len(image.shape) :])}); one is at {first}. "
            + (
                "Likely cause: " + " Or ".join(causes)
                if causes
                else "They may belong to another image, to another size of it, or be in micrometres."
            )
        )
    return np.clip(points, -0.499, np.array(image.shape) - 0.501)


def check_on_cells(points: np.ndarray, image: Image, *, partial: bool) -> None:
    """Refuse dots that mark nothing where they are, when a known mistake explains it.

    With `partial`, only part of the image is meant to be dotted.
    """
    if len(points) < _FEWEST_DOTS or not isinstance(image.pixels, np.ndarray):
        return
    own = _contrast(points, image.pixels)
    for cause, moved in _other_readings(points, image):
        if not _outside(moved, image).any() and _contrast(moved, image.pixels) > max(_ON_CELLS, 3 * own):
            raise InputError(f"the dots miss the cells: {cause}")
    # Without a pixel size, micrometres show as a copy of the field that has shrunk into the first corner.
    near, far = (ends(points[:, -2:], axis=0) / image.shape[-2:] for ends in (np.min, np.max))
    shrunk = far.max() < 0.8 and far.min() > 0.75 * far.max() and (near < 0.25 * far).all()
    if shrunk and own < _OFF_CELLS and len(points) >= 2 * _FEWEST_DOTS and not partial:
        raise InputError(
            f"the dots miss the cells and fill only the top left corner: {_MICROMETRES} "
            "If only that corner is dotted, mark it with --regions."
        )


def check_in_pixels(points: np.ndarray, image: Image) -> None:
    """ImageJ measures in the image's unit and does not name it. Take pixels only where the cells say so."""
    if image.spacing_um is None or not len(points):
        return
    scaled = points / (*[1] * (points.shape[1] - 2), *image.spacing_um[-2:])
    if _outside(scaled, image).any() or np.abs(scaled - points).max() < 1:
        return
    if (
        len(points) < _FEWEST_DOTS
        or not isinstance(image.pixels, np.ndarray)
        or _contrast(points, image.pixels) < max(_OFF_CELLS, _contrast(scaled, image.pixels))
    ):
        raise InputError(
            "X and Y may be micrometres or pixels, since ImageJ measures in the image's scale. "
            "Name the columns 'x (um)' and 'y (um)', or 'x (px)' and 'y (px)', or save the points as a ROI."
        )


def check_stack_indices(marks: list[Mark], image: Image) -> None:
    """ImageJ numbers the slices of what was open, which may have been one channel or a projection."""
    channels, planes, times = (image.stored.get(axis, 1) for axis in "CZT")
    indices = [(mark.label, index) for mark in marks if (index := mark.place.stack_index) is not None]
    last = max((index for _, index in indices), default=0)
    hops = len({(label, index % channels) for label, index in indices}) > len(dict(indices))
    matters = times > 1 or len(image.shape) == 3
    split = hops and matters and last < planes * times
    flattened = len(image.shape) == 2 and planes > 1 and times > 1 and 0 < last < channels * times
    if split or flattened:
        raise InputError(
            f"its slice numbers may count {'one channel' if split else 'a projection'} or the whole file. "
            "Click on the whole file, each class in one channel, or save what you clicked on as the image."
        )


def check_frames(times: set[float | None], image: Image) -> None:
    """Refuse dots at no time point of their series, which would be lost or shift the rest. times: from 0."""
    frames = image.stored.get("T", 1)
    if image.time and (strays := [time for time in times if time is not None and time not in range(frames)]):
        raise InputError(
            f"a dot lies in frame {min(strays) + 1:g}, and the image has frames 1 to {frames}. "
            "In a table, `frame` and `time` hold the frame's number from 1, and `t` from 0."
        )


def _outside(points: np.ndarray, image: Image) -> np.ndarray:
    return np.logical_or.reduce((points <= -1) | (points > np.array(image.shape)), axis=1)


def _other_readings(points: np.ndarray, image: Image) -> list[tuple[str, np.ndarray]]:
    readings = [(_SWAPPED, points[:, [*range(points.shape[1] - 2), -1, -2]])]
    if points.shape[1] == 3:
        readings.append(("the order looks like x, y, z, and an array is (z, y, x).", points[:, ::-1]))
    if image.spacing_um:
        readings.append((_MICROMETRES, points / image.spacing_um))
        if points.shape[1] == 3:  # ImageJ scales x and y, and gives the slice by its number
            readings.append((_MICROMETRES, points / (1, *image.spacing_um[1:])))
    return readings[::-1]


def _contrast(points: np.ndarray, pixels: np.ndarray) -> float:
    """How far the dots differ from a ring around each, in standard errors. Near 1 for random dots."""
    points = points[:: len(points) // _MOST_DOTS + 1]
    angles = np.arange(8) * np.pi / 4
    ring = np.zeros((8, points.shape[1]))
    ring[:, -2:] = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    gap = np.sqrt(np.prod(np.ptp(points[:, -2:], axis=0) + 1) / len(points))

    def mean_on_ring(radius: float) -> np.ndarray:
        at = np.clip(np.rint(points[:, None] + radius * ring), 0, np.array(pixels.shape[:-1]) - 1).astype(int)
        return np.nan_to_num(pixels[tuple(np.moveaxis(at, -1, 0))].astype(float)).mean(axis=1)

    difference = mean_on_ring(1) - mean_on_ring(max(4, gap / 2))
    error = difference.std(axis=0, ddof=1) / np.sqrt(len(points))
    return float((np.abs(difference.mean(axis=0)) / np.maximum(error, 1e-12)).max())
