"""From a mask to its separate objects. Those that touch at a neck are split there."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cellcore.tiling import Window

NECK = 0.7  # a place is a neck if it is narrower than this share of the objects on both its sides
_LEVEL_RATIO = 1.1
_GRID_PX = 10  # necks are sought on a grid on which the smallest object is about this wide


class Piece(NamedTuple):
    window: Window
    mask: np.ndarray  # bool, of the window's size

    def edge(self) -> np.ndarray:
        """The outer edge: (n, 2) corners of pixels as (y, x), with the whole map's first corner at 0."""
        padded = np.pad(self.mask, 1)
        corners = padded[1:, 1:] | padded[1:, :-1] | padded[:-1, 1:] | padded[:-1, :-1]
        edges = cv2.findContours(corners.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return max(edges, key=len)[:, 0, ::-1] + [part.start for part in self.window]


def find_pieces(mask: np.ndarray, least_area: float, *, split: bool = True) -> list[Piece]:
    """The objects of at least `least_area` pixels, largest first."""
    pieces = list(_connected(mask, least_area))
    if split:
        pieces = [part for piece in pieces for part in _split(piece, least_area)]
    return sorted(pieces, key=lambda piece: -np.count_nonzero(piece.mask))


def filled(mask: np.ndarray, most_area: float) -> np.ndarray:
    """`mask` without its holes of under `most_area` pixels."""
    _, gaps, stats, _ = cv2.connectedComponentsWithStats(
        np.pad(~mask, 1, constant_values=1).view(np.uint8), connectivity=4
    )
    is_hole = stats[:, cv2.CC_STAT_AREA] < most_area
    is_hole[gaps[0, 0]] = False  # the surroundings
    return mask | is_hole.take(np.asarray(gaps[1:-1, 1:-1], np.int32))


def _connected(mask: np.ndarray, least_area: float, top: int = 0, left: int = 0) -> Iterator[Piece]:
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8))
    for number in 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= least_area):
        x, y, width, height = stats[number, :4].tolist()
        window = slice(top + y, top + y + height), slice(left + x, left + x + width)
        yield Piece(window, numbers[y : y + height, x : x + width] == number)


def _split(piece: Piece, least_area: float) -> list[Piece]:
    if np.count_nonzero(piece.mask) < 2 * least_area:
        return [piece]
    radius = math.sqrt(least_area / math.pi)
    step = max(1, int(2 * radius / _GRID_PX))
    small = filled(piece.mask[::step, ::step], 4 * least_area / step**2)  # a gap among cells makes no neck
    depth = cv2.distanceTransform(np.pad(small, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    if (owners := _flood(depth, radius / step)) is None:
        return [piece]
    rows, columns = (np.arange(side) // step for side in piece.mask.shape)
    parts: list[Piece] = []
    for owner in range(1, owners.max() + 1):
        ys, xs = (np.flatnonzero((owners == owner).any(axis=axis)) for axis in (1, 0))
        box = np.s_[ys[0] * step : (ys[-1] + 1) * step, xs[0] * step : (xs[-1] + 1) * step]
        own = piece.mask[box] & (owners[rows[box[0]]][:, columns[box[1]]] == owner)
        parts += _connected(
            own, least_area, *(a.start + b.start for a, b in zip(piece.window, box, strict=True))
        )
    return parts or [piece]


def _flood(depth: np.ndarray, least_radius: float) -> np.ndarray | None:
    """Each pixel's object, from 1, or None if there is only one. `depth` is the distance to the outside.

    A level sinks through the depths. An island becomes an object once the level is at `NECK` of its peak, and
    objects share out the ground that joins them later.
    """
    owners, level, count = np.zeros(depth.shape, np.int32), NECK * float(depth.max()), 0
    while level >= NECK * least_radius:
        islands = np.asarray(cv2.connectedComponents((depth >= level).view(np.uint8))[1], np.int32)
        is_owned, is_high = np.zeros((2, islands.max() + 1), bool)
        is_owned[islands[owners > 0]], is_high[islands[NECK * depth >= level]] = True, True
        if count:
            owners = _nearest(owners) * is_owned[islands] if count > 1 else is_owned[islands].astype(np.int32)
        for island in np.flatnonzero(is_high & ~is_owned):
            count += 1
            owners[islands == island] = count
        level /= _LEVEL_RATIO
    return _nearest(owners) if count > 1 else None


def _nearest(owners: np.ndarray) -> np.ndarray:
    """Each pixel's nearest owner."""
    _, nearest = cv2.distanceTransformWithLabels(
        (owners == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return owners[owners > 0][nearest - 1]
