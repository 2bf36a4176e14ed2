"""Whole tiles of images as the network gets them in counting, for pooling batch-norm statistics."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np

from cellcore.tiling import Window, tiles
from sau_net.card import Card
from sau_net.predict.levels import in_units
from sau_net.predict.scaling import ScaledImage

PLAIN_PIXELS = 2**24  # online batch norm pools at most this many
BATCH_PIXELS = 2**19

Wanted = Callable[[int, Window], bool]  # gets an image's index, and a window of it at full size


def plain_batches(
    images: Sequence[ScaledImage], card: Card, wanted: Wanted = lambda *_: True
) -> list[np.ndarray]:
    """Batches of one shape each."""
    windows = sorted(plain_windows(images, card, wanted, PLAIN_PIXELS), key=lambda entry: shape_of(entry[1]))
    return list(_batched([pixels_in_units(images[k], window, images[k].levels) for k, window in windows]))


def plain_windows(
    images: Sequence[ScaledImage], card: Card, wanted: Wanted, most: int
) -> list[tuple[int, Window]]:
    """Each tile with its image's index: all, or a random choice of about `most` pixels."""
    found = [
        (index, tile.core)
        for index, scaled in enumerate(images)
        for tile in tiles(round_up(scaled.shape, card.architecture.multiple), [card.tile] * card.axes)
        if wanted(index, scaled.source(inside(tile.core, scaled)))
    ]
    order = np.random.default_rng(0).permutation(len(found))
    before = np.cumsum([0, *(math.prod(shape_of(found[k][1])) for k in order)])[:-1]
    return [found[k] for k in order[before < most]]


def pixels_in_units(scaled: ScaledImage, window: Window, levels: np.ndarray) -> np.ndarray:
    """(*window, channel). It is NaN where the window reaches past the image's far sides."""
    pixels = in_units(scaled.read(inside(window, scaled))[None], levels[None])[0]
    return pad_to(pixels, shape_of(window))


def pad_to(pixels: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    padded = np.full((*shape, pixels.shape[-1]), np.nan, np.float32)
    padded[tuple(slice(0, size) for size in pixels.shape)] = pixels
    return padded


def inside(window: Window, scaled: ScaledImage) -> Window:
    return tuple(
        slice(part.start, min(part.stop, size)) for part, size in zip(window, scaled.shape, strict=True)
    )


def round_up(shape: Sequence[int] | np.ndarray, multiple: int) -> list[int]:
    return [math.ceil(size / multiple) * multiple for size in shape]


def shape_of(window: Window) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in window)


def _batched(arrays: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for shape, group in groupby(arrays, key=np.shape):
        alike, size = list(group), max(BATCH_PIXELS // math.prod(shape[:-1]), 1)
        yield from (np.stack(alike[at : at + size]) for at in range(0, len(alike), size))
