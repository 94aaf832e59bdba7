"""The fetch task: a Ray task that takes leases from every shard, makes the requests, and writes the rows.

A task keeps nothing that matters, so it may die at any time. It works for LIFETIME seconds and then drains: it starts
no more requests, finishes those under way and its processing queue, reports everything, and returns. The driver starts
its successor as soon as it begins to drain. A draining task keeps its share of a CPU, so slow processors cannot make
tasks pile up on a node: Ray starts a further successor only when one of them has returned.

A draining task also finishes the pages that it is rendering, and still takes leases for their assets. But a task that
is retired may send nothing more, so it drops those pages.

Two things cut the processing short. A stop drops the unprocessed pages after _STOP_GRACE. The loss of a shard drops
them after _REBUILD_GRACE, because the shard is not rebuilt until the task has ended. A dropped page is fetched again.

While the storage is slow or failing, the task keeps its rows, takes no leases once its writer is full, and goes on
calling the shards, so that it is not taken for dead.
"""

import asyncio
import math
import os
from contextlib import suppress
from functools import partial
from time import monotonic, process_time
from typing import Any

import pyarrow as pa
import ray
import uvloop

from raycrawl.cluster.workers.fetch_writer import FetchWriter
from raycrawl.cluster.workers.nodes import require_shared_files
from raycrawl.cluster.workers.process import prepare_worker, raise_open_file_limit
from raycrawl.cluster.workers.shard_client import ShardClient
from raycrawl.engine.calls import Answer, Call
from raycrawl.engine.recorder import FetchRecorder
from raycrawl.engine.visit import Visit, VisitState
from raycrawl.net.dns import Resolver
from raycrawl.net.transports.selection import Transports
from raycrawl.net.visit import VisitContext, VisitDriver
from raycrawl.processing.bounded_parser import BoundedParser
from raycrawl.processing.processing_queue import ProcessingQueue, processors_for
from raycrawl.processing.rendering.render_queue import RenderQueue
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.leases import LOSSES_OF_A_SUSPECT
from raycrawl.records.rendering import AssetAnswer
from raycrawl.records.requests import Request
from raycrawl.schedule.partition import deal, shard_of_address, shard_of_url
from raycrawl.store.files.folder import Run
from raycrawl.web.urls import host_of_origin

LIFETIME = 300.0  # It is long because a successor has to connect to every host again.
_BROWSER_LIFETIME = 60.0  # A task that renders drains this soon, because only its end gives it a fresh browser.

_MAX_VISITS = 2000
_MAX_NEW_LEASES = 250  # A task asks for no more than this many from all the shards together.
_MAX_LAG = 0.25  # An event loop that is this many seconds behind has all the work that it can do.
_LATE_LAG = 0.02  # An event loop that is this far behind counts as busy, however little CPU time it gets.
_SATURATED_SHARE = 0.7  # A task that is busy for this share of its time calls the shards less often.

_STOP_GRACE = 1.0  # `ray job stop` allows three seconds by default.
_REBUILD_GRACE = 10.0  # This is twice the work that the processing queue aims to hold.

# These are the seconds between two calls to a shard, when there are up to four shards.
_BUSY_CALL_GAP = 0.05  # An actor call costs more than a page, so a task with many visits saves its reports up.
_IDLE_CALL_GAP = 0.1  # A task calls at least this often, even if it has nothing to say.
_URGENT_CALL_GAP = 0.02
_WRITING_CALL_GAP = 1.0  # A task that only waits for its last file calls this often.
_TIMER_STEP = 0.001  # uvloop rounds a shorter sleep to none.


