"""Random changes to a training crop and its targets. Arrays are ([z,] y, x, channel)."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from cellcore.flaws import compressed, draw_flaw, log_uniform, smooth_noise
from sau_net.card import Card
from sau_net.predict.grid import ray_directions
from sau_net.predict.levels import in_units, measure_levels
from sau_net.predict.scaling import resize
from sau_net.recipes import Augmentation
from sau_net.training.targets import Cells, Crop

SQUEEZE = 1.15
LEAST_SEEN = 0.2  # of a cell beside a frame or a blob, for it to count


def within(factor: float, rng: np.random.Generator, size: int | None = None) -> np.ndarray:
    """Random factors between 1/`factor` and `factor`."""
    return np.asarray(factor ** rng.uniform(-1, 1, size), np.float32)


def spoil(crop: Crop, card: Card, changes: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """Show the crop as another day's lamp, stain, focus and camera might, with flaws drawn in.

    Returns (y, x): where the cells are no longer seen.
    """
    unimaged, hidden = np.isnan(crop.pixels[..., 0]), np.zeros(crop.pixels.shape[-3:-1], bool)
    if rng.random() < changes.empty:
        pixels, contrast = empty_field(crop.pixels.shape, card, rng), crop.contrast
        hidden[:] = True
    else:
        pixels, contrast = _relit(np.nan_to_num(crop.pixels), crop.contrast, changes, rng)
    chance = changes.flawed
    while rng.random() < chance:
        hidden |= draw_flaw(pixels, rng, crop.cell_px, contrast)
        chance = 0.25
    pixels[unimaged] = np.nan
    if 0.1 < hidden.mean() < 1 and card.preprocessing.contrast != "fixed" and rng.random() < 0.6:
        pixels = _in_own_units(pixels, card)  # so large a flaw moves the levels of a real image too
    crop.pixels = pixels
    if hidden.any():
        crop.cells = _still_seen(crop.cells, hidden, crop.cell_px)
    return hidden


def flipped_and_turned(arrays: list[np.ndarray], rng: np.random.Generator, rays: int = 0) -> list[np.ndarray]:
    """The same random flips and quarter turn for each (section 5.1.3). With `rays`, the last holds radii."""
    axes = arrays[0].ndim - 1
    flips = np.flatnonzero(rng.random(axes) < 0.5).tolist()
    swap = arrays[0].shape[-2] == arrays[0].shape[-3] and rng.random() < 0.5
    arrays = [
        array[tuple(slice(None, None, -1 if k in flips else 1) for k in range(axes))] for array in arrays
    ]
    if swap:
        arrays = [np.swapaxes(array, -3, -2) for array in arrays]
    if rays:
        ray = np.arange(rays)  # for each new ray, the old one that it was
        ray = (rays // 4 - ray) if swap else ray
        ray = -ray if 0 in flips else ray
        ray = (rays // 2 - ray) if 1 in flips else ray
        arrays[-1] = arrays[-1][..., [*(ray % rays), rays]]
    return arrays


def warped(arrays: list[np.ndarray], margin: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Turn pixels and density by any angle and squeeze them, keeping areas and so counts.

    The density's weight is cleared within `margin` values of any edge first: a real border does not look
    like one once it is turned. The other targets are not asked for.
    """
    from scipy.ndimage import minimum_filter

    pixels, density, *others = arrays
    density[..., -1] = minimum_filter(density[..., -1], 2 * margin + 1, mode="constant", axes=(-2, -1))
    angle, squeeze = rng.uniform(0, np.pi / 2), float(within(SQUEEZE, rng))
    linear = np.diag([squeeze, 1 / squeeze]) @ [
        [np.cos(angle), -np.sin(angle)],
        [np.sin(angle), np.cos(angle)],
    ]
    moved = []
    for array, method, beyond in (
        (pixels, cv2.INTER_CUBIC, cv2.BORDER_REFLECT),
        (density, cv2.INTER_LINEAR, 0),
    ):
        size = array.shape[-2:-4:-1]
        centre = (np.array(size) - 1) / 2
        matrix = np.column_stack([linear, centre - linear @ centre])
        planes = np.moveaxis(array, -1, 0)
        turned = [
            cv2.warpAffine(plane, matrix, size, flags=method, borderMode=beyond)
            for plane in planes.reshape(-1, *size[::-1])
        ]
        moved.append(np.moveaxis(np.reshape(turned, planes.shape), 0, -1))
    return [*moved, *map(np.zeros_like, others)]


