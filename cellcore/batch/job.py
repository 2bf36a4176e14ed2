"""What a command gives the batch runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cellcore.batch.disk import Content
from cellcore.errors import InputError
from cellcore.images import Image, Source
from cellcore.report import Chart, Overlay
from cellcore.tables import Columns, Row


@dataclass(frozen=True, kw_only=True)
class Tables:
    """A job's tables. The runner adds `file`, `status`, `note` and the columns of the image's identity."""

    table: str  # such as "counts.csv"
    columns: tuple[str, ...]
    measure: str  # the numeric column whose spread the report shows, and whose mean a well gets
    adds_up: bool = False  # a well also gets the measure's total
    sums: tuple[str, ...] = ()  # other columns that a well adds up, such as `colonies`
    rates: tuple[str, ...] = ()  # other columns that a well averages, such as `percent_positive`
    # For the measure or a rate: the key of a row, which need not be a column, that holds its denominator.
    # Without one, fields weigh the same in the measure, and as much as their measure in a rate.
    weights: Mapping[str, str] = field(default_factory=dict)
    category: str | None = None  # a column of labels, such as `grade`; the report and wells tally them
    parts: tuple[str, ...] = ()  # columns that tell one image's rows apart, such as `region`; never summed
    optional: tuple[str, ...] = ()  # those of `columns` that are left out when no row has a value
    extra_tables: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # file name -> columns
    big_tables: tuple[str, ...] = ()  # file names; their rows come from `Job.finish` and go straight to disk
    meanings: Mapping[str, str] = field(default_factory=dict)  # a sentence for each column, for the report

    @property
    def figures(self) -> list[str]:
        """The columns that wells and conditions give a mean of."""
        return [self.measure, *self.sums, *self.rates]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What one image gave. A value in a row is text, an int or None: round floats by formatting them."""

    rows: Sequence[Row]
    note: str = ""
    doubtful: bool = False  # the report shows it first
    extra_rows: Mapping[str, Sequence[Row]] = field(default_factory=dict)  # by table name
    files: Mapping[str, Content] = field(default_factory=dict)  # by path below the results folder
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)  # kept on disk for `Job.finish`
    memo: Mapping[str, Any] = field(default_factory=dict)  # a few JSON values for `Job.finish`
    overlay: Callable[[], Overlay] | None = None  # for the report; not called with --pictures 0


@dataclass(frozen=True, kw_only=True)
class Done:
    """An image that did not fail, as `Job.finish` sees it, whichever run or machine worked on it."""

    name: str
    identity: Row  # `file`, and where they apply `scene`, `time`, `well`, `condition` and the like
    negative_control: bool
    rows: Sequence[Row]
    memo: Mapping[str, Any]
    arrays: Callable[[], dict[str, np.ndarray]]  # reads them from disk at each call
    image: Callable[[], Image]  # reads it again, which is slow


@dataclass(frozen=True, kw_only=True)
class Final:
    """What could be said of one image only at the end of the run."""

    rows: Sequence[Row] | None = None  # in place of the outcome's
    big_rows: Mapping[str, Columns] = field(default_factory=dict)  # by table name
    files: Mapping[str, Content] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Ending:
    """What a job concludes from all images together."""

    final: Callable[[Done], Final] = lambda _: Final()  # called once for each image, in the table's order
    big_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for each of `big_tables`
    facts: Mapping[str, Any] = field(default_factory=dict)  # JSON values, added to run.json
    charts: Sequence[Chart] = ()
    methods: Sequence[str] = ()  # sentences for methods.txt
    citations: Sequence[str] = ()
    warnings: Sequence[str] = ()  # said on the terminal and shown in the report


class Job(ABC):
    tables: Tables
    model: str  # as the user would name it
    fingerprint: str  # of the model
    options: Mapping[str, Any]  # JSON values: all else that changes an outcome. A change needs --overwrite.
    final_options: Mapping[str, Any] = {}  # those that only `finish` reads. A change does no image again.
    joins_channels = False  # it reads several channels, so an instrument's files for them make one image

    @abstractmethod
    def __call__(self, image: Image, name: str) -> Outcome:
        """Work on one image, whose outputs are called `name`. Runs on several threads at once.

        An exception becomes a failed row.
        """

    def inputs_among(self, sources: list[Source]) -> list[Source]:
        """Leave out images that the job reads for another purpose."""
        return sources

    def companions(self, source: Source) -> Collection[Path]:
        """Other files that are read for a source. When one changes, appears or goes, it is done again."""
        return ()

    def finish(self, images: Sequence[Done]) -> Ending:
        """Called at the end of every run with all of the folder's images, which may be none."""
        return Ending()


def parse_save(given: str | Sequence[str] | None, choices: Sequence[str]) -> list[str]:
    """The values of `--save a,b --save c`, sorted."""
    text = given if isinstance(given, str) else ",".join(given or ())
    asked = {word.strip().lower() for word in text.split(",")} - {""}
    if unknown := asked - set(choices):
        raise InputError(f"--save does not know '{min(unknown)}'. Choose among {', '.join(choices)}.")
    return sorted(asked)


def shown_option(value: Any) -> str:
    """A value of `Job.options`, as a user would type it."""
    return (",".join(value) if isinstance(value, list) else str(value)) if value else "unset"
