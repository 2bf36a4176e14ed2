"""The pictures that the head learns from. The encoder's attention lets all of a picture sway each patch.

So each image is also shown beside bare dish and beside an image of another class. The head then learns to
go by what a patch itself shows.
"""

from typing import NamedTuple

import numpy as np

from cellcore.flaws import draw_flaw
from mil_net.resizing import resize
from mil_net.simulate import blank_fields
from mil_net.training.examples import Example
from mil_net.turning import HALF_TURN, turn

_FLAW_PX = 14  # text and bars are drawn as for cells of this width


class View(NamedTuple):
    pixels: np.ndarray  # (y, x, channel)
    covered: np.ndarray  # (y, x) bool


def plain(example: Example, view: int = 0) -> View:
    return View(turn(example.pixels, view), turn(example.sample.coverage.log_odds > 0, view))


def beside_dish(example: Example, rng: np.random.Generator) -> View:
    """The image's half turn, beside bare dish or a blank border, which may hold text or a scale bar."""
    pixels, covered = plain(example, HALF_TURN)
    extra = (rng.permutation([rng.uniform(0.15, 0.9), rng.choice([0, 0, 0.2])]) * covered.shape).astype(int)
    margins = [(before := int(side * rng.choice([0, 0.5, 1])), side - before) for side in extra.tolist()]
    darkest, brightest = np.quantile(pixels[::3, ::3], [0.01, 0.99], axis=(0, 1))
    dish = np.median(pixels[~covered], axis=0) if covered.mean() < 0.7 else brightest
    level = [dish, dish, dish, 1.3 * brightest, np.minimum(darkest, 0)][rng.integers(5)]
    contrast = float((brightest - darkest).mean())
    shape = (*np.add(covered.shape, extra), pixels.shape[-1])
    canvas = _flawed(rng.standard_normal(shape, np.float32) * rng.uniform(0, 0.02) * contrast, contrast, rng)
    canvas += level
    canvas[
        tuple(slice(before, before + side) for (before, _), side in zip(margins, covered.shape, strict=True))
    ] = pixels
    return View(canvas, np.pad(covered, margins))


def beside_other(example: Example, other: Example, rng: np.random.Generator) -> View:
    """The left half from a mirror image of `example`, and the right half from one of `other`."""
    left, right = (plain(one, int(rng.integers(4))) for one in (example, other))
    middle, brought = left.covered.shape[1] // 2, resize(right.pixels, left.covered.shape)
    # One exposure for both, as in a real field.
    brought = brought * (np.abs(left.pixels).mean() / (np.abs(brought).mean() + 1e-20))
    covered = resize(right.covered, left.covered.shape) > 0.5
    return View(
        np.hstack([left.pixels[:, :middle], brought[:, middle:]]),
        np.hstack([left.covered[:, :middle], covered[:, middle:]]),
    )


def blanks(shape: tuple[int, int], channels: int, seed: int) -> list[np.ndarray]:
    """Empty fields (y, x, channel), some with text, a frame or a rim."""
    rng = np.random.default_rng(seed)
    return [
        _flawed(field - field.mean(), 30, rng) + field.mean() for field in blank_fields(shape, channels, seed)
    ]


def _flawed(blank: np.ndarray, contrast: float, rng: np.random.Generator) -> np.ndarray:
    for _ in range(rng.integers(3) if contrast else 0):
        flawed = blank.copy()
        draw_flaw(flawed, rng, _FLAW_PX, contrast)
        blank = flawed.clip(-4 * contrast, 4 * contrast)
    return blank
