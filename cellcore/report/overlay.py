"""Results that are to be drawn over their image, and a file that has them drawn in."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cellcore.images import Image, encode_png
from cellcore.report.backdrop import thumbnail

FILE_PX = 4096
SMALL_PX = 512  # a tiny image is enlarged up to this, or dots would hide its cells
CLASS_COLOURS = ("#ff3d7f", "#00d5ff", "#ffd400", "#7dff4f", "#c58bff", "#ff8f1f", "#4f7dff", "#00e0a8")
TRUTH_COLOUR, OUTLINE_COLOUR = "#00c24e", "#ffd400"


@dataclass(frozen=True)
class Stain:
    """A marker's channel. The page calls a point positive if its intensity reaches the run's level."""

    name: str
    image: Image
    intensities: np.ndarray  # one for each point; NaN where it was not measured


@dataclass(frozen=True)
class Overlay:
    """Coordinates are (n, 2) as (y, x) or (n, 3) as (z, y, x), in pixels of `image`, which may be huge."""

    image: Image
    points: np.ndarray | None = None  # drawn as dots
    labels: Sequence[str] | None = None  # the class of each point
    classes: Sequence[str] = ()  # every possible label, so that colours agree between images
    truth: np.ndarray | None = None  # drawn as rings
    outlines: Sequence[np.ndarray] = ()  # closed polygons, such as regions and colonies
    caption: str = ""
    cell_outlines: np.ndarray | None = None  # (n, corners, 2): one for each point
    outline_names: Sequence[str] = ()  # written on the outlines
    outline_labels: Sequence[str] = ()  # the class of each outline
    stains: Sequence[Stain] = ()

    def colours(self) -> dict[str, str]:
        """For each class."""
        used = {*(() if self.labels is None else self.labels), *self.outline_labels}
        names = [*self.classes, *sorted(used.difference(self.classes))]
        return {str(name): CLASS_COLOURS[index % len(CLASS_COLOURS)] for index, name in enumerate(names)}


def encode_overlay(overlay: Overlay) -> bytes:
    """A PNG of the image with its points and outlines, at most FILE_PX on a side."""
    canvas = np.ascontiguousarray(thumbnail(overlay.image, FILE_PX))
    if (times := SMALL_PX // max(overlay.image.shape[-2:])) > 1:
        canvas = cv2.resize(canvas, None, fx=times, fy=times)
    scale = np.divide(canvas.shape[:2], overlay.image.shape[-2:])
    radius = 1 + min(max(canvas.shape) // 340, 2)
    colours = {label: _rgb(colour) for label, colour in overlay.colours().items()}

    def placed(points: np.ndarray) -> np.ndarray:
        return ((np.asarray(points)[..., -2:] + 0.5) * scale)[..., ::-1].astype(np.int32)

    for index, outline in enumerate(overlay.outlines):
        colour = (
            colours[overlay.outline_labels[index]] if len(overlay.outline_labels) else _rgb(OUTLINE_COLOUR)
        )
        cv2.polylines(canvas, [placed(outline)], True, colour, max(1, radius - 1))
    for index, centre in enumerate(() if overlay.points is None else placed(overlay.points).tolist()):
        colour = _rgb(CLASS_COLOURS[0]) if overlay.labels is None else colours[overlay.labels[index]]
        if overlay.cell_outlines is None:
            cv2.circle(canvas, centre, radius, colour, cv2.FILLED)
        else:
            cv2.circle(canvas, centre, 1, colour, cv2.FILLED)
            cv2.polylines(canvas, [placed(overlay.cell_outlines[index])], True, colour)
    return encode_png(canvas)


def _rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))
