"""The files that sum a run up: its tables, `run.json`, `methods.txt` and `report.html`."""

import json
import shlex
import sys
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from cellcore.batch.conditions import Comparison, Replicates
from cellcore.batch.disk import stage
from cellcore.batch.ending import end_run
from cellcore.batch.folder import ResultsFolder
from cellcore.batch.job import Job
from cellcore.batch.listing import Listed, identity_columns, list_images
from cellcore.batch.methods import write_methods
from cellcore.batch.overview import render_report
from cellcore.batch.remarks import warnings_for
from cellcore.batch.repeats import repeated_fields
from cellcore.batch.request import Request
from cellcore.batch.results import Results
from cellcore.batch.wells import IMAGE, Wells, summarise_wells
from cellcore.console import say
from cellcore.images import Source
from cellcore.tables import Row, encode_table

WELLS, CONDITIONS = "wells.csv", "conditions.csv"
REPORT, METHODS, RUN = "report.html", "methods.txt", "run.json"


class Summary:
    def __init__(self, folder: ResultsFolder, job: Job, request: Request) -> None:
        self._folder, self._job, self._tables, self._request = folder, job, job.tables, request
        # The others would mislead while fields are missing, so only a finished run has them.
        self._running = [job.tables.table, *job.tables.extra_tables, RUN]
        self._published: list[str] = []

    def refuse_strangers(self) -> None:
        """Before the work, as far as the options tell which files the run will write."""
        groups = self._request.names.groups if self._request.names else []
        has_conditions = bool(self._request.layout) or "condition" in groups
        expected = [*self._running, *self._tables.big_tables, REPORT, METHODS]
        self._folder.refuse_strangers(
            [*expected, *[WELLS] * ("well" in groups), *[CONDITIONS] * has_conditions]
        )

    def refresh(self) -> None:
        """Write the rows so far."""
        images = list_images(self._folder.journal, self._request)
        self._write_rows(images, identity_columns(images, self._request))
        self._write_record(images, finished=False, facts={})

    def start(self) -> None:
        """Nothing that the plan has dropped may outlive it."""
        self.refresh()
        self._folder.sweep(self._running)

    def finish(self, sources: Mapping[str, Source]) -> Results:
        folder, request = self._folder, self._request
        images = list_images(folder.journal, request)
        leading = identity_columns(images, request)
        ending, images, outputs = end_run(self._job, folder, images, leading, sources, request.read)
        columns, rows = self._write_rows(images, leading)
        repeats = repeated_fields(folder.journal.files)
        wells = self._write_wells(rows, leading, set().union(*repeats)) if "well" in leading else None
        results = Results(
            job=self._job,
            folder=folder.path,
            items=[image.item for image in images],
            columns=columns,
            rows=rows,
            wells=wells,
            comparisons=self._write_conditions(rows, leading, wells),
            repeats=repeats,
            ending=ending,
            warnings=[*warnings_for(images, request, wells, repeats), *ending.warnings],
            record=self._write_record(images, finished=True, facts=ending.facts),
        )
        for warning in results.warnings:
            say(warning)
        methods = write_methods(results)
        self._publish(METHODS, methods.encode(errors="backslashreplace"))
        self._publish(REPORT, render_report(results, methods))
        folder.sweep([*self._published, *self._tables.big_tables, *outputs])
        return results

    def _write_rows(self, images: Sequence[Listed], leading: Sequence[str]) -> tuple[list[str], list[Row]]:
        tables = self._tables
        rows = [row for image in images for row in image.rows()]
        unused = {name for name in tables.optional if all(row.get(name) in (None, "") for row in rows)}
        columns = [*leading, *(name for name in tables.columns if name not in unused), "status", "note"]
        self._publish(tables.table, encode_table(columns, rows))
        for table, own in tables.extra_tables.items():
            extra = ({**one.known, **row} for one in images for row in one.item["extra_rows"].get(table, ()))
            self._publish(table, encode_table([*leading, *own], extra))
        return columns, rows

    def _write_wells(self, rows: Sequence[Row], leading: Sequence[str], repeated: Collection[str]) -> Wells:
        """A field that occurs twice is as unknown as one that failed."""
        fields = [
            {**row, "status": "failed"} if row["file"] in repeated or row[IMAGE] in repeated else row
            for row in rows
        ]
        wells = summarise_wells(fields, leading, self._tables)
        self._publish(WELLS, encode_table(wells.columns, wells.rows))
        return wells

    def _write_conditions(
        self, rows: Sequence[Row], leading: Sequence[str], wells: Wells | None
    ) -> list[Comparison]:
        if "condition" not in leading and "time" not in leading:
            return []
        order = self._request.layout.conditions if self._request.layout else ()
        replicates = Replicates(rows, leading, wells if wells and wells.rows else None, self._tables, order)
        if "condition" in leading:
            self._publish(CONDITIONS, encode_table(*replicates.table()))
        return replicates.comparisons()

    def _write_record(
        self, images: Sequence[Listed], *, finished: bool, facts: Mapping[str, Any]
    ) -> dict[str, Any]:
        request, settings = self._request, self._folder.journal.run["settings"]
        good = [image.item for image in images if not image.item["failed"]]
        layout = str(request.layout.path.absolute()) if request.layout else None
        record = {
            "program": "sau-mil-net",  # with "fingerprint", tells a search for images to skip our outputs
            "version": settings["version"],
            "model": {"name": self._job.model, "fingerprint": settings["model"]},
            "command": shlex.join([Path(word).name for word in sys.argv[:1]] + sys.argv[1:]),
            "date": datetime.now().astimezone().isoformat(timespec="seconds"),
            "input": [str(path.absolute()) for path in request.paths],
            "options": {
                **settings["options"],
                **self._job.final_options,
                "pattern": request.pattern,
                "layout": layout,
            },
            "channels_read": sorted({name for item in good for name in item["channels"]}),
            "finished": finished,
            "images": len(images),
            "failed": len(images) - len(good),
            **facts,
        }
        self._publish(RUN, json.dumps(record, indent=1).encode())
        return record

    def _publish(self, name: str, content: bytes) -> None:
        self._folder.publish(name, stage(self._folder.staging, content))
        self._published.append(name)
