"""The asyncio driver of a visit. It waits, looks up names and makes requests; the rules are in engine/visit.py."""

import asyncio
import math
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from time import monotonic, time  # The loop's own clock stands still while callbacks run.
from typing import Protocol

from raycrawl.engine.recorder import FetchRecorder
from raycrawl.engine.visit import UnprocessedPage, Visit, VisitState
from raycrawl.net.address_gates import AddressGate
from raycrawl.net.dns import Resolver
from raycrawl.net.fallbacks import intermediates_of, next_transport_options
from raycrawl.net.proxy import attribute_to_proxy
from raycrawl.net.transports.selection import Transports
from raycrawl.net.transports.transfer import Transfer
from raycrawl.processing.processing_queue import ProcessingQueue
from raycrawl.processing.read_queue import ReadingQueue
from raycrawl.processing.rendering.page_assets import PageToRender
from raycrawl.processing.rendering.render_queue import RenderQueue
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.leases import REPORT_GRACE
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Trial
from raycrawl.records.requests import Request
from raycrawl.web.http.body_variables import with_variables
from raycrawl.web.http.logins import Logins, headers_for_proxy, headers_for_seeds, with_page_headers
from raycrawl.web.http.payloads import is_form
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import is_address


class Output(Protocol):
    """The writer behind the recorder, which works in the background."""

    @property
    def is_full(self) -> bool: ...

    async def wait_until_written(self, seconds: float) -> bool: ...


class VisitContext:
    """What all the visits of a task share.

    `processing` is None if the job has no selectors or plug-ins for pages. With no `rendering`, pages stay plain.
    With no `output`, a row counts as stored once it is recorded.
    """

    def __init__(
        self,
        recorder: FetchRecorder,
        transports: Transports,
        reader: ResponseReader,
        logins: Logins | None = None,
        processing: ProcessingQueue | None = None,
        rendering: RenderQueue | None = None,
        output: Output | None = None,
    ) -> None:
        self.job = job = recorder.job
        self.transports, self.reader, self.logins, self.processing = transports, reader, logins, processing
        self.rendering, self.readings, self.output = rendering, ReadingQueue(), output
        self.headers_for_seeds = headers_for_seeds(job)
        self.headers_for_proxy = headers_for_proxy(job)

    @property
    def has_room(self) -> bool:
        """Whether the stages after fetching can take another page."""
        if self.output is not None and self.output.is_full:
            return False
        rendering, processing = self.rendering, self.processing
        return (rendering is None or rendering.has_room) and (processing is None or processing.has_room)


