"""The driver's handles on the shard actors and their dedup actors: starting, polling and replacing them."""

import secrets
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from raycrawl.cluster.workers.nodes import Nodes, on, result_or_loss
from raycrawl.cluster.workers.shard_actor import ShardActor
from raycrawl.engine.messages import ShardStatus, StatusRequest
from raycrawl.errors import CrawlError
from raycrawl.schedule.partition import shard_count
from raycrawl.store.files.folder import Run
from raycrawl.store.local.seen import SeenSet

_MAX_FAILED_STARTS = 10
# Ray takes up to a minute to find that a node is gone, so a node on which a shard has died is avoided for this long.
_AVOID_SECONDS = 120.0
_ANSWER_WAIT = 0.5


@dataclass(eq=False)
class ShardHandle:
    """One life of a shard and of its dedup actor. A replacement gets a new handle."""

    index: int
    life: int
    node: str
    actor: Any
    dedup: Any
    last_old_task: int = 0  # The tasks up to this number were started with an earlier life of the shard.
    failed_starts: int = 0  # This many earlier lives in a row died before they opened.
    loading_has_begun: bool = False
    status: ShardStatus | None = None
    last_open_status: ShardStatus | None = None  # This may come from an earlier life.
    pending_status: Any = None  # This is the Ray call for a status, until it has been answered.
    silence: float = 0.0  # That call has had no answer for this many seconds.
    cause_of_death: str | None = None

    @property
    def is_open(self) -> bool:
        return self.status is not None and self.status.is_open


class ShardPool:
    """The shards of a run, in `handles` by their index. Their number is fixed when the pool is made.

    No method waits for a shard without a time limit, because the shard's node may be frozen.
    """

    def __init__(self, run: Run, nodes: Nodes, home: str | None) -> None:
        self._run, self._nodes, self._home = run, nodes, home
        self._label = secrets.token_hex(3)  # Actors' names must be unique, and a Ray session may hold several crawls.
        self._avoided_until: dict[str, float] = {}
        self._count = run.job.shards or shard_count(sum(nodes.cpus().values()), len(nodes.workers()))
        self.handles: list[ShardHandle] = []
        for index in range(self._count):
            self.handles.append(self._start(index, life=1))

    @property
    def actors(self) -> list[Any]:
        return [handle.actor for handle in self.handles]

    def poll(self, requests: Mapping[int, StatusRequest]) -> dict[int, ShardStatus]:
        """Send the requests, and return the answers that come soon, those to earlier requests included."""
        for index, request in requests.items():
            self.handles[index].pending_status = self.handles[index].actor.status.remote(request)
        asked = {handle.pending_status: handle for handle in self.handles if handle.pending_status is not None}
        answered, _ = ray.wait(list(asked), num_returns=len(asked), timeout=_ANSWER_WAIT)
        return {asked[call].index: status for call in answered if (status := self._collect(asked[call]))}

    def count_silence(self, seconds: float, most: float) -> None:
        """Add to the silence of each shard that owes an answer, and take one that has been silent too long for dead."""
        for handle in self.handles:
            if handle.pending_status is not None and handle.status is not None:
                handle.silence += seconds
                if handle.silence > most:
                    handle.cause_of_death = f"it did not answer for {most:.0f} s"

    def replace(self, old: ShardHandle, last_old_task: int) -> None:
        """Kill a shard, and start its successor, which is empty and closed until it is loaded."""
        _kill(old)
        failed_starts = 0 if old.is_open else old.failed_starts + 1
        if failed_starts > _MAX_FAILED_STARTS:
            raise CrawlError(f"shard {old.index} keeps dying: {old.cause_of_death}")
        if old.cause_of_death:
            self._avoided_until[old.node] = time.monotonic() + _AVOID_SECONDS
        self._nodes.forget()
        new = self.handles[old.index] = self._start(old.index, old.life + 1)
        new.last_old_task, new.failed_starts, new.last_open_status = last_old_task, failed_starts, old.last_open_status

    def flush(self, timeout: float) -> None:
        """Have the shards write their decisions. A dead shard is no error, since its decisions will be made again."""
        outages = self._run.folder.outages
        living = [handle for handle in self.handles if handle.status and not handle.cause_of_death]
        while calls := [handle.actor.flush.remote() for handle in living]:
            done, _ = ray.wait(calls, num_returns=len(calls), timeout=timeout)
            causes = [answer for answer in map(result_or_loss, done) if isinstance(answer, str)]
            if not (causes and outages.is_patient):
                return
            outages.note(causes[0])

    def kill(self) -> None:
        for handle in self.handles:
            _kill(handle)

    def _start(self, index: int, life: int) -> ShardHandle:
        """Start a shard and its dedup actor together, on the node that has the fewest shards."""
        shards_on, now = Counter(handle.node for handle in self.handles if handle.index != index), time.monotonic()
        node = min(self._nodes.workers(), key=lambda node: (self._avoided_until.get(node, 0.0) > now, shards_on[node]))
        # Task events are off so that Ray's dashboard lists the fetch tasks, and not every call of an actor.
        options: dict[str, Any] = {"num_cpus": 0, "scheduling_strategy": on(node), "enable_task_events": False}
        name = f"{index}.{life}-{self._label}"
        dedup = ray.remote(SeenSet).options(name=f"dedup-{name}", **options).remote()
        placed = ray.remote(ShardActor).options(name=f"shard-{name}", **options)
        actor = placed.remote(self._run, index, self._count, life, dedup, self._home)
        return ShardHandle(index, life, node, actor, dedup)

    def _collect(self, handle: ShardHandle) -> ShardStatus | None:
        """Take the answer that a shard has given. Return None if the shard has died."""
        call, handle.pending_status, handle.silence = handle.pending_status, None, 0.0
        answer = result_or_loss(call)
        if isinstance(answer, RayError):
            handle.cause_of_death = str(answer).strip().splitlines()[-1]
            return None
        status: ShardStatus = answer
        handle.status = status
        if status.is_open:
            handle.last_open_status = status
        return status


def _kill(handle: ShardHandle) -> None:
    ray.kill(handle.actor)
    ray.kill(handle.dedup)
