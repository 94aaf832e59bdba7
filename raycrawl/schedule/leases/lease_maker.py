"""Making leases: which host is next, whether it may go, and what it is asked for."""

import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.records.fetches import Result
from raycrawl.records.leases import Lease
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import Scope
from raycrawl.schedule.failures.crash_suspects import CrashSuspects
from raycrawl.schedule.failures.retries import MAX_BACKOFF
from raycrawl.schedule.failures.sent_forms import ANSWER_LOST
from raycrawl.schedule.guesses.render_trials import trials_for
from raycrawl.schedule.hosts.cookie_jars import CookieJars
from raycrawl.schedule.hosts.frontier import (
    BROWSER_LANE,
    LOOKAHEAD,
    OUTAGE_LANE,
    PAGE_LIMIT_LANE,
    PREPARING_LANE,
    SUSPECTS_LANE,
)
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.robots_fetch import RobotsAnswer, robots_request
from raycrawl.schedule.hosts.states import State
from raycrawl.schedule.leases.active_leases import ActiveLease, ActiveLeases
from raycrawl.schedule.leases.address_turns import MAX_IN_FLIGHT_PER_ADDRESS
from raycrawl.schedule.leases.origin_setup import OriginSetup
from raycrawl.schedule.leases.quota_gate import QuotaGate
from raycrawl.schedule.leases.request_picker import RequestPicker
from raycrawl.schedule.priority.byte_quota import ByteQuota
from raycrawl.schedule.sessions.sessions import Sessions

LEASE_SECONDS = 5.0
MAX_LEASE_SIZE = 64
_SPARE_PREPARATIONS = 8
_QUIET_MARGIN = 1.0
_QUIET_RECHECK = 900.0  # Quiet hours are worked out again this often, because the clocks may go forward meanwhile.


class Taker(NamedTuple):
    """What a task that asks for leases can take."""

    takes_suspect: bool = True  # It can take a URL that may be killing tasks.
    takes_shells: bool = True  # This is false if it has no browser, and another node has one.
    awaits_assets: bool = False  # Its browser is waiting, so it makes awaited requests even if it has no room.


def lease_horizon(job: Job) -> float:
    """How long after a lease was given one of its requests may still be under way."""
    return LOOKAHEAD + LEASE_SECONDS + job.politeness.address_delay + job.fetch.timeout


