"""One image's picture for the page: a file that holds its JPEGs and marks.

A page that is opened from disk may load scripts but not data, so the file is a script: one call with a JSON
value, which `templates/pictures.js` reads. Arrays are little-endian and in base64, and places are (y, x).
"""

import hashlib
import json
import math
from base64 import b64encode
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cellcore.images import Image
from cellcore.report.backdrop import backdrop, flattened
from cellcore.report.overlay import CLASS_COLOURS, OUTLINE_COLOUR, TRUTH_COLOUR, Overlay
from cellcore.tiling import Window

FOLDER = "report-pictures"
CALL = b"showPicture(", b")"
WHOLE_PIXELS, WHOLE_PX = 21_000_000, 8192  # a camera's field, which is shown whole at full detail
OVERVIEW_PX, DETAIL_PX = 1536, 1536
MOST_POINTS = 100_000  # outside the detail of a huge image
JPEG_QUALITY = 85

Picture = dict[str, Any]


def picture_file(overlay: Overlay) -> tuple[str, bytes]:
    """Its path beside the page, and its content. The content names it, so no page shows another run's."""
    content = json.dumps(_picture(overlay), separators=(",", ":")).encode().join(CALL)
    return f"{FOLDER}/{hashlib.sha256(content).hexdigest()[:16]}.js", content


def read_picture(path: Path) -> Picture:
    return json.loads(path.read_bytes().removeprefix(CALL[0]).removesuffix(CALL[1]))


def _picture(overlay: Overlay) -> Picture:
    image = overlay.image
    height, width = map(int, image.shape[-2:])
    points = _plane(overlay.points)
    detail = None if _fits(height, width) else _busiest(overlay)
    kept, outlined, step = _thinned(points, detail)
    name = "colour" if image.colour else ", ".join(image.channel_names) or "image"
    colours = overlay.colours()
    numbers = {label: number for number, label in enumerate(colours)}
    remarks = [overlay.caption, "The brightest value through the stack is shown." * (len(image.shape) == 3)]
    remarks.append(f"Outside the frame, 1 point in {step} is drawn." * (step > 1))
    return {
        "width": width,
        "height": height,
        "pixel_um": image.spacing_um and float(image.spacing_um[-1]),
        "caption": " ".join(filter(None, remarks)),
        "detail": detail and _box(detail),
        "views": [_view(image, detail) | {"name": name}]
        + [
            _view(stain.image, detail)
            | {"name": stain.name, "intensities": _pack(stain.intensities[kept], "<f8")}
            for stain in overlay.stains
        ],
        "classes": list(colours.items()),
        "colours": {"point": CLASS_COLOURS[0], "truth": TRUTH_COLOUR, "outline": OUTLINE_COLOUR},
        "points": _pack(points[kept], "<f4"),
        "labels": _pack([] if overlay.labels is None else [numbers[overlay.labels[i]] for i in kept], "<u2"),
        "cells": _cells(overlay.cell_outlines, points, outlined),
        "truth": _pack(_plane(overlay.truth), "<f4"),
        "outlines": {
            "corners": [_pack(_plane(outline), "<f4") for outline in overlay.outlines],
            "names": list(map(str, overlay.outline_names)),
            "labels": [numbers[label] for label in overlay.outline_labels],
        },
    }


def _fits(height: int, width: int) -> bool:
    return height * width <= WHOLE_PIXELS and max(height, width) <= WHOLE_PX


def _busiest(overlay: Overlay) -> Window:
    """The part of a huge image that holds the most marks."""
    plane = overlay.image.shape[-2:]
    marks = np.concatenate([_plane(overlay.points), *map(_plane, overlay.outlines)])
    centre = np.divide(plane, 2)
    if len(marks):
        grid = tuple(math.ceil(side / DETAIL_PX) for side in plane)
        squares = np.ravel_multi_index(tuple((marks // DETAIL_PX).astype(int).T), grid, mode="clip")
        centre = marks[squares == np.bincount(squares).argmax()].mean(axis=0)
    starts = (
        int(max(0, min(at - DETAIL_PX / 2, side - DETAIL_PX))) for at, side in zip(centre, plane, strict=True)
    )
    return tuple(
        slice(start, min(start + DETAIL_PX, side)) for start, side in zip(starts, plane, strict=True)
    )


def _thinned(points: np.ndarray, detail: Window | None) -> tuple[np.ndarray, np.ndarray, int]:
    """The indices of the points to draw, those of the first of them that get outlines, and the step."""
    if not detail:
        return np.arange(len(points)), np.arange(len(points)), 1
    first, last = np.array([(span.start, span.stop) for span in detail]).T - 0.5
    is_inside = ((points >= first) & (points < last)).all(axis=1)
    inside, outside = np.flatnonzero(is_inside), np.flatnonzero(~is_inside)
    step = max(1, math.ceil(len(outside) / MOST_POINTS))
    return np.concatenate([inside, outside[::step]]), inside, step


def _view(image: Image, detail: Window | None) -> Picture:
    whole = tuple(slice(0, side) for side in image.shape[-2:])
    shown, contrast = backdrop(image, OVERVIEW_PX if detail else WHOLE_PX)
    parts = [(whole, shown)]
    if detail:
        parts.append((detail, contrast.show(flattened(image.pixels, detail), image.colour)))
    return {
        "limits": contrast.limits[0] if shown.ndim == 2 else None,
        "median": int(np.median(shown[:: 1 + len(shown) // 32, :: 1 + shown.shape[1] // 32])),
        "tiles": [{"box": _box(window), "jpeg": _jpeg(pixels)} for window, pixels in parts],
    }


def _cells(outlines: np.ndarray | None, points: np.ndarray, chosen: np.ndarray) -> Picture | None:
    """A byte for each coordinate: from the cell's point, in 127ths of the cell's reach."""
    if outlines is None or not len(chosen):
        return None
    offsets = (outlines[chosen][..., -2:] - points[chosen, None]).astype(np.float32)
    reach = np.maximum(np.abs(offsets).max(axis=(1, 2)), 1e-3)
    steps = np.rint(offsets * (127 / reach[:, None, None]))
    return {"reach": _pack(reach, "<f4"), "steps": _pack(steps, "i1")}


def _jpeg(pixels: np.ndarray) -> str:
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return _pack(cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1], "u1")


def _plane(places: np.ndarray | None) -> np.ndarray:
    return np.empty((0, 2)) if places is None or not len(places) else np.asarray(places)[:, -2:]


def _box(window: Window) -> list[int]:
    """x, y, width and height."""
    y, x = window
    return [int(x.start), int(y.start), int(x.stop - x.start), int(y.stop - y.start)]


def _pack(values: np.ndarray | list[int], dtype: str) -> str:
    return b64encode(np.asarray(values, dtype).tobytes()).decode()
