"""What the end of a lease does to a shard: its host is freed, and its URLs are finished or queued again."""

from raycrawl.records.fetches import Result
from raycrawl.records.leases import LeaseReport
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.guesses.content_checks import ContentChecks
from raycrawl.schedule.hosts.cookie_jars import CookieJars
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.issuers import Issuers
from raycrawl.schedule.leases.active_leases import ActiveLease, InProcessing, Unwritten
from raycrawl.schedule.leases.lease_maker import LeaseMaker
from raycrawl.schedule.leases.origin_setup import OriginSetup
from raycrawl.schedule.leases.result_handler import ResultHandler
from raycrawl.schedule.sessions.sessions import Sessions
from raycrawl.web.urls import host_of_origin, origin_of


class ReportHandler:
    """Takes in the reports of tasks, and makes up for those that never come. Call it while hosts may be changed."""

    def __init__(
        self,
        host_table: HostTable,
        leases: LeaseMaker,
        results: ResultHandler,
        setup: OriginSetup,
        content_checks: ContentChecks,
        sessions: Sessions,
        cookie_jars: CookieJars,
        issuers: Issuers,
    ) -> None:
        self._host_table, self._leases, self._active_leases = host_table, leases, leases.active_leases
        self._results, self._setup, self._content_checks = results, setup, content_checks
        self._sessions, self._cookie_jars, self._issuers = sessions, cookie_jars, issuers
        sessions.when_turned_away = self._forget_sent_form
        self.page_requests = 0
        self.pages_in_doubt = 0  # A lost task may have written this many pages, and only the output can tell.

    def settle(self, active: ActiveLease, report: LeaseReport, now: float) -> None:
        origin, host, lease = active.origin, active.origin.host, active.lease
        started = lease.requests[: len(report.results)]
        results = [result for result in report.results if not retries.is_void(result)]  # Only the last can be void.
        self._leases.close(active, unstarted=lease.requests[len(results) :])
        self._active_leases.sent_forms.settle(lease.requests, report.results)
        if report.results and report.results[-1].outcome is Outcome.INTERRUPTED:
            self._sessions.take_lost(origin, started[-1:])
        survived = (request for position, request in enumerate(started) if position not in report.unprocessed)
        self._leases.suspects.clear(host.name, survived)
        self._leases.byte_quota.settle(active.reserved, sum(result.size for result in report.results), len(started))
        if active.pages:
            self.page_requests += len(started)
        if report.results:
            last = report.results[-1]
            host.last_end, host.last_duration, host.last_size = now - report.idle, last.duration, last.size
            self._cookie_jars.update(origin, lease.cookies, report.cookies)
            if last.retry_options:
                self._issuers.change_transport_options(origin, last.retry_options, now)
        if report.lookup:
            self._setup.take_lookup(origin, report.lookup, now)
        finished, pages = [], 0
        for position, (request, result) in enumerate(zip(started, results, strict=False)):
            is_probe_in_browser = position in report.unprocessed and not request.rules.is_page
            if not (is_probe_in_browser or self._results.take(origin, request, result, now)):
                continue
            gained = retries.pages_gained(request, result)
            if position in report.unprocessed:
                self._active_leases.in_processing[lease.id, position] = InProcessing(
                    active.task, origin.name, request, gained
                )
                self._host_table.count_in_processing(host, 1)
                host.wants_browser = host.wants_browser or result.wants_browser
            else:
                self._content_checks.learn(origin, request, result)
                finished.append(request)
                pages += gained
        if finished:
            self._active_leases.unwritten[active.task].append(Unwritten(report.file_number, host.name, finished, pages))

    def end_processing(self, page: InProcessing, result: Result | None, file_number: int, now: float) -> None:
        """A result of None means that the page was dropped."""
        origin = self._host_table.origin(page.origin)
        self._host_table.count_in_processing(origin.host, -1)
        if result and self._sessions.take_rendered(origin, page.request, result, now):
            self._host_table.count_pages(origin.host, -page.pages)
            return
        if not page.request.rules.is_page:
            self._results.take_probe(origin, page.request, result, now)
            return
        if result is None:
            self._host_table.count_pages(origin.host, -page.pages)
            origin.push_front(page.request)
            return
        self._leases.suspects.clear(origin.host.name, [page.request])
        # Rendering can show that what was counted as a page is a redirect or a wall.
        pages = retries.pages_gained(page.request, result)
        self._host_table.count_pages(origin.host, pages - page.pages)
        if result.outcome is Outcome.WALL:
            self._content_checks.watch_for_walls(origin, page.request, result)
        else:
            self._content_checks.learn(origin, page.request, result)
            unwritten = Unwritten(file_number, origin.host.name, [page.request], pages)
            self._active_leases.unwritten[page.task].append(unwritten)

    def take_back(self, active: ActiveLease, now: float) -> None:
        """End a lease that will not be reported."""
        # The task may be cut off rather than dead, so assume that it uses the lease to the last moment.
        if active.lease.requests:
            active.origin.host.last_end = max(now, active.expires)
        self.pages_in_doubt += active.pages
        self._leases.byte_quota.settle(active.reserved, 0, 0)
        self._leases.close(active, unstarted=active.lease.requests)
        self._sessions.take_lost(active.origin, active.lease.requests)

    def lose_task(self, task: int, now: float, *, has_died: bool) -> None:
        table = self._host_table
        for active in self._active_leases:
            if active.task == task:
                if has_died:
                    self._leases.suspects.lose(active.origin.host.name, active.lease.requests)
                self.take_back(active, now)
        for page in self._active_leases.take_in_processing(task):
            if has_died:
                self._leases.suspects.lose(host_of_origin(page.origin), [page.request])
            self._doubt(page.pages)
            self.end_processing(page, None, 0, now)
        for batch in self._active_leases.unwritten.pop(task, ()):
            table.count_pages(table.host(batch.host), -batch.pages)
            self._doubt(batch.pages)
            for request in batch.requests:
                table.origin(origin_of(request.url)).push(request)

    def _doubt(self, pages: int) -> None:
        """A recrawl's budget counts requests, so there the pages of a lost task have been counted already."""
        if not self._host_table.is_recrawl:
            self.pages_in_doubt += pages

    def _forget_sent_form(self, request: Request) -> None:
        self._active_leases.sent_forms.settle([request], results=[])
