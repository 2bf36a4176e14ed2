"""Reading dots from any kind of file, and placing them in their image."""

from os import PathLike
from pathlib import Path
from unicodedata import normalize

import numpy as np

from cellcore.annotations import checks, polygons
from cellcore.annotations.formats import read_drawing
from cellcore.annotations.labels import label_items, read_labels
from cellcore.annotations.marks import Area, Dots, Drawing, Mark, Place
from cellcore.annotations.objects import inner_point, lit_pixels, object_centres
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.images.finding import item_suffix
from cellcore.images.formats import is_image_name
from cellcore.images.limits import check_fits_in_memory
from cellcore.images.reading import explaining


def read_dots(path: Path, image: Image, *, are_masks: bool = False, partial: bool = False) -> Dots:
    """The file's dots, checked against `image`. With `partial`, only some regions are meant to be dotted."""
    path = Path(path)
    with explaining(path):
        if is_image_name(path.name):
            return Dots(_from_picture(path, image, are_masks))
        drawing = read_drawing(path)
        if lines := drawing.skipped_lines:
            listed = ", ".join(map(str, lines[:20])) + (", ..." if len(lines) > 20 else "")
            say(f"{path.name}: left out {len(lines)} row(s) without coordinates, in line(s) {listed}.")
        marks = _marks(drawing, image, are_masks)
        if image.time and item_suffix(None, image.time) not in path.name:  # a file for the whole series
            checks.check_frames({mark.place.time for mark in marks}, image)
            marks = [mark for mark in marks if mark.place.time in (None, image.time - 1)]
        points = checks.inside_image(_points(marks, drawing, image), image)
        if drawing.is_table:
            checks.check_on_cells(points, image, partial=partial)
        if drawing.may_be_scaled:
            checks.check_in_pixels(points, image)
        return Dots(points, _classes(marks))


def as_dots(
    dots: Dots | np.ndarray | str | PathLike, image: Image, *, are_masks: bool = False, partial: bool = False
) -> Dots:
    """dots: a file, or (n, axes) as (y, x) or (z, y, x). With `are_masks`, an array is a mask."""
    if isinstance(dots, str | PathLike):
        return read_dots(Path(dots), image, are_masks=are_masks, partial=partial)
    values = np.asarray(dots.points if isinstance(dots, Dots) else dots)
    axes = len(image.shape)
    if values.shape == image.shape and not isinstance(dots, Dots) and values.shape[-1] > axes:
        return Dots(object_centres(values) if are_masks else lit_pixels(values[..., None]))
    if values.size and (values.ndim != 2 or values.shape[1] != axes or values.dtype.kind not in "uif"):
        raise InputError(
            f"Dots must be numbers of shape (n, {axes}) as ({', '.join('zyx'[-axes:])}), or a mask of "
            f"the image's shape {image.shape}. These have shape {values.shape}."
        )
    points = checks.inside_image(values.astype(float).reshape(-1, axes), image)
    if not isinstance(dots, Dots):
        checks.check_on_cells(points, image, partial=partial)
        return Dots(points)
    if dots.classes is not None and len(dots.classes) != len(points):
        raise InputError(f"There are {len(points)} dots and {len(dots.classes)} classes. Give one for each.")
    return Dots(points, None if dots.classes is None else tuple(map(str, dots.classes)))


def covers(path: Path, image: Image) -> bool | None:
    """Whether a file for a whole series has dots for this image. None if it does not tell them apart."""
    if is_image_name(path.name):
        item = label_items(path, image)[0]
        return None if (image.scene and not item.scene) or (image.time and not item.time) else True
    drawing = read_drawing(path)
    with explaining(path):
        times = {_resolve(shape.place, image).time for shape in drawing.marks or drawing.areas}
        checks.check_frames(times, image)
    return None if image.scene or not image.time or None in times else not times or image.time - 1 in times


