"""Training pieces: cut from the fields at any magnification, varied, and seen through another camera."""

from collections.abc import Sequence

import cv2
import numpy as np

import sau_net
from cellcore.flaws import compressed, log_uniform
from experiments.starter import appearance
from experiments.starter.data import Field
from experiments.starter.optics import blur

FINE = 2  # pieces are varied at this many times the model's scale
COUNTED = 1.55  # cells are counted from 1/COUNTED to COUNTED times the model's size
SURVEYED_PX = (1.5, 48)
MOST_ENLARGED = 2.4  # or blur would tell the surveyor that cells are large
LEAST_SEEN = {"nuclei": 0.09, "cells": 0.3}  # of a cell that the border cuts, for it to count
NUCLEI_IN_CELLS = 0.06  # weight of the nuclei's sets in the training of `cells`


def training_pieces(
    fields: Sequence[Field], model: str, recipe: sau_net.Recipe, diameter_px: float, number: int, seed: int
) -> list[sau_net.Piece]:
    """For `nuclei`, `cells` or the `surveyor`. Within a set's share, crowded fields come more often."""
    rng, chances = np.random.default_rng(seed), np.sqrt([field.count + 4 for field in fields])
    keys = np.array([f"{field.set.model} {field.set.folder}" for field in fields])
    for key in set(keys):
        own = fields[int(np.argmax(keys == key))].set
        weight = (
            1
            if model in (own.model, "surveyor")
            else NUCLEI_IN_CELLS * (model == "cells" and own.look == "fluorescent")
        )
        chances[keys == key] *= weight * own.share / chances[keys == key].sum()
    chosen = rng.choice(len(fields), number, p=chances / chances.sum())
    if model == "surveyor":
        return [_surveyed_piece(fields[k], recipe.crop, rng) for k in chosen]
    return [_counted_piece(fields[k], model, recipe, diameter_px, rng) for k in chosen]


def _counted_piece(
    field: Field, model: str, recipe: sau_net.Recipe, wanted_px: float, rng: np.random.Generator
) -> sau_net.Piece:
    size_px = wanted_px * COUNTED ** rng.triangular(-1, 0, 1)
    pixels, labels, depth, shown = _varied(field, FINE * size_px, FINE * recipe.crop, rng)
    pixels = _photographed(
        pixels, labels > 0, FINE * size_px, field.set.look, spoilt=0.14 * (model == "nuclei"), rng=rng
    )[0]
    points, radii = _cells(labels, depth, shown, LEAST_SEEN[model], recipe.architecture.rays, FINE * size_px)
    return sau_net.Piece(
        pixels=_stored(pixels),
        diameter_px=size_px,
        points=(points + 0.5) / FINE - 0.5,
        radii=radii / FINE if field.outlined else radii * np.nan,
        margin_px=0 if field.outlined else 4,
        covered=_covered(labels),
    )


