"""The decisions that need figures from every shard.

Each shard sends its `ShardUsage` a few times a second, and gets a `ShardAllowance` back. A shard works under its latest
allowance in the meantime, so no request waits for this exchange. The coordinator decides:

- when a cycle of the domain budgets ends (see domain_budgets.py);
- whether a focused crawl has any URL on its topic left;
- how `fetch.bandwidth` and `limits.max_bytes` are divided among the shards;
- when `limits.max_bytes` or `limits.min_yield` ends the crawl.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from raycrawl.config.job import Job
from raycrawl.summaries import Ending

_NEARLY_USED_UP = 0.1  # A cycle ends when only this share of its requests is left.
# The budgets are scaled up so that a cycle is at least this share of the requests so far. Otherwise a crawl of a few
# large sites would spend its time waiting for the next cycle.
_LEAST_CYCLE_SHARE = 0.1
_LONG_CYCLE = 100_000  # A cycle with fewer requests than this is never ended for its length.
# `limits.min_yield` is judged over windows of this many pages, or of this share of the run if that is more.
_LEAST_YIELD_WINDOW, _YIELD_WINDOW_SHARE = 200, 0.05
# While a shard has bandwidth to spare, its weight is multiplied by the first figure, down to the second.
_WEIGHT_DECAY, _LEAST_WEIGHT = 0.8, 0.01


class Backlog(NamedTuple):
    """The work on those hosts of a shard that can be asked soon."""

    has_work: bool = False
    admitted: float = 0.0  # This many requests are within their domain budgets and can be made soon.
    budgets: float = 0.0  # This is the sum of the unscaled budgets of the domains that have work.
    is_over_budget: bool = False  # Some domain has work, but has used up its budget.


class ShardUsage(NamedTuple):
    """What one shard has used so far, and what it still wants to do."""

    cycle: int = 0  # The shard is in this cycle of the domain budgets.
    spent_in_cycle: int = 0  # This many requests were charged to domain budgets in that cycle.
    spent: int = 0  # This many were charged in all cycles together.
    backlog: Backlog = Backlog()
    on_topic: Backlog = Backlog()  # This counts only the hosts that have a URL on the topic of a focused crawl.
    on_topic_requests: int = 0
    domains_by_reputation: Mapping[int, int] = {}  # This gives the number of domains that have each reputation.
    bytes: int = 0
    bytes_reserved: float = 0.0
    wants_bandwidth: bool = False  # The shard has run out of bandwidth since its last report.
    pages_judged: int = 0  # This many pages count towards `limits.min_yield`.
    pages_with_new_content: int = 0  # This many of the judged pages had new content.


class ShardAllowance(NamedTuple):
    """What one shard may use. The last two fields are that shard's own, and the others are the same for all."""

    cycle: int  # This is the current cycle of the domain budgets.
    scale: float  # Every domain budget is multiplied by this in the current cycle.
    domains_by_reputation: Mapping[int, int]
    has_on_topic: bool  # Some shard may have a URL on the topic, so the other URLs are to be put off.
    on_topic_requests: int
    bandwidth: float  # This is in bytes a second.
    byte_cap: float  # The shard's spent and reserved bytes together may grow to this.


