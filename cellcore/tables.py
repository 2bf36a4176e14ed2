"""CSV that spreadsheets and scripts both read rightly."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

Row = Mapping[str, str | int | None]
Columns = Mapping[str, np.ndarray]  # many rows: arrays of one length that hold numbers, booleans or text
Line = tuple[int, list[str]]  # its number in the file, and its cells

# A spreadsheet runs what starts like this as a formula. A signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def encode_table(columns: Sequence[str], rows: Iterable[Row]) -> bytes:
    """A value that is missing or None is an empty cell."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    text = buffer.getvalue()
    # Excel needs a byte-order mark to see UTF-8, but plain readers take it for part of the first column's
    # name. So only tables that Excel would garble get one.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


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
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", text))]


def numbers(rows: Iterable[Row], column: str) -> list[float]:
    """The column's values, without its empty cells."""
    return [float(value) for row in rows if (value := row.get(column)) is not None and value != ""]
