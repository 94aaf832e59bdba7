"""A crawl in virtual time. The shards' scheduling is the real code; this stands in for tasks, network and driver."""

import heapq
import math
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from raycrawl.config.job import Job
from raycrawl.net.address_gates import with_margin
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.decisions import Decision
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.leases import Lease, LeaseReport, Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.schedule.partition import deal, shard_count, shard_of_host, shard_of_origin, shard_of_url
from raycrawl.schedule.priority.coordinator import Coordinator, ShardUsage
from raycrawl.schedule.priority.page_quota import next_caps
from raycrawl.schedule.priority.pagerank_order import cash_by_pagerank, is_time_to_rerank
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.summaries import Ending
from raycrawl.web.urls import host_of_origin

_CALL = 0.02  # from a task's news to the shard's answer
_LOOKUP = 0.02
_TICK, _LONGEST_TICK = 0.2, 5.0
_MAX_LAG = 0.25
_CONNECTIONS_PER_CPU = 2000
_TASK = 1

_Process = Iterator[float]  # it yields the time at which it goes on


class Web(Protocol):
    def address(self, host: str) -> str: ...

    def fetch(self, request: Request, reader: ResponseReader) -> Fetch: ...


class Log(Protocol):
    """It is told what a real crawl would write."""

    def fetched(self, fetch: Fetch, *, final: bool) -> None: ...

    def decided(self, decisions: Sequence[Decision], now: float) -> None: ...


class Machines(NamedTuple):
    nodes: int = 1
    cpus: int = 2  # of each
    pages_per_cpu: float = 600.0  # a second
    connections: int | None = None  # in all

    @property
    def rate(self) -> float:
        return self.nodes * self.cpus * self.pages_per_cpu


class SimulatedRequest(NamedTuple):
    url: str
    address: str
    start: float
    end: float
    size: int
    is_page: bool


