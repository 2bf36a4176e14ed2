"""Opening a file, a field of several files or an array as images."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cellcore.errors import InputError
from cellcore.images.arrange import Item, list_items
from cellcore.images.formats import read_scenes
from cellcore.images.image import Image, ReadOptions, channel_index, channels_named
from cellcore.images.joining import join_channels, join_planes
from cellcore.images.lazy import LazyArray, Pixels, project_planes
from cellcore.images.limits import MAX_BYTES_AT_ONCE, size_text
from cellcore.images.scene import UNKNOWN, Scene
from cellcore.images.source import Part, Source
from cellcore.tiling import Window

DEFAULTS = ReadOptions()
_KEPT_OPEN = 8  # files of one field, for their other time points and channels

ImageLike = Image | np.ndarray | str | PathLike


class Entry(NamedTuple):
    """One scene and time point, not read yet."""

    scene: str | None
    time: int | None
    identity: dict[str, str]


class Reader:
    """A source's images. A lazy image keeps its files open; one in memory holds nothing of them."""

    def __init__(self, source: Source | str | PathLike, options: ReadOptions = DEFAULTS) -> None:
        self.source = source if isinstance(source, Source) else Source(Path(source), Path(source).name)
        self._options = options
        if self.source.fault:
            raise InputError(f"{self.source.path.name}: {self.source.fault}")
        first = open_items(self.source.path, options.axes)
        self._kept = {self.source.path: first}  # the other files open when they are read
        self.items = [Entry(i.scene, i.time, self.source.identity(i.scene, i.identity)) for i in first]

    def read(self, number: int) -> Image:
        return self._read(number, self._options.channel)

    def release(self) -> None:
        """Images that were read stay usable."""
        self._kept = {}

    def _read(self, number: int, channel: str | None, shape: tuple[int, ...] | None = None) -> Image:
        with explaining(self.source.path):
            image = self._joined(number, channel)
            if shape and shape != image.shape:
                raise InputError(
                    f"channel {channel} has {size_text(image.shape)} pixels, and the one chosen has "
                    f"{size_text(shape)}. If they differ in their planes, flatten them with --project max."
                )
        return replace(
            _sized(image, self._options),
            identity=self.items[number].identity,
            source=self.source,
            read_channel=partial(self._read, number, shape=image.shape),
        )

    def _joined(self, number: int, channel: str | None) -> Image:
        names, parts = self.source.channels, self.source.parts
        if len(names) < 2:  # then the channels are those inside the files
            inside = None if channel and channels_named(channel, names) else channel
            return self._planes(parts or [Part(self.source.path, self.source.name, 0)], number, inside)
        present = sorted({part.channel for part in parts})
        wanted = present if channel is None else [channel_index(channel, len(names), names)]
        pieces = []
        for index in wanted:
            if not (own := [part for part in parts if part.channel == index]):
                raise InputError(f"its file for channel {names[index]} is missing, which other fields have.")
            pieces.append((own[0].path.name, self._planes(own, number, None)))
        return join_channels(pieces, tuple(names[index] for index in wanted), len(present))

    def _planes(self, parts: Sequence[Part], number: int, channel: str | None) -> Image:
        project = self._options.project
        planes = ((part.path.name, self._file(part.path, number, channel)) for part in parts)
        return join_planes(planes, len(parts), project=bool(project))

    def _file(self, path: Path, number: int, channel: str | None) -> Image:
        items = self._kept.get(path) or open_items(path, self._options.axes)
        if 0 < len(self._kept) < _KEPT_OPEN:
            self._kept[path] = items
        with explaining(path):
            if len(items) != len(self.items):
                raise InputError(
                    f"it holds {len(items)} scenes or time points, and its partner {len(self.items)}."
                )
            return items[number].read(channel, self._options.project)


@contextmanager
def open_images(
    source: Source | str | PathLike, options: ReadOptions = DEFAULTS
) -> Iterator[Iterator[Image]]:
    """Yield a file's or field's images, one for each scene and time point, each read when it is reached."""
    reader = Reader(source, options)
    try:
        yield map(reader.read, range(len(reader.items)))
    finally:
        reader.release()


