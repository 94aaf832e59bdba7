"""A shard's share of `fetch.bandwidth` and `limits.max_bytes`.

The size of a response is not known before the request is made. So a lease reserves a generous estimate, and its report
replaces the estimate with the true size. An estimate that was too low leaves a debt, which must be paid off before the
next lease is given out.
"""

import math

from raycrawl.config.job import Job

_BURST_SECONDS = 0.5  # Unused bandwidth is saved up for at most this long.
_LEAST_ESTIMATE = 64 * 1024
_SMOOTHING = 0.9  # The running mean of response sizes gives this weight to its old value.


class ByteQuota:
    """A token bucket of bytes that fills at `rate` bytes a second, with a `cap` on the total.

    The coordinator sets `rate` and `cap` through the shard's allowance. Every `reserve` must be followed by one
    `settle`.
    """

    def __init__(self, job: Job, shards: int) -> None:
        self.rate = (job.fetch.bandwidth or math.inf) / shards
        # The cap applies to spent and reserved bytes together. It is 0 until the coordinator has granted a share.
        self.cap = math.inf if job.limits.max_bytes is None else 0.0
        self.spent = 0
        self.reserved = 0.0
        self.ran_out_of_bandwidth = False  # The bucket has been found empty since the shard last reported its usage.
        self._mean_size = self._balance = 0.0
        self._balanced_at: float | None = None

    def estimate_size(self, last_size: int) -> float:
        """The bytes to reserve for one request to a host whose last response had `last_size` bytes."""
        return max(last_size, self._mean_size, min(_LEAST_ESTIMATE, self.rate * _BURST_SECONDS / 2))

    def room(self, now: float) -> float:
        """The bytes that may be reserved now. While this is above 0, one request of any size may be made."""
        self._refill(now)
        self.ran_out_of_bandwidth |= self._balance <= 0
        return min(self._balance, self.cap - self.spent - self.reserved)

    def opens_at(self, now: float) -> float:
        """The time from which there is room. It is infinite while the cap is used up."""
        if self.spent + self.reserved >= self.cap:
            return math.inf
        self._refill(now)
        return now if self._balance > 0 else now + (1 - self._balance) / self.rate

    def reserve(self, size: float) -> None:
        self.reserved += size
        self._balance -= size

    def settle(self, reserved: float, spent: int, count: int) -> None:
        """Replace a reservation with the bytes that were really `spent` on `count` responses."""
        self.reserved -= reserved
        self.spent += spent
        self._balance += reserved - spent
        if count:
            self._mean_size = _SMOOTHING * self._mean_size + (1 - _SMOOTHING) * spent / count

    def _refill(self, now: float) -> None:
        if self.rate == math.inf:
            self._balance = math.inf
            return
        # The bucket starts with one byte, which is enough to let the first request go.
        earned = 1.0 if self._balanced_at is None else self.rate * (now - self._balanced_at)
        self._balance, self._balanced_at = min(self._balance + earned, self.rate * _BURST_SECONDS), now
