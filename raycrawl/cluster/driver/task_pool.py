"""The driver's handles on the fetch tasks: starting them, noticing their ends, and giving up on silent ones."""

import math
import time
from collections import Counter
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.driver.browser_nodes import BrowserNodes
from raycrawl.cluster.workers import fetch_task
from raycrawl.cluster.workers.nodes import Nodes, on
from raycrawl.config.job import Job
from raycrawl.errors import CrawlError
from raycrawl.schedule.leases.lease_maker import lease_horizon
from raycrawl.store.files.folder import Run

# A task asks for less than half a CPU, so that it fits on one CPU together with the draining task that it replaces.
_TASK_CPUS = 0.4
# Most tasks drain within this many seconds. Waiting for that lets the next task reuse the process, and its imports.
_HANDOVER_WAIT = 0.5
_MAX_LOSSES_IN_A_ROW = 20


@dataclass
class _Task:
    """The driver's record of one fetch task. `result` is the Ray call."""

    result: Any
    node: str
    horizon: float  # If the task is cut off, it may have a request under way for this many seconds more.
    silence: float | None = None  # No shard has heard from it for this long. None means that it has not started.
    draining_since: float = math.inf


class TaskPool:
    """Keeps one fetch task at work for each CPU of the nodes in use. Tasks are numbered from 1 as they start.

    A task drains when its lifetime is over or it is retired: it starts no more requests, writes its files, and ends.
    Another then takes its place. A task is lost if it dies or falls silent. A lost task may only be cut off and still
    be sending, so `quiet_at` says when its leases must be over.
    """

    def __init__(self, job: Job, nodes: Nodes, home: str | None, on_end: Callable[[int, bool], None]) -> None:
        """`on_end` is called when a task ends, with its number and whether it was lost."""
        self._nodes, self._home, self._on_end = nodes, home, on_end
        self.browser_nodes = BrowserNodes(job)
        # Ray must not retry a task: only a shard may decide that a request is made again.
        self._function = ray.remote(num_cpus=_TASK_CPUS, max_retries=0)(fetch_task.fetch)
        self._tasks: dict[int, _Task] = {}
        self._quiet_at: dict[int, float] = {}  # For each lost task, this is when its leases must be over.
        self._losses_in_a_row = 0
        self.last_number = 0

    def __len__(self) -> int:
        return len(self._tasks)

    @property
    def working(self) -> int:
        return sum(task.silence is not None for task in self._tasks.values())

    def quiet_at(self, up_to: float = math.inf) -> float:
        """Return when the tasks up to this number can have no request under way. It is infinite while one runs."""
        if not self.have_ended(up_to):
            return math.inf
        return max((at for number, at in self._quiet_at.items() if number <= up_to), default=-math.inf)

    def has_any_elsewhere(self, nodes: Container[str], after: int) -> bool:
        """Whether a task with a number above `after` is on none of these nodes."""
        return any(number > after and task.node not in nodes for number, task in self._tasks.items())

    def have_ended(self, up_to: float) -> bool:
        return not any(number <= up_to for number in self._tasks)

    def have_drained(self, up_to: int) -> bool:
        """Whether none of the tasks up to this number will start another request."""
        started = (task for number, task in self._tasks.items() if number <= up_to and task.silence is not None)
        return all(task.draining_since < math.inf for task in started)

    def hear(self, callers: Mapping[int, bool]) -> None:
        """Note the tasks that a shard has heard from, and whether each is draining."""
        for number, is_draining in callers.items():
            if task := self._tasks.get(number):
                task.silence = 0.0
                if is_draining:
                    task.draining_since = min(task.draining_since, time.monotonic())

    def restart_silence(self, frozen_nodes: Container[str]) -> None:
        """Take every task to have started and just called, because a shard has died with its record of callers.

        The exception is a task that had started on a node that seems frozen. Its silence goes on counting.
        """
        for task in self._tasks.values():
            if task.silence is None or task.node not in frozen_nodes:
                task.silence = 0.0

    def count_silence(self, seconds: float, most: float) -> None:
        """Add to the silence of each task that has started, and give up on one that has been silent too long."""
        for number, task in list(self._tasks.items()):
            if task.silence is not None:
                task.silence += seconds
                if task.silence > most:
                    ray.cancel(task.result, force=True)
                    self._end(number, f"nothing was heard from it for {most:.0f} s")

    def top_up(self, run: Run, shards: list[Any]) -> None:
        """Start a task for each CPU that has none at work."""
        now = time.monotonic()
        working = Counter(task.node for task in self._tasks.values() if now - task.draining_since < _HANDOVER_WAIT)
        cpus = {node: count for node, count in self._nodes.cpus().items() if count}
        for node, takes_shells in self.browser_nodes.takes_shells(cpus).items():
            for _ in range(cpus[node] - working[node]):
                number = self.last_number = self.last_number + 1
                placed = self._function.options(name=f"fetch-{number}", scheduling_strategy=on(node))
                result = placed.remote(run, number, shards, self._home, fetch_task.LIFETIME, takes_shells)
                self._tasks[number] = _Task(result, node, lease_horizon(run.job))

    def wait(self, seconds: float) -> None:
        """Wait until a task ends or the time is up, and call `on_end` for each task that has ended."""
        numbers = {task.result: number for number, task in self._tasks.items()}
        if not numbers:
            time.sleep(seconds)
            return
        ended, _ = ray.wait(list(numbers), timeout=seconds)
        if ended:
            ended, _ = ray.wait(list(numbers), num_returns=len(numbers), timeout=0)
        for result in ended:
            self._collect(numbers[result])

    def cancel_unstarted(self, up_to: int) -> None:
        """Cancel the tasks up to this number that have not started. They may be waiting for another job's CPU."""
        for number in [number for number, task in self._tasks.items() if number <= up_to and task.silence is None]:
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
                raise  # The task raised an exception, so the next one would do the same.
        else:
            self._end(number, None)

    def _end(self, number: int, loss: str | None) -> None:
        task = self._tasks.pop(number)
        now = time.monotonic()
        self._on_end(number, loss is not None)
        self._losses_in_a_row = self._losses_in_a_row + 1 if loss else 0
        if loss:
            self._nodes.forget()
            self._quiet_at = {other: at for other, at in self._quiet_at.items() if at > now}
            self._quiet_at[number] = now + task.horizon
            if task.node not in self._nodes.cpus():
                self._losses_in_a_row = 0  # Spot nodes are taken away many at a time, which is no fault of the tasks.
            if self._losses_in_a_row > _MAX_LOSSES_IN_A_ROW + 2 * sum(self._nodes.cpus().values()):
                raise CrawlError(f"fetch tasks keep dying: {loss}")
