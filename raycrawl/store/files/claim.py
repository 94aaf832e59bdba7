"""One crawl at a time in a folder.

The holder rewrites a file every few seconds, with its news for `raycrawl status`. A claim that goes unchanged for
LAPSE seconds may be taken over, so its holder stops work before then. On a local or mounted folder a file lock says
the same at once. Only a clean end removes the file: one that is left tells the next run to wait for old leases.
"""

import fcntl
import math
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, Self

from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.storage import LocalStorage

BEAT = 2.0
LAPSE = 15.0

_CLAIM, _LOCK = ".claim.json", ".lock"
_CLOCK_SKEW = 300.0  # the most that two machines' clocks are taken to differ
_SETTLING = 1.0  # with no lock, of two that write at once the later wins, and the other must find out


class FolderClaim:
    def __init__(self, folder: Folder, notify: Callable[[str], None]) -> None:
        self._folder, self._notify = folder, notify
        self._token = secrets.token_hex(8)
        self._lock: BinaryIO | None = None
        self._writing = threading.Lock()
        self._wake = threading.Event()
        self._heart = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)
        self._renewed_at = -math.inf
        self._linger = 0.0
        self._news: dict[str, Any] = {}
        self._error: CrawlError | None = None
        self._is_ending = False
        self.quiet_at = -math.inf  # when no request of an earlier holder can be under way
        self.own_quiet_at = -math.inf  # and none of ours

    def __enter__(self) -> Self:
        try:
            self._acquire()
        except BaseException:
            self._unlock()
            raise
        self._heart.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.release()

    def release(self) -> None:
        if self._is_ending:
            return
        self._is_ending = True
        self._wake.set()
        self._heart.join(BEAT)
        is_quiet = time.monotonic() >= max(self.quiet_at, self.own_quiet_at)
        with suppress(CrawlError):  # then it lapses
            if is_quiet and not self._heart.is_alive() and self.is_held():
                self._folder.delete(_CLAIM)
        self._unlock()

    def is_held(self) -> bool:
        """False while the heartbeat is late. Once it has failed for good, this raises."""
        if self._error:
            raise self._error
        return time.monotonic() - self._renewed_at < LAPSE - BEAT

    def warn_of_leases(self, seconds: float) -> None:
        """Record that requests may go on for this long after we die."""
        if seconds > self._linger:
            self._linger = seconds
            self._beat()

    def publish(self, news: dict[str, Any], *, at_once: bool) -> None:
        self._news = news
        if at_once:
            self._wake.set()

    def _acquire(self) -> None:
        try:
            self._lock = _take_lock(self._folder, fcntl.LOCK_EX, tries=5)
        except BlockingIOError:
            raise self._in_use(self._folder.read_json(_CLAIM)) from None
        if earlier := self._folder.read_json(_CLAIM):
            self._outwait(earlier)
        try:
            self._write()
        except CrawlError:
            self._folder.remove_partial_files()  # the last run may have filled the disk with them
            self._write()
        if not self._lock:
            time.sleep(_SETTLING)
            if (latest := self._folder.read_json(_CLAIM) or {}).get("token") != self._token:
                raise self._in_use(latest)

    def _outwait(self, earlier: dict[str, Any]) -> None:
        is_here = earlier["machine"] == socket.gethostname()
        lapses_in = earlier["at"] + LAPSE + (0 if is_here else _CLOCK_SKEW) - time.time()
        if lapses_in > 0 and not (is_here and self._lock):
            self._notify(f"{self._folder.name} was in use lately: waiting up to {LAPSE:.0f} s to see if it still is")
            lapses_at = time.monotonic() + min(lapses_in, LAPSE)
            while time.monotonic() < lapses_at:
                time.sleep(0.5)
                if (latest := self._folder.read_json(_CLAIM)) is None:
                    return
                if latest != earlier:
                    raise self._in_use(latest)
        self.quiet_at = time.monotonic() + earlier["linger"] + min(lapses_in, 0)

    def _in_use(self, claim: dict[str, Any] | None) -> BadInput:
        where = f" on {claim['machine']}" if claim else ""
        return BadInput(f"{self._folder.name} is in use by a crawl that is running{where}; stop that one first")

    def _keep_beating(self) -> None:
        failing_since = math.inf
        while not self._error:
            self._wake.wait(BEAT)
            self._wake.clear()
            if self._is_ending:
                return
            began = time.monotonic()
            try:
                self._beat()
                failing_since = math.inf
            except CrawlError as error:
                failing_since = min(failing_since, began)
                if time.monotonic() - failing_since > LAPSE:
                    self._error = error
            except Exception as error:
                # The holder must learn that the heartbeat is over. At exit, Arrow shuts S3 down under a late beat.
                self._error = CrawlError(f"cannot renew the claim on {self._folder.name}: {error!r}")

    def _beat(self) -> None:
        with self._writing:
            if (self._folder.read_json(_CLAIM) or {}).get("token") != self._token:
                self._error = CrawlError(f"{self._folder.name} was removed, or taken over by another crawl")
                raise self._error
            self._write()

    def _write(self) -> None:
        began = time.monotonic()
        claim = {"token": self._token, "machine": socket.gethostname(), "at": time.time()}
        self._folder.write_json(
            _CLAIM, claim | {"linger": max(self._linger, self.quiet_at - began), "news": self._news}
        )
        self._renewed_at = began

    def _unlock(self) -> None:
        if self._lock:
            self._lock.close()


def live_news(folder: Folder) -> dict[str, Any] | None:
    """What the running crawl last said of itself, which is empty while it starts. None if no crawl is running."""
    claim = folder.read_json(_CLAIM)
    if claim is None:
        return None
    try:
        lock = _take_lock(folder, fcntl.LOCK_SH, tries=1)
    except BlockingIOError:
        return dict(claim["news"])
    if lock:
        lock.close()
    is_here, age = claim["machine"] == socket.gethostname(), time.time() - claim["at"]
    if (lock and is_here) or age > LAPSE + (0 if is_here else _CLOCK_SKEW):
        return None
    if age > LAPSE:  # or its clock is behind ours
        time.sleep(1.5 * BEAT)
        latest = folder.read_json(_CLAIM)
        return dict(latest["news"]) if latest and latest != claim else None
    return dict(claim["news"])


def _take_lock(folder: Folder, kind: int, tries: int) -> BinaryIO | None:
    """None where there are no locks. BlockingIOError if another holds it."""
    if not isinstance(folder.storage, LocalStorage):
        return None
    try:
        folder.storage.root.mkdir(parents=True, exist_ok=True)
        file = (folder.storage.root / _LOCK).open("ab" if kind == fcntl.LOCK_EX else "rb")
    except OSError:
        return None
    for _ in range(tries):
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
            return file
        except BlockingIOError:
            time.sleep(0.1 * (tries > 1))  # `raycrawl status` holds it for a moment
        except OSError:
            file.close()
            return None
    file.close()
    raise BlockingIOError
