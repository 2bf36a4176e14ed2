"""All that is in a picture of a dish and is no cell: dirt, scratches, uneven light, and the well's wall."""

import cv2
import numpy as np

from experiments.outliner.drawing import SIDE, Rng, X, Y, between, blank, blur, chance, noise, ramp, specks


def dirt(rng: Rng, cell_px: float) -> tuple[np.ndarray, np.ndarray]:
    """The phase and the optical density of the plastic, its scratches and the debris on it."""
    phase, absorbed = between(rng, 0.0005, 0.012) * noise(rng, between(rng, 1.5, 12)), blank()
    for _ in range(rng.poisson(1.5)):
        radius_px = max(0.5, min(cell_px, 50) * between(rng, 0.015, 0.07))
        debris = specks(rng, between(rng, 2e-5, 2e-3) / radius_px, radius_px)
        debris *= np.exp(rng.uniform(0, 0.5) * noise(rng, 2 * radius_px))
        phase += debris * between(rng, 0.1, 2)
        absorbed += debris * between(rng, 0.01, 0.8)
    if chance(rng, 0.25):
        lines, heading = blank(), rng.uniform(0, np.pi)
        for _ in range(int(between(rng, 1, 14))):
            angle = heading + rng.normal(0, rng.choice([0.02, 1]))
            angle += np.cumsum(rng.normal(0, rng.choice([0, 0.03, 0.25]), 30))
            path = np.cumsum(np.c_[np.cos(angle), np.sin(angle)], axis=0) * between(rng, 2, 14)
            path += rng.uniform(0, SIDE, 2) - path[15]
            width = int(between(rng, 1, 4))
            cv2.polylines(lines, [(path * 16).astype(np.int32)], False, between(rng, 0.2, 1), width, shift=4)
        lines = blur(lines, rng.uniform(0.6, 1.6)) * (1 + rng.uniform(0, 0.4) * noise(rng, 6))
        phase += lines * rng.normal(0, 0.5)
        absorbed += lines * between(rng, 0.01, 1)
    return phase, absorbed


def mottle(rng: Rng, strength: float) -> np.ndarray:
    """The blotches and streaks that plastic, its coating and dirt out of focus leave in the light."""
    scale_px = between(rng, 2, 10)
    blotches = sum(rng.uniform(0.2, 0.8) * noise(rng, scale_px * 2**octave) for octave in range(3))
    if chance(rng, 0.25):
        streaks = np.interp(ramp(rng) / scale_px, np.arange(-70, 70), rng.normal(size=140))
        blotches = 0.5 * blotches + streaks.astype(np.float32)
    return np.exp(strength * blotches)


def lighting(rng: Rng) -> np.ndarray:
    """The lamp's unevenness, a meniscus, the shadows of dust out of focus, and the seams of a mosaic."""
    shade = between(rng, 0.003, 0.12) * noise(rng, between(rng, 70, 300))
    shade += between(rng, 0.001, 0.012) * noise(rng, between(rng, 12, 50))
    if chance(rng, 0.25):
        shade -= between(rng, 0.05, 0.8) * (_radius(rng, 0.3) / SIDE * 1.4) ** rng.uniform(2, 4)
    if chance(rng, 0.12):
        edge = (_radius(rng, 1) - rng.uniform(0.4, 1) * SIDE) / between(rng, 8, 50)
        shade += rng.normal(0, 0.25) * np.tanh(edge)
    for _ in range(rng.poisson(0.8)):
        radius_px = between(rng, 4, 45)
        away = _radius(rng, 0.5) / radius_px
        rings = np.cos(away * rng.uniform(0, 12)) if chance(rng, 0.5) else 1
        shade -= between(rng, 0.01, 0.2) * rings * np.exp(-(np.minimum(away, 4) ** rng.uniform(2, 6)))
    if chance(rng, 0.12):
        period = between(rng, 25, 250)
        y, x = (((axis + rng.uniform(0, period)) / period) for axis in (Y, X))
        steps = rng.normal(0, 0.4, (12, 12)).astype(np.float32)[y.astype(int), x.astype(int)]
        bowl = (y % 1 - rng.uniform(0.2, 0.8)) ** 2 + (x % 1 - rng.uniform(0.2, 0.8)) ** 2
        shade += between(rng, 0.01, 0.15) * (steps - bowl)
    return np.exp(shade)


def with_bubble(rng: Rng, light: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The light with an air bubble in the way, and where the bubble hides the dish."""
    away = _radius(rng, 0.5) / between(rng, 6, 60)
    ring = blur((away < 1) & (away > rng.uniform(0.3, 0.9)), between(rng, 0.6, 3))
    hidden = blur(away < 1, 1)
    return (light + hidden * (rng.uniform(0.8, 1.2) - light)) * (1 - rng.uniform(0.5, 0.95) * ring), hidden


def in_well(rng: Rng, light: np.ndarray, whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """The light with the wall of a well, or an eyepiece's stop, around it; and where the floor is."""
    if whole:
        y, x = (np.abs(axis - SIDE * rng.normal(0.5, 0.03)) for axis in (Y, X))
        power = 2 if chance(rng, 0.85) else rng.uniform(4, 12)  # some wells are square
        outward = (y**power + x**power) ** (1 / power) - SIDE * rng.uniform(0.27, 0.62)
    else:
        radius_px, across = SIDE * between(rng, 0.6, 10), ramp(rng) - SIDE * rng.uniform(0, 0.45)
        along_squared = (Y - SIDE / 2) ** 2 + (X - SIDE / 2) ** 2 - (across - across.mean()) ** 2
        outward = np.sqrt((across + radius_px) ** 2 + np.maximum(along_squared, 0)) - radius_px
    outward = outward + between(rng, 0.05, 0.7) * noise(rng, between(rng, 5, 40))
    wall_px = between(rng, 3, 25 if whole else 70)
    bands = rng.uniform(0, 1, 8) ** 2 * (1.5 if chance(rng, 0.4) else 0.3)
    bands[0] *= 0.4
    bands[-1] = rng.choice([0, rng.uniform(0, 0.35), rng.uniform(0.5, 1.3)], p=[0.35, 0.4, 0.25])
    if bands[-1] < 0.35 and chance(rng, 0.5):
        bands[:] = bands[-1]
    wall = np.interp(outward, np.linspace(0, wall_px, 8), bands).astype(np.float32)
    rough = between(rng, 0.005, 0.3) * (outward < wall_px) + between(rng, 0.002, 0.04)
    wall *= np.exp(rough * noise(rng, between(rng, 1.5, 10)))
    meniscus = 1 - rng.uniform(0, 0.65) * np.exp(np.minimum(outward, 0) / between(rng, 3, 50))
    floor = 0.5 - 0.5 * np.tanh(outward / between(rng, 0.5, 4))
    # Past a wall, lit plastic can look just like an empty floor. Only the whole's shape tells them apart.
    unknown = (outward > wall_px) & (bands[-1] > 0.5)
    return floor * light * meniscus + (1 - floor) * wall, np.where(unknown, np.nan, floor)


def _radius(rng: Rng, reach: float) -> np.ndarray:
    """The distance from a point within `reach` fields of the middle."""
    y, x = SIDE * (0.5 + rng.uniform(-reach, reach, 2))
    return np.hypot(Y - float(y), X - float(x))
