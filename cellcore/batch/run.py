"""One run, from paths to an exit status."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from cellcore.batch.folder import ResultsFolder, open_results
from cellcore.batch.job import Job
from cellcore.batch.journal import stamp_of
from cellcore.batch.pattern import NamePattern
from cellcore.batch.resume import plan
from cellcore.batch.summary import REPORT, Summary, some
from cellcore.batch.threads import engine_threads, on_threads
from cellcore.batch.wells import ORIGIN
from cellcore.batch.worker import MOST_PICTURES, Finished, Task, Worker, failed
from cellcore.console import OnProgress, progress, reporting_to, say
from cellcore.engine import cores
from cellcore.images import ReadOptions, Source, find_images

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
    sources = find_images(paths)
    per_call = engine_threads([sum(stamp_of(source.path)[:1]) for source in sources])
    job = make_job(per_call)
    sources = job.inputs_among(sources)
    taken = {"file", "status", "note", ORIGIN, *job.layout.columns}
    names = NamePattern(pattern, taken.union(*job.layout.extra_tables.values())) if pattern else None
    options = {**asdict(read), "pattern": pattern, **job.options}
    settings = {"version": version("sau-mil-net"), "model": job.fingerprint, "options": options}

    with ExitStack() as stack:
        stack.enter_context(reporting_to(progress))
        if cluster:
            from cellcore.batch.cluster import Remote, connect, on_cluster

            client = stack.enter_context(connect(cluster))
        folder = stack.enter_context(open_results(out))
        summary = Summary(folder, job, names)
        folder.refuse_strangers(summary.names)
        plan(folder, sources, json.loads(json.dumps(settings)), overwrite=overwrite)  # as read back later
        tasks = _tasks(folder)
        if cluster:
            results = on_cluster(client, Remote(make_job, settings, read, folder.staging), tasks)
        else:
            # The one thread more reads while the others compute.
            threads = 1 + (cores() if per_call == 1 else 1)
            worker = Worker(job, read, folder.staging, show_scenes=per_call == 0)
            results = on_threads(worker, tasks, threads)
        stack.enter_context(closing(results))
        try:
            # Nothing that the plan has dropped may outlive it.
            summary.write(finished=False)
            folder.sweep(summary.running_names)
            _record(results, len(tasks), folder, summary)
            summary.write(finished=True)
            folder.sweep(summary.names)
            folder.journal.put("run", "finished", value=True)
        except KeyboardInterrupt:
            summary.write(finished=False)
            say(f"The rows so far are in {out / job.layout.table}. Run the same command again to go on.")
            raise
        return _conclude(folder, summary, job.layout.table)


def _tasks(folder: ResultsFolder) -> list[Task]:
    files = folder.journal.files
    left = [name for name, entry in files.items() if not entry["complete"]]
    if len(left) < len(files):
        say(f"{len(files) - len(left)} of {len(files)} files are done already.")
    every = -(-len(files) // MOST_PICTURES)
    sampled = set(list(files)[::every])
    return [
        Task(
            Source(Path(files[name]["path"]), name),
            frozenset(map(int, files[name]["items"])),
            name in sampled,
        )
        for name in left
    ]


def _record(results: Iterator[Finished | None], total: int, folder: ResultsFolder, summary: Summary) -> None:
    """Put each result on disk as it comes, and refresh the tables now and then."""
    journal = folder.journal
    pictures = Counter(item["doubtful"] for _, item in summary.items() if item["picture"])
    due, news = time.monotonic() + REFRESH_S, False
    with progress("Files", total) as advance:
        for result in results:
            if result and (item := result.item):
                try:
                    for name, staged in zip(item["outputs"], result.staged, strict=True):
                        folder.place(name, staged)
                except OSError as error:  # such as a name that is too long
                    item = failed(item, error, Path(result.file))
                pictures[item["doubtful"]] += bool(item["picture"])
                if pictures[item["doubtful"]] > MOST_PICTURES:
                    item["picture"] = None
                journal.put("files", result.file, "items", str(item["index"]), value=item)
                news = True
            elif result:
                journal.put("files", result.file, "complete", value=True)
                advance()
            if news and (began := time.monotonic()) > due:
                summary.write(finished=False)
                due, news = began + max(REFRESH_S, 50 * (time.monotonic() - began)), False


def _conclude(folder: ResultsFolder, summary: Summary, table: str) -> int:
    items = [item for _, item in summary.items()]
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
    return 2 if len(lost) == len(items) else 1 if lost or folder.locked else 0
