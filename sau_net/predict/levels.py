"""Intensity levels: the background and the contrast by which an image is normalised.

Each function takes `ops`, which is NumPy or `keras.ops`, so that one piece of code serves training,
counting and the exported graphs. Saved models depend on these numbers: a change needs a new model format.
"""

from typing import Any

import numpy as np

Tensor = Any

LAG = 4  # contrast is measured between 2×2 blocks this far apart: about a cell, and blind to uneven light
UNIT_GRAIN = 0.717  # the mean size of a unit Gaussian, without its largest twentieth
DETECTION = 4  # a difference of this many noise deviations is structure
NOISE_FLOOR = 8  # contrast is at least this many noise deviations, so that an empty field stays flat
LIGHT_RANGE = 5  # and the image's dark and bright tenths are at most this many contrasts apart
CLIP = 8  # in contrasts; bounds what a hot pixel can do


def measure_levels(images: Tensor, ops: Any = np, *, light: bool = False) -> Tensor:
    """images: (batch, [z,] y, x, channel) float32 → (batch, 2, channel): background, then contrast.

    Both follow any change of gain and offset. Contrast is the size of the differences that stand out from
    the noise, so it does not depend on how many cells there are. Channels share it, which keeps their ratio.
    Background is the median or, on a `light` ground, the bright tenth: there the median flips between
    glass and tissue with the share of each.
    """
    batch, channels = ops.shape(images)[0], images.shape[-1]
    coarse = ops.reshape(images[..., ::2, ::2, :], (batch, -1, channels))
    coarse = ops.sort(ops.transpose(coarse, (0, 2, 1)), axis=-1)
    dark, median, bright = _band_means(
        coarse, ops.ones_like(coarse), [(0.05, 0.15), (0.45, 0.55), (0.85, 0.95)], ops
    )
    background = bright if light else median

    a, b = images[..., :-1:2, :-1:2, :], images[..., :-1:2, 1::2, :]
    c, d = images[..., 1::2, :-1:2, :], images[..., 1::2, 1::2, :]
    grain = _sorted_sizes((a - b - c + d) / 2, ops)
    noise = _band_means(grain, ops.ones_like(grain), [(0, 0.95)], ops)[0] / UNIT_GRAIN

    # The middle two of each four pixels: a hot pixel is never one of them.
    upper = ops.minimum(ops.maximum(a, b), ops.maximum(c, d))
    lower = ops.maximum(ops.minimum(a, b), ops.minimum(c, d))
    blocks = (upper + lower) / 2
    steps = _sorted_sizes(blocks[..., LAG:, :] - blocks[..., :-LAG, :], ops)
    weights = ops.sqrt(ops.maximum(steps - DETECTION * noise[:, None], 0))
    (contrast,) = _band_means(steps, weights, [(0.5, 0.85)], ops)

    uneven_light = ops.max((bright - dark) / LIGHT_RANGE + 1e-4 * ops.abs(background), axis=-1) + 1e-30
    contrast = ops.maximum(contrast, ops.maximum(NOISE_FLOOR * noise, uneven_light))
    return ops.stack([background, contrast[:, None] * ops.ones_like(background)], axis=1)


def has_light_ground(pixels: np.ndarray) -> bool:
    """Whether an image has a longer dark tail than bright, as stained tissue has and fluorescence has not."""
    dark, median, bright = np.quantile(pixels[..., ::2, ::2, :].mean(axis=-1), [0.02, 0.5, 0.98])
    return bool(median - dark > 1.2 * (bright - median))


def normalise(images: Tensor, levels: Tensor, ops: Any = np) -> Tensor:
    """images: (batch, [z,] y, x, channel); levels: (batch, 2, channel)."""
    spread = (-1, *[1] * (len(images.shape) - 2), images.shape[-1])
    background, contrast = ops.reshape(levels[:, 0], spread), ops.reshape(levels[:, 1], spread)
    # A clip, on flat rows: ONNX Runtime is ten times slower with `clip`, or on a last axis of one.
    scaled = ops.reshape((images - background) / contrast, (ops.shape(images)[0], -1))
    return ops.reshape((ops.abs(scaled + CLIP) - ops.abs(scaled - CLIP)) * 0.5, ops.shape(images))


def _sorted_sizes(differences: Tensor, ops: Any) -> Tensor:
    """(batch, ..., channel) → (batch, n): the root mean square over channels, in rising order."""
    channels = differences.shape[-1]
    sizes = ops.sqrt(sum(differences[..., k] ** 2 for k in range(channels)) / channels)
    return ops.sort(ops.reshape(sizes, (ops.shape(sizes)[0], -1)), axis=-1)


def _band_means(ordered: Tensor, weights: Tensor, bands: list[tuple[float, float]], ops: Any) -> list[Tensor]:
    """The mean between each pair of weighted quantiles along the last axis; 0 where there is no weight."""
    total = ops.sum(weights, axis=-1, keepdims=True)
    after = ops.cumsum(weights, axis=-1)
    before, means = after - weights, []
    for low, high in bands:
        inside = ops.maximum(ops.minimum(after, high * total) - ops.maximum(before, low * total), 0)
        means.append(ops.sum(inside * ordered, axis=-1) / (ops.sum(inside, axis=-1) + 1e-30))
    return means
