"""`conditions.csv`, and the points of the report's plots. A replicate is a well, or else an image."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from statistics import fmean, stdev
from typing import NamedTuple

from cellcore.batch.job import Tables
from cellcore.batch.plate import well_key
from cellcore.batch.times import place_times
from cellcore.batch.wells import FIELD_GROUPS, Key, Pool, Wells, known_figures, pooled, shown
from cellcore.images.names import ORIGIN
from cellcore.tables import Row, natural_order

# Columns that tell a condition's replicates apart. Any other may be a dose or a day, and is never averaged.
REPLICATE_GROUPS = {"file", "scene", "plate", "barcode", "well", "row", "column", "col", "replicate", "rep"}


class Point(NamedTuple):
    condition: str  # empty if the run has none
    replicate: str  # such as "plate1 B02"; the same at each of its time points
    time: float | None
    value: float
    images: tuple[str, ...]  # their names


class Comparison(NamedTuple):
    """One figure of one region, class or the like, between conditions or over time."""

    column: str
    part: Row  # such as {"class": "live"}
    replicate: str  # "well" or "image"
    time_unit: str  # "h", or empty where times only number the time points
    points: list[Point]


class Replicates:
    def __init__(
        self,
        rows: Sequence[Row],
        groups: Sequence[str],
        wells: Wells | None,
        tables: Tables,
        order: Sequence[str],
    ) -> None:
        """`rows` are the main table's, `groups` the columns of their identity, and `order` of conditions."""
        self.unit = "well" if wells else "image"
        if wells:
            pools, columns = wells.pools, wells.keys
        else:
            good = (row for row in rows if row["status"] == "ok")
            pools, columns = [pooled(row, [row], tables) for row in good], [*groups, *tables.parts]
        if "condition" in groups:
            pools = [pool for pool in pools if pool.shared.get("condition")]
        self._figures = known_figures(pools, tables)
        self._naming = [name for name in columns if name.lower() in REPLICATE_GROUPS | FIELD_GROUPS]
        if ORIGIN in columns and not _imaged_again(pools, columns):
            self._naming.insert(0, ORIGIN)
        self._parts = [name for name in columns if name not in (*self._naming, "condition", "time")]
        texts = {str(pool.shared["time"]) for pool in pools if pool.shared.get("time")}
        self._times, self._time_unit = place_times(texts) if texts else ({}, "")
        rank = {condition: number for number, condition in enumerate(order)}

        def in_order(pool: Pool) -> tuple[object, ...]:
            condition, time, *parts = _values(pool, ["condition", "time", *self._parts])
            return (
                rank.get(condition),
                natural_order(condition),
                self._times.get(time, -1),
                [*map(natural_order, parts)],
            )

        self._pools = sorted(pools, key=in_order)

    def table(self) -> tuple[list[str], list[Row]]:
        """The columns and rows of `conditions.csv`."""
        keys = ["condition", *["time"] * bool(self._times), *self._parts]
        ends = {name: f"_{name}" for name in self._figures} | {self._figures[0]: ""}
        measured = {pool.shared["condition"] for pool in self._pools if _has_result(pool)}
        rows: list[Row] = []
        for key, pools in _grouped(self._pools, keys).items():
            if key[0] in measured and not all(key) and not any(map(_has_result, pools)):
                continue  # failed wells, which do not know their classes or times
            row: dict[str, str | int | None] = {**dict(zip(keys, key, strict=True)), "unit": self.unit}
            for name, end in ends.items():
                values = [value for pool in pools if (value := pool.means[name]) is not None]
                row[f"replicates{end}"] = len(values)
                row[f"mean{end}"] = shown(fmean(values) if values else None)
                row[f"sd{end}"] = shown(stdev(values) if values[1:] else None)
            rows.append(row)
        columns = [*keys, "unit", "replicates"]
        for end in ends.values():
            # A well with no cells has a count, but no percentage.
            differs = any(row[f"replicates{end}"] != row["replicates"] for row in rows)
            columns += [*[f"replicates{end}"] * differs, f"mean{end}", f"sd{end}"]
        return columns, rows

    def comparisons(self) -> list[Comparison]:
        named = self._replicate_names()
        found = []
        for column in self._figures:
            for part, pools in _grouped(self._pools, self._parts).items():
                points = [
                    Point(condition, named[pool.images], self._time(time), value, pool.images)
                    for pool in pools
                    for condition, time in [_values(pool, ["condition", "time"])]
                    if (value := pool.means[column]) is not None and (time or len(self._times) < 2)
                ]
                if points:
                    shared = dict(zip(self._parts, part, strict=True))
                    found.append(Comparison(column, shared, self.unit, self._time_unit, points))
        return found

    def _time(self, text: str) -> float | None:
        return self._times[text] if len(self._times) > 1 else None

    def _replicate_names(self) -> dict[tuple[str, ...], str]:
        """Where each time point is a file of its own, a series is named by the rest of the file's name."""
        names = {pool.images: " ".join(filter(None, _values(pool, self._naming))) for pool in self._pools}
        if self.unit == "well" or len(self._times) < 2:
            return names
        # The time's digits may occur twice in a name. The right place leaves a rest that other names share.
        rests = {pool.images: _rests(names[pool.images], *_values(pool, ["time"])) for pool in self._pools}
        shared = Counter(chain.from_iterable(rests.values()))
        return {images: max(own, key=shared.__getitem__) for images, own in rests.items()}


def _has_result(pool: Pool) -> bool:
    return any(mean is not None for mean in pool.means.values())


def _rests(name: str, time: str) -> list[str]:
    """The name itself, and with a star in each place where `time` stands."""
    places = re.finditer(re.escape(time), name) if time else ()
    return [name, *(f"{name[: place.start()]}*{name[place.end() :]}" for place in places)]


def _imaged_again(pools: Sequence[Pool], columns: Sequence[str]) -> bool:
    """One well under two origins may be one plate on two days, which are no replicates."""
    others = [name for name in columns if name not in (ORIGIN, "well")]
    places = [(well_key(str(pool.shared["well"])), _values(pool, others)) for pool in pools]
    return len(set(places)) < len(places)


def _grouped(pools: Sequence[Pool], keys: Sequence[str]) -> dict[Key, list[Pool]]:
    groups = defaultdict(list)
    for pool in pools:
        groups[_values(pool, keys)].append(pool)
    return groups


def _values(pool: Pool, keys: Sequence[str]) -> Key:
    return tuple(str(pool.shared.get(key) or "") for key in keys)