class LeaseMaker:
    """Opens and closes the leases of one shard.

    An origin's state decides what its lease is for. Without a current address it is a lookup, and has no request.
    Without current robots.txt rules it has the request for those. If it awaits a login, it has the login's next
    step. Otherwise `RequestPicker` fills it.
    """

    def __init__(
        self,
        host_table: HostTable,
        scope: Scope,
        picker: RequestPicker,
        setup: OriginSetup,
        cookie_jars: CookieJars,
        sessions: Sessions,
        shards: int,
    ) -> None:
        self._host_table, self._frontier, self._scope = host_table, host_table.frontier, scope
        self._picker, self._setup, self._cookie_jars, self._shards = picker, setup, cookie_jars, shards
        self._sessions = sessions
        self._ids, self._renders_all = count(1), host_table.job.render_mode == "always"
        self.active_leases = ActiveLeases(host_table.table_space)
        self.quota_gate, self.byte_quota = QuotaGate(host_table, shards), ByteQuota(host_table.job, shards)
        self.suspects = CrashSuspects(host_table.table_space)

    def lease_next(
        self, task: int, taker: Taker, pages_left: float, now: float, unix_time: float, *, is_outage: bool
    ) -> Lease | None:
        """Take the best ready host, and lease it. None means that this host was parked, or had nothing to request."""
        host = self._frontier.pop()
        if host is None:
            return None
        origin = host.best_origin(now + LOOKAHEAD) if pages_left >= 1 else _origin_with_background(host, now)
        if origin is None:
            self._frontier.park(PAGE_LIMIT_LANE, host, now)
        elif not (taker.takes_suspect or origin.assets) and self.suspects.has_suspect(host.name):
            self._frontier.park(SUSPECTS_LANE, host, now)
        elif not (taker.takes_shells or origin.is_awaited) and (host.wants_browser or self._renders_all):
            self._frontier.park(BROWSER_LANE, host, now)
        elif not (time_left := self._time_before_quiet_hours(host, now, unix_time)):
            self._host_table.touch(host)
        elif origin.state is State.AWAITING_ROBOTS and not origin.robots_requests:
            # In this state an origin is due only when its deadline has passed.
            lost = Result(Outcome.TIMEOUT, error="its redirects led to no answer")
            self._setup.take_robots_answer(origin, RobotsAnswer(None, lost), now)
        elif self._enter_lanes(origin, pages_left, now, is_outage=is_outage):
            return self._open(origin, task, pages_left, time_left, now)
        return None

    def close(self, active: ActiveLease, unstarted: Sequence[Request]) -> None:
        """Free the host, and queue the requests that the lease did not get to."""
        self._put_back(active.origin, unstarted)
        self.active_leases.close(active)
        self._host_table.set_leased(active.origin.host, False)
        if active.lease.address:
            self._frontier.leave(active.lease.address)

    @property
    def _job(self) -> Job:
        return self._host_table.job

    def _time_before_quiet_hours(self, host: Host, now: float, unix_time: float) -> float:
        """The seconds in which requests may still start. If there are none, the host is put to rest."""
        if host.quiet_hours is None:
            return math.inf
        soon = unix_time + _QUIET_MARGIN
        left = host.quiet_hours.seconds_left(soon) or host.quiet_hours.seconds_left(soon - 2 * _QUIET_MARGIN)
        if left:
            host.quiet_until = now + _QUIET_MARGIN + min(left, _QUIET_RECHECK)
            return 0.0
        return host.quiet_hours.seconds_to_start(soon) + _QUIET_MARGIN / 2

    def _enter_lanes(self, origin: Origin, pages_left: float, now: float, *, is_outage: bool) -> bool:
        """Returns whether the origin may have a lease now. If it may not, its host has been parked in a lane."""
        host = origin.host
        if not origin.robots_requests:
            # Domain budgets and the topic choose between pages, so they hold back no other request.
            is_for_pages = not (origin.is_awaited or _is_background_turn(origin, pages_left))
            quota_lane = self.quota_gate.lane_for(origin) if is_for_pages else None
            if lane := OUTAGE_LANE if is_outage else quota_lane:
                self._frontier.park(lane, host, now)
                return False
            # Under a limit on pages, do not contact a thousand new hosts for the sake of ten pages.
            is_new = origin.robots is None and not (origin.is_preparing or origin.background or origin.is_awaited)
            if is_new and pages_left < math.inf:
                if not self._frontier.enter(PREPARING_LANE, pages_left + _SPARE_PREPARATIONS, host, now):
                    return False
                origin.is_preparing = True
        address = origin.address(now)
        # The address's owner caps the requests in flight: see address_turns.py. Leases beyond that cap would only
        # wait in the tasks, so each shard keeps to its share of it.
        room = max(MAX_IN_FLIGHT_PER_ADDRESS // self._shards, 1) if self._job.politeness.address_delay else math.inf
        return address is None or self._frontier.enter(address, room, host, now)

    def _open(self, origin: Origin, task: int, pages_left: float, time_left: float, now: float) -> Lease | None:
        host, politeness, address = origin.host, self._job.politeness, origin.address(now)
        self._host_table.touch(host)
        least_relevance, is_for_another = self.quota_gate.least_relevance(origin), origin.is_awaited
        requests = self._take_requests(origin, pages_left, least_relevance, now) if address else []
        # The steps that the origin still needs are paid for in advance, so that a budget does not stop it halfway.
        ahead = origin.prepaid if is_for_another else origin.steps_to_a_page(now)
        self.quota_gate.charge(origin, len(requests), ahead=ahead, is_on_topic=least_relevance > 0)
        if address and not requests:  # All its requests were skipped or held back.
            self._frontier.leave(address)
            return None
        size, losses = self.suspects.first_lease(host.name, requests)
        self._put_back(origin, requests[size:])
        reserved = self.byte_quota.estimate_size(host.last_size) * max(size, 1)
        self.byte_quota.reserve(reserved)
        wait = max(host.rested_at(politeness) - now, origin.not_before - now, 0.0)
        lease = Lease(
            id=next(self._ids),
            origin=origin.name,
            address=address,
            requests=tuple(requests[:size]),
            delay=host.delay(politeness),
            wait=wait,
            duration=min(wait + LEASE_SECONDS + politeness.address_delay, time_left),
            trusted=self._scope.trusts(origin.name),
            cookies=self._cookie_jars.for_origin(origin),
            transport_options=origin.transport_options,
            is_seeds_host=self._scope.is_seeds_host(origin.name),
            losses=losses,
            tries_www=address is None and origin.may_be_under_www(),
            trials=trials_for(host, requests),
        )
        expires = now + lease.duration + self._job.fetch.timeout
        self.active_leases.open(ActiveLease(task, origin, lease, expires, reserved))
        self._host_table.set_leased(host, True)
        return lease

    def _take_requests(self, origin: Origin, pages_left: float, least_relevance: float, now: float) -> list[Request]:
        if origin.robots_requests:
            return [origin.robots_requests.pop(0)]
        if now >= origin.robots_expire:
            self._host_table.robots_expired(origin)
        if origin.state is not State.OPEN:
            # This allows for two redirects, each to a host that has the longest rest, backoff and response time.
            patience = 2 * (self._job.politeness.max_wait + MAX_BACKOFF + self._job.fetch.timeout)
            self._host_table.robots_asked(origin, deadline=now + patience)
            return [robots_request(origin.name)]
        if (steps := self._sessions.requests_first(origin, now)) is not None:
            return steps
        return self._sessions.with_contexts(origin, self._take_queued(origin, pages_left, least_relevance, now))

    def _take_queued(self, origin: Origin, pages_left: float, least_relevance: float, now: float) -> list[Request]:
        host = origin.host
        most = min(
            self._sessions.longest_lease(origin),
            self.byte_quota.room(now) / self.byte_quota.estimate_size(host.last_size),
            MAX_LEASE_SIZE,
            LEASE_SECONDS / max(host.pace(self._job.politeness), 1e-6),
        )
        if origin.assets:
            return self._picker.take_assets(origin, max(int(most), 1), now)
        if _is_background_turn(origin, pages_left):
            return self._picker.take_background(origin, max(int(most), 1))
        # The order cannot change within a lease, and it matters most for a host's first pages.
        most = min(most, self.quota_gate.most(origin), 1 + host.pages / 4, pages_left / (1 + self._frontier.ready(now)))
        return self._without_sent_forms(self._picker.take(origin, max(int(most), 1), least_relevance, now))

    def _without_sent_forms(self, requests: list[Request]) -> list[Request]:
        """Whatever has queued a form again, it ends here if it may have been sent."""
        unsent = []
        for request in requests:
            if request in self.active_leases.sent_forms:
                self._host_table.skip(request, ANSWER_LOST)
            else:
                unsent.append(request)
        return unsent

    def _put_back(self, origin: Origin, unstarted: Sequence[Request]) -> None:
        origin.prepaid += len(unstarted)
        for request in reversed(unstarted):
            if request == robots_request(origin.name):
                self._host_table.robots_unanswered(origin)
            else:
                origin.push_front(request)


def _is_background_turn(origin: Origin, pages_left: float) -> bool:
    return pages_left < 1 or origin.queued == len(origin.background)


def _origin_with_background(host: Host, now: float) -> Origin | None:
    """The origin to lease when no page may be. Another origin's robots.txt may be what a link check waits for."""
    origins = (
        origin
        for origin in host.origins
        if origin.robots_requests
        or (
            (origin.background or origin.is_awaited)
            and (origin.state is not State.AWAITING_ROBOTS or now >= origin.robots_deadline)
        )
    )
    return min(origins, key=lambda origin: (max(origin.not_before, now), not origin.is_awaited), default=None)
