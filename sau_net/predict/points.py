"""From a density map to one point for each cell."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cellcore.tiling import Tile, tiles

BLOCK_VALUES = 2**20
MARGIN = 16


class _Bumps(NamedTuple):
    centres: np.ndarray  # (n, axes)
    masses: np.ndarray  # (n,) in cells
    covariances: np.ndarray  # (n, axes, axes)


def find_points(density: Any, channel: int, count: int, sigma: float) -> np.ndarray:
    """Exactly `count` points as (count, axes), from one channel of ([z,] y, x, class), read block by block.

    Each bump of the map gets points in proportion to its mass, so a clump that holds three cells gets
    three, spread along it. `sigma` is the width of a single cell's bump.
    """
    shape = density.shape[:-1]
    if count == 0:
        return np.empty((0, len(shape)))
    side = round(BLOCK_VALUES ** (1 / len(shape)))
    blocks = tiles(shape, [side] * len(shape), [MARGIN] * len(shape))
    found = [_bumps(density[(*block.read, channel)], block) for block in blocks]
    bumps = _Bumps(*map(np.concatenate, zip(*found, strict=True)))

    # Largest remainders: the bumps nearest to holding one more cell get the points that are left.
    quota = bumps.masses * count / bumps.masses.sum()
    shares = np.floor(quota).astype(int)
    shares[np.argsort(shares - quota, kind="stable")[: count - shares.sum()]] += 1

    owner = np.repeat(np.arange(len(shares)), shares)
    rank = np.arange(count) - np.repeat(np.cumsum(shares) - shares, shares)
    along = (rank - (shares[owner] - 1) / 2) / np.sqrt(np.maximum(shares[owner] ** 2 - 1, 1) / 12)
    variances, directions = np.linalg.eigh(bumps.covariances[owner])
    spread = np.sqrt(np.maximum(variances[:, -1] - sigma**2, (sigma / 2) ** 2))
    return bumps.centres[owner] + (along * spread)[:, None] * directions[:, :, -1]


def _bumps(values: np.ndarray, block: Tile) -> _Bumps:
    """Group the values by the peak that they climb to, and keep the peaks in the block's core."""
    padded = np.pad(np.ascontiguousarray(values), 1)
    flat = padded.ravel()
    lit = np.flatnonzero(flat > 0)
    moves = np.array(list(product((-1, 0, 1), repeat=values.ndim))) @ (
        np.array(padded.strides) // padded.itemsize
    )
    # argmax takes the first of equals, so a plateau drains to one corner.
    uphill = np.searchsorted(lit, lit + moves[flat[lit[:, None] + moves].argmax(axis=1)])
    while not np.array_equal(further := uphill[uphill], uphill):
        uphill = further
    peaks, bump = np.unique(uphill, return_inverse=True)

    places = np.transpose(np.unravel_index(lit, padded.shape)) - 1 + [part.start for part in block.read]
    weights = flat[lit].astype(np.float64)
    masses = np.bincount(bump, weights, len(peaks))

    def mean(quantities: np.ndarray) -> np.ndarray:
        return np.stack(
            [np.bincount(bump, weights * column, len(peaks)) / masses for column in quantities.T], -1
        )

    centres = mean(places)
    offsets = places - centres[bump]
    covariances = np.stack([mean(offsets * offsets[:, [axis]]) for axis in range(values.ndim)], axis=1)
    first, last = np.array([(part.start, part.stop) for part in block.core]).T
    ours = np.all((places[peaks] >= first) & (places[peaks] < last), axis=1)
    return _Bumps(centres[ours], masses[ours], covariances[ours])
