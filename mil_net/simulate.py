"""Simulated fields of stem-cell colonies, with true masks.

Good colonies are round and made of small, tight cells. Bad ones are ragged, and partly made of large,
differentiating cells. Area, brightness and contrast are drawn without regard to the class.

    python -m mil_net.simulate FOLDER [--images 40] [--seed 0]
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import typer

from cellcore.console import say

_OPTICS = ((0.25, 0.12), (0.04, 0.05))  # the halo and the contrast, in phase contrast and in bright field


class Simulated(NamedTuple):
    image: np.ndarray  # (y, x) uint8
    mask: np.ndarray  # (y, x) bool
    label: str


def simulate_field(
    label: str, seed: int, *, colonies: int | None = None, shape: tuple[int, int] = (384, 512)
) -> Simulated:
    """One field in phase contrast or bright field, with `colonies` (or one to three) "good" or "bad" ones."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 4)) if colonies is None else colonies
    differentiation, optics = _differentiation(rng, label), _OPTICS[rng.integers(2)]
    mask = np.zeros(shape, bool)
    for _ in range(count):
        mask |= _colony(rng, mask, rng.uniform(0.12, 0.4) * mask.size / count, differentiation)
    return Simulated(_picture(rng, shape, optics, [(mask, differentiation)] if count else []), mask, label)


def simulate_mixed(
    labels: Sequence[str], seed: int, *, shape: tuple[int, int] = (384, 512)
) -> tuple[np.ndarray, list[np.ndarray]]:
    """One field with a colony for each of `labels`, and those colonies' masks."""
    rng, taken, parts = np.random.default_rng(seed), np.zeros(shape, bool), []
    for label in labels:
        differentiation = _differentiation(rng, label)
        mask = _colony(rng, taken, rng.uniform(0.12, 0.3) * taken.size / len(labels), differentiation)
        taken |= _blur(mask, 5) > 0.02
        parts.append((mask, differentiation))
    return _picture(rng, shape, _OPTICS[rng.integers(2)], parts), [mask for mask, _ in parts]


def simulate_colonies(images: int, seed: int = 0) -> list[Simulated]:
    """Fields that are good and bad in turn. Different seeds share no field."""
    seeds = np.random.SeedSequence(seed).generate_state(images)
    return [simulate_field(("good", "bad")[index % 2], int(seed)) for index, seed in enumerate(seeds)]


