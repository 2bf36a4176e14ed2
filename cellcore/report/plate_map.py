"""A plate's wells, coloured by a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cellcore.report.svg import WIDE, WIDTH, Chart, drawing, element, mark, number, text

PLATES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))  # rows and columns
ROW_NAMES = [*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AA", "AB", "AC", "AD", "AE", "AF"]
# One hue, so that the colours of warnings stand out.
BLUES = np.array([(214, 231, 247), (158, 202, 230), (72, 149, 207), (20, 90, 168), (10, 42, 98)])
FLAG_NAMES = {"doubtful": "to check", "failed": "failed"}


@dataclass(frozen=True)
class Well:
    value: float | None
    tip: str
    rows: Sequence[int]  # of the page's table
    flag: str = ""  # the worst of its fields: a key of FLAG_NAMES


def plate_map(title: str, variant: str, wells: Mapping[tuple[int, int], Well], high: float) -> Chart | None:
    """`wells` by row and column from 1, on the smallest plate that holds them.

    Colours run from zero to `high`, so that wells that hardly differ look alike.
    """
    size = next((size for size in PLATES if all(r <= size[0] and c <= size[1] for r, c in wells)), None)
    if not wells or not size:
        return None
    rows, columns = size
    width = WIDE if columns > 24 else WIDTH
    pitch = min((width - 24) / columns, 46)
    left, top, font = (width + 20 - pitch * columns) / 2, 16, min(11, 0.56 * pitch)
    parts = [text(str(c + 1), left + (c + 0.5) * pitch, 7, size=font) for c in range(columns)]
    parts += [text(ROW_NAMES[r], left - 11, top + (r + 0.5) * pitch, size=font) for r in range(rows)]
    for r, c in np.ndindex(rows, columns):
        x, y = left + (c + 0.5) * pitch, top + (r + 0.5) * pitch
        if well := wells.get((r + 1, c + 1)):
            parts.append(_well(well, x, y, pitch, high))
        else:
            parts.append(element("circle", cx=x, cy=y, r=pitch * 0.42, class_="unused"))

    y = top + 16 + rows * pitch
    parts += [
        element("rect", x=34 + 5 * i, y=y - 5, width=5.4, height=10, fill=_blue(5 * i)) for i in range(21)
    ]
    parts += [text("0", 28, y, "end"), text(number(high), 145, y, "start")]
    for index, flag in enumerate(sorted({well.flag for well in wells.values()} - {""})):
        x = width - 66 - 76 * index
        parts += [_well(Well(None, "", (), flag), x, y, 15, 1), text(FLAG_NAMES[flag], x + 12, y, "start")]
    caption = "The colour is the mean of a well's fields."
    return Chart(title, drawing(parts, y + 12, width), caption, variant, width == WIDE)


def _well(well: Well, x: float, y: float, pitch: float, high: float) -> str:
    """A doubtful well lies on an amber square, and one with a failed field on a red one, with a cross."""
    fill = "" if well.value is None else _blue(round(100 * well.value / (high or 1)))
    radius, half = pitch * (0.34 if well.flag else 0.42), pitch * 0.48
    look = "well" if fill else "well blank"
    drawn = mark("circle", well.tip, well.rows, cx=x, cy=y, r=radius, fill=fill, class_=look)
    if well.flag:
        square = {"x": x - half, "y": y - half, "width": 2 * half, "height": 2 * half, "rx": half / 3}
        drawn = element("rect", class_=well.flag, **square) + drawn
    if well.flag == "failed":
        arm = radius * 1.4
        cross = f"M{x - arm / 2:.1f} {y - arm / 2:.1f}l{arm:.1f} {arm:.1f}m0 {-arm:.1f}l{-arm:.1f} {arm:.1f}"
        drawn += element("path", d=cross, class_="level")
    return drawn


@cache
def _blue(percent: int) -> str:
    stops = np.linspace(0, 100, len(BLUES))
    return "#" + "".join(f"{round(np.interp(percent, stops, channel)):02x}" for channel in BLUES.T)
