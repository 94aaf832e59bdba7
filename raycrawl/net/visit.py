"""A visit to a host: the requests of one lease, one at a time, with the host's rest between them."""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic, time  # not the loop's clock, which stands still while callbacks run
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.net.address_gates import AddressGate
from raycrawl.net.fallbacks import intermediates_of, next_transport_options
from raycrawl.net.proxy import blame_proxy
from raycrawl.net.transports.selection import Transports
from raycrawl.net.transports.transfer import Transfer
from raycrawl.processing.extraction import has_content
from raycrawl.processing.plugin_process import PluginProcess
from raycrawl.processing.read_queue import ReadingQueue
from raycrawl.processing.responses import ResponseReader
from raycrawl.processing.steps import Steps
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.leases import LOSSES_OF_A_CULPRIT, Lease, LeaseReport, Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web.http import cookies
from raycrawl.web.http.logins import Logins, headers_for_proxy, headers_for_seeds
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import is_address

_STALL = 2.0  # a request that overran its timeout by this much was held up by us


class VisitContext(NamedTuple):
    """What all the visits of a task share. `on_fetch` takes each result as it comes, and says whether to go on."""

    job: Job
    transports: Transports
    reader: ResponseReader
    readings: ReadingQueue
    on_fetch: Callable[[Fetch], bool]
    masking: Masking
    logins: Logins | None = None
    plugin_process: PluginProcess | None = None


