"""The `sau-net` command, which then prints the share of its processor time that went on the report."""

import time
from collections.abc import Callable
from typing import Any

from cellcore.batch import summary
from cellcore.batch.worker import Worker
from sau_net.cli import app

spent_s: list[float] = []


def timed(method: Callable) -> Callable:
    def wrapper(*arguments: Any, **options: Any) -> Any:
        started = time.thread_time()
        result = method(*arguments, **options)
        spent_s.append(time.thread_time() - started)
        return result

    return wrapper


if __name__ == "__main__":
    for owner, name in ((Worker, "_picture"), (summary, "render_report")):
        setattr(owner, name, timed(getattr(owner, name)))
    try:
        app()
    finally:
        print(sum(spent_s) / time.process_time())
