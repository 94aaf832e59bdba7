"""The shard actor: the Ray wrapper around `engine.shard.Shard`."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.workers.nodes import require_shared_files
from raycrawl.cluster.workers.process import prepare_shard
from raycrawl.cluster.workers.shard_loader import ShardLoader
from raycrawl.engine.calls import Answer, Call
from raycrawl.engine.messages import ShardConfig, ShardStatus, StatusRequest
from raycrawl.engine.shard import Shard
from raycrawl.records.decisions import RobotsRead
from raycrawl.schedule.admission.seen import SeenLinks
from raycrawl.schedule.partition import partitions_of_shard
from raycrawl.schedule.recrawl.pending_urls import PendingUrls
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.checkpoints.manifest import Sources
from raycrawl.store.checkpoints.parts import Part
from raycrawl.store.checkpoints.writer import write_layer
from raycrawl.store.files.folder import Run
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.store.tables.writer import DecisionWriter

_URGENT_COMMIT_SECONDS = 0.5
_LOG_GAP = 30.0
_LEAST_SURVEY_GAP = 1.0
_SURVEY_SHARE = 0.01  # A shard spends at most this share of its time on surveys of all its hosts.


class _RemoteSeen:
    """The shard's seen set, which lives in its dedup actor."""

    def __init__(self, dedup: Any) -> None:
        self._dedup = dedup

    def check(self, add: Sequence[int], probe: Sequence[int]) -> tuple[list[bool], list[bool]]:
        answer: tuple[list[bool], list[bool]] = _answer_of_dedup(self._dedup.check.remote(add, probe))
        return answer

    def check_links(self, admitted: bytes, refused: bytes, undecided: bytes) -> SeenLinks:
        answer: SeenLinks = _answer_of_dedup(self._dedup.check_links.remote(admitted, refused, undecided))
        return answer


def _answer_of_dedup(call: Any) -> Any:
    try:
        return ray.get(call)
    except RayTaskError:
        raise
    except RayError:
        os._exit(1)  # The dedup actor is dead. The shard dies too, so that the driver rebuilds the two together.