class Visit:
    """`report` is true however `run` ends, also if it is cancelled or never called."""

    def __init__(self, lease: Lease, asked_at: float, visitor: VisitContext) -> None:
        self._lease = lease
        self._job, self._transports, self._reader, self._readings, self._on_fetch, self._masking = visitor[:6]
        self._logins, self._plugin_process = visitor.logins, visitor.plugin_process
        self._due = monotonic() + lease.wait
        self._ends = asked_at + lease.duration
        self._last_end = monotonic()
        self._cookies = lease.cookies
        self._results: list[Result] = []
        self._gate: AddressGate | None = None  # while it is held
        self.is_requesting = self.is_extracting = False
        self.lookup: Lookup | None = None

    async def run(self, gate: AddressGate | None) -> None:
        for request in self._lease.requests:
            if self._lease.losses >= LOSSES_OF_A_CULPRIT:
                error = f"the task that fetched it died, {self._lease.losses} times"
                self._finish(Fetch(request, Result(Outcome.INTERNAL_ERROR, error=error), time()))
                return
            if not await self._wait_to_start(gate) or not await self._request(request):
                return
            await self._give_way()

    def end_lease(self) -> None:
        """Start nothing more."""
        self._ends = 0.0

    def report(self, file_number: int) -> LeaseReport:
        idle = monotonic() - self._last_end
        return LeaseReport(self._lease.id, tuple(self._results), idle, self.lookup, self._cookies, file_number)

    async def _wait_to_start(self, gate: AddressGate | None) -> bool:
        if self._due >= self._ends:
            return False
        while (rest := self._due - monotonic()) > 0:
            await asyncio.sleep(rest)
        if gate:
            try:
                async with asyncio.timeout(self._ends - monotonic()):
                    await gate.enter()
            except TimeoutError:
                return False
            self._gate = gate
        if monotonic() < self._ends:
            return True
        self._release_gate()
        return False

    def _release_gate(self) -> None:
        if self._gate:
            self._gate.sent()
            self._gate = None

    async def _request(self, request: Request) -> bool:
        """Returns whether to go on. The request is made and read with the secrets that `target` hides."""
        earlier_cookies = self._cookies
        try:
            true_request = await self._true_request(request)
        except LookupError as error:
            return self._finish(Fetch(request, Result(Outcome.PLUGIN_ERROR, error=str(error)), time()))
        transfer, started_at = self._transfer_for(true_request), time()
        result = await self._perform(transfer)
        ip = transfer.address if is_address(transfer.address) else None
        fetch = Fetch(true_request, result, started_at, ip, transfer.http_version, transfer.headers)
        reading = self._readings.add(fetch, self._read(fetch, transfer))
        await self._give_way()
        fetch = self._readings.result(reading)
        if self._plugin_process and has_content(fetch):
            fetch = await self._extract(self._plugin_process, fetch)
        jar, is_seeds_host = self._cookies + earlier_cookies, self._lease.is_seeds_host
        stored = self._masking.to_store(fetch, request, jar, transfer.session_headers, is_seeds_host=is_seeds_host)
        return self._finish(stored)

    async def _true_request(self, request: Request) -> Request:
        sent = {}
        if self._masking.needs_the_session(request):
            sent = await self._transports.session_headers(self._transfer_for(request))
        return self._masking.true_request(request, self._cookies, sent)

    def _finish(self, fetch: Fetch) -> bool:
        self._results.append(fetch.result)
        return self._on_fetch(fetch) and fetch.result.outcome is not Outcome.INTERRUPTED

    def _transfer_for(self, request: Request) -> Transfer:
        lease = self._lease
        assert lease.address is not None
        transfer = Transfer(
            request.url,
            lease.address,
            partial(self._reader.bytes_wanted, request),
            fresh_connection=request.attempt > 0,
        )
        if request.stored_version:
            transfer.own_headers = request.stored_version.conditions
        if lease.is_seeds_host:
            transfer.own_headers += headers_for_seeds(self._job)
        if self._job.fetch.proxy and request.url.startswith("http:"):
            transfer.own_headers += headers_for_proxy(self._job)
        if self._logins:
            transfer.own_headers += self._logins.headers_for(request.url)
        if self._gate:
            transfer.on_sent = partial(self._on_sent, len(self._results))
        transfer.http1_only = lease.transport_options.http1_only
        return transfer

    async def _perform(self, transfer: Transfer) -> Result:
        job, transport_options, started = self._job, self._lease.transport_options, monotonic()
        transfer.send_by = started + job.fetch.timeout
        retry_in, self.is_requesting = None, True
        try:
            transfer.cookie = cookies.cookie_header(self._cookies, transfer.url, time()) if self._cookies else None
            transfer.intermediates = intermediates_of(job, transport_options)
            await self._transports.choose(lenient=transport_options.lenient).perform(transfer)
            self._release_gate()
            if job.fetch.proxy:
                blame_proxy(transfer, job.fetch.proxy)
            retry_in = await next_transport_options(
                job, transfer, transport_options, is_strict=self._transports.is_strict
            )
        except asyncio.CancelledError:
            transfer.status = None
            transfer.outcome, transfer.error = Outcome.INTERRUPTED, "the crawl was stopped"
        except Exception as error:  # one URL must cost one row, not the task
            transfer.fail(Outcome.INTERNAL_ERROR, repr(error))
        self.is_requesting = False
        self._release_gate()
        self._last_end = monotonic()
        duration = self._last_end - started
        self._due = self._last_end + job.politeness.pause(self._lease.delay, duration)
        if duration > job.fetch.timeout + _STALL and transfer.outcome is not Outcome.OK and not retry_in:
            transfer.status, transfer.outcome, transfer.error = None, Outcome.INTERRUPTED, "our process stood still"
        return Result(
            transfer.outcome, transfer.status, duration, transfer.error, retry_in=retry_in, size=transfer.size
        )

    async def _extract(self, plugin_process: PluginProcess, fetch: Fetch) -> Fetch:
        self.is_extracting = True
        try:
            return await plugin_process.extract(fetch)
        except asyncio.CancelledError:  # the URL stays waiting, rather than be a page without its fields
            error = "the crawl was stopped before the page's extraction"
            result = Result(Outcome.INTERRUPTED, None, fetch.result.duration, error, size=fetch.result.size)
            return Fetch(fetch.request, result, fetch.started, fetch.ip)
        finally:
            self.is_extracting = False

    async def _give_way(self) -> None:
        """Let the other visits reach the same step. One kind of work at a time keeps the CPU's caches warm."""
        try:
            await asyncio.sleep(0)
        except asyncio.CancelledError:
            self.end_lease()

    def _on_sent(self, number: int) -> None:
        if number == len(self._results):  # a thread can say so late, when the next request holds the gate
            self._release_gate()

    def _read(self, fetch: Fetch, transfer: Transfer) -> Steps[Fetch]:
        if fetch.result.retry_in:
            return fetch
        if transfer.headers and "set-cookie" in transfer.headers:
            self._cookies = cookies.updated(self._cookies, transfer.url, transfer.headers["set-cookie"], time())
        return (yield from self._reader.steps(fetch, b"".join(transfer.chunks)))
