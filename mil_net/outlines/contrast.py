"""What the outline network sees of an image. Training and use share it, so a change needs a new network."""

import cv2
import numpy as np

_COARSE = 4  # wide blurs are made on a copy that is this many times smaller


def light_level(grey: np.ndarray) -> float:
    """How bright the lit part of an image is. It is the only statistic of the whole image in use."""
    lit = grey[grey > grey.mean()]
    return float(np.median(lit) if lit.size else grey.flat[0]) or 1.0


def contrasts(grey: np.ndarray, light: float) -> np.ndarray:
    """Three views (y, x, 3) of non-negative `grey` (y, x), none of which depends on the exposure.

    They are the detail against the detail nearby, which shows the faintest cells; the detail against the
    brightness nearby, which tells those cells from noise; and the brightness, which shows a well's wall.
    """
    grey = grey * np.float32(1 / light)
    around = _smooth(grey, 10)
    detail = grey - around
    strength = np.abs(detail)
    # In place, since making an array takes longer than the arithmetic on it.
    nearby = _smooth(strength, 10)
    cv2.addWeighted(strength, 0.25, nearby, 1, 0.002, nearby)
    cv2.addWeighted(strength, 1 / 3, around, 0.02, 0.01 / 3, around)
    np.minimum(grey, 2, out=grey)
    cv2.addWeighted(grey, 2, grey, 0, -2, grey)
    return cv2.merge([np.divide(detail, nearby, out=nearby), np.divide(detail, around, out=around), grey])


def _smooth(values: np.ndarray, sigma_px: float) -> np.ndarray:
    coarse = cv2.resize(values, None, fx=1 / _COARSE, fy=1 / _COARSE, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(coarse, (0, 0), sigma_px / _COARSE), values.shape[::-1])