def read_image(
    image: ImageLike,
    *,
    axes: str | None = None,
    channel: int | str | None = None,
    project: str | None = None,
    spacing_um: float | Sequence[float] | None = None,
) -> Image:
    """One image, from a file or an array.

    An array is (y, x), (y, x, 1), colour as (y, x, 3), or (y, x, 4): four channels, unless the last is
    opaque alpha. Any other needs `axes`, such as "ZYX". `channel` is a name, or a number from 1.
    `project="max"` flattens a stack. `spacing_um` replaces the file's pixel size: one number for all axes,
    or one for each of (y, x) or (z, y, x).
    """
    found = as_image(image, ReadOptions(axes, None if channel is None else str(channel), project))
    if spacing_um is None:
        return found
    steps, count = np.atleast_1d(spacing_um), len(found.shape)
    if project and len(steps) == 3:
        steps = steps[1:]
    fits = steps.dtype.kind in "uif" and steps.shape in ((1,), (count,))
    if not fits or not all(0 < step < math.inf for step in steps):
        raise InputError(
            f"spacing_um={spacing_um} does not fit the image. Give one size above 0 in micrometres, or one "
            f"for each of ({', '.join('zyx'[-count:])})."
        )
    spacing = tuple(np.broadcast_to(steps.astype(float), count).tolist())
    return _in_all_channels(found, lambda each: replace(each, spacing_um=spacing))


def as_image(image: ImageLike, options: ReadOptions = DEFAULTS) -> Image:
    """As `read_image`, with the options of a command."""
    if isinstance(image, str | PathLike):
        reader = Reader(image, options)
        try:
            _check_single(len(reader.items), reader.source.name)
            return reader.read(0)
        finally:
            reader.release()
    if not isinstance(image, Image):
        image = _from_array(np.asarray(image), options)
    elif options.channel is not None:
        image = image.with_channel(options.channel)
    if options.project and len(image.shape) == 3:
        image = _in_all_channels(image, _flattened)
    return _in_all_channels(image, partial(_sized, options=options)) if options.pixel_size else image


def _from_array(array: np.ndarray, options: ReadOptions) -> Image:
    axes = "YX" if array.ndim == 2 else UNKNOWN * array.ndim
    if array.ndim == 3 and array.shape[-1] in (1, 3, 4) and len(options.axes or "YX") == 2:
        axes = "YXC" if array.shape[-1] == 4 and not _is_opaque(array[..., 3]) else "YXS"
    items = list_items([Scene(array, axes, in_parts=array.nbytes > MAX_BYTES_AT_ONCE)], options.axes)
    _check_single(len(items), "The array")

    def read(channel: str | None) -> Image:
        return replace(items[0].read(channel, options.project), read_channel=read)

    return read(options.channel)


def _is_opaque(alpha: np.ndarray) -> bool:
    """Alpha is full at the top of an unsigned type, and at 1 or 255 in any other."""
    full = [np.iinfo(alpha.dtype).max] if alpha.dtype.kind == "u" else [1, 255]
    return any((alpha == value).all() for value in full)


def _flattened(stack: Image) -> Image:
    flat = project_planes(stack.pixels)
    pixels = np.asarray(flat) if isinstance(stack.pixels, np.ndarray) else flat
    return replace(stack, pixels=pixels, spacing_um=stack.spacing_um and stack.spacing_um[1:])


def _sized(image: Image, options: ReadOptions) -> Image:
    """A stack stays without a size, since the step between its planes is not known."""
    if options.pixel_size and image.spacing_um is None and len(image.shape) == 2:
        return replace(image, spacing_um=(options.pixel_size,) * 2)
    return image


def _in_all_channels(image: Image, change: Callable[[Image], Image]) -> Image:
    """Change the image, and whatever its `with_channel` and `all_channels` give."""

    def read(channel: str | None) -> Image:
        return _in_all_channels(image.with_channel(channel) if channel else image.all_channels(), change)

    return replace(change(image), read_channel=read)


def open_items(path: Path, axes: str | None) -> list[Item]:
    scenes = open_scenes(path)
    with explaining(path):
        return list_items(scenes, axes)


def open_scenes(path: Path) -> list[Scene]:
    """The file closes as soon as nothing is left that can read from it."""
    with explaining(path), ExitStack() as handles:
        scenes = read_scenes(path, handles)
        still_open = handles.pop_all()

    def read(values: Pixels, window: Window) -> np.ndarray:
        with explaining(path):
            return values[window]

    weakref.finalize(read, still_open.close)
    return [
        replace(s, values=LazyArray(s.values.shape, s.values.dtype, partial(read, s.values))) for s in scenes
    ]


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn any failure into a message that starts with the file's name."""
    name = path.name
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{name}: "):
            raise
        raise InputError(f"{name}: {error}") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{name}: cannot be opened ({error.strerror or error}).") from error
    except MemoryError as error:
        raise InputError(f"{name}: there is not enough free memory to read it.") from error
    except Exception as error:  # decoders raise every kind of error on damaged data
        cause = str(error)[:200] or type(error).__name__
        raise InputError(
            f"{name}: cannot be read ({cause}). It may be truncated or damaged: copy or export it again."
        ) from error


def _check_single(count: int, name: str) -> None:
    if count > 1:
        raise InputError(
            f"{name}: it holds {count} scenes or time points, and one image is needed here. "
            "Go through them with cellcore.images.open_images."
        )
