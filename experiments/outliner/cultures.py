"""Simulated cells as matter: where they lie, how much they delay light and how much they absorb."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from experiments.outliner.drawing import (
    SIDE,
    Rng,
    X,
    Y,
    between,
    blank,
    blur,
    chance,
    depth,
    noise,
    placed,
    ramp,
    specks,
)

SPRITE_CELL_PX = 40  # the width of a disc with a sprite's area
SHAPES = ("round", "spread", "star", "spindle")


class Culture(NamedTuple):
    covered: np.ndarray  # from 0 to 1
    phase: np.ndarray  # in radians
    absorbed: np.ndarray  # optical density


def culture(rng: Rng, cell_px: float) -> Culture:
    """Lone cells, sheets of cells, both, thick aggregates, or nothing."""
    kind = rng.choice(["lone", "sheets", "both", "aggregates", "empty"], p=[0.38, 0.3, 0.17, 0.05, 0.1])
    if kind == "empty":
        return Culture(blank(), blank(), blank())
    if kind == "aggregates":
        return aggregates(rng, min(cell_px, 14))
    if kind == "sheets" or cell_px < 6:
        return sheets(rng, cell_px)
    if kind == "lone":
        return lone_cells(rng, cell_px, between(rng, 0.08, 2))
    first, second = sheets(rng, cell_px), lone_cells(rng, cell_px, between(rng, 0.02, 0.6))
    bare = 1 - first.covered
    return Culture(*(a + bare * b for a, b in zip(first, second, strict=True)))


def scatter(rng: Rng, sprites: Sequence[np.ndarray], cell_px: float, fill: float) -> np.ndarray:
    """The sum (y, x, layer) of sprites whose first layer is their mask. They keep mostly off each other."""
    total = np.zeros((SIDE, SIDE, sprites[0].shape[-1]), np.float32)
    count = min(500, 1 + rng.poisson(fill * (SIDE + cell_px) ** 2 / (0.8 * cell_px**2)))
    welcome = noise(rng, cell_px * rng.uniform(2, 6)) > rng.uniform(-2.5, 0.3)
    heading = noise(rng, cell_px * 8) * 40 + rng.uniform(0, 180)
    disorder, overlap = rng.choice([12, 40, 180]), rng.uniform(0.08, 0.4)
    for at in rng.uniform(-cell_px / 2, SIDE + cell_px / 2, (2 * count, 2)):
        y, x = np.clip(at, 0, SIDE - 1).astype(int)
        if count and welcome[y, x] and total[y, x, 0] < 0.5:
            zoom = cell_px / SPRITE_CELL_PX * rng.lognormal(0, 0.2)
            angle = heading[y, x] + rng.normal(0, disorder)
            window, sprite = placed(rng, sprites[int(rng.integers(len(sprites)))], zoom, at, angle)
            if np.vdot(total[window][..., 0], sprite[..., 0]) <= overlap * sprite[..., 0].sum():
                total[window] += sprite
                count -= 1
    return total


def lone_cells(rng: Rng, cell_px: float, fill: float) -> Culture:
    shapes = rng.choice(SHAPES, rng.integers(1, 4), p=[0.14, 0.34, 0.24, 0.28])
    sprites = [_sprite(str(shape), int(seed)) for shape in shapes for seed in rng.integers(150, size=8)]
    if chance(rng, 0.5):  # a dividing cell
        sprites.append(_sprite("round", int(rng.integers(150))))
    covered, height, nuclei = cv2.split(scatter(rng, sprites, cell_px, fill))
    return _filled(rng, np.minimum(covered, 1), height, nuclei, cell_px)


def sheets(rng: Rng, cell_px: float) -> Culture:
    """Colonies, or a monolayer with or without gaps: a mosaic of cells that share their borders."""
    region = islands(rng, cell_px)
    if cell_px < 4:  # the cells are no more than grain
        covered = blur(region, 0.6)
        swell = 1 - np.exp(-depth(region) / between(rng, 0.5, 6))
        height = swell * np.exp(rng.uniform(0, 0.5) * noise(rng, between(rng, 5, 40)))
        phase = height * (rng.uniform(0.2, 1) + between(rng, 0.03, 0.3) * noise(rng, cell_px * 0.7))
        return Culture(covered, phase, height * between(rng, 0.005, 0.15))
    cell, from_centre = _mosaic(rng, cell_px)
    if chance(rng, 0.5):  # the edge follows the cells
        share = np.bincount(cell.ravel(), region.ravel()) / np.maximum(np.bincount(cell.ravel()), 1)
        region = blur((share > 0.5)[cell], cell_px * rng.uniform(0.03, 0.2)) > 0.5
    inner = (cell == np.roll(cell, 1, 0)) & (cell == np.roll(cell, 1, 1))
    dome = 1 - between(rng, 0.05, 0.8) * np.exp(-depth(inner) / (cell_px * between(rng, 0.03, 0.3)))
    swell = 1 - rng.uniform(0.5, 0.95) * np.exp(-depth(region) / (cell_px * between(rng, 0.1, 1.5)))
    own = rng.lognormal(0, rng.uniform(0.03, 0.3), cell.max() + 1).astype(np.float32)[cell]
    patches = np.exp(rng.uniform(0, 0.4) * noise(rng, cell_px * 5))
    height = region * swell * dome * blur(own, cell_px * 0.05) * patches
    nuclei = blur(region & (from_centre < cell_px * rng.uniform(0.15, 0.33)), cell_px * 0.025)
    rounded = specks(rng, between(rng, 0.002, 0.1) / cell_px**2, cell_px * 0.2) * region
    height += 2 * np.sqrt(np.maximum(rounded - 0.2, 0))
    return _filled(rng, blur(region, 0.6), height, nuclei, cell_px)


def aggregates(rng: Rng, cell_px: float) -> Culture:
    """Spheroids and piled-up colonies, which scatter so much light that they look dark."""
    region = _blobs(rng, between(rng, 15, 130), rng.uniform(0.1, 0.5))
    height = np.sqrt(1 - np.exp(-depth(region) / between(rng, 3, 40)))
    grain = noise(rng, cell_px * 0.4) + noise(rng, cell_px)
    absorbed = height * between(rng, 0.2, 2.5) * (1 + between(rng, 0.02, 0.12) * grain)
    return Culture(blur(region, 0.6), height * (2 + between(rng, 0.1, 0.5) * grain), absorbed)


def islands(rng: Rng, cell_px: float) -> np.ndarray:
    """Where sheets of cells lie: everywhere, in round colonies, or in ragged ones that have merged."""
    width_px = min(max(cell_px, 3) * between(rng, 4, 36), 360)
    if cell_px > 5 and chance(rng, 0.18):  # a whole field of finer grain could not be told from noise
        return np.ones((SIDE, SIDE), bool)
    if chance(rng, 0.45):
        return _blobs(rng, width_px / 2, rng.uniform(0.1, 0.7))
    land = noise(rng, width_px) + rng.uniform(0, 0.3) * noise(rng, width_px / 4)
    if chance(rng, 0.1):  # a scratch wound
        land = np.abs(ramp(rng)) / 30 + 0.5 * land
    return land > np.quantile(land[::4, ::4], rng.uniform(0.05, 0.9))


def _blobs(rng: Rng, radius_px: float, fill: float) -> np.ndarray:
    discs = blank()
    for _ in range(1 + rng.poisson(fill * SIDE**2 / (3 * radius_px**2))):
        axes = 2 * radius_px * rng.lognormal(-0.2, 0.4) * rng.uniform(0.7, 1.2, 2)
        cv2.ellipse(discs, (rng.uniform(0, SIDE, 2).tolist(), axes.tolist(), rng.uniform(0, 180)), 1, -1)
    return _warped(rng, discs, radius_px * 0.7, rng.uniform(0.03, 0.25)) > 0.5


def _warped(rng: Rng, values: np.ndarray, scale_px: float, amount: float) -> np.ndarray:
    x, y = (axis + amount * scale_px * noise(rng, scale_px) for axis in (X, Y))
    return cv2.remap(values, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)


def _mosaic(rng: Rng, cell_px: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's cell, and its distance from that cell's centre. Cells may be drawn out along one axis."""
    stretch = between(rng, 1, 6) if chance(rng, 0.4) else 1
    step, side = max(cell_px * 0.9 / stretch**0.5, 2.5), int(1.5 * SIDE)
    grid = np.mgrid[0:side:step, 0:side:step].reshape(2, -1)
    y, x = (grid + rng.normal(0, step * rng.uniform(0.2, 0.5), grid.shape)).clip(0, side - 1).astype(int)
    free = np.ones((side, side), np.uint8)
    free[y, x] = 0
    distance, cell = cv2.distanceTransformWithLabels(free, cv2.DIST_L2, 5)
    matrix = np.diag([stretch, 1]) @ cv2.getRotationMatrix2D((side / 2, side / 2), 17, 1)
    matrix[0, 2] -= stretch * side / 2 - side / 2
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(0, 180), 1)
    matrix = turn @ np.vstack([matrix, [0, 0, 1]])
    matrix[:, 2] -= (side - SIDE) / 2
    both = cv2.merge([cell.astype(np.float32), distance * stretch**0.5])
    both = cv2.warpAffine(both, matrix, (SIDE, SIDE), flags=cv2.INTER_NEAREST)
    both = _warped(rng, both, cell_px * between(rng, 0.6, 4), rng.uniform(0.05, 0.22))
    return both[..., 0].astype(int), both[..., 1]


