"""The fetch task. It pulls leases for its lifetime, writes what it fetches, and keeps nothing that matters."""

import asyncio
import os
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from time import monotonic, process_time, time
from typing import Any

import pyarrow as pa
import ray
import uvloop
from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.workers.nodes import require_shared_files
from raycrawl.cluster.workers.process import prepare_worker, raise_open_file_limit
from raycrawl.engine.calls import LATENCY_BOUNDS, Answer, Call, Counters
from raycrawl.net.address_gates import AddressGates
from raycrawl.net.dns import Resolver
from raycrawl.net.transports.selection import Transports
from raycrawl.net.visit import Visit, VisitContext
from raycrawl.processing.bounded_parser import BoundedParser
from raycrawl.processing.plugin_process import PluginProcess
from raycrawl.processing.read_queue import ReadingQueue
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.leases import LOSSES_OF_A_SUSPECT, Lease
from raycrawl.records.links import FoundUrls, LinkScores
from raycrawl.records.outcomes import Outcome
from raycrawl.schedule.failures import retries
from raycrawl.schedule.hosts.robots_fetch import robots_request
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.schedule.partition import deal, shard_of_address
from raycrawl.store.files.folder import Run
from raycrawl.store.tables.columns import ColumnRegistry
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import Writer
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.validators import sets_state
from raycrawl.web.urls import host_of_origin

LIFETIME = 60.0

_MAX_VISITS = 2000
_MAX_NEW_LEASES = 250
_MAX_LAG = 0.25  # an event loop this far behind has all the work that it can do
_LATE, _SATURATED = 0.02, 0.7
_STOP_GRACE = 1.0  # `ray job stop` allows three seconds in all
_BUSY_CALL_GAP = 0.05  # an actor call costs more than a page, so a busy task saves its business up
_IDLE_CALL_GAP = 0.1
_TURN_CALL_GAP = 0.02


def fetch(run: Run, number: int, shards: list[Any], home: str | None, lifetime: float) -> None:
    prepare_worker(home)
    pa.set_memory_pool(pa.system_memory_pool())  # the allocator that has just been tuned
    require_shared_files(run)
    if uvloop.run(_fetch(run, number, shards, lifetime)).has_runaway:
        ray.wait([shard.end_task.remote(number, False) for shard in shards], num_returns=len(shards), timeout=5)
        os._exit(1)


async def _fetch(run: Run, number: int, shards: list[Any], lifetime: float) -> BoundedParser:
    task = _FetchTask(run, number, shards)
    await task.run(lifetime)
    return task.parser


@dataclass
class _Line:
    """The business waiting to go to one shard."""

    shard: Any
    news: asyncio.Event
    gates: AddressGates
    found_urls: FoundUrls = field(default_factory=lambda: FoundUrls([], {}))
    scores: list[LinkScores] = field(default_factory=list)
    ended: list[Visit] = field(default_factory=list)
    is_delivering: bool = False
    is_dead: bool = False

    @property
    def has_business(self) -> bool:
        return not self.is_dead and bool(any(self.found_urls) or self.ended or self.is_delivering)


