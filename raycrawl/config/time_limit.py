"""A time limit on the user's patterns and URL filter, which run in a shard and must never hold it up for long."""

import signal
import threading
import time
from collections.abc import Callable
from typing import TypeVar

_Answer = TypeVar("_Answer")

BATCH_SECONDS = 20.0  # The driver takes a shard that is silent for 30 s to be lost.
_SHORTEST_LIMIT = 0.02
_SHRINKING = 4


class Overrun(BaseException):
    """It is no `Exception`, so that the user's own `except Exception` does not swallow it."""


class TimeLimit:
    """The limit shrinks with each overrun, since what hangs on one URL tends to hang on many.

    It stays well above the usual time of a call. An alarm signal ends a call, so there is no limit off the main thread.
    """

    def __init__(self, seconds: float) -> None:
        self._first = self._limit = seconds
        self._usual = 0.0
        self._left = BATCH_SECONDS

    def begin_batch(self) -> None:
        self._left = BATCH_SECONDS

    def call(self, function: Callable[[str], _Answer], url: str) -> _Answer:
        if self._left <= 0:
            raise Overrun(f"took over {BATCH_SECONDS:g} s for one batch of URLs")
        if threading.current_thread() is not threading.main_thread():
            return function(url)
        limit, began = min(max(self._limit, _SHORTEST_LIMIT, _SHRINKING * self._usual), self._first), time.monotonic()
        try:
            answer = _call_with_alarm(function, url, limit)
        except Overrun:
            self._limit /= _SHRINKING
            raise
        finally:
            took = time.monotonic() - began
            self._left -= took
        self._usual += 0.1 * (took - self._usual)
        return answer


def _call_with_alarm(function: Callable[[str], _Answer], url: str, seconds: float) -> _Answer:
    handler = signal.signal(signal.SIGALRM, _on_alarm)
    # The alarm repeats, in case a bare `except` catches it.
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, max(seconds, _SHORTEST_LIMIT))
    try:
        return function(url)
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def _on_alarm(_number: int, _frame: object) -> None:
    raise Overrun("took too long")
