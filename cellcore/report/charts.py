"""The charts of the pages."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cellcore.report.svg import WIDTH, Axes, drawing, element, number, round_ticks
from cellcore.tables import Row

CURVE_COLOURS = ("#2f6fde", "#e0662b", "#1f9e6b", "#a855c8", "#c9303e", "#8a7a1e")
VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
PLATES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))  # rows and columns
ROW_NAMES = [*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AA", "AB", "AC", "AD", "AE", "AF"]


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str
    caption: str = ""


def spread(title: str, values: Sequence[float], label: str) -> Chart:
    ticks = round_ticks(min(values), max(values))
    heights, edges = np.histogram(
        np.clip(values, ticks[0], ticks[-1]), 4 * (len(ticks) - 1), (ticks[0], ticks[-1])
    )
    axes = Axes(label, ticks, "rows", round_ticks(0, heights.max(), least_step=1))
    for start, stop, height in zip(edges, edges[1:], heights, strict=False):
        axes.bar(start, stop, height)
    figures = {"Median": statistics.median(values), "mean": statistics.fmean(values)}
    figures |= {"lowest": min(values), "highest": max(values)}
    return Chart(title, axes.svg(), ", ".join(f"{name} {number(value)}" for name, value in figures.items()))


def log_histogram(title: str, edges: np.ndarray, heights: Sequence[int], level: float, caption: str) -> Chart:
    """Bars between positive `edges` on a logarithmic axis, and a line at `level`."""
    at, mark = np.log2(edges), math.log2(level)
    used = np.flatnonzero(heights).tolist()
    ticks = round_ticks(min(at[used[0]], mark - 0.1), max(at[used[-1] + 1], mark + 0.1), least_step=1)
    tops = round_ticks(0, max(heights), least_step=1)
    axes = Axes("intensity", ticks, "cells", tops, x_names=[number(2**tick) for tick in ticks])
    for index in used:
        axes.bar(at[index], at[index + 1], heights[index])
    axes.line(mark, 0, mark, tops[-1], "level")
    return Chart(title, axes.svg(), caption)


def bars(title: str, labels: Sequence[str]) -> Chart:
    """How often each label occurs."""
    tally = sorted(Counter(labels).items())
    most, parts = max(count for _, count in tally), []
    for index, (label, count) in enumerate(tally):
        y, length = 24 + 34 * index, 240 * count / most
        parts += [
            element("text", label[:16], x=98, y=y, class_="end"),
            element("rect", tip=label, x=106, y=y - 12, width=length, height=24, rx=3),
            element("text", number(count), x=130 + length, y=y, class_="number"),
        ]
    return Chart(title, drawing(parts, 14 + 34 * len(tally)))


def plate(title: str, wells: Sequence[Row], column: str, high: float) -> Chart | None:
    """A heat map of the wells named like A1, B07 or r02c03, on the smallest plate that holds them.

    Colours run from zero to `high`, so that wells that hardly differ look alike.
    """
    placed = {place: well for well in wells if (place := _place(str(well["well"])))}
    if not placed:
        return None
    rows, columns = next(size for size in PLATES if all(r <= size[0] and c <= size[1] for r, c in placed))
    values = {place: float(str(well[column])) for place, well in placed.items() if well[column]}
    pitch, every = min((WIDTH - 22) / columns, 44), 1 + columns // 48
    parts = [element("text", str(c + 1), x=20 + (c + 0.5) * pitch, y=7) for c in range(0, columns, every)]
    parts += [element("text", ROW_NAMES[r], x=8, y=16 + (r + 0.5) * pitch) for r in range(0, rows, every)]
    for r, c in np.ndindex(rows, columns):
        place = r + 1, c + 1
        well, value = placed.get(place), values.get(place)
        look = ["empty"] * (value is None) + ["broken"] * bool(well and well["failed_fields"])
        tip = ", ".join(f"{name} {text}" for name, text in (well or {}).items() if text)
        fill = "none" if value is None else _colour(value / (high or 1))
        x, y = 20 + (c + 0.5) * pitch, 16 + (r + 0.5) * pitch
        parts.append(element("circle", tip=tip, cx=x, cy=y, r=pitch * 0.43, fill=fill, class_=" ".join(look)))
    y = 30 + rows * pitch
    parts += [
        element("rect", x=120 + 8 * i, y=y - 5, width=8.4, height=10, fill=_colour(i / 19)) for i in range(20)
    ]
    parts += [element("text", "0", x=108, y=y), element("text", number(high), x=305, y=y)]
    broken = any(well["failed_fields"] for well in placed.values())
    return Chart(
        title, drawing(parts, y + 12), "A red ring marks a well with a failed field." if broken else ""
    )


def _place(well: str) -> tuple[int, int] | None:
    match = re.fullmatch(r"R([0-9]+)\W?C([0-9]+)|([A-Z]|A[A-F])[\W_]?([0-9]+)", well.upper())
    if not match:
        return None
    row, column = (
        (int(match[1]), int(match[2])) if match[1] else (ROW_NAMES.index(match[3]) + 1, int(match[4]))
    )
    return (row, column) if 1 <= row <= PLATES[-1][0] and 1 <= column <= PLATES[-1][1] else None


def _colour(share: float) -> str:
    stops = np.linspace(0, 1, len(VIRIDIS))
    return "#" + "".join(f"{round(np.interp(share, stops, channel)):02x}" for channel in VIRIDIS.T)


def agreement(names: Sequence[str], true: np.ndarray, predicted: np.ndarray) -> Chart:
    ticks = round_ticks(min(true.min(), predicted.min()), max(true.max(), predicted.max()))
    axes = Axes("true count", ticks, "predicted count", ticks, height=340)
    axes.line(ticks[0], ticks[0], ticks[-1], ticks[-1], "guide")
    for name, x, y in zip(names, true, predicted, strict=True):
        axes.parts.append(element("circle", tip=name, cx=axes.x(x), cy=axes.y(y), r=3.5, class_="point"))
    return Chart("Predicted against true counts", axes.svg(), "A perfect count lies on the dashed line.")


def roc(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Chart:
    """`curves`: for each class, its false and its true positive rates."""
    ticks = round_ticks(0, 1)
    axes = Axes("false positive rate", ticks, "true positive rate", ticks, height=340)
    axes.line(0, 0, 1, 1, "guide")
    for index, (name, rates) in enumerate(curves.items()):
        colour = CURVE_COLOURS[index % len(CURVE_COLOURS)]
        points = " ".join(f"{axes.x(x):.1f},{axes.y(y):.1f}" for x, y in zip(*rates, strict=True))
        y = axes.y(0) - 16 * (len(curves) - index)
        axes.parts += [
            element("polyline", points=points, stroke=colour, class_="curve"),
            element("text", name, x=axes.x(0.97), y=y, style=f"fill: {colour}", class_="end"),
        ]
    return Chart("ROC", axes.svg(), "Each curve is one class against the rest.")


def confusion(true: Sequence[str], predicted: Sequence[str], classes: Sequence[str]) -> Chart:
    tally, sizes = Counter(zip(true, predicted, strict=True)), Counter(true)
    down, across = (list(dict.fromkeys([*classes, *labels])) for labels in (true, predicted))
    pitch = min(290 / len(across), 130)
    parts = [element("text", "predicted", x=100 + pitch * len(across) / 2, y=8)]
    parts.append(element("text", "true", transform=f"translate(7 {40 + pitch * len(down) / 2}) rotate(-90)"))
    parts += [element("text", name[:14], x=100 + (c + 0.5) * pitch, y=28) for c, name in enumerate(across)]
    for r, actual in enumerate(down):
        y = 40 + r * pitch
        parts.append(element("text", actual[:12], x=92, y=y + pitch / 2, class_="end"))
        for c, called in enumerate(across):
            x, count = 100 + c * pitch, tally[actual, called]
            look = "empty" if not count else "" if actual == called else "miss"
            shade, side = 0.12 + 0.45 * count / max(sizes[actual], 1), pitch - 4
            parts += [
                element("rect", x=x + 2, y=y + 2, width=side, height=side, rx=6, opacity=shade, class_=look),
                element("text", str(count), x=x + pitch / 2, y=y + pitch / 2, class_="number"),
            ]
    return Chart("Confusion matrix", drawing(parts, 46 + pitch * len(down)))