class Simulation:
    """Virtual time is also Unix time, so a crawl begins at midnight UTC."""

    def __init__(
        self, job: Job, web: Web, seeds: Sequence[str], machines: Machines, earlier_ranks: Mapping[str, float] = {}
    ) -> None:
        self._job, self._web, self._machines = job, web, machines
        shards = job.shards or shard_count(machines.nodes * machines.cpus, machines.nodes)
        self._shards = [Scheduler(job, SeenSet(), SqliteSpillStore(), shards) for _ in range(shards)]
        self._reader, self._links = ResponseReader(job), LinkBatch(job)
        self._events: list[tuple[float, int, _Process]] = []
        self._arrivals = count()
        self._reports: list[tuple[Scheduler, LeaseReport, float]] = []
        self._room = machines.connections or machines.nodes * machines.cpus * _CONNECTIONS_PER_CPU
        self._address_free_at: defaultdict[str, float] = defaultdict(float)
        self._cpu_free_at, self._exchange_at = 0.0, math.inf
        self._nodes: defaultdict[str, int] = defaultdict(count().__next__)
        self._edges, self._pages, self._pages_when_ranked = array("i"), 0, 0
        self.now = self._last_read = 0.0
        self.request_log: list[SimulatedRequest] = []
        self.ending: Ending | None = None
        self._log: Log | None = None
        for shard in self._shards:
            shard.host_table.earlier_ranks.update(earlier_ranks)
        for seed in seeds:
            self._shards[shard_of_url(seed, shards)].intake.offer([Request(seed)], 0.0)

    def run(self, log: Log | None = None) -> Ending:
        self._log = log
        self._start(self._drive(), 0.0)
        while self.ending is None:
            self.now, _, process = heapq.heappop(self._events)
            if (resume_at := next(process, None)) is not None:
                self._start(process, resume_at)
        self._log_decisions()
        return self.ending

    @property
    def seconds(self) -> float:
        """Until the last response had been read."""
        return self._last_read

    def delay_of(self, host: str) -> float:
        known = self._shards[shard_of_host(host, len(self._shards))].host_table.hosts.get(host)
        return known.delay(self._job.politeness) if known else self._job.politeness.delay

    def _start(self, process: _Process, at: float) -> None:
        heapq.heappush(self._events, (at, next(self._arrivals), process))

    def _drive(self) -> _Process:
        shards, limits, coordinator = self._shards, self._job.limits, Coordinator(self._job, len(self._shards))
        usages: Sequence[ShardUsage | None] = [None] * len(shards)
        claims = [shard.claim(0 if limits.max_pages else None, self.now) for shard in shards]
        gap, request_log = _TICK, 0
        while True:
            caps = next_caps(limits.max_pages or 0, claims)
            for shard, allowance in zip(shards, coordinator.allowances(usages), strict=True):
                shard.take_allowance(allowance, self.now)
            usages = [shard.usage(self.now) for shard in shards]
            claims = [s.claim(cap if limits.max_pages else None, self.now) for s, cap in zip(shards, caps, strict=True)]
            self._rerank()
            self._call_at(min(shard.next_wakeup(self.now) for shard in shards) if self._room else math.inf)
            if all(shard.is_idle(self.now) for shard in shards):
                self.ending = "finished"
            elif sum(shard.host_table.pages for shard in shards) >= (limits.max_pages or math.inf):
                self.ending = "max_pages"
            else:
                self.ending = "max_time" if self.now >= (limits.max_time or math.inf) else coordinator.ending
            # A long crawl needs no fine clock, and nothing changes in a lull.
            usual = min(max(_TICK, self.now / 1000), _LONGEST_TICK)
            gap = usual if len(self.request_log) > request_log else 1.3 * gap
            request_log = len(self.request_log)
            yield min(self.now + gap, limits.max_time or math.inf)

    def _call_at(self, at: float) -> None:
        if (at := max(at, self.now + _CALL)) < self._exchange_at:
            self._exchange_at = at
            self._start(self._exchange(at), at)

    def _exchange(self, at: float) -> _Process:
        if at == self._exchange_at:
            self._exchange_at = math.inf
            self._deliver()
            self._lease()
        yield from ()

    def _deliver(self) -> None:
        now, shards = self.now, self._shards
        parts = deal(*self._links.take(), len(shards))
        for shard, (found_urls, _) in zip(shards, parts, strict=True):
            self._links.confirm(found_urls, shard.intake.take_in(found_urls, now))
        for shard, report, last_end in self._reports:
            shard.settle(report._replace(idle=now - last_end), now)
        self._reports.clear()
        for shard, (_, scores) in zip(shards, parts, strict=True):
            shard.intake.credit(scores, now)
            shard.active_leases.confirm_written(_TASK, math.inf)
        self._log_decisions()
        while messages := [message for shard in shards for message in shard.take_messages()]:
            for message in messages:
                shards[shard_of_origin(message.origin, len(shards))].receive([message], now)

    def _log_decisions(self) -> None:
        for shard in self._shards:
            if (decisions := shard.take_decisions()) and self._log:
                self._log.decided(decisions, self.now)

    def _lease(self) -> None:
        if self._cpu_free_at - self.now > _MAX_LAG:
            return self._call_at(self._cpu_free_at - _MAX_LAG)
        turn = next(self._arrivals) % len(self._shards)
        share = -(-self._room // len(self._shards))
        for shard in self._shards[turn:] + self._shards[:turn]:
            for lease in shard.lease(_TASK, min(share, self._room), self.now):
                self._room -= 1
                self._start(self._visit(shard, lease), self.now)
        if self._room:
            self._call_at(min(shard.next_wakeup(self.now) for shard in self._shards))
        return None

    def _visit(self, shard: Scheduler, lease: Lease) -> _Process:
        politeness, address, lookup = self._job.politeness, lease.address or "", None
        due, ends, last_end = self.now + lease.wait, self.now + lease.duration, self.now
        results: list[Result] = []
        if not address:
            yield self.now + _LOOKUP
            lookup = Lookup(Outcome.OK, (self._web.address(host_of_origin(lease.origin)),), 3600, from_dns=True)
        for request in lease.requests:
            if due >= ends:
                break
            yield max(due, self.now)
            start = max(self.now, self._address_free_at[address])
            if start >= ends:
                yield max(ends, self.now)
                break
            self._address_free_at[address] = start + with_margin(politeness.address_delay) * bool(
                politeness.address_delay
            )
            fetch = self._web.fetch(request, self._reader)
            last_end = start + fetch.result.duration
            yield last_end
            self._cpu_free_at = max(self._cpu_free_at, self.now) + 1 / self._machines.rate
            yield self._cpu_free_at
            due = last_end + politeness.pause(lease.delay, fetch.result.duration)
            results.append(fetch.result)
            self._take_in(fetch, address, start)
            if retries.ends_lease(fetch.result):
                break
        self._reports.append((shard, LeaseReport(lease.id, tuple(results), lookup=lookup), last_end))
        self._room += 1
        self._call_at(self.now)

    def _take_in(self, fetch: Fetch, address: str, start: float) -> None:
        request, result = fetch.request, fetch.result
        is_page = request.kind == "page" and retries.is_page(result)
        self.request_log.append(
            SimulatedRequest(request.url, address, start, start + result.duration, result.size, is_page)
        )
        self._pages, self._last_read = self._pages + is_page, self.now
        is_final = retries.is_final(request, result, self._job.fetch.retries)
        if self._log:
            self._log.fetched(fetch._replace(started=start, ip=address), final=is_final)
        if not is_final:
            return
        self._links.add(fetch)
        if len(self._shards) > 1 or self._room:
            self._call_at(self.now)
        for url in fetch.links.anchors if self._job.order == "pagerank" else ():
            if url not in fetch.links.nofollow:
                self._edges.extend((self._nodes[request.url], self._nodes[url]))

    def _rerank(self) -> None:
        if self._edges and is_time_to_rerank(self._pages, self._pages_when_ranked):
            self._pages_when_ranked, edges = self._pages, np.array(self._edges, np.int32)
            cash = cash_by_pagerank(edges[::2], edges[1::2], len(self._nodes))
            cash_by_url = dict(zip(self._nodes, cash.tolist(), strict=True))
            for shard in self._shards:
                shard.intake.raise_cash(cash_by_url, self.now)