def _from_picture(path: Path, image: Image, are_masks: bool) -> np.ndarray:
    labels = read_labels(path, image)
    if labels.ndim < image.pixels.ndim:
        raise InputError("it is one plane, and its image is a stack. Give a stack, or use --project max.")
    if are_masks:
        check_fits_in_memory(labels.shape, np.dtype(np.int32))
    points = object_centres(np.asarray(labels)[..., 0]) if are_masks else lit_pixels(labels)
    return points[:, -len(image.shape) :]


def _marks(drawing: Drawing, image: Image, are_masks: bool) -> list[Mark]:
    marks = drawing.marks
    if not marks and drawing.areas and are_masks:
        marks = [_centre(area) for area in [a for a in drawing.areas if a.is_cell] or drawing.areas]
    if not marks and (drawing.areas or drawing.has_lines):
        raise InputError(
            "it holds outlines or lines, but no points. If each outline is a cell, add --dots-are-masks."
        )
    checks.check_stack_indices(marks, image)
    return [mark._replace(place=_resolve(mark.place, image)) for mark in marks]


def _centre(area: Area) -> Mark:
    low, high = polygons.bounds(area.rings)
    check_fits_in_memory((high - low).tolist(), np.dtype((np.int64, 2)))
    mask = polygons.fill(area.rings, tuple(map(slice, low, high)))
    y, x = inner_point(mask) + low if mask.any() else area.rings[0].mean(axis=0)
    return Mark(y, x, area.place, area.label)


def _resolve(place: Place, image: Image) -> Place:
    """Work out z and time from a tool's own way of numbering planes."""
    stored = image.stored or dict(zip("ZYX"[-len(image.shape) :], image.shape, strict=True))
    channels, planes, times = (stored.get(axis, 1) for axis in "CZT")
    if place.stack_index is not None and planes * times > 1:
        time, z = divmod(place.stack_index // channels, planes)
        if time >= times:
            raise InputError(
                f"a dot lies on slice {place.stack_index + 1:g}, and the image has "
                f"{channels * planes * times}. Were the dots made on another image?"
            )
        return Place(z if place.z is None else place.z, time if place.time is None else place.time)
    if place.leading:
        outer = [axis for axis, size in stored.items() if axis in "TZC" and size > 1]
        # napari drops the channel axis where it shows channels as layers.
        for axes in (outer, [a for a in outer if a != "C"], [a for a in outer if a == "Z"]):
            if len(axes) == len(place.leading):
                named = dict(zip(axes, place.leading, strict=True))
                return Place(named.get("Z"), round(named["T"]) if "T" in named else None)
        if any(place.leading):
            raise InputError(f"its points have {len(place.leading) + 2} axes, which the image does not.")
    return place


def _points(marks: list[Mark], drawing: Drawing, image: Image) -> np.ndarray:
    depths = [mark.place.z for mark in marks]
    if len(image.shape) == 3 and None in depths:
        raise InputError(
            "the image is a stack, and a dot has no z. Give each its plane, or use --project max."
        )
    points = np.array([(mark.place.z or 0, mark.y, mark.x) for mark in marks], float).reshape(-1, 3)
    points = points[:, -len(image.shape) :]
    if marks and (lengths := drawing.axes_in_micrometres):
        if image.spacing_um is None:
            raise InputError(
                "its coordinates are in micrometres, and the image has no pixel size. Export pixels."
            )
        points[:, -lengths:] /= image.spacing_um[-lengths:]
    points[np.array([mark.from_corner for mark in marks], bool), -2:] -= 0.5
    return points


def _classes(marks: list[Mark]) -> tuple[str, ...] | None:
    # Odd spaces and split accents cannot be seen, and must not make a second class.
    labels = tuple(normalize("NFC", " ".join(mark.label.split())) for mark in marks if mark.label)
    if 0 < len(labels) < len(marks):
        raise InputError(
            f"{len(marks) - len(labels)} of its {len(marks)} dots have no class. Give all a class, or none."
        )
    return labels or None
