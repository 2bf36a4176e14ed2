"""CSV that spreadsheets and scripts both read rightly."""

import codecs
import csv
import io
import math
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

Row = Mapping[str, str | int | None]
Columns = Mapping[str, np.ndarray]  # many rows: arrays of one length that hold numbers, booleans or text
Line = tuple[int, list[str]]  # its number in the file, and its cells

ROWS_AT_ONCE = 10_000

_DIGITS = re.compile(r"([0-9]+)")
# A spreadsheet runs what starts like this as a formula. A signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def encode_table(columns: Sequence[str], rows: Iterable[Row]) -> bytes:
    """A value that is missing or None is an empty cell."""
    text = _csv(chain([columns], (map(row.get, columns) for row in rows)))
    # Excel needs a byte-order mark to see UTF-8, but plain readers take it for part of the first column's
    # name. So only tables that Excel would garble get one.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


@contextmanager
def streamed_table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Row, Columns], None]]:
    """Write a table too big for memory. The function yielded adds rows: what they share, and the rest.

    Floats get seven digits, which is all that float32 has, and NaN is an empty cell.
    """
    is_ascii = True

    def write(text: str) -> None:
        nonlocal is_ascii
        is_ascii &= text.isascii()
        file.write(text.encode(errors="backslashreplace"))

    def add(shared: Row, own: Columns) -> None:
        for start in range(0, max(map(len, own.values()), default=0), ROWS_AT_ONCE):
            formats, values = [], []
            for name in columns:
                if name in own:
                    format, cells = _formatted(np.asarray(own[name][start : start + ROWS_AT_ONCE]))
                    values.append(cells)
                else:
                    format = _cell(shared.get(name)).replace("%", "%%")
                formats.append(format)
            write("".join(map((",".join(formats) + "\r\n").__mod__, zip(*values, strict=True))))

    with path.open("wb") as file:
        write(_csv([columns]))
        yield add
    if not is_ascii:
        marked = path.with_name(f"{path.name}.marked")
        with path.open("rb") as plain, marked.open("wb") as file:
            file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(plain, file)
        marked.replace(path)


def _formatted(values: np.ndarray) -> tuple[str, list[Any]]:
    """A %-format and the values for it. One format for a whole row is several times quicker than `csv`."""
    if values.dtype.kind in "biu":
        return "%d", values.tolist()
    if values.dtype.kind != "f":
        return "%s", list(map(_cell, values.tolist()))
    if np.isnan(values).any():
        return "%s", ["" if math.isnan(value) else f"{value:.7g}" for value in values.tolist()]
    return "%.7g", values.tolist()


@lru_cache(maxsize=1024)
def _cell(value: str | int | None) -> str:
    return "" if value in (None, "") else _csv([[value]]).removesuffix("\r\n")


def _csv(lines: Iterable[Iterable[str | int | None]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_as_text, line) for line in lines)
    return buffer.getvalue()


def _as_text(value: str | int | None) -> str | int | None:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unescaped(cell: str) -> str:
    """A cell's text without the apostrophe that `encode_table` puts before a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", cell)


def table_lines(text: str, separator: str) -> Iterator[Line]:
    """The rows that are not blank."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts A2 before A10."""
    parts: list[Any] = _DIGITS.split(text)
    parts[1::2] = map(int, parts[1::2])
    return parts


def numbers(rows: Iterable[Row], column: str) -> list[float]:
    """The column's values, without its empty cells."""
    return [float(value) for row in rows if (value := row.get(column)) is not None and value != ""]
