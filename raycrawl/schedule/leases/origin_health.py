"""What any result says about the health of its origin, and of our own network."""

import math

from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.failures.outage import NetworkMonitor, ResolverMonitor, Silence
from raycrawl.schedule.hosts.frontier import OUTAGE_LANE
from raycrawl.schedule.hosts.host import GiveUp, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.robots_fetch import robots_request
from raycrawl.web.urls import origin_of


class OriginHealth:
    """Applies the rules of failures/retries.py and failures/outage.py to the origins."""

    def __init__(self, host_table: HostTable) -> None:
        self._host_table = host_table
        self.network = NetworkMonitor(host_table.job.network.patience)
        self.resolver = ResolverMonitor(host_table.job.network.patience)

    def observe(self, origin: Origin, result: Result, now: float, *, finished: Request | None = None) -> None:
        """Take in any result. `finished` is its request if the result was final, so that a pardon can undo that."""
        if result.retry_after:
            host = origin.host
            host.not_before = max(host.not_before, host.last_end + result.retry_after)
        if result.status is not None:
            if silence := self.network.answered(origin.name, now):
                self._pardon(silence)
            origin.has_answered = True
        elif retries.is_silence(result):
            self.network.unanswered(origin.name, finished, now, had_answered=origin.has_answered)
        if result.outcome is Outcome.CONNECT_ERROR:  # The next try goes to the origin's next address.
            self._host_table.resolved(origin, origin.addresses[1:] + origin.addresses[:1], origin.addresses_expire)

    def strike(
        self, origin: Origin, request: Request, result: Result, now: float, *, is_resolver_down: bool = False
    ) -> None:
        """Count a failure against an origin. It then rests, and after too many failures it is set aside."""
        job = self._host_table.job
        origin.strikes += retries.strikes_for(request, result)
        self.back_off(origin, request, result, now)
        if job.is_list and request.rules.is_page and not retries.blames_server(result):
            # Some broken URLs of a list must not cost the others their turn. So robots.txt is asked for again: an
            # answer clears the strikes, and failures of that request show that the origin is dead.
            if origin.strikes >= retries.STRIKES_BEFORE_A_CHECK:
                self._host_table.robots_expired(origin)
            return
        has_answered = origin.has_answered or result.status is not None
        allowed = retries.strikes_allowed(request, result, job.fetch.retries, has_answered=has_answered)
        if origin.strikes >= allowed and origin.waiting:
            is_robots, was_sent = request.kind is Kind.ROBOTS, not retries.was_not_sent(result)
            detail = f"robots.txt: {result.error}" if is_robots and was_sent else str(result.error)
            # Failures of some URLs do not show that the others are broken, and a refusal or our own proxy does not
            # either.
            is_no_evidence = result.outcome in (Outcome.WALL, Outcome.PROXY_ERROR) or result.status == 429
            is_unreachable = (is_robots or not was_sent) and not is_no_evidence
            # One host that goes silent raises no suspicion of an outage, although it may be the only sign of one.
            has_gone_silent = origin.has_answered and result.status is None
            may_be_our_fault = is_resolver_down or has_gone_silent or self.network.has_failed_probes
            self._host_table.set_aside(origin, GiveUp(result.outcome, detail, is_unreachable, may_be_our_fault))

    def back_off(self, origin: Origin, request: Request, result: Result, now: float) -> None:
        """Give an origin its rest after a failure."""
        host, politeness = origin.host, self._host_table.job.politeness
        host.note_error(result.error)
        pause = retries.backoff(request, result, origin.strikes, host.delay(politeness))
        origin.not_before = now + pause
        if result.status in (429, 503):  # The server is overloaded, so all of the host's origins rest.
            host.not_before = max(host.not_before, now + min(pause, politeness.max_wait))

    def watch_network(self, now: float) -> None:
        """End an outage that has run out, and send a test request if one is due."""
        if not self.network.down(now):
            self._host_table.frontier.unpark(OUTAGE_LANE)
        if reference := self.network.reference_to_probe(now):
            with self._host_table.changing(now):
                origin = self._host_table.origin(reference)
                if not origin.robots_requests:
                    origin.push(robots_request(reference)._replace(via=None))
                    origin.not_before = -math.inf  # Only the backoff is lifted. The host's delay still holds.

    def _pardon(self, silence: Silence) -> None:
        """An outage has ended, so what failed during it gets another chance."""
        for request in silence.failed:
            self._host_table.record_second_chance(request)
            self._host_table.origin(origin_of(request.url)).push(request)
        for name in silence.origins:
            self._host_table.pardon(self._host_table.origin(name))
