"""Matching an image's channels and axes to those that a model takes."""

import re
from dataclasses import replace

import numpy as np

from cellcore.errors import InputError
from cellcore.images.image import RGB, Image, list_channels
from cellcore.images.lazy import map_pixels

# Colours count as one tint while their spread off one line is under this share of the spread along it.
_TINT_SPREAD = 0.1
# Names that only number a channel: "Channel 1", "ch2", "w1", "d0", OME's "Channel:0:1", Fiji's "c:1/2 - a".
_GENERIC = re.compile(r"(?:channel|chan|ch|c|w|d|wavelength)?[\d\s_:#.-]*|c:\d+/\d+.*")
_LIGHT = 0.3  # share of the brightest value; in fluorescence, most pixels have a channel far below it


def fit_channels(image: Image, channels: int, colour: bool, spatial_axes: int) -> tuple[Image, str]:
    """The image as a model of this kind takes it, lazily if lazy, and a note for the user or ""."""
    if len(image.shape) > spatial_axes:
        raise InputError(
            f"the image is a stack of {image.shape[0]} planes, and the model is 2D. Flatten it with "
            "--project max, or use a 3D model. If the planes are time points, say so with --axes."
        )
    if len(image.shape) < spatial_axes:
        raise InputError(
            "the image is one plane, and the model is 3D. Give it z-stacks (see --axes, and leave out "
            "--project), or use a 2D model."
        )
    if image.channels == channels:
        unsure = colour and not image.colour
        return image, "three channels were taken as red, green and blue" if unsure else ""
    if channels == 1 and image.colour:
        note = "" if _suits_grey(image) else "colour was averaged to grey; use --channel to pick one colour"
        pixels = map_pixels(image.pixels, grey)
        return replace(image, pixels=pixels, colour=False, channel_names=(), has_more_channels=True), note
    if channels == 1:
        raise InputError(
            f"the image has {image.channels} channels, and the model takes one. "
            f"Choose with --channel: {list_channels(image.channels, image.channel_names)}."
            + _colour_hint(image)
        )
    has = "is grey" if image.channels == 1 else f"has {image.channels} channels"
    raise InputError(
        f"the model was trained on {'colour' if colour else f'{channels}-channel'} images, and this one "
        f"{has}. Give it such images, without --channel, or train a model on one channel with --channel."
    )


def in_channel_order(image: Image, names: tuple[str, ...]) -> Image:
    """Channels that have these names in another order are put in this one."""
    own, wanted = _comparable(image.channel_names), _comparable(names)
    if own == wanted or sorted(own) != sorted(set(wanted)):
        return image
    order = [own.index(name) for name in wanted]
    return replace(
        image, pixels=map_pixels(image.pixels, lambda values: values[..., order]), channel_names=names
    )


def check_channel_names(image: Image, names: tuple[str, ...]) -> None:
    """Refuse an image whose channels, taken in their order, are not those that a model calls `names`.

    A lone channel has no order to get wrong, and colours or mere numbers say nothing of what was stained.
    """
    own, wanted = _comparable(image.channel_names), _comparable(names)
    if len(own) != len(wanted) or len(own) == 1 or RGB in (own, wanted):
        return
    for number, pair in enumerate(zip(own, wanted, strict=True)):
        if pair[0] != pair[1] and not any(map(_GENERIC.fullmatch, pair)):
            raise InputError(
                f"channel {number + 1} is {image.channel_names[number]}, and the model takes {names[number]} "
                f"there. The model's channels are {', '.join(names)}; the image's are "
                f"{', '.join(image.channel_names)}. If they show the same things, name them alike; "
                "otherwise train a model on these channels."
            )


def _colour_hint(image: Image) -> str:
    if image.channels != 3 or not all(map(_GENERIC.fullmatch, _comparable(image.channel_names))):
        return ""
    axes = "".join(axis for axis, size in image.stored.items() if size > 1).replace("C", "S")
    return f" If they are red, green and blue, say so with --axes {axes}." if "S" in axes else ""


def _comparable(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip().casefold() for name in names)


def grey(values: np.ndarray) -> np.ndarray:
    # Adding whole channels is several times quicker than mean(axis=-1).
    return (values[..., 0:1].astype(np.float32) + values[..., 1:2] + values[..., 2:3]) / np.float32(3)


def is_one_tint(image: Image) -> bool:
    """Whether a colour image is one signal on a dark ground, shown through a colour."""
    sample = _colours(image)
    return sample is not None and not _is_light(sample) and _along_one_line(sample)


def _suits_grey(image: Image) -> bool:
    """Whether the image is a stain on a light ground, or one signal shown through a colour."""
    sample = _colours(image)
    return sample is not None and (_is_light(sample) or _along_one_line(sample))


def _colours(image: Image) -> np.ndarray | None:
    if not isinstance(image.pixels, np.ndarray):
        return None  # telling would take a pass over the whole file
    colours = image.pixels.reshape(-1, 3)
    sample = colours[:: len(colours) // 8192 | 1].astype(np.float64)
    return sample[np.isfinite(sample).all(axis=1)]


def _is_light(sample: np.ndarray) -> bool:
    return len(sample) < 2 or bool(np.median(sample.min(axis=1)) > _LIGHT * sample.max())


def _along_one_line(sample: np.ndarray) -> bool:
    _, second, first = np.linalg.eigvalsh(np.cov(sample.T))
    return bool(second <= _TINT_SPREAD**2 * first)
