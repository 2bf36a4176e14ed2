"""Any image as 8-bit pixels for people to look at, in bounded memory."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from cellcore.images import Image
from cellcore.images.lazy import Pixels
from cellcore.tiling import Window, tiles

# Green, magenta, blue, and so on: the first two stay apart for colour-blind readers.
TINTS = np.array([[0, 1, 0], [1, 0, 1], [0, 0.4, 1], [1, 1, 0], [0, 1, 1], [1, 0, 0]], np.float32)
MOST_GAIN = 6  # for 8-bit colour; more would show an empty field's noise
MOST_SAMPLED_PX = 6144  # a side of what is held while a picture is made smaller
LEVEL_SAMPLES = 16384
BLOCK_PX, BLOCK_PLANES = 2048, 8


@dataclass(frozen=True)
class Contrast:
    """The pixel values that are shown as black and as white: one pair for each channel, or one for colour."""

    limits: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, values: np.ndarray, colour: bool) -> Self:
        """values: (y, x, channel)."""
        if not colour:
            return cls(tuple(_limits(values[..., c]) for c in range(min(values.shape[-1], len(TINTS)))))
        if values.dtype != np.uint8:
            return cls((_limits(values),))
        # Stains keep their look, and fluorescence that was saved too dark to check is brightened.
        sample = _sorted_sample(values)
        return cls(((0, max(float(sample[int(0.999 * sample.size)]), 255 / MOST_GAIN)),))

    def show(self, values: np.ndarray, colour: bool) -> np.ndarray:
        """uint8: (y, x) for one channel, else (y, x, 3) as red, green and blue."""
        if colour:
            return _stretch(values, *self.limits[0])
        layers = [_stretch(values[..., c], *limits) for c, limits in enumerate(self.limits)]
        return layers[0] if len(layers) == 1 else cv2.transform(cv2.merge(layers), TINTS[: len(layers)].T)


def thumbnail(image: Image, longest: int) -> np.ndarray:
    """uint8 (y, x, 3) of at most `longest` a side, never enlarged. A stack is shown by its maximum."""
    shown, _ = backdrop(image, longest)
    return shown if shown.ndim == 3 else cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB)


def backdrop(image: Image, longest: int) -> tuple[np.ndarray, Contrast]:
    """As `thumbnail`, but one channel stays (y, x)."""
    plane = image.shape[-2:]
    # Skipping pixels is free; the last factor of up to three is left to a proper filter.
    step = math.ceil(max(plane) / min(3 * longest, MOST_SAMPLED_PX))
    values = flattened(image.pixels, tuple(slice(0, side) for side in plane), step)
    contrast = Contrast.of(values, image.colour)
    shown = contrast.show(values, image.colour)
    size = tuple(max(1, round(side * min(1, longest / max(plane)))) for side in plane)
    if size != shown.shape[:2]:
        shown = cv2.resize(shown, size[::-1], interpolation=cv2.INTER_AREA)
    return shown, contrast


def flattened(pixels: Pixels, window: Window, step: int = 1) -> np.ndarray:
    """Every `step`th pixel of a (y, x) window, as (y, x, channel). A stack gives its maximum."""
    if isinstance(pixels, np.ndarray):
        part = pixels[..., window[0], window[1], :][..., ::step, ::step, :]
        return np.fmax.reduce(part) if part.ndim == 4 else part
    shape = [math.ceil((span.stop - span.start) / step) for span in window]
    flat = np.empty((*shape, pixels.shape[-1]), pixels.dtype)
    for tile in tiles(shape, [max(1, BLOCK_PX // step)] * 2):
        block = tuple(
            slice(span.start + core.start * step, min(span.start + core.stop * step, span.stop), step)
            for span, core in zip(window, tile.core, strict=True)
        )
        if pixels.ndim == 3:
            flat[tile.core] = pixels[block]
            continue
        for z in range(0, pixels.shape[0], BLOCK_PLANES):
            brightest = np.fmax.reduce(pixels[(slice(z, z + BLOCK_PLANES), *block)])
            flat[tile.core] = np.fmax(flat[tile.core], brightest) if z else brightest
    return flat


def _sorted_sample(values: np.ndarray) -> np.ndarray:
    step = max(1, math.isqrt(values.size // LEVEL_SAMPLES))
    sample = values[::step, ::step].astype(np.float32)
    return np.sort(sample[np.isfinite(sample)])


def _limits(values: np.ndarray) -> tuple[float, float]:
    sample = _sorted_sample(values)
    if not sample.size:
        return 0, 1
    low, quartile, median, high = (
        float(sample[int(share * sample.size)]) for share in (1e-3, 0.25, 0.5, 0.999)
    )
    # An empty or sparse field stays dark, rather than showing its noise at full contrast.
    noise = median - quartile
    if high - median < 8 * noise and median - low < 8 * noise and noise < 0.1 * median:
        high = median + 30 * noise
    return low, high if high > low else float(values[np.isfinite(values)].max())


def _stretch(values: np.ndarray, low: float, high: float) -> np.ndarray:
    gain = 255 / (high - low) if high > low else 0
    if values.dtype in (np.uint8, np.uint16):
        return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
    above = np.fmin(np.fmax(values.astype(np.float32), low), high) - low  # fmax turns NaN into black
    return np.rint(above / (high - low or 1) * 255).astype(np.uint8)
