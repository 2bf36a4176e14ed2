"""`--positive`: telling cells that are bright in a marker channel from those that are not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.report import Chart, charts
from cellcore.tiling import Window, tiles

RADIUS_SHARE = 0.25  # of a cell's diameter: the disc stays inside the nucleus if its dot is a little off
SAMPLES_ACROSS = 9  # a wider disc is sampled, so that big cells take no more time or memory
BLOCK_VALUES = 2**22
POINTS_AT_ONCE = 4096
BINS_PER_OCTAVE, OCTAVES = 12, 8  # the histogram reaches this far to either side of the level


@dataclass(frozen=True)
class Marker:
    channel: str
    level: float  # in the file's own pixel values

    @classmethod
    def parse(cls, text: str) -> Self:
        channel, _, level = text.rpartition(":")
        try:
            marker = cls(channel.strip(), float(level))
        except ValueError:
            marker = None
        if marker is None or not marker.channel or not 0 < marker.level < math.inf:
            raise InputError(
                f"--positive {text} is not CHANNEL:LEVEL. Give a channel's number or name and a pixel value "
                "above zero, such as 2:500 or EdU:0.25."
            )
        return marker

    def is_positive(self, intensities: np.ndarray) -> np.ndarray:
        return intensities >= self.level

    def tally(self, intensities: np.ndarray) -> list[int]:
        """A histogram whose bins depend on the level alone, so that those of all images add up."""
        edges = self._edges()
        return np.histogram(intensities.clip(edges[0], edges[-1]), edges)[0].tolist()

    def chart(self, tally: Sequence[int]) -> Chart:
        share = sum(tally[len(tally) // 2 :]) / sum(tally)
        caption = (
            f"The line is the level, {self.level:g}. It makes {share:.1%} of {sum(tally):,} cells positive."
        )
        title = f"Cells by intensity in channel {self.channel}"
        return charts.log_histogram(title, self._edges(), tally, self.level, caption)

    def _edges(self) -> np.ndarray:
        steps = np.arange(-OCTAVES * BINS_PER_OCTAVE, OCTAVES * BINS_PER_OCTAVE + 1)
        return self.level * 2 ** (steps / BINS_PER_OCTAVE)


def measure(image: Image, points: np.ndarray, diameter_px: np.ndarray) -> np.ndarray:
    """The mean of a one-channel image around each point, read block by block; NaN where it has no values.

    points: (n, axes) as ([z,] y, x). diameter_px: a cell's, along each axis.
    """
    offsets = _disc(RADIUS_SHARE * diameter_px)
    centres = np.rint(points).astype(int)
    means = np.full(len(points), np.nan)
    for tile in tiles(image.shape, block_shape(len(image.shape)), offsets.max(axis=0).tolist()):
        inside, _ = within(centres, tile.core)
        if not inside.size:
            continue
        block = image.pixels[tile.read][..., 0]
        for some in np.array_split(inside, math.ceil(inside.size / POINTS_AT_ONCE)):
            places = centres[some, None] + offsets - [part.start for part in tile.read]
            clipped = places.clip(0, np.subtract(block.shape, 1))
            values = block[tuple(np.moveaxis(clipped, -1, 0))].astype(np.float64)
            usable = (clipped == places).all(axis=-1) & np.isfinite(values)
            with np.errstate(invalid="ignore"):
                means[some] = values.sum(axis=1, where=usable) / usable.sum(axis=1)
    return means


def block_shape(axes: int) -> list[int]:
    return [round(BLOCK_VALUES ** (1 / axes))] * axes


def within(places: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the (n, axes) pixels that lie in `window`, and their places relative to it."""
    first, last = np.array([(part.start, part.stop) for part in window]).T
    inside = np.flatnonzero(((places >= first) & (places < last)).all(axis=1))
    return inside, places[inside] - first


def _disc(radii: np.ndarray) -> np.ndarray:
    """(n, axes): offsets of pixels within `radii` of the centre."""
    along = [np.unique(np.linspace(-radius, radius, SAMPLES_ACROSS).astype(int)) for radius in radii]
    offsets = np.stack(np.meshgrid(*along, indexing="ij"), axis=-1).reshape(-1, len(radii))
    return offsets[np.linalg.norm(offsets / radii, axis=1) <= 1]
