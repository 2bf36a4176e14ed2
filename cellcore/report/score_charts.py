"""Charts of predictions against the truth. Entries are in the order of the page's rows."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cellcore.report.svg import WIDTH, Axis, Chart, Plot, drawing, legend, mark, number, series_colour, text


def agreement(names: Sequence[str], true: np.ndarray, predicted: np.ndarray) -> Chart:
    ends = min(true.min(), predicted.min()), max(true.max(), predicted.max())
    across = Axis.around("true count", *ends)
    plot = Plot(across, Axis.around("predicted count", *ends), height=340)
    plot.line(across.low, across.low, across.high, across.high, "guide")
    for row, (name, x, y) in enumerate(zip(names, true, predicted, strict=True)):
        plot.point(x, y, f"{name}: {number(y)} for {number(x)}", [row], 3.6)
    return Chart("Predicted against true counts", plot.svg(), "A perfect count lies on the dashed line.")


def roc(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Chart:
    """`curves`: for each class, its false and its true positive rates."""
    keys, above = legend(list(curves), WIDTH)
    across, up = Axis.around("false positive rate", 0, 1), Axis.around("true positive rate", 0, 1)
    plot = Plot(across, up, height=320 + above, above=above)
    plot.parts += keys
    plot.line(0, 0, 1, 1, "guide")
    for index, (name, rates) in enumerate(curves.items()):
        plot.curve(zip(*rates, strict=True), name, (), "curve", series_colour(index))
    return Chart("ROC", plot.svg(), "Each curve is one class against the rest.")


def confusion(true: Sequence[str], predicted: Sequence[str], classes: Sequence[str]) -> Chart:
    boxes, sizes = defaultdict(list), Counter(true)
    for row, pair in enumerate(zip(true, predicted, strict=True)):
        boxes[pair].append(row)
    down, across = (list(dict.fromkeys([*classes, *labels])) for labels in (true, predicted))
    pitch = min(290 / len(across), 130)
    parts = [
        text("predicted", 100 + pitch * len(across) / 2, 8),
        text("true", 8, 40 + pitch * len(down) / 2, turn=-90),
    ]
    parts += [
        text(name, 100 + (c + 0.5) * pitch, 28, most=max(3, int(pitch / 6))) for c, name in enumerate(across)
    ]
    for r, actual in enumerate(down):
        y = 40 + r * pitch
        parts.append(text(actual, 92, y + pitch / 2, "end", most=14))
        for c, called in enumerate(across):
            x, rows = 100 + c * pitch, boxes[actual, called]
            look = "empty" if not rows else "" if actual == called else "miss"
            shade = 0.15 + 0.45 * len(rows) / sizes[actual] if rows else 1
            box = {
                "x": x + 2,
                "y": y + 2,
                "width": pitch - 4,
                "height": pitch - 4,
                "rx": 6,
                "fill_opacity": shade,
            }
            parts += [
                mark("rect", f"{actual}, predicted as {called}: {len(rows)}", rows, class_=look, **box),
                text(str(len(rows)), x + pitch / 2, y + pitch / 2, "figure"),
            ]
    return Chart("Confusion matrix", drawing(parts, 46 + pitch * len(down)))