class VisitDriver:
    """Takes one `Visit` from its beginning to its end on the real network.

    Either coroutine may be cancelled at any point. A request that was under way is then recorded as interrupted, so
    the visit's report is always true. `on_processed` is called whenever one of the visit's pages leaves the
    processing queue, which may be after the coroutine has returned.
    """

    def __init__(
        self, visit: Visit, context: VisitContext, on_processed: Callable[[Visit], None] | None = None
    ) -> None:
        self._visit, self._context, self._on_processed = visit, context, on_processed
        self._held_gate: AddressGate | None = None  # The gate is held from a request's start until it has been sent.
        self._transfers = 0
        self._is_processed = asyncio.Event()

    async def look_up(self, resolver: Resolver) -> None:
        """Carry out a lease that has no address."""
        visit = self._visit
        visit.begin(monotonic(), time())
        while visit.state is VisitState.LOOKING_UP:
            lookup = await resolver.look_up(visit.host_to_look_up, trusted=visit.is_lookup_trusted)
            visit.finish_lookup(lookup, monotonic())

    async def make_requests(self, gate: AddressGate | None) -> None:
        """Carry out a lease that has an address. `gate` is None if the job has no address delay."""
        visit, processing = self._visit, self._context.processing
        visit.begin(monotonic(), time())
        while visit.state is VisitState.WAITING:
            while (rest := visit.due - monotonic()) > 0:
                await asyncio.sleep(rest)
            is_page = visit.next_request.rules.is_page
            if is_page and not self._context.has_room:
                visit.stop()  # The host goes back to its shard, which can give it to a task that has room.
            elif is_page and processing is not None:
                with processing.reservation():
                    await self._request(gate)
            else:
                await self._request(gate)
            if visit.state is VisitState.WAITING and visit.due <= monotonic():
                await self._give_way()

    async def _request(self, gate: AddressGate | None) -> None:
        if gate and not await self._enter(gate):
            return
        try:
            response = await self._fetch_response()
        finally:
            self._release_gate()
            if gate:
                gate.leave()
        if response:
            await self._read(*response)

    async def _enter(self, gate: AddressGate) -> bool:
        """Wait until the address may get a request. Returns False if the lease runs out first."""
        try:
            async with nullcontext() if gate.is_open else asyncio.timeout(self._visit.deadline - monotonic()):
                await gate.enter()
        except TimeoutError:
            self._visit.stop()
            return False
        self._held_gate = gate
        return True

    def _release_gate(self) -> None:
        if self._held_gate:
            self._held_gate.sent()
            self._held_gate = None

    def _on_sent(self, transfer_number: int) -> None:
        # A transport's thread can say this late, when the visit's next request already holds the gate.
        if transfer_number == self._transfers:
            self._release_gate()

    async def _fetch_response(self) -> tuple[Fetch, Transfer] | None:
        visit, session_headers = self._visit, {}
        if visit.needs_session_headers:
            session_headers = await self._context.transports.session_headers(self._transfer_for(visit.next_request))
        started, started_unix = monotonic(), time()
        request = visit.start_request(started, started_unix, session_headers)
        if request is None or (is_form(request.url) and not await self._wait_until_marked_as_sent(started_unix)):
            return None
        job, transports, options = self._context.job, self._context.transports, visit.lease.transport_options
        transfer = self._transfer_for(request)
        retry_options = None
        transfer.send_by = started + job.fetch.timeout
        try:
            transfer.cookie = visit.cookie_header(transfer.url, started_unix)
            transfer.intermediates = intermediates_of(job, options)
            await transports.choose(lenient=options.lenient).perform(transfer)
            self._release_gate()
            if job.fetch.proxy:
                attribute_to_proxy(transfer, job.fetch.proxy)
            retry_options = await next_transport_options(job, transfer, options, is_strict=transports.is_strict)
        except asyncio.CancelledError:
            transfer.status = None
            transfer.outcome, transfer.error = Outcome.INTERRUPTED, "the crawl was stopped"
        except Exception as error:  # One URL must cost one row, and not the task.
            transfer.fail(Outcome.INTERNAL_ERROR, repr(error))
        ended = monotonic()
        result = Result(
            transfer.outcome,
            transfer.status,
            ended - started,
            transfer.error,
            retry_options=retry_options,
            size=transfer.size,
        )
        ip = transfer.address if is_address(transfer.address) else None
        fetch = Fetch(request, result, started_unix, ip, transfer.http_version, transfer.headers)
        return visit.finish_response(fetch, ended), transfer

    async def _wait_until_marked_as_sent(self, started_unix: float) -> bool:
        """Wait until a form is marked as sent. If the lease runs out first, withdraw the form and return False."""
        visit, output, may_send = self._visit, self._context.output, False
        if output is None:
            return True
        try:
            may_send = await output.wait_until_written(visit.deadline - monotonic()) and monotonic() < visit.deadline
        finally:
            if not may_send:
                visit.withdraw_request(started_unix)
        return may_send

    def _transfer_for(self, request: Request) -> Transfer:
        lease, context = self._visit.lease, self._context
        assert lease.address is not None
        transfer = Transfer(
            with_variables(request.url, context.logins.secrets if context.logins else ()),
            lease.address,
            partial(context.reader.bytes_wanted, request),
            method=request.method,
            body=request.body,
            fresh_connection=request.attempt > 0,
        )
        if request.stored_version:
            transfer.own_headers = request.stored_version.conditions
        if lease.is_seeds_host and request.has_credentials:
            transfer.own_headers += context.headers_for_seeds
        if context.headers_for_proxy and request.url.startswith("http:"):
            transfer.own_headers += context.headers_for_proxy
        if context.logins and request.has_credentials:
            transfer.own_headers += context.logins.headers_for(request.url)
        if request.login:
            transfer.own_headers += request.login.headers
        if request.asset:
            transfer.own_headers = with_page_headers(transfer.own_headers, request.asset.headers)
        self._transfers += 1
        if self._held_gate:
            transfer.on_sent = partial(self._on_sent, self._transfers)
        transfer.http1_only = lease.transport_options.http1_only
        return transfer

    async def _read(self, fetch: Fetch, transfer: Transfer) -> None:
        visit, context = self._visit, self._context
        if not fetch.result.retry_options:  # Such a response says nothing of the page, so it is not read.
            reading = context.readings.add(fetch, context.reader.steps(fetch, b"".join(transfer.chunks)))
            await self._give_way()
            fetch = context.readings.result(reading)
        if fetch.unrendered and context.rendering is not None:
            pattern = pattern_of(visit.next_request.url)
            page = visit.defer_processing(fetch, transfer.session_headers)
            trial = visit.lease.trials.get(pattern, Trial(pattern))
            hide = partial(visit.hidden_url, page)
            context.rendering.add(PageToRender(fetch, trial, page.cookies, hide), partial(self._extract, page))
        elif context.processing is not None and context.processing.wants(fetch):
            page = visit.defer_processing(fetch, transfer.session_headers)
            context.processing.add(fetch, partial(self._finish_processing, page))
        else:
            visit.finish_reading(fetch, transfer.session_headers)
        if is_form(fetch.request.url):
            await self._wait_for_rows()

    async def _wait_for_rows(self) -> None:
        """Hold the host until the visit's pages have their rows, but not so long that the shard takes it back."""
        with suppress(TimeoutError):
            async with asyncio.timeout(REPORT_GRACE / 2):
                while self._visit.has_pages_in_processing:
                    self._is_processed.clear()
                    await self._is_processed.wait()
                if self._context.output is not None:
                    await self._context.output.wait_until_written(math.inf)

    def _extract(self, page: UnprocessedPage, fetch: Fetch | None) -> None:
        """Pass a page on to the selectors and plug-ins, if they want it. None means that it has been dropped."""
        processing = self._context.processing
        if fetch is not None and processing is not None and processing.wants(fetch):
            processing.add(fetch, partial(self._finish_processing, page))
        else:
            self._finish_processing(page, fetch)

    def _finish_processing(self, page: UnprocessedPage, processed: Fetch | None) -> None:
        self._visit.finish_processing(page, processed)
        self._is_processed.set()
        if self._on_processed:
            self._on_processed(self._visit)

    async def _give_way(self) -> None:
        """Let the other visits reach the same step. One kind of work at a time keeps the CPU's caches warm."""
        try:
            await asyncio.sleep(0)
        except asyncio.CancelledError:
            self._visit.stop()
