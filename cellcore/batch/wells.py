"""`wells.csv`: the fields of each well, taken together, and never anything but fields."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from cellcore.batch.job import Tables
from cellcore.batch.plate import well_key
from cellcore.images.names import ORIGIN
from cellcore.tables import Row, natural_order, numbers

# Groups of --pattern that tell a well's fields apart. Any other may be a plate or a day, and is never summed.
FIELD_GROUPS = {"field", "site", "fov", "position", "pos", "tile", "image", "f", "s"}
IMAGE = "image name"  # in each row of the main table; a key that no column can have

Key = tuple[str, ...]


class Pool(NamedTuple):
    """Fields that are taken together."""

    shared: Row  # the values that they have in common
    means: Mapping[str, float | None]  # for each figure, of the fields that did not fail
    images: tuple[str, ...]  # their names, those of the failed too


class Wells(NamedTuple):
    keys: list[str]  # the columns whose values the fields of one row share
    columns: list[str]
    rows: list[Row]
    pools: list[Pool]  # one for each row


def summarise_wells(rows: Sequence[Row], groups: Sequence[str], tables: Tables) -> Wells:
    """`rows` are the main table's, and `groups` the columns of their identity."""
    keys = _keys(rows, groups, tables)
    good: dict[Key, list[Row]] = defaultdict(list)
    for row in rows:
        if row.get("well") and row["status"] == "ok":
            good[_key(row, keys)].append(row)
    failed = _failed_fields(rows, keys, good)
    category = tables.category or ""
    labels = sorted({str(row[category]) for row in rows if row.get(category)})

    table: list[Row] = []
    pools = []
    for key in sorted(good.keys() | failed.keys(), key=lambda key: ([*map(natural_order, key)], key)):
        fields, lost = good[key], failed[key]
        shared = {name: (fields or lost)[0].get(name) for name in keys}
        pools.append(pool := pooled(shared, fields, tables, lost))
        sums = {name: None if lost else _total(fields, name) for name in (tables.measure, *tables.sums)}
        tally = Counter(row.get(category) for row in fields)
        table.append(
            {
                **shared,
                "fields": len(pool.images),
                "failed_fields": len(lost),
                "total": shown(sums[tables.measure]),
                mean_column(tables): shown(pool.means[tables.measure], 2 if tables.adds_up else 3),
                **{name: (text := shown(sums[name])) and text.removesuffix(".00") for name in tables.sums},
                **{rate: shown(pool.means[rate]) for rate in tables.rates},
                **{f"n_{label}": tally[label] for label in labels},
            }
        )
    figures = [*["total"] * tables.adds_up, mean_column(tables), *known_figures(pools, tables)[1:]]
    columns = [*keys, "fields", "failed_fields", *figures, *(f"n_{name}" for name in labels)]
    return Wells(keys, columns, table, pools)


def pooled(shared: Row, fields: Sequence[Row], tables: Tables, lost: Sequence[Row] = ()) -> Pool:
    """A rate is that of all the fields' cells or area together, so each field weighs as its denominator."""
    weights = {**dict.fromkeys(tables.rates, tables.measure), **tables.weights}
    means = {name: _mean(fields, name, weights.get(name)) for name in tables.figures}
    return Pool(shared, means, tuple(str(row[IMAGE]) for row in (*fields, *lost)))


def known_figures(pools: Sequence[Pool], tables: Tables) -> list[str]:
    """The measure, and the other figures but the optional ones that no field has."""
    unknown = {name for name in tables.optional if all(pool.means.get(name) is None for pool in pools)}
    return [tables.measure, *(name for name in tables.figures[1:] if name not in unknown)]


def mean_column(tables: Tables) -> str:
    return "mean" if tables.adds_up else f"mean_{tables.measure}"


def shown(value: float | None, decimals: int = 2) -> str | None:
    return None if value is None else f"{value:.{decimals}f}"


def _total(fields: Sequence[Row], column: str) -> float | None:
    values = numbers(fields, column)
    return sum(values) if len(values) == len(fields) else None


def _mean(fields: Sequence[Row], column: str, weight: str | None) -> float | None:
    known = [row for row in fields if row.get(column) not in (None, "")]
    weights = [float(row.get(weight) or 0) if weight else 1.0 for row in known]
    return fmean(numbers(known, column), weights) if sum(weights) else None


def _keys(rows: Sequence[Row], groups: Sequence[str], tables: Tables) -> list[str]:
    named = [name for name in groups if name.lower() not in FIELD_GROUPS | {"file", "well", "scene", "time"}]
    keys = [key for key in (*named, "well", "time", *tables.parts) if any(row.get(key) for row in rows)]
    origins = {row.get(ORIGIN) for row in rows if row.get("well")}
    return [ORIGIN, *keys] if len(origins) > 1 else keys or ["well"]


def _failed_fields(
    rows: Sequence[Row], keys: Sequence[str], good: dict[Key, list[Row]]
) -> dict[Key, list[Row]]:
    """A failed row may not know its class, time or even well. It counts wherever it could have belonged."""
    by_well, by_file = defaultdict(set), defaultdict(set)
    for key, fields in good.items():
        for row in fields:
            by_well[well_key(str(row["well"]))].add(key)
            by_file[row["file"]].add(key)
    failed = defaultdict(list)
    for row in rows:
        if row["status"] == "ok":
            continue
        own = _key(row, keys)
        if row.get("well"):
            same_well = by_well[well_key(str(row["well"]))]
            fitting = {key for key in same_well if all(a in ("", b) for a, b in zip(own, key, strict=True))}
            fitting = fitting or {own}
        else:  # with no scene either, it is a file of many wells that cannot be opened
            fitting = set() if row.get("scene") else by_file[row["file"]]
        for key in fitting:
            failed[key].append(row)
    return failed


def _key(row: Row, keys: Sequence[str]) -> Key:
    return tuple(
        well_key(str(row.get(key) or "")) if key == "well" else str(row.get(key) or "") for key in keys
    )
