"""Waiting for a storage that fails for a while: which requests are repeated, how long, and what the user is told."""

import math
import random
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakSet

T = TypeVar("T")

BRIEF_PATIENCE = 5.0

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 4.0
_NOTICE_AFTER = 2.0  # A request that has failed for this many seconds makes an outage.
_OVER_AFTER = 5.0  # An outage is over when no request has been held up for this many seconds.
_REMINDER_GAP = 60.0


class StorageError(OSError):
    """A request has failed for good. That says nothing about the content of the file that it was for."""


class TemporaryError(OSError):
    """A failure that may pass by itself, or when the user renews the keys."""


class ServerError(TemporaryError):
    """The server has answered that it is failing or overloaded, so its address is right."""


def _log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Outages:
    """Repeats one process's failed requests to a folder. Any thread may use it.

    A request is repeated for BRIEF_PATIENCE seconds, until a run calls `wait_for`. The longer patience applies only
    once a request has succeeded or the server has answered, so that a wrong address or wrong keys still fail soon. A
    copy that is sent to another process has the same patience, and writes its notices to that process's log.
    """

    def __init__(self, folder_name: str, patience: float = BRIEF_PATIENCE, has_worked: bool = False) -> None:
        self._folder_name, self._patience, self._has_worked = folder_name, patience, has_worked
        self._notify: Callable[[str], None] = _log
        self._causes: dict[int, str] = {}  # This has the latest failure of each thread that is held up.
        self._lock = threading.Lock()
        self._noted_at = -math.inf
        self._told_at: float | None = None  # This is None unless the user has been told of the present outage.

    def __reduce__(self) -> tuple[Any, ...]:
        return Outages, (self._folder_name, self._patience, self._has_worked)

    @property
    def cause(self) -> str | None:
        """Why a request of this process is held up, if one is."""
        return next(iter(self._causes.copy().values()), None)

    @property
    def is_patient(self) -> bool:
        return self._patience > BRIEF_PATIENCE

    @property
    def is_waiting(self) -> bool:
        """Whether there is an outage, here or in a process that `note` was told of, and the run waits for its end."""
        return self.is_patient and self._is_ongoing()

    def wait_for(self, seconds: float, notify: Callable[[str], None] = _log) -> None:
        """From now on repeat a request for this long, and tell the user meanwhile."""
        self._patience, self._notify = seconds, notify
        _patient.add(self)

    def stop_waiting(self) -> None:
        """Go back to the brief patience, for the requests under way too."""
        self._patience = min(self._patience, BRIEF_PATIENCE)

    def retry(self, request: Callable[[], T]) -> T:
        """Call `request` until it raises no TemporaryError. When the patience has run out, raise StorageError."""
        began, failing_since, pause = time.monotonic(), math.inf, _FIRST_PAUSE
        try:
            while True:
                try:
                    result = request()
                    break
                except TemporaryError as error:
                    now = time.monotonic()
                    failing_since = min(failing_since, now)
                    may_pass = self._has_worked or isinstance(error, ServerError)
                    if now - failing_since >= (self._patience if may_pass else min(self._patience, BRIEF_PATIENCE)):
                        raise StorageError(f"{error} (tried for {now - began:.0f} s)") from None
                    if may_pass and now - began >= _NOTICE_AFTER:
                        self._causes[threading.get_ident()] = str(error)
                        self.note(str(error))
                time.sleep(random.uniform(pause / 2, pause))
                pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            self._causes.pop(threading.get_ident(), None)
        self._has_worked = True
        self._note_success()
        return result

    def note(self, cause: str) -> None:
        """Take note that a request is held up, in this process or in another of the run."""
        with self._lock:
            now = self._noted_at = time.monotonic()
            if self.is_patient and (self._told_at is None or now - self._told_at >= _REMINDER_GAP):
                self._told_at = now
                self._notify(f"waiting up to {self._patience:.0f} s for {self._folder_name}: {cause}")

    def _note_success(self) -> None:
        with self._lock:
            if self._told_at is not None and not self._is_ongoing():
                self._told_at = None
                self._notify(f"{self._folder_name} works again")

    def _is_ongoing(self) -> bool:
        return bool(self._causes) or time.monotonic() - self._noted_at < _OVER_AFTER


_patient: WeakSet[Outages] = WeakSet()


@contextmanager
def signals_end_waiting() -> Iterator[None]:
    """Make Ctrl-C and SIGTERM end this process's waits for a storage, besides what they already do.

    A handler cannot do that: it runs on the main thread, which may be inside DuckDB, waiting for a thread that reads.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    threading.Thread(target=_watch_signals, args=[receiver], name="signals", daemon=True).start()
    with sender:
        before = signal.set_wakeup_fd(sender.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)


def _watch_signals(receiver: socket.socket) -> None:
    with receiver:
        while numbers := receiver.recv(64):
            if signal.SIGINT in numbers or signal.SIGTERM in numbers:
                for outages in list(_patient):
                    outages.stop_waiting()
