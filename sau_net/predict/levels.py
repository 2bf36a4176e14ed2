"""Intensity levels: the background that is taken from an image, and the unit that it is divided by.

Each function takes `ops`, which is NumPy or `keras.ops`, so that one piece of code serves training,
counting and the exported graphs. Saved models depend on these numbers: a change needs a new model format.
"""

from typing import Any

import numpy as np

from sau_net.card import Preprocessing

Tensor = Any

LAG = 4  # contrast is measured between 2×2 blocks this far apart: about a cell, and blind to uneven light
UNIT_GRAIN = 0.717  # the mean size of a unit Gaussian, without its largest twentieth
DETECTION = 4  # a difference of this many noise deviations is structure
NOISE_FLOOR = 8  # contrast is at least this many noise deviations, so that an empty field stays flat
LIGHT_RANGE = 5  # and the image's dark and bright tenths are at most this many contrasts apart
UNIT_NOISE = 0.39  # the mean size of a unit Gaussian between its 15th and 45th percentiles
LAST = 1e30  # sorts after every pixel value


def measure_levels(images: Tensor, preprocessing: Preprocessing, ops: Any = np) -> Tensor:
    """images: (batch, [z,] y, x, channel) float32 → (batch, 2, channel): background, then unit."""
    if preprocessing.contrast == "local":
        return _noise_levels(images, ops, preprocessing)
    if preprocessing.contrast == "image":
        return _contrast_levels(images, ops, preprocessing.light_ground)
    return ops.tile(np.array([preprocessing.levels], np.float32), (ops.shape(images)[0], 1, 1))


def in_units(images: Tensor, levels: Tensor) -> Tensor:
    """images: (batch, [z,] y, x, channel); levels: (batch, 2, channel)."""
    spread = [None] * (len(images.shape) - 2)
    return (images - levels[:, 0, *spread]) / levels[:, 1, *spread]


def _noise_levels(images: Tensor, ops: Any, preprocessing: Preprocessing) -> Tensor:
    """The median and the noise, which no flaw of a part of the image can move far.

    Flat pixels have no say: padding, saturation and a clipped background would put the noise at zero.
    """
    batch, channels = ops.shape(images)[0], ops.shape(images)[-1]
    coarse = ops.moveaxis(images[..., ::2, ::2, :], -1, 1)
    a, b, c, d = coarse[..., :-1, :-1], coarse[..., :-1, 1:], coarse[..., 1:, :-1], coarse[..., 1:, 1:]
    values, grain = (ops.reshape(part, (batch, channels, -1)) for part in (a, (a - b - c + d) / 2))
    grain, size = ops.abs(grain), ops.abs(values)
    if not preprocessing.unit_by_channel:
        grain, size = (
            ops.sqrt(ops.mean(grain * grain, axis=1, keepdims=True)),
            ops.max(size, axis=1, keepdims=True),
        )
    rough = grain > 1e-6 * size  # false for NaN too

    def band_mean(quantity: Tensor, rough: Tensor, low: float, high: float) -> Tensor:
        ordered = ops.sort(ops.where(rough, quantity, np.float32(LAST)), axis=-1)
        total = ops.sum(ops.where(rough, np.float32(1), np.float32(0)), axis=-1, keepdims=True)
        rank = ops.cumsum(ops.ones_like(grain), axis=-1)
        inside = ops.maximum(ops.minimum(rank, high * total) - ops.maximum(rank - 1, low * total), 0)
        return ops.sum(inside * ordered, axis=-1) / ops.maximum((high - low) * total[..., 0], 1e-9)

    # An image with no grain at all is blank: its unit is so large that nothing stands out.
    noise = band_mean(grain, rough, 0.15, 0.45) / UNIT_NOISE
    background = band_mean(
        values, ops.logical_and(rough, grain > preprocessing.least_grain * noise[..., None]), 0.45, 0.55
    )
    return ops.stack([background, ops.where(noise > 0, noise, np.float32(LAST)) + 0 * background], axis=1)


def _contrast_levels(images: Tensor, ops: Any, light: bool) -> Tensor:
    """The background, and one contrast for the whole image.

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
