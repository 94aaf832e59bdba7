"""Dividing a recrawl's requests between revisits and new URLs. What one has no use for goes to the other.

Requests are *committed* once their URLs are queued. That is measured on the shards, so a retry is paid for, and a URL
that robots.txt refuses is refunded. Shards enforce a budget itself as they do `limits.max_pages`.
"""

import math
from collections.abc import Sequence

from raycrawl.schedule.recrawl.pending_urls import PendingCounts

_STAGES_WITH_RESERVE = 2
_BURST_SECONDS, _QUEUE_SECONDS, _LEAST_QUEUE = 1.0, 60.0, 10


class RoundBudget:
    """A round goes in stages, each planned from the output. New links come from revisits, so a reserve awaits them."""

    def __init__(self, budget: float, share: float, most_new: float = math.inf) -> None:
        self._budget, self._share, self._most_new = budget, share, most_new
        self._reserve: float | None = None
        self._stages = 0

    def new_urls(self, committed: int, pending: PendingCounts, *, is_idle: bool) -> int:
        """The backlog only gets what new links have left."""
        wanted = pending.found + pending.backlog * (is_idle and self._stages > 0 and self._budget < math.inf)
        reserve = self._reserved(committed)
        granted = int(max(min(wanted, reserve, self._budget - committed), 0))
        self._reserve = reserve - granted
        return granted

    def next_stage(self, committed: int) -> int:
        """How many revisits to plan, under a budget. Should a second stage not use it up, later ones aim higher."""
        left, self._stages = max(self._budget - committed, 0), self._stages + 1
        keeps_reserve = self._stages <= _STAGES_WITH_RESERVE
        self._reserve = min(self._reserved(committed), left if self._stages == 1 else int(self._share * left))
        self._reserve *= keeps_reserve
        return int(left - self._reserve) << max(self._stages - _STAGES_WITH_RESERVE - 1, 0)

    def run_out_of_revisits(self) -> None:
        self._reserve = self._budget * (self._share > 0)

    def _reserved(self, committed: int) -> float:
        if self._reserve is not None:
            return self._reserve
        if self._budget == math.inf:
            return self._most_new
        left = max(self._budget - committed, 1)
        return min(math.ceil(self._share * left), left - 1)


class RateBudget:
    """It lasts from round to round of a continuous recrawl."""

    def __init__(self, rate: float, share: float) -> None:
        self._rate, self._share = rate, share
        self._tokens, self._owed_to_new = 1.0, 0.0
        self._committed = 0
        self._filled_at: float | None = None

    def begin_round(self) -> None:
        self._committed = 0

    def grant(self, committed: int, queued: int, revisits: int, new: int, now: float) -> tuple[int, int]:
        """How many of the revisits and of the new URLs that are at hand may be queued now."""
        earned = 0.0 if self._filled_at is None else self._rate * (now - self._filled_at)
        self._tokens = min(self._tokens + earned - (committed - self._committed), 1 + self._rate * _BURST_SECONDS)
        self._filled_at, self._committed = now, committed
        # Or an outage would be followed by a rush.
        free = int(max(min(self._tokens, max(self._rate * _QUEUE_SECONDS, _LEAST_QUEUE) - queued), 0))
        owed = self._owed_to_new + self._share * free
        for_new = min(max(int(owed), free - revisits), new, free) if self._share else 0
        self._owed_to_new = min(max(owed - for_new, 0), 1)
        return min(free - for_new, revisits), for_new


def shared_out(total: int, stocks: Sequence[int], turn: int) -> list[int]:
    """In proportion to the stocks. The odd ones go round, from a place that moves with `turn`."""
    parts = [total * pending // max(sum(stocks), total, 1) for pending in stocks]
    takers = [i for i, pending in enumerate(stocks) if pending > parts[i]]
    for place in range(min(total - sum(parts), len(takers))):
        parts[takers[(turn + place) % len(takers)]] += 1
    return parts
