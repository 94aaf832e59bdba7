"""The driver of a real crawl. It drives `engine.run_loop.RunLoop` with Ray. No page passes through it.

It keeps the shards and the fetch tasks running, passes on an operator's commands, and reports progress.

When a shard dies, or should be on another node, the driver does this:

1. It starts a successor at once. The successor gives no leases yet, but saves the links that tasks send to it.
2. It retires every task, because they hold the old shard's leases and its handle. New tasks take their places.
3. It waits until the retired tasks have written their files. For a task that was lost, it waits until that task's
   leases have run out. If the old shard is alive, that then writes its decisions, and is ended.
4. It has the successor load itself from the output.

The number of shards changes in the same way, with all of them replaced at once.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.driver.background import Background
from raycrawl.cluster.driver.batch_tasks import BatchTasks
from raycrawl.cluster.driver.checkpointer import Checkpointer
from raycrawl.cluster.driver.monitor import Monitor
from raycrawl.cluster.driver.reranker import Reranker
from raycrawl.cluster.driver.revisiter import Revisiter
from raycrawl.cluster.driver.shard_loader import load_shards
from raycrawl.cluster.driver.shard_pool import ShardPool
from raycrawl.cluster.driver.task_pool import TaskPool
from raycrawl.cluster.driver.upkeep import Upkeep
from raycrawl.cluster.workers.demand import Demand
from raycrawl.cluster.workers.nodes import Nodes, explained
from raycrawl.engine.messages import ShardConfig, ShardStatus
from raycrawl.engine.run_loop import RunLoop
from raycrawl.engine.shard import FENCING_LEASE_SECONDS, Shard
from raycrawl.errors import CrawlError
from raycrawl.net.address_gates import with_margin
from raycrawl.schedule.leases.lease_maker import LEASE_SECONDS, lease_horizon
from raycrawl.schedule.partition import by_shard
from raycrawl.store.checkpoints.parts import DamagedCheckpoint
from raycrawl.store.export.views_file import ViewsFile
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Run
from raycrawl.store.runs.long_list import LongList
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Ending, Progress

_MAX_SILENCE = 30.0  # A shard or a task that says nothing for this many seconds is taken for dead.
_POLL_GAP, _URGENT_POLL_GAP = 0.2, 0.03
# A longer gap between two polls means that the driver itself stood still, so it does not count as others' silence.
_LONGEST_POLL_GAP = 2.0
_COMMANDS_GAP = 0.5
_NEW_FIELDS_GAP = 1.0


class Callbacks(NamedTuple):
    """How the driver reaches the user."""

    notify: Callable[[str], None]
    on_progress: Callable[[Progress], None]
    is_interrupted: Callable[[], bool]


class DriverContext(NamedTuple):
    """What all the runs of one command share."""

    claim: FolderClaim
    commands: CommandLog
    home: str | None  # This is the user's HOME, and is given only on a laptop's private Ray.
    nodes: Nodes
    batch_tasks: BatchTasks
    checkpointer: Checkpointer
    callbacks: Callbacks


class Driver:
    """One run on Ray. Making a driver starts the shard actors, and `crawl`, which is called once, ends them.

    `seconds_allowed` is what is left of `limits.max_time`. `revisiter` is given only in a recrawl.
    """

    def __init__(
        self,
        run: Run,
        seconds_allowed: float,
        context: DriverContext,
        revisiter: Revisiter | None,
        long_list: LongList | None = None,
    ) -> None:
        self._run, self._revisiter, self._long_list = run, revisiter, long_list
        self._claim, self._commands, self._home = context.claim, context.commands, context.home
        self._nodes, self._batch_tasks, self._callbacks = context.nodes, context.batch_tasks, context.callbacks
        self._checkpointer = context.checkpointer
        self._overridden_run = run  # This is the run with the operator's overrides applied to its job.
        self._monitor, self._background, self._demand = Monitor(run), Background(), Demand()
        self._reranker = Reranker(run, self._background, self._batch_tasks, self._callbacks.notify)
        self._loading: Future[None] | None = None
        self._views_file, self._update_views_at = ViewsFile(run.folder), 0.0
        self._read_commands_at = 0.0
        self._commands_in_force = 0  # Every task now obeys this many files of commands.
        self._last_retired_task = 0
        self.most_nodes = 1
        try:
            self._nodes.check_files(run, self._callbacks.is_interrupted)
        except RayError as error:
            raise explained(error) from None
        self._shards = ShardPool(run, self._nodes, self._home)
        self._tasks = TaskPool(run.job, self._nodes, self._home, self._on_task_end)
        self._upkeep = Upkeep(run.job, self._checkpointer, self._shards, self._claim.is_held)
        self._loop = RunLoop(run.job, len(self._shards.handles), seconds_allowed)

    @property
    def seconds(self) -> float:
        """How long the run has crawled, not counting its start-up and pauses."""
        return self._loop.seconds

    def crawl(self, is_complete: Callable[[Ending], bool]) -> Ending:
        """Crawl until the run ends, and return why it did.

        Links can be lost with a task, so the shards may be idle while the output still shows work. `is_complete`
        checks an ending against the output. If it says no, every shard is rebuilt and the run goes on.
        """
        try:
            self._claim.own_quiet_at = math.inf
            self._warn_of_waits()
            self._configure_shards()
            while True:
                ending = self._poll_until_the_end()
                self._wind_down()
                self._show_new_fields(at_once=True)
                if is_complete(ending):
                    return ending
                self._rearrange_shards(all_anew=True)
                self._loop.go_on(time.monotonic())
        except (RayError, CrawlError) as error:
            self._run.folder.outages.stop_waiting()
            with suppress(RayError, CrawlError):
                self._wind_down()  # The tasks on other nodes may still be able to write what they have.
            raise explained(error) from None
        finally:
            self._close()

    @property
    def _is_paused(self) -> bool:
        return self._commands.overrides.paused

    def _warn_of_waits(self) -> None:
        notify = self._callbacks.notify
        if (wait := self._claim.quiet_at - time.monotonic()) > 1:
            notify(f"the last run did not end cleanly: waiting {wait:.0f} s for its requests to end")
        if not any(self._nodes.cpus().values()):
            notify("no node of the cluster has a CPU: waiting for one")
        if self._is_paused:
            notify(f"the crawl is paused: `raycrawl control {self._run.folder.name} resume` goes on")

    def _poll_until_the_end(self) -> Ending:
        loop, last_poll = self._loop, time.monotonic()
        while not self._callbacks.is_interrupted():
            now = time.monotonic()
            gap, last_poll = now - last_poll, now
            self.most_nodes = max(self.most_nodes, len(self._nodes.workers()))
            loop.count_time(now, is_paused=self._is_paused)
            if not self._claim.is_held():
                time.sleep(_POLL_GAP)  # With no polls the shards' fencing leases run out, and the requests stop.
                continue
            if self._take_commands():
                return "stopped"
            self._tasks.top_up(self._overridden_run, self._shards.actors)
            if any(self._nodes.cpus().values()):  # A head with no CPU may be too small to load the shards.
                self._upkeep.start_if_due(self._background)
                self._load_when_safe()
            try:
                self._background.raise_error()
                statuses = self._poll()
            except DamagedCheckpoint as damage:
                self._start_without_checkpoint(explained(damage))
                continue
            self._count_silence(min(gap, _LONGEST_POLL_GAP))
            if self._follow_the_cluster():
                continue
            self._report()
            self._show_new_fields()
            if ending := self._decide(statuses):
                return ending
            self._tasks.wait(_URGENT_POLL_GAP if loop.is_urgent else min(_POLL_GAP, max(loop.seconds_left, 0)))
        return "interrupted"

    def _poll(self) -> list[ShardStatus]:
        statuses = self._shards.poll(self._loop.ask())
        for index, status in statuses.items():
            self._loop.hear(index, status)
        for status in (*statuses.values(), *self._shards.poll_retired(self._tasks.have_ended)):
            self._tasks.hear(status.callers)
            self._monitor.count(status)
            if status.storage_outage:
                self._run.folder.outages.note(status.storage_outage)
        return list(statuses.values())

    def _decide(self, statuses: list[ShardStatus]) -> Ending | None:
        """Give the reranker and the revisiter their turns, and then ask the run loop whether the run has ended."""
        loop, revisiter, actors = self._loop, self._revisiter, self._shards.actors
        if loop.all_open:
            self._reranker.start_if_due(sum(status.pages for status in statuses), actors)
        may_get_work = revisiter is not None
        if revisiter and loop.all_open and not self._is_paused:
            are_files_written = self._tasks.quiet_at(self._last_retired_task) < math.inf
            may_get_work = revisiter.advance(statuses, actors, self._background, are_files_written=are_files_written)
        ending = loop.decide(time.monotonic(), is_paused=self._is_paused, may_get_work=may_get_work)
        if ending == "finished" and revisiter and revisiter.wants_another_plan():
            self._configure_shards()  # This retires the tasks, so they write the files that the next plan must read.
            loop.go_on(time.monotonic())
        return loop.ending

    def _count_silence(self, seconds: float) -> None:
        """Count the time since the last poll against silent shards and tasks, and give up on those that are dead."""
        if self._run.folder.outages.is_waiting:
            seconds = 0.0  # A task or a shard that is starting is silent until it can read the folder.
        self._shards.count_silence(seconds, _MAX_SILENCE)
        self._tasks.count_silence(seconds, _MAX_SILENCE)

    def _follow_the_cluster(self) -> bool:
        """Choose the nodes, and replace the shards that are dead or misplaced. Return whether any was replaced."""
        with_browser = self._tasks.browser_nodes.with_browser
        self._nodes.choose(self._monitor.cpus_wanted, with_browser, may_give_back=self._shards.are_loaded)
        if self._rearrange_shards():
            return True
        if self._tasks.has_any_elsewhere(self._nodes.cpus(), after=self._last_retired_task):
            self._configure_shards()
        return False

    def _start_without_checkpoint(self, damage: CrawlError) -> None:
        self._background.cancel()
        self._checkpointer.discard(damage)
        self._rearrange_shards(all_anew=True)

    def _report(self) -> None:
        """Tell the user, the autoscaler and `raycrawl status` how the run stands."""
        progress = self._monitor.observe(self._shards, self._tasks.working, self.seconds, self._is_paused)
        if self._loop.has_begun:
            self._callbacks.on_progress(progress)
        if self._home is None:
            self._demand.ask(self._monitor.cpus_wanted)
        were_in_force = self._commands_in_force
        if self._tasks.have_drained(self._last_retired_task):
            self._commands_in_force = len(self._commands)
        # The key for the commands is stored, and `raycrawl control` reads it, so it keeps its old name.
        news: dict[str, object] = {
            "orders": self._commands_in_force,
            "progress": progress._asdict() if self._loop.has_begun else None,
        }
        if self._revisiter:
            news |= {"round": self._run.round, "freshness": self._revisiter.freshness}
        self._claim.publish(news, at_once=self._commands_in_force > were_in_force)

    def _show_new_fields(self, *, at_once: bool = False) -> None:
        """Rewrite views.sql if the tasks have found a new field, or a new type of value for one."""
        if self._run.job.extracts and (at_once or time.monotonic() >= self._update_views_at):
            self._update_views_at = time.monotonic() + _NEW_FIELDS_GAP
            self._views_file.update()

    def _take_commands(self) -> bool:
        """Pass on an operator's new commands and seeds. Return whether one of the commands is `stop`."""
        if time.monotonic() < self._read_commands_at:
            return False
        self._read_commands_at, before = time.monotonic() + _COMMANDS_GAP, self._commands.overrides
        seeds, stop, reload = self._commands.catch_up()
        if reload:
            self._rearrange_shards(all_anew=True)
        elif self._commands.overrides != before:
            self._configure_shards()
        if seeds:
            actors = self._shards.actors
            for actor, part in zip(actors, by_shard(seeds, len(actors)), strict=True):
                actor.apply.remote(Shard.offer, part)
        return stop

    def _configure_shards(self) -> None:
        """Tell every shard the present overrides and its peers. This retires all the tasks that are running."""
        overrides, actors = self._commands.overrides, self._shards.actors
        job = overrides.applied_to(self._run.job)
        self._overridden_run = self._run._replace(job=job)
        # The processes of a private Ray die with the driver, but those of a cluster may be out of its reach.
        self._claim.record_time_to_quiet(LEASE_SECONDS if self._home else FENCING_LEASE_SECONDS + lease_horizon(job))
        self._last_retired_task = self._tasks.last_number
        config = ShardConfig(
            lives=tuple(handle.life for handle in self._shards.handles),
            overrides=overrides,
            last_retired_task=self._last_retired_task,
            longest_request=job.fetch.timeout + with_margin(job.politeness.address_delay),
        )
        for actor in actors:
            actor.configure.remote(config, actors)

    def _rearrange_shards(self, *, all_anew: bool = False) -> bool:
        """Replace the shards that need it, or all of them. Return whether any was replaced."""
        old = list(self._shards.handles)
        if not (new := self._shards.rearrange(self._tasks.last_number, all_anew=all_anew)):
            return False
        for handle in (handle for handle in old if handle.cause_of_death):
            self._callbacks.notify(f"shard {handle.index} was lost, and is being rebuilt from the output")
        nodes = {handle.node for handle in self._shards.handles}
        if nodes != {handle.node for handle in old}:
            self._callbacks.notify(f"shards: {len(self._shards.handles)}, on {len(nodes)} of the cluster's nodes")
        self._tasks.restart_silence(
            frozen_nodes={handle.node for handle in old if handle.cause_of_death and handle.silence}
        )
        if len(self._shards.handles) != len(old):
            self._loop.regroup(len(new))
        for handle in new:
            self._loop.replace_shard(handle.index)
        self._configure_shards()
        return True

    def _load_when_safe(self) -> None:
        """Begin to load each new shard whose hosts can have no request under way. One loading runs at a time."""
        if self._shards.has_retired or (self._loading and not self._loading.done()):
            return
        due = [
            handle
            for handle in self._shards.handles
            if not handle.loading_has_begun
            and time.monotonic() >= max(self._tasks.quiet_at(handle.last_old_task), self._claim.quiet_at)
        ]
        if not due:
            return
        # A predecessor may just have sent a request to any address, and the output does not say to which.
        has_predecessor = self._run.number > 1 or any(handle.life > 1 for handle in due)
        wait = with_margin(self._overridden_run.job.politeness.address_delay) if has_predecessor else 0.0
        actors = {handle.index: handle.actor for handle in due}
        arguments = self._checkpointer, self._batch_tasks, actors, len(self._shards.handles), self._long_list, wait
        self._loading = self._background.start("loader", partial(load_shards, self._run, *arguments))
        for handle in due:
            handle.loading_has_begun = True

    def _on_task_end(self, number: int, was_lost: bool) -> None:
        for actor in self._shards.actors:
            actor.end_task.remote(number, was_lost)

    def _wind_down(self) -> None:
        """Stop the requests, and wait until the tasks and the shards have written what they have."""
        self._demand.clear()
        for actor in self._shards.actors:
            actor.stop.remote()
        self._background.cancel()
        with suppress(RayTaskError):  # If a shard cannot write, `flush` raises that error again below.
            self._poll()
            if self._loop.all_answered_at_once:  # Then a task that no shard has heard from holds no lease.
                self._tasks.cancel_unstarted()
        deadline, failure = time.monotonic() + _MAX_SILENCE, None
        while self._tasks and time.monotonic() < deadline:
            try:
                self._tasks.wait(_POLL_GAP)
                if self._tasks:
                    self._poll()  # The answers tell whether a task is waiting for the storage.
            except RayTaskError as error:
                failure = error
                self._run.folder.outages.stop_waiting()
            if self._run.folder.outages.is_waiting:
                deadline = time.monotonic() + _MAX_SILENCE
        self._tasks.cancel()
        self._shards.flush(_MAX_SILENCE)
        if failure:
            raise failure

    def _close(self) -> None:
        self._demand.clear()
        self._background.cancel()
        self._tasks.cancel()
        self._shards.kill()
        self._claim.own_quiet_at = self._tasks.quiet_at()
        self._monitor.close()
