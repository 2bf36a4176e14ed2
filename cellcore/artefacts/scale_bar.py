"""Painting over a burnt-in scale bar, which would shift an image's contrast and pass for cells."""

from dataclasses import replace

import cv2
import numpy as np

from cellcore.images import Image

SHORTEST_PX = 20
SLIMNESS = 5  # a bar is at least this many times as long as it is thick
WIDEST = 0.6  # of the image; a longer line is a border or a seam
EDGES_TRIED = 6

Box = tuple[int, int, int, int]  # x, y, width, height


def without_scale_bar(image: Image) -> Image:
    """The image without a level bar in its top or bottom quarter, nor that bar's label."""
    pixels = np.asarray(image.pixels)
    band = len(pixels) // 4
    for rows in (slice(len(pixels) - band, None), slice(0, band)):
        drawn = _drawn(pixels[rows])
        if drawn is not None:
            cleaned = pixels.copy()
            cleaned[rows] = _painted_over(pixels[rows], drawn)
            return replace(image, pixels=cleaned)
    return image


def _drawn(band: np.ndarray) -> np.ndarray | None:
    """Which pixels of (y, x, channel) belong to a bar, its label, or the panel behind them."""
    for y, columns in _long_edges(band):
        for inside, outside in ((y, y + 1), (y + 1, y)):
            likeness, x = _likeness(band, inside, outside, columns), (columns.start + columns.stop) // 2
            if panel := _panel(likeness, inside, x):
                drawn = _filled(panel, likeness.shape)
            elif bar := _bar(likeness, inside, x):
                drawn = _filled(bar, likeness.shape) | _label(likeness, bar)
            else:
                continue
            return cv2.dilate(drawn, np.ones((5, 5)))  # smoothed type and JPEG leave a halo
    return None


def _long_edges(band: np.ndarray) -> list[tuple[int, slice]]:
    """The longest level edges that are sharper than optics allow: the row above each, and its columns."""
    flat = band.reshape(len(band), -1)
    flat = np.ascontiguousarray(flat, flat.dtype if flat.dtype in (np.uint8, np.uint16) else np.float32)
    low, high = cv2.minMaxLoc(flat)[:2]
    steps = (cv2.absdiff(flat[1:], flat[:-1]) > (high - low) / 4).view(np.uint8).reshape(-1, *band.shape[1:])
    long = cv2.erode(steps, np.ones((1, SHORTEST_PX)), borderValue=(0,) * 4)
    if not long.any():
        return []
    rows = long.reshape(steps.shape).any(axis=-1)
    # Spaced out, so that the two edges of a hairline do not join.
    stats = cv2.connectedComponentsWithStats(np.kron(rows, [[1], [0]]).astype(np.uint8))[2][1:]
    longest = stats[np.argsort(-stats[:, 2], kind="stable")[:EDGES_TRIED]]
    return [(y // 2, slice(x, x + width)) for x, y, width, *_ in longest]


def _likeness(band: np.ndarray, inside: int, outside: int, columns: slice) -> np.ndarray:
    """(y, x): 1 for the colour on one side of an edge, and 0 for one as far from it as the other side."""
    colour, ground = np.median(band[[inside, outside], columns], axis=1).astype(np.float32)
    return 1 - np.abs(band - colour).max(axis=-1) / max(np.abs(ground - colour).max(), 1e-30)


def _bar(likeness: np.ndarray, y: int, x: int) -> Box | None:
    """The patch at a pixel, if it is a slim rectangle of even colour once ticks and letters are left off."""
    runs = cv2.morphologyEx((likeness > 0.6).view(np.uint8), cv2.MORPH_OPEN, np.ones((1, SHORTEST_PX - 1)))
    if not runs[y, x]:
        return None
    (left, top, width, height), patch = _patch(runs, y, x)
    is_slim = SLIMNESS * height <= width <= WIDEST * runs.shape[1] and 0 < top < len(runs) - height
    is_even = patch.mean() >= 0.95 and np.median(likeness[top : top + height, left : left + width]) > 0.95
    return (left, top, width, height) if is_slim and is_even else None


def _panel(likeness: np.ndarray, y: int, x: int) -> Box | None:
    """The patch at a pixel, if it is a plain rectangle with something drawn on it."""
    alike = (likeness > 0.8).view(np.uint8)
    if not alike[y, x]:
        return None
    box, patch = _patch(alike, y, x)
    is_closed = min(patch[[0, -1]].mean(), patch[:, [0, -1]].mean()) > 0.98
    return box if is_closed and 0.4 < patch.mean() < 0.97 and box[2] <= WIDEST * alike.shape[1] else None


def _patch(mask: np.ndarray, y: int, x: int) -> tuple[Box, np.ndarray]:
    """The box round the connected part of `mask` at a pixel, and which pixels of that box it holds."""
    labels, stats = cv2.connectedComponentsWithStats(mask)[1:3]
    left, top, width, height = stats[labels[y, x], :4].tolist()
    return (left, top, width, height), labels[top : top + height, left : left + width] == labels[y, x]


def _label(likeness: np.ndarray, bar: Box) -> np.ndarray:
    """Thin strokes near the bar that are closer to its colour than the cells are."""
    x, y, width, height = bar
    beside, above = max(width // 4, 40), max(width // 2, 30)
    near = _filled((x - beside, y - above, width + 2 * beside, height + 2 * above), likeness.shape)
    level = np.clip(np.quantile(likeness[near == 0], 0.999), 0.3, 0.85) if not near.all() else 0.85
    alike, thick = (likeness > level).view(np.uint8), max(7, width // 12) | 1
    blobs = cv2.dilate(cv2.erode(alike, np.ones((thick, thick))), np.ones((thick + 6, thick + 6)))
    return alike & near & (1 - blobs)


def _filled(box: Box, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.rectangle(np.zeros(shape, np.uint8), box, (1,), cv2.FILLED)


def _painted_over(band: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    planes = np.moveaxis(band, -1, 0).astype(np.float32, order="C")
    painted = np.stack([cv2.inpaint(plane, drawn, 3, cv2.INPAINT_NS) for plane in planes], axis=-1)
    return np.where(drawn[..., None], painted, band)
