"""The columns and rows of counts.csv."""

from collections.abc import Iterator, Mapping

import numpy as np

from cellcore.batch import Tables
from cellcore.tables import Row
from sau_net.cli.count_options import CountOptions
from sau_net.measure.markers import percent_columns
from sau_net.result import Result

CELLS = "cells.csv"
MEANINGS = {
    "region": "The part of the image that the row is about.",
    "class": "The kind of cell that the row is about.",
    "count": "The number of cells. The model sums a density map, so it need not be a whole number.",
    "count_low": "The lower end of the interval that holds the true count nine times in ten.",
    "count_high": "The upper end of the interval that holds the true count nine times in ten.",
    "cells_per_mm2": "Cells per square millimetre of imaged area. A cell that the border cuts counts half.",
    "percent_of_cells": "This class as a percentage of the cells of all classes.",
    "diameter_px": "The diameter of a typical cell that the model worked with, in pixels.",
    "corrected": "1 if the cells are the dots that were given with --corrected, and not the model's.",
    "model_count": "The model's own count of an image that was corrected.",
}


def count_tables(options: CountOptions, has_classes: bool) -> Tables:
    parts = ("region",) * bool(options.regions) + ("class",) * has_classes
    percents = percent_columns([marker.channel for marker in options.markers])
    rates = ("cells_per_mm2", *["percent_of_cells"] * has_classes, *percents)
    # Rows also hold each rate's denominator, so that a well pools its fields' cells and not their rates.
    weights = {"cells_per_mm2": "area_mm2", "percent_of_cells": "all_classes"}
    return Tables(
        table="counts.csv",
        columns=(
            *parts,
            "count",
            "count_low",
            "count_high",
            *rates,
            "diameter_px",
            "corrected",
            "model_count",
        ),
        measure="count",
        adds_up=True,
        rates=rates,
        weights={rate: weights.get(rate, _measured(rate)) for rate in rates},
        parts=parts,
        optional=("cells_per_mm2", "corrected", "model_count"),
        big_tables=(CELLS,) * ("cells" in options.save),
        meanings=MEANINGS | {column: _meaning(calls) for column, calls in percents.items()},
    )


def count_rows(result: Result, by_model: Result) -> Iterator[Row]:
    """`by_model` is the same result, unless it was corrected."""
    # The interval was calibrated on totals, so it says nothing of a region or a class.
    is_total = not result.regions and len(result.counts) == 1
    low, high = result.interval if result.interval and is_total else (None, None)
    totals = result.region_counts
    for part, models in zip(result.subtotals, by_model.subtotals, strict=True):
        row = {
            "region": part.region,
            "class": part.cell_class,
            "count": _decimals(part.count),
            "count_low": _decimals(low),
            "count_high": _decimals(high),
            "cells_per_mm2": _decimals(part.cells_per_mm2),
            "area_mm2": f"{part.area_mm2:.8g}" if part.area_mm2 else None,
            "diameter_px": f"{result.diameter_px:.1f}",
        }
        if part.cell_class is not None:
            total = result.count if part.region is None else totals[part.region]
            share = 100 * part.count / total if total >= 0.5 else None
            row |= {"percent_of_cells": _decimals(share), "all_classes": _decimals(total)}
        yield row if result is by_model else row | {"corrected": "1", "model_count": _decimals(models.count)}


def with_percents(row: Row, calls: Mapping[str, np.ndarray]) -> Row:
    """`calls` are by marker, for the row's cells. A cell that was not measured is in no percentage."""
    added: dict[str, str | int | None] = {}
    for column, wanted in percent_columns(list(calls)).items():
        own = np.array([calls[marker] for marker in wanted])
        measured = int((~np.isnan(own).any(axis=0)).sum())
        fitting = int(np.equal(own.T, list(wanted.values())).all(axis=1).sum())
        added |= {
            column: _decimals(100 * fitting / measured if measured else None),
            _measured(column): measured,
        }
    return {**row, **added}


def _measured(column: str) -> str:
    return f"cells in {column}"


def _meaning(calls: Mapping[str, bool]) -> str:
    words = (f"{'positive' if wanted else 'negative'} for {marker}" for marker, wanted in calls.items())
    return f"The percentage of cells that are {' and '.join(words)}."


def _decimals(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"