def _relit(
    pixels: np.ndarray, contrast: float, changes: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    channels, plane = pixels.shape[-1], pixels.shape[-3:-1]
    if rng.random() < 0.2:
        pixels = _blur(pixels, rng.uniform(0, changes.blur_px))
    gain = within(changes.gain, rng)
    pixels, contrast = pixels * (gain * within(changes.colour, rng, channels)), contrast * float(gain)
    pixels += np.float32(
        changes.offset * contrast * (rng.standard_t(3) + 0.4 * rng.standard_normal(channels))
    )
    if rng.random() < 0.15:  # uneven light
        pixels += smooth_noise(plane, rng.uniform(60, 200), rng)[..., None] * (
            contrast * log_uniform(0.1, 2, rng)
        )
    if rng.random() < 0.15:  # faint mottling, which local contrast brings out where there are no cells
        pixels += smooth_noise(plane, log_uniform(3, 24, rng), rng)[..., None] * (
            contrast * log_uniform(0.01, 0.1, rng)
        )
    if rng.random() < 0.25:
        pixels += rng.uniform(0, changes.noise) * contrast * rng.standard_normal(pixels.shape, np.float32)
    return pixels, contrast


def empty_field(shape: Sequence[int], card: Card, rng: np.random.Generator) -> np.ndarray:
    """Camera noise, from a few stray counts to smooth grain, in the units that such an image would get."""
    channels = shape[-1] if rng.random() < 0.4 else 1
    light = 1 + smooth_noise(tuple(shape[-3:-1]), rng.uniform(80, 400), rng)[..., None] * log_uniform(
        0.002, 0.2, rng
    )
    level = log_uniform(0.01, 20 if rng.random() < 0.5 else 20000, rng)
    raw = rng.poisson(level * light.clip(0), (*shape[:-1], channels)).astype(np.float32)
    if len(shape) == 3 and channels in (1, 3) and rng.random() < 0.5:
        raw = _once_a_jpeg(raw if rng.random() < 0.3 else 0 * raw, np.sqrt(level), rng)
    else:
        raw = _blur(raw, rng.choice([0, 0, 1.2, 4]) * rng.random())
    return _in_own_units(np.broadcast_to(raw, shape), card)


def _once_a_jpeg(raw: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """JPEG's blocks are 8 pixels of the file, which the crop shows at another size."""
    zoom = log_uniform(0.3, 2, rng)
    height, width = (round(size / zoom) + 8 for size in raw.shape[:2])
    large = resize(raw, (height, width)) + rng.normal(0, noise, (height, width, raw.shape[-1]))
    large[0, 0] += noise * log_uniform(20, 250, rng)  # sets the exposure
    return resize(compressed(large, rng)[8:, 8:], raw.shape[:2])


def _in_own_units(pixels: np.ndarray, card: Card) -> np.ndarray:
    known = pixels[None] if card.preprocessing.contrast == "local" else np.nan_to_num(pixels[None])
    return in_units(pixels[None], measure_levels(known, card.preprocessing))[0].astype(np.float32)


def _still_seen(cells: Cells, hidden: np.ndarray, cell_px: float) -> Cells:
    """A cell that is partly hidden counts as a border cell does, with its dot on the part that shows."""
    reach = cells.radii if cells.radii.shape[1] else np.full((len(cells.points), 8), np.nan)
    edge = np.nan_to_num(reach, nan=cell_px / 2)[..., None] * ray_directions(reach.shape[1])
    spots = cells.points[:, None, -2:] + np.concatenate([0.4 * edge, 0.8 * edge], axis=1)
    at = np.clip(np.rint(spots).astype(int), 0, np.subtract(hidden.shape, 1))
    seen = ~hidden[at[..., 0], at[..., 1]]
    share = seen.mean(axis=1)
    points, radii, cut = cells.points.copy(), cells.radii.copy(), (share > 0) & (share < 1)
    points[cut, -2:] = (spots * seen[..., None]).sum(axis=1)[cut] / seen.sum(axis=1)[cut, None]
    radii[cut] = np.nan
    return replace(cells, points=points, radii=radii)[share >= LEAST_SEEN]


def _blur(pixels: np.ndarray, sigma_px: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(pixels, sigma_px, axes=(-3, -2)) if sigma_px > 0.2 else pixels
