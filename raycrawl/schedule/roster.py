"""A shard's hosts, and the bookkeeping that every change to one needs."""

import math

from raycrawl.job import Job
from raycrawl.records import Decision, Skip, Target
from raycrawl.schedule.frontier import Frontier
from raycrawl.schedule.hosts import Host, Origin
from raycrawl.schedule.order import order_for
from raycrawl.schedule.queue import UrlQueue
from raycrawl.schedule.scope import Refusal
from raycrawl.steering import Steering
from raycrawl.web.urls import host_of_origin


class Roster:
    """Whoever changes a host calls `review` on it afterwards."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.frontier = Frontier(job.politeness)
        self.hosts: dict[str, Host] = {}
        self.origins: dict[str, Origin] = {}
        self.decisions: list[Decision] = []
        self.work = 0  # URLs and errands that this run still means to try, leased ones aside
        self.pages = 0
        self.steering = Steering()
        self.last_contact = -math.inf  # when a predecessor may have been talking to any host
        self._order = order_for(job)
        self._unsteered = job

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            self.hosts[name] = Host(name, last_end=self.last_contact)
            self._steer_host(self.hosts[name])
        return self.hosts[name]

    def origin(self, name: str) -> Origin:
        origin = self.origins.get(name)
        if origin is None:
            host = self.host(host_of_origin(name))
            origin = self.origins[name] = Origin(name, host, UrlQueue(self._order))
            host.origins.append(origin)
        return origin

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

    def count_pages(self, host: Host, pages: int) -> None:
        host.pages += pages
        self.pages += pages

    def skip(self, target: Target, refusal: Refusal) -> None:
        self.decisions.append(Decision("skip", target.url, *refusal, target.depth, target.via))

    def set_aside(self, origin: Origin, reason: str, detail: str | None) -> None:
        """Leave an origin's URLs waiting for the next run."""
        if not origin.set_aside:
            origin.set_aside = True
            self.decisions.append(Decision("set_aside", origin.name + "/", reason, detail))
