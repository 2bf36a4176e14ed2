"""Choosing the intensity from which a cell counts as positive."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

Basis = Literal["given", "controls", "valley", "negatives", "all positive"]

# Intensities are compared as asinh(intensity / noise), as in cytometry: evenly within the noise, and by
# their ratios above it. These are in that unit.
BIN, SMOOTHING = 0.05, 0.25  # peaks that differ less than about twofold, as fields do, run into one

DEEP = 0.5  # a valley is at most this share of the lower peak beside it
TELLING = 0.5  # and parts the cells at least this well, compared with the best cut anywhere
DEVIATIONS = 4  # how far the negative cells reach above their middle
VISIBLE = 2  # times the noise
UNSTAINED = 0.2  # of a stained cell's intensity
MANY = 0.1  # of the cells: fewer may be unstained only because they are no cells at all


@dataclass(frozen=True)
class Level:
    """A cell is positive if its intensity above the background is at least `value`."""

    value: float
    basis: Basis
    two_groups: bool  # whether the cells fall into a dim and a bright group, with few in between


def find_level(
    intensities: np.ndarray, noise: float, plain: float, controls: np.ndarray | None = None
) -> Level | None:
    """None if no cell was measured.

    Below `noise` a cell cannot be told from the background, and above `plain` it is plainly stained.
    `controls` are the intensities of cells that are known to be negative.
    """
    values = np.sort(intensities[np.isfinite(intensities)]).astype(float)
    if not values.size:
        return None
    noise = max(noise, np.abs(values).max() / 1e4) or 1  # drawn images have none
    scaled = np.arcsinh(values / noise)
    places, heights = _smooth_histogram(scaled)
    valley = _valley(scaled, places, heights)

    def level(value: float, basis: Basis) -> Level:
        return Level(float(f"{value:.3g}"), basis, valley is not None)  # so that it can be typed again

    if controls is not None and (known := np.sort(controls[np.isfinite(controls)])).size:
        return level(max(_reach(known.astype(float), float(np.median(known))), noise), "controls")
    if valley is not None:
        return level(noise * math.sinh(valley), "valley")

    peaks = _peaks(heights)
    middle = noise * math.sinh(places[peaks[heights[peaks] >= heights.max() / 4][0]])
    if _are_stained(values, middle, noise, plain):
        return level(max(middle * UNSTAINED, noise), "all positive")
    return level(max(_reach(values, middle), noise), "negatives")


def _smooth_histogram(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places, and about how many cells lie near each."""
    reach = round(5 * SMOOTHING / BIN)
    bins = np.rint(scaled / BIN).astype(int)
    heights = np.convolve(np.bincount(bins - bins[0]), np.exp(-0.5 * np.linspace(-5, 5, 2 * reach + 1) ** 2))
    return (np.arange(len(heights)) + bins[0] - reach) * BIN, heights


def _peaks(heights: np.ndarray) -> np.ndarray:
    return 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))


def _valley(scaled: np.ndarray, places: np.ndarray, heights: np.ndarray) -> float | None:
    """The deepest place of the valley that best parts two groups, if there is one."""
    below = np.searchsorted(scaled, places)
    sums = np.concatenate([[0], np.cumsum(scaled - scaled.mean())])[below]
    parting = sums**2 / np.maximum(below * (len(scaled) - below), 1)  # the variance between the groups (Otsu)

    peaks, valleys = _peaks(heights), []
    for left, right in pairwise(peaks):
        between = heights[left:right]
        floor = left + np.flatnonzero(between <= between.min() + 0.01)
        at = floor[len(floor) // 2]
        depth, rim = heights[at], min(heights[:at].max(), heights[at:].max())
        is_real = rim - depth > 2 * math.sqrt(rim + depth) or depth < 0.05  # beyond chance, or quite empty
        if places[at] > 0 and depth <= DEEP * rim and is_real and parting[at] >= TELLING * parting.max():
            valleys.append(at)
    return float(places[max(valleys, key=parting.__getitem__)]) if valleys else None


def _are_stained(values: np.ndarray, middle: float, noise: float, plain: float) -> bool:
    """Whether the one group of sorted values round `middle` is the positive cells, not the negative ones.

    No tail of brighter cells may leave it. Then being plainly bright proves it, and so do many far dimmer
    cells, or enough of both.
    """
    if middle < VISIBLE * noise:
        return False
    group = values[np.searchsorted(values, middle * UNSTAINED) :]
    dim, median, bright = np.log(np.quantile(group, [0.05, 0.5, 0.95]))
    has_tail = bright + dim - 2 * median > (bright - dim) * (0.1 + 2 / math.sqrt(len(group)))  # beyond chance
    unstained = 1 - len(group) / len(values)
    return not has_tail and middle / plain + unstained / MANY >= 1


def _reach(values: np.ndarray, middle: float) -> float:
    """Where the group of sorted values round `middle` ends. What lies beyond does not widen it."""
    lower = values[: max(np.searchsorted(values, middle, "right"), 1)]
    deviation = 1.4826 * abs(middle - float(np.median(lower)))
    for _ in range(5):
        group = values[: max(np.searchsorted(values, middle + 2.5 * deviation, "right"), 1)]
        middle = float(np.median(group))
        deviation = 1.4826 * float(np.median(np.abs(group - middle)))
    # Fields with a rougher ground scatter further than the deviation says, as far below as above.
    return middle + max(DEVIATIONS * deviation, middle - float(np.quantile(lower, 0.01)))
