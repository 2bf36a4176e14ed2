"""Leaving out cells by their size, or because the border cuts them."""

import math
from dataclasses import dataclass

import numpy as np

from cellcore.errors import InputError
from sau_net.measure.cells import Cells

BORDER_WEIGHTS = {"all": 1.0, "half": 0.5, "none": 0.0}  # what a cut cell counts for
NO_SIZES = (
    "this model draws no outlines, so it cannot tell large cells from small ones. Leave out --min-diameter "
    "and --max-diameter, and teach a model with no dots on what should not count."
)


@dataclass(frozen=True, kw_only=True)
class Filter:
    border: str = "all"
    min_diameter: float | None = None  # in pixels
    max_diameter: float | None = None

    def __post_init__(self) -> None:
        if self.border not in BORDER_WEIGHTS:
            raise InputError(f"--border {self.border} is not known. Choose {', '.join(BORDER_WEIGHTS)}.")
        least, most = self.min_diameter, self.max_diameter
        for option, value in (("--min-diameter", least), ("--max-diameter", most)):
            if value is not None and not 0 <= value < math.inf:
                raise InputError(f"{option} {value:g} is not a size. Give a cell's width in pixels.")
        if most is not None and (least or 0) >= most:
            raise InputError(f"--max-diameter {most:g} leaves no cell. Give more than {least or 0:g}.")

    def __bool__(self) -> bool:
        return self.by_size or self.border != "all"

    @property
    def by_size(self) -> bool:
        return self.min_diameter is not None or self.max_diameter is not None

    def right_size(self, cells: Cells) -> np.ndarray:
        if not self.by_size:
            return np.ones(len(cells), bool)
        if cells.shapes.polygons is None:
            raise InputError(NO_SIZES)
        diameters = cells.sizes["diameter_px"].astype(np.float32)  # as in the table
        return (diameters >= (self.min_diameter or 0)) & (diameters <= (self.max_diameter or math.inf))

    def weights(self, cells: Cells) -> np.ndarray:
        """What each cell counts for: 1, a half, or 0 if it is left out."""
        weights = self.right_size(cells).astype(float)
        if self.border != "all":
            weights[cells.on_border] *= BORDER_WEIGHTS[self.border]
        return weights
