"""From an image of any size to the small arrays that grading works on."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cellcore.artefacts import without_artefacts
from cellcore.errors import InputError
from cellcore.images import Image, fit_channels
from cellcore.tiling import tiles
from mil_net.architecture import Framing

SMALLEST_PX = 32
_BLOCK_PX = 2048


def working_copy(image: Image, channels: int, side_px: int) -> tuple[Image, str]:
    """The image as training and grading take it in, and a note on its channels or ""."""
    image, note = fit_channels(without_artefacts(image), channels, channels == 3, 2)
    if min(image.shape) < SMALLEST_PX:
        raise InputError(
            f"the image is {image.shape[1]}×{image.shape[0]} pixels, and grading needs {SMALLEST_PX} a side. "
            "Give it the whole field."
        )
    pixels = shrink(image, side_px)
    spacing = image.spacing_um and tuple(np.multiply(image.spacing_um, image.shape) / pixels.shape[:2])
    return Image(pixels, spacing, colour=channels == 3), note


def framed(pixels: np.ndarray, framing: Framing) -> np.ndarray:
    """A working copy (y, x, channel) at the size of the encoder's input."""
    return resize(pixels, framing.size(pixels.shape))


def field_um(image: Image) -> float | None:
    """The side of a square as large as the field of view, if the image knows its pixel size."""
    return math.sqrt(math.prod([*image.spacing_um, *image.shape])) if image.spacing_um else None


def shrink(image: Image, side_px: int) -> np.ndarray:
    """Finite float32 (y, x, channel), at most `side_px` a side. A large image is read block by block."""
    factor = max(1, max(image.shape) // side_px)
    binned = np.empty((*(math.ceil(side / factor) for side in image.shape), image.channels), np.float32)
    for tile in tiles(binned.shape[:2], [max(1, _BLOCK_PX // factor)] * 2):
        window = tuple(slice(part.start * factor, part.stop * factor) for part in tile.core)
        block = _finite(np.asarray(image.pixels[window], np.float32))
        # Whole bins are several times quicker than any other ratio.
        rows, columns = binned[tile.core].shape[:2]
        if block.shape[:2] != (rows * factor, columns * factor):
            block = np.pad(block, [(0, -side % factor) for side in block.shape[:2]] + [(0, 0)], "edge")
        binned[tile.core] = resize(block, (rows, columns))
    scale = min(1, side_px / max(image.shape))
    return resize(binned, [max(1, round(side * scale)) for side in image.shape])


def resize(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """(y, x) or (y, x, channel) at another (y, x): averaged when it shrinks, bicubic when it grows."""
    method = cv2.INTER_AREA if math.prod(shape) < math.prod(values.shape[:2]) else cv2.INTER_CUBIC
    resized = cv2.resize(np.ascontiguousarray(values, np.float32), (shape[1], shape[0]), interpolation=method)
    return resized.reshape(*shape, *values.shape[2:])


def turn(pixels: np.ndarray, view: int) -> np.ndarray:
    """One of the eight turned and mirrored views of (y, x, ...). Views 0 to 3 keep the shape."""
    pixels = pixels[:: -1 if view & 1 else 1, :: -1 if (view + 1) & 2 else 1]
    return pixels.swapaxes(0, 1) if view & 4 else pixels


def _finite(block: np.ndarray) -> np.ndarray:
    valid = np.isfinite(block)
    if valid.all():
        return block
    return np.where(valid, block, np.median(block[valid]) if valid.any() else np.float32(0))
