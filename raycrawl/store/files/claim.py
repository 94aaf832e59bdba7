"""The claim, which makes sure that only one crawl at a time writes to a folder.

The holder rewrites a file every few seconds, as a heartbeat. The file also holds its progress, for `raycrawl status`.
A claim that goes unchanged for EXPIRY seconds may be taken over, so its holder stops work before then. On a local or
mounted folder there is also a file lock, which shows at once whether the holder is alive. Only a clean end removes the
file. One that is left behind tells the next run to wait until the old run's leases have ended.

The file has these keys: `token` identifies the holder, `machine` is its host name, `at` is the time of the heartbeat,
`linger` is how many seconds its requests may go on after it dies, and `news` is its progress.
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

HEARTBEAT_INTERVAL = 2.0
EXPIRY = 15.0

_CLAIM, _LOCK = ".claim.json", ".lock"
_CLOCK_SKEW = 300.0  # Two machines' clocks are assumed to differ by at most this many seconds.
# Without a lock, the later of two writers wins. Each waits this long and reads the file back, to learn whether it won.
_READ_BACK_DELAY = 1.0


class FolderClaim:
    """A context manager that holds the claim, and renews it on a thread. Entering raises BadInput if it is taken.

    The holder must send no request before `quiet_at`, and must not work while `is_held` is false. It keeps
    `own_quiet_at` up to date, so that the file is left behind if the run ends with requests still under way.
    """

    def __init__(self, folder: Folder, notify: Callable[[str], None]) -> None:
        self._folder, self._notify = folder, notify
        self._token = secrets.token_hex(8)
        self._lock: BinaryIO | None = None
        self._writing = threading.Lock()
        self._wake = threading.Event()
        self._heartbeat = threading.Thread(target=self._keep_renewing, name="heartbeat", daemon=True)
        self._renewed_at = -math.inf
        self._time_to_quiet = 0.0
        self._progress: dict[str, Any] = {}
        self._error: CrawlError | None = None
        self._is_ending = False
        self.quiet_at = -math.inf  # From this monotonic time on, no request of an earlier holder can be under way.
        self.own_quiet_at = -math.inf  # From this monotonic time on, no request of this holder can be under way.

    def __enter__(self) -> Self:
        try:
            self._acquire()
        except BaseException:
            self._unlock()
            raise
        self._heartbeat.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.release()

    def release(self) -> None:
        if self._is_ending:
            return
        self._is_ending = True
        self._wake.set()
        self._heartbeat.join(HEARTBEAT_INTERVAL)
        is_quiet = time.monotonic() >= max(self.quiet_at, self.own_quiet_at)
        with suppress(CrawlError):  # A file that cannot be deleted expires by itself.
            if is_quiet and not self._heartbeat.is_alive() and self.is_held():
                self._folder.delete(_CLAIM)
        self._unlock()

    def is_held(self) -> bool:
        """Return False while the heartbeat is late. Once it has failed for good, raise CrawlError."""
        if self._error:
            raise self._error
        return time.monotonic() - self._renewed_at < EXPIRY - HEARTBEAT_INTERVAL

    def record_time_to_quiet(self, seconds: float) -> None:
        """Record that requests may go on for this long after this process dies."""
        if seconds > self._time_to_quiet:
            self._time_to_quiet = seconds
            self._renew()

    def publish(self, progress: dict[str, Any], *, at_once: bool) -> None:
        """Set the progress that the next heartbeat writes. With `at_once`, that heartbeat comes now."""
        self._progress = progress
        if at_once:
            self._wake.set()

    def _acquire(self) -> None:
        try:
            self._lock = _take_lock(self._folder, fcntl.LOCK_EX, tries=5)
        except BlockingIOError:
            raise self._in_use(self._folder.read_json(_CLAIM)) from None
        if earlier := self._folder.read_json(_CLAIM):
            self._wait_for_expiry(earlier)
        try:
            self._write()
        except CrawlError:
            self._folder.remove_partial_files()  # The last run may have filled the disk with them.
            self._write()
        if not self._lock:
            time.sleep(_READ_BACK_DELAY)
            if (latest := self._folder.read_json(_CLAIM) or {}).get("token") != self._token:
                raise self._in_use(latest)

    def _wait_for_expiry(self, earlier: dict[str, Any]) -> None:
        """Wait until an earlier claim is released or expires, and set `quiet_at`. Raise BadInput if it is renewed."""
        is_here = earlier["machine"] == socket.gethostname()
        expires_in = earlier["at"] + EXPIRY + (0 if is_here else _CLOCK_SKEW) - time.time()
        if expires_in > 0 and not (is_here and self._lock):
            self._notify(f"{self._folder.name} was in use lately: waiting up to {EXPIRY:.0f} s to see if it still is")
            expires_at = time.monotonic() + min(expires_in, EXPIRY)
            while time.monotonic() < expires_at:
                time.sleep(0.5)
                if (latest := self._folder.read_json(_CLAIM)) is None:
                    return
                if latest != earlier:
                    raise self._in_use(latest)
        self.quiet_at = time.monotonic() + earlier["linger"] + min(expires_in, 0)

    def _in_use(self, claim: dict[str, Any] | None) -> BadInput:
        where = f" on {claim['machine']}" if claim else ""
        return BadInput(f"{self._folder.name} is in use by a crawl that is running{where}; stop that one first")

    def _keep_renewing(self) -> None:
        failing_since = math.inf
        while not self._error:
            self._wake.wait(HEARTBEAT_INTERVAL)
            self._wake.clear()
            if self._is_ending:
                return
            began = time.monotonic()
            try:
                self._renew()
                failing_since = math.inf
            except CrawlError as error:
                failing_since = min(failing_since, began)
                if time.monotonic() - failing_since > EXPIRY:
                    self._error = error
            except Exception as error:
                # The holder must learn that the heartbeat is over. At exit, Arrow shuts S3 down under a late renewal.
                self._error = CrawlError(f"cannot renew the claim on {self._folder.name}: {error!r}")

    def _renew(self) -> None:
        with self._writing:
            if (self._folder.read_json(_CLAIM) or {}).get("token") != self._token:
                self._error = CrawlError(f"{self._folder.name} was removed, or taken over by another crawl")
                raise self._error
            self._write()

    def _write(self) -> None:
        began = time.monotonic()
        claim = {"token": self._token, "machine": socket.gethostname(), "at": time.time()}
        self._folder.write_json(
            _CLAIM, claim | {"linger": max(self._time_to_quiet, self.quiet_at - began), "news": self._progress}
        )
        self._renewed_at = began

    def _unlock(self) -> None:
        if self._lock:
            self._lock.close()


def live_progress(folder: Folder) -> dict[str, Any] | None:
    """Return the running crawl's last progress, which is empty while it starts, or None if no crawl is running."""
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
    if (lock and is_here) or age > EXPIRY + (0 if is_here else _CLOCK_SKEW):
        return None
    if age > EXPIRY:  # The holder is dead, or its clock is behind ours. Another heartbeat would tell which.
        time.sleep(1.5 * HEARTBEAT_INTERVAL)
        latest = folder.read_json(_CLAIM)
        return dict(latest["news"]) if latest and latest != claim else None
    return dict(claim["news"])


def _take_lock(folder: Folder, kind: int, tries: int) -> BinaryIO | None:
    """Return the locked file, or None where the storage has no locks. Raise BlockingIOError if another holds it."""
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
            if tries > 1:
                time.sleep(0.1)  # `raycrawl status` holds the lock for a moment.
        except OSError:
            file.close()
            return None
    file.close()
    raise BlockingIOError
