"""A user's boxes and dots in one image, and how they meet the model's points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sau_net import Dots

Box = tuple[int, int, int, int]  # top, left, bottom, right: the pixels [top:bottom, left:right] of each plane

# In cell diameters.
SAME_CELL = 0.5
SMALLEST_BOX = 0.5
ON_A_DOT = 0.25


@dataclass(frozen=True, eq=False)
class Marks:
    """Every dot has a class. `proposed` is always the model's points, and `size` a cell's along each axis."""

    shape: tuple[int, ...]  # the image's
    boxes: tuple[Box, ...]
    dots: Dots  # those outside the boxes are kept, and not learnt from

    @property
    def is_whole(self) -> bool:
        """Whether the boxes leave no part of the image out."""
        edges = np.array([*self.boxes, (0, 0, *self.shape[-2:])])
        rows, columns = np.unique(edges[:, ::2])[:-1], np.unique(edges[:, 1::2])[:-1]
        return bool(self.in_boxes(np.stack(np.meshgrid(rows, columns), -1).reshape(-1, 2)).all())

    def in_boxes(self, points: np.ndarray) -> np.ndarray:
        pixels, boxes = np.rint(points[:, None, -2:]), np.reshape(self.boxes, (-1, 4))
        return ((pixels >= boxes[:, :2]) & (pixels < boxes[:, 2:])).all(axis=2).any(axis=1)

    def remaining(self, proposed: Dots, size: np.ndarray) -> Dots:
        """The model's points that still count: outside the boxes, and not on a cell that has a dot."""
        left = ~self.in_boxes(proposed.points)
        taken = _nearest(proposed.points, self.dots.points, size, SAME_CELL)
        left[taken[taken >= 0]] = False
        return among(proposed, left)

    def with_boxes(self, shapes: Iterable[np.ndarray], proposed: Dots, size: np.ndarray) -> "Marks":
        """A box takes over the model's points that it newly covers, and gives back those that it leaves.

        shapes: corners as (n, 2). Each becomes the box round it, as far as that lies in the image.
        """
        boxes = dict.fromkeys(filter(None, (box_round(corners, self.shape) for corners in shapes)))
        # A slip of the mouse must not teach that a cell's middle is no cell.
        meant = (
            b for b in boxes if b in self.boxes or min(b[2] - b[0], b[3] - b[1]) >= SMALLEST_BOX * size[-1]
        )
        new = replace(self, boxes=tuple(meant))
        twins = _nearest(as_saved(proposed, self.shape).points, self.dots.points, size, 1e-6)
        labels = np.array([*(proposed.classes or ()), ""])[twins]
        kept = among(self.dots, (labels != np.array(self.dots.classes, str)) | new.in_boxes(self.dots.points))
        free = self.remaining(proposed, size)
        return new.with_dots(joined(kept, among(free, new.in_boxes(free.points))))

    def with_dots(self, dots: Dots) -> "Marks":
        return replace(self, dots=as_saved(dots, self.shape))

    def clicked(self, point: np.ndarray, label: str, size: np.ndarray) -> "Marks":
        """A click adds a dot in a box, gives a dot of another class this one, or takes a dot away."""
        place = np.array([point], float)
        (hit,) = _nearest(self.dots.points, place, size, ON_A_DOT)
        if hit < 0:
            return self.with_dots(joined(self.dots, Dots(place, (label,)))) if self.in_boxes(place) else self
        is_hit = np.arange(len(self.dots.points)) == hit
        dot, others = among(self.dots, is_hit), among(self.dots, ~is_hit)
        return self.with_dots(
            others if dot.classes == (label,) else joined(others, Dots(dot.points, (label,)))
        )


def as_saved(dots: Dots, shape: Sequence[int]) -> Dots:
    """In the image, and rounded within their own pixels, so that saving moves none across a box's edge."""
    pixels = np.clip(np.rint(dots.points), 0, np.subtract(shape, 1))
    points = (pixels + np.clip(dots.points - pixels, -0.4, 0.4)).round(1)
    return Dots(np.clip(points, 0, np.subtract(shape, 1)), dots.classes)


def box_round(corners: np.ndarray, shape: Sequence[int]) -> Box | None:
    """None if it holds no pixel of the image."""
    ends = np.array([corners.min(axis=0), corners.max(axis=0)])[:, -2:]
    top, left, bottom, right = np.clip(np.ceil(ends), 0, shape[-2:]).astype(int).ravel().tolist()
    return (top, left, bottom, right) if top < bottom and left < right else None


def corners_of(box: Box) -> np.ndarray:
    """(4, 2) as (y, x), with the first pixel's centre at 0."""
    return np.array(box)[[[0, 1], [0, 3], [2, 3], [2, 1]]] - 0.5


def classed(dots: Dots, label: str) -> Dots:
    """Dots without classes get this one."""
    return Dots(dots.points, dots.classes or (label,) * len(dots.points))


def among(dots: Dots, chosen: np.ndarray) -> Dots:
    return Dots(dots.points[chosen], tuple(np.array(dots.classes, str)[chosen].tolist()))


def joined(first: Dots, second: Dots) -> Dots:
    points = np.concatenate([first.points, second.points])
    return Dots(points, (*(first.classes or ()), *(second.classes or ())))


def _nearest(points: np.ndarray, places: np.ndarray, size: np.ndarray, reach: float) -> np.ndarray:
    """For each place, the index of the nearest point within `reach` cells, or -1."""
    from scipy.spatial import KDTree

    distances, found = KDTree(points / size).query(places / size, distance_upper_bound=reach)
    return np.where(np.isfinite(distances), found, -1)
