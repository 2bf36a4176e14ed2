"""How bright each cell is in a channel, and how bright its background."""

from typing import NamedTuple

import numpy as np

from sau_net.measure.blocks import Block, Samples

# The darkest fifth of a cell's surroundings is taken to be bare. In a normal distribution, these two
# quantiles lie 0.8 deviations apart, and the lower one 1.64 below the mean.
DARK_QUANTILES, DARK_DEVIATIONS, BARE_DEVIATIONS = (0.05, 0.2), 0.8, 5
FEWEST_FREE = 16


class Intensities(NamedTuple):
    """Of one channel, with a value for each cell. NaN where there was no pixel to measure."""

    mean: np.ndarray  # of all the cell's pixels, as they are
    intensity: np.ndarray  # the mean of its inner part, less the background
    ring: np.ndarray  # round the cell, less the background
    background: np.ndarray
    noise: np.ndarray  # the standard deviation of the background's pixels


def measure_intensities(block: Block, values: np.ndarray) -> Intensities:
    """values: one channel of the block's window."""
    flat = values.ravel()
    with np.errstate(invalid="ignore", divide="ignore"):
        background, noise = _background(flat, block.surroundings)
        mean = _whole_mean(block, flat)
        inner = _inner_mean(block, flat)
        inner = np.where(np.isnan(inner), mean, inner)  # a cell of a pixel or two has no inner part
        ring = _middle_mean(flat, block.ring)
    return Intensities(mean, inner - background, ring - background, background, noise)


def _whole_mean(block: Block, flat: np.ndarray) -> np.ndarray:
    first, length, _ = block.stretches
    if flat.dtype.kind == "f" and not (finite := np.isfinite(flat)).all():
        flat, length = np.where(finite, flat, 0), np.add.reduceat(finite, first, dtype=np.intp)
    return block.total(np.add.reduceat(flat, first, dtype=np.float64)) / block.total(length)


def _inner_mean(block: Block, flat: np.ndarray) -> np.ndarray:
    place, index = block.inner
    values = flat[index]
    if not (finite := np.isfinite(values)).all():
        place, values = place[finite], values[finite]
    return np.bincount(place, values, len(block.cells)) / np.bincount(place, minlength=len(block.cells))


def _middle_mean(flat: np.ndarray, samples: Samples) -> np.ndarray:
    """The mean of the middle half, which a neighbour that lights one side of a ring does not reach."""
    ordered, count = _ordered(flat[samples.at], samples.free)
    rank = np.arange(ordered.shape[1])
    return _mean_where(ordered, (rank >= count // 4) & (rank < count - count // 4))


def _background(flat: np.ndarray, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of the surroundings that are no brighter than their darkest part allows.

    That is all of them on a plain or mottled ground, and leaves out stained cytoplasm and bright debris.
    """
    crowded = samples.free.sum(axis=1, keepdims=True) < FEWEST_FREE
    ordered, count = _ordered(flat[samples.at], samples.free | (samples.imaged & crowded))
    low, high = (np.take_along_axis(ordered, (count * share).astype(int), 1) for share in DARK_QUANTILES)
    rounding = 0 if flat.dtype.kind == "f" else 0.5
    bare = ordered <= low + BARE_DEVIATIONS * np.maximum((high - low) / DARK_DEVIATIONS, rounding)
    mean = _mean_where(ordered, bare)
    return mean, np.maximum(np.sqrt(_mean_where(np.square(ordered - mean[:, None]), bare)), rounding)


def _ordered(values: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's usable values in order, then NaN; and their number, as (rows, 1)."""
    usable = usable & np.isfinite(values)
    ordered = np.where(usable, values.astype(np.float32, copy=False), np.float32(np.nan))
    ordered.sort(axis=1)
    return ordered, usable.sum(axis=1, keepdims=True)


def _mean_where(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return np.where(chosen, values, 0).sum(axis=1) / chosen.sum(axis=1, dtype=np.float32)