class Coordinator:
    """Turns the usage of all shards into an allowance for each. One coordinator serves a whole run.

    `ending` is None until `limits.max_bytes` or `limits.min_yield` is reached, and then names that limit. It is the
    caller that stops the crawl.
    """

    def __init__(self, job: Job, shards: int) -> None:
        self._job = job
        self._cycle, self._scale = 0, 1.0
        self._weights = [1.0] * shards
        self._judged_before_window = self._new_before_window = 0
        self._saw_on_topic = False
        self.ending: Ending | None = None

    def regroup(self, shards: int) -> None:
        self._weights = [1.0] * shards

    def allowances(self, usages: Sequence[ShardUsage | None]) -> list[ShardAllowance]:
        """An allowance for each shard, in order. The usage of a shard that is still being built is None."""
        known = [usage for usage in usages if usage]
        # Links may be on their way between shards, so two reports in a row must show none on the topic.
        sees_on_topic = len(known) < len(usages) or any(usage.on_topic.has_work for usage in known)
        has_on_topic = self._job.order == "focused" and (sees_on_topic or self._saw_on_topic)
        self._saw_on_topic = sees_on_topic
        # A cycle cannot end before every shard has heard that it began.
        if all(usage.cycle == self._cycle for usage in known):
            self._end_cycle_if_due(known, [each.on_topic if has_on_topic else each.backlog for each in known])
        self._apply_limits(known, has_all_shards=len(known) == len(usages))
        reputations: Counter[int] = Counter()
        for usage in known:
            reputations.update(usage.domains_by_reputation)
        totals, on_topic_requests = dict(reputations), sum(usage.on_topic_requests for usage in known)
        return [
            ShardAllowance(self._cycle, self._scale, totals, has_on_topic, on_topic_requests, bandwidth, byte_cap)
            for bandwidth, byte_cap in zip(self._bandwidths(usages), self._byte_caps(usages), strict=True)
        ]

    def _end_cycle_if_due(self, usages: list[ShardUsage], backlogs: list[Backlog]) -> None:
        """Begin the next cycle if some domain is waiting for it, and the current one is nearly used up."""
        if not any(backlog.is_over_budget for backlog in backlogs):
            return
        left = sum(backlog.admitted for backlog in backlogs)
        in_cycle, in_all = sum(s.spent_in_cycle for s in usages), sum(s.spent for s in usages)
        # New domains can arrive faster than they are crawled, so a cycle also ends once it has doubled the crawl.
        if left <= _NEARLY_USED_UP * (left + in_cycle) or in_cycle >= max(_LONG_CYCLE, in_all - in_cycle):
            self._cycle += 1
            self._scale = max(_LEAST_CYCLE_SHARE * in_all / sum(backlog.budgets for backlog in backlogs), 1.0)

    def _apply_limits(self, usages: list[ShardUsage], *, has_all_shards: bool) -> None:
        limits = self._job.limits
        if sum(usage.bytes for usage in usages) >= (limits.max_bytes or math.inf):
            self.ending = "max_bytes"
        pages_judged, pages_with_new_content = (
            sum(s.pages_judged for s in usages),
            sum(s.pages_with_new_content for s in usages),
        )
        judged_in_window, new_in_window = (
            pages_judged - self._judged_before_window,
            pages_with_new_content - self._new_before_window,
        )
        is_full = judged_in_window >= max(_LEAST_YIELD_WINDOW, _YIELD_WINDOW_SHARE * pages_judged)
        if has_all_shards and is_full and new_in_window < (limits.min_yield or 0) * judged_in_window:
            self.ending = "min_yield"
        # A shard that is rebuilt counts from zero again, so the window also starts again while a shard is missing.
        if is_full or not has_all_shards:
            self._judged_before_window, self._new_before_window = pages_judged, pages_with_new_content

    def _bandwidths(self, usages: Sequence[ShardUsage | None]) -> list[float]:
        """Divide the bandwidth by weight. A shard's weight decays until it runs short, and is then reset to 1."""
        self._weights = [
            1.0 if usage and usage.wants_bandwidth else max(weight * _WEIGHT_DECAY, _LEAST_WEIGHT)
            for usage, weight in zip(usages, self._weights, strict=True)
        ]
        unit = (self._job.fetch.bandwidth or math.inf) / sum(self._weights)
        return [unit * weight for weight in self._weights]

    def _byte_caps(self, usages: Sequence[ShardUsage | None]) -> list[float]:
        """Divide the bytes that are left equally. Nothing is given out while the usage of a shard is unknown."""
        used = [usage.bytes + usage.bytes_reserved if usage else 0 for usage in usages]
        if self._job.limits.max_bytes is None:
            return [math.inf] * len(used)
        share = (self._job.limits.max_bytes - sum(used)) / len(used) if all(usages) else 0
        return [own + share for own in used]
