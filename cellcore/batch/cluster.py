"""Running tasks on a Dask cluster whose workers see the same files as this process."""

import logging
import queue
import threading
import uuid
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cellcore.batch.job import Job
from cellcore.batch.worker import Finished, Task, Worker, failed_file
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import ReadOptions

IN_FLIGHT = 2048  # more than most clusters have threads, and a bound on the scheduler's memory

_workers: dict[str, Worker] = {}  # in each worker process: the latest run's, so that the model loads once
_loading = threading.Lock()


@dataclass(frozen=True)
class Remote:
    """All that a worker process needs to run tasks."""

    make_job: Callable[[int], Job]
    settings: Mapping[str, Any]  # of the run, with the `version` and `model` that every row must come from
    read: ReadOptions
    staging: Path
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, task: Task) -> list[Finished]:
        with _loading:
            if self.run not in _workers:
                _workers.clear()
                _workers[self.run] = self._load()
            worker = _workers[self.run]
        return list(worker(task))

    def _load(self) -> Worker:
        if not self.staging.is_dir():
            raise InputError(
                f"A worker cannot see {self.staging.parents[1]}. Put --out on storage that all nodes share."
            )
        if (its := version("sau-mil-net")) != (ours := self.settings["version"]):
            raise InputError(
                f"A worker has sau-mil-net {its}, and this is {ours}. Install the same on all nodes."
            )
        job = self.make_job(1)
        if job.fingerprint != self.settings["model"]:
            raise InputError(f"A worker finds another model under {job.model}. Give all nodes the same one.")
        return Worker(job, self.read, self.staging)


def connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ImportError:
        raise InputError('--cluster needs Dask. Install it with: pip install "dask[distributed]"') from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs a lost link as a traceback
    try:
        resolve_address(address)  # a client made with a malformed address hangs on closing
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster: no Dask scheduler answers at {address} ({error}).") from error


def on_cluster(client: Any, remote: Remote, tasks: Sequence[Task]) -> Generator[Finished | None, None, None]:
    """As `on_threads`. Dask gives the tasks of a worker that dies to the others."""
    from distributed import KilledWorker

    had_workers = True
    waiting, running = list(reversed(tasks)), dict[Any, Task]()
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    while waiting or running:
        while waiting and len(running) < IN_FLIGHT:
            task = waiting.pop()
            future = client.submit(remote, task, key=f"image-{uuid.uuid4().hex}")
            running[future] = task
            future.add_done_callback(ended.put)
        try:
            future = ended.get(timeout=1)
        except queue.Empty:
            has_workers = bool(client.scheduler_info().get("workers"))
            if had_workers and not has_workers:  # none has started yet, or their time has run out
                say("The cluster has no workers. Waiting for some; or press Ctrl-C, and go on later.")
            had_workers = has_workers
            yield None
            continue
        task = running.pop(future)
        try:
            yield from future.result()
        except KilledWorker:
            cause = InputError("every worker that tried this file died, perhaps from lack of memory")
            yield from failed_file(task.source, cause)
        except CancelledError:
            raise InputError("The Dask scheduler went away. Run the same command again to go on.") from None
        future.release()
