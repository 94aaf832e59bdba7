"""What only the whole crawl can tell: when a round of budgets ends, who gets the bandwidth, and when to stop.

Each shard sends its Standing a few times a second, and gets an Outlook back. No page waits for that exchange.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.summaries import Ending

_NEARLY_USED_UP = 0.1
_LEAST_ROUND_SHARE = 0.1  # of the requests so far, or a few large sites would spend their time waiting for rounds
_LONG_ROUND = 100_000
_LEAST_YIELD_WINDOW, _YIELD_WINDOW_SHARE = 200, 0.05
_FADING, _LEAST_WEIGHT = 0.8, 0.01


class Backlog(NamedTuple):
    """Of the hosts that can be asked soon."""

    has_work: bool = False
    admitted: float = 0.0  # requests that are within budget, and can be made soon
    budgets: float = 0.0  # the sum for their domains
    is_over_budget: bool = False


class ShardUsage(NamedTuple):
    round: int = 0
    spent_in_round: int = 0
    spent: int = 0
    backlog: Backlog = Backlog()
    on_topic: Backlog = Backlog()
    on_topic_requests: int = 0
    domains_by_reputation: Mapping[int, int] = {}
    bytes: int = 0
    bytes_reserved: float = 0.0
    wants_bandwidth: bool = False
    judged: int = 0  # pages, and those of them that had new content
    fruitful: int = 0


class ShardAllowance(NamedTuple):
    round: int
    scale: float  # of all budgets in this round
    domains_by_reputation: Mapping[int, int]
    has_on_topic: bool
    on_topic_requests: int
    bandwidth: float
    byte_cap: float


class Coordinator:
    def __init__(self, job: Job, shards: int) -> None:
        self._job = job
        self._round, self._scale = 0, 1.0
        self._weights = [1.0] * shards
        self._judged = self._fruitful = 0  # when the last window closed
        self._saw_on_topic = False
        self.ending: Ending | None = None

    def allowances(self, usages: Sequence[ShardUsage | None]) -> list[ShardAllowance]:
        """A shard that is being built has no standing."""
        known = [usage for usage in usages if usage]
        # Links may be on their way between shards, so it takes two looks to be sure that none is on the topic.
        sees_on_topic = len(known) < len(usages) or any(usage.on_topic.has_work for usage in known)
        has_on_topic = self._job.order == "focused" and (sees_on_topic or self._saw_on_topic)
        self._saw_on_topic = sees_on_topic
        if all(usage.round == self._round for usage in known):
            self._turn_round(known, [each.on_topic if has_on_topic else each.backlog for each in known])
        self._apply_limits(known, is_whole=len(known) == len(usages))
        reputations: Counter[int] = Counter()
        for usage in known:
            reputations.update(usage.domains_by_reputation)
        shared = self._round, self._scale, dict(reputations), has_on_topic, sum(s.on_topic_requests for s in known)
        return [ShardAllowance(*shared, *own) for own in zip(self._rates(usages), self._byte_caps(usages), strict=True)]

    def _turn_round(self, usages: list[ShardUsage], backlogs: list[Backlog]) -> None:
        if not any(backlog.is_over_budget for backlog in backlogs):
            return
        left = sum(backlog.admitted for backlog in backlogs)
        in_round, in_all = sum(s.spent_in_round for s in usages), sum(s.spent for s in usages)
        # New domains can arrive faster than they are crawled, so a round also ends once it has doubled the crawl.
        if left <= _NEARLY_USED_UP * (left + in_round) or in_round >= max(_LONG_ROUND, in_all - in_round):
            self._round += 1
            self._scale = max(_LEAST_ROUND_SHARE * in_all / sum(backlog.budgets for backlog in backlogs), 1.0)

    def _apply_limits(self, usages: list[ShardUsage], *, is_whole: bool) -> None:
        limits = self._job.limits
        if sum(usage.bytes for usage in usages) >= (limits.max_bytes or math.inf):
            self.ending = "max_bytes"
        judged, fruitful = sum(s.judged for s in usages), sum(s.fruitful for s in usages)
        is_full = judged - self._judged >= max(_LEAST_YIELD_WINDOW, _YIELD_WINDOW_SHARE * judged)
        if is_whole and is_full and fruitful - self._fruitful < (limits.min_yield or 0) * (judged - self._judged):
            self.ending = "min_yield"
        if is_full or not is_whole:
            self._judged, self._fruitful = judged, fruitful

    def _rates(self, usages: Sequence[ShardUsage | None]) -> list[float]:
        """A shard's share fades until it runs short."""
        self._weights = [
            1.0 if usage and usage.wants_bandwidth else max(weight * _FADING, _LEAST_WEIGHT)
            for usage, weight in zip(usages, self._weights, strict=True)
        ]
        unit = (self._job.fetch.bandwidth or math.inf) / sum(self._weights)
        return [unit * weight for weight in self._weights]

    def _byte_caps(self, usages: Sequence[ShardUsage | None]) -> list[float]:
        used = [usage.bytes + usage.bytes_reserved if usage else 0 for usage in usages]
        if self._job.limits.max_bytes is None:
            return [math.inf] * len(used)
        share = (self._job.limits.max_bytes - sum(used)) / len(used) if all(usages) else 0
        return [own + share for own in used]
