"""The process in which a job's selectors and plug-ins work on pages.

A user's code may hang, crash or hold the interpreter's lock. In a process of its own, that costs one page its fields.
Pebble runs the process, enforces `plugins.timeout`, and replaces a process that it had to end.
"""

import asyncio
import ctypes
import gc
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool
from itertools import takewhile
from multiprocessing.context import SpawnContext, SpawnProcess
from time import monotonic
from types import ModuleType
from typing import Any, TypeVar

from pebble import ProcessExpired, ProcessPool

from raycrawl.config.job import Job
from raycrawl.errors import CrawlError
from raycrawl.processing.extraction.extractor import Extractor, needs_extraction, without_extraction
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch

MAX_BATCH = 32
_BATCH_SECONDS = 0.25
_LOAD_SECONDS = 300.0  # A plug-in may load a model when it is imported.
# If its task has died, nothing enforces the timeout. The process then ends itself this long after the timeout.
_ORPHAN_SECONDS = 2.0
_PR_SET_PDEATHSIG = 1
_EXIT_CODE_ZERO = 256  # No process can exit with this code, so it can stand for 0: see `_WorkerProcess.exitcode`.

T = TypeVar("T")


class PluginProcess:
    """A `Processor` (see processing_queue.py) that runs an `Extractor` in a process of its own.

    A call to the process costs more than most pages do, so each call takes a batch, and starts no further page after
    _BATCH_SECONDS. The process notes in shared memory which page it is on. If it hangs or dies, that page is blamed,
    and the pages before it in the batch are processed again.

    With `rereads` the pages are stored ones, which first get the reading that every response gets.
    """

    def __init__(self, job: Job, *, rereads: bool = False) -> None:
        self._job, self._rereads = job, rereads
        self._context = _WorkerContext()
        self._pool: ProcessPool | None = None
        self._is_loaded = False
        self._position = self._context.RawValue(ctypes.c_int)
        self._batch_size = 1
        self._failed_page: Fetch | None = None
        self._failure = ""

    def wants(self, fetch: Fetch) -> bool:
        return needs_extraction(self._job, fetch)

    async def start(self) -> None:
        """Wait until a process has imported the plug-ins. Raises CrawlError if it cannot."""
        if self._pool is None or not self._pool.active:
            await self.close()
            self._context = _WorkerContext()
            self._pool = ProcessPool(1, initializer=_prepare_worker, initargs=[self._position], context=self._context)
        try:
            failure = await self._call(_LOAD_SECONDS, _load, self._job, self._rereads)
        except (TimeoutError, ProcessExpired, BrokenProcessPool):
            failure = "the process for selectors and plug-ins ended as it started"
        if failure:
            raise CrawlError(failure)
        self._is_loaded = True

    async def process(self, pages: Sequence[Fetch]) -> list[Fetch]:
        """Return the first pages, at least one, each with its fields or with the reason why it has none."""
        batch = list(takewhile(lambda page: page is not self._failed_page, pages[: self._batch_size]))
        if not batch:
            failed, self._failed_page = pages[0], None
            return [without_extraction(self._job, failed, f"extraction {self._failure}")]
        if not (self._is_loaded and self._pool and self._pool.active):
            await self.start()
        timeout, began, worker = self._job.plugins.timeout, monotonic(), self._context.worker
        assert worker is not None
        too_slow = f"took over plugins.timeout, {timeout:g} s"
        self._position.value = 0
        try:
            changes = await self._call(timeout + _BATCH_SECONDS, _extract_batch, batch)
        except TimeoutError:
            self._is_loaded = False
            if monotonic() - began >= timeout:  # Pebble reads the wall clock, which jumps when a laptop wakes.
                self._blame(batch, too_slow)
        except (ProcessExpired, BrokenProcessPool):
            await self.close()  # The process may have died with the pool's lock held, so the pool cannot be reused.
            status = 0 if worker.exitcode == _EXIT_CODE_ZERO else worker.exitcode
            self._blame(batch, too_slow if status == -signal.SIGALRM else f"ended its process ({status})")
        else:
            self._batch_size = len(changes) if len(changes) < len(batch) else min(2 * self._batch_size, MAX_BATCH)
            return [page._replace(**changed) for page, changed in zip(batch, changes, strict=False)]
        return await self.process(pages)

    def _blame(self, batch: list[Fetch], cause: str) -> None:
        self._failed_page, self._failure = batch[self._position.value], cause

    async def close(self) -> None:
        pool, self._pool, self._is_loaded = self._pool, None, False
        if pool is None:
            return
        pool.stop()  # type: ignore[no-untyped-call]
        # Pebble would allow three seconds after SIGTERM, which is all the time that a stop has.
        if (worker := self._context.worker) and worker.is_alive():
            worker.kill()
        await asyncio.to_thread(pool.join)

    async def _call(self, timeout: float, function: Callable[..., T], *arguments: Any) -> T:
        assert self._pool is not None
        try:
            future = self._pool.schedule(_with_alarm, (timeout, function, *arguments), timeout=timeout)
        except RuntimeError as error:  # The pool has broken since it was last checked.
            raise BrokenProcessPool from error
        result: T = await asyncio.wrap_future(future)
        return result


