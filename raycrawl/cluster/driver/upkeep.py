"""Keeping the checkpoint up to date and the small files few, in the background of a run."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial

from raycrawl.cluster.batch.background import Background, Cancellation
from raycrawl.cluster.batch.checkpointer import Checkpointer
from raycrawl.cluster.driver.shard_pool import ShardPool
from raycrawl.config.job import Job

# Two turns are this many times `store.flush_interval` apart, but no more than _LONGEST_GAP seconds. The gap is short
# because, after a kill, the files that came since the last turn are read before the first request.
_FLUSHES_IN_A_GAP = 3
_LONGEST_GAP = 30.0


class Upkeep:
    """Gives the `Checkpointer` a turn on a thread now and then.

    A run's first turn comes at once, so the last run's files are read while its leases run out.
    """

    def __init__(
        self, job: Job, checkpointer: Checkpointer, shards: ShardPool, is_claim_held: Callable[[], bool]
    ) -> None:
        self._checkpointer, self._shards, self._is_claim_held = checkpointer, shards, is_claim_held
        self._work: Future[None] | None = None
        self._gap = min(_FLUSHES_IN_A_GAP * job.store.flush_interval, _LONGEST_GAP)
        self._due_at = 0.0

    def start_if_due(self, background: Background) -> None:
        if time.monotonic() >= self._due_at and (self._work is None or self._work.done()):
            self._work = background.start("upkeep", self._take_turn)

    def _take_turn(self, cancellation: Cancellation) -> None:
        self._checkpointer.catch_up(cancellation)
        # This deletes files that a loading shard may read, so it gives way when a shard has to be loaded.
        while_loaded = Cancellation(partial(self._must_give_way, cancellation))
        with suppress(CancelledError):
            self._checkpointer.tidy(self._shards.actors, while_loaded)
        self._due_at = time.monotonic() + self._gap

    def _must_give_way(self, cancellation: Cancellation) -> bool:
        return cancellation.is_cancelled() or not (self._shards.are_loaded and self._is_claim_held())
