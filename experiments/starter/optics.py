"""Simulated cells as microscopes show them. Real images of crowded, unstained cells are scarce."""

import cv2
import numpy as np

from cellcore.flaws import log_uniform, smooth_noise
from experiments.starter.data import Field, Set, depth_of, most_by_label
from experiments.starter.layouts import DIAMETER, Layout, lay_out

KINDS = {
    "nuclei": {"nuclei": 1.0},
    "cells": {"spread": 0.3, "sheet": 0.3, "round": 0.17, "rods": 0.16, "yeast": 0.07},
}
SHARES = {"nuclei": 0.22, "cells": 0.55}  # of a model's training pieces


def simulated_fields(model: str, layouts: int, seed: int) -> list[Field]:
    rng, fields = np.random.default_rng([seed, len(model)]), []
    for index, kind in enumerate(rng.choice(list(KINDS[model]), layouts, p=list(KINDS[model].values()))):
        layout = lay_out(str(kind), rng)
        for _ in range(2):
            pixels, look = _nuclei(layout, rng) if model == "nuclei" else _cells(layout, rng)
            described = Set("simulated", model, look, SHARES[model])
            fields.append(
                Field(described, f"{kind} {index}", str(kind), pixels.astype(np.float32), layout.labels)
            )
    return fields


def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane.astype(np.float32, copy=False), (0, 0), max(sigma, 0.1)).reshape(
        plane.shape
    )


