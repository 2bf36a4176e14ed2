"""Colonies as a user gets them: measured in the image's own pixels and its own orientation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from cellcore.images import LazyArray
from cellcore.notes import Note, as_text
from cellcore.tiling import Window
from mil_net.outlines.coverage import Coverage
from mil_net.outlines.pieces import Piece
from mil_net.turning import points_turned_back, turn_back

LEAST_COLONY_UM = 60  # wider than one spread cell
LEAST_COLONY_CELLS, LEAST_COLONY_PX = 3, 16  # where the pixel size is not known


@dataclass(frozen=True, eq=False)
class Colony:
    outline: np.ndarray = field(repr=False)  # (n, 2) as (y, x), with the first pixel's centre at 0
    centre: tuple[float, float]  # (y, x)
    area_px: int
    area_um2: float | None  # None without a pixel size
    roundness: float  # 4π × area / perimeter² of the outline: 1 for a disc
    on_border: bool  # the image's edge, a gap in a mosaic or the well's wall cuts it
    # Only a grader gives the rest.
    grade: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    evidence_share: float | None = None  # of what speaks for the image's grade in all its colonies


@dataclass(frozen=True, eq=False, kw_only=True)
class Outlines:
    """The cells and colonies of one image."""

    notes: tuple[Note, ...]
    min_diameter_px: float  # a colony has at least the area of a disc this wide
    # These are of the view that the network saw.
    _view: int = field(repr=False)
    _spacing_um: tuple[float, ...] | None = field(repr=False)
    _coverage: Coverage = field(repr=False)
    _pieces: Sequence[Piece] = field(repr=False)

    @property
    def note(self) -> str:
        return as_text(self.notes)

    @property
    def needs_review(self) -> bool:
        return any(note.doubtful for note in self.notes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The image's (y, x)."""
        return self._at_full_size(self._coverage.floor).shape

    @property
    def mask(self) -> np.ndarray:
        """(y, x) bool, at the image's size."""
        return np.asarray(self.lazy_mask)

    @property
    def lazy_mask(self) -> LazyArray:
        """The mask, made only where it is sliced, for scans that would not fit in memory."""
        return self._at_full_size(self._mask_map)

    @property
    def labels(self) -> np.ndarray:
        """(y, x) at the image's size: each colony's number, from 1, and 0 elsewhere."""
        return np.asarray(self._at_full_size(self._numbers))

    @property
    def floor(self) -> np.ndarray:
        """(y, x) bool, at the image's size: what was imaged and lies inside the well."""
        return np.asarray(self._at_full_size(self._coverage.floor))

    @property
    def floor_px(self) -> int:
        return self._coverage.floor_px

    @property
    def area_px(self) -> int:
        """The area of the mask."""
        return self._coverage.covered_px

    @property
    def area_um2(self) -> float | None:
        return self._in_um2(self.area_px)

    @property
    def percent_covered(self) -> float:
        """The share of the floor that cells cover, whether in colonies or alone."""
        return min(100, 100 * self._coverage.covered_px / max(self.floor_px, 1))

    @cached_property
    def colonies(self) -> list[Colony]:
        """Largest first."""
        return [self._measured(piece) for piece in self._pieces]

    def other_outlines(self) -> dict[str, list[np.ndarray]]:
        """What a picture needs beside the colonies: polygons like theirs, by what they enclose."""
        mask, floor = self._mask_map, self._coverage.floor
        in_colonies = self._numbers > 0
        parts = {
            "gap": _contours(in_colonies, holes=True),
            "lone cells": _contours(mask & ~in_colonies),
            "floor": [] if floor.all() else _contours(floor),
        }
        return {kind: [self._in_image(edge + 0.5) for edge in edges] for kind, edges in parts.items()}

    @property
    def _mask_map(self) -> np.ndarray:
        return self._coverage.log_odds > 0

    @property
    def _numbers(self) -> np.ndarray:
        numbers = np.zeros(self._coverage.floor.shape, np.int32)
        for number, piece in enumerate(self._pieces, 1):
            numbers[piece.window][piece.mask] = number
        return numbers

    def _at_full_size(self, values: np.ndarray) -> LazyArray:
        shape, step = self._coverage.shape, self._coverage.step

        def read(window: Window) -> np.ndarray:
            if step == 1:
                return values[window]
            rows, columns = (np.arange(side)[part] // step for side, part in zip(shape, window, strict=True))
            return values[np.ix_(rows, columns)]

        return turn_back(LazyArray(shape, values.dtype, read), self._view)

    def _in_image(self, points: np.ndarray) -> np.ndarray:
        """`points` (n, 2) are measured from the first corner of the maps."""
        shape = self._coverage.shape
        return points_turned_back(np.minimum(points * self._coverage.step, shape) - 0.5, shape, self._view)

    def _in_um2(self, area_px: int) -> float | None:
        return area_px * math.prod(self._spacing_um) if self._spacing_um else None

    def _measured(self, piece: Piece) -> Colony:
        coverage, corner = self._coverage, np.array([part.start for part in piece.window])
        edge, moments = piece.edge(), cv2.moments(piece.mask.view(np.uint8), binaryImage=True)
        centre = np.array([moments["m01"], moments["m10"]]) / moments["m00"] + corner + 0.5
        y, x = self._in_image(centre[None])[0].tolist()
        area_px = coverage.area_px(piece.mask, piece.window)
        return Colony(
            outline=self._in_image(edge),
            centre=(y, x),
            area_px=area_px,
            area_um2=self._in_um2(area_px),
            roundness=_roundness(edge, self._spacing_um or (1, 1)),
            on_border=_is_cut(piece, coverage.floor),
        )


def least_colony_px(coverage: Coverage, spacing_um: tuple[float, ...] | None) -> float:
    """The diameter below which a piece is a lone cell or a few, and no colony."""
    if spacing_um:
        return LEAST_COLONY_UM / math.sqrt(math.prod(spacing_um))
    return max(LEAST_COLONY_PX, round(LEAST_COLONY_CELLS * coverage.cell_px))


def disc_area(diameter_px: float, coverage: Coverage) -> float:
    """In pixels of the coverage's maps."""
    return math.pi / 4 * (diameter_px / coverage.step) ** 2


def _contours(mask: np.ndarray, *, holes: bool = False) -> list[np.ndarray]:
    """The edges of the objects, or of their holes: (n, 2) pixels as (y, x)."""
    edges, family = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_TC89_L1)
    return [
        edge[:, 0, ::-1]
        for at, edge in enumerate(edges)
        if (family[0, at, 3] >= 0) == holes and len(edge) > 2
    ]


def _roundness(edge: np.ndarray, spacing: tuple[float, ...]) -> float:
    # Without the steps of the pixel grid, which would lengthen the perimeter.
    smooth = (cv2.approxPolyDP(edge.astype(np.float32), 1, True) * spacing).astype(np.float32)
    perimeter = cv2.arcLength(smooth, True)
    return 4 * math.pi * cv2.contourArea(smooth) / perimeter**2 if perimeter else 1


def _is_cut(piece: Piece, floor: np.ndarray) -> bool:
    if any(
        part.start == 0 or part.stop == side for part, side in zip(piece.window, floor.shape, strict=True)
    ):
        return True
    around = floor[tuple(slice(part.start - 1, part.stop + 1) for part in piece.window)]
    return not around[cv2.dilate(np.pad(piece.mask, 1).view(np.uint8), np.ones((3, 3))) > 0].all()
