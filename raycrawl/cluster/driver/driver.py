"""The driver of a real crawl. It drives `engine.run_loop.RunLoop` with Ray. No page or frontier passes through it.

It passes on an operator's commands, reports progress, and ends the run. supervisor.py keeps the processes running.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from ray.exceptions import RayError

from raycrawl.cluster.batch.reranker import Reranker
from raycrawl.cluster.batch.revisiter import Revisiter
from raycrawl.cluster.driver.context import DriverContext
from raycrawl.cluster.driver.monitor import Monitor
from raycrawl.cluster.driver.supervisor import Supervisor
from raycrawl.cluster.workers.demand import Demand
from raycrawl.cluster.workers.nodes import explained
from raycrawl.engine.messages import ShardStatus
from raycrawl.engine.shard import Shard
from raycrawl.errors import CrawlError
from raycrawl.schedule.partition import by_shard
from raycrawl.store.checkpoints.parts import DamagedCheckpoint
from raycrawl.store.export.views_file import ViewsFile
from raycrawl.store.files.folder import Run
from raycrawl.store.runs.long_list import LongList
from raycrawl.summaries import Ending

_POLL_GAP, _URGENT_POLL_GAP = 0.2, 0.03
# A longer gap between two polls means that the driver itself stood still, so it does not count as others' silence.
_LONGEST_POLL_GAP = 2.0
_COMMANDS_GAP = 0.5
_NEW_FIELDS_GAP = 1.0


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
        self._run, self._context, self._revisiter = run, context, revisiter
        self._claim, self._commands = context.claim, context.commands
        self._monitor, self._demand = Monitor(run), Demand()
        self._views_file = ViewsFile(run.folder)
        self._update_views_at = 0.0
        self._read_commands_at = 0.0
        self._commands_in_force = 0  # Every task now obeys this many files of commands.
        self.most_nodes = 1
        try:
            context.nodes.check_files(run, context.is_interrupted)
        except RayError as error:
            raise explained(error) from None
        supervisor = self._supervisor = Supervisor(run, seconds_allowed, context, long_list)
        self._shards, self._tasks, self._loop = supervisor.shards, supervisor.tasks, supervisor.loop
        self._reranker = Reranker(run, supervisor.background, context.batch_tasks, context.notify)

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
            self._supervisor.configure_shards()
            while True:
                ending = self._poll_until_the_end()
                self._wind_down()
                self._show_new_fields(at_once=True)
                if is_complete(ending):
                    return ending
                self._supervisor.rearrange_shards(all_anew=True)
                self._loop.go_on(time.monotonic())
        except (RayError, CrawlError) as error:
            self._run.folder.outages.stop_waiting()
            with suppress(RayError, CrawlError):
                self._wind_down()  # The tasks on other nodes may still be able to write what they have.
            raise explained(error) from None
        finally:
            self._demand.clear()
            self._supervisor.close()
            self._monitor.close(self._shards)

    @property
    def _is_paused(self) -> bool:
        return self._commands.overrides.paused

    def _warn_of_waits(self) -> None:
        notify = self._context.notify
        if (wait := self._claim.quiet_at - time.monotonic()) > 1:
            notify(f"the last run did not end cleanly: waiting {wait:.0f} s for its requests to end")
        if not any(self._context.nodes.cpus().values()):
            notify("no node of the cluster has a CPU: waiting for one")
        if self._is_paused:
            notify(f"the crawl is paused: `raycrawl control {self._run.folder.name} resume` goes on")

    def _poll_until_the_end(self) -> Ending:
        loop, supervisor, last_poll = self._loop, self._supervisor, time.monotonic()
        while not self._context.is_interrupted():
            now = time.monotonic()
            gap = now - last_poll
            last_poll = now
            self.most_nodes = max(self.most_nodes, len(self._context.nodes.workers()))
            loop.count_time(now, is_paused=self._is_paused)
            if not self._claim.is_held():
                time.sleep(_POLL_GAP)  # With no polls the shards' fencing leases run out, and the requests stop.
                continue
            if self._take_commands():
                return "stopped"
            supervisor.start_what_is_due()
            try:
                supervisor.background.raise_error()
                statuses = supervisor.poll()
            except DamagedCheckpoint as damage:
                supervisor.start_without_checkpoint(explained(damage))
                continue
            supervisor.count_silence(min(gap, _LONGEST_POLL_GAP))
            is_planning = self._revisiter is not None and self._revisiter.is_planning
            if supervisor.follow_the_cluster(self._monitor.cpus_wanted, may_get_more_work=is_planning):
                continue  # The statuses are those of shards that are gone.
            self._report()
            self._show_new_fields()
            if ending := self._decide(statuses):
                return ending
            self._tasks.wait(_URGENT_POLL_GAP if loop.is_urgent else min(_POLL_GAP, max(loop.seconds_left, 0)))
        return "interrupted"

    def _decide(self, statuses: list[ShardStatus]) -> Ending | None:
        """Give the reranker and the revisiter their turns, and then ask the run loop whether the run has ended."""
        loop, supervisor, revisiter, actors = self._loop, self._supervisor, self._revisiter, self._shards.actors
        if loop.all_open:
            self._reranker.start_if_due(sum(status.pages for status in statuses), actors)
        may_get_work = revisiter is not None
        if revisiter and loop.all_open and not self._is_paused:
            are_written = self._tasks.have_ended(supervisor.last_retired_task)
            may_get_work = revisiter.advance(statuses, actors, supervisor.background, are_files_written=are_written)
        ending = loop.decide(time.monotonic(), is_paused=self._is_paused, may_get_work=may_get_work)
        if ending == "finished" and revisiter and revisiter.wants_another_plan():
            supervisor.configure_shards()  # This retires the tasks, so they write the files that the next plan reads.
            loop.go_on(time.monotonic())
        return loop.ending

    def _report(self) -> None:
        """Tell the user, the autoscaler and `raycrawl status` how the run stands."""
        progress = self._monitor.observe(self._shards, self._tasks.working, self.seconds, self._is_paused)
        if self._loop.has_begun:
            self._context.on_progress(progress)
        if self._context.home is None:
            self._demand.ask(self._monitor.cpus_wanted)
        were_in_force = self._commands_in_force
        if self._tasks.have_drained(self._supervisor.last_retired_task):
            self._commands_in_force = len(self._commands)
        # `raycrawl control` reads `orders`, which counts commands. The key is stored, so it cannot be renamed.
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
        self._read_commands_at = time.monotonic() + _COMMANDS_GAP
        before = self._commands.overrides
        seeds, stop, reload = self._commands.catch_up()
        if reload:
            self._supervisor.rearrange_shards(all_anew=True)
        elif self._commands.overrides != before:
            self._supervisor.configure_shards()
        if seeds:
            actors = self._shards.actors
            for actor, part in zip(actors, by_shard(seeds, len(actors)), strict=True):
                actor.apply.remote(Shard.offer, part)
        return stop

    def _wind_down(self) -> None:
        self._demand.clear()  # This comes first, because the process may be killed before the uploads are done.
        self._supervisor.wind_down()
