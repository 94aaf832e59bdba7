"""The metrics that the driver exports through Ray. docs/operations.md lists them."""

import time
from collections.abc import Mapping
from itertools import accumulate

from ray.util.metrics import Counter, Gauge

from raycrawl.engine.calls import LATENCY_BOUNDS, Counters
from raycrawl.engine.load import Load
from raycrawl.engine.messages import ShardStatus
from raycrawl.records.outcomes import Outcome
from raycrawl.summaries import Progress

_METRICS_GAP = 1.0
_HOST_STATES = ("resting", "ready", "looking_up", "requesting")


class Metrics:
    """One run's metrics. Ray puts `ray_` before each name, and `_total` after a counter's."""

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
        # Ray's own histogram would need one call for each request, so the tasks sum these buckets themselves.
        self._latency = counter("request_seconds_bucket", "Requests that took at most `le` seconds", "le")
        self._waits = counter("politeness_wait_seconds", "Time that hosts with work spent resting")
        self._frontier = gauge("frontier_urls", "URLs waiting", "shard")
        self._hosts = gauge("hosts", "Hosts with work, by what they are doing", "state")
        self._tasks = gauge("tasks", "Fetch tasks at work")
        self._counted = Counters()
        self._shards_shown: set[int] = set()
        self._recorded_at = time.monotonic()

    def record(
        self, progress: Progress, load: Load, totals: Counters, statuses: Mapping[int, ShardStatus | None]
    ) -> None:
        """`statuses` has the last status of each present shard, by its number, or None if it has yet to open."""
        elapsed = time.monotonic() - self._recorded_at
        if elapsed < _METRICS_GAP:
            return
        self._recorded_at += elapsed
        self._count(totals)
        if load.resting and progress.limited_by != "pause":
            self._waits.inc(load.resting * elapsed)
        self._show_frontier(
            {shard: status.queued + status.pages_in_progress for shard, status in statuses.items() if status}
        )
        for state in _HOST_STATES:
            self._hosts.set(getattr(load, state), {"state": state})
        self._tasks.set(load.tasks)

    def close(self, totals: Counters) -> None:
        """Count what is left, and set the gauges to zero, since the process may outlive the run."""
        self._count(totals)
        self._show_frontier({})
        for state in _HOST_STATES:
            self._hosts.set(0, {"state": state})
        self._tasks.set(0)

    def _show_frontier(self, waiting: Mapping[int, int]) -> None:
        # Ray cannot delete a series, so that of a shard that is gone is set to zero.
        for shard in self._shards_shown.union(waiting):
            self._frontier.set(waiting.get(shard, 0), {"shard": str(shard)})
        self._shards_shown = set(waiting)

    def _count(self, totals: Counters) -> None:
        """Add to the counters whatever the totals have gained since the last call."""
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
