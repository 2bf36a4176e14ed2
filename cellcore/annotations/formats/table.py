"""Tables of points: plain x,y, ImageJ results, napari and QuPath measurements."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from cellcore.annotations.formats.columns import Columns, find_columns, with_units
from cellcore.annotations.marks import Dots, Drawing, Mark, Place
from cellcore.errors import InputError
from cellcore.images.formats import is_image_name
from cellcore.tables import Line, encode_table, table_lines, unescaped

_HEADER_WITHIN = 50  # lines
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}")
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "–"}
_SUMMARIES = {"mean", "sd", "min", "max", "total", "sum", "average"}  # as ImageJ's Summarize adds


def read(content: bytes) -> Drawing:
    # A stray byte in a title or unit does no harm; one in a class name is refused below.
    columns, lines = _split(content.decode("utf-8-sig", errors="replace"))
    rows: list[Line] = []
    skipped = []
    for number, cells in lines:
        if any(cells[columns.width :]):
            raise InputError(
                f"line {number} has more values than the header has names. If it has decimal commas, "
                "save the table with semicolons between the values."
            )
        cells += [""] * (columns.width - len(cells))
        values = [cells[index] for index in columns.coordinates]
        if any(cells[i].lower() in _SUMMARIES for i in (0, 1) if i != columns.label):
            continue
        if any(v.lower() in _MISSING for v in values) or not any(map(_NUMBER.fullmatch, values)):
            skipped.append(number)
            if not rows and (described := with_units(columns, cells)):
                columns, skipped = described, []  # TrackMate's header goes on as far as its units
        else:
            rows.append((number, cells))
    if skipped and not rows:
        raise InputError(f"no row has coordinates, from line {skipped[0]} on. For no cells, leave no rows.")
    _check_separators([(n, cells[i]) for n, cells in rows for i in columns.coordinates])
    _check_one_image(rows, columns)
    if columns.label is None and _names_classes(rows, columns):
        columns = replace(columns, label=columns.name)
    marks = [_mark(row, columns) for row in _cells_among(rows, columns)]
    return Drawing(
        marks,
        axes_in_micrometres=columns.axes_in_micrometres,
        is_table=True,
        may_be_scaled=columns.may_be_scaled,
        skipped_lines=tuple(skipped),
    )


def _split(text: str) -> tuple[Columns, Iterator[Line]]:
    """The separator is the one under which some line is a header with x and y."""
    for separator in ",;\t| ":
        lines = table_lines(text, separator)
        for _, cells in islice(lines, _HEADER_WITHIN):
            # Split at spaces, a title such as "x y positions" would pass for a header.
            if (columns := find_columns(cells)) and not (separator == " " and re.search("[,;\t]", text)):
                return columns, lines
    raise InputError(
        "no header line names the columns x and y. Add one, such as 'x,y', and save the table as CSV (UTF-8)."
    )


def _mark(line: Line, columns: Columns) -> Mark:
    number, cells = line

    def value(index: int) -> float:
        if not _NUMBER.fullmatch(cells[index]):
            raise InputError(f"line {number} has '{cells[index][:40]}' where a plain number should be.")
        return float(cells[index].replace(",", "."))

    def optional(index: int | None, first: int = 0) -> float | None:
        return value(index) - first if index is not None and _NUMBER.fullmatch(cells[index]) else None

    *leading, y, x = map(value, columns.coordinates)
    z = optional(columns.z) if columns.z is not None else optional(columns.slice, 1)
    time = optional(columns.frame, columns.first_frame)
    place = Place(z, time, optional(columns.stack_index, 1), tuple(leading))
    # ImageJ gives a point from the first pixel's centre, but an area's centroid from its corner.
    return Mark(y, x, place, _label(line, columns), columns.is_qupath or bool(optional(columns.area)))


def _label(line: Line, columns: Columns) -> str | None:
    number, cells = line
    label = "" if columns.label is None else cells[columns.label]
    if "\ufffd" in label:
        raise InputError(f"the class in line {number} is not UTF-8 text. Save the table as CSV (UTF-8).")
    if whole := re.fullmatch(r"(\d+)([.,]0+)?", label):  # napari and pandas write class 1 as 1.0
        return columns.label_prefix + whole[1]
    # The apostrophe is what keeps such a name from being a formula in our own tables.
    return unescaped(label) or None


def _check_separators(values: list[tuple[int, str]]) -> None:
    """Refuse numbers whose point or comma may separate thousands."""
    marked = [(number, value) for number, value in values if "," in value or "." in value]
    grouped = [(number, value) for number, value in marked if _GROUPED.fullmatch(value)]
    mixed = len({"," in value for _, value in marked}) > 1
    rest_whole = len(grouped) == len(marked) and any(v.isdecimal() and len(v) == 3 for _, v in values)
    if grouped and (mixed or rest_whole):
        number, value = next((item for item in grouped if "," in item[1]), grouped[0])
        raise InputError(
            f"'{value}' in line {number} could have decimals or thousands. "
            "Save the table without thousands separators, and with the same decimals in every row."
        )


def _values(rows: list[Line], column: int | None) -> list[str]:
    return [] if column is None else [cells[column] for _, cells in rows if cells[column]]


def _titles(rows: list[Line], columns: Columns) -> set[str]:
    """ImageJ's Label is the image's title, then a colon and more."""
    return set(filter(is_image_name, {name.partition(":")[0] for name in _values(rows, columns.name)}))


def _check_one_image(rows: list[Line], columns: Columns) -> None:
    names = sorted(set(_values(rows, columns.image)) or _titles(rows, columns))
    if len(names) > 1:
        raise InputError(
            f"it has rows for the images {names[0]} and {names[1]}. Save one table for each image."
        )


def _names_classes(rows: list[Line], columns: Columns) -> bool:
    """Whether the column `label` holds classes, rather than titles or the numbers of objects and tracks."""
    names = _values(rows, columns.name)
    if not names or columns.may_be_scaled or _titles(rows, columns):
        return False
    has_planes = len(columns.coordinates) > 2 or columns.frame is not None
    are_numbered = all(re.search(r"\d", name) for name in names)
    return not (are_numbered and (has_planes or len(set(names)) == len(names)))


def _cells_among(rows: list[Line], columns: Columns) -> list[Line]:
    """QuPath measures each object as a whole: also the region round the cells, and a set of points."""
    if columns.object_type is not None:
        rows = [row for row in rows if row[1][columns.object_type] != "Annotation"] or rows
    for row in rows:
        if _values([row], columns.shape) == ["Points"] and _values([row], columns.points) != ["1"]:
            raise InputError(
                f"line {row[0]} gives only the middle of a set of points. In QuPath, write the points with "
                "File > Export objects as GeoJSON."
            )
    return rows


def encode_plain(dots: Dots, columns: Mapping[str, Sequence[Any]]) -> bytes:
    return _encode(dict(zip("xyz", dots.points.T[::-1], strict=False)), dots, columns)


def encode_napari(dots: Dots, columns: Mapping[str, Sequence[Any]]) -> bytes:
    axes = {f"axis-{number}": values for number, values in enumerate(dots.points.T)}
    return _encode({"index": range(len(dots.points)), **axes}, dots, columns)


def _encode(first: Mapping[str, Any], dots: Dots, last: Mapping[str, Sequence[Any]]) -> bytes:
    table = {**first, **({} if dots.classes is None else {"class": dots.classes}), **last}

    def text(name: str, value: Any) -> Any:
        if value is None or isinstance(value, str | int):
            return value
        return f"{value:.2f}" if name in first else f"{value:.6g}"

    rows = zip(*table.values(), strict=True)
    return encode_table(list(table), ({n: text(n, v) for n, v in zip(table, r, strict=True)} for r in rows))
