"""90% intervals for counts, from errors on images that the model had not seen (conformal prediction)."""

import math
from typing import Self

import numpy as np
from pydantic import BaseModel

COVERAGE = 0.9
MIN_IMAGES = 9  # with fewer, even the largest error seen covers less than 90%


class Calibration(BaseModel, frozen=True):
    """The count ± `width` × (count + 1) ** `growth`; past `largest`, a fixed share of the count."""

    width: float
    growth: float = 0.75  # between independent mistakes (0.5) and a misjudged image (1)
    largest: float  # of the counts seen; nothing says that the errors of larger ones average out
    images: int

    @classmethod
    def fit(cls, predicted: np.ndarray, true: np.ndarray) -> Self:
        """Fields that are rightly found empty are left out: they say nothing of the error in a count."""
        kept = (true > 0) | (predicted >= 0.5)
        predicted, true = predicted[kept], true[kept]
        unit = cls(width=1, largest=float(predicted.max()), images=len(true))
        errors = np.sort(np.abs(predicted - true) / (predicted + 1) ** unit.growth)
        rank = math.ceil(round((len(errors) + 1) * COVERAGE, 9))
        return unit.model_copy(update={"width": float(errors[rank - 1])})

    def interval(self, count: float) -> tuple[float, float]:
        half = (
            self.width
            * (count + 1) ** self.growth
            * max((count + 1) / (self.largest + 1), 1) ** (1 - self.growth)
        )
        return max(count - half, 0.0), count + half