def _filled(rng: Rng, covered: np.ndarray, height: np.ndarray, nuclei: np.ndarray, cell_px: float) -> Culture:
    """Cells of a given height, with their nucleoli, granules, vacuoles and ruffles."""
    cytoplasm = np.minimum(height, 1) * (1 - rng.uniform(0.3, 0.9) * np.minimum(nuclei, 1))
    fine_px = max(0.5, cell_px * between(rng, 0.01, 0.03))
    grain = between(rng, 0.01, 0.12) * noise(rng, 2.5 * fine_px)
    grain += between(rng, 0.01, 0.1) * noise(rng, cell_px * 0.15)
    grain += rng.normal(0.1, 0.25) * specks(rng, min(0.1, between(rng, 2, 40) / cell_px**2), fine_px)
    nucleoli = specks(rng, min(0.2, 12 / cell_px**2), cell_px * 0.035) * rng.uniform(0, 0.6)
    ruffles = covered * between(rng, 0.003, 0.04) * noise(rng, cell_px * 0.1)
    mass = height + cytoplasm * grain + ruffles + nuclei * (rng.uniform(-0.2, 0.2) + nucleoli)
    stain = between(rng, 0.15, 1.2) if chance(rng, 0.06) else between(rng, 0.002, 0.06)
    return Culture(covered, mass * between(rng, 0.35, 1.6), mass * stain)


