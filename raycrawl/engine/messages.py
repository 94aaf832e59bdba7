"""What the driver and a shard say to each other. What a fetch task and a shard say is in calls.py."""

from typing import NamedTuple

from raycrawl.config.commands import Overrides
from raycrawl.engine.calls import Counters
from raycrawl.schedule.hosts.overview import HostOverview
from raycrawl.schedule.priority.coordinator import ShardAllowance, ShardUsage
from raycrawl.schedule.priority.page_quota import PageQuota
from raycrawl.schedule.recrawl.pending_urls import PendingCounts


class ShardConfig(NamedTuple):
    """The settings that can change during a run. The driver sends them to every shard at the start and at each change.

    A task keeps the shards and the settings that it started with, so each change retires all tasks started so far.
    """

    lives: tuple[int, ...]  # This has a number for each shard, which grows whenever that shard is replaced.
    overrides: Overrides
    last_retired_task: int  # The tasks up to this number get no more leases, and are told to drain.
    longest_request: float  # A request that starts in an address turn keeps the address for at most this many seconds.


class StatusRequest(NamedTuple):
    """What the run loop tells a shard when it asks for its status."""

    page_cap: int | None  # This is the shard's new share of `limits.max_pages`. None leaves the share as it is.
    allowance: ShardAllowance | None  # This is what the coordinator grants. None leaves the last grant in force.
    last_clock: float  # This is `clock` of the shard's last status. The fencing lease is counted from it.


class ShardStatus(NamedTuple):
    """A shard's answer to a `StatusRequest`."""

    clock: float  # This is the time by the shard's own clock, which no other process can compare with its own.
    is_open: bool  # The shard has loaded enough from the output to give leases.
    is_loaded: bool  # It has loaded everything.
    is_idle: bool  # It is loaded, it has no work, and no task has said that it is busy.
    is_quiet: bool  # It is like an idle shard, except that pages may be waiting. No link check waits or can arrive.
    has_background_work: bool  # It has requests, such as link checks, that go on after `limits.max_pages`.
    activity: int  # This number grows whenever the shard is given anything that could be new work.
    pages: int
    pages_to_load: int  # This many of the pages, here and in the quota, are an upper bound for hosts still to load.
    page_quota: PageQuota
    queued: int  # This many requests are waiting and not on a lease.
    pages_in_progress: int  # This many pages are on a lease, or are still being processed in a task.
    hosts_ready: int
    counters: Counters  # These are the sums of what the tasks have counted since the last status.
    overview: HostOverview
    usage: ShardUsage
    outage: str | None
    pending: PendingCounts
    callers: dict[int, bool]  # For each task that has called since the last status, this says whether it is draining.
    storage_outage: str | None = None  # This says why the files of the shard, or of one of those tasks, are held up.
