"""Running a job on one file. This is the part that runs on threads or on a cluster."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from cellcore.batch.disk import CannotWrite, stage
from cellcore.batch.job import Job, Outcome
from cellcore.batch.journal import Item, stamp_of
from cellcore.console import progress
from cellcore.errors import InputError
from cellcore.images import ReadOptions, Source
from cellcore.images.finding import item_suffix
from cellcore.images.reading import ImageFile
from cellcore.report.overlay import Picture, draw_picture

# Each figure holds for doubtful images and for the others apart.
FEWEST_PICTURES, MOST_PICTURES = 12, 30
PICTURE_TIME_SHARE = 0.05


@dataclass(frozen=True)
class Task:
    source: Source
    done: frozenset[int]  # images of the file that need not be done again
    sampled: bool  # the report may picture it even if nothing is wrong


@dataclass(frozen=True)
class Finished:
    """One image's result, with its outputs still in the staging folder. No item: the file is complete."""

    file: str
    item: Item | None = None
    staged: tuple[Path, ...] = ()


class Worker:
    def __init__(self, job: Job, read: ReadOptions, staging: Path, *, show_scenes: bool = False) -> None:
        self._job, self._read, self._staging, self._show_scenes = job, read, staging, show_scenes
        self._started = time.monotonic()
        # Threads may lose an update to these, which costs a picture more or less.
        self._drawn, self._drawing_s = {True: 0, False: 0}, {True: 0.0, False: 0.0}

    def __call__(self, task: Task) -> Iterator[Finished]:
        source = task.source
        try:
            file = ImageFile(source.path, self._read.axes)
        except Exception as error:
            yield from failed_file(source, error)
            return
        left = [index for index in range(len(file.items)) if index not in task.done]
        with ExitStack() as stack:
            stack.callback(file.release)
            shown = self._show_scenes and len(left) > 1
            advance = stack.enter_context(progress(source.name, len(left))) if shown else lambda: None
            for index in left:
                item = _blank(source.name, index, file.items[index].scene, file.items[index].time)
                try:
                    yield self._work(task, file, item)
                except CannotWrite:
                    raise
                except Exception as error:
                    yield Finished(source.name, failed(item, error, source.path))
                advance()
        yield Finished(source.name)

    def _work(self, task: Task, file: ImageFile, item: Item) -> Finished:
        image = file.read(item["index"], self._read.channel, self._read.project)
        outcome = self._job(image, item["name"])
        # Of a file with many images, numbers 0, 1, 2, 4, 8 and so on.
        pictured = outcome.doubtful or (task.sampled and item["index"].bit_count() <= 1)
        done: Item = {
            **item,
            "doubtful": outcome.doubtful,
            "note": outcome.note,
            "channels": list(image.channel_names) or [self._read.channel or "all"],
            "rows": list(outcome.rows),
            "extra_rows": {table: list(rows) for table, rows in outcome.extra_rows.items()},
            "tally": list(outcome.tally),
            "picture": self._picture(outcome) if pictured else None,
            "outputs": list(outcome.files),
            "rests_on": {str(path.absolute()): stamp_of(path) for path in outcome.rests_on},
        }
        staged = (stage(self._staging, content, Path(name).suffix) for name, content in outcome.files.items())
        return Finished(task.source.name, done, tuple(staged))

    def _picture(self, outcome: Outcome) -> Picture | None:
        kind, began = outcome.doubtful, time.monotonic()
        in_time = self._drawing_s[kind] < PICTURE_TIME_SHARE * (began - self._started)
        if outcome.overlay is None or self._drawn[kind] >= (MOST_PICTURES if in_time else FEWEST_PICTURES):
            return None
        self._drawn[kind] += 1
        picture = draw_picture(outcome.overlay())
        self._drawing_s[kind] += time.monotonic() - began
        return picture


def failed(item: Item, error: Exception, path: Path) -> Item:
    """A failed row that names the cause."""
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    note = " ".join(cause.removeprefix(f"{path.name}: ").split())
    blank = _blank(item["name"], item["index"], None, None)
    return {**blank, "scene": item["scene"], "time": item["time"], "failed": True, "note": note}


def failed_file(source: Source, error: Exception) -> Iterator[Finished]:
    yield Finished(source.name, failed(_blank(source.name, -1, None, None), error, source.path))
    yield Finished(source.name)


def _blank(file: str, index: int, scene: str | None, time: int | None) -> Item:
    return Item(
        index=index,
        name=file + item_suffix(scene, time),
        scene=scene,
        time=time,
        failed=False,
        doubtful=False,
        note="",
        channels=[],
        rows=[{}],
        extra_rows={},
        tally=[],
        picture=None,
        outputs=[],
        rests_on={},
    )
