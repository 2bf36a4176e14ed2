"""Training images, and the pixels and targets that the network gets from a window of one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cellcore.annotations import Regions
from cellcore.images import Image
from cellcore.tiling import Window, tiles
from sau_net.predict.levels import normalise
from sau_net.predict.scaling import ScaledImage
from sau_net.recipes import Recipe
from sau_net.training.density import density_map

PLAIN_PIXELS = 2**24  # online batch norm pools at most this many
BATCH_PIXELS = 2**19


@dataclass(frozen=True)
class Example:
    image: Image
    zoom: np.ndarray
    levels: np.ndarray  # (2, channel)
    points_by_class: tuple[np.ndarray, ...] = ()  # (n, axes) each, in the image's own pixels
    regions: Regions | None = None  # the annotated part; None means all

    @property
    def points(self) -> np.ndarray:
        return np.concatenate(self.points_by_class)

    def pixels(self, scaled: ScaledImage, window: Window) -> np.ndarray:
        """Normalised (*window, channel), as far as the window lies inside the image."""
        return normalise(scaled.read(_inside(window, scaled))[None], self.levels[None])[0]

    def target(self, scaled: ScaledImage, window: Window, recipe: Recipe) -> np.ndarray:
        """The density of each class in the window, then the weight of each value in the loss."""
        seen, stride = _inside(window, scaled), recipe.architecture.stride
        densities = [
            density_map(
                scaled.place(points, seen), scaled.shape, recipe.sigma_px, window=window, stride=stride
            )
            for points in self.points_by_class
        ]
        # A cell at a cut of the window may have its dot on either side, so the loss keeps clear of cuts.
        scored, rows = [], []
        for part, size, factor, source in zip(
            window, scaled.shape, scaled.zoom, scaled.source(seen), strict=True
        ):
            first = recipe.crop_margin if part.start > 0 else 0
            last = part.stop - recipe.crop_margin if part.stop < size else size
            scored.append(slice(first // stride, math.ceil((last - part.start) / stride)))
            centres = (np.arange(scored[-1].start, scored[-1].stop) + 0.5) * stride / factor
            rows.append(np.minimum(centres.astype(int), source.stop - source.start - 1))
        weight = np.zeros([(part.stop - part.start) // stride for part in window], np.float32)
        weight[tuple(scored)] = (
            covered(self.regions, scaled.source(seen))[np.ix_(*rows)] if self.regions else 1
        )
        return np.stack([*densities, weight], axis=-1)


def covered(regions: Regions, window: Window) -> np.ndarray:
    """Which pixels of a window of the full-size image lie in any region."""
    mask = np.zeros(_shape(window), bool)
    for _, part, inside in regions.masks(window):
        mask[part] |= inside
    return mask


def in_regions(points: np.ndarray, regions: Regions | None) -> np.ndarray:
    """Which points lie in any region; all of them if there are no regions."""
    pixels = np.maximum(np.rint(points), 0).astype(int)
    return np.array(
        [not regions or covered(regions, tuple(map(slice, at, at + 1))).any() for at in pixels], bool
    )


def plain_tiles(
    examples: Sequence[Example], tile: int, multiple: int
) -> list[tuple[Example, ScaledImage, Window]]:
    """Unaugmented tiles of the annotated parts, padded as in counting: all, or a bounded random choice."""
    found = []
    for example in examples:
        scaled = ScaledImage(example.image, example.zoom)
        for part in tiles(round_up(scaled.shape, multiple), [tile] * len(scaled.shape)):
            if (
                example.regions is None
                or covered(example.regions, scaled.source(_inside(part.core, scaled))).any()
            ):
                found.append((example, scaled, part.core))
    order = np.random.default_rng(0).permutation(len(found))
    within_bound = np.cumsum([math.prod(_shape(found[k][2])) for k in order]) <= PLAIN_PIXELS
    return sorted((found[k] for k in order[within_bound]), key=lambda entry: _shape(entry[2]))


def plain_images(plain: Sequence[tuple[Example, ScaledImage, Window]]) -> list[np.ndarray]:
    """The tiles' normalised pixels, in order, in batches of one shape."""
    padded = [pad_to(example.pixels(scaled, window), _shape(window)) for example, scaled, window in plain]
    return list(_batched(padded))


def pad_to(pixels: np.ndarray, shape: Sequence[int] | np.ndarray) -> np.ndarray:
    """Fill the far sides of normalised pixels with background."""
    padded = np.zeros((*shape, pixels.shape[-1]), np.float32)
    padded[tuple(slice(0, size) for size in pixels.shape)] = pixels
    return padded


def round_up(shape: Sequence[int] | np.ndarray, multiple: int) -> list[int]:
    return [math.ceil(size / multiple) * multiple for size in shape]


def _batched(arrays: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for shape, group in groupby(arrays, key=np.shape):
        alike, size = list(group), max(BATCH_PIXELS // math.prod(shape[:-1]), 1)
        yield from (np.stack(alike[at : at + size]) for at in range(0, len(alike), size))


def _inside(window: Window, scaled: ScaledImage) -> Window:
    return tuple(
        slice(part.start, min(part.stop, size)) for part, size in zip(window, scaled.shape, strict=True)
    )


def _shape(window: Window) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in window)
