"""A shard's hosts, and the bookkeeping that every change to one needs."""

import math
from collections import OrderedDict
from collections.abc import Iterable

from raycrawl.hours import Hours
from raycrawl.job import Job
from raycrawl.records import Decision, Skip, Target
from raycrawl.schedule.admission import refusal_of
from raycrawl.schedule.budgets import Budgets
from raycrawl.schedule.frontier import Frontier
from raycrawl.schedule.hosts import Host, Origin
from raycrawl.schedule.order import order_for
from raycrawl.schedule.queue import Shelf, UrlQueue
from raycrawl.schedule.scope import Refusal
from raycrawl.steering import Steering, with_parents
from raycrawl.web.urls import ascii_name, domain_of, host_of_origin, origin_of

MAX_IDLE_HOSTS = 20_000


class Roster:
    """Whoever changes a host calls `review` on it afterwards."""

    def __init__(self, job: Job, shelf: Shelf) -> None:
        self.job = job
        self.frontier = Frontier(job)
        self.budgets = Budgets()
        self.earlier_ranks: dict[str, float] = {}
        self.hosts: dict[str, Host] = {}
        self.origins: dict[str, Origin] = {}
        self.decisions: list[Decision] = []
        self.work = 0  # URLs and errands that this run still means to try, leased ones aside
        self.pages = 0
        self.steering = Steering()
        self.last_contact = -math.inf  # when a predecessor may have been talking to any host
        self._idle: OrderedDict[str, Host] = OrderedDict()
        self._pages_of_forgotten: dict[str, int] = {}
        self._order = order_for(job, self.earlier_ranks)
        self._shelf, self._shelve_at = shelf, job.store.urls_in_memory
        self._quiet_hours = {
            ascii_name(name.removeprefix("*")): Hours.parse(hours) for name, hours in job.politeness.quiet_hours.items()
        }
        self._unsteered = job

    def host(self, name: str) -> Host:
        self._idle.pop(name, None)  # until its review, so that it is not forgotten meanwhile
        if name not in self.hosts:
            host = Host(name, last_end=self.last_contact, pages=self._pages_of_forgotten.pop(name, 0))
            if self.job.has_budgets:
                host.domain = self.budgets.domain(domain_of(name))
            if self._quiet_hours:
                host.quiet_hours = next(filter(None, map(self._quiet_hours.get, [*with_parents(name), ""])), None)
            self._steer_host(host)
            self.hosts[name] = host
        return self.hosts[name]

    def origin(self, name: str) -> Origin:
        origin = self.origins.get(name)
        if origin is not None:
            self._idle.pop(origin.host.name, None)
        else:
            host = self.host(host_of_origin(name))
            origin = self.origins[name] = Origin(name, host, UrlQueue(name, self._order, self._shelf))
            host.origins.append(origin)
        return origin

    def recall(self, urls: Iterable[str]) -> None:
        """Bring those that are on the shelf into memory, since their ranks may be about to change."""
        for entry in self._shelf.take_urls(urls):
            self.origins[origin_of(entry[2].url)].queue.recall([entry])

    def shelve_tails(self) -> None:
        """Past `store.urls_in_memory`, the origins keep equal shares of half of it."""
        if self.work - len(self._shelf) <= self._shelve_at:
            return
        most, queues = self.job.store.urls_in_memory, [each.queue for each in self.origins.values() if each.queue]
        for queue in queues:
            queue.shelve(keep=max(most // 2 // len(queues), 1))
        self._shelve_at = max(most, 3 * (self.work - len(self._shelf)) // 2)

    def steer(self, steering: Steering) -> None:
        self.steering, self.job = steering, steering.applied_to(self._unsteered)
        self.frontier.politeness = self.job.politeness
        for host in self.hosts.values():
            self._steer_host(host)

    def _steer_host(self, host: Host) -> None:
        domain = self.steering.block_on(host.name)
        host.block = (Skip.BLOCKED, f"raycrawl control block {domain}") if domain else None
        host.own_delay = self.steering.delay_for(host.name)

    def review(self, host: Host, now: float) -> None:
        limit = self.job.limits.max_pages_per_host
        is_full = limit is not None and host.pages >= limit
        held_for = host.not_before - now
        work = 0
        for origin in host.origins:
            refusal = (Skip.MAX_PAGES_PER_HOST, f"limits.max_pages_per_host: {limit}") if is_full else origin.refusal
            if refusal := host.block or refusal:
                for target in origin.drain():
                    self.skip(target, refusal)
            elif held_for > self.job.politeness.max_wait:
                self.set_aside(origin, "retry_after", f"asked for {held_for:.0f} s of rest, over politeness.max_wait")
            work += origin.waiting + len(origin.errands)
        self.work += work - host.work
        host.work = work
        self.frontier.place(host)
        if work or host.leased:
            self._idle.pop(host.name, None)
        elif self.hosts.get(host.name) is host:
            self._give_up_on_traps(host)
            self._retire(host, now)

    def _give_up_on_traps(self, host: Host) -> None:
        """Held URLs wait until nothing is left that could redeem their pattern."""
        for origin in host.origins:
            if host.traps and origin.held and not origin.set_aside:
                for pattern, targets in origin.held.items():
                    refusal = Skip.TRAP, host.traps.verdict(pattern)
                    self.decisions += [refusal_of(target, refusal) for target in targets.values()]
                origin.held = {}

    def _retire(self, host: Host, now: float) -> None:
        """Past a limit, forget the host that has been idle longest. If it comes back, it starts at robots.txt."""
        self._idle[host.name] = host
        for _ in range(min(len(self._idle) - MAX_IDLE_HOSTS, 2)):
            name, oldest = self._idle.popitem(last=False)
            if any(origin.set_aside for origin in oldest.origins):
                continue  # it is kept, so that this run does not try it again
            if oldest.rested_at(self.job.politeness) > now:
                self._idle[name] = oldest
                continue
            del self.hosts[name]
            for origin in oldest.origins:
                del self.origins[origin.name]
            if self.job.limits.max_pages_per_host:
                self._pages_of_forgotten[name] = oldest.pages

    def count_pages(self, host: Host, pages: int) -> None:
        host.pages += pages
        self.pages += pages

    def skip(self, target: Target, refusal: Refusal) -> None:
        self.decisions.append(refusal_of(target, refusal))

    def set_aside(self, origin: Origin, reason: str, detail: str | None) -> None:
        """Leave an origin's URLs waiting for the next run."""
        if not origin.set_aside:
            origin.set_aside = True
            self.decisions.append(Decision("set_aside", origin.name + "/", reason, detail))
