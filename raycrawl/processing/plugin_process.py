"""A process of its own in which selectors and plug-ins work on pages, one at a time.

A user's code may hang, crash or hold the interpreter's lock. Here that costs the one page: an alarm ends the process,
and its successor takes the pages that were waiting.
"""

import asyncio
import os
import pickle
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from raycrawl.config.job import Job
from raycrawl.errors import CrawlError
from raycrawl.processing.extraction import Extractor
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Extracted, Fetch

_BACKLOG_SECONDS = 5.0
_FIRST_GUESS = 0.1  # of the seconds that a page takes
_LEAST_ROOM = 2
_START_SECONDS = 300.0  # a plug-in may load a model


class PluginProcess:
    def __init__(self, job: Job, *, rereads: bool = False) -> None:
        """With `rereads` the pages are stored ones, which first get the reading that every response gets."""
        self._terms, self._timeout = _frame((job, rereads)), job.plugins.timeout
        self._waiting: deque[tuple[Fetch, asyncio.Future[Fetch]]] = deque()
        self._writer: asyncio.StreamWriter | None = None
        self._seconds = _FIRST_GUESS

    @property
    def room(self) -> int:
        """How many pages may be on their way here, for each to be done before its lease runs out."""
        return max(int(_BACKLOG_SECONDS / max(self._seconds, 1e-4)), _LEAST_ROOM)

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting)

    def extract(self, fetch: Fetch) -> asyncio.Future[Fetch]:
        done: asyncio.Future[Fetch] = asyncio.get_running_loop().create_future()
        self._waiting.append((fetch, done))
        if self._writer and not self._writer.is_closing():
            self._writer.write(_frame(fetch))
        return done

    async def run(self) -> None:
        """Until it is cancelled."""
        while True:
            ours, theirs = socket.socketpair()
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", __name__, str(theirs.fileno())),
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
                    stdin=asyncio.subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                )
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=2**20)
            try:
                await self._converse(reader, writer)
            finally:
                self._writer = None
                writer.transport.abort()
                with suppress(ProcessLookupError):
                    process.kill()
                status = await process.wait()
            if self._waiting:
                late = status == -signal.SIGALRM
                cause = f"took over plugins.timeout, {self._timeout:g} s" if late else f"ended its process ({status})"
                self._deliver({"extracted": Extracted(error=f"extraction {cause}")})

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Returns when the process has ended."""
        writer.write(self._terms)
        if (greeting := await _next_frame(reader)) != "ready":
            raise CrawlError(greeting or "the process for selectors and plug-ins ended as it started")
        self._writer = writer
        for fetch, _ in self._waiting:
            writer.write(_frame(fetch))
        while answer := await _next_frame(reader):
            changes, seconds = answer
            self._seconds += 0.1 * (seconds - self._seconds)
            self._deliver(changes)

    def _deliver(self, changes: dict[str, Any]) -> None:
        fetch, done = self._waiting.popleft()
        if not done.done():
            done.set_result(fetch._replace(**changes))


def _frame(message: object) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(content).to_bytes(8) + content


async def _next_frame(reader: asyncio.StreamReader) -> Any:
    try:
        return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(8))))
    except (EOFError, OSError):
        return None


def _serve(connection: socket.socket) -> None:
    incoming = connection.makefile("rb")

    def receive() -> Any:
        content = incoming.read(int.from_bytes(incoming.read(8)))
        return pickle.loads(content) if content else None

    job, rereads = receive()
    signal.setitimer(signal.ITIMER_REAL, _START_SECONDS)
    try:
        work = _work(job, rereads=rereads)
    except CrawlError as error:
        return connection.sendall(_frame(str(error)))
    signal.setitimer(signal.ITIMER_REAL, 0)
    connection.sendall(_frame("ready"))
    while fetch := receive():
        began = time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, job.plugins.timeout)
        done = work(fetch)
        signal.setitimer(signal.ITIMER_REAL, 0)
        changes = {name: new for name, old, new in zip(Fetch._fields, fetch, done, strict=True) if new is not old}
        connection.sendall(_frame((changes, time.monotonic() - began)))
    return None


def _work(job: Job, *, rereads: bool) -> Callable[[Fetch], Fetch]:
    extractor, reader = Extractor(job), ResponseReader(job)
    return (lambda fetch: extractor.extract(reader.reread(fetch))) if rereads else extractor.extract


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the crawl, which then ends this
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with suppress(OSError, pickle.UnpicklingError):  # the task is gone
        _serve(socket.socket(fileno=int(sys.argv[1])))
