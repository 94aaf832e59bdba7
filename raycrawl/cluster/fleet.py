"""The fetch tasks of a run: one for each CPU of the cluster, each followed by another as it drains."""

import time
from collections import Counter
from itertools import count
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raycrawl.cluster import fetch_task
from raycrawl.cluster.shards import Shards
from raycrawl.errors import CrawlError
from raycrawl.store.folder import Run

# Less than half, so that a task and the draining one before it fit on one CPU with room to spare.
_TASK_CPUS = 0.4
_NODE_SURVEY_GAP = 2.0
# Most tasks drain at once. Waiting for that lets the next one reuse the process, with its imports done.
_HANDOVER_WAIT = 0.5
_MAX_LOSSES_IN_A_ROW = 20


class _Task(NamedTuple):
    number: int
    node: str


def cpus_by_node() -> dict[str, int]:
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in nodes if node["Alive"]}


class Fleet:
    def __init__(self, run: Run, shards: Shards, home: str | None) -> None:
        self._run, self._shards, self._home = run, shards, home
        # Ray must not retry a task: only a shard may decide that a request is made again.
        self._function = ray.remote(num_cpus=_TASK_CPUS, max_retries=0)(fetch_task.fetch)
        self._numbers = count(1)
        self._tasks: dict[Any, _Task] = {}
        self._draining_since: dict[int, float] = {}
        self._cpus: dict[str, int] = {}
        self._survey_at = 0.0
        self._losses_in_a_row = 0

    def __len__(self) -> int:
        return len(self._tasks)

    def top_up(self, draining: set[int]) -> None:
        now = time.monotonic()
        if now >= self._survey_at:
            self._cpus, self._survey_at = cpus_by_node(), now + _NODE_SURVEY_GAP
        self._draining_since = {number: self._draining_since.get(number, now) for number in draining}
        working = Counter(
            task.node
            for task in self._tasks.values()
            if now - self._draining_since.get(task.number, now) < _HANDOVER_WAIT
        )
        for node, cpus in self._cpus.items():
            for _ in range(cpus - working[node]):
                self._launch(node)

    def wait(self, seconds: float) -> None:
        """Wait for a task to end, and tell the shards of each that has."""
        if not self._tasks:
            time.sleep(seconds)
            return
        if not ray.wait(list(self._tasks), timeout=seconds)[0]:
            return
        for ended in ray.wait(list(self._tasks), num_returns=len(self._tasks), timeout=0)[0]:
            task = self._tasks.pop(ended)
            self._shards.call("end_task", task.number, self._was_lost(ended))

    def cancel(self) -> None:
        for task in self._tasks:
            ray.cancel(task, force=True)
        self._tasks.clear()

    def _launch(self, node: str) -> None:
        number = next(self._numbers)
        placed = self._function.options(
            name=f"fetch-{number}", scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)
        )
        task = placed.remote(self._run, number, self._shards.actors, self._home, fetch_task.LIFETIME)
        self._tasks[task] = _Task(number, node)

    def _was_lost(self, task: Any) -> bool:
        try:
            ray.get(task)
        except RayTaskError:
            raise  # it raised, so the next task would too
        except RayError as error:
            self._survey_at = 0.0
            self._losses_in_a_row += 1
            if self._losses_in_a_row > _MAX_LOSSES_IN_A_ROW + 2 * sum(self._cpus.values()):
                raise CrawlError(f"fetch tasks keep dying: {error}") from None
            return True
        self._losses_in_a_row = 0
        return False
