"""A whole crawl in one process and in virtual time.

The shards, the run loop and the visits are the real ones, from `engine`. This module stands in for what `cluster` adds
to them: the clock, the calls between processes, and the fetch tasks, of which there is here only one. The simulator
and the tests that need no network are both configurations of it.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple, Protocol

from raycrawl.config.job import Job
from raycrawl.engine.calls import Call, Counters
from raycrawl.engine.recorder import FetchRecorder
from raycrawl.engine.run_loop import RunLoop
from raycrawl.engine.shard import Shard
from raycrawl.engine.visit import Visit, VisitState
from raycrawl.records.decisions import Decision
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.leases import Lease, Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.partition import by_shard, deal
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.summaries import Ending
from raycrawl.web.http.logins import Logins

TASK = 1  # This is the number by which the shards know the one fetch task.

_FILE_NUMBER = 1  # The task reports all its rows as being in this file.
_MAX_LAG = 0.25  # A task whose CPUs are this many seconds behind asks for no more leases, as a real one does.
_URGENT_POLL_GAP, _LONGEST_POLL_GAP = 0.03, 5.0
_ROUNDING = 1e-9  # A wake-up comes this much late, so that rounding cannot leave the clock just short of a timer.

# A process is a generator that yields each time at which it wants to go on.
_Process = Iterator[float]


class Response(NamedTuple):
    """The answer to a request, in the two steps in which a visit takes it."""

    fetch: Fetch  # This is what a transport knows: the status, the headers and the duration.
    read: Callable[[Fetch], Fetch]  # This completes the fetch from the body, as a `ResponseReader` does.
    seconds: float = 0.0  # The response ends this long after the request has started.

    @staticmethod
    def already_read(fetch: Fetch, seconds: float = 0.0) -> "Response":
        """Make the response for a fetch whose outcome and links are known without a body."""
        transferred = Result(Outcome.OK, fetch.result.status, fetch.result.duration)
        return Response(Fetch(fetch.request, transferred, fetch.started), lambda _: fetch, seconds)


class Network(Protocol):
    """It stands in for DNS and for the web's servers."""

    def look_up(self, host: str, visit: Visit, now: float) -> Lookup: ...

    def send(self, request: Request, visit: Visit, now: float) -> Response:
        """`visit` has the request's lease, and gives its Cookie header."""


class Log(Protocol):
    """It is told what a real crawl would write to the output."""

    def fetched(self, fetch: Fetch, *, final: bool) -> None: ...

    def decided(self, decisions: Sequence[Decision], now: float) -> None: ...


class TaskModel(NamedTuple):
    """How the stand-in for the tasks and the driver behaves. By default nothing takes any time."""

    connections: int = 1000  # At most this many visits are under way at once.
    call_seconds: float = 0.0  # A shard answers this long after the task has something to tell it.
    lookup_seconds: float = 0.0
    read_seconds: float = 0.0  # The CPUs together take this long for each response, and take them one at a time.
    address_gap: float = 0.0  # Requests to one address start at least this far apart. This stands in for turns.
    poll_gap: float | None = None  # The shards are polled this often. With None, whenever the task has no visit.
    requests_per_visit: float = math.inf  # A visit gives the rest of its lease back after this many requests.
    commits_rows: bool = True  # If this is false, no row is confirmed as written, so a lost task loses them all.
    shares_limits: bool = True  # If this is false, the shards get no page caps and nothing from the coordinator.


