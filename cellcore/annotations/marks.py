"""What annotation files hold. Coordinates are (y, x) in pixels, with the first pixel's centre at 0."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Dots:
    points: np.ndarray  # (n, axes) as (y, x) or (z, y, x)
    classes: tuple[str, ...] | None = None  # one for each dot

    def by_class_and_plane(self) -> dict[tuple[str, int | None], np.ndarray]:
        """(n, 2) as (y, x), by class ("" for none) and nearest plane (None in 2D)."""
        groups: dict[tuple[str, int | None], list[list[float]]] = {}
        for point, label in zip(self.points.tolist(), self.classes or [""] * len(self.points), strict=True):
            groups.setdefault((label, round(point[0]) if len(point) == 3 else None), []).append(point[-2:])
        return {key: np.array(groups[key]) for key in sorted(groups)}


Outline = tuple[np.ndarray, str, str]  # to be written: corners (n, 2), name, and class or ""


class Place(NamedTuple):
    """Where in a stack a mark lies, as far as its file says. All count from 0."""

    z: float | None = None
    time: float | None = None
    stack_index: float | None = None  # ImageJ's: channels run fastest, then z, then time
    leading: tuple[float, ...] = ()  # napari's: the coordinates before y and x, in the image's own order


class Mark(NamedTuple):
    y: float
    x: float
    place: Place = Place()
    label: str | None = None  # the class
    from_corner: bool = False  # y and x still count from the first pixel's corner


class Area(NamedTuple):
    rings: list[np.ndarray]  # (n, 2) each; what lies inside an even number of them is a hole
    name: str = ""
    place: Place = Place()
    label: str | None = None
    is_cell: bool = False  # a program's detection, as against a drawn region


@dataclass(frozen=True)
class Drawing:
    """The content of one annotation file, before it meets its image."""

    marks: list[Mark]
    areas: list[Area] = field(default_factory=list)
    has_lines: bool = False
    axes_in_micrometres: int = 0  # 2 for y and x, 3 for z too; otherwise they are in pixels
    is_table: bool = False  # other formats fix the unit and the order of x and y
    may_be_scaled: bool = False  # ImageJ's results, which are in the image's unit if it had one
    skipped_lines: tuple[int, ...] = ()  # rows without coordinates
