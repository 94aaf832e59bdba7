"""The driver's handles on the shard actors and their dedup actors: starting, polling, moving and replacing them."""

import math
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from raycrawl.cluster.workers.nodes import Nodes, on, result_or_loss
from raycrawl.cluster.workers.shard_actor import ShardActor
from raycrawl.engine.messages import ShardStatus, StatusRequest
from raycrawl.engine.placement import Placement
from raycrawl.errors import CrawlError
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
    failed_starts: int = 0  # This many earlier lives in a row died before they were loaded.
    loading_has_begun: bool = False
    status: ShardStatus | None = None
    last_open_status: ShardStatus | None = None  # This may come from an earlier life.
    pending_status: Any = None  # This is the Ray call for a status, until it has been answered.
    silence: float = 0.0  # That call has had no answer for this many seconds.
    cause_of_death: str | None = None

    @property
    def is_open(self) -> bool:
        return self.status is not None and self.status.is_open

    @property
    def is_loaded(self) -> bool:
        return self.status is not None and self.status.is_loaded


@dataclass(eq=False)
class _Retired:
    """A shard that is alive and has a successor. It takes its tasks' last reports, and then writes its decisions."""

    handle: ShardHandle
    last_task: int  # The tasks up to this number know it.
    is_flushing: bool = False


