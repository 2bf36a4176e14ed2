"""Slow work on other threads, so that the window stays alive."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, Signal

from cellcore.console import log
from sau_net import InputError, Progress
from sau_net.viewer.session import OnProgress


class _Cancelled(Exception):
    pass


class Lane(QObject):
    """Does one job at a time: a new one cancels the last. All answers come on the window's thread."""

    progressed = Signal(object)  # a Progress
    failed = Signal(str)
    busy_changed = Signal()
    _answered = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._thread, self._cancelled = ThreadPoolExecutor(1), threading.Event()
        self._unanswered = 0
        self._answered.connect(self._answer)

    @property
    def busy(self) -> bool:
        return self._unanswered > 0

    def start(self, work: Callable[[OnProgress], Any], then: Callable[[Any], object]) -> None:
        """`work` stops at its next report of progress if it is cancelled."""
        self.cancel()
        self._cancelled = threading.Event()
        self._unanswered += 1
        self.busy_changed.emit()
        self._thread.submit(self._run, work, then, self._cancelled)

    def cancel(self) -> None:
        self._cancelled.set()

    def _run(self, work: Callable[[OnProgress], Any], then: Callable, cancelled: threading.Event) -> None:
        def report(now: Progress) -> None:
            if cancelled.is_set():
                raise _Cancelled
            self.progressed.emit(now)

        answer = None
        try:
            if not cancelled.is_set():
                answer = partial(then, work(report))
        except _Cancelled:
            pass
        except (InputError, OSError) as error:
            answer = partial(self.failed.emit, str(error))
        except Exception as error:
            log.exception("The window's work failed.")
            answer = partial(self.failed.emit, f"That failed unexpectedly: {error!r}")
        self._answered.emit(answer)

    def _answer(self, answer: Callable[[], object] | None) -> None:
        self._unanswered -= 1
        try:
            if answer and not self.busy:  # or else a newer job has taken its place
                answer()
        except (InputError, OSError) as error:
            self.failed.emit(str(error))
        finally:
            self.busy_changed.emit()
