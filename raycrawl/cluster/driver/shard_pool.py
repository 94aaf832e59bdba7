"""The driver's handles on the shard actors and their dedup actors: starting, polling, moving and replacing them."""

import math
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from raycrawl.cluster.driver.shard_handle import ShardHandle
from raycrawl.cluster.driver.task_pool import TaskPool
from raycrawl.cluster.workers.nodes import Nodes, on, result_or_loss
from raycrawl.cluster.workers.shard_actor import ShardActor
from raycrawl.engine.calls import Counters
from raycrawl.engine.messages import ShardConfig, ShardStatus, StatusRequest
from raycrawl.engine.placement import Placement
from raycrawl.engine.shard import Shard
from raycrawl.errors import CrawlError
from raycrawl.schedule.partition import shard_of_host
from raycrawl.store.checkpoints.parts import DamagedCheckpoint
from raycrawl.store.files.folder import Run
from raycrawl.store.local.seen import SeenSet

_MAX_FAILED_STARTS = 10
# Ray takes up to a minute to find that a node is gone, so a node on which a shard has died is avoided for this long.
_AVOID_SECONDS = 120.0
_ANSWER_WAIT = 0.5


@dataclass(eq=False)
class _Retired:
    """A shard that is alive and has a successor. It takes its tasks' last reports, and then hands over."""

    handle: ShardHandle
    last_task: int  # The tasks up to this number know it.
    hand_over: Any = None  # This is the Ray call that ends its work, once that has been made.


class ShardPool:
    """The shards of a run, in `handles` by their index. `engine.placement` decides their number and their nodes.

    No method waits for a shard without a time limit, because the shard's node may be frozen.
    """

    def __init__(self, run: Run, nodes: Nodes, home: str | None) -> None:
        self._run, self._nodes, self._home = run, nodes, home
        self._label = secrets.token_hex(3)  # Actors' names must be unique, and a Ray session may hold several crawls.
        self._avoided_until: dict[str, float] = {}
        self._placement = Placement(run.job.shards)
        self._life = 1
        self._retired: list[_Retired] = []
        self._earlier_statuses: list[ShardStatus] = []  # These are from before the number of shards last changed.
        self._rests_until: dict[str, float] = {}  # Retired shards have left these hosts resting.
        self.totals = Counters()  # These are the sums of what the tasks have counted.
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

    @property
    def have_named_all_callers(self) -> bool:
        """Whether the statuses so far name every retired task that holds a lease.

        A shard's first answer may be to an earlier request. One that has never answered has had no fencing lease.
        """
        return all(handle.answers >= 2 or handle.status is None for handle in self._all_handles)

    def configure(self, config: ShardConfig) -> None:
        actors = self.actors
        for actor in actors:
            actor.configure.remote(config, actors)
        self._restart_answers()

    def stop(self) -> None:
        for handle in self._all_handles:
            handle.actor.stop.remote()
        self._restart_answers()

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

    def poll_retired(self, tasks: TaskPool) -> list[ShardStatus]:
        """Take each retired shard a step further, and return the statuses that have come. This never waits."""
        statuses: list[ShardStatus] = []
        for retired in list(self._retired):
            handle = retired.handle
            if handle.cause_of_death:
                tasks.restart_silence(frozen_nodes={handle.node} if handle.silence else ())
                self._end(retired)
            elif handle.pending_status is None and tasks.have_ended(retired.last_task):
                handle.pending_status = retired.hand_over = handle.actor.hand_over.remote()
            elif handle.pending_status is None:
                request = StatusRequest(page_cap=None, allowance=None, last_clock=-math.inf)
                handle.pending_status = handle.actor.status.remote(request)
            elif not ray.wait([handle.pending_status], timeout=0)[0]:
                continue
            elif handle.pending_status is retired.hand_over:
                self._collect_hand_over(retired)
            else:
                with suppress(DamagedCheckpoint):  # It was still loading, which no longer matters.
                    statuses += filter(None, [self._collect(handle)])
        return statuses

    def pass_on_rests(self, successor: ShardHandle) -> None:
        """Tell a shard which of its hosts are resting after failures. The output does not show that."""
        now, shards = time.monotonic(), len(self.handles)
        self._rests_until = {host: until for host, until in self._rests_until.items() if until > now}
        own = (host for host in self._rests_until if shard_of_host(host, shards) == successor.index)
        if rests := {host: self._rests_until[host] - now for host in own}:
            successor.actor.apply.remote(Shard.restore_rests, rests)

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
            handle.kill()

    @property
    def _all_handles(self) -> list[ShardHandle]:
        return self.handles + [retired.handle for retired in self._retired]

    def _retire(self, handle: ShardHandle, last_task: int) -> None:
        """A shard that has never answered has given no lease and made no decision, so it needs no hand-over."""
        if handle.cause_of_death or handle.status is None:
            handle.kill()
        else:
            handle.actor.retire.remote()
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

    def _restart_answers(self) -> None:
        for handle in self._all_handles:
            handle.answers = 0

    def _collect_hand_over(self, retired: _Retired) -> None:
        """A shard whose storage is down answers with the cause, and is asked again."""
        retired.handle.pending_status, retired.handle.silence = None, 0.0
        answer = result_or_loss(retired.hand_over)
        now = time.monotonic()
        if isinstance(answer, str):
            self._run.folder.outages.note(answer)
            return
        if not isinstance(answer, RayError):
            self._rests_until |= {host: now + seconds for host, seconds in answer.items()}
        self._end(retired)

    def _end(self, retired: _Retired) -> None:
        retired.handle.kill()
        self._retired.remove(retired)

    def _collect(self, handle: ShardHandle) -> ShardStatus | None:
        """Take the answer that a shard has given. Return None if the shard has died."""
        call, handle.pending_status, handle.silence = handle.pending_status, None, 0.0
        answer = result_or_loss(call)
        if isinstance(answer, RayError):
            handle.cause_of_death = str(answer).strip().splitlines()[-1]
            return None
        status: ShardStatus = answer
        handle.status = status
        handle.answers += 1
        self.totals.add(status.counters)
        if status.is_open:
            handle.last_open_status = status
        return status


def _failed_starts(handle: ShardHandle) -> int:
    """Count the lives in a row, with this one, that died before they were loaded. Raise if they are too many."""
    if handle.is_loaded:
        return 0
    if not handle.cause_of_death:
        return handle.failed_starts
    if handle.failed_starts >= _MAX_FAILED_STARTS:
        raise CrawlError(f"shard {handle.index} keeps dying: {handle.cause_of_death}")
    return handle.failed_starts + 1
