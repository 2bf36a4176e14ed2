"""Messages and progress. The library logs and calls back; only a command writes to the terminal."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, NamedTuple

log = logging.getLogger("sau_mil_net")


class Progress(NamedTuple):
    """What a `progress=` callback gets after each step of a stage."""

    stage: str
    done: int
    total: int


OnProgress = Callable[[Progress], object]

_listener: ContextVar[OnProgress | None] = ContextVar("listener", default=None)


def say(message: str) -> None:
    log.info(message)


def listener() -> OnProgress | None:
    return _listener.get()


@contextmanager
def reporting_to(callback: OnProgress | None) -> Iterator[None]:
    """Send the progress of this thread's work to `callback`. With None, it goes where it went before."""
    token = _listener.set(callback or listener())
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress(stage: str, total: int, done: int = 0) -> Iterator[Callable[[], object]]:
    """Yield the function that reports one more step of a stage."""
    report, steps = listener() or (lambda _: None), count(done + 1)
    report(Progress(stage, done, total))
    yield lambda: report(Progress(stage, next(steps), total))


@contextmanager
def on_terminal() -> Iterator[None]:
    """Show messages and progress bars on standard error."""
    handler, level, bars = _Stderr(), log.level, _Bars()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False  # TensorFlow gives the root logger a handler, which would repeat each message
    try:
        with reporting_to(bars.show):
            yield
    finally:
        bars.close()
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = True


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


class _Bars:
    LAYOUT = "{desc} {percentage:3.0f}% |{bar:24}| {n}/{total}, {elapsed} gone, {remaining} left"

    def __init__(self) -> None:
        self._open: dict[str, Any] = {}

    def show(self, now: Progress) -> None:
        if now.total <= 1:  # nothing to show, and tqdm is slow to import
            return
        from tqdm import tqdm

        if (bar := self._open.get(now.stage)) is None:
            bar = self._open[now.stage] = tqdm(
                desc=now.stage,
                total=now.total,
                initial=now.done,
                delay=1,
                mininterval=0.2 if sys.stderr.isatty() else 30,  # a log file keeps every redraw
                bar_format=self.LAYOUT,
            )
        bar.update(now.done - bar.n)
        if now.done >= now.total:
            self._open.pop(now.stage, bar).close()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
