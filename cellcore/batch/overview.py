"""What a run's `report.html` shows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any

from cellcore.batch.job import Job, Layout, shown_option
from cellcore.batch.journal import Item
from cellcore.batch.wells import Wells, mean_column
from cellcore.report import Chart, charts
from cellcore.report.page import Case, render_page
from cellcore.tables import Row, numbers

MOST_CHARTS = 24  # of one kind


def render_report(
    job: Job,
    settings: Mapping[str, Any],
    items: Sequence[Item],
    columns: Sequence[str],
    rows: Sequence[Row],
    wells: Wells | None,
    warning: str,
) -> bytes:
    """`columns` and `rows` are the main table, in the order of `items`."""
    layout, own = job.layout, iter(rows)
    cases = [
        Case(
            name=item["name"],
            flag="failed" if item["failed"] else "doubtful" if item["doubtful"] else "",
            note=item["note"],
            headline=_headline(item, layout),
            rows=[next(own) for _ in item["rows"]],
            picture=item["picture"],
        )
        for item in items
    ]
    options = [f"--{key} {shown_option(value)}" for key, value in settings["options"].items() if value]
    facts = {
        "images": len(items),
        "failed": sum(item["failed"] for item in items),
        "to check by eye": sum(item["doubtful"] for item in items),
    }
    tally = [sum(bins) for bins in zip_longest(*(item["tally"] for item in items), fillvalue=0)]
    return render_page(
        title=layout.table.removesuffix(".csv").capitalize(),
        subtitle=" · ".join([f"model {job.model}", *options, f"version {settings['version']}"]),
        facts={name: f"{value:,}" for name, value in facts.items()},
        warning=warning,
        charts=[*_spreads(rows, layout), *job.charts(tally), *(_plates(wells, layout) if wells else ())],
        columns=columns,
        cases=cases,
    )


def _headline(item: Item, layout: Layout) -> str:
    column = layout.category or layout.measure
    values = [str(row[column]) for row in item["rows"] if row.get(column)]
    return " · ".join(values[:3]) + (" …" if values[3:] else "")


def _spreads(rows: Sequence[Row], layout: Layout) -> Iterator[Chart]:
    good = [row for row in rows if row["status"] == "ok"]
    if layout.category and good:
        labels = [str(row.get(layout.category) or "none") for row in good]
        yield charts.bars(f"Images by {layout.category}", labels)
    for name, part in islice(_split(good, layout.parts[-1:]).items(), MOST_CHARTS):
        if values := numbers(part, layout.measure):
            yield charts.spread(f"Spread of {layout.measure}{name}", values, layout.measure)


def _plates(wells: Wells, layout: Layout) -> Iterator[Chart]:
    """The maps of one region and class share a scale, so that plates and time points can be compared."""
    titles = {mean_column(layout): f"Mean {layout.measure} per field"}
    titles |= {rate: rate.replace("_", " ").capitalize() for rate in layout.rates}
    plates = _split(wells.rows, [key for key in wells.keys if key != "well"])
    alike = _split(wells.rows, layout.parts)
    for column, title in titles.items():
        for name, part in islice(plates.items(), MOST_CHARTS):
            highest = max(numbers(alike[_words(part[0], layout.parts)], column), default=0)
            if chart := charts.plate(title + name, part, column, highest):
                yield chart


def _split(rows: Sequence[Row], keys: Sequence[str]) -> dict[str, list[Row]]:
    """The rows that share their `keys`, by the words that a title gets for them."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(_words(row, keys), []).append(row)
    return groups


def _words(row: Row, keys: Sequence[str]) -> str:
    """Such as ", plate1, time 2"."""
    pairs = ((key, str(row[key])) for key in keys if row.get(key))
    return "".join(
        f", {text}" if text.lower().startswith(key.lower()) else f", {key} {text}" for key, text in pairs
    )
