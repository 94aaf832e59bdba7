"""The driver: it keeps shards and tasks running, passes on orders, and ends the run. No page passes through it.

When a shard dies, its successor starts at once and collects links, and every task is retired. The successor is built
from the output only when those tasks have written their files, or their leases have run out.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.driver.monitor import Monitor
from raycrawl.cluster.driver.reranker import Reranker
from raycrawl.cluster.driver.revisiter import Revisiter
from raycrawl.cluster.driver.shard_loader import ShardLoader
from raycrawl.cluster.driver.shard_pool import ShardHandle, ShardPool
from raycrawl.cluster.driver.task_pool import TaskPool
from raycrawl.cluster.workers.nodes import Nodes, explained
from raycrawl.cluster.workers.shard_actor import FENCING_LEASE_SECONDS
from raycrawl.engine.messages import ShardConfig, ShardStatus
from raycrawl.errors import CrawlError
from raycrawl.net.address_gates import with_margin
from raycrawl.records.links import FoundUrls
from raycrawl.schedule.partition import by_shard
from raycrawl.schedule.scheduler import LEASE_SECONDS, lease_horizon
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Run
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Ending, Progress

PATIENCE = 30.0  # with a shard or task that says nothing

_TICK = 0.2
_QUICK_TICK = 0.03
_LONGEST_TICK = 2.0  # a longer one means that the driver itself stood still, so nobody else is to blame
_ORDERS_GAP = 0.5


class Callbacks(NamedTuple):
    notify: Callable[[str], None]
    on_progress: Callable[[Progress], None]
    is_interrupted: Callable[[], bool]


class Driver:
    def __init__(
        self,
        run: Run,
        claim: FolderClaim,
        orders: CommandLog,
        home: str | None,
        callbacks: Callbacks,
        revisiter: Revisiter | None,
    ) -> None:
        """`home` is given only on a private Ray, and `revisiter` only in a recrawl."""
        self._revisiter = revisiter
        self._run, self._claim, self._orders, self._home, self._callbacks = run, claim, orders, home, callbacks
        self._nodes, self._monitor = Nodes(), Monitor(run)
        self._steered, self._reranker = run, Reranker(run, callbacks.notify)
        self._loading: ShardLoader | None = None
        self._orders_at = 0.0
        self._last_retired_task = self._orders_in_force = 0
        self._has_begun = False
        self.seconds = 0.0  # spent crawling, start-up and pauses aside
        self.most_nodes = 1
        try:
            self._nodes.check_files(run, callbacks.is_interrupted)
        except RayError as error:
            raise explained(error) from None
        self._shards = ShardPool(run, self._nodes, home)
        self._tasks = TaskPool(self._nodes, home, self._on_task_end)

    def crawl(self, seconds_left: float, is_complete: Callable[[Ending], bool]) -> Ending:
        """`is_complete` asks the output, which has the last word: links can be lost with a task."""
        try:
            self._claim.own_quiet_at = math.inf
            self._greet()
            while True:
                ending = self._watch(seconds_left)
                self._wind_down()
                if is_complete(ending):
                    return ending
                self._replace(self._shards.slots)
        except (RayError, CrawlError) as error:
            with suppress(RayError, CrawlError):
                self._wind_down()  # other nodes may still be able to write
            raise explained(error) from None
        finally:
            self._close()

    def _greet(self) -> None:
        if (wait := self._claim.quiet_at - time.monotonic()) > 1:
            self._callbacks.notify(f"the last run did not end cleanly: waiting {wait:.0f} s for its requests to end")
        if not any(self._nodes.cpus().values()):
            self._callbacks.notify("no node of the cluster has a CPU: waiting for one")
        if self._orders.overrides.paused:
            self._callbacks.notify(f"the crawl is paused: `raycrawl control {self._run.folder.name} resume` goes on")
        self._brief()

    def _watch(self, seconds_left: float) -> Ending:
        shards, tasks, limit = self._shards, self._tasks, self._run.job.limits.max_pages
        idle_at: list[int] | None = None
        last_tick = time.monotonic()
        while not self._callbacks.is_interrupted():
            now = time.monotonic()
            tick, last_tick = now - last_tick, now
            self.most_nodes = max(self.most_nodes, len(self._nodes.workers()))
            self.seconds += tick * (self._has_begun and not self._orders.overrides.paused)
            if not self._claim.is_held():
                time.sleep(_TICK)  # the shards' mandates run out meanwhile
                continue
            if self._take_orders():
                return "stopped"
            tasks.top_up(self._steered, shards.actors)
            self._load_when_safe()
            statuses, is_fresh_round = self._poll()
            self._note(statuses, min(tick, _LONGEST_TICK))
            is_whole = len(statuses) == len(shards.slots) and all(slot.is_open for slot in shards.slots)
            self._has_begun |= is_whole
            if is_whole:
                self._reranker.tend(sum(status.pages for status in statuses), shards.actors)
            # The shards answer at different moments, so only two idle rounds with nothing between them are proof.
            may_get_work = self._revisit(statuses) if is_whole else True
            is_idle = is_fresh_round and not may_get_work and all(status.is_idle for status in statuses)
            activity = [slot.status.activity for slot in shards.slots if slot.status] if is_idle else None
            if activity is not None and activity == idle_at:
                if not (self._revisiter and self._revisiter.goes_on()):
                    return "finished"
                self._brief()
            idle_at = activity
            if is_whole and limit is not None and sum(s.claim.used - s.on_lease for s in statuses) >= limit:
                return "max_pages"
            if shards.coordinator.ending:
                return shards.coordinator.ending
            if self.seconds >= seconds_left:
                return "max_time"
            awaits_cap = limit and any(s.claim.need == 2 and s.claim.used == s.claim.cap for s in statuses)
            is_urgent = idle_at or awaits_cap or not self._has_begun
            tasks.wait(_QUICK_TICK if is_urgent else min(_TICK, seconds_left - self.seconds))
        return "interrupted"

    def _revisit(self, statuses: list[ShardStatus]) -> bool:
        """Returns whether the shards may have more work than they have said."""
        if self._revisiter is None or self._orders.overrides.paused:
            return self._revisiter is not None
        are_files_in = self._tasks.quiet_at(self._last_retired_task) < math.inf
        return self._revisiter.tend(statuses, self._shards.actors, are_files_in=are_files_in)

    def _poll(self) -> tuple[list[ShardStatus], bool]:
        """The answers, and whether every shard was asked just now and has answered."""
        all_asked = all(slot.question is None for slot in self._shards.slots)
        statuses = self._shards.poll()
        for status in statuses:
            self._tasks.hear(status.callers)
        return statuses, all_asked and len(statuses) == len(self._shards.slots)

    def _note(self, statuses: list[ShardStatus], tick: float) -> None:
        self._shards.age(tick, PATIENCE)
        if dead := [slot for slot in self._shards.slots if slot.death]:
            for slot in dead:
                self._callbacks.notify(f"shard {slot.index} was lost, and is being rebuilt from the output")
            self._replace(dead)
        self._tasks.age(tick, PATIENCE)
        self._report(statuses)

    def _report(self, statuses: list[ShardStatus]) -> None:
        paused = self._orders.overrides.paused
        progress = self._monitor.observe(self._shards.slots, statuses, self._tasks.working, self.seconds, paused)
        if self._has_begun:
            self._callbacks.on_progress(progress)
        if self._home is None:
            self._nodes.demand(1 if paused else self._monitor.cpus_wanted)
        were_in_force = self._orders_in_force
        if self._tasks.have_drained(self._last_retired_task):
            self._orders_in_force = len(self._orders)
        news: dict[str, object] = {
            "orders": self._orders_in_force,
            "progress": progress._asdict() if self._has_begun else None,
        }
        if self._revisiter:
            news |= {"round": self._run.round, "freshness": self._revisiter.freshness}
        self._claim.publish(news, at_once=self._orders_in_force > were_in_force)

    def _take_orders(self) -> bool:
        """Returns whether to stop."""
        if time.monotonic() < self._orders_at:
            return False
        self._orders_at, before = time.monotonic() + _ORDERS_GAP, self._orders.overrides
        seeds, stop = self._orders.catch_up()
        if self._orders.overrides != before:
            self._brief()
        actors = self._shards.actors
        for actor, part in zip(actors, by_shard(seeds, len(actors)), strict=True) if seeds else ():
            actor.offer.remote(FoundUrls(part, {}))
        return stop

    def _brief(self) -> None:
        overrides = self._orders.overrides
        self._steered = self._run._replace(job=overrides.applied_to(self._run.job))
        # The processes of a private Ray die with the driver, but a cluster's may be out of its reach.
        self._claim.warn_of_leases(
            LEASE_SECONDS if self._home else FENCING_LEASE_SECONDS + lease_horizon(self._steered.job)
        )
        self._last_retired_task = self._tasks.last_number
        self._shards.tell("brief", ShardConfig(self._shards.actors, overrides, self._last_retired_task))

    def _replace(self, slots: list[ShardHandle]) -> None:
        self._tasks.expect_word({slot.node for slot in slots if slot.silence})
        for slot in list(slots):
            self._shards.replace(slot, self._tasks.last_number)
        self._brief()

    def _load_when_safe(self) -> None:
        if self._loading and not self._loading.is_over():
            return
        due = [
            slot
            for slot in self._shards.slots
            if not slot.is_loading
            and time.monotonic() >= max(self._tasks.quiet_at(slot.last_old_task), self._claim.quiet_at)
        ]
        if due:
            has_predecessor = self._run.number > 1 or any(slot.life > 1 for slot in due)
            wait = with_margin(self._steered.job.politeness.address_delay) * has_predecessor
            actors = {slot.index: slot.actor for slot in due}
            self._loading = ShardLoader(self._run, actors, len(self._shards.slots), wait)
            for slot in due:
                slot.is_loading = True

    def _on_task_end(self, number: int, was_lost: bool) -> None:
        self._shards.tell("end_task", number, was_lost)

    def _wind_down(self) -> None:
        self._shards.tell("stop")
        if self._loading:
            self._loading.abandon()
        with suppress(RayTaskError):  # `flush` raises it again
            if self._poll()[1]:
                self._tasks.dismiss_unstarted()
        deadline, failure = time.monotonic() + PATIENCE, None
        while self._tasks and time.monotonic() < deadline:
            try:
                self._tasks.wait(_TICK)
            except RayTaskError as error:
                failure = error
        self._tasks.cancel()
        self._shards.flush(PATIENCE)
        if failure:
            raise failure

    def _close(self) -> None:
        self._reranker.close()
        if self._revisiter:
            self._revisiter.close()
        self._tasks.cancel()
        self._shards.kill()
        self._claim.own_quiet_at = self._tasks.quiet_at()
        self._monitor.close()
        self._nodes.demand(0)
