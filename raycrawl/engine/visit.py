"""A visit: what a task does with one lease, as a state machine with no I/O and no clock.

The rules of a lease are all here. A driver does the waiting and the I/O, and tells the visit what happened and when.
net/visit.py is the driver of a real crawl. The simulator and the tests drive the same class in virtual time.

    State        The driver                              and then calls     Next state
    LEASED       has just received the lease             begin              LOOKING_UP, WAITING or ENDED
    LOOKING_UP   looks up `host_to_look_up`              finish_lookup      LOOKING_UP (the `www.` twin) or ENDED
    WAITING      waits until `due`, and for the address  start_request      REQUESTING, or WAITING or ENDED
    REQUESTING   makes the request                       finish_response    READING
    READING      passes the response to a reader         finish_reading     WAITING or ENDED
    ENDED        sends the report to the lease's shard   report

A whole driver is therefore this:

    visit = Visit(lease, recorder, asked_at=now)
    visit.begin(now, unix_time)
    while visit.state is VisitState.LOOKING_UP:
        visit.finish_lookup(look_up(visit.host_to_look_up), now)
    while visit.state is VisitState.WAITING:
        sleep_until(visit.due)
        if request := visit.start_request(now, unix_time):
            fetch, body = send(request, visit.cookie_header(request.url, unix_time))
            visit.finish_reading(reader.read(visit.finish_response(fetch, now), body))
    scheduler.settle(visit.report(now), now)

`now` is a reading of any steady clock. `unix_time` goes into rows and decides when cookies expire.

Processing (rendering, selectors and plug-ins) is a second stage, and no state of the visit, because the host must not
wait for it. A driver that has this stage calls `defer_processing` in place of `finish_reading`. The visit goes on at
once, and the page's row is written when the driver calls `finish_processing`, which may be after the visit has ended.
The host waits only for the row of a posted form, whose answer cannot be had a second time.
"""

import math
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from http.cookiejar import Cookie
from typing import NamedTuple

from raycrawl.engine.recorder import FetchRecorder
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.leases import LOSSES_OF_A_CULPRIT, Lease, LeaseReport, Lookup, ProcessingReport
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.hosts.robots_fetch import robots_request
from raycrawl.web.http import cookies
from raycrawl.web.urls import host_of_origin

# If a request overran its timeout by this many seconds, our own process was frozen, and the server is not to blame.
_STALL_SECONDS = 2.0


class VisitState(Enum):
    """The table at the top of this file explains the states."""

    LEASED = auto()
    LOOKING_UP = auto()
    WAITING = auto()
    REQUESTING = auto()
    READING = auto()
    ENDED = auto()


class UnprocessedPage(NamedTuple):
    """A response that has been read and has no row yet. The last two fields are needed to mask it afterwards."""

    fetch: Fetch  # It is not masked, because selectors and plug-ins see a page as the server sent it.
    position: int  # This is the request's place in its lease.
    cookies: list[Cookie]
    session_headers: Mapping[str, str]


