"""Simulated markers, painted on the masks of real nuclei."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt
from skimage.color import hed_from_rgb, rgb_from_hdx, separate_stains


@dataclass(frozen=True)
class Dye:
    """In photons, for a typical cell in a typical field."""

    positive: float
    negative: float = 0  # what the antibody sticks to in every cell
    spread: float = 0.5  # of a positive cell's logarithm
    over_nucleus: float | None = None  # for a cytoplasmic marker: the share of it that lies over the nucleus


class Nuclei:
    def __init__(self, labels: np.ndarray) -> None:
        self.labels = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
        self.count = int(self.labels.max())
        self.diameter = float(2 * np.sqrt(np.median(np.bincount(self.labels.ravel())[1:]) / np.pi))
        away, nearest = distance_transform_edt(self.labels == 0, return_indices=True)
        self.nearest, self.away = self.labels[tuple(nearest)], (away / self.diameter).astype(np.float32)

    def choose(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """Which nuclei are positive."""
        return rng.random(self.count) < share

    def paint(self, values: np.ndarray, cytoplasm: bool = False) -> np.ndarray:
        return np.append(0, values).astype(np.float32)[self.nearest if cytoplasm else self.labels]


def fluorescence(
    nuclei: Nuclei, positive: np.ndarray, dye: Dye, background: float, rng: np.random.Generator
) -> np.ndarray:
    """A marker's channel. Each field has its own brightness, uneven light and mottled ground."""
    shape = nuclei.labels.shape
    amounts = dye.negative * rng.lognormal(0, 0.3, nuclei.count)
    amounts += positive * dye.positive * rng.lognormal(0, dye.spread, nuclei.count)
    light = nuclei.paint(amounts)
    if dye.over_nucleus is not None:
        reach = nuclei.paint(rng.uniform(0.3, 0.9, nuclei.count), cytoplasm=True) * (
            1 + 0.3 * _mottle(shape, nuclei.diameter, rng)
        )
        fading = np.clip(1.5 - nuclei.away / np.maximum(reach, 0.05) * 1.5, 0, 1)
        light = np.where(nuclei.labels > 0, light * dye.over_nucleus, nuclei.paint(amounts, True) * fading)
    light = light * (1 + 0.15 * _mottle(shape, nuclei.diameter / 5, rng))
    halo = cv2.GaussianBlur(light, (0, 0), nuclei.diameter / 4)
    light = 0.85 * cv2.GaussianBlur(light, (0, 0), 1) + 0.15 * halo
    ground = background * (1 + 0.02 * _mottle(shape, 2 * nuclei.diameter, rng))
    photons = (light * rng.uniform(0.6, 1.6) + ground) * (1 + 0.1 * _mottle(shape, max(shape), rng))
    noise = np.sqrt(photons.clip(0) + 25) * rng.standard_normal(shape, np.float32)
    return (100 + photons + noise).clip(0, 65535).astype(np.uint16)


def immunostain(
    he: np.ndarray, nuclei: Nuclei, positive: np.ndarray, density: float, rng: np.random.Generator
) -> np.ndarray:
    """An H&E picture whose eosin is taken out, and whose positive nuclei get DAB of about this density.

    Both stains are a little off their usual hue, and the stroma takes up some of each.
    """
    haematoxylin, eosin, _ = np.moveaxis(6 * separate_stains(he, hed_from_rgb), -1, 0)
    brown = nuclei.paint(positive * density * rng.lognormal(0, 0.4, nuclei.count))
    brown = cv2.GaussianBlur(brown * (1 + 0.25 * _mottle(brown.shape, nuclei.diameter / 5, rng)), (0, 0), 1)
    blue = haematoxylin * rng.uniform(0.7, 1.8) / (1 + 2 * brown)  # DAB keeps the counterstain out
    brown = brown + eosin * rng.uniform(0, 0.5)
    hues = rgb_from_hdx[:2] + rng.normal(0, 0.05, (2, 3))
    light = rng.uniform(225, 250, 3) * 10 ** -(blue[..., None] * hues[0] + brown[..., None] * hues[1])
    return (light + rng.normal(0, 2, light.shape)).clip(0, 255).astype(np.uint8)


def _mottle(shape: tuple[int, ...], width_px: float, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal([int(size / width_px) + 2 for size in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
