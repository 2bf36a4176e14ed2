"""The files that sum a run up: its tables, `run.json` and `report.html`."""

import json
from collections.abc import Iterator, Sequence

from cellcore.batch.folder import ResultsFolder
from cellcore.batch.job import Job
from cellcore.batch.journal import Item, items_in_order
from cellcore.batch.overview import render_report
from cellcore.batch.pattern import NamePattern, origin
from cellcore.batch.wells import ORIGIN, Wells, summarise_wells
from cellcore.console import say
from cellcore.tables import Row, encode_table, natural_order

WELLS, REPORT, RUN = "wells.csv", "report.html", "run.json"
MATCHED = "pattern matched"  # a key that no column can have


class Summary:
    def __init__(self, folder: ResultsFolder, job: Job, pattern: NamePattern | None) -> None:
        self._folder, self._job, self._layout, self._pattern = folder, job, job.layout, pattern
        self._groups = pattern.groups if pattern else []
        # Wells and the report would mislead while fields are missing, so only a finished run has them.
        self.running_names = [job.layout.table, *job.layout.extra_tables, RUN]
        self.names = [*self.running_names, REPORT, *([WELLS] if "well" in self._groups else [])]

    def items(self) -> Iterator[tuple[str, Item]]:
        files = self._folder.journal.files
        for file in sorted(files, key=lambda name: (natural_order(name), name)):
            for item in items_in_order(files[file]):
                yield file, item

    def write(self, *, finished: bool) -> None:
        layout = self._layout
        items = [(item, self._identity(file, item)) for file, item in self.items()]
        rows = [{**known, **row, **_status(item)} for item, known in items for row in item["rows"]]
        optional = {"scene", "time", *layout.optional} - set(self._groups)
        unused = {name for name in optional if all(row.get(name) in (None, "") for row in rows)}
        leading = [
            name for name in dict.fromkeys(["file", "scene", "time", *self._groups]) if name not in unused
        ]
        columns = [*leading, *(name for name in layout.columns if name not in unused), "status", "note"]

        self._folder.publish(layout.table, encode_table(columns, rows))
        for table, own in layout.extra_tables.items():
            extra = ({**known, **row} for item, known in items for row in item["extra_rows"].get(table, ()))
            self._folder.publish(table, encode_table([*leading, *own], extra))
        self._write_record([item for item, _ in items], finished)
        if finished:
            unmatched = [item["name"] for item, known in items if self._pattern and MATCHED not in known]
            warning = ""
            if unmatched:
                say(warning := f"--pattern does not match {len(unmatched)} name(s): {some(unmatched)}")
            wells = self._write_wells(rows) if WELLS in self.names else None
            settings = self._folder.journal.run["settings"]
            page = render_report(
                self._job, settings, [item for item, _ in items], columns, rows, wells, warning
            )
            self._folder.publish(REPORT, page)

    def _identity(self, file: str, item: Item) -> Row:
        """The values that all of an image's rows share."""
        known: dict[str, str | int | None] = {"file": file, "scene": item["scene"], "time": item["time"]}
        if self._pattern and (match := self._pattern.search(file, item["scene"])):
            known[MATCHED] = 1
            for group, value in match.groupdict().items():
                # A name's `time` and the file's own time points both keep rows apart.
                known[group] = (
                    f"{value} ({known[group]})" if value and known.get(group) else value or known.get(group)
                )
            if known.get("well"):
                known[ORIGIN] = origin(match, file, item["scene"])
        return known

    def _write_record(self, items: Sequence[Item], finished: bool) -> None:
        settings = self._folder.journal.run["settings"]
        record = {
            "program": "sau-mil-net",  # tells a search for images to skip our outputs
            "version": settings["version"],
            "model": {"name": self._job.model, "fingerprint": settings["model"]},
            "options": settings["options"],
            "channels_read": sorted(
                {name for item in items if not item["failed"] for name in item["channels"]}
            ),
            "finished": finished,
            "images": len(items),
            "failed": sum(item["failed"] for item in items),
        }
        self._folder.publish(RUN, json.dumps(record, indent=1).encode())

    def _write_wells(self, rows: Sequence[Row]) -> Wells:
        wells = summarise_wells(rows, self._groups, self._layout)
        if ORIGIN in wells.keys:
            say(
                f"Names differ before the well, so {WELLS} keeps them apart, by its column '{ORIGIN}'. "
                "Give that part a group in --pattern: `plate` names it, and `field` pools it."
            )
        self._folder.publish(WELLS, encode_table(wells.columns, wells.rows))
        return wells


def _status(item: Item) -> Row:
    return {"status": "failed" if item["failed"] else "ok", "note": item["note"]}


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (" and more" if names[5:] else "")
