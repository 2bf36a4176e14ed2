"""Running tasks on this machine's cores."""

import queue
import threading
from collections.abc import Generator, Sequence
from contextvars import copy_context

from cellcore.batch.worker import Finished, Task, Worker
from cellcore.engine import cores


def engine_threads(sizes: Sequence[int]) -> int:
    """1 where files of these sizes can keep every core busy, which is fastest. Otherwise 0: all cores."""
    return 1 if max(sizes) * cores() < sum(sizes) else 0


def on_threads(worker: Worker, tasks: Sequence[Task], threads: int) -> Generator[Finished | None, None, None]:
    """Yield results as they come, and None every second in which there is none."""
    waiting = list(reversed(tasks))
    # A thread that is told to stop does so between two images.
    results: queue.SimpleQueue[Finished | BaseException] = queue.SimpleQueue()
    stop = threading.Event()

    def work() -> None:
        try:
            while task := next_task():
                for finished in worker(task):
                    results.put(finished)
                    if stop.is_set():
                        return
        except BaseException as error:
            results.put(error)

    def next_task() -> Task | None:
        try:
            return waiting.pop()
        except IndexError:
            return None

    for _ in range(min(threads, len(tasks))):
        threading.Thread(target=copy_context().run, args=[work]).start()  # to report progress from there
    left = len(tasks)
    try:
        while left:
            try:
                result = results.get(timeout=1)
            except queue.Empty:
                yield None
                continue
            if isinstance(result, BaseException):
                raise result
            left -= result.item is None
            yield result
    finally:
        stop.set()
