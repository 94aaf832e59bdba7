"""Turns the shards' statuses into the `Progress` that a user sees, and into Ray's metrics."""

import time
from collections import deque
from typing import NamedTuple

from raycrawl.cluster.driver.metrics import Metrics
from raycrawl.cluster.driver.shard_pool import ShardPool
from raycrawl.engine.calls import Counters
from raycrawl.engine.load import Load
from raycrawl.store.files.folder import Run
from raycrawl.summaries import Bottleneck, Progress, notable

_RATE_WINDOW = 5.0  # Rates are means over this many seconds.


class _Sample(NamedTuple):
    at: float
    totals: Counters


class Monitor:
    """Works out one run's progress at each poll. `cpus_wanted` is its latest advice to the autoscaler."""

    def __init__(self, run: Run) -> None:
        self._metrics = Metrics(run.folder.name)
        self._samples = deque([_Sample(time.monotonic(), Counters())])
        self.cpus_wanted = 1

    def observe(self, pool: ShardPool, tasks: int, seconds: float, paused: bool) -> Progress:
        shards, statuses = pool.handles, pool.last_statuses
        rates = self._recent_rates(pool.totals)
        load = Load(
            tasks=tasks,
            queued=sum(status.queued for status in statuses),
            pending=sum(status.pending.found + status.pending.backlog for status in statuses),
            busy_share=rates["busy"] / (rates["alive"] or 1),
            storage_share=rates["storage"] / (rates["alive"] or 1),
            looking_up=rates["looking_up"],
            requesting=rates["requesting"],
            ready=sum(status.hosts_ready for status in statuses),
            active=sum(status.overview.active_hosts for status in statuses),
            possible_rate=sum(status.overview.possible_rate for status in statuses),
        )
        wanted = (load._replace(possible_rate=0.0) if paused else load).cpus_wanted()
        # A shard that is loading does not know all its work yet.
        self.cpus_wanted = wanted if pool.are_loaded else max(wanted, self.cpus_wanted)
        outage = next((status.outage for status in statuses if status.outage), None)
        limited_by: Bottleneck = load.bottleneck()
        if paused:
            limited_by = "pause"
        elif not all(shard.is_open for shard in shards):
            limited_by = "recovery"
        elif outage:
            limited_by = "dns" if outage == "resolver" else "network"
        elif any(status.usage.wants_bandwidth for status in statuses):
            limited_by = "bandwidth"
        largest_seconds, largest = max((status.overview.largest_host for status in statuses), default=(0.0, ""))
        busiest, failing = notable([host for status in statuses for host in status.overview.notable_hosts])
        progress = Progress(
            seconds=seconds,
            pages=sum(status.pages for status in statuses),
            rate=rates["pages"],
            errors=int(pool.totals["errors"]),
            waiting=sum(status.queued + status.pages_in_progress for status in statuses),
            largest_host=largest or None,
            largest_host_seconds=largest_seconds,
            outage=outage,
            limited_by=limited_by,
            busiest=busiest,
            failing=failing,
        )
        self._metrics.record(progress, load, pool.totals, {shard.index: shard.last_open_status for shard in shards})
        return progress

    def close(self, pool: ShardPool) -> None:
        self._metrics.close(pool.totals)

    def _recent_rates(self, latest: Counters) -> Counters:
        now, totals, rates = time.monotonic(), Counters(), Counters()
        totals.add(latest)
        self._samples.append(_Sample(now, totals))
        while len(self._samples) > 2 and now - self._samples[0].at > _RATE_WINDOW:
            self._samples.popleft()
        then = self._samples[0]
        rates.add({key: (total - then.totals[key]) / max(now - then.at, 1.0) for key, total in totals.items()})
        return rates