class _FetchTask:
    def __init__(self, run: Run, number: int, shards: list[Any]) -> None:
        self._run, self._job, self._number = run, run.job, number
        self._transports = Transports(run.job, min(_MAX_VISITS, max((raise_open_file_limit() - 100) // 3, 8)))
        self.parser = BoundedParser()
        reader = ResponseReader(run.job, self.parser.markup)
        self._plugin_process, self._columns = (
            PluginProcess(run.job) if run.job.extracts else None,
            ColumnRegistry(run.folder),
        )
        masking = Masking(run.job, run.logins)
        self._visitor = VisitContext(
            run.job, self._transports, reader, ReadingQueue(), self._on_fetch, masking, run.logins, self._plugin_process
        )
        self._resolver = Resolver(run.job)
        self._writer = Writer(run.folder, f"fetches/{run.number:05}/{number:06}", FETCHES)
        self._lines: list[_Line] = []
        for shard in shards:
            news = asyncio.Event()
            self._lines.append(_Line(shard, news, AddressGates(run.job.politeness.address_delay, news.set)))
        self._visits: dict[asyncio.Task[None], Visit] = {}
        self._links = LinkBatch(run.job)
        self._tally = Counters()
        self._rows = self._lookups = 0
        self._suspect: _Line | Visit | None = None  # the line that may bring one, or the visit that has one
        self._lag = 0.0
        self._is_draining = self._is_stopping = self._is_saturated = False

    async def run(self, lifetime: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._loop.call_later(lifetime, self._drain)
        try:
            async with asyncio.TaskGroup() as self._group:
                chores = [self._group.create_task(self._do_chores())]
                if self._plugin_process:
                    chores.append(self._group.create_task(self._plugin_process.run()))
                await asyncio.wait([self._group.create_task(self._keep_line(line)) for line in self._lines])
                if self._visits:
                    await asyncio.wait(self._visits)
                for chore in chores:
                    chore.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._resolver.close()
            await self._transports.close()
            self._writer.flush()

    async def _do_chores(self) -> None:
        interval = self._job.store.flush_interval
        tick, commit_at = min(0.1, interval), monotonic() + interval
        while True:
            before, cpu_before, held_up_before = monotonic(), process_time(), self._writer.seconds_held_up
            if before >= commit_at:
                commit_at = before + interval
                self._writer.commit()
            await asyncio.sleep(tick)
            elapsed = monotonic() - before
            self._lag = elapsed - tick
            self._tally["alive"] += elapsed
            # A task that shares its core gets little CPU time, but it is late.
            busy = elapsed if self._lag > _LATE else min(process_time() - cpu_before, elapsed)
            self._is_saturated = busy > _SATURATED * elapsed
            self._tally["busy"] += elapsed if self._plugin_process and self._plugin_process.is_busy else busy
            self._tally["storage"] += self._writer.seconds_held_up - held_up_before
            self._tally["looking_up"] += elapsed * self._lookups
            self._tally["requesting"] += elapsed * sum(visit.is_requesting for visit in self._visits.values())

    async def _keep_line(self, line: _Line) -> None:
        crowding = max(1.0, len(self._lines) / 4)
        while True:
            self._deal_links()
            line.news.clear()
            call, asked_at = self._compose(line), monotonic()
            try:
                answer: Answer = await line.shard.exchange.remote(call)
            except RayTaskError:
                raise
            except RayError:
                line.is_dead = True  # its successor learns all that it needs from our files
                self._drain()
                return
            line.is_delivering = False
            self._links.confirm(call.found_urls, answer.refused)
            self._take(line, answer, asked_at)
            if call.is_draining and not call.is_busy and not line.gates:
                return
            pause = min(_BUSY_CALL_GAP, 0.001 * len(self._visits)) * (4 if self._is_saturated else 1)
            await asyncio.sleep(pause * crowding)
            gap = min(max(answer.call_again_in, _TURN_CALL_GAP), _IDLE_CALL_GAP * crowding)
            if len(answer.turns) < len(call.turns_wanted) or (call.is_busy and not self._visits):
                gap = _TURN_CALL_GAP
            with suppress(TimeoutError):
                async with asyncio.timeout(gap):
                    await line.news.wait()

    def _deal_links(self) -> None:
        for line, (found_urls, scores) in zip(self._lines, deal(*self._links.take(), len(self._lines)), strict=True):
            if any(found_urls):
                line.found_urls.add(found_urls)
                line.news.set()
            if any(scores):
                line.scores.append(scores)

    def _compose(self, line: _Line) -> Call:
        is_busy = bool(self._visits) or any(other.has_business for other in self._lines)
        is_full = self._is_draining or self._lag > _MAX_LAG
        capacity = min(self._transports.capacity, self._plugin_process.room if self._plugin_process else _MAX_VISITS)
        room = 0 if is_full else min(capacity - len(self._visits), _MAX_NEW_LEASES)
        returned, wanted = line.gates.business()
        self._suspect = self._suspect or line
        call = Call(
            task=self._number,
            found_urls=line.found_urls,
            scores=line.scores,
            reports=[visit.report(self._writer.file_number) for visit in line.ended],
            turns_returned=returned,
            turns_wanted=wanted,
            room=max(-(-room // len(self._lines)), 0),
            committed=self._writer.committed,
            tally=self._tally,
            is_busy=is_busy,
            is_draining=self._is_draining,
            takes_suspect=self._suspect is line,
        )
        line.is_delivering = bool(any(line.found_urls) or line.ended)
        line.found_urls, line.scores, line.ended, self._tally = FoundUrls([], {}), [], [], Counters()
        return call

    def _take(self, line: _Line, answer: Answer, asked_at: float) -> None:
        if answer.stop:
            self._stop()
        elif answer.drain and not self._is_draining:
            self._drain()
        for turn in answer.turns:
            line.gates.grant(turn, asked_at)
        if self._suspect is line:
            self._suspect = None
        for lease in answer.leases:
            visit = Visit(lease, asked_at, self._visitor)
            if self._is_draining:
                line.ended.append(visit)
                line.news.set()
                continue
            if lease.losses == LOSSES_OF_A_SUSPECT:
                self._suspect = visit
            work = self._visit(lease, visit) if lease.address else self._look_up(lease, visit)
            task = self._group.create_task(work)
            self._visits[task] = visit
            task.add_done_callback(partial(self._end_visit, line))

    async def _visit(self, lease: Lease, visit: Visit) -> None:
        if lease.address and self._job.politeness.address_delay:
            owner = self._lines[shard_of_address(lease.address, len(self._lines))]
            with owner.gates.using(lease.address) as gate:
                await visit.run(gate)
        else:
            await visit.run(None)

    async def _look_up(self, lease: Lease, visit: Visit) -> None:
        started, host = time(), host_of_origin(lease.origin)
        self._lookups += 1
        try:
            lookup = await self._resolver.look_up(host, trusted=lease.trusted)
            if lease.tries_www and lookup.outcome is Outcome.DNS_NOT_FOUND:
                twin = await self._resolver.look_up(f"www.{host}")
                lookup = lookup._replace(has_www=twin.outcome in (Outcome.OK, Outcome.PRIVATE_ADDRESS))
        finally:
            self._lookups -= 1
        visit.lookup = lookup
        if lookup.outcome in (Outcome.DNS_NOT_FOUND, Outcome.DNS_ERROR) and not lookup.has_www:
            result = Result(lookup.outcome, duration=max(time() - started, 0.0), error=lookup.error)
            self._on_fetch(Fetch(robots_request(lease.origin), result, started))

    def _end_visit(self, line: _Line, task: asyncio.Task[None]) -> None:
        line.ended.append(visit := self._visits.pop(task))
        if self._suspect is visit:
            self._suspect = None
        line.news.set()

    def _on_fetch(self, fetch: Fetch) -> bool:
        run, request, result = self._run, fetch.request, fetch.result
        final = retries.is_final(request, result, self._job.fetch.retries) and sets_state(request, result)
        self._rows += 1
        fetch_id = f"{run.number}-{self._number}-{self._rows}"
        row = fetch_row(fetch, fetch_id, run.number, final=final, keep_body=self._job.store.body, round=run.round)
        urls = len(fetch.links.anchors) + len(fetch.entries)
        size = len(fetch.body or b"") + len(fetch.text or b"") + 100 * urls
        if self._plugin_process:
            self._columns.announce(fetch.extracted.columns)
            size += len(fetch.extracted.fields or "") + len(fetch.extracted.main_text or "")
        self._writer.add(row, size)
        if final:
            self._links.add(fetch)
        tally = self._tally
        tally["pages"] += request.kind == "page" and result.outcome in (Outcome.OK, Outcome.UNCHANGED)
        tally["errors"] += retries.is_error(request, result)
        tally[result.outcome] += 1
        tally[LATENCY_BOUNDS[bisect_left(LATENCY_BOUNDS, result.duration)]] += 1
        if self.parser.has_runaway:
            self._loop.call_soon(self._stop)
        return not retries.ends_lease(result)

    def _drain(self) -> None:
        """Start nothing more. Requests under way may finish; the other URLs go back with the reports."""
        self._is_draining = True
        for task, visit in self._visits.items():
            visit.end_lease()
            if not (visit.is_requesting or visit.is_extracting):
                task.cancel()
        for line in self._lines:
            line.news.set()

    def _stop(self) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            self._drain()
            self._loop.call_later(_STOP_GRACE, self._abandon_visits)

    def _abandon_visits(self) -> None:
        for task in self._visits:
            task.cancel()
