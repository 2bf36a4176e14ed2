"""90% intervals for counts, from errors on images that the model had not seen (conformal prediction)."""

import math

import numpy as np

from sau_net.card import Calibration

COVERAGE = 0.9
SMEAR_WEIGHTS = (1, 2, 3, 4)
MIN_IMAGES = 9  # with fewer, even the largest error seen covers less than 90%


def fit_calibration(predicted: np.ndarray, true: np.ndarray, smear: np.ndarray | None = None) -> Calibration:
    """Fields that are rightly found empty are left out: they say nothing of the error in a count.

    With each image's `smear`, an error has two parts: independent mistakes, and a share of the count that
    grows with the smear. They are mixed so that intervals are narrowest.
    """
    kept = (true > 0) | (predicted >= 0.5)
    predicted, errors = predicted[kept], np.abs(predicted - true)[kept]
    unit = Calibration(width=1, largest=float(predicted.max()), images=len(errors))
    mixes: list[dict[str, float]] = (
        [{}] if smear is None else [{"growth": 0.5, "smear_weight": weight} for weight in SMEAR_WEIGHTS]
    )
    rank, fits = math.ceil(round((len(errors) + 1) * COVERAGE, 9)), []
    for mix in mixes:
        halves = _half_width(unit.model_copy(update=mix), predicted, 0 if smear is None else smear[kept])
        width = float(np.sort(errors / halves)[rank - 1])
        fits.append((np.mean(np.log(width * halves + 1e-9)), unit.model_copy(update=mix | {"width": width})))
    return min(fits, key=lambda fit: fit[0])[1]


def interval(calibration: Calibration, count: float, smear: float = 0) -> tuple[float, float]:
    half = float(_half_width(calibration, count, smear))
    return max(count - half, 0.0), count + half


def _half_width(fit: Calibration, count: np.ndarray | float, smear: np.ndarray | float) -> np.ndarray:
    beyond = np.maximum((count + 1) / (fit.largest + 1), 1) ** (1 - fit.growth)
    return fit.width * ((count + 1) ** fit.growth * beyond + fit.smear_weight * smear * count)