def _surveyed_piece(field: Field, side: int, rng: np.random.Generator) -> sau_net.Piece:
    size_px = log_uniform(SURVEYED_PX[0], min(SURVEYED_PX[1], MOST_ENLARGED * field.diameter_px), rng)
    # Small cells are varied at a size that shows them, in a part of the piece.
    shrink = max(round(6 / size_px), 1)
    cell_px = FINE * size_px * shrink
    pixels, labels, *_ = _varied(field, cell_px, FINE * side * min(shrink, 2), rng)
    pixels, condition = _photographed(
        pixels, labels > 0, cell_px, field.set.look, spoilt=0.8 * (3.5 < size_px < 28), rng=rng
    )
    size = [max(length // shrink, 4) for length in pixels.shape[1::-1]]
    pixels, covered = (cv2.resize(a, size, interpolation=cv2.INTER_AREA) for a in (pixels, _covered(labels)))
    # A piece's own extent must not tell the size of its cells.
    height, width = (side, side) if rng.random() < 0.8 else rng.integers(32, side, 2)
    if rng.random() < 0.5:  # nor may its mirror images
        height, width = np.minimum((height, width), np.maximum(covered.shape, 24))
    room = [(0, side), (0, side)]
    pixels = np.pad(np.atleast_3d(pixels), [*room, (0, 0)], "symmetric")[:height, :width]
    glowing = (
        field.set.look == "fluorescent" and field.set.model == "cells" and field.group in ("round", "yeast")
    )
    return sau_net.Piece(
        pixels=_stored(pixels),
        diameter_px=size_px,
        points=np.empty((0, 2)),
        radii=np.empty((0, 0)),
        covered=np.pad(covered, room, "symmetric")[:height, :width].copy(),
        condition=condition,
        kind=None if glowing else field.set.model,  # either model counts round, glowing cells
    )


def _varied(field: Field, cell_px: float, side: int, rng: np.random.Generator) -> list[np.ndarray]:
    """As `_cut`, perhaps more crowded, and in other colours."""
    pixels, labels, depth, shown = _cut(field, cell_px / field.diameter_px, side, rng)
    look, nuclei = field.set.look, field.set.model == "nuclei"
    if labels.any():
        if field.outlined and field.set.folder != "simulated" and rng.random() < (0.2 if nuclei else 0.5):
            pixels = appearance.crowded(pixels, [labels, depth, shown], look, rng)
        if look != "light":
            vary = appearance.fluorescent if look == "fluorescent" else appearance.restained
            pixels = vary(pixels, labels, cell_px, nuclei, rng)
    if look == "light" and not nuclei:
        pixels = appearance.relit(pixels, rng)
    return [pixels.astype(np.float32), labels, depth, shown]


def _covered(labels: np.ndarray) -> np.ndarray:
    return cv2.resize(
        (labels > 0) * np.uint8(255), None, fx=1 / FINE, fy=1 / FINE, interpolation=cv2.INTER_AREA
    )


def _cut(field: Field, zoom: float, side: int, rng: np.random.Generator) -> list[np.ndarray]:
    """A square, perhaps turned and stretched: pixels, labels, depth, and a pixel's share of its cell."""
    linear = np.eye(2)
    if rng.random() < 0.5 and side / zoom * 1.7 < min(field.labels.shape):
        angle, stretch = rng.uniform(0, np.pi), rng.uniform(1, 1.2)
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [
            stretch,
            1 / stretch,
        ]
    size = np.minimum(side, np.maximum(np.multiply(field.labels.shape[::-1], zoom) // FINE, 2) * FINE).astype(
        int
    )
    reach = np.minimum(np.abs(linear) @ size / zoom / 2, np.divide(field.labels.shape[::-1], 2))
    centre = rng.uniform(reach, np.maximum(field.labels.shape[::-1] - reach, reach))
    if field.count and rng.random() < 0.5:  # sparse fields would rarely show a cell
        places = np.argwhere(field.labels[::4, ::4])
        near = 4 * rng.choice(places)[::-1] + rng.uniform(-0.8, 0.8, 2) * reach if len(places) else centre
        centre = np.clip(near, reach, np.maximum(field.labels.shape[::-1] - reach, reach))

    def warp(values: np.ndarray, method: int, finer: int = 1) -> np.ndarray:
        step = linear / zoom / finer
        matrix = np.column_stack([step, centre - 0.5 - step @ (finer * size - 1) / 2])
        flags = method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            values.astype(np.float32),
            matrix,
            (finer * size).tolist(),
            flags=flags,
            borderMode=cv2.BORDER_REFLECT,
        )

    pixels = warp(field.pixels, cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_LINEAR, max(round(1 / zoom), 1))
    pixels = cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA).reshape(*size[::-1], -1)
    labels = warp(field.labels, cv2.INTER_NEAREST).astype(np.int32)
    # A cell that the field's own border cuts has lost area already.
    whole = np.maximum(field.areas, np.pi / 4 * field.diameter_px**2 * 0.6) * zoom**2
    return [pixels, labels, warp(field.depth, cv2.INTER_NEAREST), (1 / whole[labels]).astype(np.float32)]


def _cells(
    labels: np.ndarray, depth: np.ndarray, shown: np.ndarray, least: float, rays: int, cell_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each cell's body, and the distances from there to its edge."""
    y, x = np.nonzero(labels)
    owner, weight = labels[y, x], depth[y, x] ** 2 + 1e-3
    rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    share = np.bincount(owner, shown[y, x], 1)
    kept = np.flatnonzero(share > np.where(np.isin(np.arange(len(share)), rim), least, 0.05))
    points = (
        np.stack([np.bincount(owner, weight * at, 1)[kept] for at in (y, x)], 1)
        / np.bincount(owner, weight, 1)[kept, None]
    )
    angles, steps = np.arange(rays) * 2 * np.pi / rays, np.arange(0.5, min(2.2 * cell_px, 70))
    offsets = np.stack([np.sin(angles), np.cos(angles)], axis=1)[:, None] * steps[:, None]
    at = np.clip(np.rint(points[:, None, None] + offsets).astype(np.int32) + 1, 0, np.add(labels.shape, 1))
    inside = np.pad(labels, 1)[at[..., 0], at[..., 1]] == kept[:, None, None]
    # A polygon through points on a circle is smaller than the circle.
    widening = np.sqrt(2 * np.pi / rays / np.sin(2 * np.pi / rays))
    return points, (np.cumprod(inside, axis=-1).sum(axis=-1) * widening).astype(np.float32)


def _photographed(
    pixels: np.ndarray,
    inside: np.ndarray,
    cell_px: float,
    look: str,
    *,
    spoilt: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, str | None]:
    """At the model's scale, through optics and a camera that may be poor; and the name of what is wrong."""
    condition: str | None = "fine"
    ground = np.median(pixels[::4, ::4], axis=(0, 1))
    contrast = float(np.abs(pixels[inside] - ground).mean()) if inside.any() else float(pixels.std())
    choice, noise = rng.random() if inside.any() and rng.random() < spoilt else 1, 0.0
    if choice < 0.21:
        pixels, condition = (
            blur(pixels, rng.uniform(0.2, 0.45) * cell_px * (0.7 if look == "light" else 1)),
            "blurred",
        )
        noise = log_uniform(0.002, 0.05, rng)
    elif choice < 0.29:
        noise, condition = (
            log_uniform(1.0, 2.8, rng) * cell_px / 24 * (1.5 if look == "light" else 1),
            "noisy",
        )
    elif choice < 0.4 and look == "fluorescent" and pixels[inside].mean() > ground.mean():
        level = log_uniform(0.08, 1.2, rng)
        pixels = np.minimum(blur(pixels, 0.06 * cell_px * (level < 0.3)), ground + level * contrast)
        condition = "saturated" if level < 0.2 else None if level < 0.35 else "fine"
    else:
        pixels = (
            blur(pixels, rng.uniform(0, 0.05 if look == "light" else 0.11) * cell_px)
            if rng.random() < 0.2
            else pixels
        )
        noise = log_uniform(0.02, 0.6, rng) * min(cell_px / 24, 1.5) if rng.random() < 0.35 else 0
    height, width, channels = pixels.shape
    # A camera that gives a cell few pixels: its noise and blocks are enlarged with the cell.
    coarser = max(cell_px / log_uniform(5.5, 20, rng), 1) if rng.random() < 0.22 and cell_px < 40 else 1
    size = (max(round(width / coarser), 2), max(round(height / coarser), 2))
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).reshape(*size[::-1], channels)
    if noise:
        pixels = pixels + noise / coarser * contrast * rng.standard_normal(pixels.shape, np.float32)
    if (choice := rng.random()) < 0.15:
        pixels = compressed(pixels, rng)
    elif choice < 0.25 and contrast:
        pixels = np.round(pixels / (step := contrast / log_uniform(5, 60, rng))) * step
    method = cv2.INTER_AREA if coarser < FINE else cv2.INTER_LINEAR
    small = cv2.resize(pixels.astype(np.float32), (width // FINE, height // FINE), interpolation=method)
    return small.reshape(height // FINE, width // FINE, channels), condition


def _stored(pixels: np.ndarray) -> np.ndarray:
    """In half the memory."""
    return np.round((pixels - pixels.min()) * (65535 / (np.ptp(pixels) or 1))).astype(np.uint16)
