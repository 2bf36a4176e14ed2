"""Random numbers and textures that the simulation is made of. Every map is float32 (y, x)."""

import cv2
import numpy as np

from cellcore.flaws import log_uniform

SIDE = 192  # of a simulated field, in pixels
Y, X = np.indices((SIDE, SIDE), np.float32)

Rng = np.random.Generator


def between(rng: Rng, low: float, high: float) -> float:
    """A random number whose logarithm is uniform."""
    return log_uniform(low, high, rng)


def chance(rng: Rng, probability: float) -> bool:
    return rng.random() < probability


def blank(side: int = SIDE) -> np.ndarray:
    return np.zeros((side, side), np.float32)


def blur(values: np.ndarray, sigma_px: float) -> np.ndarray:
    values = np.asarray(values, np.float32)
    if sigma_px > 6:  # as good, and much quicker, on a smaller copy
        small = cv2.resize(values, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        return cv2.resize(blur(small, sigma_px / 4), values.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return cv2.GaussianBlur(values, (0, 0), max(sigma_px, 0.1))


def noise(rng: Rng, scale_px: float, side: int = SIDE) -> np.ndarray:
    """Smooth noise of deviation about 1, whose features are `scale_px` wide."""
    if scale_px < 4:
        values = blur(rng.standard_normal((side, side), np.float32), scale_px / 2.5)
        return values / values.std()
    if scale_px > 40:
        return cv2.resize(noise(rng, scale_px / 4, side // 4), (side, side), interpolation=cv2.INTER_CUBIC)
    coarse = rng.standard_normal((int(side / scale_px) + 4,) * 2, np.float32)
    fine = cv2.resize(coarse, None, fx=scale_px, fy=scale_px, interpolation=cv2.INTER_CUBIC)
    start = int(rng.uniform(1, 2) * scale_px)
    return fine[start : start + side, start : start + side]


def ramp(rng: Rng) -> np.ndarray:
    """The signed distance from a line of any direction through the middle of the field."""
    angle = rng.uniform(0, 2 * np.pi)
    return (Y - SIDE / 2) * float(np.sin(angle)) + (X - SIDE / 2) * float(np.cos(angle))


def depth(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the outside of `mask`."""
    return np.minimum(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5), 2 * SIDE)


def specks(rng: Rng, density: float, radius_px: float) -> np.ndarray:
    """Round spots of heights up to about 1, `density` to a pixel."""
    spots, count = blank(), rng.poisson(density * SIDE**2)
    spots[rng.integers(SIDE, size=count), rng.integers(SIDE, size=count)] = rng.uniform(0.3, 1, count)
    return blur(spots, radius_px) * max(1, 2 * np.pi * radius_px**2)


def placed(rng: Rng, sprite: np.ndarray, zoom: float, at: np.ndarray, angle: float) -> tuple:
    """A square `sprite` (y, x, layer), turned and zoomed about `at` (y, x): its window, and its pixels."""
    reach = len(sprite) * zoom * 0.6
    (top, left), (bottom, right) = (np.clip(at + by, 0, SIDE).astype(int) for by in (-reach, reach + 1))
    if bottom <= top or right <= left:
        return np.s_[:0, :0], sprite[:0, :0]
    while zoom < 0.6:
        sprite, zoom = cv2.pyrDown(sprite), zoom * 2
    middle = (len(sprite) - 1) / 2
    matrix = cv2.getRotationMatrix2D((middle, middle), angle, zoom)
    matrix[:, 2] += at[::-1] - middle - (left, top)
    sprite = sprite[:, ::-1] if chance(rng, 0.5) else sprite
    return np.s_[top:bottom, left:right], cv2.warpAffine(sprite, matrix, (right - left, bottom - top))
