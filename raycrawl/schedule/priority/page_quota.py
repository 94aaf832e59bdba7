"""Divides `limits.max_pages` among the shards, so that the limit is exact and no page waits for a central counter.

Each shard has a cap, and gives out leases only within it. The driver collects a `PageQuota` from every shard, and
answers with new caps that move the unused pages to the shards that need them.

A shard may use its old cap until it hears of the new one. So pages that are taken from one shard are given to another
only in a later exchange, when the first has confirmed its lower cap. The caps in force never add up to more than the
limit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass
class PagesToLoad:
    """What a shard that fetches while it loads must leave of its cap for the partitions that are still to come."""

    at_most: int = 0  # Their hosts already have at most this many pages, which count as used.
    loaded_share: float = 1.0  # This share of the shard's URLs is in the partitions that it has opened.
    restored: int = 0  # The hosts that it has restored had this many pages.
    _overcount: int = 0  # `at_most` has turned out too high by this much since the last `take_overcount`.

    def count_restored(self, pages: int) -> None:
        self.restored, self.at_most = self.restored + pages, max(self.at_most - pages, 0)

    def expect(self, at_most: int) -> int:
        """Take a new upper bound, and return by how much the old one was too high."""
        overcount = max(self.at_most - at_most, 0)
        self.at_most, self._overcount = at_most, self._overcount + overcount
        return overcount

    def take_overcount(self) -> int:
        """A cap from the driver rests on the shard's last report, so it may include pages that never existed."""
        overcount, self._overcount = self._overcount, 0
        return overcount

    def reserved(self, cap: float) -> float:
        """Their part of the new pages. Without it, a small limit would be spent on whichever hosts are loaded first."""
        if self.loaded_share == 1 or cap == math.inf:
            return 0
        return (1 - self.loaded_share) * max(cap - self.restored - self.at_most, 0)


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