def blank_fields(shape: tuple[int, int], channels: int, seed: int) -> list[np.ndarray]:
    """Empty fields (y, x, channel) with every mix of uneven light, debris, and fine or coarse noise."""
    rng, fields = np.random.default_rng(seed), []
    for uneven, debris, grain_px in product((0, 0.05), (0, 1), (0.3, 0.9, 2)):
        zoom = int(rng.integers(1, 4))
        specks = _debris(rng, (shape[0] // zoom + 1, shape[1] // zoom + 1))
        specks = cv2.resize(specks, shape[::-1], interpolation=cv2.INTER_CUBIC)
        light = 1 + uneven * _smooth_noise(rng, shape, 160) + debris * specks
        noise = _blur(rng.normal(0, rng.uniform(0.5, 3), (*shape, channels)), grain_px).reshape(*shape, -1)
        tint = rng.uniform(90, 160) * rng.normal(1, rng.choice([0, 0.1]), channels)
        fields.append((light[..., None] * tint + noise).round().astype(np.float32))
    return fields


def write_colonies(folder: Path, images: int = 40, seed: int = 0) -> None:
    """Write simulated colonies to FOLDER/images/good and bad, and their true masks to FOLDER/masks."""
    from cellcore.images import encode_png

    for index, field in enumerate(simulate_colonies(images, seed)):
        files = {f"images/{field.label}": field.image, "masks": field.mask.astype(np.uint8) * 255}
        for subfolder, pixels in files.items():
            (folder / subfolder).mkdir(parents=True, exist_ok=True)
            (folder / subfolder / f"field{seed}-{index:03}.png").write_bytes(encode_png(pixels))
    say(f"Wrote {images} fields to {folder / 'images'}, and their masks to {folder / 'masks'}.")


def _differentiation(rng: np.random.Generator, label: str) -> float:
    return {"good": rng.uniform(0, 0.2), "bad": rng.uniform(0.4, 1)}[label]


def _picture(
    rng: np.random.Generator,
    shape: tuple[int, int],
    optics: tuple[float, float],
    parts: Sequence[tuple[np.ndarray, float]],
) -> np.ndarray:
    """`parts` are masks, each with its differentiation."""
    halo, contrast = optics
    light = 1 + rng.uniform(0.01, 0.06) * _smooth_noise(rng, shape, 160) + _debris(rng, shape)
    for mask, differentiation in parts:
        cells = _cells(rng, mask, differentiation)
        cells = (cells - cells[mask].mean()) / cells[mask].std() * contrast * rng.uniform(0.7, 1.3)
        body = _blur(mask, 1)
        light += body * (cells + contrast * rng.uniform(-0.8, 0.3))
        light += halo * (_blur(mask, 3) - body).clip(0)
    image = light * rng.uniform(90, 160) + rng.normal(0, rng.uniform(1, 3), shape)
    return image.clip(0, 255).round().astype(np.uint8)


def _colony(
    rng: np.random.Generator, taken: np.ndarray, area_px: float, differentiation: float
) -> np.ndarray:
    """The `area_px` pixels nearest to a free place, by a distance that differentiation makes uneven."""
    radius = np.sqrt(area_px / np.pi)
    places = (rng.uniform(0.15, 0.85, (6, 2)) * taken.shape).astype(int)
    room = cv2.distanceTransform((~taken).astype(np.uint8), cv2.DIST_L2, 3)
    centre = places[room[places[:, 0], places[:, 1]].argmax()]
    y, x = np.indices(taken.shape) - centre[:, None, None]
    angle, orders = np.linspace(-np.pi, np.pi, 720), np.arange(2, 16)[:, None]
    waves = rng.normal(size=orders.shape) * np.cos(orders * angle + rng.uniform(0, 7, orders.shape))
    reach = np.exp((waves * (0.2 / orders**2 + 0.2 * differentiation / orders**0.7)).sum(axis=0))
    distance = np.hypot(y, x) / np.interp(np.arctan2(y, x), angle, reach)
    distance += 0.05 * radius * differentiation * _smooth_noise(rng, taken.shape, 12)
    distance[taken] = np.inf
    return distance <= np.partition(distance.ravel(), int(area_px))[int(area_px)]


def _cells(rng: np.random.Generator, mask: np.ndarray, differentiation: float) -> np.ndarray:
    """A mosaic of cells with bright borders and dark nuclei; differentiated ones are about twice as wide."""
    patches = _smooth_noise(rng, mask.shape, 60)
    flat = patches < np.quantile(patches[mask], differentiation)
    width_px = rng.uniform(6, 9) * np.where(flat, 2.1, 1)
    nuclei = rng.random(mask.shape) < 1 / width_px**2
    distance, cell = cv2.distanceTransformWithLabels((~nuclei).astype(np.uint8), cv2.DIST_L2, 5)
    borders = (cell != np.roll(cell, 1, 0)) | (cell != np.roll(cell, 1, 1))
    shade = rng.normal(0, 0.12, cell.max() + 1)[cell]
    grain = 0.1 * _smooth_noise(rng, mask.shape, 3)
    return _blur(borders - 0.7 * np.exp(-((distance / (0.2 * width_px)) ** 2)) + shade + grain, 0.9)


def _debris(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Dead cells: dark specks in a bright ring."""
    specks = (rng.random(shape) < rng.uniform(0, 3e-4)) * rng.uniform(2, 14, shape)
    return _blur(specks, 2.6) - _blur(specks, 1.6)


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], scale_px: int) -> np.ndarray:
    coarse = rng.normal(size=(shape[0] // scale_px + 2, shape[1] // scale_px + 2))
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _blur(values: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma_px)


if __name__ == "__main__":
    typer.run(write_colonies)
