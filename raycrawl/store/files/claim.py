"""The claim, which makes sure that only one crawl at a time writes to a folder.

The holder rewrites a file every few seconds, as a heartbeat. The file also holds its progress, for `raycrawl status`.
A claim that goes unchanged for EXPIRY seconds may be taken over, so its holder stops work before then. If nobody has
taken it over, a late renewal lets the holder go on. Only a clean end removes the file. One that is left behind tells
the next run to wait until the old run's leases have ended.

Of crawls that start together, one is chosen in the best way that the storage offers:

- A local or mounted folder has a file lock, which also shows at once whether the holder is alive.
- On S3, each write of the file is conditional on the version that was last read.
- With neither, the last writer wins, and each writer waits and reads the file back to learn whether that was itself.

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
from raycrawl.store.files.claim_file import CLAIM, ClaimFile, claim_file
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.storage import LocalStorage

HEARTBEAT_INTERVAL = 2.0
EXPIRY = 15.0

_LOCK = ".lock"
_CLOCK_SKEW = 300.0  # Two machines' clocks are assumed to differ by at most this many seconds.
_POLL_GAP = 0.5
_READ_BACK_DELAY = 1.0


class FolderClaim:
    """A context manager that holds the claim, and renews it on a thread. Entering raises BadInput if it is taken.

    The holder must send no request before `quiet_at`, and must not work while `is_held` is false. It keeps
    `own_quiet_at` up to date, so that the file is left behind if the run ends with requests still under way.
    """

    def __init__(self, folder: Folder, notify: Callable[[str], None]) -> None:
        self.folder, self._notify = folder, notify
        self._file = ClaimFile(folder)
        self._token = secrets.token_hex(8)
        self._lock: BinaryIO | None = None
        self._writing = threading.Lock()
        self._wake = threading.Event()
        self._heartbeat = threading.Thread(target=self._keep_renewing, name="heartbeat", daemon=True)
        self._renewed_at = self._unsure_until = -math.inf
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

    def __exit__(self, failure: object, *_details: object) -> None:
        if failure:
            self.folder.outages.stop_waiting()  # Python would otherwise wait at exit for the threads that upload.
        self.release()

    def release(self) -> None:
        if self._is_ending:
            return
        self._is_ending = True
        self._wake.set()
        self._heartbeat.join(EXPIRY if self.folder.outages.is_patient else HEARTBEAT_INTERVAL)
        is_quiet = time.monotonic() >= max(self.quiet_at, self.own_quiet_at)
        with suppress(CrawlError):  # A file that cannot be deleted expires by itself.
            if is_quiet and not self._heartbeat.is_alive() and self.is_held():
                self._file.delete()
        self._unlock()

    def is_held(self) -> bool:
        """Return False while the heartbeat is late. Once it has failed for good, raise CrawlError."""
        if self._error:
            raise self._error
        return self._unsure_until <= time.monotonic() < self._renewed_at + EXPIRY - HEARTBEAT_INTERVAL

    def wait_until_held(self, should_stop: Callable[[], bool]) -> bool:
        """Wait while the heartbeat is late. Return False if `should_stop` is or becomes true."""
        while not should_stop():
            if self.is_held():
                return True
            time.sleep(_POLL_GAP)
        return False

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
            self._lock = _take_lock(self.folder, fcntl.LOCK_EX, tries=5)
        except BlockingIOError:
            raise self._in_use(self._file.read()) from None
        self._file = claim_file(self.folder)
        read_at = time.monotonic()
        if earlier := self._file.read():
            read_at = self._wait_for_expiry(earlier) or read_at
        try:
            is_written = self._write()
        except CrawlError:
            self.folder.remove_partial_files()  # The last run may have filled the disk with them.
            is_written = self._write()
        if not is_written:
            raise self._in_use(self._file.read())
        if not (self._lock or self._file.is_conditional):
            self._read_back(was_slow=time.monotonic() - read_at > _READ_BACK_DELAY)
        if not self.is_held():
            self._renew()

    def _wait_for_expiry(self, earlier: dict[str, Any]) -> float | None:
        """Wait until an earlier claim is released or expires, and set `quiet_at`. Raise BadInput if it is renewed.

        If the file was read again, return when the last reading began.
        """
        is_here = earlier["machine"] == socket.gethostname()
        read_at = None
        expires_in = earlier["at"] + EXPIRY + (0 if is_here else _CLOCK_SKEW) - time.time()
        if self.folder.outages.is_waiting:  # A living holder has not been able to renew its claim.
            expires_in = EXPIRY
        if expires_in > 0 and not (is_here and self._lock):
            self._notify(f"{self.folder.name} was in use lately: waiting up to {EXPIRY:.0f} s to see if it still is")
            # Only the pauses count. A reading may last through an outage, in which the holder cannot renew either.
            for _ in range(math.ceil(min(expires_in, EXPIRY) / _POLL_GAP)):
                time.sleep(_POLL_GAP)
                read_at = time.monotonic()
                if (latest := self._file.read()) is None:
                    return read_at
                if latest != earlier:
                    raise self._in_use(latest)
        self.quiet_at = time.monotonic() + earlier["linger"] + min(expires_in, 0)
        return read_at

    def _read_back(self, *, was_slow: bool) -> None:
        """Raise BadInput if another crawl has written the file after this one.

        A slow write may have replaced the claim of a crawl that had already read it back. So it is followed by a wait
        in which that crawl either renews its claim, or stops.
        """
        time.sleep(EXPIRY if was_slow else _READ_BACK_DELAY)
        if (latest := self._file.read() or {}).get("token") != self._token:
            raise self._in_use(latest)

    def _in_use(self, claim: dict[str, Any] | None) -> BadInput:
        where = f" on {claim['machine']}" if claim else ""
        return BadInput(f"{self.folder.name} is in use by a crawl that is running{where}; stop that one first")

    def _keep_renewing(self) -> None:
        failing_since, began = math.inf, time.monotonic()
        while not self._error:
            self._wake.wait(began + HEARTBEAT_INTERVAL - time.monotonic())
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
            except Exception as error:  # The holder must learn that the heartbeat is over.
                self._error = CrawlError(f"cannot renew the claim on {self.folder.name}: {error!r}")

    def _renew(self) -> None:
        with self._writing:
            began = time.monotonic()
            if (self._file.read() or {}).get("token") != self._token or not self._write():
                self._error = CrawlError(f"{self.folder.name} was removed, or taken over by another crawl")
                raise self._error
            if time.monotonic() - began > EXPIRY and not (self._lock or self._file.is_conditional):
                # This write may have replaced a successor's claim. That crawl stops, and its requests end, by then.
                self._unsure_until = time.monotonic() + EXPIRY + self._time_to_quiet

    def _write(self) -> bool:
        began = time.monotonic()
        claim = {"token": self._token, "machine": socket.gethostname(), "at": time.time()}
        claim |= {"linger": max(self._time_to_quiet, self.quiet_at - began), "news": self._progress}
        if is_written := self._file.write(claim):
            self._renewed_at = began
        return is_written

    def _unlock(self) -> None:
        if self._lock:
            self._lock.close()


def live_progress(folder: Folder) -> dict[str, Any] | None:
    """Return the running crawl's last progress, which is empty while it starts, or None if no crawl is running."""
    claim = folder.read_json(CLAIM)
    if claim is None:
        return None
    try:
        lock = _take_lock(folder, fcntl.LOCK_SH, tries=1)
    except BlockingIOError:
        return dict(claim["news"])
    if lock:
        lock.close()
    is_here = claim["machine"] == socket.gethostname()
    age = time.time() - claim["at"]
    if (lock and is_here) or age > EXPIRY + (0 if is_here else _CLOCK_SKEW):
        return None
    if age > EXPIRY:  # The holder is dead, or its clock is behind ours. Another heartbeat would tell which.
        time.sleep(1.5 * HEARTBEAT_INTERVAL)
        latest = folder.read_json(CLAIM)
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
