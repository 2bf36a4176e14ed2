"""Reading the CSV file of `--layout`, which holds a list of wells or plate-shaped grids."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from cellcore.console import say
from cellcore.errors import InputError
from cellcore.report.plate_map import ROW_NAMES
from cellcore.tables import Line, table_lines, unescaped

MOST_BYTES = 2**24
COLUMNS = {  # each with its names, the best first
    "well": ("well", "wells", "wellid", "wellname", "wellposition"),
    "row": ("row",),
    "column": ("column", "col"),
    "condition": ("condition", "conditions", "treatment"),
    "plate": ("plate", "plateid", "platename", "barcode"),
    "control": ("control", "controls", "controltype"),
}
NEGATIVE = {"negative", "neg", "negativecontrol", "negcon"}
NOT_NEGATIVE = {"positive", "pos", "positivecontrol", "poscon", "no", "none", "false", "na", "sample", ""}
MISSING = {"NA", "<NA>", "N/A", "#N/A", "nan", "NaN"}  # what R, pandas and Excel put in an empty cell
SAVE_AGAIN = 'In Excel, save it as "CSV UTF-8".'


class Entry(NamedTuple):
    line: int
    plate: str  # empty where it holds for every plate
    well: str
    condition: str
    negative_control: bool = False


class _Grid(NamedTuple):
    title: str
    top: list[str]
    side: int  # the place in a line of the rows' letters
    columns: dict[int, int]  # the plate's, by their places in a line
    rows: list[Line]


def read_entries(path: Path) -> list[Entry]:
    """The separator is the one under which the file holds a list or a grid."""
    if not path.is_file():
        raise InputError("there is no such file.")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"it is larger than {MOST_BYTES >> 20} MiB, so it is no plate layout.")
    text = unicodedata.normalize("NFC", path.read_bytes().decode("utf-8-sig", errors="replace"))
    for separator in ",;\t|":
        try:
            lines = [(n, [_tidy(cell) for cell in cells]) for n, cells in table_lines(text, separator)]
        except csv.Error:
            continue
        if entries := list(_listed(lines)) or list(_in_grids(lines)):
            _check(entries)
            return entries
    raise InputError(
        "it gives no well a condition. Write a list with the columns well and condition, or a grid with "
        f"1, 2, 3 along the top and A, B, C down the side. {SAVE_AGAIN}"
    )


def _check(entries: Sequence[Entry]) -> None:
    has_plates = any(entry.plate for entry in entries)
    for entry in entries:
        if re.search("[\0\ufffd]", entry.plate + entry.well + entry.condition):
            raise InputError(f"line {entry.line} has a character that is not UTF-8. {SAVE_AGAIN}")
        if has_plates and not entry.plate:
            raise InputError(f"line {entry.line} names no plate, and others do. Give each well its plate.")


def _listed(lines: Sequence[Line]) -> Iterator[Entry]:
    columns: dict[str, int] = {}
    header: list[str] = []
    for number, cells in lines:
        if found := _find_columns(cells):
            unused = [cell for at, cell in enumerate(cells) if cell and at not in found.values()]
            if unused and not columns:
                say(f"--layout: wells are grouped by their condition alone, not by {', '.join(unused)}.")
            columns, header = found, cells
            continue
        value = {name: cells[at] if at < len(cells) else "" for name, at in columns.items()}
        well = value.get("well") or _well_at(value.get("row", ""), value.get("column", ""))
        if not well:
            continue
        _check_width(number, cells, header)
        negative = _is_negative(value.get("control", ""), number)
        if condition := value["condition"] or "negative control" * negative:
            yield Entry(number, value.get("plate", ""), well, condition, negative)


def _find_columns(cells: Sequence[str]) -> dict[str, int] | None:
    words = [_letters(cell) for cell in cells]
    found = {
        column: words.index(name)
        for column, names in COLUMNS.items()
        for name in reversed(names)
        if name in words
    }
    return found if "condition" in found and ("well" in found or {"row", "column"} <= found.keys()) else None


def _well_at(row: str, column: str) -> str:
    return "" if not (row and column) else f"r{row}c{column}" if row.isdecimal() else row + column


def _is_negative(control: str, line: int) -> bool:
    is_clear = _letters(control) in NEGATIVE | NOT_NEGATIVE and control != "-"  # a minus, or a dash for none
    if not is_clear:
        raise InputError(f"line {line} has the control '{control}'. Write negative, positive or nothing.")
    return _letters(control) in NEGATIVE


def _in_grids(lines: Sequence[Line]) -> Iterator[Entry]:
    """Of several grids, each is the plate that its top left cell names, or else the line above it."""
    grids = [grid for grid in _grids(lines) if grid.rows]
    corners = {grid.top[grid.side] for grid in grids}
    for grid in grids:
        plate = grid.top[grid.side] if len(corners) == len(grids) else grid.title
        for number, cells in grid.rows:
            _check_width(number, cells, grid.top)
            for at, column in grid.columns.items():
                if at < len(cells) and cells[at]:
                    well = f"{cells[grid.side].upper()}{column}"
                    yield Entry(number, plate if grids[1:] else "", well, cells[at])


def _grids(lines: Sequence[Line]) -> list[_Grid]:
    grids: list[_Grid] = []
    above = ""
    for number, cells in lines:
        if grids and "".join(cells[grids[-1].side :][:1]).upper() in ROW_NAMES:
            grids[-1].rows.append((number, cells))
            above = ""
            continue
        if columns := _column_numbers(cells):
            grids.append(_Grid(above, cells, min(columns) - 1, columns, []))
        above = " ".join(filter(None, cells))
    return grids


def _check_width(number: int, cells: Sequence[str], header: Sequence[str]) -> None:
    if any(cells[len(header) :]):
        raise InputError(
            f"line {number} has more cells than its header. Put a condition with a comma in quotes."
        )


def _column_numbers(cells: Sequence[str]) -> dict[int, int]:
    """The plate's columns by their places in this line, if it is the top of a grid."""
    matches = {at: re.fullmatch(r"([0-9]{1,2})([.,]0+)?", cell) for at, cell in enumerate(cells) if at}
    numbers = {at: int(match[1]) for at, match in matches.items() if match}
    side_by_side = takewhile(numbers.__contains__, range(min(numbers, default=0), len(cells)))
    if len(list(side_by_side)) < len(numbers) or len(set(numbers.values())) < len(numbers):
        return {}
    return numbers


def _tidy(cell: str) -> str:
    return "" if cell in MISSING else " ".join(unescaped(cell).strip("\0\u200b\ufeff").split())


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", plain(text))
