"""What tasks, shards and the driver say to each other."""

from typing import Any, NamedTuple

from raycrawl.config.commands import Overrides
from raycrawl.engine.calls import Counters
from raycrawl.schedule.hosts.overview import HostOverview
from raycrawl.schedule.priority.coordinator import ShardUsage
from raycrawl.schedule.priority.page_quota import PageQuota
from raycrawl.schedule.recrawl.pending_urls import PendingCounts


class ShardConfig(NamedTuple):
    """A task keeps the shards and settings that it started with, so every change retires the tasks up to then."""

    peers: list[Any]
    overrides: Overrides
    last_retired_task: int


class ShardStatus(NamedTuple):
    clock: float  # the shard's own
    is_open: bool
    is_idle: bool
    activity: int  # grows whenever anything arrives
    pages: int
    claim: PageQuota
    queued: int
    on_lease: int
    hosts_ready: int
    tally: Counters
    overview: HostOverview
    usage: ShardUsage
    outage: str | None
    pending: PendingCounts
    callers: dict[int, bool]  # the tasks heard from since the last status, and whether each is draining
