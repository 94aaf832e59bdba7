"""Pages that have been fetched, and rendered if need be, wait here for work that may be slow.

A host is released when its response has been read, so slow work here neither delays the host nor makes a lease
run out. The queue is bounded, and a full queue holds back fetching. A page that is dropped from it is fetched again.

To add a kind of work, write a class that fits `Processor`, and list it in `processors_for`.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from time import monotonic
from typing import NamedTuple, Protocol

from raycrawl.config.job import Job
from raycrawl.processing.body_limits import reads_documents
from raycrawl.processing.extraction.plugin_process import MAX_BATCH, PluginProcess
from raycrawl.records.fetches import Fetch

MIN_PAGES, MAX_PAGES = 8, 2000
MAX_BYTES = 128 * 2**20

# The queue aims to hold this many seconds of work. A stop throws that work away, and a task that drains must finish it.
_BACKLOG_SECONDS = 5.0
_FIRST_GUESS_SECONDS = 0.2
_OVERDUE_SECONDS = 0.5
_NEWEST_PAGE_WEIGHT = 0.2  # This is the weight of the latest page in the moving means of time and size.
_BYTES_PER_URL = 100


class Processor(Protocol):
    """One kind of work on a page."""

    def wants(self, fetch: Fetch) -> bool: ...

    async def start(self) -> None:
        """Get ready for the first page. An exception ends the crawl. `process` must work without this call, too."""

    async def process(self, pages: Sequence[Fetch]) -> list[Fetch]:
        """Return the first pages, at least one, with the results added. The others will be passed again.

        This must end in bounded time, and not raise for a bad page.
        """

    async def close(self) -> None:
        """Release everything quickly, even if `start` or `process` was cancelled."""


def processors_for(job: Job) -> list[Processor]:
    """The job's processors, in the order in which a page passes through them."""
    return [PluginProcess(job)] if job.extracts or reads_documents(job) else []


def size_in_memory(fetch: Fetch) -> int:
    """Estimate how many bytes a fetch holds."""
    extracted = fetch.extracted
    urls = len(fetch.links.anchors) + len(fetch.links.assets) + len(fetch.entries)
    content = len(fetch.body or b"") + len(fetch.text or b"") + _BYTES_PER_URL * urls
    texts = (extracted.fields, extracted.items, extracted.main_text, extracted.markdown)
    return content + len(fetch.dom or b"") + sum(len(text or "") for text in texts)


class _Entry(NamedTuple):
    fetch: Fetch
    size: int
    on_done: Callable[[Fetch | None], None]


class ProcessingQueue:
    """Pages on their way through the processors, first in, first out. Its length includes the page being processed.

    A response cannot be refused once it has arrived. So a visit asks `has_room` before it requests a page, and holds
    a `reservation` until it has added the response. Pages and reservations together stay within `capacity`, however
    many visits are open. The size of a response is not known in advance, so MAX_BYTES can be passed, but only by
    responses that were already on their way when it was reached.

    A queue that is not `for_all_pages` may get hardly any of the responses, so it must not limit how many are on their
    way. It ignores reservations, holds back fetching only while it is full, and leaves a processor to start when its
    first page comes.
    """

    def __init__(self, processors: Sequence[Processor], *, for_all_pages: bool = True) -> None:
        self._processors, self._is_for_all_pages = processors, for_all_pages
        self._entries: deque[_Entry] = deque()
        self._bytes = self._reservations = 0
        self._mean_seconds, self._mean_bytes = _FIRST_GUESS_SECONDS, 0.0
        self._page_began_at = math.inf
        self._has_pages, self._is_empty = asyncio.Event(), asyncio.Event()
        self._is_empty.set()
        self._is_abandoned = False

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def capacity(self) -> int:
        """How many pages make a few seconds of work and fit in MAX_BYTES, to judge by the latest pages."""
        # A call that is overdue shows that a page is slow before that page has ended.
        running_for = monotonic() - self._page_began_at
        seconds = max(self._mean_seconds, running_for if running_for > _OVERDUE_SECONDS else 0.0, 1e-6)
        pages = min(_BACKLOG_SECONDS / seconds, MAX_BYTES / max(self._mean_bytes, 1), MAX_PAGES)
        return max(int(pages), MIN_PAGES)

    @property
    def free_places(self) -> int:
        """How many more pages fit, if reservations are left out of account."""
        return 0 if self._bytes >= MAX_BYTES else max(self.capacity - len(self._entries), 0)

    @property
    def room_for_leases(self) -> int:
        """The free places, once they are a quarter of the queue.

        Asking for a lease as soon as each place is free would cost one call to a shard for every page.
        """
        if 4 * self.free_places < self.capacity:
            return 0
        return self.free_places if self._is_for_all_pages else MAX_PAGES

    @property
    def has_room(self) -> bool:
        """Whether one more page may be requested."""
        return self.free_places > (self._reservations if self._is_for_all_pages else 0)

    @contextmanager
    def reservation(self) -> Iterator[None]:
        self._reservations += 1
        try:
            yield
        finally:
            self._reservations -= 1

    def wants(self, fetch: Fetch) -> bool:
        return any(processor.wants(fetch) for processor in self._processors)

    def add(self, fetch: Fetch, on_done: Callable[[Fetch | None], None]) -> None:
        """Queue a page. `on_done` is called once: with the processed page, or with None if the page is dropped."""
        if self._is_abandoned:
            on_done(None)
            return
        size = size_in_memory(fetch)
        self._entries.append(_Entry(fetch, size, on_done))
        self._bytes += size
        self._mean_bytes += _NEWEST_PAGE_WEIGHT * (size - self._mean_bytes)
        self._has_pages.set()
        self._is_empty.clear()

    async def run(self) -> None:
        """Process pages until this is cancelled, and then close the processors."""
        try:
            for processor in self._processors if self._is_for_all_pages else ():
                await processor.start()
            while True:
                await self._has_pages.wait()
                if self._entries:
                    await self._process_first()
        finally:
            for processor in self._processors:
                await processor.close()

    async def wait_until_empty(self) -> None:
        await self._is_empty.wait()

    def abandon(self) -> None:
        """Drop every page that is not yet done, and every page that is added from now on."""
        self._is_abandoned = True
        while self._entries:
            self._finish_first(None)

    async def _process_first(self) -> None:
        pages = [entry.fetch for entry in islice(self._entries, MAX_BATCH)]
        self._page_began_at = monotonic()
        for processor in self._processors:
            wanted = list(takewhile(processor.wants, pages))
            pages = await processor.process(wanted) if wanted else pages[:1]
        seconds = (monotonic() - self._page_began_at) / len(pages)
        weight = 1 - (1 - _NEWEST_PAGE_WEIGHT) ** len(pages)
        self._mean_seconds += weight * (seconds - self._mean_seconds)
        self._page_began_at = math.inf
        for page in pages:
            if not self._is_abandoned:
                self._finish_first(page)

    def _finish_first(self, processed: Fetch | None) -> None:
        entry = self._entries.popleft()
        self._bytes -= entry.size
        if not self._entries:
            self._has_pages.clear()
            self._is_empty.set()
        entry.on_done(processed)
