"""An image with known axes, and the options that say how to read one."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cellcore.errors import InputError
from cellcore.images.lazy import Pixels, map_pixels
from cellcore.images.source import Source
from cellcore.tiling import tiles

RGB = ("red", "green", "blue")


@dataclass(frozen=True)
class ReadOptions:
    axes: str | None = None
    channel: str | None = None
    project: str | None = None
    pixel_size: float | None = None  # µm in y and x, for files that have none

    def __post_init__(self) -> None:
        if self.pixel_size is not None and not 0 < self.pixel_size < math.inf:
            raise InputError(f"--pixel-size {self.pixel_size} is not a size. Give micrometres, such as 0.65.")
        if self.project not in (None, "max"):
            raise InputError(f"--project {self.project} is not known. The one projection is --project max.")
        if self.axes is not None:
            letters = set(self.axes.upper())
            if len(letters) < len(self.axes) or not set("YX") <= letters <= set("PTZCYXS"):
                raise InputError(
                    f"--axes {self.axes} is not an axis order. Give Y, X and any of Z (depth), C (channel), "
                    "S (red, green, blue), T (time) and P (position), once each, such as --axes ZYX."
                )


@dataclass(frozen=True, eq=False)
class Image:
    pixels: Pixels  # (y, x, channel) or (z, y, x, channel), in the file's own type
    spacing_um: tuple[float, ...] | None = None  # one for each spatial axis
    colour: bool = False  # the three channels are red, green and blue
    channel_names: tuple[str, ...] = ()
    scene: str | None = None  # set only where the file has several
    time: int | None = None  # from 1; set only where the file has several
    # The scene's axes and their sizes as stored. Annotation tools number planes by these.
    stored: Mapping[str, int] = field(default_factory=dict)
    lossy: bool = False  # stored as JPEG, which smooths the camera's noise into blotches
    # Reads any of the field's channels, also those that `pixels` leaves out, or all of them for None.
    read_channel: Callable[[str | None], "Image"] | None = field(default=None, repr=False)
    has_more_channels: bool = False  # than `pixels` shows
    valid: Pixels | None = field(default=None, repr=False)  # (y, x), False where nothing was imaged
    identity: Mapping[str, str] = field(default_factory=dict)  # its well, field and so on: see names.py
    source: Source | None = field(default=None, repr=False)  # None for an array

    @property
    def shape(self) -> tuple[int, ...]:
        """(y, x) or (z, y, x)."""
        return tuple(self.pixels.shape[:-1])

    @property
    def channels(self) -> int:
        return self.pixels.shape[-1]

    @property
    def imaged_px(self) -> int:
        """The pixels of one plane, without the gaps of a mosaic."""
        if self.valid is None:
            return math.prod(self.shape[-2:])
        blocks = tiles(self.valid.shape, (4096, 4096))
        return sum(int(np.count_nonzero(self.valid[block.core])) for block in blocks)

    def with_channel(self, channel: int | str) -> "Image":
        """One of all the field's channels, by its number from 1 or its name."""
        channel = str(channel)
        if self.read_channel:
            return self.read_channel(channel)
        index = channel_index(channel, self.channels, self.channel_names or (RGB if self.colour else ()))
        return replace(
            self,
            pixels=map_pixels(self.pixels, lambda values: values[..., index : index + 1]),
            colour=False,
            channel_names=self.channel_names[index : index + 1],
            has_more_channels=True,
            read_channel=lambda other: self if other is None else self.with_channel(other),
        )

    def all_channels(self) -> "Image":
        """The field as it is without a choice of channel."""
        return self.read_channel(None) if self.read_channel and self.has_more_channels else self


def channel_index(channel: str, count: int, names: tuple[str, ...]) -> int:
    wanted = str(channel).strip().casefold()
    if wanted.isdecimal() and 1 <= int(wanted) <= count:
        return int(wanted) - 1
    matches = channels_named(wanted, names)
    if len(matches) == 1:
        return matches[0]
    if count == 1:
        raise InputError(f"there is no channel '{channel}': the image has only one channel.")
    cause = "several channels are named" if matches else "there is no channel"
    raise InputError(f"{cause} '{channel}'. Choose from {list_channels(count, names)}.")


def channels_named(name: str, names: tuple[str, ...]) -> list[int]:
    """Those with this whole name or, failing that, with it as a word: DAPI for "UV - DAPI"."""
    wanted, plain = name.strip().casefold(), [each.strip().casefold() for each in names]
    whole = [index for index, each in enumerate(plain) if each == wanted]
    if whole or wanted.isdecimal():
        return whole
    return [index for index, each in enumerate(plain) if wanted in re.split(r"[\s_]+", each)]


def list_channels(count: int, names: tuple[str, ...]) -> str:
    if names:
        return ", ".join(f"{number} ({name})" for number, name in enumerate(names, 1))
    return f"1 to {count}"
