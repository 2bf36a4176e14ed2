"""Histograms and bars. Where they take mappings, the keys are rows of the page's table."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cellcore.report.svg import Axis, Chart, Plot, drawing, mark, number, text

MARKER_BINS = 60


def spread(title: str, values: Mapping[int, float], label: str, variant: str = "") -> Chart:
    figures = list(values.values())
    across = Axis.around(label, min(figures), max(figures))
    edges = np.linspace(across.low, across.high, 4 * (len(across.ticks) - 1) + 1)
    bins = defaultdict(list)
    for row, index in zip(values, np.searchsorted(edges[1:-1], figures, "right").tolist(), strict=True):
        bins[index].append(row)
    plot = Plot(across, Axis.around("rows", 0, max(map(len, bins.values())), least_step=1))
    for index, rows in sorted(bins.items()):
        start, stop = edges[index : index + 2]
        plot.bar(
            start, stop, len(rows), f"{label} {number(start)} to {number(stop)}: {len(rows):,} row(s)", rows
        )
    summary = {"Median": statistics.median(figures), "mean": statistics.fmean(figures)}
    summary |= {"lowest": min(figures), "highest": max(figures)}
    caption = ", ".join(f"{name} {number(value)}" for name, value in summary.items())
    return Chart(title, plot.svg(), f"{caption}.", variant)


def bars(title: str, labels: Mapping[int, str]) -> Chart:
    """How often each label occurs."""
    groups = defaultdict(list)
    for row, label in labels.items():
        groups[label].append(row)
    most, parts = max(map(len, groups.values())), []
    for index, (label, rows) in enumerate(sorted(groups.items())):
        y, length = 24 + 34 * index, max(240 * len(rows) / most, 4)
        parts += [
            text(label, 98, y, "end", most=16),
            mark(
                "rect", f"{label}: {len(rows):,} row(s)", rows, x=106, y=y - 12, width=length, height=24, rx=3
            ),
            text(number(len(rows)), 114 + length, y, "start figure"),
        ]
    return Chart(title, drawing(parts, 14 + 34 * len(groups)))


def marker_histogram(
    name: str, values: np.ndarray, level: float | None, caption: str, weights: np.ndarray | None = None
) -> Chart:
    """Cells by their intensity above the background. With `weights`, each value stands for so many cells.

    The axis is linear near zero and logarithmic beyond, as in flow cytometry, so that it holds the negative
    cells on both sides of zero and bright cells of any range.
    """
    values = np.asarray(values, float)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    used = np.isfinite(values) & (weights > 0)
    values, weights = values[used], weights[used]
    bend = abs(level or 0) or (float(np.abs(values).max(initial=0)) / 100) or 1
    places, line = np.arcsinh(values / bend), math.asinh((level or 0) / bend)
    ends = (
        np.quantile(places, [1e-3, 1 - 1e-3], weights=weights, method="inverted_cdf")
        if len(places)
        else [0, 0]
    )
    low, high = min(ends[0], line - 1), max(ends[1], line + 1)
    step = (high - low) / MARKER_BINS  # the level is an edge, so that no bar holds both kinds
    edges = line + step * np.arange(math.floor((low - line) / step), math.floor((high - line) / step) + 2)
    heights, _ = np.histogram(places.clip(low, high), edges, weights=weights)

    across = Axis("intensity above background", edges[0], edges[-1], _bent_ticks(edges[0], edges[-1], bend))
    up = Axis.around("cells", 0, heights.max(), least_step=1)
    plot = Plot(across, up, above=24)
    for index in np.flatnonzero(heights):
        start, stop = edges[index : index + 2]
        span = " to ".join(number(bend * math.sinh(edge)) for edge in (start, stop))
        tip = f"{span}: {heights[index]:,.0f} cell(s)"
        plot.bar(
            start, stop, heights[index], tip, (), "" if level is not None and start >= line else "negative"
        )
    if level is not None:
        plot.line(line, 0, line, up.high, "level")
        plot.parts.append(text(f"level {number(level)}", plot.x(line), 12, "alert"))
    return Chart(f"Cells by intensity of {name}", plot.svg(), caption)


def _bent_ticks(low: float, high: float, bend: float) -> Sequence[tuple[float, str]]:
    """Zero, then powers of ten and then halves and fifths of them, where there is room."""
    powers = [10.0 ** (math.floor(math.log10(bend)) + power) for power in range(-1, 12)]
    ticks = {0.0: "0"}
    for value in (sign * factor * power for factor in (1, 5, 2) for power in powers for sign in (1, -1)):
        place = math.asinh(value / bend)
        if low <= place <= high and all(abs(place - other) > (high - low) / 9 for other in ticks):
            ticks[place] = number(value)
    return [(place, name) for place, name in ticks.items() if low <= place <= high]
