"""What counting one image gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike

import numpy as np

from cellcore.annotations import Dots, Regions, as_dots
from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.notes import Note, as_text
from cellcore.tiling import Window
from sau_net.measure.cells import Cells
from sau_net.measure.filters import Filter
from sau_net.measure.levels import Level
from sau_net.measure.markers import Marker, Readings
from sau_net.measure.subtotals import Subtotal, subtotals
from sau_net.predict.grid import DensityGrid

NO_FILTER = Filter()


@dataclass(frozen=True, eq=False)
class Result:
    """Everything about single cells is worked out when it is first asked for, and is in one order."""

    count: float
    interval: tuple[float, float] | None  # holds the true count 90% of the time; None if not known
    notes: tuple[Note, ...]
    class_counts: dict[str, float]  # empty for a model without classes
    grid: DensityGrid
    image: Image  # as it was given, with all its channels
    cell_size_px: np.ndarray  # the diameter of a typical cell that the count rests on, along each axis
    regions: Regions | None = None
    # Set by `filtered` and `corrected`, whose counts are of these cells and not sums of the density.
    _cells: Cells | None = field(default=None, kw_only=True)
    _filter: Filter = field(default=NO_FILTER, kw_only=True)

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
    def subtotals(self) -> list[Subtotal]:
        """The count and the cells per mm² of each region and class, as in counts.csv."""
        density = (self.grid, self.counts) if self._cells is None else None
        classes = list(self.class_counts)
        return list(subtotals(self._found, self.image, self.regions, classes, self._filter, density))

    @property
    def region_counts(self) -> dict[str, float]:
        """By name, over all classes. Empty without regions."""
        counts: dict[str, float] = {}
        for part in self.subtotals:
            if part.region is not None:
                counts[part.region] = counts.get(part.region, 0) + part.count
        return counts

    @cached_property
    def cells(self) -> np.ndarray:
        """The table of cells, as a structured array: `cells["area_px"]`, `pandas.DataFrame(cells)`."""
        return self._found.table(self._rows, dab=False)

    @cached_property
    def cells_with_dab(self) -> np.ndarray:
        """`cells`, in which a colour image has DAB as one more channel."""
        return self._found.table(self._rows, dab=True)

    @cached_property
    def dots(self) -> Dots:
        """One dot for each counted cell, with its class."""
        dots = self._found.dots
        if not self._filter:
            return dots
        classes = dots.classes and tuple(np.array(dots.classes)[self._rows].tolist())
        return Dots(dots.points[self._rows], classes)

    @property
    def points(self) -> np.ndarray:
        """(n, 2) as (y, x), or (n, 3) as (z, y, x)."""
        return self.dots.points

    @property
    def has_outlines(self) -> bool:
        """Whether the model drew them. If not, each cell is a disc or ball of `cell_size_px`."""
        return self._found.shapes.polygons is not None

    @cached_property
    def outlines(self) -> np.ndarray:
        """(n, corners, 2) as (y, x), within the image. In a stack, each lies in its point's plane."""
        return self._found.shapes.outlines(self._rows)

    @cached_property
    def labels(self) -> np.ndarray:
        """([z,] y, x): each pixel's number in the column `cell`, or 0. Every cell has at least one pixel."""
        return self.labels_in(self._whole)

    def labels_in(self, window: Window) -> np.ndarray:
        """A part of `labels`, for images too big to hold whole."""
        window = tuple(slice(*part.indices(n)[:2]) for part, n in zip(window, self.image.shape, strict=True))
        labels = self._found.labels_in(window)
        return self._numbers[labels] if self._filter else labels

    @cached_property
    def density(self) -> np.ndarray:
        """The model's cells per pixel: ([z,] y, x), with a last axis if the model has classes."""
        density = self.density_in(self._whole)
        return density if self.class_counts else density[..., 0]

    def density_in(self, window: Window) -> np.ndarray:
        """(*window, class): a part of `density`, for images too big to hold whole."""
        return self.grid.at_full_size(window)

    def intensities(self, channel: str | int, *, ring: bool = False) -> np.ndarray:
        """Each cell's intensity above its background, inside it or in the ring: what a level is set on."""
        return self.readings([Marker(str(channel), ring=ring)])[0].intensities

    def readings(self, markers: Iterable[Marker]) -> list[Readings]:
        """`intensities` with the background's noise, for several markers in one pass over the image."""
        markers = list(markers)
        measured = self._found.intensities([marker.channel for marker in markers])
        return [
            Readings((own.ring if marker.ring else own.intensity)[self._rows], own.noise[self._rows])
            for marker, own in zip(markers, measured, strict=True)
        ]

    def filtered(
        self, *, border: str = "all", min_diameter: float | None = None, max_diameter: float | None = None
    ) -> "Result":
        """Without the cells outside these diameters, in pixels. Cut cells count `all`, `half` or `none`.

        The cells that are left are numbered anew. It takes the place of any earlier filter.
        """
        filter = Filter(border=border, min_diameter=min_diameter, max_diameter=max_diameter)
        return self._of(self._found, filter) if filter or self._filter else self

    def corrected(self, dots: Dots | np.ndarray | str | PathLike) -> "Result":
        """With these dots, which cover the whole image, in place of the model's cells."""
        dots, classes = as_dots(dots, self.image), list(self.class_counts)
        if classes and len(dots.points) and not (dots.classes and set(dots.classes) <= set(classes)):
            raise InputError(f"each corrected dot needs one of the model's classes: {', '.join(classes)}.")
        cells = self._cells_at(Dots(dots.points, (dots.classes or ()) if classes else None))
        notes = tuple(note for note in self.notes if not note.doubtful)
        return replace(self._of(cells, self._filter), notes=notes)

    def __repr__(self) -> str:
        return f"Result(count={self.count:.2f}, interval={self.interval}, note={self.note!r})"

    def _of(self, cells: Cells, filter: Filter) -> "Result":
        weights, labels = filter.weights(cells), np.array(cells.dots.classes or (), str)
        return replace(
            self,
            count=float(weights.sum()),
            interval=None,  # it was calibrated on the model's totals
            class_counts={name: float(weights[labels == name].sum()) for name in self.class_counts},
            _cells=cells,
            _filter=filter,
        )

    def _cells_at(self, dots: Dots) -> Cells:
        return Cells(dots, self.grid.outlines(dots.points), self.cell_size_px, self.image, self.regions)

    @cached_property
    def _found(self) -> Cells:
        """All cells, also those that the filter leaves out: they are no part of the others' background."""
        if self._cells is not None:
            return self._cells
        found = self.grid.points(self.counts)
        classes = tuple(name for name, part in zip(self.class_counts, found, strict=False) for _ in part)
        return self._cells_at(Dots(np.concatenate(found), classes if self.class_counts else None))

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.flatnonzero(self._filter.weights(self._found))

    @cached_property
    def _numbers(self) -> np.ndarray:
        numbers = np.zeros(len(self._found) + 1, np.int32)
        numbers[self._rows + 1] = np.arange(1, len(self._rows) + 1)
        return numbers

    @property
    def _whole(self) -> Window:
        return tuple(slice(0, size) for size in self.image.shape)


def choose_level(
    results: Iterable[Result], channel: str | int, *, ring: bool = False, controls: Iterable[Result] = ()
) -> Level | None:
    """One level of a marker for all `results`, as `sau-net count --positive` chooses it.

    `controls` are results whose cells are all negative. None if there are no cells.
    """
    marker = Marker(str(channel), ring=ring)
    images, negatives = ((result.readings([marker])[0] for result in some) for some in (results, controls))
    return marker.choose_level(images, negatives)
