"""A shard's hosts, and the bookkeeping that every change to one needs."""

import math
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable

from raycrawl.config.commands import Overrides, with_parents
from raycrawl.config.job import Job
from raycrawl.config.quiet_hours import Hours
from raycrawl.records.decisions import Decision, SetAside
from raycrawl.records.outcomes import Skip
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.admission import refusal_of
from raycrawl.schedule.admission.scope import Refusal
from raycrawl.schedule.evidence.streaks import WallState
from raycrawl.schedule.hosts.frontier import Frontier
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.spilled_hosts import SpilledHosts
from raycrawl.schedule.priority.domain_budgets import DomainBudgets
from raycrawl.schedule.priority.order import order_for, revisits_first
from raycrawl.schedule.queues.spill_store import HostPlace, SpillStore
from raycrawl.schedule.queues.url_queue import UrlQueue
from raycrawl.web.urls import ascii_name, domain_of, host_of_origin, origin_of

_SHORT_TAIL = 16  # bringing it back costs little more than a note


class HostTable:
    """Whoever changes a host calls `review` on it afterwards. `hosts` and `origins` hold those in memory."""

    def __init__(self, job: Job, spill_store: SpillStore, *, is_recrawl: bool = False) -> None:
        self.job, self.is_recrawl = job, is_recrawl
        self.frontier = Frontier(job)
        self.budgets = DomainBudgets()
        self.earlier_ranks: dict[str, float] = {}
        self.hosts: dict[str, Host] = {}
        self.origins: dict[str, Origin] = {}
        self.decisions: list[Decision] = []
        self.work = 0  # URLs and errands that this run still means to try, leased ones aside
        self.pages = 0
        self.overrides = Overrides()
        self.last_contact = -math.inf  # when a predecessor may have been talking to any host
        self._idle: OrderedDict[str, Host] = OrderedDict()
        self.order = order_for(job, self.earlier_ranks)
        if is_recrawl:
            self.order = revisits_first(self.order)
        self._spill_store, self._shelve_at = spill_store, job.store.urls_in_memory
        self._notes = 0  # at most so many are in memory
        self.spilled_hosts, self._shelve_hosts_at = (
            SpilledHosts(spill_store, self.order, self.budgets),
            job.store.hosts_in_memory,
        )
        self._quiet_hours = {
            ascii_name(name.removeprefix("*")): Hours.parse(hours) for name, hours in job.politeness.quiet_hours.items()
        }
        self._unsteered = job
        self.when_idle: Callable[[Host, float], None] = lambda host, now: None  # it may find the host more work

    def host(self, name: str) -> Host:
        self._idle.pop(name, None)  # until its review, so that it stays in memory meanwhile
        if name not in self.hosts and not self._wake([name]):
            host = self.hosts[name] = Host(name, last_end=self.last_contact)
            if self.job.has_budgets:
                host.domain = self.budgets.domain(domain_of(name))
            if self._quiet_hours:
                host.quiet_hours = next(filter(None, map(self._quiet_hours.get, [*with_parents(name), ""])), None)
            self._steer_host(host)
        return self.hosts[name]

    def origin(self, name: str) -> Origin:
        if origin := self.origins.get(name):
            self._idle.pop(origin.host.name, None)
            return origin
        host = self.host(host_of_origin(name))
        if name not in self.origins:
            self.origins[name] = Origin(name, host, UrlQueue(name, self.order, self._spill_store))
            host.origins.append(self.origins[name])
        return self.origins[name]

    def load(self, urls: Collection[str], now: float, *, notes_will_do: bool = False) -> None:
        """Bring those that are on the shelf into memory, since their ranks may be about to change."""
        if not (self._spill_store or self.spilled_hosts):
            return
        names = list(map(origin_of, urls))
        woken = self._wake(sorted(map(host_of_origin, set(names).difference(self.origins))))
        queues = {name: origin.queue for name in dict.fromkeys(names) if (origin := self.origins.get(name))}
        for queue in queues.values():
            if not queue.is_indexed and not (notes_will_do and queue.spilled > _SHORT_TAIL):
                queue.load_all()
        if indexed := {name for name, queue in queues.items() if queue.is_indexed}:
            for entry in self._spill_store.take_urls(
                url for url, name in zip(urls, names, strict=True) if name in indexed
            ):
                queues[origin_of(entry[2].url)].load([entry])
        self._notes += len(names) * notes_will_do
        for host in woken:
            self.review(host, now, is_changed=False)

    def ready(self, now: float) -> int:
        """How many hosts could be leased now. The best of them is then in memory."""
        ready = self.frontier.ready(now)
        while (best := self.spilled_hosts.best()) and self.frontier.would_lead(best):
            self.review(self._wake([best[2]])[0], now, is_changed=False)
            ready = self.frontier.ready(now)
        return ready and ready + self.spilled_hosts.with_work

    def make_room(self, now: float) -> None:
        """The caller must hold on to no host that is not on lease."""
        self._shelve_hosts(now)
        self._shelve_tails()

    def _shelve_hosts(self, now: float) -> None:
        """Past `store.hosts_in_memory`, those whose turn is furthest off become dormant."""
        if len(self.hosts) - len(self._idle) <= self._shelve_hosts_at:
            return
        most = self.job.store.hosts_in_memory
        for host, place in self.frontier.last_in_line(len(self.hosts) - len(self._idle) - most * 9 // 10, now):
            if not any(origin.errands or origin.is_preparing for origin in host.origins):
                self._put_away(host, place)
        self.frontier.drop_void_entries()  # a host comes back with the same ticket
        self._shelve_hosts_at = max(most, (len(self.hosts) - len(self._idle)) * 11 // 10)

    def _put_away(self, host: Host, place: HostPlace) -> None:
        del self.hosts[host.name]
        for origin in host.origins:
            del self.origins[origin.name]
        self.spilled_hosts.put(host, place)
        self.frontier.remove(host)

    def _wake(self, names: Iterable[str]) -> list[Host]:
        hosts = self.spilled_hosts.take(names)
        for host in hosts:
            self.hosts[host.name] = host
            self.origins.update((origin.name, origin) for origin in host.origins)
            self._steer_host(host)
        return hosts

    def _shelve_tails(self) -> None:
        """Past `store.urls_in_memory`, the longest queues are cut to an equal share of half of it, a few at a time."""
        most = self.job.store.urls_in_memory
        if self._notes > most:
            self._notes = 0
            for origin in self.origins.values():
                origin.queue.spill_notes()
        if self._urls_in_memory <= self._shelve_at:
            return
        queues = [each.queue for each in self.origins.values() if each.queue]
        for queue in sorted(queues, key=lambda queue: -queue.in_memory):
            queue.spill(keep=max(most // 2 // len(queues), 1))
            if self._urls_in_memory <= 0.95 * most:
                break
        self._shelve_at = max(most, 21 * self._urls_in_memory // 20)

    @property
    def _urls_in_memory(self) -> int:
        return self.work - len(self._spill_store) - self.spilled_hosts.urls

    def apply_overrides(self, overrides: Overrides) -> None:
        self.overrides, self.job = overrides, overrides.applied_to(self._unsteered)
        self.frontier.politeness = self.job.politeness
        for host in self.hosts.values():
            self._steer_host(host)

    def _steer_host(self, host: Host) -> None:
        domain = self.overrides.block_on(host.name)
        host.block = (Skip.BLOCKED, f"raycrawl control block {domain}") if domain else None
        host.own_delay = self.overrides.delay_for(host.name)

    def review(self, host: Host, now: float, *, is_changed: bool = True) -> None:
        if self.hosts.get(host.name) is not host:
            return  # it has become dormant
        overflow = None if self.is_recrawl else self.overflow(host.pages)  # a full host still takes revisits
        held_for = host.not_before - now
        for origin in host.origins:
            if refusal := host.block or overflow or origin.refusal:
                self._refuse_all(origin, refusal)
            elif held_for > self.job.politeness.max_wait:
                self.set_aside(origin, "retry_after", f"asked for {held_for:.0f} s of rest, over politeness.max_wait")
        work = host.count_work()
        if not (work or host.leased or host.block or overflow):
            self.when_idle(host, now)
            work = host.count_work()
        self.work += work - host.work
        host.work = work
        self.frontier.place(host, is_changed=is_changed)
        if work or host.leased:
            self._idle.pop(host.name, None)
        else:
            self._retire(host)

    def overflow(self, pages: int) -> Refusal | None:
        """Why a host with so many pages may have no more."""
        limit = self.job.limits.max_pages_per_host
        return (Skip.MAX_PAGES_PER_HOST, f"limits.max_pages_per_host: {limit}") if limit and pages >= limit else None

    def _refuse_all(self, origin: Origin, refusal: Refusal) -> None:
        for request in origin.drain():
            self.skip(request, refusal)
        if any(probe.inspection and probe.inspection.wants_source for probe in origin.checks):
            origin.host.noise.abandon()
        origin.checks, origin.wall = [], WallState()

    def _retire(self, host: Host) -> None:
        """Past a limit, the host that has been idle longest becomes dormant."""
        self._idle[host.name] = host
        if len(self._idle) > self.job.store.hosts_in_memory:
            name, oldest = self._idle.popitem(last=False)
            self._put_away(oldest, (None, 0, name))

    def count_pages(self, host: Host, pages: int) -> None:
        host.pages += pages
        self.pages += pages

    def skip(self, request: Request, refusal: Refusal) -> None:
        self.decisions.append(refusal_of(request, refusal))

    def set_aside(self, origin: Origin, reason: str, detail: str | None) -> None:
        """Leave an origin's URLs waiting for the next run."""
        if not origin.set_aside:
            origin.set_aside = True
            self.decisions.append(SetAside(origin.name + "/", reason, detail))
