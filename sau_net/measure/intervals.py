"""90% intervals for counts, from errors on images that the model had not seen (conformal prediction)."""

import math

import numpy as np

from sau_net.card import Calibration

COVERAGE = 0.9
MIN_IMAGES = 9  # with fewer, even the largest error seen covers less than 90%


def fit_calibration(
    predicted: np.ndarray, true: np.ndarray, smear: np.ndarray | float = 0, smear_weight: float = 0
) -> Calibration:
    """Fields that are rightly found empty are left out: they say nothing of the error in a count."""
    kept = (true > 0) | (predicted >= 0.5)
    unit = Calibration(
        width=1, largest=float(predicted[kept].max()), images=int(kept.sum()), smear_weight=smear_weight
    )
    errors = np.sort((np.abs(predicted - true) / _half_width(unit, predicted, smear))[kept])
    rank = math.ceil(round((len(errors) + 1) * COVERAGE, 9))
    return unit.model_copy(update={"width": float(errors[rank - 1])})


def interval(calibration: Calibration, count: float, smear: float = 0) -> tuple[float, float]:
    half = float(_half_width(calibration, count, smear))
    return max(count - half, 0.0), count + half


def _half_width(fit: Calibration, count: np.ndarray | float, smear: np.ndarray | float) -> np.ndarray:
    beyond = np.maximum((count + 1) / (fit.largest + 1), 1) ** (1 - fit.growth)
    return fit.width * (count + 1) ** fit.growth * beyond * np.exp(fit.smear_weight * smear)