class Visit:
    """The progress of one lease. Every fetch that it finishes goes to the recorder.

    Requests are made in the lease's order, one at a time. Each may start from `due`, which keeps the host's delay,
    and must start before `deadline`, after which the shard may give the host to another task. `report` is true in
    every state but REQUESTING and READING, so a driver may give up while it waits, or never begin.
    """

    def __init__(self, lease: Lease, recorder: FetchRecorder, asked_at: float) -> None:
        """`asked_at` is when the task asked for the lease. The shard cannot have granted it any earlier."""
        self.lease = lease
        self.state = VisitState.LEASED
        self.due = math.inf
        self.deadline = asked_at + lease.duration
        self.host_to_look_up = ""
        self._recorder, self._job, self._masking = recorder, recorder.job, recorder.masking
        self._began_at, self._began_at_unix = asked_at, 0.0
        self._last_response_at = asked_at
        self._cookies = self._cookies_before_response = lease.cookies
        self._lookup: Lookup | None = None
        self._results: list[Result] = []
        self._deferred: list[int] = []
        self._processed: list[tuple[int, Result | None]] = []
        self._finished_processing = 0
        self._is_reported = False

    @property
    def next_request(self) -> Request:
        """The request that is waiting or under way, with placeholders where its URL has secrets."""
        return self.lease.requests[len(self._results)]

    @property
    def has_pages_in_processing(self) -> bool:
        return self._finished_processing < len(self._deferred)

    def begin(self, now: float, unix_time: float) -> None:
        assert self.state is VisitState.LEASED
        lease = self.lease
        self._began_at, self._began_at_unix, self._last_response_at = now, unix_time, now
        self.due = now + lease.wait
        if lease.address is None:
            self.state = VisitState.LOOKING_UP
            self.host_to_look_up = host_of_origin(lease.origin)
        elif lease.losses >= LOSSES_OF_A_CULPRIT:
            error = f"the task that fetched it died, {lease.losses} times"
            self._fail_without_request(Outcome.INTERNAL_ERROR, error, unix_time)
            self.state = VisitState.ENDED
        else:
            self._wait_or_end()

    def finish_lookup(self, lookup: Lookup, now: float) -> None:
        """Take the answer for `host_to_look_up`. A name that fails gets a row, as a failed request for robots.txt."""
        assert self.state is VisitState.LOOKING_UP
        if self._lookup is not None:  # This answer is for the `www.` twin.
            lookup = self._lookup._replace(has_www=lookup.outcome in (Outcome.OK, Outcome.PRIVATE_ADDRESS))
        elif self.lease.tries_www and lookup.outcome is Outcome.DNS_NOT_FOUND:
            self._lookup = lookup
            self.host_to_look_up = f"www.{self.host_to_look_up}"
            return
        self._lookup, self.state = lookup, VisitState.ENDED
        if lookup.outcome in (Outcome.DNS_NOT_FOUND, Outcome.DNS_ERROR) and not lookup.has_www:
            result = Result(lookup.outcome, duration=now - self._began_at, error=lookup.error)
            self._recorder.record(Fetch(robots_request(self.lease.origin), result, self._began_at_unix))

    @property
    def is_lookup_trusted(self) -> bool:
        """Whether `host_to_look_up` may have a private address. The trust in a host does not extend to its twin."""
        return self.lease.trusted and self._lookup is None

    @property
    def needs_session_headers(self) -> bool:
        """Whether the next URL has a secret that only the user's Session knows."""
        return self._masking.needs_the_session(self.next_request)

    def start_request(self, now: float, unix_time: float, session_headers: Mapping[str, str] = {}) -> Request | None:
        """Return the request to make now, with the secrets put back into its URL.

        None means that there is nothing to send: the lease has run out, or the request has failed for lack of a
        secret. If `needs_session_headers` is true, pass the headers that the user's Session would send.
        """
        assert self.state is VisitState.WAITING
        if now >= self.deadline:
            self.state = VisitState.ENDED
            return None
        try:
            request = self._masking.true_request(self.next_request, self._cookies, session_headers)
        except LookupError as error:
            self._fail_without_request(Outcome.PLUGIN_ERROR, str(error), unix_time)
            return None
        self._recorder.before_sending(self.next_request, unix_time)
        self.state = VisitState.REQUESTING
        return request

    def withdraw_request(self, unix_time: float) -> None:
        """End the visit without sending the request that was just started. Its URL goes back with the report."""
        assert self.state is VisitState.REQUESTING
        self._recorder.after_not_sending(self.next_request, unix_time)
        self.state = VisitState.ENDED

    def cookie_header(self, url: str, unix_time: float) -> str | None:
        has_cookies = self._cookies and self.next_request.has_credentials
        return cookies.cookie_header(self._cookies, url, unix_time) if has_cookies else None

    def finish_response(self, fetch: Fetch, now: float) -> Fetch:
        """Note that the response ended or failed at `now`, which starts the host's delay. Returns the fetch to read."""
        assert self.state is VisitState.REQUESTING
        result, self.state = fetch.result, VisitState.READING
        self._last_response_at, self._cookies_before_response = now, self._cookies
        self.due = now + self._job.politeness.pause(self.lease.delay, result.duration)
        if result.retry_options:
            return fetch
        if fetch.headers and "set-cookie" in fetch.headers and fetch.request.has_credentials:
            try:
                received_at = fetch.started + result.duration
                self._cookies = cookies.updated(
                    self._cookies, fetch.request.url, fetch.headers["set-cookie"], received_at
                )
            except Exception as error:  # One response must cost one row, and not the task.
                return _without_answer(fetch, Outcome.INTERNAL_ERROR, repr(error))
        if result.outcome is not Outcome.OK and result.duration > self._job.fetch.timeout + _STALL_SECONDS:
            return _without_answer(fetch, Outcome.INTERRUPTED, "our process stood still")
        return fetch

    def finish_reading(self, fetch: Fetch, session_headers: Mapping[str, str] = {}) -> None:
        """Record what the reader made of the response. `session_headers` are those that a user's Session sent."""
        assert self.state is VisitState.READING
        stored = self._masked(fetch, self.next_request, self._cookies + self._cookies_before_response, session_headers)
        self._recorder.record(stored)
        self._add_result(stored.result)

    def defer_processing(self, fetch: Fetch, session_headers: Mapping[str, str] = {}) -> UnprocessedPage:
        """Go on as `finish_reading` does, but record nothing until `finish_processing` is given the page."""
        assert self.state is VisitState.READING
        jar = [*self._cookies, *self._cookies_before_response]
        page = UnprocessedPage(fetch, len(self._results), jar, session_headers)
        self._deferred.append(page.position)
        self._add_result(self._masked(fetch, self.next_request, jar, session_headers).result)
        return page

    def hidden_url(self, page: UnprocessedPage, url: str) -> str:
        """The form in which a URL is stored that the page asks for while it is rendered."""
        page_url, is_seeds_host = self.lease.requests[page.position].url, self.lease.is_seeds_host
        return self._masking.secrets_of(page_url, page.cookies, page.session_headers, is_seeds_host).hidden(url)

    def finish_processing(self, page: UnprocessedPage, processed: Fetch | None) -> None:
        """Record the page with what processing added to it.

        None means that the page was dropped. Its request then gets a row that is not final, so that the URL waits
        to be fetched again, and does not become a page without its fields.
        """
        fetch = processed or _dropped(page.fetch)
        stored = self._masked(fetch, self.lease.requests[page.position], page.cookies, page.session_headers)
        self._recorder.record(stored)
        self._finished_processing += 1
        self._processed.append((page.position, stored.result if processed else None))

    def stop(self) -> None:
        """Start nothing more. A request that is under way is still finished and recorded."""
        self.deadline = -math.inf
        if self.state is VisitState.LOOKING_UP:
            self._lookup = None  # Without the answer for the twin, the answer for the host would mislead.
        if self.state not in (VisitState.REQUESTING, VisitState.READING):
            self.state = VisitState.ENDED

    def report(self, now: float, file_number: int = 0) -> LeaseReport:
        """End the visit. `file_number` is that of the task's last file that may hold the rows written so far."""
        self.stop()
        self._is_reported = True
        return LeaseReport(
            lease_id=self.lease.id,
            results=tuple(self._results),
            idle=now - self._last_response_at,
            lookup=self._lookup,
            cookies=self._cookies,
            file_number=file_number,
            unprocessed=tuple(self._deferred),
        )

    def take_processing_reports(self, file_number: int = 0) -> list[ProcessingReport]:
        """Return the reports of the pages finished since the last call. They are held back until `report` is made."""
        if not self._is_reported:
            return []
        processed, self._processed = self._processed, []
        return [ProcessingReport(self.lease.id, position, result, file_number) for position, result in processed]

    def _masked(self, fetch: Fetch, request: Request, jar: Sequence[Cookie], sent: Mapping[str, str]) -> Fetch:
        return self._masking.to_store(fetch, request, jar, sent, is_seeds_host=self.lease.is_seeds_host)

    def _fail_without_request(self, outcome: Outcome, error: str, unix_time: float) -> None:
        result = Result(outcome, error=error)
        self._recorder.record(self._masked(Fetch(self.next_request, result, unix_time), self.next_request, (), {}))
        self._add_result(result)

    def _add_result(self, result: Result) -> None:
        self._results.append(result)
        if result.outcome is Outcome.INTERRUPTED or retries.ends_lease(result):
            self.state = VisitState.ENDED
        else:
            self._wait_or_end()

    def _wait_or_end(self) -> None:
        has_more = len(self._results) < len(self.lease.requests) and self.due < self.deadline
        self.state = VisitState.WAITING if has_more else VisitState.ENDED


def _without_answer(fetch: Fetch, outcome: Outcome, error: str) -> Fetch:
    """Turn a fetch into a failure. Its status is taken away, so that no reader will look at the response."""
    return fetch._replace(result=fetch.result._replace(outcome=outcome, status=None, error=error))


def _dropped(fetch: Fetch) -> Fetch:
    error = "the page was dropped before its rendering or extraction"
    result = Result(Outcome.INTERRUPTED, None, fetch.result.duration, error, size=fetch.result.size)
    return Fetch(fetch.request, result, fetch.started, fetch.ip)
