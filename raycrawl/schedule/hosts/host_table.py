"""The table that owns a shard's hosts."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from raycrawl.config.commands import Overrides, with_parents
from raycrawl.config.job import Job
from raycrawl.config.quiet_hours import Hours
from raycrawl.records.decisions import Decision, RequestFailed, RequestQueued, Requeued, SetAside
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import refusal_of
from raycrawl.schedule.evidence.streaks import WallState
from raycrawl.schedule.hosts.frontier import PREPARING_LANE, Frontier
from raycrawl.schedule.hosts.host import GiveUp, Host, Origin
from raycrawl.schedule.hosts.messages import ShardMessage
from raycrawl.schedule.hosts.spilled_hosts import SpilledHosts
from raycrawl.schedule.hosts.states import TRANSITIONS, Event, State
from raycrawl.schedule.hosts.url_spiller import UrlSpiller
from raycrawl.schedule.priority.domain_budgets import DomainBudgets
from raycrawl.schedule.priority.order import order_for, revisits_first
from raycrawl.schedule.queues.request_list import RequestList
from raycrawl.schedule.queues.spill_store import Clock, HostPlace, SpillStore, Wait
from raycrawl.schedule.queues.url_queue import UrlQueue
from raycrawl.schedule.tables import Table, TableSpace
from raycrawl.web.robots import RobotsMatcher
from raycrawl.web.urls import ascii_name, domain_of, host_of_origin, origin_of


class HostTable:
    """All the hosts of one shard, in memory or spilled, and the only owner of their states.

    Hosts are changed inside `with host_table.changing(now):`. `host`, `origin` and `touch` mark a host as changed, and
    when the outermost block ends each such host is reviewed. So between blocks these invariants hold:

    - A host that has work and is not leased has its place in `frontier`, or is spilled with that place.
    - An origin that is refused, or whose host is blocked, has no waiting request. Each was skipped with a decision.
    - The counts `work`, `background_work` and `pages` are the sums over all hosts.
    - Memory is within `store.urls_in_memory` and `store.hosts_in_memory`.

    A host may be spilled when a block ends, so only a leased host may be referred to after that. `hosts` and `origins`
    hold the ones in memory, for reading. `decisions` collects what the shard has to write to the output, and
    `outbox` what it has to send to other shards.
    """

    def __init__(self, job: Job, spill_store: SpillStore, *, is_recrawl: bool = False) -> None:
        self.job, self.is_recrawl = job, is_recrawl
        self.overrides = Overrides()
        self.table_space = TableSpace(spill_store, job.store.hosts_in_memory)
        self.earlier_ranks = Table[float]("earlier ranks", TableSpace(spill_store, job.store.urls_in_memory))
        self.order = order_for(job, self.earlier_ranks)
        if is_recrawl:
            self.order = revisits_first(self.order)
        self.frontier, self.budgets = Frontier(job, self.table_space), DomainBudgets(self.table_space)
        self.hosts: dict[str, Host] = {}
        self.origins: dict[str, Origin] = {}
        self.spilled_hosts = SpilledHosts(spill_store, self.order, self.budgets)
        self.decisions: list[Decision] = []
        self.outbox: list[ShardMessage] = []
        self.work = self.background_work = self.pages = 0  # Requests that are on a lease do not count as work.
        self.last_contact = -math.inf  # Until this time an earlier shard may have been talking to any host.
        # The scheduler sets these three. The first may find more work for a host that has run out of it. The others
        # answer the requests for robots.txt and for assets that wait on an origin which cannot be contacted.
        self.when_idle: Callable[[Host, float], None] = lambda host, now: None
        self.when_closed: Callable[[Origin, str, float], None] = lambda origin, cause, now: None
        self.refuse_assets: Callable[[Origin, Refusal, float], None] = lambda origin, refusal, now: None
        self._job_as_given, self._spill_store = job, spill_store
        self._url_spiller = UrlSpiller(self.origins, job.store.urls_in_memory, lambda: self.urls_in_memory)
        self._requests_kept = 0
        self._spill_hosts_at = job.store.hosts_in_memory
        self._idle: OrderedDict[str, Host] = OrderedDict()  # The host that has been without work longest comes first.
        self._changed: dict[Host, None] = {}
        self._is_changing = False
        self._quiet_hours = {
            ascii_name(name.removeprefix("*")): Hours.parse(hours) for name, hours in job.politeness.quiet_hours.items()
        }

    @contextmanager
    def changing(self, now: float, *, may_spill: bool = True) -> Iterator[None]:
        """A block in which hosts may be changed. Blocks may be nested, and only the outermost has an effect."""
        if self._is_changing:
            yield
            return
        self._is_changing = True
        try:
            yield
            while self._changed:
                for host in list(self._changed):
                    self._review(host, now)
                    del self._changed[host]
        finally:
            self._is_changing = False
        if may_spill:
            self.spill_excess(now)

    def spill_excess(self, now: float) -> None:
        """Bring memory within its limits. Only a caller that has passed `may_spill=False` needs to call this."""
        self._spill_hosts(now)
        self._url_spiller.spill_excess()

    def host(self, name: str) -> Host:
        """The host of this name, which is loaded or made if need be, and marked as changed."""
        if name not in self.hosts and not self._load_hosts([name]):
            host = self.hosts[name] = Host(name, last_end=self.last_contact)
            if self.job.has_budgets:
                host.domain = self.budgets.domain(domain_of(name))
            if self._quiet_hours:
                host.quiet_hours = next(filter(None, map(self._quiet_hours.get, [*with_parents(name), ""])), None)
            self._apply_overrides_to(host)
        self.touch(self.hosts[name])
        return self.hosts[name]

    def origin(self, name: str) -> Origin:
        """The origin of this name, which is loaded or made if need be. Its host is marked as changed."""
        if origin := self.origins.get(name):
            self.touch(origin.host)
            return origin
        host = self.host(host_of_origin(name))
        if name not in self.origins:
            queue, background = UrlQueue(name, self.order, self._spill_store), RequestList(name, self._spill_store)
            self.origins[name] = Origin(name, host, queue, background)
            host.origins.append(self.origins[name])
        return self.origins[name]

    def touch(self, host: Host) -> None:
        """Mark a host as changed. This is for one that was reached through `hosts`, `origins` or a lease."""
        if host not in self._changed:
            assert self._is_changing, "hosts are changed only inside HostTable.changing"
            self._changed[host] = None
            self._idle.pop(host.name, None)

    def load_origins(self, names: Iterable[str]) -> None:
        """Bring those of the origins into memory whose hosts are spilled."""
        if self.spilled_hosts:
            self._load_into_line([host_of_origin(name) for name in names if name not in self.origins])

    def load_urls(self, urls: Iterable[str]) -> None:
        """Bring those of the URLs into memory that are waiting pages. This is slow, since it searches the disk."""
        if self._spill_store:
            by_origin = defaultdict(list)
            for url in urls:
                by_origin[origin_of(url)].append(url)
            self.load_origins(by_origin)
            for name in filter(self.origins.__contains__, by_origin):
                self.origins[name].queue.load(by_origin[name])

    def ready(self, now: float) -> int:
        """How many hosts could be leased now. The best of them is in memory afterwards."""
        ready = self.frontier.ready(now)
        while (best := self.spilled_hosts.best()) and self.frontier.would_lead(best):
            # The next best hosts will soon be wanted too, and loading many at once takes less time for each.
            with self.changing(now, may_spill=False):
                self._load_into_line(self.spilled_hosts.best_names(1 + self.job.store.hosts_in_memory // 100))
            ready = self.frontier.ready(now)
        return ready + self.spilled_hosts.in_line if ready else 0

    def ready_for_background(self, now: float) -> int:
        """Like `ready`, for a shard that may lease no more pages. The hosts that have only pages stay on disk."""
        while not (ready := self.frontier.ready(now)) and (name := self.spilled_hosts.name_with_background_work()):
            with self.changing(now, may_spill=False):
                self._load_into_line([name])
        return ready

    def end_waits(self, now: float) -> None:
        """Let the spilled hosts whose time or cycle has come join the line."""
        self.spilled_hosts.end_waits(Clock.TIME, now)
        self.spilled_hosts.end_waits(Clock.CYCLE, self.budgets.cycle)

    def next_due(self) -> float:
        """The time from which a host may be ready, if `end_waits` is called then."""
        return min(self.frontier.next_due(), self.spilled_hosts.earliest_waits[Clock.TIME])

    @property
    def urls_in_memory(self) -> int:
        return self._requests_kept - len(self._spill_store) - self.spilled_hosts.requests

    def apply_overrides(self, overrides: Overrides) -> None:
        """Follow the operator's commands. A spilled host takes them up when it is loaded."""
        self.overrides, self.job = overrides, overrides.applied_to(self._job_as_given)
        self.frontier.politeness = self.job.politeness
        self.spilled_hosts.cancel_waits(Clock.TIME)  # A host may now be blocked, or have a shorter delay.
        for host in self.hosts.values():
            self._apply_overrides_to(host)
            self.touch(host)

    def page_limit_refusal(self, pages: int) -> Refusal | None:
        """Why a host that has so many pages may have no more, if that is so."""
        limit = self.job.limits.max_pages_per_host
        return (
            Refusal(Skip.MAX_PAGES_PER_HOST, f"limits.max_pages_per_host: {limit}")
            if limit and pages >= limit
            else None
        )

    def count_pages(self, host: Host, pages: int) -> None:
        host.pages += pages
        self.pages += pages

    def count_in_processing(self, host: Host, pages: int) -> None:
        host.in_processing += pages

    def skip(self, request: Request, refusal: Refusal) -> None:
        self.decisions.append(refusal_of(request, refusal))

    def set_leased(self, host: Host, is_leased: bool) -> None:
        host.leased = is_leased
        self.touch(host)

    # The methods from here to `pardon` are the events of hosts/states.py.

    def resolved(self, origin: Origin, addresses: Sequence[str], expires: float) -> None:
        origin.addresses, origin.addresses_expire = tuple(addresses), expires
        self._apply(origin, Event.RESOLVED)

    def robots_asked(self, origin: Origin, deadline: float) -> None:
        origin.robots_deadline = deadline
        self._apply(origin, Event.ROBOTS_ASKED)

    def robots_read(self, origin: Origin, rules: RobotsMatcher, expires: float) -> None:
        origin.robots, origin.robots_expire = rules, expires
        self._apply(origin, Event.ROBOTS_READ)

    def robots_unanswered(self, origin: Origin) -> None:
        self._apply(origin, Event.ROBOTS_UNANSWERED)

    def robots_expired(self, origin: Origin) -> None:
        origin.robots_expire = -math.inf
        self._apply(origin, Event.ROBOTS_EXPIRED)

    def refuse(self, origin: Origin, refusal: Refusal) -> None:
        """Skip all that the origin has waiting, now and later."""
        origin.refusal, origin.give_up = refusal, None
        self._apply(origin, Event.FORBIDDEN)

    def set_aside(self, origin: Origin, give_up: GiveUp) -> None:
        """Leave the origin's pages and sitemaps waiting for the next run. The first cause stands."""
        self._apply(origin, Event.GAVE_UP)
        if origin.state is State.SET_ASIDE:
            origin.give_up = origin.give_up or give_up

    def pardon(self, origin: Origin) -> None:
        """Forget the origin's failures, because they were those of our own network."""
        if origin.state is State.SET_ASIDE:
            origin.robots_expire = -math.inf
        origin.strikes, origin.not_before, origin.give_up, origin.is_give_up_recorded = 0, -math.inf, None, False
        # Until it answers again it counts as a new origin, so that one that is really dead raises no second alarm.
        origin.has_answered = False
        for request in origin.drain():
            origin.push(request._replace(attempt=0))
        for batch in origin.abandoned.take_all() if origin.abandoned else ():
            for request in batch:
                self.record_second_chance(request)
                origin.push(request._replace(attempt=0))
        self._apply(origin, Event.PARDONED)

    def record_second_chance(self, request: Request) -> None:
        """Record that a request which failed in an outage is waiting again. A failed revisit had changed nothing."""
        if not request.rules.is_page:
            self.decisions.append(RequestQueued.of(request))
        elif not request.stored_version:
            self.decisions.append(Requeued(request.url, "outage", request.depth, request.via))

    def _apply(self, origin: Origin, event: Event) -> None:
        origin.state = TRANSITIONS[origin.state].get(event, origin.state)
        self.touch(origin.host)

    def _review(self, host: Host, now: float) -> None:
        """Restore the invariants for a host that may have changed."""
        is_full = self._enforce_states(host, now)
        self._recount(host)
        is_busy = host.work or host.leased or host.in_processing
        if not (is_busy or host.block or is_full):
            self.when_idle(host, now)
            self._recount(host)
        self._place(host)

    def _enforce_states(self, host: Host, now: float) -> bool:
        """Take from the host's origins what their states forbid. Returns whether the host may have no more pages."""
        # In a recrawl, a host that has all the pages that it may have still takes revisits.
        page_limit = None if self.is_recrawl else self.page_limit_refusal(host.pages)
        rest, max_wait = host.not_before - now, self.job.politeness.max_wait
        for origin in host.origins:
            has_long_rest = max(rest, host.quiet_until - now) > max_wait
            if origin.robots_requests and (host.block or has_long_rest):
                self.when_closed(origin, "is blocked" if host.block else "is having a long rest", now)
            if refusal := host.block or page_limit or origin.refusal:
                self._refuse_pages(origin, refusal)
            if refusal := host.block or origin.refusal:
                for batch in origin.background.take_all():
                    self.decisions += (refusal_of(request, refusal) for request in batch)
            elif rest > max_wait and (origin.background or not page_limit):
                self.set_aside(
                    origin, GiveUp("retry_after", f"asked for {rest:.0f} s of rest, over politeness.max_wait")
                )
            if origin.assets and (refusal := _refusal_of_assets(origin, has_long_rest=has_long_rest)):
                self.refuse_assets(origin, refusal, now)
            if host.block or origin.refusal or origin.give_up:
                origin.login_steps = []
            if origin.give_up:
                self._record_give_up(origin, origin.give_up)
            if origin.is_preparing and (origin.strikes or not origin.waiting or (origin.robots and host.leased)):
                origin.is_preparing = False
                self.frontier.leave(PREPARING_LANE)
        return page_limit is not None

    def _refuse_pages(self, origin: Origin, refusal: Refusal) -> None:
        """Skip the origin's pages and sitemaps, and drop its probes."""
        for request in origin.drain():
            self.skip(request, refusal)
        if any(probe.kind is Kind.NOISE_PROBE for probe in origin.probes_and_trials):
            origin.host.noise.abandon()
        origin.probes_and_trials, origin.wall = [], WallState()

    def _record_give_up(self, origin: Origin, give_up: GiveUp) -> None:
        """Background requests do not wait for a later run. They end with the origin, so that the crawl can finish.

        So do the pages of a list if their origin is dead, since each of them is to get a result.
        """
        for batch in origin.background.take_all():
            for request in batch:
                self._abandon(origin, request, give_up)
        if self.job.is_list and give_up.is_unreachable and not give_up.may_be_our_fault:
            for request in origin.drain():
                self._abandon(origin, request, give_up)
        # An origin that was only asked about links leaves nothing waiting, so it is not recorded as set aside.
        if origin.is_crawled and not origin.is_give_up_recorded:
            origin.is_give_up_recorded = True
            self.decisions.append(SetAside(origin.name + "/", give_up.reason, give_up.detail))

    def _abandon(self, origin: Origin, request: Request, give_up: GiveUp) -> None:
        if not give_up.is_unreachable:
            self.skip(request, Refusal(Skip.HOST_UNAVAILABLE, give_up.detail or give_up.reason))
        elif not request.stored_version:
            self.decisions.append(RequestFailed(request.kind, request.url, give_up.reason, give_up.detail, request.via))
        if origin.abandoned is None:
            origin.abandoned = RequestList(f"abandoned {origin.name}", self._spill_store)
        origin.abandoned.append(request)

    def _recount(self, host: Host) -> None:
        work, background_work, requests_kept = host.work, host.background_work, host.requests_kept
        host.recount()
        self.work += host.work - work
        self.background_work += host.background_work - background_work
        self._requests_kept += host.requests_kept - requests_kept

    def _load_into_line(self, names: Sequence[str]) -> None:
        """A host that is loaded keeps its place among its equals, unless it was blocked while it was on disk."""
        for host in self._load_hosts(names):
            self._place(host, keeps_ticket=True)
            if host.block:
                self.touch(host)

    def _place(self, host: Host, *, keeps_ticket: bool = False) -> None:
        self.frontier.place(host, keeps_ticket=keeps_ticket)
        if host.work or host.leased:
            self._idle.pop(host.name, None)
        else:
            self._idle[host.name] = host

    def _apply_overrides_to(self, host: Host) -> None:
        domain = self.overrides.blocking_domain(host.name)
        host.block = Refusal(Skip.BLOCKED, f"raycrawl control block {domain}") if domain else None
        host.own_delay = self.overrides.delay_for(host.name)

    def _spill_hosts(self, now: float) -> None:
        """`store.hosts_in_memory` applies once to the idle hosts, and once to the hosts that have work."""
        most = self.job.store.hosts_in_memory
        while len(self._idle) > most:
            name, oldest = self._idle.popitem(last=False)
            self._spill_host(oldest, HostPlace(None, 0, name))
        if self._active <= self._spill_hosts_at:
            return
        goal = most * 9 // 10
        for host, place, wait in self.frontier.longest_waits(self._active - goal, now, self.budgets.cycle):
            # `Scheduler.forget_messages` finds the origins that await robots.txt only in memory.
            if not any(_must_stay(origin) or origin.state is State.AWAITING_ROBOTS for origin in host.origins):
                self._spill_host(host, place, wait)
        if self._active > goal:
            for host, place in self.frontier.last_in_line(self._active - goal, now):
                if not any(map(_must_stay, host.origins)):
                    self._spill_host(host, place)
        self.frontier.drop_outdated_entries()  # A loaded host has its old ticket, which would make them current again.
        self._spill_hosts_at = max(most, self._active * 11 // 10)

    @property
    def _active(self) -> int:
        return len(self.hosts) - len(self._idle)

    def _spill_host(self, host: Host, place: HostPlace, wait: Wait | None = None) -> None:
        if host.domain and wait and wait.clock is Clock.CYCLE:
            self.budgets.put_off(host.domain)
        del self.hosts[host.name]
        for origin in host.origins:
            del self.origins[origin.name]
        self.spilled_hosts.put(host, place, wait)
        self.frontier.remove(host)

    def _load_hosts(self, names: Sequence[str]) -> list[Host]:
        hosts = self.spilled_hosts.take(names)
        for host in hosts:
            self.hosts[host.name] = host
            self.origins.update((origin.name, origin) for origin in host.origins)
            self._apply_overrides_to(host)
        return hosts


def _must_stay(origin: Origin) -> bool:
    """Whether others wait for the origin, or for its place in a lane, so that its host must not be spilled."""
    return origin.is_awaited or origin.is_preparing


def _refusal_of_assets(origin: Origin, *, has_long_rest: bool) -> Refusal | None:
    """A browser cannot wait for a later run, so its requests are refused where pages would stay waiting."""
    if refusal := origin.host.block or origin.refusal:
        return refusal
    if origin.give_up:
        return Refusal(Skip.HOST_UNAVAILABLE, origin.give_up.detail or origin.give_up.reason)
    return Refusal(Skip.HOST_UNAVAILABLE, "the host is having a long rest") if has_long_rest else None
