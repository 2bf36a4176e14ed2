"""Conditions compared, with a point for each replicate, and their growth over time."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from cellcore.report.svg import (
    LETTER,
    SERIES_COLOURS,
    WIDE,
    WIDTH,
    Axis,
    Chart,
    Plot,
    legend,
    number,
    series_colour,
    text,
)

MOST_CONDITIONS, MOST_NARROW = 48, 10  # in one chart, and in one of the page's columns
MOST_LETTERS = 40  # of a condition's name
GOLDEN = (math.sqrt(5) - 1) / 2  # steps of it scatter points evenly, and alike at each run

Key = TypeVar("Key")


@dataclass(frozen=True)
class Replicate:
    condition: str  # empty if the run has none
    name: str
    time: float
    value: float
    rows: Sequence[int]  # of the page's table


def conditions(replicates: Sequence[Replicate], label: str, unit: str, variant: str) -> Iterator[Chart]:
    """`unit` says what a replicate is, such as "well". Conditions keep their order, and share one scale."""
    groups = _grouped(replicates, lambda one: one.condition)
    up = _axis(label, groups.values())
    for names, part in _pages(list(groups), MOST_CONDITIONS, variant):
        width = WIDTH if len(names) <= MOST_NARROW else WIDE
        longest = LETTER * min(max(map(len, names)), MOST_LETTERS)
        slanted = longest > (width - 80) / len(names) - 4
        below = 34 + 0.72 * longest if slanted else 28
        # A slanted name reaches to the left of its points.
        start = min(0, 0.5 - (0.72 * longest - 40) * (len(names) + 1) / (width - 80)) if slanted else 0
        plot = Plot(Axis("", start, len(names)), up, width=width, height=250 + below, below=below)
        pitch = plot.x(1) - plot.x(0)
        half = min(0.3, 22 / pitch)
        for index, name in enumerate(names):
            group, at = groups[name], index + 0.5
            radius = 3.6 if len(group) <= 24 and pitch > 24 else 2.4
            colour = series_colour(index if len(groups) <= len(SERIES_COLOURS) else 0)
            for turn, one in enumerate(group):
                x = at + 1.6 * half * ((0.5 + turn * GOLDEN) % 1 - 0.5)
                plot.point(x, one.value, f"{one.name}, {name}: {number(one.value)}", one.rows, radius, colour)
            mean, deviation = _moments(group)
            plot.line(at, mean - deviation, at, mean + deviation, "deviation")
            tip = f"{name}: {_summary(group, unit)}"
            plot.curve([(at - half, mean), (at + half, mean)], tip, _rows(group), "mean", "")
            look, turned = ("end", -45) if slanted else ("", 0)
            plot.parts.append(text(name, plot.x(at), plot.bottom + 13, look, most=MOST_LETTERS, turn=turned))
        caption = f"Each point is one {unit}. The lines are the mean and the standard deviation."
        yield Chart(f"{label} by condition", plot.svg(), caption, part, width == WIDE)


def growth(
    replicates: Sequence[Replicate], label: str, unit: str, time_label: str, variant: str
) -> Iterator[Chart]:
    """A thin curve for each replicate, and a thick one for the mean of each condition."""
    groups = _grouped(sorted(replicates, key=lambda one: one.time), lambda one: one.condition)
    moments = _grouped(replicates, lambda one: (one.condition, one.time))
    up, times = _axis(label, moments.values()), [one.time for one in replicates]
    first, last = min(times), max(times)
    across = Axis.around(time_label, first, last, least_step=all(time % 1 == 0 for time in times))
    if sum(first <= tick <= last for tick, _ in across.ticks) > 2:  # then curves may fill the width
        low, high = first - (last - first) / 30, last + (last - first) / 30
        across = replace(
            across, low=low, high=high, ticks=[tick for tick in across.ticks if low <= tick[0] <= high]
        )
    order = list(dict.fromkeys(one.condition for one in replicates))
    for names, part in _pages(order, len(SERIES_COLOURS), variant):
        keys, above = legend(names if any(names) else [], WIDTH)
        plot = Plot(across, up, height=270 + above, above=above)
        plot.parts += keys
        for index, name in enumerate(names):
            for own, series in _grouped(groups[name], lambda one: one.name).items():
                tip, points = ", ".join(filter(None, (own, name))), [(one.time, one.value) for one in series]
                if len(series) > 1:
                    plot.curve(points, tip, _rows(series), "replicate", series_colour(index))
                else:  # as where each well is fixed at its own time
                    plot.point(*points[0], tip, series[0].rows, 2, series_colour(index))
        for index, name in enumerate(names):
            _mean_curve(plot, name, groups[name], unit, time_label, series_colour(index))
        caption = f"Each thin line is one {unit}. Thick lines are means, with their standard deviation."
        yield Chart(f"{label} over time", plot.svg(), caption, part)


def _mean_curve(
    plot: Plot, name: str, group: Sequence[Replicate], unit: str, time_label: str, colour: str
) -> None:
    by_time = _grouped(group, lambda one: one.time)
    means = {time: _moments(alike) for time, alike in by_time.items()}
    plot.curve(
        [(time, mean) for time, (mean, _) in means.items()], name or "mean", _rows(group), "curve", colour
    )
    for time, (mean, deviation) in means.items():
        plot.line(time, mean - deviation, time, mean + deviation, "whisker", colour)
        tip = f"{name}{', ' * bool(name)}{time_label} {number(time)}: {_summary(by_time[time], unit)}"
        plot.point(time, mean, tip, _rows(by_time[time]), 3.4 if len(means) < 30 else 2, colour)


def _grouped(replicates: Iterable[Replicate], key: Callable[[Replicate], Key]) -> dict[Key, list[Replicate]]:
    groups = defaultdict(list)
    for one in replicates:
        groups[key(one)].append(one)
    return groups


def _pages(names: Sequence[str], most: int, variant: str) -> Iterator[tuple[Sequence[str], str]]:
    """Evenly filled parts of at most `most` conditions, each with the variant of its chart."""
    size = math.ceil(len(names) / math.ceil(len(names) / most))
    for start in range(0, len(names), size):
        part = names[start : start + size]
        yield part, ", ".join(filter(None, [variant, f"{part[0]} to {part[-1]}" * (size < len(names))]))


def _axis(label: str, groups: Iterable[Sequence[Replicate]]) -> Axis:
    """From zero, so that small differences look small."""
    reach = [0.0]
    for group in groups:
        mean, deviation = _moments(group)
        reach += [mean - deviation, mean + deviation, *(one.value for one in group)]
    return Axis.around(label, min(reach), max(reach))


def _moments(group: Sequence[Replicate]) -> tuple[float, float]:
    """The mean and the sample's standard deviation, which is zero for one replicate."""
    mean = statistics.fmean(one.value for one in group)
    return mean, math.sqrt(sum((one.value - mean) ** 2 for one in group) / max(len(group) - 1, 1))


def _summary(group: Sequence[Replicate], unit: str) -> str:
    mean, deviation = _moments(group)
    return f"{number(mean)}{f' ± {number(deviation)}' * (len(group) > 1)} in {len(group)} {unit}(s)"


def _rows(group: Iterable[Replicate]) -> list[int]:
    return sorted(row for one in group for row in one.rows)
