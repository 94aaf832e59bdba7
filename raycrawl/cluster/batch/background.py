"""Slow work of the driver, such as a query of the whole output, on threads, so that the driver can go on polling."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, wait
from typing import Any, Protocol, TypeVar
from weakref import WeakSet

import pebble
import ray

from raycrawl.cluster.workers.nodes import result_or_loss

_CANCEL_WAIT = 1.0  # `ray job stop` allows three seconds by default, so a slower thread is left behind.
_CANCEL_CHECK_GAP = 0.1


class _Interruptible(Protocol):
    def interrupt(self) -> None: ...


_Reader = TypeVar("_Reader", bound=_Interruptible)


class Cancellation:
    """A way to cancel work on a thread. The work waits only through these methods, which raise CancelledError."""

    def __init__(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """The work is also cancelled once `should_stop` is true, which is asked whenever the work waits."""
        self._is_cancelled, self._should_stop = threading.Event(), should_stop
        self._readers: WeakSet[_Interruptible] = WeakSet()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type["Cancellation"], tuple[()]]:
        """A copy that is passed to a batch task is never cancelled, because the task is killed instead."""
        return Cancellation, ()

    def is_cancelled(self) -> bool:
        return self._is_cancelled.is_set() or self._should_stop()

    def cancel(self) -> None:
        self._is_cancelled.set()
        with self._lock:
            for reader in self._readers:
                reader.interrupt()

    def check(self) -> None:
        self.sleep(0.0)

    def sleep(self, seconds: float) -> None:
        if self._is_cancelled.wait(seconds) or self._should_stop():
            raise CancelledError

    def watch(self, reader: _Reader) -> _Reader:
        """Return a reader of the output, whose running query will now be interrupted by `cancel`."""
        with self._lock:
            self._readers.add(reader)
        self.check()
        return reader

    def wait_for(self, calls: Iterable[Any]) -> None:
        """Wait until these Ray calls have returned or failed."""
        pending = list(calls)
        self.check()
        while pending:
            _, pending = ray.wait(pending, num_returns=len(pending), timeout=_CANCEL_CHECK_GAP)
            self.check()


def wait_for_shards(calls: list[Any], cancellation: Cancellation) -> None:
    """Wait for calls to shards. One that has died is no error here, since the driver replaces it."""
    cancellation.wait_for(calls)
    for call in calls:
        result_or_loss(call)


class Background:
    """All the work that a driver has on threads.

    An error in the work reaches the driver through `raise_error`, which it calls at each poll. `cancel` ends all the
    work and drops its errors. New work may be started after that.
    """

    def __init__(self) -> None:
        self._cancellation = Cancellation()
        self._futures: list[Future[None]] = []

    def start(self, name: str, work: Callable[[Cancellation], None]) -> Future[None]:
        # Pebble's threads are daemons. Python waits at exit for those of a ThreadPoolExecutor, and Ctrl-C must not.
        future: Future[None] = pebble.concurrent.thread(name=name)(work)(self._cancellation)
        self._futures.append(future)
        return future

    def raise_error(self) -> None:
        for future in [future for future in self._futures if future.done()]:
            self._futures.remove(future)
            future.result()

    def cancel(self) -> None:
        cancellation, self._cancellation = self._cancellation, Cancellation()
        futures, self._futures = self._futures, []
        deadline = time.monotonic() + _CANCEL_WAIT
        # An interrupt that comes between two queries has no effect, so it is repeated.
        cancellation.cancel()
        while wait(futures, _CANCEL_CHECK_GAP).not_done and time.monotonic() < deadline:
            cancellation.cancel()
