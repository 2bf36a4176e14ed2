"""What counting one image gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cellcore.annotations import Dots, Regions
from cellcore.images import Image
from cellcore.notes import Note, as_text
from cellcore.tiling import Window
from sau_net.predict.grid import DensityGrid


@dataclass(frozen=True)
class Result:
    count: float
    interval: tuple[float, float] | None  # holds the true count 90% of the time; None if not known
    notes: tuple[Note, ...]
    class_counts: dict[str, float]  # empty for a model without classes
    grid: DensityGrid
    image: Image  # as it was given, with all its channels
    cell_size_px: np.ndarray  # the diameter of a typical cell that the count rests on, along each axis
    regions: Regions | None = None

    @property
    def note(self) -> str:
        return as_text(self.notes)

    @property
    def doubtful(self) -> bool:
        return any(note.doubtful for note in self.notes)

    @property
    def diameter_px(self) -> float:
        return float(self.cell_size_px[-1])

    @property
    def counts(self) -> list[float]:
        """One count for each class, or the total alone."""
        return list(self.class_counts.values()) or [self.count]

    @cached_property
    def dots(self) -> Dots:
        """One dot for each counted cell, with its class."""
        found = self.grid.points(self.counts)
        classes = tuple(name for name, part in zip(self.class_counts, found, strict=False) for _ in part)
        return Dots(np.concatenate(found), classes if self.class_counts else None)

    @property
    def points(self) -> np.ndarray:
        """(n, 2) as (y, x), or (n, 3) as (z, y, x)."""
        return self.dots.points

    @cached_property
    def density(self) -> np.ndarray:
        """Cells per pixel at the image's size: ([z,] y, x), with a last axis if the model has classes."""
        density = self.density_in(tuple(slice(0, size) for size in self.grid.image_shape))
        return density if self.class_counts else density[..., 0]

    def density_in(self, window: Window) -> np.ndarray:
        """(*window, class): a part of `density`, for images too big to hold whole."""
        return self.grid.at_full_size(window)

    def __repr__(self) -> str:
        return f"Result(count={self.count:.2f}, interval={self.interval}, note={self.note!r})"
