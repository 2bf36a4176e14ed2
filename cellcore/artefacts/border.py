"""Painting over the blank border that stitching, registration or turning leaves."""

from dataclasses import replace

import cv2
import numpy as np

from cellcore.images import Image

RIM_SHARE = 0.15  # a border takes up at least this much of the image's rim; a cell in a corner takes less
FRINGE_PX = 2  # interpolation mixes the border's value this far into the picture


def without_border(image: Image) -> Image:
    """A border has one value, beyond those of the picture that it adjoins."""
    pixels = np.asarray(image.pixels)
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    shares = (rim == corners[:, None]).all(axis=-1).mean(axis=1)
    border = _border(pixels, corners[shares.argmax()]) if shares.max() >= RIM_SHARE else None
    if border is None:
        return image
    painted = pixels.copy()
    painted[border] = _background(pixels, border)
    return replace(image, pixels=painted)


def _background(pixels: np.ndarray, border: np.ndarray) -> np.ndarray:
    """(pixel, channel): the picture's median, with its grain. Beside a flat border, noise would stand out."""
    y, x = np.nonzero(~border[:-1:3, :-1:3])
    a, b, c, d = (pixels[3 * y + down, 3 * x + right].astype(np.float32) for down, right in np.ndindex(2, 2))
    grain = np.nanmedian(np.abs(a - b - c + d), axis=0) / (2 * 0.6745)
    noise = np.random.default_rng(0).standard_normal((np.count_nonzero(border), 1), np.float32)
    values = np.clip(np.nanmedian(a, axis=0) + grain * noise, np.nanmin(a, axis=0), np.nanmax(a, axis=0))
    return values if pixels.dtype.kind == "f" else values.round()


def _border(pixels: np.ndarray, value: np.ndarray) -> np.ndarray | None:
    """(y, x): the pixels of `value` and their fringe, unless they are the background between cells."""
    blank = np.logical_and.reduce([pixels[..., k] == level for k, level in enumerate(value)])
    border = cv2.dilate(blank.view(np.uint8), np.ones((2 * FRINGE_PX + 1,) * 2)).view(bool)
    above = (pixels[::4, ::4][~border[::4, ::4]].astype(np.float32) - value).sum(axis=-1)
    if len(above) < 200:
        return None
    # A clipped background has other values close by, and a mask has only one other.
    near, far = sorted(np.nanquantile(above, [0.02, 0.98]), key=abs)
    if not (far and 0.1 < near / far < 1):
        return None
    # Thresholded cells also stand well off their background, but in many pieces or full of holes.
    outlines, _ = cv2.findContours((~blank).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    is_one_piece = abs(max(map(cv2.contourArea, outlines)) / np.count_nonzero(~blank) - 1) < 0.04
    return border if is_one_piece else None