class _WorkerProcess(SpawnProcess):
    """A new interpreter, because a fork of a process with threads can deadlock."""

    _starting = threading.Lock()

    def start(self) -> None:
        """Hide the main module, which multiprocessing would import again in the new process.

        That module is the user's script or Ray's worker, and the plug-ins need neither.
        """
        with self._starting:
            main = sys.modules["__main__"]
            sys.modules["__main__"] = ModuleType("__main__")
            try:
                super().start()
            finally:
                sys.modules["__main__"] = main

    @property
    def exitcode(self) -> int | None:
        """Pebble takes exit code 0 for a planned end, and would not notice that a plug-in had called `os._exit(0)`."""
        code = super().exitcode
        return _EXIT_CODE_ZERO if code == 0 else code


class _WorkerContext(SpawnContext):
    """How Pebble starts processes. It keeps the latest one in `worker`, since Pebble gives no access to it."""

    worker: _WorkerProcess | None = None

    def Process(self, **options: Any) -> _WorkerProcess:  # type: ignore[override]
        self.worker = _WorkerProcess(**options)
        return self.worker


# What follows runs in the plug-in process.

_process_page: Callable[[Fetch], Fetch]
_position: ctypes.c_int
_job: Job


def _prepare_worker(position: ctypes.c_int) -> None:
    global _position
    _position = position
    gc.set_threshold(50_000)  # A batch arrives as many small objects and no cycles, so collect seldom.
    # A handler in Python, such as Pebble's, cannot run while a plug-in holds the interpreter's lock.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    if sys.platform == "linux":  # Linux can end the process as soon as its task dies.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _with_alarm(timeout: float, function: Callable[..., T], *arguments: Any) -> T:
    signal.setitimer(signal.ITIMER_REAL, timeout + _ORPHAN_SECONDS)
    try:
        return function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _load(job: Job, rereads: bool) -> str | None:
    """Import the plug-ins. Returns the reason if that fails."""
    global _process_page, _job
    _job = job
    try:
        extractor, reader = Extractor(job), ResponseReader(job)
    except CrawlError as error:
        return str(error)
    _process_page = (lambda fetch: extractor.extract(reader.reread(fetch))) if rereads else extractor.extract
    return None


def _extract_batch(pages: list[Fetch]) -> list[dict[str, Any]]:
    changes = []
    stop_at = monotonic() + _BATCH_SECONDS
    for position, page in enumerate(pages):
        _position.value = position
        changes.append(_extract(page))
        if monotonic() > stop_at:
            break
    return changes


def _extract(fetch: Fetch) -> dict[str, Any]:
    """Return only the fields of the fetch that have changed, so that the body is not sent back."""
    try:
        done = _process_page(fetch)
    except Exception as error:  # One page must cost one row, and not the task.
        done = without_extraction(_job, fetch, f"extraction failed: {error!r}"[:500])
    return {name: new for name, old, new in zip(Fetch._fields, fetch, done, strict=True) if new is not old}
