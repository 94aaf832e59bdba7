"""Divides a recrawl's requests between revisits and new URLs. What one of them cannot use goes to the other.

`RoundBudget` serves a single round, and `RateBudget` serves a continuous recrawl. In both, `share` is the job's
`recrawl.discovery`, which is the share of the requests that new URLs may have.

A request is *committed* once its URL is queued. The caller reads that count from the shards, and does not add up what
it has granted. So a retry is paid for, and a URL that robots.txt refuses is refunded. These classes only decide what to
queue. The shards enforce the recrawl budget itself, in the same way as `limits.max_pages`.
"""

import math
from collections.abc import Sequence

from raycrawl.schedule.recrawl.pending_urls import PendingCounts

_STAGES_WITH_RESERVE = 2
_BURST_SECONDS = 1.0  # A continuous recrawl saves up unused requests for at most this long.
# It queues at most the requests of this many seconds, but may always queue this many requests.
_QUEUE_SECONDS, _LEAST_QUEUE = 60.0, 10


class RoundBudget:
    """Spends the recrawl budget of one round, which may be infinite.

    A round goes in stages, and each stage is planned from the output of those before it. New links are found only by
    revisits, so the first stages hold back a reserve for them. Later stages spend what is left on revisits. With an
    infinite budget, at most `most_new` new URLs are granted.
    """

    def __init__(self, budget: float, share: float, most_new: float = math.inf) -> None:
        self._budget, self._share, self._most_new = budget, share, most_new
        self._reserve: float | None = None  # This is set at first use, from what is left of the budget by then.
        self._stages = 0

    def new_urls(self, committed: int, pending: PendingCounts, *, is_idle: bool) -> int:
        """How many pending URLs may be queued now. The backlog gets only what newly found URLs leave over."""
        wanted = pending.found
        if is_idle and self._stages > 0 and self._budget < math.inf:
            wanted += pending.backlog
        reserve = self._reserved(committed)
        granted = int(max(min(wanted, reserve, self._budget - committed), 0))
        self._reserve = reserve - granted
        return granted

    def next_stage(self, committed: int) -> int:
        """Begin a stage, and return how many revisits to plan for it. The budget must be finite."""
        self._stages += 1
        left = max(self._budget - committed, 0)
        if self._stages <= _STAGES_WITH_RESERVE:
            self._reserve = min(self._reserved(committed), left if self._stages == 1 else int(self._share * left))
            return int(left - self._reserve)
        # A planned revisit may be refused, and then costs nothing. So each further stage plans twice as generously.
        self._reserve = 0
        return int(left) << (self._stages - _STAGES_WITH_RESERVE - 1)

    def run_out_of_revisits(self) -> None:
        """Note that no page is left to revisit, so new URLs may have the rest, unless the job wants none."""
        self._reserve = self._budget if self._share > 0 else 0

    def _reserved(self, committed: int) -> float:
        """The requests that are held back for new URLs. The first reserve leaves at least one for a revisit."""
        if self._reserve is not None:
            return self._reserve
        if self._budget == math.inf:
            return self._most_new
        left = max(self._budget - committed, 1)
        return min(math.ceil(self._share * left), left - 1)


class RateBudget:
    """A token bucket that paces a continuous recrawl, and splits its requests between revisits and new URLs.

    `rate` is in requests a second. One bucket serves all rounds, so a new round does not begin with a burst.
    """

    def __init__(self, rate: float, share: float) -> None:
        self._rate, self._share = rate, share
        self._tokens = 1.0
        self._owed_to_new = 0.0  # This carries the fraction of a request that new URLs are owed to the next grant.
        self._committed = 0
        self._filled_at: float | None = None

    def begin_round(self) -> None:
        """Note that the shards count their committed requests from zero again."""
        self._committed = 0

    def grant(self, committed: int, queued: int, revisits: int, new: int, now: float) -> tuple[int, int]:
        """Of so many available `revisits` and `new` URLs, how many of each may be queued now."""
        earned = 0.0 if self._filled_at is None else self._rate * (now - self._filled_at)
        self._tokens = min(self._tokens + earned - (committed - self._committed), 1 + self._rate * _BURST_SECONDS)
        self._filled_at, self._committed = now, committed
        # Cap the queue, so that requests saved up during an outage are not all sent when it ends.
        free = int(max(min(self._tokens, max(self._rate * _QUEUE_SECONDS, _LEAST_QUEUE) - queued), 0))
        owed = self._owed_to_new + self._share * free
        for_new = min(max(int(owed), free - revisits), new, free) if self._share else 0
        self._owed_to_new = min(max(owed - for_new, 0), 1)
        return min(free - for_new, revisits), for_new


def divide_among_shards(total: int, available: Sequence[int], turn: int) -> list[int]:
    """Divide `total` in proportion to the URLs that each shard has available. No shard gets more than it has.

    The remainder is handed out one at a time, from a place that moves with `turn`, so that no shard is always last.
    """
    parts = [total * count // max(sum(available), total, 1) for count in available]
    with_more = [shard for shard, count in enumerate(available) if count > parts[shard]]
    for place in range(min(total - sum(parts), len(with_more))):
        parts[with_more[(turn + place) % len(with_more)]] += 1
    return parts
