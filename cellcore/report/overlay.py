"""Results drawn over their image: as a picture for a page, or as a file."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellcore.images import Image, encode_jpeg, encode_png, thumbnail

PICTURE_PX, FILE_PX, SAMPLED_PX = 720, 4096, 6144
SMALL_PX = 512  # a tiny image is enlarged up to this, or dots would hide its cells
MOST_GAIN = 6  # more would show an empty field's noise
MOST_DOTS = 5000  # of one kind in a picture; more would hide the image and slow the page
DOT_COLOURS = ("#ff3d7f", "#00d5ff", "#ffd400", "#7dff4f", "#c58bff", "#ff8f1f")
TRUTH_COLOUR, OUTLINE_COLOUR = "#00c24e", "#ffd400"

Picture = dict[str, Any]  # JSON values, as the page's script takes them


@dataclass(frozen=True)
class Overlay:
    """Coordinates are (n, 2) as (y, x) or (n, 3) as (z, y, x), in pixels of `image`."""

    image: Image
    points: np.ndarray | None = None  # drawn as dots
    labels: Sequence[str] | None = None  # one for each point: its colour
    classes: Sequence[str] = ()  # every possible label, so that colours agree between images
    truth: np.ndarray | None = None  # drawn as rings
    outlines: Sequence[np.ndarray] = ()  # closed polygons
    caption: str = ""

    def dots_by_colour(self) -> list[tuple[str, str, np.ndarray]]:
        """(label, colour, points) for each class."""
        if self.points is None:
            return []
        if self.labels is None:
            return [("found", DOT_COLOURS[0], self.points)]
        labels = np.asarray(self.labels, dtype=str)
        return [
            (label, DOT_COLOURS[index % len(DOT_COLOURS)], self.points[labels == label])
            for index, label in enumerate(self.classes or sorted(set(self.labels)))
        ]


def draw_picture(overlay: Overlay) -> Picture:
    """A small JPEG, and the marks as SVG paths so that the page can switch them off."""
    height, width = overlay.image.shape[-2:]
    marks = [("dot", *entry) for entry in overlay.dots_by_colour()]
    if overlay.truth is not None:
        marks.insert(0, ("ring", "true", TRUTH_COLOUR, overlay.truth))
    step = max([1, *(math.ceil(len(points) / MOST_DOTS) for *_, points in marks)])
    radius = max(height, width) / 90
    ring = f"m{-radius:.2f} 0a1 1 0 0 0 {2 * radius:.2f} 0a1 1 0 0 0 {-2 * radius:.2f} 0"
    layers = [
        {
            "kind": kind,
            "label": label,
            "colour": colour,
            "path": "".join(f"M{xy}{'h0' if kind == 'dot' else ring}" for xy in _pairs(points[::step])),
        }
        for kind, label, colour, points in marks
    ]
    if overlay.outlines:
        path = "".join(f"M{' '.join(_pairs(outline))}Z" for outline in overlay.outlines if len(outline))
        layers.append({"kind": "line", "label": "outline", "colour": OUTLINE_COLOUR, "path": path})
    return {
        "jpeg": base64.b64encode(encode_jpeg(_backdrop(overlay.image, PICTURE_PX))).decode(),
        "width": int(width),
        "height": int(height),
        "layers": layers,
        "caption": "; ".join(filter(None, [overlay.caption, f"1 dot in {step} is drawn" * (step > 1)])),
    }


def _backdrop(image: Image, longest: int) -> np.ndarray:
    """A thumbnail shows 8-bit colour as it is stored, which in fluorescence is often too dark to check."""
    shown = thumbnail(image, longest)
    if not (image.colour and image.pixels.dtype == np.uint8):
        return shown
    gain = 255 / max(float(np.percentile(shown[::4, ::4], 99.9)), 255 / MOST_GAIN)
    return np.minimum(np.arange(256) * gain, 255).astype(np.uint8)[shown]


def _pairs(points: np.ndarray) -> list[str]:
    # In SVG the first pixel's centre is at 0.5.
    return [f"{x:.1f} {y:.1f}" for y, x in (np.asarray(points)[:, -2:] + 0.5).tolist()]


def encode_overlay(overlay: Overlay) -> bytes:
    """A PNG of the image with its points and outlines, at most FILE_PX on a side."""
    import PIL.Image
    import PIL.ImageDraw

    # A thumbnail is filtered down from up to four times its side. Asking for half of every nth pixel keeps
    # that to SAMPLED_PX, and a slide within memory.
    side = max(overlay.image.shape[-2:])
    longest = FILE_PX if side <= SAMPLED_PX else (side - 1) // (2 * math.ceil(side / SAMPLED_PX))
    canvas = PIL.Image.fromarray(_backdrop(overlay.image, longest))
    if (times := SMALL_PX // side) > 1:
        canvas = canvas.resize((times * canvas.width, times * canvas.height), PIL.Image.Resampling.BILINEAR)
    scale = np.divide(canvas.size[::-1], overlay.image.shape[-2:])
    radius = 1 + min(max(canvas.size) // 340, 2)
    pen = PIL.ImageDraw.Draw(canvas)

    def placed(points: np.ndarray) -> list[tuple[int, int]]:
        return [(x, y) for y, x in ((np.asarray(points)[:, -2:] + 0.5) * scale).astype(int).tolist()]

    for outline in overlay.outlines:
        corners = placed(outline)
        pen.line(corners + corners[:1], fill=OUTLINE_COLOUR, width=radius)
    for _, colour, points in overlay.dots_by_colour():
        for centre in placed(points):
            pen.circle(centre, radius, fill=colour)
    return encode_png(np.asarray(canvas))
