"""The driver's handle on the shard and dedup actors. It never waits for one, since its node may be frozen."""

import math
import secrets
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from raycrawl.cluster.workers.nodes import Nodes, on, result_or_loss
from raycrawl.cluster.workers.shard_actor import Shard
from raycrawl.engine.messages import ShardStatus
from raycrawl.errors import CrawlError
from raycrawl.schedule.partition import shard_count
from raycrawl.schedule.priority.coordinator import Coordinator
from raycrawl.schedule.priority.page_quota import PageQuota, next_caps
from raycrawl.store.files.folder import Run
from raycrawl.store.local.seen import SeenSet

_MAX_FAILED_STARTS = 10
_SHUN_SECONDS = 120.0  # Ray takes up to a minute to find that a node is gone
_ANSWER_WAIT = 0.5


@dataclass(eq=False)
class ShardHandle:
    """One life of a shard and its dedup actor."""

    index: int
    life: int
    node: str
    actor: Any
    dedup: Any
    cap: int  # the most of limits.max_pages that it may be using
    last_old_task: int = 0  # tasks up to this number knew an earlier life
    failed_starts: int = 0  # earlier lives in a row that never opened
    is_loading: bool = False
    status: ShardStatus | None = None
    last_open_status: ShardStatus | None = None  # of this life or an earlier one
    question: Any = None
    silence: float = 0.0
    death: str | None = None

    @property
    def is_open(self) -> bool:
        return self.status is not None and self.status.is_open

    @property
    def claim(self) -> PageQuota:
        if self.status and self.is_open:
            return self.status.claim._replace(cap=self.cap)
        return PageQuota(self.cap, self.cap, need=0)


class ShardPool:
    def __init__(self, run: Run, nodes: Nodes, home: str | None) -> None:
        self._run, self._nodes, self._home = run, nodes, home
        self._label = secrets.token_hex(3)  # names must be unique, and a Ray session may hold several crawls
        self._shunned: dict[str, float] = {}
        self._count = run.job.shards or shard_count(sum(nodes.cpus().values()), len(nodes.workers()))
        self.coordinator = Coordinator(run.job, self._count)
        self.slots: list[ShardHandle] = []
        for index in range(self._count):
            self.slots.append(self._start(index, life=1, cap=run.job.limits.max_pages or 0))

    @property
    def actors(self) -> list[Any]:
        return [slot.actor for slot in self.slots]

    def tell(self, method: str, *arguments: Any) -> list[Any]:
        return [getattr(actor, method).remote(*arguments) for actor in self.actors]

    def poll(self) -> list[ShardStatus]:
        """Ask each shard that owes no answer for its status, and return the answers that come soon."""
        limit = self._run.job.limits.max_pages
        caps = next_caps(limit or 0, [slot.claim for slot in self.slots])
        usages = [slot.status.usage if slot.status and slot.is_open else None for slot in self.slots]
        for slot, cap, allowance in zip(self.slots, caps, self.coordinator.allowances(usages), strict=True):
            if slot.question is None:
                cap = cap if slot.is_open else 0
                slot.cap = max(slot.cap, cap)
                last_clock = slot.status.clock if slot.status else -math.inf
                slot.question = slot.actor.status.remote(cap if limit else None, last_clock, allowance)
        asked = {slot.question: slot for slot in self.slots}
        answered = ray.wait(list(asked), num_returns=len(asked), timeout=_ANSWER_WAIT)[0]
        return [status for question in answered if (status := self._hear(asked[question]))]

    def age(self, seconds: float, patience: float) -> None:
        for slot in self.slots:
            if slot.question is not None and slot.status is not None:
                slot.silence += seconds
                if slot.silence > patience:
                    slot.death = f"it did not answer for {patience:.0f} s"

    def replace(self, old: ShardHandle, last_old_task: int) -> None:
        _kill(old)
        failed_starts = 0 if old.is_open else old.failed_starts + 1
        if failed_starts > _MAX_FAILED_STARTS:
            raise CrawlError(f"shard {old.index} keeps dying: {old.death}")
        if old.death:
            self._shunned[old.node] = time.monotonic() + _SHUN_SECONDS
        self._nodes.forget()
        new = self.slots[old.index] = self._start(old.index, old.life + 1, old.cap)
        new.last_old_task, new.failed_starts, new.last_open_status = last_old_task, failed_starts, old.last_open_status

    def flush(self, patience: float) -> None:
        """What a dead shard had decided is decided again, so only a failure to write matters."""
        flushes = [slot.actor.flush.remote() for slot in self.slots if slot.status and not slot.death]
        for flush in ray.wait(flushes, num_returns=len(flushes), timeout=patience)[0] if flushes else ():
            result_or_loss(flush)

    def kill(self) -> None:
        for slot in self.slots:
            _kill(slot)

    def _start(self, index: int, life: int, cap: int) -> ShardHandle:
        crowd = Counter(slot.node for slot in self.slots if slot.index != index)
        node = min(self._nodes.workers(), key=lambda n: (self._shunned.get(n, 0.0) > time.monotonic(), crowd[n]))
        # Without task events the dashboard lists the fetch tasks, and not every call.
        options: dict[str, Any] = {
            "num_cpus": 0,
            "scheduling_strategy": on(node),
            "enable_task_events": False,
        }
        name = f"{index}.{life}-{self._label}"
        dedup = ray.remote(SeenSet).options(name=f"dedup-{name}", **options).remote()
        shard = ray.remote(Shard).options(name=f"shard-{name}", **options)
        return ShardHandle(
            index, life, node, shard.remote(self._run, index, self._count, life, dedup, self._home), dedup, cap
        )

    def _hear(self, slot: ShardHandle) -> ShardStatus | None:
        answer, slot.question, slot.silence = result_or_loss(slot.question), None, 0.0
        if isinstance(answer, RayError):
            slot.death = str(answer).strip().splitlines()[-1]
            return None
        status: ShardStatus = answer
        slot.status = status
        if status.is_open:
            slot.cap, slot.last_open_status = status.claim.cap, status
        return status


def _kill(slot: ShardHandle) -> None:
    ray.kill(slot.actor)
    ray.kill(slot.dedup)
