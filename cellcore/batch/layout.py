"""`--layout`: the condition of each well, from a CSV file that holds a list or a plate-shaped grid."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from cellcore.batch.plate import well_key
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images.names import ORIGIN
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


class Treatment(NamedTuple):
    condition: str
    negative_control: bool = False


class _Entry(NamedTuple):
    line: int
    plate: str  # empty where it holds for every plate
    well: str
    treatment: Treatment


class _Grid(NamedTuple):
    title: str
    top: list[str]
    side: int  # the place in a line of the rows' letters
    columns: dict[int, int]  # the plate's, by their places in a line
    rows: list[Line]


class Layout:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[tuple[str, str], _Entry] = {}
        try:
            for entry in _read(path):
                self._add(entry)
            self._check_plates()
        except InputError as error:
            raise InputError(f"--layout {path}: {error}") from error
        self.conditions = list(dict.fromkeys(entry.treatment.condition for entry in self._entries.values()))
        self.plates = {key: entry.plate for (key, _), entry in self._entries.items() if entry.plate}

    def treatments(self, identities: Sequence[Mapping[str, str]]) -> list[Treatment | None]:
        """For each of a run's images, or None where the layout does not name its well."""
        places = [(known.get("plate", ""), known.get(ORIGIN, "")) for known in identities]
        imaged = {place for place, known in zip(places, identities, strict=True) if "well" in known}
        plates = {place: self._plate_at(*place, alone=len(imaged) == 1) for place in imaged}

        def find(plate: str, well: str) -> Treatment | None:
            entry = self._entries.get((plate, well))
            return entry.treatment if entry else None

        return [
            find(plates[place], well_key(known["well"])) if "well" in known else None
            for place, known in zip(places, identities, strict=True)
        ]

    def _plate_at(self, plate: str, origin: str, *, alone: bool) -> str:
        """The layout's plate for images of this plate or, where that has no name, of this folder."""
        if not self.plates:
            return ""
        if plate:
            return _plate_key(plate)
        if alone and len(self.plates) == 1:
            return next(iter(self.plates))
        named = [key for key in self.plates if f" {key} " in f" {_plate_key(origin)} "]
        return max(named, key=len, default="")

    def _check_plates(self) -> None:
        unnamed = [entry.line for entry in self._entries.values() if not entry.plate]
        if 0 < len(unnamed) < len(self._entries):
            raise InputError(f"line {unnamed[0]} names no plate, and others do. Give each well its plate.")

    def _add(self, entry: _Entry) -> None:
        if re.search("[\0\ufffd]", entry.plate + entry.well + entry.treatment.condition):
            raise InputError(f"line {entry.line} has a character that is not UTF-8. {SAVE_AGAIN}")
        first = self._entries.setdefault((_plate_key(entry.plate), well_key(entry.well)), entry)
        if first.treatment != entry.treatment:
            raise InputError(
                f"lines {first.line} and {entry.line} say different things of well {entry.well}. "
                "Keep one of them, or name each one's plate."
            )


def _read(path: Path) -> list[_Entry]:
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
            return entries
    raise InputError(
        "it gives no well a condition. Write a list with the columns well and condition, or a grid with "
        f"1, 2, 3 along the top and A, B, C down the side. {SAVE_AGAIN}"
    )


def _listed(lines: Sequence[Line]) -> Iterator[_Entry]:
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
            yield _Entry(number, value.get("plate", ""), well, Treatment(condition, negative))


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
    if (
        _letters(control) not in NEGATIVE | NOT_NEGATIVE or control == "-"
    ):  # "-" is both "negative" and "none"
        raise InputError(f"line {line} has the control '{control}'. Write negative, positive or nothing.")
    return _letters(control) in NEGATIVE


def _in_grids(lines: Sequence[Line]) -> Iterator[_Entry]:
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
                    yield _Entry(number, plate if grids[1:] else "", well, Treatment(cells[at]))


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


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", _plain(text))


def _plate_key(name: str) -> str:
    """The same for "Plate 1", "plate_01", "1" and the "1.0" of pandas."""
    words = re.findall(r"[^\W\d_]+|\d+", _plain(name).removesuffix(".0"))
    return " ".join(word.lstrip("0") or "0" for word in words if word != "plate")
