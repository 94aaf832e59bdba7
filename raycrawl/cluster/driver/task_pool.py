"""The fetch tasks of a run: one for each CPU of the cluster, each followed by another as it drains."""

import math
import time
from collections import Counter
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.workers import fetch_task
from raycrawl.cluster.workers.nodes import Nodes, on
from raycrawl.errors import CrawlError
from raycrawl.schedule.scheduler import lease_horizon
from raycrawl.store.files.folder import Run

# Less than half, so that a task and the draining one before it fit on one CPU with room to spare.
_TASK_CPUS = 0.4
# Most tasks drain at once. Waiting for that lets the next one reuse the process, with its imports done.
_HANDOVER_WAIT = 0.5
_MAX_LOSSES_IN_A_ROW = 20


@dataclass
class _Task:
    result: Any
    node: str
    horizon: float
    silence: float | None = None  # counted once it has started
    draining_since: float = math.inf


class TaskPool:
    def __init__(self, nodes: Nodes, home: str | None, on_end: Callable[[int, bool], None]) -> None:
        """`on_end` is told each task's number, and whether it was lost."""
        self._nodes, self._home, self._on_end = nodes, home, on_end
        # Ray must not retry a task: only a shard may decide that a request is made again.
        self._function = ray.remote(num_cpus=_TASK_CPUS, max_retries=0)(fetch_task.fetch)
        self._tasks: dict[int, _Task] = {}
        self._quiet_at: dict[int, float] = {}  # for lost tasks, which may be cut off rather than dead
        self._losses_in_a_row = 0
        self.last_number = 0

    def __len__(self) -> int:
        return len(self._tasks)

    @property
    def working(self) -> int:
        return sum(task.silence is not None for task in self._tasks.values())

    def quiet_at(self, up_to: float = math.inf) -> float:
        """When the tasks up to this number can have no request under way."""
        if any(number <= up_to for number in self._tasks):
            return math.inf
        return max((at for number, at in self._quiet_at.items() if number <= up_to), default=-math.inf)

    def have_drained(self, up_to: int) -> bool:
        """Whether none of the tasks up to this number will start another request."""
        started = (task for number, task in self._tasks.items() if number <= up_to and task.silence is not None)
        return all(task.draining_since < math.inf for task in started)

    def hear(self, callers: Mapping[int, bool]) -> None:
        for number, is_draining in callers.items():
            if task := self._tasks.get(number):
                task.silence = 0.0
                if is_draining:
                    task.draining_since = min(task.draining_since, time.monotonic())

    def expect_word(self, frozen_nodes: Container[str]) -> None:
        """A shard has died, and with it the word of any task that had begun."""
        for task in self._tasks.values():
            if task.silence is None or task.node not in frozen_nodes:
                task.silence = 0.0

    def age(self, seconds: float, patience: float) -> None:
        """Give up on the tasks that have been silent for too long."""
        for number, task in list(self._tasks.items()):
            if task.silence is not None:
                task.silence += seconds
                if task.silence > patience:
                    ray.cancel(task.result, force=True)
                    self._end(number, f"nothing was heard from it for {patience:.0f} s")

    def top_up(self, run: Run, shards: list[Any]) -> None:
        now = time.monotonic()
        working = Counter(task.node for task in self._tasks.values() if now - task.draining_since < _HANDOVER_WAIT)
        for node, cpus in self._nodes.cpus().items():
            for _ in range(cpus - working[node]):
                number = self.last_number = self.last_number + 1
                placed = self._function.options(name=f"fetch-{number}", scheduling_strategy=on(node))
                result = placed.remote(run, number, shards, self._home, fetch_task.LIFETIME)
                self._tasks[number] = _Task(result, node, lease_horizon(run.job))

    def wait(self, seconds: float) -> None:
        """Wait for a task to end, and pass on each that has."""
        numbers = {task.result: number for number, task in self._tasks.items()}
        if not numbers:
            time.sleep(seconds)
        elif ray.wait(list(numbers), timeout=seconds)[0]:
            for result in ray.wait(list(numbers), num_returns=len(numbers), timeout=0)[0]:
                self._collect(numbers[result])

    def dismiss_unstarted(self) -> None:
        """They may be waiting for a CPU that another job holds."""
        for number in [number for number, task in self._tasks.items() if task.silence is None]:
            ray.cancel(self._tasks.pop(number).result)

    def cancel(self) -> None:
        for number, task in self._tasks.items():
            ray.cancel(task.result, force=True)
            self._quiet_at[number] = time.monotonic() + task.horizon
        self._tasks.clear()

    def _collect(self, number: int) -> None:
        try:
            ray.get(self._tasks[number].result)
        except RayError as error:
            self._end(number, str(error))
            if isinstance(error, RayTaskError):
                raise  # it raised, so the next task would too
        else:
            self._end(number, None)

    def _end(self, number: int, loss: str | None) -> None:
        task, now = self._tasks.pop(number), time.monotonic()
        self._on_end(number, loss is not None)
        self._losses_in_a_row = self._losses_in_a_row + 1 if loss else 0
        if loss:
            self._nodes.forget()
            self._quiet_at = {other: at for other, at in self._quiet_at.items() if at > now}
            self._quiet_at[number] = now + task.horizon
            if task.node not in self._nodes.cpus():
                self._losses_in_a_row = 0  # spot nodes go in crowds, and that is no fault in the tasks
            if self._losses_in_a_row > _MAX_LOSSES_IN_A_ROW + 2 * sum(self._nodes.cpus().values()):
                raise CrawlError(f"fetch tasks keep dying: {loss}")