def each_cell(labels: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """(y, x): a random factor for each cell."""
    return np.exp(spread * rng.standard_normal(labels.max() + 1, np.float32).clip(-2, 2))[labels]


def spots(where: np.ndarray, per_cell: float, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Dots of height about 1, as many as `per_cell` in each cell's area of `where`."""
    seeds = rng.random(where.shape, np.float32) < where * per_cell / (np.pi / 4 * DIAMETER**2)
    return np.minimum(blur(seeds * rng.uniform(0.5, 1.3, where.shape), sigma) * (2 * np.pi * sigma**2), 1.3)


def chromatin(inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A factor about 1: grain, bright foci and dark nucleoli."""
    grain = log_uniform(0.03, 0.5, rng) * smooth_noise(inside.shape, log_uniform(1.8, 7, rng), rng)
    if rng.random() < 0.35:
        grain = grain + log_uniform(0.3, 1.3, rng) * spots(
            inside, rng.uniform(3, 18), rng.uniform(0.8, 1.7), rng
        )
    if rng.random() < 0.4:
        grain = grain - rng.uniform(0.3, 1.2) * spots(inside, rng.uniform(1, 4), rng.uniform(1.3, 2.8), rng)
    return np.exp(grain)


def _relative_depth(labels: np.ndarray) -> np.ndarray:
    depth = depth_of(labels)
    return depth / np.maximum(most_by_label(depth, labels), 1)[labels]


def _nuclei(layout: Layout, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    labels = layout.labels
    depth, inside = _relative_depth(labels), labels > 0
    dome = np.sqrt(1 - (1 - depth) ** 2) ** rng.uniform(0.1, 1.2)
    if rng.random() < 0.2:  # a bright rim, as of lamin or of pale, open chromatin
        dome = rng.uniform(0.2, 0.8) * dome + np.exp(-((depth / rng.uniform(0.2, 0.4)) ** 2)) * inside
    light = blur(
        dome * each_cell(labels, rng.uniform(0.05, 0.7), rng) * chromatin(inside, rng), rng.uniform(0.5, 1.6)
    )
    light += rng.uniform(0, 0.6) * blur(light, rng.uniform(3, 12))
    light += spots(~inside, log_uniform(0.002, 0.2, rng), rng.uniform(0.7, 1.6), rng)
    return _photographed(light + 0.2, log_uniform(0.01, 0.2, rng), rng), "fluorescent"


def _cells(layout: Layout, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    labels, kind = layout.labels, layout.kind
    thickness, nucleus = _optical_thickness(layout, rng)
    chances = {
        "spread": (36, 30, 14, 14, 1, 5),
        "sheet": (28, 30, 12, 8, 18, 4),
        "round": (20, 28, 10, 10, 26, 6),
    }
    weights = np.array(chances.get(kind, (50, 25, 7, 10, 3, 5) if kind == "rods" else (20, 50, 15, 5, 5, 5)))
    method = rng.choice(
        ["phase", "bright", "relief", "filled", "membrane", "dyed"], p=weights / weights.sum()
    )
    if method == "membrane":
        return _photographed(_membranes(labels, rng) + 0.2, log_uniform(0.02, 0.25, rng), rng), "fluorescent"
    if method in ("filled", "dyed"):
        light = (thickness.clip(0) ** rng.uniform(0.5, 1)) * each_cell(labels, rng.uniform(0, 0.45), rng)
        light = blur(light * (1 + rng.uniform(-0.6, 1) * nucleus), rng.uniform(0.4, 1.3))
        light = light / (np.quantile(light[labels > 0], 0.8) if labels.any() else 1)
        if method == "dyed":
            return 230 * np.exp(-_photographed(light, 0.04, rng) * rng.uniform(0.1, 0.9, 3)), "stained"
        return _photographed(light + 0.2, log_uniform(0.01, 0.15, rng), rng), "fluorescent"
    dirt = spots(labels == 0, log_uniform(0.003, 0.7, rng), rng.uniform(0.5, 1.5), rng) * rng.uniform(
        0.1, 0.8
    )
    thickness = blur(thickness + dirt, rng.uniform(0.3, 0.9))
    picture = {"phase": _phase_contrast, "bright": _bright_field, "relief": _relief}[method](thickness, rng)
    picture = (picture - np.median(picture)) / (np.std(picture[labels > 0]) if labels.any() else 1)
    # Dust far out of focus, on the lid or the camera.
    dust = spots(np.ones_like(picture), log_uniform(0.001, 0.03, rng), sigma := rng.uniform(2, 7), rng)
    picture += rng.uniform(0, 2.5) * (1.3 * blur(dust, sigma) - dust)
    picture += smooth_noise(picture.shape, log_uniform(20, 200, rng), rng) * log_uniform(0.03, 0.5, rng)
    return _photographed(picture + 30, log_uniform(0.04, 0.6, rng), rng), "light"


def _optical_thickness(layout: Layout, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Of a body, its nucleus, nucleoli and granules; and the nucleus alone."""
    labels, inside = layout.labels, layout.labels > 0
    depth = _relative_depth(labels)
    dome = np.sqrt(1 - (1 - depth) ** 2)
    if layout.kind in ("rods", "yeast"):
        vacuoles = spots(depth > 0.4, 2.5, 2.5, rng) * rng.uniform(0, 0.4) * (layout.kind == "yeast")
        grain = 1 + log_uniform(0.01, 0.07, rng) * smooth_noise(labels.shape, 3.5, rng)
        return (dome - vacuoles) * grain * each_cell(labels, 0.08, rng), np.zeros_like(dome)
    nucleus, size = np.zeros(labels.shape, np.uint8), rng.uniform(0.18, 0.33)
    for centre, angle, width, length in zip(
        layout.centres, layout.angles, layout.widths, layout.lengths, strict=True
    ):
        across = size * np.sqrt(width * length) * (width / length) ** 0.25
        box = (
            (centre[::-1] + rng.normal(0, 1.2, 2)).tolist(),
            (2 * across * (length / width) ** 0.5, 2 * across),
            np.degrees(angle),
        )
        cv2.ellipse(nucleus, box, 1, cv2.FILLED)
    core = blur(nucleus * (depth > 0.15), 0.7)
    near = blur(core, rng.uniform(2.5, 5))
    if layout.kind == "round":
        body = dome
    else:  # thin at the edge and thick round the nucleus, with junctions that may barely show
        whole, junction = np.minimum(depth_of(inside.astype(np.int32)) / 5, 1), rng.uniform(0.15, 1)
        body = junction * dome ** rng.uniform(0.6, 2.5) + (1 - junction) * whole + rng.uniform(0, 1.2) * near
        body = (body + rng.uniform(0, 0.25)) * inside
    granules = (
        smooth_noise(labels.shape, rng.uniform(1.4, 3.5), rng) * (0.3 + near) * inside * (1 - 0.75 * core)
    )
    inner = rng.uniform(-0.35, 0.2) * core + rng.uniform(0, 0.8) * spots(
        core > 0.9, rng.uniform(6, 16), rng.uniform(0.7, 1.3), rng
    )
    inner += log_uniform(0.04, 0.45, rng) * granules + rng.uniform(-0.3, 0.4) * spots(
        inside * (1 - core), log_uniform(0.3, 8, rng), 0.8, rng
    )
    inner += rng.uniform(0, 0.2) * body * smooth_noise(labels.shape, rng.uniform(4, 9), rng)
    thickness = body * each_cell(labels, rng.uniform(0.05, 0.3), rng) + inner
    rounded = (rng.random(labels.max() + 1) < rng.uniform(-0.05, 0.12))[labels] & inside  # in mitosis
    ball = np.sqrt(np.maximum(1 - ((1 - depth) / 0.75) ** 2, 0))
    return np.where(rounded, 3 * ball + 0.2 + inner, thickness).astype(np.float32), core


def _phase_contrast(thickness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Zernike's: the ring dims and shifts the coarse part of the wave, which gives halos and shade-off."""
    wave = np.exp(1j * thickness * log_uniform(0.25, 1.8, rng))
    halo = log_uniform(1.3, 10, rng)
    direct = blur(wave.real, halo) + 1j * blur(wave.imag, halo)
    picture = (
        np.abs(wave - direct + direct * rng.uniform(0.3, 0.7) * np.exp(-1j * rng.uniform(1.2, 1.9))) ** 2
    )
    return blur(picture, rng.uniform(0.3, 0.9))


def _bright_field(thickness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Out of focus, a cell is a weak lens; steep places also scatter light out of the objective."""
    soft = blur(thickness, sigma := log_uniform(0.5, 2.2, rng))
    lens = soft - blur(soft, 1.3 * sigma)
    lens /= lens.std() + 1e-6
    slope = np.hypot(*np.gradient(blur(thickness, 0.7)))
    focus = rng.choice([-1, 1]) * rng.uniform(0.2, 1) + rng.uniform(0, 0.3) * smooth_noise(
        soft.shape, 100, rng
    )
    shadow = (
        rng.uniform(0, 0.8) * slope / (slope.std() + 1e-6) + rng.uniform(0, 0.6) * rng.random() * thickness
    )
    return (
        3 * np.tanh(focus * lens / 3) - shadow + rng.uniform(0, 0.5) * rng.random() * _relief(thickness, rng)
    )


def _relief(thickness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Differential interference contrast, or oblique light."""
    angle, (down, right) = rng.uniform(0, 2 * np.pi), np.gradient(blur(thickness, rng.uniform(0.3, 1.1)))
    slope = float(np.sin(angle)) * down + float(np.cos(angle)) * right
    return 3 * np.tanh(slope / (3 * slope.std() + 1e-6))


def _membranes(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rim = np.exp(-((depth_of(labels) / rng.uniform(1, 4.5)) ** 2)) + rng.uniform(0, 0.45)
    patchy = np.exp(rng.uniform(0.1, 0.5) * smooth_noise(labels.shape, rng.uniform(5, 16), rng))
    light = blur(
        rim * (labels > 0) * patchy * each_cell(labels, rng.uniform(0.05, 0.55), rng), rng.uniform(0.7, 2.2)
    )
    return light + rng.uniform(0, 0.12) * np.abs(smooth_noise(labels.shape, rng.uniform(6, 25), rng))


def _photographed(light: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """(y, x, 1), with a camera's noise, which grows with the light."""
    shot = np.sqrt(np.maximum(light / np.median(light).clip(0.2), 0.2)) ** rng.random()
    return (light + noise * shot * rng.standard_normal(light.shape, np.float32))[..., None]
