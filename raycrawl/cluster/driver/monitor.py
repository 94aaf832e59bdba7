"""From the shards' statuses to the crawl's progress, and to Ray's metrics."""

import time
from collections import deque
from itertools import accumulate
from typing import NamedTuple

from ray.util.metrics import Counter, Gauge

from raycrawl.cluster.driver.shard_pool import ShardHandle
from raycrawl.engine.calls import LATENCY_BOUNDS, Counters
from raycrawl.engine.messages import ShardStatus
from raycrawl.records.outcomes import Outcome
from raycrawl.schedule.load import Load
from raycrawl.store.files.folder import Run
from raycrawl.summaries import Bottleneck, Progress, notable

_WINDOW = 5.0
_METRICS_GAP = 1.0


class _Moment(NamedTuple):
    at: float
    totals: Counters


class Monitor:
    def __init__(self, run: Run) -> None:
        self._metrics = _Metrics(run.folder.name)
        self._totals = Counters()
        self._moments = deque([_Moment(time.monotonic(), Counters())])
        self.cpus_wanted = 1

    def observe(
        self, slots: list[ShardHandle], news: list[ShardStatus], tasks: int, seconds: float, paused: bool
    ) -> Progress:
        for status in news:
            self._totals.add(status.tally)
        statuses = [slot.last_open_status for slot in slots if slot.last_open_status]
        rates = self._recent_rates()
        load = Load(
            tasks=tasks,
            queued=sum(status.queued for status in statuses),
            busy_share=rates["busy"] / (rates["alive"] or 1),
            storage_share=rates["storage"] / (rates["alive"] or 1),
            looking_up=rates["looking_up"],
            requesting=rates["requesting"],
            ready=sum(status.hosts_ready for status in statuses),
            active=sum(status.overview.active_hosts for status in statuses),
            possible_rate=sum(status.overview.possible_rate for status in statuses),
        )
        self.cpus_wanted = load.cpus_wanted()
        outage = next((status.outage for status in statuses if status.outage), None)
        limited_by: Bottleneck = load.bottleneck()
        if paused or not all(slot.is_open for slot in slots):
            limited_by = "pause" if paused else "recovery"
        elif outage:
            limited_by = "dns" if outage == "resolver" else "network"
        elif any(status.usage.wants_bandwidth for status in statuses):
            limited_by = "bandwidth"
        largest_seconds, largest = max((status.overview.largest_host for status in statuses), default=(0.0, ""))
        busiest, failing = notable([host for s in statuses for host in s.overview.notable_hosts])
        progress = Progress(
            seconds=seconds,
            pages=sum(status.pages for status in statuses),
            rate=rates["pages"],
            errors=int(self._totals["errors"]),
            waiting=sum(status.queued + status.on_lease for status in statuses),
            largest_host=largest or None,
            largest_host_seconds=largest_seconds,
            outage=outage,
            limited_by=limited_by,
            busiest=busiest,
            failing=failing,
        )
        self._metrics.record(progress, load, self._totals, slots)
        return progress

    def close(self) -> None:
        self._metrics.count(self._totals)

    def _recent_rates(self) -> Counters:
        now, stored_version, rates = time.monotonic(), Counters(), Counters()
        stored_version.add(self._totals)
        self._moments.append(_Moment(now, stored_version))
        while len(self._moments) > 2 and now - self._moments[0].at > _WINDOW:
            self._moments.popleft()
        then = self._moments[0]
        rates.add({key: (total - then.totals[key]) / max(now - then.at, 1.0) for key, total in stored_version.items()})
        return rates


class _Metrics:
    """Ray puts `ray_` before each name, and `_total` after a counter's. docs/operations.md lists them."""

    def __init__(self, crawl: str) -> None:
        def counter(name: str, description: str, *tags: str) -> Counter:
            metric = Counter(f"raycrawl_{name}", description, ("crawl", *tags))
            metric.set_default_tags({"crawl": crawl})
            return metric

        def gauge(name: str, description: str, *tags: str) -> Gauge:
            metric = Gauge(f"raycrawl_{name}", description, ("crawl", *tags))
            metric.set_default_tags({"crawl": crawl})
            return metric

        self._pages = counter("pages", "Pages fetched")
        self._requests = counter("requests", "Requests, by outcome", "outcome")
        # Ray's histogram takes one call for each request. These buckets are summed in the tasks.
        self._latency = counter("request_seconds_bucket", "Requests that took at most `le` seconds", "le")
        self._waits = counter("politeness_wait_seconds", "Time that hosts with work spent resting")
        self._frontier = gauge("frontier_urls", "URLs waiting", "shard")
        self._hosts = gauge("hosts", "Hosts with work, by what they are doing", "state")
        self._tasks = gauge("tasks", "Fetch tasks at work")
        self._counted = Counters()
        self._recorded_at = time.monotonic()

    def record(self, progress: Progress, load: Load, totals: Counters, slots: list[ShardHandle]) -> None:
        elapsed = time.monotonic() - self._recorded_at
        if elapsed < _METRICS_GAP:
            return
        self._recorded_at += elapsed
        self.count(totals)
        if load.resting and progress.limited_by != "pause":
            self._waits.inc(load.resting * elapsed)
        for slot in slots:
            if status := slot.last_open_status:
                self._frontier.set(status.queued + status.on_lease, {"shard": str(slot.index)})
        for state in ("resting", "ready", "looking_up", "requesting"):
            self._hosts.set(getattr(load, state), {"state": state})
        self._tasks.set(load.tasks)

    def count(self, totals: Counters) -> None:
        new = Counters()
        new.add({key: total - self._counted[key] for key, total in totals.items()})
        self._counted.add(new)
        amounts: list[tuple[Counter, float, dict[str, str]]] = [(self._pages, new["pages"], {})]
        amounts += [(self._requests, new[outcome], {"outcome": outcome.value}) for outcome in Outcome]
        for bound, requests in zip(LATENCY_BOUNDS, accumulate(new[bound] for bound in LATENCY_BOUNDS), strict=True):
            amounts.append((self._latency, requests, {"le": f"{bound:g}".replace("inf", "+Inf")}))
        for metric, amount, tags in amounts:
            if amount > 0:
                metric.inc(amount, tags)
