"""ImageJ's .roi and RoiSet.zip.

A point's whole coordinates are pixel centres, as ours are. An area's are pixel corners. Positions in a
stack count from 1, and 0 is none.
"""

import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote, unquote

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from cellcore.annotations.formats import MAX_FILE_BYTES
from cellcore.annotations.marks import Area, Dots, Drawing, Mark, Outline, Place
from cellcore.errors import InputError
from cellcore.images.arrange import safe_name

_AREAS = {ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED}
_MAX_BOUND = 60535  # of the header's 16-bit bounding box; the coordinates themselves are floats


def read(content: bytes) -> Drawing:
    rois = list(_rois(content))
    points = [roi for roi in rois if roi.roitype == ROI_TYPE.POINT]
    areas = [roi for roi in rois if roi.roitype in _AREAS and roi.subtype != ROI_SUBTYPE.TEXT]
    by_counter = any(roi.counters is not None and roi.counters.any() for roi in points)
    return Drawing(
        [mark for roi in points for mark in _marks(roi, by_counter)],
        [Area(_rings(roi), roi.name, _place(roi), _property(roi, "class")) for roi in areas],
        has_lines=len(points) + len(areas) < len(rois),
    )


def _rois(content: bytes) -> Iterator[ImagejRoi]:
    if content.startswith(b"Iout"):
        yield ImagejRoi.frombytes(content)
        return
    if not content.startswith(b"PK"):
        raise InputError("it is not an ImageJ ROI or ROI set. Save it again from the ROI Manager.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = [entry for entry in archive.infolist() if not entry.filename.startswith("__MACOSX/")]
        entries = [entry for entry in files if entry.filename.lower().endswith(".roi")]
        if files and not entries:
            raise InputError("the archive holds no .roi files. Save it again from the ROI Manager.")
        if sum(entry.file_size for entry in entries) > MAX_FILE_BYTES:
            raise InputError(f"unpacked, it is over the limit of {MAX_FILE_BYTES // 2**20} MiB.")
        for entry in entries:
            roi = ImagejRoi.frombytes(archive.read(entry))
            roi.name = roi.name or entry.filename[:-4]
            yield roi


def _marks(roi: ImagejRoi, by_counter: bool) -> Iterator[Mark]:
    place, label = _place(roi), _property(roi, "class")
    for index, (x, y) in enumerate(np.asarray(roi.coordinates()).tolist()):
        position = 0 if roi.counter_positions is None else int(roi.counter_positions[index])
        counter = 0 if roi.counters is None else roi.counters[index]
        name = label or (f"Counter {counter}" if by_counter else None)
        yield Mark(y, x, Place(stack_index=position - 1) if position else place, name)


def _place(roi: ImagejRoi) -> Place:
    if plane := _property(roi, "plane"):
        return Place(int(plane) - 1)
    if roi.z_position or roi.t_position:
        z, time = (position - 1 if position else None for position in (roi.z_position, roi.t_position))
        return Place(z, time)
    return Place(stack_index=roi.position - 1 if roi.position > 0 else None)


def _property(roi: ImagejRoi, key: str) -> str | None:
    lines = roi.props.splitlines()  # roi.properties would turn a class called "01" into 1
    return next((unquote(line[len(key) + 1 :].strip()) for line in lines if line.startswith(f"{key}:")), None)


def _rings(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL) and not roi.composite:
        return [_rounded_box(roi) - 0.5]
    try:
        rings = [np.asarray(ring, float)[:, ::-1] - 0.5 for ring in roi.coordinates(multi=True)]
    except NotImplementedError as error:
        raise InputError(
            "a composite area has rounded corners. Use Split in the ROI Manager, and save it again."
        ) from error
    return [_spline(rings[0])] if roi.options & ROI_OPTIONS.SPLINE_FIT else rings


def _rounded_box(roi: ImagejRoi) -> np.ndarray:
    """A rectangle or oval. roifile leaves out rounded corners, and its oval lacks 0.6% of the area."""
    whole = ((roi.top, roi.left), (roi.bottom - roi.top, roi.right - roi.left))
    corner, size = np.array(((roi.yd, roi.xd), (roi.heightd, roi.widthd)) if roi.subpixelrect else whole)
    arc = size if roi.roitype == ROI_TYPE.OVAL else np.minimum(roi.rounded_rect_arc_size, size)
    count = 720 if arc.any() else 4
    angles = (np.arange(count) + 0.5) * 2 * np.pi / count
    outwards = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    return corner + (size + np.sign(outwards) * (size - arc) + outwards * arc) / 2


def _spline(knots: np.ndarray) -> np.ndarray:
    """The curve of Fit Spline, of which ImageJ saves only the knots."""
    from scipy.interpolate import CubicSpline

    closed = np.concatenate([knots, knots[:1]])
    steps = np.maximum(np.linalg.norm(np.diff(closed, axis=0), axis=1) ** 0.5, 1e-3)
    at = np.append(0, np.cumsum(steps))
    return CubicSpline(at, closed, bc_type="periodic")(np.linspace(0, at[-1], 720 + 8 * len(knots)))


def encode_points(dots: Dots) -> bytes:
    """A ROI set with one multi-point selection for each class and plane."""
    rois = []
    for (label, z), points in dots.by_class_and_plane().items():
        roi = _roi(points, ROI_TYPE.POINT, (label or "cells") + ("" if z is None else f" z{z + 1}"), label)
        if z is not None:
            roi.position = roi.z_position = z + 1
            roi.props += (
                f"plane: {z + 1}\n"  # the ROI Manager's Update moves the position to the slice in view
            )
        rois.append(roi)
    return _archive(rois)


def encode_outlines(outlines: Sequence[Outline]) -> bytes:
    return _archive(
        _roi(np.asarray(corners) + 0.5, ROI_TYPE.POLYGON, name, label) for corners, name, label in outlines
    )


def _roi(points: np.ndarray, kind: ROI_TYPE, name: str, label: str) -> ImagejRoi:
    roi = ImagejRoi.frompoints(points[:, ::-1].astype(float), name=name)
    roi.roitype = kind
    # ImageJ garbles backslashes and all but ASCII in a property, anew each time it opens one.
    roi.props = f"class: {quote(label, safe=' +,/:()')}\n" if label else ""
    roi.top, roi.left, roi.bottom, roi.right = (
        min(bound, _MAX_BOUND) for bound in (roi.top, roi.left, roi.bottom, roi.right)
    )
    return roi


def _archive(rois: Iterable[ImagejRoi]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, roi in enumerate(rois, 1):
            # A ZipInfo has a fixed date, so the same points give the same bytes.
            entry = zipfile.ZipInfo(f"{number}-{safe_name(roi.name)}.roi")
            archive.writestr(entry, roi.tobytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
