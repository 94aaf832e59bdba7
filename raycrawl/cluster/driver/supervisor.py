"""Keeping a run's shards and fetch tasks alive, and on the nodes where they should be.

When a shard dies, or should be on another node, the supervisor does this:

1. It starts a successor at once. The successor gives no leases yet, but saves the links that tasks send to it.
2. It retires every task, because they hold the old shard's leases and its handle. New tasks take their places.
3. It waits until the retired tasks have written their files. For a task that was lost, it waits until that task's
   leases have run out. If the old shard is alive, that then writes its decisions, names its resting hosts, and ends.
4. It has the successor load itself from the output.

The number of shards changes in the same way, with all of them replaced at once.
"""

import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from ray.exceptions import RayTaskError

from raycrawl.cluster.batch.background import Background
from raycrawl.cluster.driver.context import DriverContext
from raycrawl.cluster.driver.load_shards import load_shards
from raycrawl.cluster.driver.shard_pool import ShardPool
from raycrawl.cluster.driver.task_pool import TaskPool
from raycrawl.cluster.driver.upkeep import Upkeep
from raycrawl.engine.messages import ShardConfig, ShardStatus
from raycrawl.engine.run_loop import RunLoop
from raycrawl.engine.shard import FENCING_LEASE_SECONDS
from raycrawl.errors import CrawlError
from raycrawl.net.address_gates import with_margin
from raycrawl.schedule.leases.lease_maker import LEASE_SECONDS, lease_horizon
from raycrawl.store.files.folder import Run
from raycrawl.store.runs.long_list import LongList

_MAX_SILENCE = 30.0  # A shard or a task that says nothing for this many seconds is taken for dead.
_DRAIN_POLL_GAP = 0.05


