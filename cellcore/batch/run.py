"""One run, from paths to an exit status."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path

from cellcore.batch.folder import ResultsFolder, open_results
from cellcore.batch.inputs import stamp_files
from cellcore.batch.job import Job
from cellcore.batch.layout import Layout
from cellcore.batch.pictures import limit_pictures, redo_unpictured
from cellcore.batch.plan import plan
from cellcore.batch.remarks import some
from cellcore.batch.request import Request
from cellcore.batch.results import Results
from cellcore.batch.summary import REPORT, Summary
from cellcore.batch.threads import engine_threads, on_threads
from cellcore.batch.worker import Finished, Task, Worker, failed
from cellcore.console import OnProgress, progress, reporting_to, say
from cellcore.engine import cores
from cellcore.errors import InputError
from cellcore.images import ReadOptions, Source, find_files
from cellcore.images.names import NamePattern

REFRESH_S = 2  # how often the tables are rewritten during a run, while that is cheap


def run_batch(
    paths: Sequence[Path],
    make_job: Callable[[int], Job],
    out: Path,
    *,
    read: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    pattern: str | None = None,
    layout: Path | None = None,
    pictures: int | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    progress: OnProgress | None = None,
) -> int:
    """Run a job on every image below `paths`, and return the exit status.

    An exception that `progress` raises stops the run, which a later call takes up again.
    """
    found = find_files(paths)
    files = stamp_files(found)
    per_call = engine_threads([sum(file["stamp"][:1]) for file in files.values()])
    job = make_job(per_call)
    files = {source.name: files[source.name] for source in job.inputs_among(found)}
    request = Request(
        paths=paths,
        read=read,
        pattern=pattern,
        names=_checked_pattern(pattern, job, layout) if pattern else None,
        layout=Layout(layout) if layout else None,
        pictures=pictures,
        overwrite=overwrite,
    )
    settings = {
        "version": version("sau-mil-net"),
        "model": job.fingerprint,
        "options": {**asdict(read), **job.options},
    }

    with ExitStack() as stack:
        stack.enter_context(reporting_to(progress))
        if cluster:
            from cellcore.batch.cluster import Remote, connect, on_cluster

            client = stack.enter_context(connect(cluster))
        folder = stack.enter_context(open_results(out))
        summary = Summary(folder, job, request)
        summary.refuse_strangers()
        sources = plan(folder, files, job, request, json.loads(json.dumps(settings)))  # as read back later
        redo_unpictured(folder.journal, job.tables, pictures)
        tasks = _tasks(folder, sources, pictured=pictures != 0)
        if cluster:
            finished = on_cluster(client, Remote(make_job, settings, read, folder.staging), tasks)
        else:
            # The one thread more reads while the others compute.
            threads = 1 + (cores() if per_call == 1 else 1)
            worker = Worker(job, read, folder.staging, show_scenes=per_call == 0)
            finished = on_threads(worker, tasks, threads)
        stack.enter_context(closing(finished))
        try:
            summary.start()
            _record(
                finished, len(tasks), folder, summary, partial(limit_pictures, folder, job.tables, pictures)
            )
            results = summary.finish(sources)
            folder.journal.put("run", "finished", value=True)
        except KeyboardInterrupt:
            summary.refresh()
            say(f"The rows so far are in {out / job.tables.table}. Run the same command again to go on.")
            raise
        return _conclude(folder, results)


def _checked_pattern(text: str, job: Job, layout: Path | None) -> NamePattern:
    tables = job.tables
    pattern = NamePattern(
        text, {"file", "status", "note", *tables.columns}.union(*tables.extra_tables.values())
    )
    if layout and "condition" in pattern.groups:
        raise InputError("Both --layout and a group of --pattern name the condition. Use one of them.")
    return pattern


def _tasks(folder: ResultsFolder, sources: Mapping[str, Source], *, pictured: bool) -> list[Task]:
    files = folder.journal.files
    left = [name for name, entry in files.items() if not entry["complete"]]
    if len(left) < len(files):
        say(f"{len(files) - len(left)} of {len(files)} files are done already.")
    return [Task(sources[name], frozenset(map(int, files[name]["items"])), pictured) for name in left]


def _record(
    results: Iterator[Finished | None],
    total: int,
    folder: ResultsFolder,
    summary: Summary,
    prune: Callable[[], None],
) -> None:
    """Put each result on disk as it comes. Now and then, refresh the tables and `prune` the pictures."""
    journal = folder.journal
    due, news = time.monotonic() + REFRESH_S, False
    with progress("Files", total) as advance:
        for result in results:
            if result and (item := result.item):
                try:
                    for name, staged in result.staged.items():
                        folder.place(name, staged)
                except OSError as error:  # such as a name that is too long
                    item = failed(item, error, Path(result.file))
                journal.put("files", result.file, "items", str(item["index"]), value=item)
                news = True
            elif result:
                journal.put("files", result.file, "complete", value=True)
                advance()
            if news and (began := time.monotonic()) > due:
                summary.refresh()
                prune()
                due, news = began + max(REFRESH_S, 50 * (time.monotonic() - began)), False
    prune()


def _conclude(folder: ResultsFolder, results: Results) -> int:
    items, table = results.items, results.job.tables.table
    lost = [item for item in items if item["failed"]]
    for item in lost[:5]:
        say(f"Failed: {item['name']}: {item['note']}")
    if len(lost) > 5:
        say(f"{len(lost) - 5} more failed; {table} has the causes.")
    if folder.kept:
        say(f"Kept {len(folder.kept)} file(s) that you edited or put there: {some(sorted(folder.kept))}")
    for name, stand_in in folder.locked.items():
        say(f"{name} is open in another program, so the new one is {stand_in}. Close it and run this again.")
    doubtful = sum(item["doubtful"] for item in items)
    say(
        f"{len(items) - len(lost)} image(s) done"
        + (f", {doubtful} of them to check by eye" if doubtful else "")
        + (f"; {len(lost)} failed" if lost else "")
        + f". See {folder.path / table} and {folder.path / REPORT}."
    )
    return 2 if len(lost) == len(items) else 1 if lost or folder.locked or results.repeats else 0
