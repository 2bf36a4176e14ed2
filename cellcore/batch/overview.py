"""What a run's `report.html` shows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice

from cellcore.batch.job import Tables
from cellcore.batch.journal import Item
from cellcore.batch.pictures import by_interest
from cellcore.batch.plate import well_key, well_place
from cellcore.batch.results import Results
from cellcore.batch.wells import Pool, Wells
from cellcore.images.names import ORIGIN
from cellcore.report import Chart, charts, replicates
from cellcore.report.page import MOST_EMBEDDED, Card, Case, Page, provenance
from cellcore.report.plate_map import Well, plate_map
from cellcore.report.svg import number
from cellcore.tables import Row, numbers

MOST_PARTS = 24  # more regions or classes than this have no charts of their own
# Several markers give dozens of figures. The first have places of their own, and the others share a menu.
MAIN_FIGURES = 4
MOST_MARKS = 30_000  # wells or replicates, over all figures: the figures beyond that have no charts
MEANINGS = {
    "file": "The image's path below the input folder.",
    "scene": "The position or series in a file that has several.",
    "time": "The time point.",
    "plate": "The plate, from the file's name or its metadata.",
    "well": "The well, from the file's name or its metadata.",
    "field": "The field of view in its well.",
    "condition": "The treatment, from the layout or from the file's name.",
    "status": "Whether the image was processed (ok) or not (failed).",
    "note": "Why the image failed, why to check it by eye, or how it was read.",
}


def render_report(results: Results, methods: str) -> bytes:
    tables, record, table = results.job.tables, results.record, _Table(results)
    pictured = {(index, 0): item for index, item in enumerate(results.items) if item["picture"]}
    page = Page(
        title=tables.table.removesuffix(".csv").capitalize(),
        about={
            **provenance(record["version"], datetime.fromisoformat(record["date"])),
            "input": ", ".join(record["input"][:3])
            + f" and {len(record['input']) - 3} more" * bool(record["input"][3:]),
            "model": f"{record['model']['name']} (fingerprint {record['model']['fingerprint']})",
        },
        command=record["command"],
        cards=list(table.cards()),
        warnings=results.warnings,
        charts=[
            *table.comparisons(),
            *(table.plates(results.wells) if results.wells else ()),
            *table.spreads(),
            *results.ending.charts,
        ],
        columns=results.columns,
        meanings={**MEANINGS, **tables.meanings},
        cases=table.cases,
        featured=[index for index, _ in by_interest(pictured, tables, MOST_EMBEDDED // 2)],
        levels={name: marker["level"] for name, marker in results.ending.facts.get("markers", {}).items()},
        methods=methods,
    )
    return page.render(results.folder)


class _Table:
    """The main table, with all that leads to its rows. A row is known by its number."""

    def __init__(self, results: Results) -> None:
        self._results, self._tables, self._rows = results, results.job.tables, results.rows
        self._good = [index for index, row in enumerate(self._rows) if row["status"] == "ok"]
        self._measured = [name for name in self._tables.figures if name in results.columns]
        self.cases: list[Case] = []
        self._flags: list[str] = []  # of each row
        self._of_image: dict[str, range] = {}
        for item in results.items:
            own = self._of_image[item["name"]] = range(len(self._flags), len(self._flags) + len(item["rows"]))
            self.cases.append(case := _case(item, self._rows[own.start : own.stop], self._tables))
            self._flags += [case.flag] * len(own)

    def cards(self) -> Iterator[Card]:
        yield Card("images", f"{len(self.cases):,}", range(len(self._rows)))
        for flag, name in (("failed", "failed"), ("doubtful", "to check by eye")):
            rows = [index for index, own in enumerate(self._flags) if own == flag]
            yield Card(name, f"{sum(case.flag == flag for case in self.cases):,}", rows)
        if len(values := self._values(self._good, self._tables.measure)) > 1:
            for name, value in (("lowest", min(values.values())), ("highest", max(values.values()))):
                rows = [index for index, own in values.items() if own == value]
                yield Card(f"{name} {_spoken(self._tables.measure)}", number(value), rows)

    def spreads(self) -> Iterator[Chart]:
        tables, name = self._tables, _spoken(self._tables.measure)
        if tables.category and self._good:
            labels = {index: str(self._rows[index].get(tables.category) or "none") for index in self._good}
            yield charts.bars(f"Images by {tables.category}", labels)
        parts = _split(self._rows, self._good, tables.parts[-1:])
        for variant, rows in (parts if len(parts) <= MOST_PARTS else {"": self._good}).items():
            if values := self._values(rows, tables.measure):
                yield charts.spread(f"Spread of {name}", values, name, variant)

    def plates(self, wells: Wells) -> Iterator[Chart]:
        """The maps of one region and class share a scale, so that plates and time points can be compared."""
        shared = [pool.shared for pool in wells.pools]
        parts = _split(shared, range(len(shared)), self._tables.parts)
        keys = _map_keys(wells, self._tables)
        for column in self._figures(len(shared)):
            title = f"{_spoken(column)} by well"
            for part in islice(parts.values(), MOST_PARTS):
                highest = max(wells.pools[index].means[column] or 0 for index in part)
                for variant, plate in _split(shared, part, keys).items():
                    placed = {
                        place: self._well(wells.pools[index], column)
                        for index in plate
                        if (place := well_place(str(shared[index]["well"])))
                    }
                    if chart := plate_map(title, variant, placed, highest):
                        yield self._placed(chart, column, "by well")

    def comparisons(self) -> Iterator[Chart]:
        comparisons = self._results.comparisons
        figures = self._figures(
            sum(len(one.points) for one in comparisons if one.column == self._tables.measure)
        )
        for column, part, unit, time_unit, points in (one for one in comparisons if one.column in figures):
            label, variant = _spoken(column), _words(part, part)
            plotted = [
                replicates.Replicate(condition, name, time or 0, value, self._behind(images, part))
                for condition, name, time, value, images in points
            ]
            if points[0].time is not None:
                drawn = replicates.growth(
                    plotted, label, unit, f"time ({time_unit})" if time_unit else "time", variant
                )
                yield from (self._placed(chart, column, "over time") for chart in drawn)
            elif points[0].condition:
                drawn = replicates.conditions(plotted, label, unit, variant)
                yield from (self._placed(chart, column, "by condition") for chart in drawn)

    def _figures(self, marks: int) -> list[str]:
        """Those that get charts, if each has so many marks."""
        return self._measured[: max(MAIN_FIGURES, MOST_MARKS // max(marks, 1))]

    def _placed(self, chart: Chart, column: str, kind: str) -> Chart:
        return (
            chart
            if column in self._measured[:MAIN_FIGURES]
            else replace(chart, family=f"More figures {kind}")
        )

    def _well(self, pool: Pool, column: str) -> Well:
        rows, value = self._behind(pool.images, pool.shared), pool.means[column]
        flags = {self._flags[index] for index in rows}
        flag = next((flag for flag in ("failed", "doubtful") if flag in flags), "")
        figure = "no value" if value is None else number(value)
        name = _words(pool.shared, dict.fromkeys(["well", *pool.shared]))
        return Well(value, f"{name}: {figure} in {len(pool.images)} field(s)", rows, flag)

    def _behind(self, images: Iterable[str], shared: Row) -> list[int]:
        """The rows of these images that are of the region and class in `shared`. A failed row is of all."""
        return [
            index
            for image in images
            for index in self._of_image[image]
            if self._flags[index] == "failed"
            or all(self._rows[index].get(key) == shared[key] for key in self._tables.parts if shared.get(key))
        ]

    def _values(self, rows: Iterable[int], column: str) -> dict[int, float]:
        return {index: value for index in rows for value in numbers([self._rows[index]], column)}


def _case(item: Item, rows: Sequence[Row], tables: Tables) -> Case:
    column = tables.category or tables.measure
    values = [str(row[column]) for row in rows if row.get(column) not in (None, "")]
    return Case(
        name=item["name"],
        flag="failed" if item["failed"] else "doubtful" if item["doubtful"] else "",
        headline=" · ".join(values[:3]) + (" …" if values[3:] else ""),
        note=item["note"],
        rows=rows,
        picture=item["picture"],
    )


def _map_keys(wells: Wells, tables: Tables) -> list[str]:
    """The columns whose values each get a map. What only describes a well, as a condition does, gets none."""
    keys = [key for key in wells.keys if key != "well"]
    for key in [key for key in keys if key not in (ORIGIN, "plate", "time", *tables.parts)]:
        others = [other for other in keys if other != key]
        places = {(well_key(str(row["well"])), _words(row, others)) for row in wells.rows}
        if len(places) == len(wells.rows):
            keys = others
    return keys


def _split(rows: Sequence[Row], among: Iterable[int], keys: Sequence[str]) -> Mapping[str, list[int]]:
    """The numbers of the rows that share their `keys`, by the words for them."""
    groups = defaultdict(list)
    for index in among:
        groups[_words(rows[index], keys)].append(index)
    return groups


def _spoken(column: str) -> str:
    return column.replace("_", " ")


def _words(row: Row, keys: Iterable[str]) -> str:
    """Such as "plate1, time 2"."""
    pairs = ((key, str(row[key])) for key in keys if row.get(key))
    return ", ".join(text if text.lower().startswith(key.lower()) else f"{key} {text}" for key, text in pairs)
