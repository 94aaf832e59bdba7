"""The driver's record of one shard actor."""

from dataclasses import dataclass
from typing import Any

import ray

from raycrawl.engine.messages import ShardStatus


@dataclass(eq=False)
class ShardHandle:
    """One life of a shard and of its dedup actor. A replacement gets a new handle."""

    index: int
    life: int
    node: str
    actor: Any
    dedup: Any
    last_old_task: int = 0  # The tasks up to this number were started with an earlier life of the shard.
    failed_starts: int = 0  # This many earlier lives in a row died before they were loaded.
    loading_has_begun: bool = False
    status: ShardStatus | None = None
    last_open_status: ShardStatus | None = None  # This may come from an earlier life.
    pending_status: Any = None  # This is the Ray call for a status, until it has been answered.
    silence: float = 0.0  # That call has had no answer for this many seconds.
    answers: int = 0  # It has given this many statuses since the tasks were last retired.
    cause_of_death: str | None = None

    @property
    def is_open(self) -> bool:
        return self.status is not None and self.status.is_open

    @property
    def is_loaded(self) -> bool:
        return self.status is not None and self.status.is_loaded

    def kill(self) -> None:
        ray.kill(self.actor)
        ray.kill(self.dedup)
