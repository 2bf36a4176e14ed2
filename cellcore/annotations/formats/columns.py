"""Recognising the columns of a table of points by their names."""

import re
from dataclasses import dataclass, replace

from cellcore.errors import InputError

# Names are compared in lower case, with nothing but letters, digits and %. {} is x, y or z.
_SPELLINGS = (
    "{}", "centroid{}", "{}centroid", "center{}", "centre{}", "position{}", "pos{}", "{}pos", "{}position",
    "{}coordinate", "{}coord", "locationcenter{}", "{}m",
)  # fmt: skip
_PIXELS = ("", "px", "pixel", "pixels")
_MICROMETRES = ("um", "micron", "microns")
_IMAGEJ_COLUMNS = {"", "Area", "Mean", "Counter"}  # the first has no name


@dataclass(frozen=True)
class Columns:
    """Indices into a row."""

    width: int
    coordinates: list[int]  # y and x, after napari's other axes
    axes_in_micrometres: int  # as in Drawing
    may_be_scaled: bool  # as in Drawing
    is_qupath: bool  # its measurements count from the first pixel's corner
    z: int | None  # from 0
    slice: int | None  # z, from 1
    frame: int | None
    first_frame: int  # the number that `frame` gives the first time point
    stack_index: int | None  # from 1
    label: int | None
    label_prefix: str  # names a class that is a number as the same tool's other files do
    area: int | None  # only where the names are those of ImageJ's results
    image: int | None  # which image a row is for
    name: int | None  # a column `label`, which may hold classes, numbers of objects or an image's title
    object_type: int | None  # these three are QuPath's
    shape: int | None
    points: int | None


def find_columns(header: list[str]) -> Columns | None:
    """None if this row is not a header."""
    names = [_plain(cell) for cell in header]

    def find(*wanted: str) -> int | None:
        return next((names.index(name) for name in wanted if name in names), None)

    found = _coordinates(names)
    if found is None:
        return None
    axes, z_name, unit = found
    if twice := [name for name in axes if names.count(name) > 1]:
        raise InputError(f"two columns are called '{twice[0]}'. Rename or delete one.")
    is_cell_counter = {"type", "slice", "value"} <= set(names)
    # In ImageJ's results, Slice is z beside Ch or Frame, and otherwise the place in the whole stack.
    slice_is_z = not is_cell_counter and find("ch", "frame") is not None
    z = find(z_name) if z_name else None
    label = find("class", "classification", "counter", *(["type"] if is_cell_counter else []))
    x_name = axes[-1].removesuffix(unit)
    is_trackmate = x_name == "positionx" and "quality" in names
    is_imagej = header[names.index(axes[-1])] in ("X", "XM") and not _IMAGEJ_COLUMNS.isdisjoint(header)
    frame = find("frame", "time", "t")  # QuPath's points have t
    return Columns(
        width=len(header),
        coordinates=[names.index(name) for name in axes],
        axes_in_micrometres=0 if unit not in _MICROMETRES else 2 if z is None else 3,
        may_be_scaled=is_imagej or is_trackmate,
        is_qupath=x_name == "centroidx" and unit in ("px", "um"),
        z=z,
        slice=find("slice") if slice_is_z else None,
        frame=frame,
        first_frame=0 if is_trackmate or frame == find("t") else 1,
        stack_index=None if slice_is_z else find("slice"),
        label=label,
        label_prefix="" if label is None else {"counter": "Counter ", "type": "Type "}.get(names[label], ""),
        area=find("area") if x_name in ("x", "xm") else None,
        image=find("file", "filename", "image", "imagename", "imagenumber", "imageid"),
        name=None if is_trackmate else find("label"),
        object_type=find("objecttype"),
        shape=find("roi"),
        points=find("numpoints"),
    )


def with_units(columns: Columns, cells: list[str]) -> Columns | None:
    """The columns as a row of units below the header describes them. None if this is no such row."""
    cell = cells[columns.coordinates[-1]]
    unit = _plain(cell)
    if unit and unit in _PIXELS + _MICROMETRES:
        lengths = 0 if unit in _PIXELS else 2 if columns.z is None else 3
        return replace(columns, axes_in_micrometres=lengths, may_be_scaled=False)
    if re.fullmatch(r"\(\D+\)", cell):
        raise InputError(f"its coordinates are in {cell}. Export them in pixels or micrometres.")
    return None


def _plain(cell: str) -> str:
    # What was not UTF-8 stays in a name, or "x (µm)" would pass for ImageJ's XM.
    return re.sub(r"[^\w%\0\ufffd]|_", "", re.sub("[µμ]", "u", cell.lower()))


def _coordinates(names: list[str]) -> tuple[list[str], str, str] | None:
    """The names of (..., y, x), the name that z would have, and their unit."""
    for unit in _PIXELS + _MICROMETRES:
        for spelling in _SPELLINGS:
            z, y, x = (spelling.format(axis) + unit for axis in "zyx")
            if y in names and x in names:
                return [y, x], z, unit
    for prefix in ("axis", "centroid"):  # napari and scikit-image
        axes = sorted(name for name in names if re.fullmatch(rf"{prefix}\d", name))
        if len(axes) >= 2:
            if "shapetype" in names:
                raise InputError("it holds a napari shapes layer. Save a points layer, or a labels image.")
            return axes, "", ""
    return None