@cache
def _sprite(shape: str, seed: int) -> np.ndarray:
    """One cell (y, x, layer): its mask, its height and its nucleus."""
    rng, side = np.random.default_rng([SHAPES.index(shape), seed]), 200
    y, x = np.indices((side, side), np.float32) - side / 2
    length = {"round": (1, 1.2), "spread": (1, 2.2), "star": (1, 2), "spindle": (2, 5)}[shape]
    stretch, angle = between(rng, *length) ** 0.5, np.linspace(-np.pi, np.pi, 360)
    orders = np.arange(2, 14)[:, None]
    waves = rng.normal(size=orders.shape) * np.cos(orders * angle + rng.uniform(0, 7, orders.shape))
    ragged = rng.uniform(0, 0.06) if shape == "round" else rng.uniform(0.1, 0.35)
    reach = np.exp(ragged * (waves / orders).sum(axis=0))
    tips = {
        "round": np.empty(0),
        "spread": rng.uniform(-3, 3, rng.integers(4)),
        "spindle": np.array([0, np.pi]),
    }
    for tip in tips.get(shape, rng.uniform(-3, 3, rng.integers(3, 7))):
        away = np.abs((angle - tip + np.pi) % (2 * np.pi) - np.pi)
        reach += rng.uniform(0.2, 0.7 if shape == "spread" else 1.5) * np.exp(-away / rng.uniform(0.08, 0.3))
    reach *= SPRITE_CELL_PX / 2 / np.sqrt(np.mean(reach**2)) * (0.75 if shape == "round" else 1)
    y, x = (y + rng.normal(0, 0.003) * x**2) * stretch, x / stretch
    radius = np.hypot(y, x)
    mask = radius < np.interp(np.arctan2(y, x), angle, reach)
    inward = depth(mask) / depth(mask).max()
    if shape == "round":
        height = np.sqrt(inward * (2 - inward)) * rng.uniform(1, 3)
    else:  # one side may be a thin lamella, and the other a steep edge
        steep = np.exp(rng.uniform(0, 0.8) * noise(rng, 30, side)) * between(rng, 0.4, 1.5)
        body = np.exp(-((radius / rng.uniform(10, 22)) ** 2))
        height = mask * (between(rng, 0.04, 0.4) + 0.5 * inward**steep + rng.uniform(0.1, 0.7) * body)
    nucleus = mask & (np.hypot(y / stretch**0.5, x * stretch**0.5) < rng.uniform(6, 11)) & (inward > 0.2)
    sprite = blur(np.dstack([mask, height, nucleus]), 0.5)
    margin = max(0, side // 2 - 4 - int(np.abs(np.argwhere(mask) - side / 2).max()))
    return sprite[margin : side - margin, margin : side - margin].copy()
