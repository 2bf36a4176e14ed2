"""Random changes to a normalised crop, which is ([z,] y, x, channel)."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, minimum_filter

from sau_net.predict.levels import CLIP, measure_levels, normalise
from sau_net.recipes import Augmentation

SQUEEZE = 1.15
UNEVEN_LIGHT = 5  # in contrasts: on an empty field, whose contrast is tiny, vignetting is that large


def within(factor: float, rng: np.random.Generator, size: int | None = None) -> np.ndarray:
    """Random factors between 1/`factor` and `factor`."""
    return np.asarray(factor ** rng.uniform(-1, 1, size), np.float32)


def flip_and_turn(arrays: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """The same random flips and quarter turn for each array (section 5.1.3)."""
    shape = arrays[0].shape[:-1]
    flipped = tuple(np.flatnonzero(rng.random(len(shape)) < 0.5).tolist())
    turns = int(rng.integers(4)) if shape[-1] == shape[-2] else 0
    return [np.rot90(np.flip(array, flipped), turns, axes=(-3, -2)) for array in arrays]


def warp(image: np.ndarray, target: np.ndarray, margin: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Turn the plane by any angle and squeeze it, keeping areas and so counts.

    The target's weight, its last channel, is cleared within `margin` values of any edge first: a real
    border does not look like one once it is turned.
    """
    target[..., -1] = minimum_filter(target[..., -1], 2 * margin + 1, mode="constant", axes=(-2, -1))
    angle, squeeze = rng.uniform(0, np.pi / 2), float(within(SQUEEZE, rng))
    linear = np.diag([squeeze, 1 / squeeze]) @ [
        [np.cos(angle), -np.sin(angle)],
        [np.sin(angle), np.cos(angle)],
    ]
    warped = []
    for array, method in ((image, cv2.INTER_CUBIC), (target, cv2.INTER_LINEAR)):
        size = array.shape[-2:-4:-1]
        centre = (np.array(size) - 1) / 2
        matrix = np.column_stack([linear, centre - linear @ centre])
        planes = np.moveaxis(array, -1, 0)
        moved = [
            cv2.warpAffine(plane, matrix, size, flags=method) for plane in planes.reshape(-1, *size[::-1])
        ]
        warped.append(np.moveaxis(np.reshape(moved, planes.shape), 0, -1))
    return warped


def relight(pixels: np.ndarray, changes: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """The crop as another day's lamp, stain, focus and camera might show it."""
    channels = pixels.shape[-1]
    if rng.random() < 0.2:
        pixels = _blur(pixels, rng.uniform(0, changes.blur_px))
    pixels = pixels * (within(changes.gain, rng) * within(changes.colour, rng, channels))
    pixels += changes.offset * np.asarray(rng.uniform(-1, 1) + 0.3 * rng.uniform(-1, 1, channels), np.float32)
    if rng.random() < 0.15:
        pixels += _uneven_light(pixels.shape, UNEVEN_LIGHT / 2, rng)
    if rng.random() < 0.25:
        pixels += rng.uniform(0, changes.noise) * rng.standard_normal(pixels.shape, np.float32)
    if rng.random() < 0.2:  # hot pixels
        places = tuple(rng.integers(0, size, 3) for size in pixels.shape[:-1])
        pixels[places] += rng.uniform(0, 2 * CLIP, (3, 1)) * (rng.random((3, channels)) < 0.8)
    return np.clip(pixels, -CLIP, CLIP)


def empty_field(shape: Sequence[int], rng: np.random.Generator, uneven: float = UNEVEN_LIGHT) -> np.ndarray:
    """Camera noise, from a few stray counts to smooth grain, normalised as a real empty image would be."""
    grey = rng.random() < 0.5
    raw = rng.poisson(10 ** rng.uniform(-2.5, 2), (*shape[:-1], 1 if grey else shape[-1])).astype(np.float32)
    raw = np.broadcast_to(_blur(raw, max(rng.uniform(-1, 1), 0)), shape)[None]
    return normalise(raw, measure_levels(raw))[0] + _uneven_light(shape, uneven, rng)


def _uneven_light(shape: Sequence[int], most: float, rng: np.random.Generator) -> np.ndarray:
    """A part of the field that lies above or below the image's median, on a gentle slope."""
    slope = np.linspace(-0.15, 0.15, shape[-2], dtype=np.float32)[:, None]
    return most * rng.random() * (rng.uniform(-1, 1) + rng.uniform(-1, 1) * slope)


def _blur(pixels: np.ndarray, sigma_px: float) -> np.ndarray:
    return gaussian_filter(pixels, sigma_px, axes=(-3, -2))
