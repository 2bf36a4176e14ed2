"""Changes to a piece that need its masks: crowding, staining and colour. Pixels are (y, x, channel)."""

import cv2
import numpy as np

from cellcore.flaws import log_uniform, smooth_noise
from experiments.starter.optics import blur, chromatin, each_cell

OVERLAP = 0.15  # the most that a pasted cell shares with others, as a part of the smaller one
# Optical densities in red, green and blue (Ruifrok and Johnston 2001).
HAEMATOXYLIN, EOSIN, DAB = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]], np.float32)
TINTS = np.array(
    [[0, 0, 1], [0, 0, 1], [0, 0.3, 1], [0, 1, 0], [1, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], np.float32
)


def crowded(pixels: np.ndarray, maps: list[np.ndarray], look: str, rng: np.random.Generator) -> np.ndarray:
    """Paste cells from the piece's mirror images into its gaps. `maps`, labels first, change in place."""
    source, sources = pixels, [part.copy() for part in maps]
    labels, ground = maps[0], _ground(pixels, maps[0])
    for axes in [(0,), (1,), (0, 1)][: rng.integers(1, 4)]:
        new, offset = np.flip(sources[0], axes), labels.max()
        both = (labels > 0) & (new > 0)
        smaller = np.minimum(np.bincount(labels.ravel())[labels[both]], np.bincount(new.ravel())[new[both]])
        added = (np.bincount(new[both], 1 / smaller, new.max() + 1) <= OVERLAP)[new] & (new > 0)
        others = blur((new > 0) & ~added, 1)
        share = np.clip(4 * blur(added, 1.5 if look == "fluorescent" else 2.5) - 6 * others, 0, 1)[..., None]
        mirrored = np.flip(source, axes)
        if look == "light":
            pixels = pixels + share * (mirrored - blur(mirrored, 30))
        else:
            pixels = pixels + share * (np.maximum if look == "fluorescent" else np.minimum)(
                mirrored - pixels, 0 * ground
            )
        free = added & (labels == 0)
        for part, old in zip(maps, sources, strict=True):
            part[free] = np.flip(old, axes)[free]
        labels[free] += offset
    return pixels


def fluorescent(
    pixels: np.ndarray, labels: np.ndarray, cell_px: float, nuclei: bool, rng: np.random.Generator
) -> np.ndarray:
    """With uneven or grainy staining, haze and another gamma; in colour, inverted, or as a chromogen."""
    plane, inside = pixels.mean(axis=-1), labels > 0
    signal = plane - _ground(plane[..., None], labels)
    signal /= max(float(np.median(signal[inside])), float(signal.std()) / 2, 1e-6)
    spread = cv2.dilate(labels.astype(np.float32), np.ones((5, 5))).astype(np.int32)
    owners, soft = np.where(inside, labels, spread), blur(spread > 0, 1)
    if rng.random() < 0.3:
        signal *= 1 + soft * (blur(each_cell(owners, rng.uniform(0.2, 0.7), rng), 0.8) - 1)
    if nuclei and rng.random() < 0.2:
        signal *= 1 + soft * (chromatin(inside, rng) - 1)
    if nuclei and rng.random() < 0.14:
        return _chromogen(signal.clip(0, 2.5), owners, cell_px, rng)
    if rng.random() < 0.25:  # thick or autofluorescent tissue: a glow with faint mottling that is no cell
        region = np.clip(0.6 + smooth_noise(plane.shape, rng.uniform(4, 10) * cell_px, rng), 0, 1)
        mottling = smooth_noise(plane.shape, rng.uniform(0.3, 1) * cell_px, rng)
        signal += region * (rng.uniform(0.1, 1.2) + rng.uniform(0, 0.1) * mottling)
    cytoplasm = _cytoplasm(inside, cell_px, rng)
    if nuclei and rng.random() < 0.12:
        signal += rng.uniform(0.05, 0.35) * cytoplasm
    if rng.random() < 0.2:  # a gamma that is straight near the ground, as a camera's is
        signal = (np.maximum(signal, -0.1) + 0.2) ** rng.uniform(0.5, 1.6) - 0.2
    if rng.random() < 0.1:
        signal = np.maximum(
            signal, np.quantile(signal[~inside], rng.uniform(0.3, 0.97)) if not inside.all() else 0
        )
    if (choice := rng.random()) < 0.06:
        return -signal[..., None]
    if choice > 0.2:
        return signal[..., None]
    tint = rng.integers(len(TINTS))
    coloured = signal[..., None] * TINTS[tint]
    if nuclei and tint < 3 and rng.random() < 0.7:  # blue nuclei, among other stains
        coloured += (
            (cytoplasm * (1 - rng.random() * soft))[..., None]
            * TINTS[rng.choice([3, 4, 7])]
            * log_uniform(0.3, 2, rng)
        )
        marked = (rng.random(owners.max() + 1) < rng.uniform(-0.5, 0.6))[owners] * soft * signal
        coloured += marked[..., None] * TINTS[rng.choice([3, 4])]
    return coloured


def restained(
    pixels: np.ndarray, labels: np.ndarray, cell_px: float, nuclei: bool, rng: np.random.Generator
) -> np.ndarray:
    """As another lab's dyes would colour it, or as an immunostain."""
    density = -np.log(np.clip(pixels, 4, 255) / 255) * np.ones(3, np.float32)
    if nuclei and rng.random() < 0.3:
        dark, soft = density[..., 0], blur(labels > 0, 1.2)
        signal = (
            dark / max(float(np.median(dark[labels > 0])), 0.1) * (soft + (1 - soft) * rng.uniform(0.2, 0.9))
        )
        return _chromogen(signal, labels, cell_px, rng)
    mixing = np.eye(3) + rng.normal(0, rng.uniform(0, 0.14 if nuclei else 0.3), (3, 3))
    pixels = 255 * np.exp(-(density * log_uniform(0.45, 1.5, rng)) @ mixing.astype(np.float32))
    return pixels.mean(axis=-1, keepdims=True) if rng.random() < 0.15 else pixels


def relit(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Transmitted light, through a colour or a grey camera, and sometimes with its contrast reversed."""
    if pixels.shape[-1] == 3 and rng.random() < 0.7:
        return pixels[..., rng.permutation(3)] * rng.uniform(0.6, 1, 3).astype(np.float32)
    grey = pixels.mean(axis=-1, keepdims=True) * (-1 if rng.random() < 0.12 else 1)
    return grey * rng.uniform(0.3, 1, 3).astype(np.float32) if rng.random() < 0.15 else grey


def _chromogen(
    signal: np.ndarray, owners: np.ndarray, cell_px: float, rng: np.random.Generator
) -> np.ndarray:
    """Nuclei in haematoxylin, some of them brown, on tissue that is pink, pale blue or brown."""
    brown = blur((rng.random(owners.max() + 1) < rng.uniform(-0.3, 0.9))[owners] & (owners > 0), 0.8)
    blue, dab, eosin = (
        stain + rng.normal(0, 0.07, 3).astype(np.float32) for stain in (HAEMATOXYLIN, DAB, EOSIN)
    )
    strength = each_cell(owners, 0.35, rng) * log_uniform(0.7, 2.4, rng)
    density = (signal * (1 - 0.7 * brown) * (depth := log_uniform(0.3, 1.3, rng)))[..., None] * blue
    density += (signal * brown * strength)[..., None] * dab
    height, width = signal.shape
    stretch = int(rng.integers(1, 7))
    fibres = cv2.resize(
        smooth_noise((height, width // stretch + 1), rng.uniform(0.1, 0.4) * cell_px + 1, rng),
        (width, height),
    )
    tissue = np.clip(1 + smooth_noise(signal.shape, 2 * cell_px + 1, rng), 0, 1) * np.exp(
        rng.uniform(0.1, 0.45) * fibres
    )
    counterstain = [
        eosin * rng.uniform(0.1, 0.7) + blue * 0.12 * depth,
        blue * depth * rng.uniform(0.05, 0.3),
        dab * rng.uniform(0.05, 0.4),
    ]
    density += (tissue * (1 - 0.7 * blur(owners > 0, 1)))[..., None] * counterstain[
        rng.choice(3, p=[0.35, 0.45, 0.2])
    ]
    return (rng.uniform(200, 250) * np.exp(-density)).astype(np.float32)


def _cytoplasm(inside: np.ndarray, cell_px: float, rng: np.random.Generator) -> np.ndarray:
    near = blur(inside, min(0.6 * cell_px, 16)) * np.exp(0.7 * smooth_noise(inside.shape, cell_px + 1, rng))
    return np.tanh(8 * np.maximum(near - 0.04, 0)) * np.exp(
        0.25 * smooth_noise(inside.shape, rng.uniform(2, 8), rng)
    )


def _ground(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    outside = pixels[::3, ::3][labels[::3, ::3] == 0]
    return np.median(outside, axis=0) if len(outside) else pixels.min(axis=(0, 1))