class ShardPool:
    """The shards of a run, in `handles` by their index. `engine.placement` decides their number and their nodes.

    No method waits for a shard without a time limit, because the shard's node may be frozen.
    """

    def __init__(self, run: Run, nodes: Nodes, home: str | None) -> None:
        self._run, self._nodes, self._home = run, nodes, home
        self._label = secrets.token_hex(3)  # Actors' names must be unique, and a Ray session may hold several crawls.
        self._avoided_until: dict[str, float] = {}
        self._placement, self._life = Placement(run.job.shards), 1
        self._retired: list[_Retired] = []
        self._earlier_statuses: list[ShardStatus] = []  # These are from before the number of shards last changed.
        places = self._placement.first(nodes.cpus())
        self.handles = [self._start(index, len(places), node) for index, node in enumerate(places)]

    @property
    def actors(self) -> list[Any]:
        return [handle.actor for handle in self.handles]

    @property
    def are_loaded(self) -> bool:
        return all(handle.is_loaded for handle in self.handles)

    @property
    def last_statuses(self) -> list[ShardStatus]:
        """The latest that is known of all the partitions. A shard that is closed counts as when it last was open."""
        statuses = [handle.last_open_status for handle in self.handles if handle.last_open_status]
        return statuses if len(statuses) == len(self.handles) else self._earlier_statuses or statuses

    @property
    def has_retired(self) -> bool:
        """Whether a shard that has been replaced may still write to the output."""
        return bool(self._retired)

    def poll(self, requests: Mapping[int, StatusRequest]) -> dict[int, ShardStatus]:
        """Send the requests, and return the answers that come soon, those to earlier requests included."""
        for index, request in requests.items():
            self.handles[index].pending_status = self.handles[index].actor.status.remote(request)
        asked = {handle.pending_status: handle for handle in self.handles if handle.pending_status is not None}
        answered, _ = ray.wait(list(asked), num_returns=len(asked), timeout=_ANSWER_WAIT)
        return {asked[call].index: status for call in answered if (status := self._collect(asked[call]))}

    def count_silence(self, seconds: float, most: float) -> None:
        """Add to the silence of each shard that owes an answer, and take one that has been silent too long for dead."""
        for handle in self._all_handles:
            if handle.pending_status is not None and handle.status is not None:
                handle.silence += seconds
                if handle.silence > most:
                    handle.cause_of_death = f"it did not answer for {most:.0f} s"

    def rearrange(self, last_task: int, *, all_anew: bool = False) -> list[ShardHandle]:
        """Replace the shards that are dead or should be elsewhere, and return their successors.

        A successor is empty and closed until it is loaded. If the number of shards changes, they are all replaced.
        """
        now, old = time.monotonic(), self.handles
        dead = {handle.index for handle in old if handle.cause_of_death}
        for index in dead:
            self._avoided_until[old[index].node] = now + _AVOID_SECONDS
            self._nodes.forget()
        avoided = {node for node, until in self._avoided_until.items() if until > now}
        places = self._placement.next([handle.node for handle in old], self._nodes.cpus(), now, dead, avoided)
        is_regrouped = len(places) != len(old)
        leaving = [
            each for each in old if all_anew or is_regrouped or each.index in dead or each.node != places[each.index]
        ]
        if not leaving:
            return []
        failed_starts = max(map(_failed_starts, leaving))
        for handle in leaving:
            self._retire(handle, last_task)
        self._life += 1
        indexes = range(len(places)) if is_regrouped else [handle.index for handle in leaving]
        new = [self._start(index, len(places), places[index]) for index in indexes]
        for handle in new:
            handle.last_old_task, handle.failed_starts = last_task, failed_starts
        if is_regrouped:
            self._earlier_statuses, self.handles = self.last_statuses, new
        else:
            for handle in new:
                handle.last_open_status, old[handle.index] = old[handle.index].last_open_status, handle
        return new

    def poll_retired(self, have_ended: Callable[[int], bool]) -> list[ShardStatus]:
        """Take each retired shard a step further, and return the statuses that have come. This never waits.

        `have_ended` says whether all tasks up to a number have ended.
        """
        statuses = []
        for retired in list(self._retired):
            handle = retired.handle
            if not handle.cause_of_death and ray.wait([handle.pending_status], timeout=0)[0]:
                if retired.is_flushing:
                    self._collect_flush(handle)
                elif status := self._collect(handle):
                    statuses.append(status)
                    retired.is_flushing = have_ended(retired.last_task)
                    handle.pending_status = handle.actor.flush.remote() if retired.is_flushing else _ask_retired(handle)
            if handle.cause_of_death:
                _kill(handle)
                self._retired.remove(retired)
        return statuses

    def flush(self, timeout: float) -> None:
        """Have the shards write their decisions. A dead shard is no error, since its decisions will be made again."""
        outages = self._run.folder.outages
        living = [handle for handle in self._all_handles if handle.status and not handle.cause_of_death]
        while calls := [handle.actor.flush.remote() for handle in living]:
            done, _ = ray.wait(calls, num_returns=len(calls), timeout=timeout)
            causes = [answer for answer in map(result_or_loss, done) if isinstance(answer, str)]
            if not (causes and outages.is_patient):
                return
            outages.note(causes[0])

    def kill(self) -> None:
        for handle in self._all_handles:
            _kill(handle)

    @property
    def _all_handles(self) -> list[ShardHandle]:
        return self.handles + [retired.handle for retired in self._retired]

    def _retire(self, handle: ShardHandle, last_task: int) -> None:
        """A shard that has never answered has given no lease and made no decision, so it needs no hand-over."""
        if handle.cause_of_death or handle.status is None:
            _kill(handle)
        else:
            handle.actor.retire.remote()
            handle.pending_status = _ask_retired(handle)
            self._retired.append(_Retired(handle, last_task))

    def _start(self, index: int, shards: int, node: str) -> ShardHandle:
        """Start a shard and its dedup actor together."""
        life = self._life
        # Task events are off so that Ray's dashboard lists the fetch tasks, and not every call of an actor.
        options: dict[str, Any] = {"num_cpus": 0, "scheduling_strategy": on(node), "enable_task_events": False}
        name = f"{index}.{life}-{self._label}"
        dedup = ray.remote(SeenSet).options(name=f"dedup-{name}", **options).remote()
        placed = ray.remote(ShardActor).options(name=f"shard-{name}", **options)
        actor = placed.remote(self._run, index, shards, life, dedup, self._home)
        return ShardHandle(index, life, node, actor, dedup)

    def _collect_flush(self, handle: ShardHandle) -> None:
        """A shard whose storage is down answers with the cause, and is asked again."""
        if isinstance(cause := result_or_loss(handle.pending_status), str):
            self._run.folder.outages.note(cause)
            handle.pending_status = handle.actor.flush.remote()
        else:
            handle.cause_of_death = "it has handed over"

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


def _failed_starts(handle: ShardHandle) -> int:
    """Count the lives in a row, with this one, that died before they were loaded. Raise if they are too many."""
    if handle.is_loaded or not handle.cause_of_death:
        return 0 if handle.is_loaded else handle.failed_starts
    if handle.failed_starts >= _MAX_FAILED_STARTS:
        raise CrawlError(f"shard {handle.index} keeps dying: {handle.cause_of_death}")
    return handle.failed_starts + 1


def _ask_retired(handle: ShardHandle) -> Any:
    """The request renews no fencing lease."""
    return handle.actor.status.remote(StatusRequest(page_cap=None, allowance=None, last_clock=-math.inf))


def _kill(handle: ShardHandle) -> None:
    ray.kill(handle.actor)
    ray.kill(handle.dedup)
