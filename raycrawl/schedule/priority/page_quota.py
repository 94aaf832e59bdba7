"""Divides `limits.max_pages` among the shards, so that the limit is exact and no page waits for a central counter.

Each shard has a cap, and gives out leases only within it. The driver collects a `PageQuota` from every shard, and
answers with new caps that move the unused pages to the shards that need them.

A shard may use its old cap until it hears of the new one. So pages that are taken from one shard are given to another
only in a later exchange, when the first has confirmed its lower cap. The caps in force never add up to more than the
limit.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple


class Need(IntEnum):
    """How urgently a shard could use more pages."""

    NONE = 0
    URLS_WAITING = 1
    HOST_READY = 2  # One of its hosts may be asked now.


class PageQuota(NamedTuple):
    """One shard's report on its share of the limit."""

    cap: int  # The shard has confirmed that it will use no more than this many pages.
    used: int  # This counts the pages that are fetched, and those that are out on a lease.
    need: Need


def next_caps(limit: int, quotas: Sequence[PageQuota]) -> list[int]:
    """The new cap of each shard, in order."""
    neediest_first = sorted(range(len(quotas)), key=lambda shard: -quotas[shard].need)
    receivers = [shard for shard in neediest_first if quotas[shard].need > Need.NONE] or neediest_first

    # The goal is that each shard keeps what it has used, and that the receivers share the rest equally.
    unused = max(limit - sum(quota.used for quota in quotas), 0)
    goals = [quota.used for quota in quotas]
    for place, shard in enumerate(receivers):
        equal_part, remainder = divmod(unused, len(receivers))
        goals[shard] += equal_part + 1 if place < remainder else equal_part

    # A cap is lowered to its goal at once, but is raised only with pages that no shard holds.
    free = max(limit - sum(quota.cap for quota in quotas), 0)
    caps = [min(goal, quota.cap) for goal, quota in zip(goals, quotas, strict=True)]
    for shard in receivers:
        added = min(goals[shard] - caps[shard], free)
        caps[shard] += added
        free -= added
    return caps
