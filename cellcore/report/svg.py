"""SVG elements, and axes to plot on. Matplotlib would take longer to import than a small run takes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

WIDTH, WIDE = 400, 830  # of a chart that takes one column of the page, and two
LETTER = 6.2  # the mean width of a letter
SERIES_COLOURS = ("#2f6fde", "#e0662b", "#1f9e6b", "#a855c8", "#c9303e", "#a08a14", "#1a9bb5", "#7a8494")


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str
    caption: str = ""
    variant: str = ""  # tells charts of one title apart, such as "plate 2"
    wide: bool = False
    family: str = ""  # by default its title. Many charts of a family share one place, with a menu.


def element(tag: str, content: str = "", /, **attributes: float | str) -> str:
    """`content` is markup. Attributes are escaped, and empty ones left out; `class_` stands for `class`."""
    shown = ""
    for name, value in attributes.items():
        if written := escape(value) if isinstance(value, str) else f"{round(value, 2):g}":
            shown += f' {name.rstrip("_").replace("_", "-")}="{written}"'
    return f"<{tag}{shown}>{content}</{tag}>"


def text(
    words: str, x: float, y: float, kind: str = "", *, most: int = 60, turn: int = 0, size: float = 0
) -> str:
    """Of more than `most` letters the middle is left out, since names often differ at the end."""
    shown = escape(words)
    if len(words) > most:
        head = most // 2
        shown = element("title", shown) + escape(f"{words[:head]}…{words[len(words) - most + head + 1 :]}")
    transform = f"rotate({turn} {x:.1f} {y:.1f})" if turn else ""
    return element(
        "text", shown, x=x, y=y, dy=".35em", class_=kind, transform=transform, font_size=size or ""
    )


def mark(tag: str, tip: str, rows: Iterable[int] = (), /, **attributes: float | str) -> str:
    """A shape that shows `tip` under the pointer, and leads to these rows of the page's table."""
    return element(tag, element("title", escape(tip)), data_rows=",".join(map(str, rows)), **attributes)


def drawing(parts: Iterable[str], height: float, width: int = WIDTH) -> str:
    return f'<svg viewBox="0 0 {width} {height:.0f}">{"".join(parts)}</svg>'


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    @classmethod
    def around(cls, label: str, low: float, high: float, least_step: float = 0) -> Self:
        """About five round numbers that enclose the range."""
        rough = max((high - low) / 5, abs(high) / 1000, least_step) if high > low else max(abs(high) / 5, 1)
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
        first = math.floor(low / step)
        ticks = [step * index for index in range(first, max(math.ceil(high / step), first + 1) + 1)]
        return cls(label, ticks[0], ticks[-1], [(tick, number(tick)) for tick in ticks])

    def share(self, value: float) -> float:
        return float((value - self.low) / (self.high - self.low))


class Plot:
    """A frame with grid and labels, to which `parts` are added."""

    def __init__(
        self,
        x: Axis,
        y: Axis,
        *,
        width: int = WIDTH,
        height: float = 280,
        above: float = 10,
        below: float = 40,
    ) -> None:
        self._x, self._y, self._size = x, y, (height, width)
        self.left = 28 + LETTER * max(3, *(len(name) for _, name in y.ticks))
        self.right, self.top, self.bottom = width - 24, above, height - below
        self.parts = [
            text(x.label, (self.left + self.right) / 2, height - 9),
            text(y.label, 8, (self.top + self.bottom) / 2, most=40, turn=-90),
            *(text(name, self.x(tick), self.bottom + 13) for tick, name in x.ticks),
        ]
        for tick, name in y.ticks:
            self.line(x.low, tick, x.high, tick, "axis" if tick == y.low else "grid")
            self.parts.append(text(name, self.left - 6, self.y(tick), "end"))

    def x(self, value: float) -> float:
        return self.left + (self.right - self.left) * self._x.share(value)

    def y(self, value: float) -> float:
        return self.bottom - (self.bottom - self.top) * self._y.share(value)

    def line(self, x1: float, y1: float, x2: float, y2: float, kind: str, colour: str = "") -> None:
        ends = {"x1": self.x(x1), "y1": self.y(y1), "x2": self.x(x2), "y2": self.y(y2)}
        self.parts.append(element("line", class_=kind, stroke=colour, **ends))

    def bar(
        self, start: float, stop: float, height: float, tip: str, rows: Iterable[int], kind: str = ""
    ) -> None:
        # A bar of one among thousands is the one to click on.
        x, tall = self.x(start), max(self.bottom - self.y(height), 3 if rows else 1)
        box = {"x": x, "y": self.bottom - tall, "width": (self.x(stop) - x) * 0.92, "height": tall}
        self.parts.append(mark("rect", tip, rows, class_=kind, **box))

    def point(
        self, x: float, y: float, tip: str, rows: Iterable[int], radius: float, colour: str = ""
    ) -> None:
        self.parts.append(
            mark("circle", tip, rows, cx=self.x(x), cy=self.y(y), r=radius, fill=colour, class_="point")
        )

    def curve(
        self, points: Iterable[tuple[float, float]], tip: str, rows: Iterable[int], kind: str, colour: str
    ) -> None:
        corners = " ".join(f"{self.x(x):.1f},{self.y(y):.1f}" for x, y in points)
        self.parts.append(mark("polyline", tip, rows, points=corners, stroke=colour, class_=kind))

    def svg(self) -> str:
        return drawing(self.parts, *self._size)


def legend(names: Sequence[str], width: int) -> tuple[list[str], float]:
    """Keys in SERIES_COLOURS that flow along the top of a chart, and the height that they take."""
    parts, x, y = [], 12.0, 8
    for index, name in enumerate(names):
        length = 32 + LETTER * min(len(name), 48)
        if index and x + length > width:
            x, y = 12, y + 16
        parts += [
            element("circle", cx=x, cy=y, r=4, fill=series_colour(index)),
            text(name, x + 8, y, "start", most=48),
        ]
        x += length
    return parts, y + 20 if names else 10


def series_colour(index: int) -> str:
    return SERIES_COLOURS[index % len(SERIES_COLOURS)]