class Supervisor:
    """The owner of one run's shards, fetch tasks and background work.

    Making one starts the shard actors, and `close` ends them. It tells `loop` of the shards and their answers.
    """

    def __init__(self, run: Run, seconds_allowed: float, context: DriverContext, long_list: LongList | None) -> None:
        self._run, self._context, self._long_list = run, context, long_list
        self._overridden_run = run  # This is the run with the operator's overrides applied to its job.
        self._loading: Future[None] | None = None
        self.background = Background()
        self.shards = ShardPool(run, context.nodes, context.home)
        self.tasks = TaskPool(run.job, context.nodes, context.home, self._on_task_end)
        self.loop = RunLoop(run.job, len(self.shards.handles), seconds_allowed)
        self.last_retired_task = 0
        self._upkeep = Upkeep(run.job, context.checkpointer, self.shards, context.claim.is_held)

    def start_what_is_due(self) -> None:
        self.tasks.top_up(self._overridden_run, self.shards.actors)
        if any(self._context.nodes.cpus().values()):  # A head with no CPU may be too small to load the shards.
            self._upkeep.start_if_due(self.background)
            self._load_when_safe()

    def poll(self) -> list[ShardStatus]:
        """Return the statuses that the present shards have given."""
        statuses = self.shards.poll(self.loop.ask())
        for index, status in statuses.items():
            self.loop.hear(index, status)
        for status in (*statuses.values(), *self.shards.poll_retired(self.tasks)):
            self.tasks.hear(status.callers)
            if status.storage_outage:
                self._run.folder.outages.note(status.storage_outage)
        if self.shards.have_named_all_callers:  # Then a retired task that no shard has heard from holds no lease.
            self.tasks.cancel_unstarted(up_to=self.last_retired_task)
        return list(statuses.values())

    def count_silence(self, seconds: float) -> None:
        """Count the time since the last poll against silent shards and tasks, and give up on those that are dead."""
        if self._run.folder.outages.is_waiting:
            seconds = 0.0  # A task or a shard that is starting is silent until it can read the folder.
        self.shards.count_silence(seconds, _MAX_SILENCE)
        self.tasks.count_silence(seconds, _MAX_SILENCE)

    def follow_the_cluster(self, cpus_wanted: int, *, may_get_more_work: bool) -> bool:
        """Choose the nodes, and replace the shards that are dead or misplaced. Return whether any was replaced."""
        nodes = self._context.nodes
        may_give_back = self.shards.are_loaded and not may_get_more_work
        nodes.choose(cpus_wanted, self.tasks.browser_nodes.with_browser, may_give_back=may_give_back)
        if self.rearrange_shards():
            return True
        if self.tasks.has_any_elsewhere(nodes.cpus(), after=self.last_retired_task):
            self.configure_shards()
        return False

    def start_without_checkpoint(self, damage: CrawlError) -> None:
        self.background.cancel()
        self._context.checkpointer.discard(damage)
        self.rearrange_shards(all_anew=True)

    def configure_shards(self) -> None:
        """Tell every shard the present overrides and its peers. This retires all the tasks that are running."""
        overrides = self._context.commands.overrides
        job = overrides.applied_to(self._run.job)
        self._overridden_run = self._run._replace(job=job)
        # The processes of a private Ray die with the driver, but those of a cluster may be out of its reach.
        time_to_quiet = LEASE_SECONDS if self._context.home else FENCING_LEASE_SECONDS + lease_horizon(job)
        self._context.claim.record_time_to_quiet(time_to_quiet)
        self.last_retired_task = self.tasks.last_number
        config = ShardConfig(
            lives=tuple(handle.life for handle in self.shards.handles),
            overrides=overrides,
            last_retired_task=self.last_retired_task,
            longest_request=job.fetch.timeout + with_margin(job.politeness.address_delay),
        )
        self.shards.configure(config)

    def rearrange_shards(self, *, all_anew: bool = False) -> bool:
        """Replace the shards that need it, or all of them. Return whether any was replaced."""
        old = list(self.shards.handles)
        if not (new := self.shards.rearrange(self.tasks.last_number, all_anew=all_anew)):
            return False
        if dead := [handle for handle in old if handle.cause_of_death]:
            self.tasks.restart_silence(frozen_nodes={handle.node for handle in dead if handle.silence})
        for handle in dead:
            self._context.notify(f"shard {handle.index} was lost, and is being rebuilt from the output")
        nodes = {handle.node for handle in self.shards.handles}
        if nodes != {handle.node for handle in old}:
            self._context.notify(f"shards: {len(self.shards.handles)}, on {len(nodes)} of the cluster's nodes")
        if len(self.shards.handles) != len(old):
            self.loop.regroup(len(new))
        for handle in new:
            self.loop.replace_shard(handle.index)
        self.configure_shards()
        return True

    def wind_down(self) -> None:
        """Stop the requests, and wait until the tasks and the shards have written what they have."""
        self.shards.stop()
        self.background.cancel()
        self.last_retired_task = self.tasks.last_number
        outages = self._run.folder.outages
        deadline = time.monotonic() + _MAX_SILENCE
        failure = None
        while self.tasks and time.monotonic() < deadline:
            with suppress(RayTaskError):  # If a shard cannot write, `flush` raises that error again below.
                self.poll()  # The answers tell which tasks have started, and whether one is waiting for the storage.
            try:
                self.tasks.wait(_DRAIN_POLL_GAP if self.tasks else 0.0)
            except RayTaskError as error:
                failure = error
                outages.stop_waiting()
            if outages.is_waiting:
                deadline = time.monotonic() + _MAX_SILENCE
        self.tasks.cancel()
        self.shards.flush(_MAX_SILENCE)
        if failure:
            raise failure

    def close(self) -> None:
        self.background.cancel()
        self.tasks.cancel()
        self.shards.kill()
        self._context.claim.own_quiet_at = self.tasks.quiet_at()

    def _load_when_safe(self) -> None:
        """Begin to load each new shard whose hosts can have no request under way. One loading starts at a time."""
        if self.shards.has_retired or (self._loading and not self._loading.done()):
            return
        due = [
            handle
            for handle in self.shards.handles
            if not handle.loading_has_begun
            and time.monotonic() >= max(self.tasks.quiet_at(handle.last_old_task), self._context.claim.quiet_at)
        ]
        if not due:
            return
        for handle in due:
            self.shards.pass_on_rests(handle)
            handle.loading_has_begun = True
        # A predecessor may just have sent a request to any address, and the output does not say to which.
        has_predecessor = self._run.number > 1 or any(handle.life > 1 for handle in due)
        wait = with_margin(self._overridden_run.job.politeness.address_delay) if has_predecessor else 0.0
        actors = {handle.index: handle.actor for handle in due}
        shards = len(self.shards.handles)
        work = partial(load_shards, self._run, self._context, actors, shards, self._long_list, wait)
        self._loading = self.background.start("loader", work)

    def _on_task_end(self, number: int, was_lost: bool) -> None:
        for actor in self.shards.actors:
            actor.end_task.remote(number, was_lost)