class ShardActor:
    """The actor around a `Shard`. It adds a clock, a loader, a writer of decisions, and a way to the other shards.

    Ray runs one of its methods at a time. `life` is 1 for a run's first shards, and is higher for each
    later one. `home` is the user's HOME if the actor has inherited the private one of a laptop's Ray.
    """

    def __init__(self, run: Run, index: int, shards: int, life: int, dedup: Any, home: str | None) -> None:
        prepare_shard(home)
        self._run, self._index, self._life = run, index, life
        scheduler = Scheduler(
            run.job, _RemoteSeen(dedup), SqliteSpillStore(), shards, is_recrawl=run.round > 0, logins=run.logins
        )
        scheduler.admission.only = run.only
        if run.limits_new_urls:
            scheduler.intake.pending_urls = PendingUrls(scheduler.host_table.order, run.job.store.urls_in_memory)
        self._shard = Shard(scheduler, index, shards)
        self._writer = DecisionWriter(run.folder, run.number, f"shard{index}.{life}", waits_for_room=False)
        self._storage_outage: str | None = None  # A task has reported this since the last status.
        self._peers: list[Any] = []
        # The output is read and checkpoints are written on a thread, so that the shard goes on answering.
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._partitions = partitions_of_shard(index, shards)
        self._loader = ShardLoader(run, self._partitions, self._apply_from_thread)
        self._wants_loading = True
        self._loadings: list[Future[None]] = []
        self._loaders_call: tuple[Any, ...] = ()  # This is the method that the loader waits for, and its arguments.
        self._layer: Future[list[Part]] = Future()
        self._survey_at = self._commit_at = self._log_at = 0.0

    def __repr__(self) -> str:
        return f"shard-{getattr(self, '_index', '?')}"  # Ray asks for this even if `__init__` has failed.

    def exchange(self, call: Call) -> Answer:
        """Answer a fetch task. Taking in its links can be slow, so the clock is read again before leases are given."""
        self._storage_outage = call.storage_outage or self._storage_outage
        if self._writer.is_full:
            call = call._replace(room=0)  # More pages would bring more decisions.
        self._shard.accept(call, time.monotonic())
        answer = self._shard.answer(call, time.monotonic(), time.time())
        self._empty_outboxes()
        return answer

    def apply(self, method: Callable[..., object], *arguments: Any) -> None:
        """Call a method of `Shard` with these arguments and the time, as in `apply.remote(Shard.revisit, requests)`."""
        method(self._shard, *arguments, time.monotonic())
        self._empty_outboxes()

    def configure(self, config: ShardConfig, peers: list[Any]) -> None:
        """`peers` has the actor of every shard, this one included."""
        self._peers = peers
        self.apply(Shard.configure, config)
        self._survey_at = self._log_at = 0.0

    def load(self, method: Callable[..., None], sources: Sources, *arguments: Any) -> None:
        """Begin to run a method of `ShardLoader`. The next status after a failure raises its error."""
        if not self._loadings:
            require_shared_files(self._run)
            if self._run.number > 1 or self._life > 1:
                self.apply(Shard.assume_predecessor)
        self._loadings.append(self._thread.submit(method, self._loader, sources, *arguments))

    def apply_loaded(self) -> None:
        """Make the call that the loader's thread has left in `_loaders_call`."""
        method, *arguments = self._loaders_call
        was_open = self._shard.is_open
        self.apply(method, *arguments)
        if (not was_open and self._shard.is_open) or method is Shard.open:
            self._survey_at = self._log_at = 0.0

    def begin_layer(self, sources: Sources) -> None:
        """Begin to write this shard's parts of a layer of the checkpoint."""
        self._layer = self._thread.submit(write_layer, self._run.folder, sources, self._partitions)

    def written_layer(self) -> list[Part] | None:
        """Return those parts, or None while they are being written."""
        return self._layer.result() if self._layer.done() else None

    def end_task(self, task: int, was_lost: bool) -> None:
        self.apply(Shard.end_task, task, was_lost)

    def status(self, request: StatusRequest) -> ShardStatus:
        """The driver calls this several times a second, so the actor also does its periodic work here."""
        for loading in filter(Future.done, self._loadings if self._wants_loading else ()):
            loading.result()
        self._do_periodic_work(time.monotonic())
        status = self._shard.status(request, time.monotonic())
        self._empty_outboxes()
        outage = self._storage_outage or self._run.folder.outages.cause
        self._storage_outage = None
        return status._replace(storage_outage=outage)

    def stop(self) -> None:
        self._shard.stop()
        self._wants_loading = False
        self._writer.commit()  # The process may be killed before the driver has had time to call `flush`.

    def flush(self) -> str | None:
        """Return None when every decision so far is in the output. In an outage of the storage, return its cause."""
        while not self._writer.flush_within(1.0):
            if cause := self._run.folder.outages.cause:
                return cause
        return None

    def retire(self) -> None:
        self._shard.retire()
        self._wants_loading = False

    def hand_over(self) -> str | dict[str, float]:
        """Flush, and return what `Shard.rests` does. In an outage of the storage, return its cause."""
        return self.flush() or self._shard.rests(time.monotonic())

    def _apply_from_thread(self, method: Callable[..., None], *arguments: Any) -> None:
        """Have the actor's own thread call a method of `Shard` for the loader, and wait until it has.

        The actor calls itself, so the loader's batches take their turns among the tasks' calls. The arguments stay in
        this process, so they need no pickling.
        """
        if not self._wants_loading:
            raise CancelledError
        self._loaders_call = method, *arguments
        ray.get(self._peers[self._index].apply_loaded.remote())

    def _empty_outboxes(self) -> None:
        now = time.monotonic()
        for index, messages in self._shard.take_messages(now).items():
            self._peers[index].apply.remote(Shard.receive, messages)
        decisions = self._shard.take_decisions()
        self._writer.record(decisions)
        # A successor must keep to a long Crawl-delay before it has read robots.txt, so that decision is written soon.
        usual_delay = self._shard.scheduler.host_table.job.politeness.delay
        if any(isinstance(decision, RobotsRead) and decision.delay > usual_delay for decision in decisions):
            self._commit_at = min(self._commit_at, now + _URGENT_COMMIT_SECONDS)

    def _do_periodic_work(self, now: float) -> None:
        if now >= self._commit_at:
            self._commit_at = now + self._run.job.store.flush_interval
            self._writer.commit()
        if now >= self._survey_at:
            # The cost is CPU time. By the clock, a short stall of a busy machine would put the next survey far off.
            cpu_before = time.thread_time()
            self._shard.survey(now)
            self._survey_at = now + max(_LEAST_SURVEY_GAP, (time.thread_time() - cpu_before) / _SURVEY_SHARE)
        if now >= self._log_at:
            self._log_at = now + _LOG_GAP
            print(self._log_line(now), file=sys.stderr, flush=True)

    def _log_line(self, now: float) -> str:
        shard, scheduler = self._shard, self._shard.scheduler
        host_table = scheduler.host_table
        state = "loading"
        if shard.is_open:
            state = "paused" if host_table.overrides.paused else "open"
        return (
            f"{self!r} {state}: {host_table.pages:,} pages, {host_table.work:,} URLs queued,"
            f" {shard.overview.active_hosts:,} hosts active, {scheduler.hosts_ready(now):,} ready,"
            f" {len(scheduler.active_leases):,} on lease"
        )
