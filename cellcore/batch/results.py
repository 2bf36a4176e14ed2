"""A finished run, as its report and its methods describe it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellcore.batch.conditions import Comparison
from cellcore.batch.job import Ending, Job
from cellcore.batch.journal import Item
from cellcore.batch.wells import Wells
from cellcore.tables import Row


@dataclass(frozen=True, kw_only=True)
class Results:
    job: Job
    folder: Path
    record: Mapping[str, Any]  # run.json
    items: Sequence[Item]  # with their final rows
    columns: Sequence[str]
    rows: Sequence[Row]  # the main table, in the order of `items`
    wells: Wells | None
    comparisons: Sequence[Comparison]
    repeats: Sequence[Sequence[str]]  # the names of images that claim the same field
    ending: Ending
    warnings: Sequence[str]  # the ending's, and the runner's own
