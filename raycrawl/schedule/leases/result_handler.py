"""What the result of one request means for its URL."""

from collections.abc import Callable

from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind, Queue
from raycrawl.records.outcomes import Outcome, Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.guesses.content_checks import ContentChecks
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.leases.asset_requests import AssetRequests
from raycrawl.schedule.leases.cookie_detours import CookieDetours
from raycrawl.schedule.leases.origin_health import OriginHealth
from raycrawl.schedule.leases.origin_setup import OriginSetup
from raycrawl.schedule.sessions.sessions import Sessions, has_sign_of_loss

# It is given the probe's origin, the probe, its result and the time. The result is None if the probe could not be made.
ProbeHandler = Callable[[Origin, Request, Result | None, float], None]


class ResultHandler:
    """Finishes a URL or queues it for another try, and passes each result to the code that asked for it."""

    def __init__(
        self,
        host_table: HostTable,
        health: OriginHealth,
        setup: OriginSetup,
        content_checks: ContentChecks,
        detours: CookieDetours,
        assets: AssetRequests,
        sessions: Sessions,
        probe_handlers: dict[Kind, ProbeHandler],
    ) -> None:
        self._host_table, self._health, self._setup, self._assets = host_table, health, setup, assets
        self._content_checks, self._detours, self._probe_handlers = content_checks, detours, probe_handlers
        self._sessions = sessions

    def take(self, origin: Origin, request: Request, result: Result, now: float) -> bool:
        """Take in a result, and return whether it finished its URL."""
        rules = request.rules
        if request.login and self._sessions.take_result(origin, request, result, now):
            self._health.observe(origin, result, now)
            return False
        if rules.is_retried:
            return self._take_try(origin, request, result, now)
        if rules.queue is Queue.ROBOTS:
            self._setup.take_robots_result(origin, request, result, now)
        elif rules.queue is Queue.ASSETS:
            self._assets.take_result(origin, request, result, now)
        else:
            self._health.observe(origin, result, now)
            self.take_probe(origin, request, result, now)
        return False

    def take_probe(self, origin: Origin, probe: Request, result: Result | None, now: float) -> None:
        self._probe_handlers[probe.kind](origin, probe, result, now)

    def _take_try(self, origin: Origin, request: Request, result: Result, now: float) -> bool:
        is_final = retries.is_final(request, result, self._host_table.job.fetch.retries)
        is_trouble, is_wall = retries.is_trouble(result), result.outcome is Outcome.WALL
        self._health.observe(origin, result, now, finished=request if is_final else None)
        self._host_table.count_pages(origin.host, retries.pages_gained(request, result))
        if not is_trouble and retries.is_error(request, result):
            origin.host.note_error(result.error)
        if is_final and request.rules.is_page:
            if result.outcome is Outcome.REDIRECT:
                self._detours.take_redirect(origin, request, result)
            else:
                # Sitemaps are not sought earlier, because an origin that only redirects is not a site of its own.
                self._setup.seek_sitemaps(origin)
        if not (is_final or is_wall):
            attempt = request.attempt if retries.was_not_sent(result) else request.attempt + 1
            origin.push_retry(request._replace(attempt=attempt))
        if is_trouble:
            self._health.strike(origin, request, result, now)
        else:
            origin.strikes = 0
            origin.release_retries()
        if request.rules.queue is not Queue.BACKGROUND:
            # The session's own checks tell whether a response with a sign of a lost session is a wall.
            if (is_final and not has_sign_of_loss(result)) or is_wall:
                self._content_checks.watch_for_walls(origin, request, result)
        elif is_wall or (is_final and result.status == 429):  # The host turns us away, which says nothing of the URL.
            self._host_table.skip(request, Refusal(Skip.HOST_UNAVAILABLE, str(result.error)))
        return is_final
