"""The channels that cells are measured in: the file's own, and the brown of an immunostain."""

from dataclasses import replace

import numpy as np

from cellcore.errors import InputError
from cellcore.images import Image, LazyArray
from cellcore.images.image import RGB

DAB = "DAB"


def channel_names(image: Image) -> tuple[str, ...]:
    """What each channel is called in the table: its name, or its number where names do not tell it."""
    names = image.channel_names or (RGB if image.colour else ())
    is_plain = names and len(set(names)) == len(names) and not any(map(str.isdecimal, names))
    return names if is_plain else tuple(str(number) for number in range(1, image.channels + 1))


def is_dab(channel: str) -> bool:
    return channel.strip().upper() == DAB


def marker_channel(image: Image, channel: str) -> Image:
    """One of the field's channels, by its name or its number from 1, or the DAB of a colour image."""
    if not is_dab(channel) or any(map(is_dab, (image := image.all_channels()).channel_names)):
        try:
            return image.with_channel(channel)
        except InputError as error:
            raise InputError(f"{error}" + f" For a brown stain, give {DAB}." * image.colour) from error
    if not image.colour:
        raise InputError(f"{DAB} is measured by its colour, and this is not a colour image.")
    # Lazy, so that it is worked out only where it is read.
    density = LazyArray((*image.shape, 1), np.dtype("f4"), lambda window: _dab(image.pixels[window[:-1]]))
    return replace(image, pixels=density, colour=False, channel_names=(DAB,))


def _dab(rgb: np.ndarray) -> np.ndarray:
    """Its optical density as (..., 1), by colour deconvolution (Ruifrok and Johnston 2001).

    An error in the level of white adds the same to every pixel, and goes with the background.
    """
    from skimage.color import hdx_from_rgb, separate_stains

    white = np.iinfo(rgb.dtype).max if rgb.dtype.kind in "iu" else np.nanmax(rgb, initial=1)
    darkest = 1 if rgb.dtype.kind in "iu" else white / 256  # black has no density
    light = np.maximum(rgb, darkest, dtype=np.float32) / np.float32(white)
    stains = separate_stains(light, hdx_from_rgb.astype(np.float32))
    return 6 * stains[..., 1:2].astype(np.float32)  # scikit-image's unit is a density of 6
