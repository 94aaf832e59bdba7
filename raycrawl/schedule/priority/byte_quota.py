"""A shard's share of `fetch.bandwidth` and `limits.max_bytes`.

A response's size is not known before the request. So a lease reserves a generous guess, and its report puts the true
figure in its place. A guess that was too low leaves a debt, which is paid off before the next lease.
"""

import math

from raycrawl.config.job import Job

_BURST_SECONDS = 0.5
_LEAST_GUESS = 64 * 1024
_MEMORY = 0.9


class ByteQuota:
    def __init__(self, job: Job, shards: int) -> None:
        self.rate = (job.fetch.bandwidth or math.inf) / shards
        self.cap = math.inf if job.limits.max_bytes is None else 0.0  # on spent and reserved together
        self.spent = 0
        self.reserved = 0.0
        self.was_short = False  # of bandwidth
        self._mean_size = self._balance = 0.0
        self._balanced_at: float | None = None

    def guess(self, last_size: int) -> float:
        return max(last_size, self._mean_size, min(_LEAST_GUESS, self.rate * _BURST_SECONDS / 2))

    def room(self, now: float) -> float:
        """Bytes that may be reserved. While there is any, one request of any size may go."""
        self._refill(now)
        self.was_short |= self._balance <= 0
        return min(self._balance, self.cap - self.spent - self.reserved)

    def opens_at(self, now: float) -> float:
        if self.spent + self.reserved >= self.cap:
            return math.inf
        self._refill(now)
        return now if self._balance > 0 else now + (1 - self._balance) / self.rate

    def reserve(self, size: float) -> None:
        self.reserved += size
        self._balance -= size

    def settle(self, reserved: float, spent: int, count: int) -> None:
        self.reserved -= reserved
        self.spent += spent
        self._balance += reserved - spent
        if count:
            self._mean_size = _MEMORY * self._mean_size + (1 - _MEMORY) * spent / count

    def _refill(self, now: float) -> None:
        if self.rate == math.inf:
            self._balance = math.inf
            return
        earned = 1.0 if self._balanced_at is None else self.rate * (now - self._balanced_at)
        self._balance, self._balanced_at = min(self._balance + earned, self.rate * _BURST_SECONDS), now
