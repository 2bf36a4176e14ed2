"""What a command gives the batch runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cellcore.errors import InputError
from cellcore.images import Image, Source
from cellcore.report import Chart, Overlay
from cellcore.tables import Row


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A job's tables. The runner adds `file`, `scene`, `time`, `status`, `note` and the pattern's groups."""

    table: str  # such as "counts.csv"
    columns: tuple[str, ...]
    measure: str  # the numeric column whose spread the report shows, and whose mean a well gets
    adds_up: bool = False  # a well also gets the measure's total
    rates: tuple[str, ...] = ()  # columns that a well averages, weighting each field by its measure
    category: str | None = None  # a column of labels, such as `grade`; the report and wells tally them
    parts: tuple[str, ...] = ()  # columns that tell one image's rows apart, such as `region`; never summed
    optional: tuple[str, ...] = ()  # those of `columns` that are left out when no row has a value
    extra_tables: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # file name -> columns


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What one image gave. A value in a row is text, an int or None: round floats by formatting them."""

    rows: Sequence[Row]
    note: str = ""
    doubtful: bool = False  # the report shows it first
    extra_rows: Mapping[str, Sequence[Row]] = field(default_factory=dict)  # by table name
    # By path below the results folder: the content, or a function that writes it to the path given.
    files: Mapping[str, bytes | Callable[[Path], None]] = field(default_factory=dict)
    overlay: Callable[[], Overlay] | None = None  # called only for the few images that the report pictures
    tally: Sequence[int] = ()  # a histogram, summed over the run for `Job.charts`
    rests_on: Sequence[Path] = ()  # other files that were read: when one changes, the image is done again


class Job(ABC):
    layout: Layout
    model: str  # as the user would name it
    fingerprint: str  # of the model
    options: Mapping[str, Any]  # JSON values: all else that changes the results. A change needs --overwrite.

    @abstractmethod
    def __call__(self, image: Image, name: str) -> Outcome:
        """Work on one image, whose outputs are called `name`. Runs on several threads at once.

        An exception becomes a failed row.
        """

    def inputs_among(self, sources: list[Source]) -> list[Source]:
        """Leave out images that the job reads for another purpose."""
        return sources

    def charts(self, tally: Sequence[int]) -> Sequence[Chart]:
        """More charts for the report, from the sum of all tallies."""
        return ()


def parse_save(text: str | None, choices: Sequence[str]) -> list[str]:
    """The values of `--save a,b`, sorted."""
    asked = {word.strip().lower() for word in (text or "").split(",")} - {""}
    if unknown := asked - set(choices):
        raise InputError(f"--save does not know '{min(unknown)}'. Choose among {', '.join(choices)}.")
    return sorted(asked)


def shown_option(value: Any) -> str:
    """A value of `Job.options`, as a user would type it."""
    return (",".join(value) if isinstance(value, list) else str(value)) if value else "unset"
