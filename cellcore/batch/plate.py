"""The names of a plate's wells."""

import re
from functools import lru_cache

from cellcore.report.plate_map import PLATES, ROW_NAMES

_WELL = re.compile(r"R([0-9]{1,3})[\W_]?C([0-9]{1,3})|([A-Z]|A[A-F])[\W_]?([0-9]{1,3})")


@lru_cache(maxsize=4096)
def well_place(well: str) -> tuple[int, int] | None:
    """The row and column, from 1, of a name such as B3, b03 or r02c03. None for any other name."""
    if not (match := _WELL.fullmatch(well.strip().upper())):
        return None
    row, column = int(match[1] or ROW_NAMES.index(match[3]) + 1), int(match[2] or match[4])
    rows, columns = PLATES[-1]
    return (row, column) if 1 <= row <= rows and 1 <= column <= columns else None


def well_key(well: str) -> str:
    """The same for all spellings of a well, and in the plate's order."""
    place = well_place(well)
    return f"{place[0]:02}/{place[1]:02}" if place else well.casefold()
