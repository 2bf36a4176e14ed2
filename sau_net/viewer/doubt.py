"""Where a model is least sure, and so where a box teaches it most."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sau_net import Counter, Image
from sau_net.viewer.marks import Box

SIDE = 6  # of a place to check, in cell diameters
LARGEST_PX = 1024  # a side of the part of a larger image that is searched


def doubt(counter: Counter, image: Image, side: int) -> np.ndarray:
    """(y, x): how much the density in a box round each pixel changes when the image is upside down."""
    from scipy.ndimage import uniform_filter

    turned = replace(image, pixels=np.asarray(image.pixels)[..., ::-1, ::-1, :].copy())
    upright, other = (
        counter.count(own).density.reshape(*image.shape, -1).sum(axis=-1) for own in (image, turned)
    )
    change = (upright - other[..., ::-1, ::-1]).reshape(-1, *image.shape[-2:]).sum(axis=0)
    change = uniform_filter(change, max(side // SIDE, 1))  # a small shift is no doubt
    return uniform_filter(np.abs(change), side, mode="constant")


def rule_out(scores: np.ndarray, boxes: Sequence[Box], side: int) -> None:
    """Give -1 to each pixel whose box would overlap one of `boxes`."""
    for box in boxes:
        top, left, bottom, right = np.maximum(np.add(box, np.array([-1, -1, 1, 1]) * (side // 2)), 0)
        scores[top:bottom, left:right] = -1


def least_sure(
    counter: Counter, image: Image, boxes: Sequence[Box], side: int, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The greatest doubt clear of `boxes`, or -1 if there is no room, and its place as (y, x)."""
    corner = rng.integers(np.maximum(np.subtract(image.shape[-2:], LARGEST_PX), 0) + 1)
    rows, columns = (slice(start, start + LARGEST_PX) for start in corner.tolist())
    part = replace(image, pixels=image.pixels[..., rows, columns, :], valid=None)
    scores = doubt(counter, part, side)
    rule_out(scores, (np.reshape(boxes, (-1, 4)).astype(int) - np.tile(corner, 2)).tolist(), side)
    return float(scores.max()), corner + np.unravel_index(scores.argmax(), scores.shape)
