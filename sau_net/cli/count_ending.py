"""The end of a counting run: one level for each marker, and the tables and files that hold its calls.

Each image leaves its cells' intensities on disk, so a resumed or distributed run ends like an unbroken one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np

from cellcore.annotations import Dots, Regions
from cellcore.batch import Done, Ending, Final
from cellcore.images import Image
from cellcore.report import charts
from sau_net.cli import count_words as words
from sau_net.cli.count_inputs import Annotations
from sau_net.cli.count_options import CountOptions
from sau_net.cli.count_outputs import MARKED_SAVES, Marks
from sau_net.cli.count_tables import CELLS, with_percents
from sau_net.counter import Counter
from sau_net.measure.channels import is_dab
from sau_net.measure.levels import Level
from sau_net.measure.markers import Readings, call
from sau_net.result import Result


def kept_arrays(result: Result, options: CountOptions) -> dict[str, np.ndarray]:
    """All that `end_run` needs of one image."""
    arrays = {}
    if "cells" in options.save:
        has_dab = any(is_dab(marker.channel) for marker in options.markers)
        arrays["table"] = result.cells_with_dab if has_dab else result.cells
    if options.markers:
        members = [part.rows for part in result.subtotals]
        arrays |= {
            "readings": np.array(result.readings(options.markers)),
            "members": np.concatenate(members),
            "member_ends": np.cumsum(list(map(len, members))),
        }
    if options.markers and MARKED_SAVES.intersection(options.save):
        marks = Marks.of(result, discs="outlines" in options.save)
        arrays |= {"points": marks.dots.points, "classes": np.array(marks.dots.classes or (), str)}
        arrays["time"] = np.array(marks.time or 0)
        if marks.outlines is not None and {"outlines", "overlay"}.intersection(options.save):
            arrays["outlines"] = marks.outlines
    return arrays


def end_run(
    images: Sequence[Done], options: CountOptions, counter: Counter, annotations: Annotations
) -> Ending:
    readings, columns = [], dict[str, None]()
    for image in images if options.markers or "cells" in options.save else ():
        arrays = image.arrays()
        readings.append(arrays.get("readings", ()))
        columns |= dict.fromkeys(arrays["table"].dtype.names or () if "table" in arrays else ())

    levels, histograms, warnings = {}, [], list[str]()
    for k, marker in enumerate(options.markers):
        own = [Readings(*each[k]) for each in readings]
        controls = [each for each, image in zip(own, images, strict=True) if image.negative_control]
        levels[marker.channel] = level = marker.choose_level(own, controls)
        values = np.concatenate([[], *(each.intensities for each in own)])
        if level and np.isfinite(values).any():
            caption = words.histogram_caption(level, call(values, level))
            histograms.append(charts.marker_histogram(marker.channel, values, level.value, caption))
            warnings += words.level_warnings(marker, level, values)

    corrected = [image.memo["corrected"] for image in images if "corrected" in image.memo]
    warnings += words.run_warnings(options, counter, annotations.unused_corrections(corrected))
    return Ending(
        final=partial(_final, options, levels, counter.classes, annotations),
        big_columns={CELLS: [*columns, *map(_call_column, levels)]} if "cells" in options.save else {},
        facts={"markers": _facts(options, levels)} if levels else {},
        charts=histograms,
        methods=list(words.methods(options, counter, levels, len(corrected))),
        citations=list(words.citations(options)),
        warnings=warnings,
    )


def _final(
    options: CountOptions,
    levels: Mapping[str, Level | None],
    classes: Sequence[str],
    annotations: Annotations,
    image: Done,
) -> Final:
    if not (levels or "cells" in options.save):
        return Final()
    arrays = image.arrays()
    intensities = {marker: arrays["readings"][k, 0] for k, marker in enumerate(levels)}
    calls = {marker: call(intensities[marker], level) for marker, level in levels.items()}

    rows, big_rows, files = None, {}, {}
    if calls:
        members = np.split(arrays["members"], arrays["member_ends"][:-1])
        rows = [
            with_percents(row, {marker: own[cells] for marker, own in calls.items()})
            for row, cells in zip(image.rows, members, strict=True)
        ]
    if (table := arrays.get("table")) is not None:
        columns = {name: _rounded(name, table[name]) for name in table.dtype.names or ()}
        big_rows = {CELLS: columns | {_call_column(marker): own for marker, own in calls.items()}}
    if "points" in arrays:

        def scene() -> tuple[Image, Regions | None]:
            pixels = image.image()
            return pixels, annotations.regions(pixels)

        dots = Dots(arrays["points"], tuple(arrays["classes"].tolist()) if classes else None)
        marks = Marks(dots, classes, arrays.get("outlines"), int(arrays["time"]) or None)
        files = dict(marks.files(image.name, options.save, scene, intensities, calls))
    return Final(rows=rows, big_rows=big_rows, files=files)


def _call_column(marker: str) -> str:
    return f"positive_{marker}"


def _rounded(column: str, values: np.ndarray) -> np.ndarray:
    """Hundredths of a pixel are enough, as in the files of points."""
    return values.astype(float).round(2) if column in ("x", "y", "z") or column.endswith("_px") else values


def _facts(options: CountOptions, levels: Mapping[str, Level | None]) -> dict[str, dict[str, object]]:
    facts = {}
    for marker in options.markers:
        about = asdict(level) if (level := levels[marker.channel]) else {"value": None}
        facts[marker.channel] = {"level": about.pop("value"), "ring": marker.ring, **about}
    return facts
