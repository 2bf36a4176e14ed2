"""Gaussian density maps from dots."""

from collections.abc import Sequence

import numpy as np

from cellcore.tiling import Window
from sau_net.recipes import Recipe

REACH = 3.5  # a Gaussian ends this many sigmas from its dot, so that background is exactly zero


def density_map(
    dots: np.ndarray, shape: Sequence[int], sigma_px: float, *, window: Window | None = None, stride: int = 1
) -> np.ndarray:
    """The density of an image of `shape`. It sums to the number of dots, also where they touch a border.

    dots: (n, axes), in pixels whose first centre is at 0. Only `window` is drawn, which may overhang the
    image, and each value covers `stride` pixels along every axis.
    """
    from scipy.special import ndtr

    window = window or tuple(slice(0, size) for size in shape)
    dots = np.clip(np.reshape(dots, (-1, len(shape))), -0.5, np.subtract(shape, 0.5))
    first, last = np.array([(part.start, part.stop) for part in window]).T
    reach = REACH * sigma_px + stride
    dots = dots[np.all((dots > first - reach) & (dots < last + reach), axis=1)]

    shares = []  # for each axis, the part of each dot that falls in each row
    for centres, size, part in zip(dots.T, shape, window, strict=True):
        edges = np.clip([0, size, *range(part.start, part.stop + stride, stride)], 0, size) - 0.5
        below = ndtr(np.clip((edges - centres[:, None]) / sigma_px, -REACH, REACH))
        shares.append((np.diff(below[:, 2:]) / np.diff(below[:, :2])).astype(np.float32))
    rows = shares[0] if len(shape) == 2 else shares[0][:, :, None] * shares[1][:, None]
    return np.moveaxis(rows, 0, -1) @ shares[-1]


def peak_output(recipe: Recipe, axes: int) -> float:
    """About the network's output at a lone dot."""
    return float(
        (recipe.architecture.stride / (np.sqrt(2 * np.pi) * recipe.sigma_px)) ** axes * recipe.density_scale
    )