def fetch(run: Run, number: int, shards: list[Any], home: str | None, lifetime: float, takes_shells: bool) -> None:
    """The function that Ray runs. `number` identifies the task within the run.

    `takes_shells` is false if this node has no browser, and another node has one.
    """
    prepare_worker(home)
    pa.set_memory_pool(pa.system_memory_pool())  # Arrow then uses the allocator that `prepare_worker` has tuned.
    require_shared_files(run)
    parser = BoundedParser()

    async def work() -> None:
        await FetchTask(run, number, shards, parser, takes_shells).run(lifetime)

    uvloop.run(work())
    if parser.has_runaway:
        # Only the end of the process stops that thread. The shards are first told that the task's rows are safe.
        ray.wait([shard.end_task.remote(number, False) for shard in shards], num_returns=len(shards), timeout=5)
        os._exit(1)


class FetchTask:
    """One task's event loop: a coroutine for each shard, one for each visit, one for processing and one for chores."""

    def __init__(self, run: Run, number: int, shards: list[Any], parser: BoundedParser, takes_shells: bool) -> None:
        job = run.job
        self._job, self._number, self._parser, self._takes_shells = job, number, parser, takes_shells
        self._loop = asyncio.get_running_loop()
        self._group = asyncio.TaskGroup()
        # A visit can use three file descriptors, and about 100 are left for everything else.
        self._transports = Transports(job, min(_MAX_VISITS, max((raise_open_file_limit() - 100) // 3, 8)))
        self._resolver = Resolver(job)
        self._writer = FetchWriter(run, number)
        self._outages = run.folder.outages
        self._recorder = FetchRecorder(job, self._writer.add_fetch, run.logins, self._writer.store_decision)
        processors = processors_for(job)
        self._processing = ProcessingQueue(processors, for_all_pages=job.extracts) if processors else None
        reader = ResponseReader(job, parser.markup)
        self._rendering = RenderQueue(job, reader, self._ask_for_asset, hands_back=not takes_shells)
        self._context = VisitContext(
            self._recorder, self._transports, reader, run.logins, self._processing, self._rendering, self._writer
        )
        self._clients = [ShardClient(shard, job.politeness.address_delay) for shard in shards]
        self._visits: dict[asyncio.Task[None], Visit] = {}
        # A task holds at most one request that is suspected of killing tasks. This is the visit that has it, or the
        # client whose call may bring one.
        self._suspect_holder: ShardClient | Visit | None = None
        self._lag = 0.0
        self._is_draining = self._is_retired = self._is_stopping = self._is_saturated = self._has_rendered = False
        self._shard_lost_at = math.inf

    async def run(self, lifetime: float) -> None:
        self._loop.call_later(lifetime, self._drain)
        try:
            async with self._group as group:
                background = [group.create_task(self._do_chores())]
                if self._processing is not None:
                    background.append(group.create_task(self._processing.run()))
                await asyncio.wait([group.create_task(self._call_shard(client)) for client in self._clients])
                # Work is left at this point only if every shard has died.
                if self._visits:
                    await asyncio.wait(self._visits)
                if self._processing is not None:
                    await self._processing.wait_until_empty()
                for task in background:
                    task.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            await self._rendering.close()
            self._resolver.close()
            await self._transports.close()
            self._writer.flush()

    @property
    def _has_unprocessed_pages(self) -> bool:
        return self._is_extracting or len(self._rendering) > 0

    @property
    def _is_extracting(self) -> bool:
        return self._processing is not None and len(self._processing) > 0

    @property
    def _awaits_assets(self) -> bool:
        return len(self._rendering) > 0 and any(client.awaits_assets for client in self._clients)

    async def _ask_for_asset(self, request: Request) -> AssetAnswer:
        return await self._clients[shard_of_url(request.url, len(self._clients))].ask_for_asset(self._number, request)

    async def _do_chores(self) -> None:
        """Commit files when they are due. Ten times a second, measure the load and check whether to stop."""
        interval = self._job.store.flush_interval
        tick = min(0.1, interval)
        commit_at = monotonic() + interval
        while True:
            before, cpu_before = monotonic(), process_time()
            if before >= min(commit_at, self._writer.commit_by):
                commit_at = before + interval
                self._writer.commit()
            if len(self._rendering) > 0 and not self._has_rendered:
                self._has_rendered = True
                self._loop.call_later(_BROWSER_LIFETIME, self._drain)
            delays_rebuild = before >= self._shard_lost_at + _REBUILD_GRACE and not self._visits
            if delays_rebuild or self._parser.has_runaway:
                self._stop()
            await asyncio.sleep(tick)
            elapsed = monotonic() - before
            self._lag = elapsed - tick
            self._count_time(elapsed, process_time() - cpu_before)

    def _count_time(self, elapsed: float, cpu_seconds: float) -> None:
        # A task that shares its core gets little CPU time, but its lag shows that it is busy.
        busy = elapsed if self._lag > _LATE_LAG else min(cpu_seconds, elapsed)
        self._is_saturated = busy > _SATURATED_SHARE * elapsed
        counters = self._recorder.counters
        states = [visit.state for visit in self._visits.values()]
        counters["alive"] += elapsed
        is_rendering = len(self._rendering) > 0 and not self._awaits_assets
        counters["busy"] += elapsed if self._is_extracting or is_rendering else busy
        counters["storage"] += elapsed if self._writer.is_full else 0.0
        counters["looking_up"] += elapsed * sum(visit.lease.address is None for visit in self._visits.values())
        counters["requesting"] += elapsed * states.count(VisitState.REQUESTING)

    async def _call_shard(self, client: ShardClient) -> None:
        """Keep calling one shard, until it dies or the task has drained and has nothing more to tell it."""
        while True:
            self._distribute_links()
            client.has_news.clear()
            call = self._next_call(client)
            asked_at = monotonic()
            answer = await client.exchange(call)
            if answer is None:
                self._shard_lost_at = min(self._shard_lost_at, monotonic())
                self._retire()
                return
            self._take_answer(client, call, answer, asked_at)
            if call.is_draining and not call.is_busy and not client.gates:
                self._writer.commit()
                if await self._writer.wait_until_written(_WRITING_CALL_GAP):
                    return
            await self._wait_for_next_call(client, call, answer)

    async def _wait_for_next_call(self, client: ShardClient, call: Call, answer: Answer) -> None:
        # With more shards each is called less often, so that the task's calls per second stay the same.
        slowdown = max(1.0, len(self._clients) / 4)
        answered_at = monotonic()
        # The gap shrinks as visits end, so the task does not sit out a long one with nothing to do.
        while (rest := answered_at + self._least_call_gap() * slowdown - monotonic()) > 0:
            await asyncio.sleep(min(max(rest, _TIMER_STEP), _URGENT_CALL_GAP))
        gap = min(max(answer.call_again_in, _URGENT_CALL_GAP), _IDLE_CALL_GAP * slowdown)
        refused_turns = set(call.turns_wanted).difference(turn.address for turn in answer.turns)
        is_waiting = bool(refused_turns) or client.awaits_assets
        may_have_become_idle = call.is_busy and not self._visits and not self._has_unprocessed_pages
        with suppress(TimeoutError):
            async with asyncio.timeout(_URGENT_CALL_GAP if is_waiting or may_have_become_idle else gap):
                await client.has_news.wait()

    def _least_call_gap(self) -> float:
        return min(_BUSY_CALL_GAP, 0.001 * len(self._visits)) * (4 if self._is_saturated else 1)

    def _distribute_links(self) -> None:
        for index, part in deal(*self._recorder.links.take(), len(self._clients)).items():
            self._clients[index].add_links(*part)

    def _next_call(self, client: ShardClient) -> Call:
        has_work = bool(self._visits) or self._has_unprocessed_pages
        is_busy = has_work or any(other.has_undelivered for other in self._clients)
        outgoing = client.take_outgoing(monotonic(), self._writer.file_number)
        address_reports, turns_wanted = client.gates.take_messages()
        holder = self._suspect_holder
        is_over = isinstance(holder, Visit) and holder.state is VisitState.ENDED and not holder.has_pages_in_processing
        if holder is None or is_over:
            self._suspect_holder = client
        return Call(
            task=self._number,
            found_urls=outgoing.found_urls,
            scores=outgoing.scores,
            reports=outgoing.reports,
            processed=outgoing.processed,
            address_reports=address_reports,
            turns_wanted=turns_wanted,
            room=math.ceil(self._room_for_leases() / len(self._clients)),
            committed=self._writer.committed,
            counters=self._recorder.take_counters(),
            is_busy=is_busy,
            is_draining=self._is_draining,
            takes_suspect=self._suspect_holder is client,
            takes_shells=self._takes_shells,
            assets=outgoing.assets,
            withdrawn_assets=outgoing.withdrawn_assets,
            awaits_assets=self._awaits_assets,
            storage_outage=self._outages.cause,
        )

    def _room_for_leases(self) -> int:
        if self._is_draining or self._lag > _MAX_LAG or self._writer.is_full or not self._rendering.has_room:
            return 0
        capacity = self._transports.capacity
        if self._processing is not None:
            capacity = min(capacity, self._processing.room_for_leases)
        return min(max(capacity - len(self._visits), 0), _MAX_NEW_LEASES)

    def _take_answer(self, client: ShardClient, call: Call, answer: Answer, asked_at: float) -> None:
        if answer.stop:
            self._stop()
        elif answer.drain:
            self._retire()
        client.gates.take_answer(answer.turns, answer.recalled, asked_at)
        if self._suspect_holder is client:
            self._suspect_holder = None
        for lease in answer.leases:
            visit = Visit(lease, self._recorder, asked_at)
            # A call that was made while draining had no room, so its leases are those that a browser waits for.
            if self._is_retired or (self._is_draining and not call.is_draining):
                client.report_lease(visit)
                continue
            if lease.losses == LOSSES_OF_A_SUSPECT:
                self._suspect_holder = visit
            task = self._group.create_task(self._run_visit(client, visit))
            self._visits[task] = visit
            task.add_done_callback(partial(self._end_visit, client))

    async def _run_visit(self, client: ShardClient, visit: Visit) -> None:
        driver = VisitDriver(visit, self._context, client.report_processing)
        address = visit.lease.address
        if address is None:
            async with self._resolver.turn(host_of_origin(visit.lease.origin), visit.lease.duration) as has_turn:
                if has_turn:  # Otherwise the lease goes back unused, which costs the host nothing.
                    await driver.look_up(self._resolver)
        elif self._job.politeness.address_delay:
            owner = self._clients[shard_of_address(address, len(self._clients))]
            with owner.gates.using(address) as gate:
                await driver.make_requests(gate)
        else:
            await driver.make_requests(None)

    def _end_visit(self, client: ShardClient, task: asyncio.Task[None]) -> None:
        visit = self._visits.pop(task)
        client.report_lease(visit)

    def _drain(self) -> None:
        """Start nothing more. Requests under way may finish, and the other URLs go back with the reports."""
        self._is_draining = True
        for task, visit in self._visits.items():
            visit.stop()
            if visit.state is VisitState.ENDED:
                task.cancel()
        for client in self._clients:
            client.has_news.set()

    def _retire(self) -> None:
        if not self._is_retired:
            self._is_retired = True
            self._drain()
            self._rendering.abandon()

    def _stop(self) -> None:
        """Retire, and abandon whatever is not done within _STOP_GRACE."""
        if not self._is_stopping:
            self._is_stopping = True
            self._retire()
            self._loop.call_later(_STOP_GRACE, self._abandon_work)

    def _abandon_work(self) -> None:
        for task in self._visits:
            task.cancel()
        if self._processing is not None:
            self._processing.abandon()
