"""Annotations that are images: label masks, binary masks and dot images."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cellcore.errors import InputError
from cellcore.images import Image, Pixels
from cellcore.images.arrange import Item, list_items
from cellcore.images.formats import BY_SUFFIX
from cellcore.images.lazy import map_pixels
from cellcore.images.limits import size_text
from cellcore.images.reading import explaining, open_scenes
from cellcore.images.scene import UNKNOWN, Scene


def read_labels(path: Path, image: Image) -> Pixels:
    """Whole numbers, (y, x, 1) or (z, y, x, 1), with 0 as background. Lazy where the file is huge.

    The size is checked against `image`. Of several scenes or time points, the image's own is read.
    """
    items = label_items(path, image)
    with explaining(path):
        item = items[0] if len(items) == 1 else _matching(items, image)
        pixels = replace(item, source=replace(item.source, palette=None)).read().pixels
        _check_shape(pixels.shape[:-1], image)
        if BY_SUFFIX[path.suffix.lower()].name == "JPEG":  # its noise is not objects
            return map_pixels(pixels, lambda values: (values.max(-1, keepdims=True) > 127).astype(np.uint8))
        if _is_reordered(item.source.palette):
            pixels = item.read().pixels
        if item.sizes.get("S") in (2, 4) and isinstance(pixels, np.ndarray) and not pixels.any():
            alpha = np.asarray(replace(item, axes=item.axes.replace("S", "C")).read().pixels)[..., -1:]
            pixels = pixels if alpha.all() else (alpha > 0).astype(np.uint8)  # black marks on a clear layer
        if pixels.shape[-1] not in (1, 3) or (pixels.shape[-1] == 3 and pixels.dtype.kind != "u"):
            raise InputError(f"it has {pixels.shape[-1]} channels. Save masks and dot images with one.")

    def whole_numbers(values: np.ndarray) -> np.ndarray:
        if values.shape[-1] == 3:  # each colour is a label
            return (values.astype(np.int64) << np.array([2, 1, 0]) * 8 * values.itemsize).sum(
                -1, keepdims=True
            )
        if values.dtype.kind == "f":
            values = np.nan_to_num(values)
            if (values % 1).any():
                raise InputError(
                    f"{path.name}: it holds fractions, as a density or probability map does. "
                    "Masks and dot images need whole numbers."
                )
            return values.astype(np.int64)
        return values

    return map_pixels(pixels, whole_numbers)


def label_items(path: Path, image: Image) -> list[Item]:
    scenes = open_scenes(path)
    with explaining(path):
        return list_items([_with_axes_of(image, scene) for scene in scenes], None)


def _with_axes_of(image: Image, scene: Scene) -> Scene:
    """Tools save masks without axes, or call every stack Z. The image that they belong to settles it."""
    shape = scene.values.shape
    if not set(scene.axes) & {UNKNOWN, "Z", "T"}:
        return scene
    like_file = {axis: size for axis, size in image.stored.items() if axis not in "CS" and size > 1}
    for sizes in (like_file, dict(zip("ZYX"[-len(image.shape) :], image.shape, strict=True))):
        if tuple(sizes.values()) == tuple(size for size in shape if size > 1):
            letters = iter(sizes)
            return replace(scene, axes="".join(next(letters) if size > 1 else UNKNOWN for size in shape))
    if UNKNOWN in scene.axes:
        _check_shape(tuple(size for size in shape if size > 1), image)
    return scene


def _is_reordered(palette: np.ndarray | None) -> bool:
    """A palette's indices are the labels, unless it holds only the colours used and black is not first."""
    if palette is None or palette.shape[1] != 3 or len(palette) >= 256:
        return False
    is_black = palette.max(axis=1) == 0
    return bool(is_black.any() and not is_black[0])


def _matching(items: list[Item], image: Image) -> Item:
    for item in items:
        if item.scene in (None, image.scene) and item.time in (None, image.time):
            return item
    raise InputError(f"none of its {len(items)} scenes or time points is the image's. Save one for each.")


def _check_shape(shape: tuple[int, ...], image: Image) -> None:
    planes = image.shape[0] if len(image.shape) == 3 else image.stored.get("Z")
    if shape not in (image.shape[-2:], (planes, *image.shape[-2:])):
        turned = shape[-2:] == image.shape[-2:][::-1] != image.shape[-2:]
        raise InputError(
            f"it is {size_text(shape)} pixels, and its image is {size_text(image.shape)}. "
            + ("It looks turned, perhaps by a program that applies EXIF rotation. " if turned else "")
            + "Save it at the image's size."
        )
