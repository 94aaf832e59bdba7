"""Fetching one page in this process. It goes through a real scheduler, and so obeys every rule that a crawl obeys."""

import asyncio
from collections.abc import Callable
from itertools import count
from time import monotonic, time

from raycrawl.config.job import Job
from raycrawl.engine.recorder import FetchRecorder
from raycrawl.engine.visit import Visit
from raycrawl.errors import CrawlError
from raycrawl.net.dns import Resolver
from raycrawl.net.transports.selection import Transports
from raycrawl.net.visit import VisitContext, VisitDriver
from raycrawl.processing.bounded_parser import BoundedParser
from raycrawl.processing.processing_queue import ProcessingQueue, processors_for
from raycrawl.processing.rendering.render_queue import RenderQueue
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.decisions import SetAside, Skipped
from raycrawl.records.fetches import Fetch
from raycrawl.records.leases import Lease
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import AssetAnswer
from raycrawl.records.requests import Request
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.web.http.logins import Logins

_TASK, _FILE_NUMBER = 1, 1
_POLL_GAP = 0.01
_CONNECTIONS = 8


class LocalFetch:
    """Stands in for one shard and one fetch task. It makes one request at a time, whatever the host.

    The page's redirects are followed, and its links are not. `notify` is told of each redirect.
    Make it inside a running event loop, and call `page` once.
    """

    def __init__(self, job: Job, logins: Logins, notify: Callable[[str], None]) -> None:
        self.scheduler = Scheduler(job, SeenSet(), SqliteSpillStore(), logins=logins)
        self._notify, self._address_delay = notify, job.politeness.address_delay
        self._recorder = FetchRecorder(job, self._take_row, logins)
        reader = ResponseReader(job, BoundedParser().markup)
        self._resolver = Resolver(job)
        self._transports = Transports(job, _CONNECTIONS)
        self._rendering = RenderQueue(job, reader, self._ask_for_asset)
        self._processing = ProcessingQueue(processors_for(job), for_all_pages=job.extracts)
        self._context = VisitContext(
            self._recorder, self._transports, reader, logins, self._processing, self._rendering
        )
        self._asset_numbers = count(1)
        self._awaited_assets: dict[int, asyncio.Future[AssetAnswer]] = {}
        self._visits: list[Visit] = []  # These have pages that are being rendered or processed.
        self._page: Fetch | None = None
        self._problem = "it was not fetched"

    async def page(self, seed: Request) -> Fetch:
        """Return the last response, which may be a failure. Raises CrawlError if the page cannot be requested."""
        self.scheduler.intake.offer([seed], monotonic())
        try:
            async with asyncio.TaskGroup() as group:
                processing = group.create_task(self._processing.run())
                while not (self._page or self.scheduler.is_idle(monotonic())):
                    await self._step()
                processing.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            await self._rendering.close()
            self._resolver.close()
            await self._transports.close()
        self._note_problems()
        if self._page is None:
            raise CrawlError(self._problem)
        return self._page

    async def _step(self) -> None:
        scheduler = self.scheduler
        scheduler.unix_offset = time() - monotonic()
        asked_at = monotonic()
        if leases := scheduler.lease(_TASK, 1, asked_at):
            await self._visit(leases[0], asked_at)
        else:
            await asyncio.sleep(_POLL_GAP)
        for visit in self._visits:
            for report in visit.take_processing_reports(_FILE_NUMBER):
                scheduler.finish_processing(report, monotonic())
        self._visits = [visit for visit in self._visits if visit.has_pages_in_processing]
        found, _scores = self._recorder.links.take()
        scheduler.intake.offer([each for each in found.requests if each.hops], monotonic())
        while messages := scheduler.take_messages():
            scheduler.receive(messages, monotonic())
        for number, answer in scheduler.assets.take_answers(_TASK).items():
            if not (awaited := self._awaited_assets.pop(number)).done():
                awaited.set_result(answer)

    async def _visit(self, lease: Lease, asked_at: float) -> None:
        """The address delay is kept within the lease and after it, which takes the place of a crawl's address turns."""
        visit = Visit(lease._replace(delay=max(lease.delay, self._address_delay)), self._recorder, asked_at)
        driver = VisitDriver(visit, self._context)
        await (driver.look_up(self._resolver) if lease.address is None else driver.make_requests(None))
        self.scheduler.settle(visit.report(monotonic(), _FILE_NUMBER), monotonic())
        self._visits.append(visit)
        await asyncio.sleep(self._address_delay)

    async def _ask_for_asset(self, request: Request) -> AssetAnswer:
        assert request.asset is not None
        number = next(self._asset_numbers)
        self._awaited_assets[number] = asyncio.get_running_loop().create_future()
        numbered = request._replace(asset=request.asset._replace(task=_TASK, number=number))
        self.scheduler.offer_assets([numbered], monotonic())
        return await self._awaited_assets[number]

    def _take_row(self, fetch: Fetch, final: bool) -> None:
        url, result = fetch.request.url, fetch.result
        if fetch.entries and fetch.request.depth == 0:
            self._problem = f"{url} is a sitemap of {len(fetch.entries):,} URLs; try one of its pages"
        elif not fetch.request.rules.is_page:
            return
        elif result.outcome is Outcome.REDIRECT:
            self._notify(f"{url} redirects to {result.location}")
        elif final:
            self._page = fetch
        else:
            self._problem = f"{url}: {result.error}"

    def _note_problems(self) -> None:
        for decision in self.scheduler.take_decisions():
            if isinstance(decision, Skipped | SetAside):
                self._problem = f"{decision.url} was not fetched ({decision.reason}): {decision.detail}"
