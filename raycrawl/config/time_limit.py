"""A time limit on the user's patterns and URL filter, which run in a shard and must never hold it up for long."""

import signal
import threading
import time
from collections.abc import Callable
from typing import TypeVar

_Answer = TypeVar("_Answer")

BATCH_SECONDS = 20.0  # This limits one batch of URLs, because a shard that is silent for 30 s counts as lost.
_SHORTEST_LIMIT = 0.02
_SHRINKING = 4  # Each overrun divides the limit by this. The limit also stays this many times above the usual time.


class Overrun(BaseException):
    """A call took too long. This is no `Exception`, so that the user's `except Exception` does not swallow it."""


class TimeLimit:
    """Calls a function of a URL under two limits: one for each call, and `BATCH_SECONDS` for all calls of a batch.

    The limit for a call starts at `seconds` and shrinks with each overrun, because a function that hangs on one URL
    tends to hang on many. It always stays well above the usual time of a call.

    A call is ended by an alarm signal, and only the main thread gets signals. On any other thread there is no limit.
    """

    def __init__(self, seconds: float) -> None:
        self._initial_limit = self._limit = seconds
        self._usual = 0.0  # This is a running mean of the seconds that a call takes.
        self._left_in_batch = BATCH_SECONDS

    def begin_batch(self) -> None:
        self._left_in_batch = BATCH_SECONDS

    def call(self, function: Callable[[str], _Answer], url: str) -> _Answer:
        """Return `function(url)`. Raises Overrun if that takes too long, or if the batch has no time left."""
        if self._left_in_batch <= 0:
            raise Overrun(f"took over {BATCH_SECONDS:g} s for one batch of URLs")
        if threading.current_thread() is not threading.main_thread():
            return function(url)
        limit = min(max(self._limit, _SHORTEST_LIMIT, _SHRINKING * self._usual), self._initial_limit)
        began = time.monotonic()
        try:
            answer = _call_with_alarm(function, url, limit)
        except Overrun:
            self._limit /= _SHRINKING
            raise
        finally:
            took = time.monotonic() - began
            self._left_in_batch -= took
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
