"""Small pictures of images, for people to look at."""

import io
import math

import numpy as np

from cellcore.images.image import Image
from cellcore.images.lazy import Pixels
from cellcore.tiling import tiles

# Green, magenta, blue, and so on: the first two stay apart for colour-blind readers.
_TINTS = np.array([[0, 1, 0], [1, 0, 1], [0, 0.4, 1], [1, 1, 0], [0, 1, 1], [1, 0, 0]], np.float32)
_BLOCK = 2048


def encode_png(pixels: np.ndarray) -> bytes:
    """pixels: (y, x) or (y, x, 1, 3 or 4)."""
    return _encode(pixels, "PNG", compress_level=3)


def thumbnail(image: Image, longest: int) -> np.ndarray:
    """uint8 (y, x, 3) of at most `longest` a side, never enlarged. A stack is shown by its maximum."""
    import PIL.Image

    plane = image.shape[-2:]
    scale = min(1.0, longest / max(plane))
    # Skipping pixels is free; the last factor of two or more is left to a proper filter.
    values = _sampled(image.pixels, step=max(1, int(0.5 / scale)))
    if image.colour:
        shown = values if values.dtype == np.uint8 else _stretched(values)
    elif image.channels == 1:
        shown = _stretched(values[..., 0])
    else:
        layers = np.stack([_stretched(values[..., c]) for c in range(min(image.channels, len(_TINTS)))], -1)
        shown = np.minimum(layers @ _TINTS[: layers.shape[-1]], 255).astype(np.uint8)
    height, width = (max(1, round(side * scale)) for side in plane)
    picture = PIL.Image.fromarray(shown).resize((width, height), PIL.Image.Resampling.BILINEAR)
    return np.array(picture.convert("RGB"))


def _encode(pixels: np.ndarray, format: str, **settings: int) -> bytes:
    import PIL.Image

    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(
        buffer, format, **settings
    )
    return buffer.getvalue()


def _sampled(pixels: Pixels, step: int) -> np.ndarray:
    """Every `step`th pixel as (y, x, channel), read in blocks."""
    if isinstance(pixels, np.ndarray):
        small = pixels[..., ::step, ::step, :]
        return np.fmax.reduce(small) if small.ndim == 4 else small
    shape = [math.ceil(side / step) for side in pixels.shape[-3:-1]]
    small = np.empty((*shape, pixels.shape[-1]), pixels.dtype)
    for tile in tiles(shape, [max(1, _BLOCK // step)] * 2):
        window = tuple(slice(part.start * step, part.stop * step, step) for part in tile.core)
        small[tile.core] = (
            pixels[window] if pixels.ndim == 3 else np.fmax.reduce(pixels[(slice(None), *window)])
        )
    return small


def _stretched(values: np.ndarray) -> np.ndarray:
    step = max(1, math.isqrt(values.size // 16384))
    sample = np.sort(values[::step, ::step].astype(np.float32), axis=None)
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return np.zeros(values.shape, np.uint8)
    low, quartile, median, high = sample[(np.array([0.001, 0.25, 0.5, 0.999]) * sample.size).astype(int)]
    # An empty or sparse field stays dark, rather than showing its noise at full contrast.
    noise = median - quartile
    if high - median < 8 * noise and median - low < 8 * noise and noise < 0.1 * median:
        high = median + 30 * noise
    span = (high if high > low else np.nanmax(values)) - low
    scaled = (values.astype(np.float32) - low) * np.float32(255 / span if span > 0 else 0)
    return np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)  # fmax turns NaN into 0
