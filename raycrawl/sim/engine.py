"""A simulated crawl: the virtual driver, with a model of some machines and of a web."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from raycrawl.config.job import Job
from raycrawl.engine.visit import Visit
from raycrawl.net.address_gates import with_margin
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.decisions import Decision
from raycrawl.records.fetches import Fetch
from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.failures import retries
from raycrawl.schedule.partition import shard_count, shard_of_host
from raycrawl.schedule.priority.pagerank_order import cash_by_pagerank, is_time_to_rerank
from raycrawl.sim.virtual_driver import Log, Response, TaskModel, VirtualDriver
from raycrawl.summaries import Ending

_CALL_SECONDS = 0.02
_LOOKUP_SECONDS = 0.02
_POLL_GAP = 0.2
_ADDRESS_TTL = 3600
_CONNECTIONS_PER_CPU = 2000


class Web(Protocol):
    """A web in which every name has an address."""

    def address(self, host: str) -> str: ...

    def fetch(self, request: Request, reader: ResponseReader) -> Fetch:
        """Return the fetch as it is after reading. Its result's `duration` is how long the response takes."""


class Machines(NamedTuple):
    """The cluster that is simulated."""

    nodes: int = 1
    cpus: int = 2  # Each node has this many.
    pages_per_cpu: float = 600.0  # One CPU reads this many responses a second.
    connections: int | None = None  # The whole cluster has this many. None gives each CPU as many as a real task has.

    @property
    def rate(self) -> float:
        return self.nodes * self.cpus * self.pages_per_cpu


class SimulatedRequest(NamedTuple):
    url: str
    address: str
    start: float
    end: float
    size: int
    is_page: bool  # The request was for a page, and got one.


class Simulation:
    """One crawl of a `Web` in virtual time, which begins at midnight UTC. After `run`, `request_log` has its requests.

    The shards, the run loop and the visits are the real code. The tasks' CPUs, the spacing of requests to an address
    and the time that calls take are models. `earlier_ranks` are the PageRank values that `pagerank.start` would give.
    """

    def __init__(
        self, job: Job, web: Web, seeds: Sequence[str], machines: Machines, earlier_ranks: Mapping[str, float] = {}
    ) -> None:
        self.request_log: list[SimulatedRequest] = []
        self.ending: Ending | None = None
        self.seconds = 0.0  # The last response had been read by this time.
        self._job, self._seeds = job, seeds
        self._log: Log | None = None
        self._link_graph = _LinkGraph()
        self._pages = self._pages_when_ranked = 0
        cpus, address_delay = machines.nodes * machines.cpus, job.politeness.address_delay
        model = TaskModel(
            connections=machines.connections or cpus * _CONNECTIONS_PER_CPU,
            call_seconds=_CALL_SECONDS,
            lookup_seconds=_LOOKUP_SECONDS,
            read_seconds=1 / machines.rate,
            address_gap=with_margin(address_delay) if address_delay else 0.0,
            poll_gap=_POLL_GAP,
        )
        shards = job.shards or shard_count(cpus, machines.nodes)
        self._driver = VirtualDriver(job, _WebNetwork(job, web), self, model, shards)
        self._driver.before_poll = self._rerank_if_due
        for shard in self._driver.shards:
            shard.restore_earlier_ranks(earlier_ranks.items(), 0.0)

    def run(self, log: Log | None = None) -> Ending:
        """Crawl to the end. `log` is told every row that a real crawl would write."""
        self._log = log
        self._driver.offer(Request(seed) for seed in self._seeds)
        ending = self._driver.run()
        assert ending is not None
        # A crawl that reaches a limit with nothing left is finished. In a real crawl the output shows that.
        self.ending = "finished" if self._driver.was_idle else ending
        return self.ending

    def delay_of(self, host: str) -> float:
        """Return the delay that the crawl kept for this host, which its robots.txt may have raised."""
        shards = self._driver.shards
        known = shards[shard_of_host(host, len(shards))].scheduler.host_table.hosts.get(host)
        return known.delay(self._job.politeness) if known else self._job.politeness.delay

    def fetched(self, fetch: Fetch, *, final: bool) -> None:
        """The driver calls this for each request, and `decided` for the shards' decisions."""
        request, result, start = fetch.request, fetch.result, fetch.started
        is_page = request.rules.is_page and retries.is_page(result)
        self.request_log.append(
            SimulatedRequest(request.url, fetch.ip or "", start, start + result.duration, result.size, is_page)
        )
        self.seconds = self._driver.now
        if is_page:
            self._pages += 1
        if final and self._job.order == "pagerank":
            self._link_graph.add(fetch)
        if self._log:
            self._log.fetched(fetch, final=final)

    def decided(self, decisions: Sequence[Decision], now: float) -> None:
        if self._log:
            self._log.decided(decisions, now)

    def _rerank_if_due(self) -> None:
        if self._link_graph and is_time_to_rerank(self._pages, self._pages_when_ranked):
            self._pages_when_ranked, cash = self._pages, self._link_graph.cash_by_url()
            for shard in self._driver.shards:
                shard.raise_cash(cash.items(), self._driver.now)


class _WebNetwork:
    """A `Web` as the virtual driver's network."""

    def __init__(self, job: Job, web: Web) -> None:
        self._web, self._reader = web, ResponseReader(job)

    def look_up(self, host: str, visit: Visit, now: float) -> Lookup:
        return Lookup(Outcome.OK, (self._web.address(host),), _ADDRESS_TTL, from_dns=True)

    def send(self, request: Request, visit: Visit, now: float) -> Response:
        fetch = self._web.fetch(request, self._reader)._replace(started=now, ip=visit.lease.address)
        return Response.already_read(fetch, fetch.result.duration)


class _LinkGraph:
    """The followed links of the pages so far. It stands in for the output, from which a real crawl reads them."""

    def __init__(self) -> None:
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._sources, self._targets = array("i"), array("i")

    def __bool__(self) -> bool:
        return bool(self._sources)

    def add(self, fetch: Fetch) -> None:
        for url in fetch.links.anchors:
            if url not in fetch.links.nofollow:
                self._sources.append(self._numbers[fetch.request.url])
                self._targets.append(self._numbers[url])

    def cash_by_url(self) -> dict[str, float]:
        sources, targets = np.array(self._sources, np.int32), np.array(self._targets, np.int32)
        return dict(zip(self._numbers, cash_by_pagerank(sources, targets, len(self._numbers)).tolist(), strict=True))
