"""The channels that cells are measured in: the file's own, and the brown of an immunostain."""

from dataclasses import replace

import numpy as np

from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.images.image import RGB, channel_index
from cellcore.images.lazy import LazyArray
from cellcore.tiling import Window

DAB = "DAB"


def channel_names(image: Image) -> tuple[str, ...]:
    """What each channel is called in the table: its name, or its number where names do not tell it."""
    names = _own_names(image)
    is_plain = names and len(set(names)) == len(names) and not any(map(str.isdecimal, names))
    return names if is_plain else tuple(str(number) for number in range(1, image.channels + 1))


def find_channel(image: Image, channel: str | int) -> str:
    """The table's name for a channel that is given by its name or its number from 1."""
    names = _own_names(image)
    if is_dab(channel) and not any(map(is_dab, names)):
        if not image.colour:
            raise InputError(f"{DAB} is measured by its colour, and this is not a colour image.")
        return DAB
    return channel_names(image)[channel_index(str(channel), image.channels, names)]


def is_dab(channel: str | int) -> bool:
    return str(channel).strip().upper() == DAB


def one_channel(image: Image, name: str) -> Image:
    """The channel that `find_channel` named, which is worked out only where it is read."""
    names = channel_names(image)
    at = names.index(name) if name in names else None

    def read(window: Window) -> np.ndarray:
        return channel_values(image.pixels[window[:-1]], at)[..., None]

    dtype = np.dtype(np.float32) if at is None else image.pixels.dtype
    return replace(
        image, pixels=LazyArray((*image.shape, 1), dtype, read), colour=False, channel_names=(name,)
    )


def channel_values(pixels: np.ndarray, index: int | None) -> np.ndarray:
    """One channel of (..., channel), or with None the optical density of DAB."""
    return _dab_density(pixels) if index is None else pixels[..., index]


def _own_names(image: Image) -> tuple[str, ...]:
    return image.channel_names or (RGB if image.colour else ())


def _dab_density(rgb: np.ndarray) -> np.ndarray:
    """By colour deconvolution (Ruifrok and Johnston 2001).

    An error in the level of white adds the same to every pixel, and goes with the background.
    """
    from skimage.color import hdx_from_rgb, separate_stains

    white = np.iinfo(rgb.dtype).max if rgb.dtype.kind in "iu" else np.nanmax(rgb, initial=1)
    darkest = 1 if rgb.dtype.kind in "iu" else white / 256  # black has no density
    light = np.maximum(rgb, darkest, dtype=np.float32) / np.float32(white)
    return 6 * separate_stains(light, hdx_from_rgb)[..., 1]  # scikit-image's unit is a density of 6