class VirtualDriver:
    """Give it seeds with `offer`, and call `run`. Virtual time is also Unix time, so it begins at midnight UTC.

    The same inputs always give the same crawl. Between two calls of `run`, the caller may offer more, move `now`
    forwards, or use `shards` directly.
    """

    def __init__(
        self, job: Job, network: Network, log: Log, model: TaskModel, shards: int = 1, logins: Logins | None = None
    ) -> None:
        self.now = 0.0
        self.shards = [
            Shard(Scheduler(job, SeenSet(), SqliteSpillStore(), shards, logins=logins), index, shards)
            for index in range(shards)
        ]
        self.was_idle = False  # No shard had any work left at the last poll.
        self.before_poll: Callable[[], None] = lambda: None
        self._network, self._log, self._model = network, log, model
        self._loop = RunLoop(job, shards, job.limits.max_time or math.inf)
        self._recorder = FetchRecorder(job, lambda fetch, final: log.fetched(fetch, final=final), logins)
        self._events: list[tuple[float, int, _Process]] = []
        self._serial_numbers = count()
        self._until = self._next_call_at = math.inf
        self._open_visits = self._requests = 0
        self._ended_visits: list[list[Visit]] = [[] for _ in range(shards)]  # Each list awaits a call to its shard.
        self._address_free_at: defaultdict[str | None, float] = defaultdict(float)
        self._cpu_free_at = 0.0
        for shard in self.shards:
            shard.open(self.now)

    def offer(self, requests: Iterable[Request]) -> None:
        for shard, part in zip(self.shards, by_shard(requests, len(self.shards)), strict=True):
            shard.offer(part, self.now)
        self._empty_outboxes()

    def run(self, until: float = math.inf, max_events: float = math.inf) -> Ending | None:
        """Crawl until the run ends, and return why it did.

        Return None instead if nothing more can happen without waiting for a time after `until`. Visits that are under
        way at that time are finished. Raise RuntimeError after `max_events` steps.
        """
        self._until = until
        self._loop.go_on(self.now)
        if self._model.poll_gap is None:
            self._call_at(self.now)
        else:
            self._start(self._keep_polling(self._model.poll_gap), self.now)
        events = 0
        while self._events and self._loop.ending is None:
            if (events := events + 1) > max_events:
                raise RuntimeError(f"the crawl has not come to rest after {max_events} steps")
            at, _, process = heapq.heappop(self._events)
            self.now = max(self.now, at)
            if (resume_at := next(process, None)) is not None:
                self._start(process, resume_at)
        return self._loop.ending

    def _start(self, process: _Process, at: float) -> None:
        heapq.heappush(self._events, (at, next(self._serial_numbers), process))

    def _empty_outboxes(self) -> None:
        """Carry the shards' messages until there are no more, and then log their decisions."""
        while mail := [each for shard in self.shards for each in shard.take_messages(self.now).items()]:
            for index, messages in mail:
                self.shards[index].receive(messages, self.now)
        for shard in self.shards:
            if decisions := shard.take_decisions():
                self._log.decided(decisions, self.now)

    # These methods play the driver.

    def _keep_polling(self, least_gap: float) -> _Process:
        """Poll less often in a long crawl, which needs no fine clock, and in a lull, in which nothing changes."""
        gap, requests_before = least_gap, 0
        while self.now <= self._until and not self._poll():
            self._call_when_due()
            if self._requests > requests_before:
                gap = min(max(least_gap, self.now / 1000), _LONGEST_POLL_GAP)
            elif not self._loop.is_urgent:
                gap *= 1.3
            requests_before = self._requests
            yield self.now + min(_URGENT_POLL_GAP if self._loop.is_urgent else gap, self._loop.seconds_left)

    def _poll(self) -> Ending | None:
        self.before_poll()
        self.was_idle = True
        for index, request in self._loop.ask().items():
            if not self._model.shares_limits:
                request = request._replace(page_cap=None, allowance=None)
            # No shard can be cut off here, so its fencing lease never ends, however far apart the polls are.
            status = self.shards[index].status(request._replace(last_clock=math.inf), self.now)
            self._loop.hear(index, status)
            self.was_idle &= status.is_idle
        self._empty_outboxes()
        return self._loop.decide(self.now)

    # These methods play the fetch task.

    def _call_when_due(self) -> None:
        """A real task asks again and again. This one skips the calls that could bring it no lease."""
        if self._open_visits < self._model.connections:
            due = min(shard.scheduler.next_wakeup(self.now) for shard in self.shards)
            if due <= max(self._until, self.now):
                self._call_at(due + _ROUNDING)

    def _call_at(self, at: float) -> None:
        """Have the task call the shards at this time, unless an earlier call is planned."""
        if (at := max(at, self.now + self._model.call_seconds)) < self._next_call_at:
            self._next_call_at = at
            self._start(self._call_unless_replaced(at), at)

    def _call_unless_replaced(self, at: float) -> _Process:
        if at == self._next_call_at:
            self._next_call_at = math.inf
            self._call_shards()
        yield from ()

    def _call_shards(self) -> None:
        """Give every shard its reports and links first, so that each lease is chosen with all that is known."""
        polls_now = self._model.poll_gap is None
        is_lagging = self._cpu_free_at - self.now > _MAX_LAG
        calls = self._compose_calls(0 if is_lagging else self._model.connections - self._open_visits)
        for shard, call in zip(self.shards, calls, strict=True):
            shard.accept(call, self.now)
        self._empty_outboxes()
        if polls_now and not self._open_visits:
            while not self._poll() and self._loop.awaits_confirmation:
                pass
        if is_lagging:
            self._call_at(self._cpu_free_at - _MAX_LAG)
        elif self._loop.ending is None:
            self._take_leases(calls)
            self._call_when_due()

    def _compose_calls(self, room: int) -> list[Call]:
        parts = deal(*self._recorder.links.take(), len(self.shards))
        calls = [
            Call(
                task=TASK,
                found_urls=parts[index].found_urls,
                scores=[parts[index].scores],
                reports=[visit.report(self.now, _FILE_NUMBER) for visit in visits],
                address_reports=[],
                turns_wanted=[],
                room=math.ceil(room / len(self.shards)),
                committed=_FILE_NUMBER if self._model.commits_rows else 0,
                counters=Counters(),
                is_busy=self._open_visits > 0,
                is_draining=False,
            )
            for index, visits in enumerate(self._ended_visits)
        ]
        self._ended_visits = [[] for _ in self.shards]
        return calls

    def _take_leases(self, calls: Sequence[Call]) -> None:
        """The shards take turns at being first, since the last may find the task's connections all in use."""
        first = next(self._serial_numbers) % len(self.shards)
        for index in (*range(first, len(self.shards)), *range(first)):
            call, room = calls[index], self._model.connections - self._open_visits
            if room < call.room:
                call = call._replace(room=room)
            for lease in self.shards[index].answer(call, self.now, self.now).leases:
                self._open_visits += 1
                self._start(self._visit(lease, index), self.now)
        self._empty_outboxes()

    def _visit(self, lease: Lease, shard_index: int) -> _Process:
        visit = Visit(lease, self._recorder, asked_at=self.now)
        visit.begin(self.now, self.now)
        while visit.state is VisitState.LOOKING_UP:
            yield max(visit.due, self.now) + self._model.lookup_seconds
            visit.finish_lookup(self._network.look_up(visit.host_to_look_up, visit, self.now), self.now)
        requests = 0
        while visit.state is VisitState.WAITING and requests < self._model.requests_per_visit:
            requests += 1
            yield from self._request(visit)
        self._open_visits -= 1
        self._ended_visits[shard_index].append(visit)
        self._call_at(self.now)

    def _request(self, visit: Visit) -> _Process:
        model, address = self._model, visit.lease.address
        if visit.due > self.now:
            yield visit.due
        if model.address_gap:
            start = min(max(self.now, self._address_free_at[address]), visit.deadline)
            if start < visit.deadline:
                self._address_free_at[address] = start + model.address_gap
            if start > self.now:
                yield start
        request = visit.start_request(self.now, self.now)
        if request is None:
            return
        self._requests += 1
        response = self._network.send(request, visit, self.now)
        if response.seconds:
            yield self.now + response.seconds
        fetch = visit.finish_response(response.fetch, self.now)
        if model.read_seconds:
            self._cpu_free_at = max(self._cpu_free_at, self.now) + model.read_seconds
            yield self._cpu_free_at
        visit.finish_reading(response.read(fetch))
        if len(self.shards) > 1 or self._open_visits < model.connections:
            self._call_at(self.now)  # The response's links may give a shard a lease to hand out.
