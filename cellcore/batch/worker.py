"""Running a job on one file. This is the part that runs on threads or on a cluster."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from cellcore.batch.arrays import save_arrays
from cellcore.batch.disk import CannotWrite, Staged, stage_all
from cellcore.batch.folder import ARRAYS
from cellcore.batch.job import Job
from cellcore.batch.journal import Item
from cellcore.batch.pictures import DROPPED
from cellcore.batch.stamps import sample_of
from cellcore.console import progress
from cellcore.errors import InputError
from cellcore.images import Reader, ReadOptions, Source
from cellcore.images.finding import item_suffix
from cellcore.report.picture import picture_file


@dataclass(frozen=True)
class Task:
    source: Source
    done: frozenset[int]  # images of the file that need not be done again
    pictured: bool  # for the report


@dataclass(frozen=True)
class Finished:
    """One image's result, with its outputs still in the staging folder. No item: the file is complete."""

    file: str
    item: Item | None = None
    staged: Mapping[str, Staged] = field(default_factory=dict)


class Worker:
    def __init__(self, job: Job, read: ReadOptions, staging: Path, *, show_scenes: bool = False) -> None:
        self._job, self._read, self._staging, self._show_scenes = job, read, staging, show_scenes
        self._arrays = staging.with_name(ARRAYS)

    def __call__(self, task: Task) -> Iterator[Finished]:
        source = task.source
        sample = sample_of(source.paths)  # before the pixels, so that a change in between is seen next time
        try:
            reader = Reader(source, self._read)
        except Exception as error:
            yield from failed_file(source, error)
            return
        left = [index for index in range(len(reader.items)) if index not in task.done]
        with ExitStack() as stack:
            stack.callback(reader.release)
            shown = self._show_scenes and len(left) > 1
            advance = stack.enter_context(progress(source.name, len(left))) if shown else lambda: None
            for index in left:
                inside = reader.items[index]
                name = source.name + item_suffix(inside.scene, inside.time)
                item = _blank(index, name, inside.scene, inside.time, inside.identity)
                try:
                    yield self._work(task, reader, {**item, "sample": sample})
                except CannotWrite:
                    raise
                except Exception as error:
                    yield Finished(source.name, failed(item, error, source.path))
                advance()
        yield Finished(source.name)

    def _work(self, task: Task, reader: Reader, item: Item) -> Finished:
        image = reader.read(item["index"])
        outcome = self._job(image, item["name"])
        files, picture = dict(outcome.files), DROPPED if outcome.overlay else None
        if outcome.overlay and task.pictured:
            picture, content = picture_file(outcome.overlay())
            files[picture] = content
        done: Item = {
            **item,
            "doubtful": outcome.doubtful,
            "note": outcome.note,
            "channels": list(image.channel_names) or [self._read.channel or "all"],
            "rows": list(outcome.rows),
            "extra_rows": {table: list(rows) for table, rows in outcome.extra_rows.items()},
            "arrays": save_arrays(self._arrays, outcome.arrays) if outcome.arrays else None,
            "memo": json.loads(json.dumps(outcome.memo)),  # as a later run would read it
            "picture": picture,
            "outputs": list(files),
        }
        return Finished(task.source.name, done, stage_all(self._staging, files))


def failed(item: Item, error: Exception, path: Path) -> Item:
    """A failed row that names the cause."""
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    note = " ".join(cause.removeprefix(f"{path.name}: ").split())
    blank = _blank(item["index"], item["name"], item["scene"], item["time"], item["identity"])
    return {**blank, "failed": True, "note": note}


def failed_file(source: Source, error: Exception) -> Iterator[Finished]:
    item = _blank(-1, source.name, None, None, source.identity())
    yield Finished(source.name, failed(item, error, source.path))
    yield Finished(source.name)


def _blank(index: int, name: str, scene: str | None, time: int | None, identity: Mapping[str, str]) -> Item:
    return Item(
        index=index,
        name=name,
        scene=scene,
        time=time,
        identity=dict(identity),
        sample=None,
        failed=False,
        doubtful=False,
        note="",
        channels=[],
        rows=[{}],
        extra_rows={},
        arrays=None,
        memo={},
        picture=None,
        outputs=[],
    )
