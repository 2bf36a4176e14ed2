"""`wells.csv`: the fields of each well, taken together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from cellcore.batch.job import Tables
from cellcore.tables import Row, natural_order, numbers

# Groups of --pattern that tell a well's fields apart. Any other may be a plate or a day, and is never summed.
FIELD_GROUPS = {"field", "site", "fov", "position", "pos", "tile", "image", "f", "s"}
ORIGIN = "origin"


class Wells(NamedTuple):
    keys: list[str]  # the columns whose values the fields of one row share
    columns: list[str]
    rows: list[Row]


def _keys(rows: Sequence[Row], groups: Sequence[str], layout: Tables) -> list[str]:
    named = [
        group for group in groups if group.lower() not in FIELD_GROUPS and group not in ("well", "scene")
    ]
    keys = [*(group for group in named if group != "time"), "well", "time", *layout.parts]
    keys = [key for key in keys if any(row.get(key) for row in rows)] or ["well"]
    origins = {row[ORIGIN] for row in rows if row.get("well")}
    return [ORIGIN, *keys] if len(origins) > 1 else keys


def summarise_wells(rows: Sequence[Row], groups: Sequence[str], layout: Tables) -> Wells:
    """`rows` are the main table's, and `groups` those of the pattern."""
    keys = _keys(rows, groups, layout)
    wells: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in rows:
        if row.get("well") and row["status"] == "ok":
            wells[_key(row, keys)].append(row)
    failed = _failed_fields(rows, keys, wells)
    category = layout.category or ""
    labels = sorted({str(row[category]) for row in rows if row.get(category)})

    table: list[Row] = []
    for key in sorted(wells.keys() | failed.keys(), key=lambda key: ([*map(natural_order, key)], key)):
        fields = wells[key]
        values = numbers(fields, layout.measure)
        tally = Counter(row.get(category) for row in fields)
        table.append(
            {
                **dict(zip(keys, key, strict=True)),
                "fields": len(fields) + failed[key],
                "failed_fields": failed[key],
                "total": None if failed[key] else f"{sum(values):.2f}",
                mean_column(layout): f"{fmean(values):.{2 if layout.adds_up else 3}f}" if values else None,
                **{rate: _pooled(fields, rate, layout.measure) for rate in layout.rates},
                **{f"n_{label}": tally[label] for label in labels},
            }
        )
    figures = [*["total"] * layout.adds_up, mean_column(layout), *layout.rates]
    return Wells(keys, [*keys, "fields", "failed_fields", *figures, *(f"n_{name}" for name in labels)], table)


def mean_column(layout: Tables) -> str:
    return "mean" if layout.adds_up else f"mean_{layout.measure}"


def _pooled(fields: Sequence[Row], rate: str, weight: str) -> str | None:
    known = [row for row in fields if row.get(rate)]
    weights = numbers(known, weight)
    return f"{fmean(numbers(known, rate), weights):.2f}" if sum(weights) else None


def _failed_fields(
    rows: Sequence[Row], keys: Sequence[str], wells: dict[tuple[str, ...], list[Row]]
) -> Counter[tuple[str, ...]]:
    """A failed row may not know its class, time or even well. It counts wherever it could have belonged."""
    by_well, by_file = defaultdict(set), defaultdict(set)
    for key, fields in wells.items():
        for row in fields:
            by_well[row["well"]].add(key)
            by_file[row["file"]].add(key)
    failed: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        if row["status"] == "ok":
            continue
        own = _key(row, keys)
        if row.get("well"):
            fitting = [
                key
                for key in by_well[row["well"]]
                if all(a in ("", b) for a, b in zip(own, key, strict=True))
            ]
            failed.update(fitting or [own])
        elif not row.get("scene"):  # a file of many wells that cannot be opened
            failed.update(by_file[row["file"]])
    return failed


def _key(row: Row, keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(str(row.get(key) or "") for key in keys)
