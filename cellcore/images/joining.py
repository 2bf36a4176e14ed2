"""Putting together the images of a field's files."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cellcore.errors import InputError
from cellcore.images import limits
from cellcore.images.channels import grey
from cellcore.images.image import Image
from cellcore.images.lazy import LazyArray, Pixels, map_pixels, project_planes
from cellcore.tiling import Window

Piece = tuple[str, Image]  # with its file's name


def join_planes(planes: Iterable[Piece], count: int, *, project: bool) -> Image:
    """A stack of `count` planes, or its maximum. The files do not say how far apart the planes are."""
    pieces = iter(planes)
    first = _, image = next(pieces)
    if count == 1:
        return image
    if len(image.shape) == 3:
        raise InputError("it is a stack itself, and cannot be one plane of a field. Check the group z.")
    if not project and isinstance(image.pixels, np.ndarray):
        limits.check_fits_in_memory((count, *image.pixels.shape), image.pixels.dtype)
    layers = [image.pixels]
    for piece in pieces:
        _check_same_size(first, piece)
        # A blank plane of grey stored as colour is read as colour.
        layer, channels = piece[1].pixels, piece[1].channels
        if channels != image.channels and {channels, image.channels} != {1, 3}:
            raise InputError(f"{piece[0]} has {channels} channel(s), and {first[0]} has {image.channels}.")
        if project and isinstance(layer, np.ndarray) and isinstance(layers[-1], np.ndarray):
            layer = np.fmax(layers.pop(), layer)  # so that a deep stack takes no more memory
        layers.append(layer)
        image = image if image.channels >= channels else piece[1]

    dtype, shape = np.result_type(*(layer.dtype for layer in layers)), image.pixels.shape

    def read(window: Window) -> np.ndarray:
        parts = np.broadcast_arrays(*(layer[window[-3:-1]] for layer in layers[window[0]]))
        stack = np.stack(parts, dtype=dtype)
        return np.broadcast_to(stack, (*stack.shape[:-1], shape[-1]))[..., window[-1]].copy()

    stack = LazyArray((len(layers), *shape), dtype, read)
    return replace(
        image,
        pixels=_like(layers, project_planes(stack) if project else stack),
        spacing_um=image.spacing_um if project else None,
        stored=_with_axis(image, "Z", count),
    )


def join_channels(pieces: Sequence[Piece], names: tuple[str, ...], count: int) -> Image:
    """Each piece is one channel, of the field's `count`."""
    image = pieces[0][1]
    layers = []
    for name, channel in pieces:
        _check_same_size(pieces[0], (name, channel))
        if channel.channels > 1 and not channel.colour:
            raise InputError(f"{name} has {channel.channels} channels, and cannot be one channel of a field.")
        # Some instruments save each channel in its display colour.
        layers.append(map_pixels(channel.pixels, grey) if channel.colour else channel.pixels)
    dtype = np.result_type(*(layer.dtype for layer in layers))

    def read(window: Window) -> np.ndarray:
        return np.concatenate([layer[window[:-1]] for layer in layers[window[-1]]], axis=-1, dtype=dtype)

    joined = LazyArray((*image.shape, len(layers)), dtype, read)
    return replace(
        image,
        pixels=layers[0] if len(layers) == 1 else _like(layers, joined),
        colour=False,
        channel_names=names,
        stored=_with_axis(image, "C", count),
        has_more_channels=len(pieces) < count,
        lossy=any(channel.lossy for _, channel in pieces),
    )


def _check_same_size(first: Piece, other: Piece) -> None:
    if first[1].shape != other[1].shape:
        raise InputError(
            f"{other[0]} gives {limits.size_text(other[1].shape)} pixels, and {first[0]} gives "
            f"{limits.size_text(first[1].shape)}. The files of one field must be of one size"
            + ("." if first[1].shape[-2:] != other[1].shape[-2:] else ": flatten them with --project max.")
        )


def _like(layers: Sequence[Pixels], joined: LazyArray) -> Pixels:
    """In memory if all its layers are."""
    return np.asarray(joined) if all(isinstance(layer, np.ndarray) for layer in layers) else joined


def _with_axis(image: Image, axis: str, size: int) -> dict[str, int]:
    sizes = {**image.stored, axis: size}
    return {axis: sizes[axis] for axis in "TZCYXS" if axis in sizes}
