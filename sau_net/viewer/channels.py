"""An image's channels as napari shows them."""

import math
from functools import partial
from typing import Any

import numpy as np

from cellcore.images import LazyArray, Pixels
from cellcore.images.image import RGB, channel_index
from cellcore.tiling import Window
from sau_net import Image, channel_names

LONGEST_PX = 4096  # of what is shown at once; a larger image gets smaller copies for zooming out
TINTS = ("green", "magenta", "bop blue", "yellow", "cyan", "red")


def image_layers(image: Image) -> list[dict[str, Any]]:
    """The arguments of `Viewer.add_image`, for each layer."""
    whole = image.all_channels()
    if whole.colour:
        return [_layer(whole.pixels, slice(None)) | {"name": "Image", "rgb": True}]
    if whole.channels == 1:
        return [_layer(whole.pixels, 0) | {"name": "Image"}]
    return [
        _layer(whole.pixels, index)
        | {"name": f"Channel {name}", "colormap": TINTS[index % len(TINTS)], "blending": "additive"}
        for index, name in enumerate(channel_names(whole))
    ]


def channel_words(image: Image) -> dict[str | None, str]:
    return {name: f"channel {name}" for name in channel_names(image)}


def counted_channel(image: Image, channel: str | None) -> str | None:
    """`channel` as `channel_names` has it, whether it was given by number, by name or by a word of that."""
    whole = image.all_channels()
    if channel is None or whole.channels == 1:
        return None
    names = whole.channel_names or (RGB if whole.colour else ())
    return channel_names(whole)[channel_index(channel, whole.channels, names)]


def _layer(pixels: Pixels, channel: int | slice) -> dict[str, Any]:
    halvings = max(math.ceil(math.log2(max(pixels.shape[-3:-1]) / LONGEST_PX)), 0)
    levels: list[Any] = [_thinned(pixels, channel, 2**level) for level in range(halvings + 1)]
    if pixels.ndim == 3 or isinstance(pixels, np.ndarray):
        levels[-1] = np.asarray(levels[-1])
    sample = levels[-1] if pixels.ndim == 3 else levels[-1][len(pixels) // 2]
    values = sample[np.isfinite(sample)].astype(np.float32)
    low, high = np.quantile(values, [0.001, 0.999]).tolist() if values.size else (0, 1)
    if high <= low:  # nearly all is background
        high = float(values.max()) if values.max() > low else low + 1
    return {
        "data": levels if halvings else levels[0],
        "multiscale": halvings > 0,
        "contrast_limits": (low, high),
    }


def _thinned(pixels: Pixels, channel: int | slice, step: int) -> LazyArray:
    """Every `step`th row and column."""
    steps = (*[1] * (pixels.ndim - 3), step, step)
    shape = tuple(math.ceil(size / by) for size, by in zip(pixels.shape, steps, strict=False))
    colours = pixels.shape[-1:] if isinstance(channel, slice) else ()
    return LazyArray((*shape, *colours), pixels.dtype, partial(_read, pixels, channel, steps))


def _read(pixels: Pixels, channel: int | slice, steps: tuple[int, ...], window: Window) -> np.ndarray:
    parts = zip(window, steps, strict=False)
    spatial = (slice(part.start * by, part.stop * by, part.step * by) for part, by in parts)
    return pixels[(*spatial, window[-1] if isinstance(channel, slice) else channel)]
