"""Keeps the DNS packets of one machine under a limit.

AWS drops whatever an interface sends beyond 1,024 packets a second to its resolver, its metadata service and its clock
together. A crawl's lookups get 600 of those. The rest is for bursts, for S3's names and for the rest of the machine.
"""

import asyncio
import fcntl
import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import BinaryIO

PACKETS_A_SECOND = 600
_BURST_SECONDS = 0.1
_LONGEST_DEBT = 1.0  # The packets that were taken are never paid for further ahead than this many seconds.
_RETRY_GAP = 0.01
_STORED_TIME = struct.Struct("d")
# These are systemd's and Docker's stubs. They listen on loopback, but only pass each query on.
_FORWARDERS = ("127.0.0.53:53", "127.0.0.54:53", "127.0.0.11:53")


def is_on_this_machine(server: str) -> bool:
    """Whether a DNS server, given as c-ares writes it, is one that needs no budget."""
    return server.startswith(("127.", "[::1]")) and server not in _FORWARDERS


@dataclass
class PacketBudget:
    """A token bucket that is told the time. Its whole state is the time at which the packets so far are paid for."""

    paid_at: float = 0.0

    def take(self, packets: int, now: float) -> bool:
        """Return whether these packets may be sent now. If they may, they are counted."""
        if self.paid_at > now + _LONGEST_DEBT:  # The clock has started again since then, with the machine.
            self.paid_at = now
        if self.paid_at > now:
            return False
        self.paid_at = max(self.paid_at, now - _BURST_SECONDS) + packets / PACKETS_A_SECOND
        return True

    def give_back(self, packets: int) -> None:
        """Return packets that were taken and not sent."""
        self.paid_at -= packets / PACKETS_A_SECOND


class MachineBudget:
    """The one `PacketBudget` of all this user's tasks and crawls on the machine. They share it through a small file."""

    def __init__(self) -> None:
        self._file = _open_shared_file()
        self._queue = asyncio.Lock()

    async def take(self, packets: int) -> None:
        """Wait until these packets may be sent. The callers in one process go in the order in which they came."""
        async with self._queue:
            while True:
                with suppress(BlockingIOError), self._locked() as budget:
                    if budget.take(packets, monotonic()):
                        return
                await asyncio.sleep(_RETRY_GAP)

    def give_back(self, packets: int) -> None:
        """Return packets that were not sent. If another process has the file just now, they stay counted."""
        with suppress(BlockingIOError), self._locked() as budget:
            budget.give_back(packets)

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def _locked(self) -> Iterator[PacketBudget]:
        """Yield the budget, and store it afterwards. This never waits for the lock, since its holder may be frozen."""
        fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            stored = os.pread(self._file.fileno(), _STORED_TIME.size, 0)
            budget = PacketBudget(*_STORED_TIME.unpack(stored.ljust(_STORED_TIME.size, b"\0")))
            yield budget
            os.pwrite(self._file.fileno(), _STORED_TIME.pack(budget.paid_at), 0)
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)


def _open_shared_file() -> BinaryIO:
    """Open the budget's file. If somebody else has taken its name, this process gets a budget of its own."""
    path = Path(tempfile.gettempdir(), f"raycrawl.dns-budget.{os.geteuid()}")
    with suppress(OSError):
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b", buffering=0)
        if os.fstat(file.fileno()).st_uid == os.geteuid():
            return file
        file.close()
    return tempfile.TemporaryFile(buffering=0)
