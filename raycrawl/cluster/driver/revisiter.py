"""The driver's part in a recrawl: planning revisits from the output, on a thread, and handing them to the shards.

A plan is never stored. Whatever a shard loses has left no row, so the next plan names it again.
"""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import count
from typing import Any

import ray

from raycrawl.cluster.workers.nodes import result_or_loss
from raycrawl.engine.messages import ShardStatus
from raycrawl.records.requests import Request, StoredVersion
from raycrawl.schedule.admission.scope import in_batches
from raycrawl.schedule.partition import by_shard
from raycrawl.schedule.recrawl.pending_urls import PendingCounts
from raycrawl.schedule.recrawl.planner import Planner, every_revisit, sitemap_revisits
from raycrawl.schedule.recrawl.request_budget import RateBudget, RoundBudget, shared_out
from raycrawl.store.files.folder import Run
from raycrawl.store.query.history import History
from raycrawl.store.query.link_graph import importance
from raycrawl.summaries import Freshness

_SITEMAP_SHARE, _FEWEST_SITEMAPS = 0.25, 20  # read again, for each page request that a round may make
_REST = 10  # between plans, times as long as one takes
_PLANS_FOR_A_SWEEP = 100
_SPARE = 1.5
_PATIENCE = 600.0  # with a revisit that has left no row
_LEAST_DRY_ROUND = 60.0


class Revisiter(ABC):
    def __init__(self, run: Run) -> None:
        self._run, self._actors = run, list[Any]()
        self._thread: threading.Thread | None = None
        self._history: History | None = None
        self._error: Exception | None = None
        self._is_closed = False
        self._turns = count()
        self.freshness: Freshness | None = None

    def tend(self, statuses: Sequence[ShardStatus], actors: list[Any], *, are_files_in: bool) -> bool:
        """Returns whether it may have given the shards work since they answered."""
        self._actors = actors
        if self._thread and not self._thread.is_alive():
            self._thread = None
            if self._error:
                raise self._error
            return True
        return self._tend(statuses, are_files_in=are_files_in) or self._thread is not None

    @abstractmethod
    def _tend(self, statuses: Sequence[ShardStatus], *, are_files_in: bool) -> bool: ...

    @abstractmethod
    def goes_on(self) -> bool:
        """Asked when the shards are out of work. If so, the driver has every task write its files."""

    def close(self) -> None:
        self._is_closed = True
        if self._history:
            self._history.interrupt()
        if self._thread:
            self._thread.join(1.0)

    def _start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                self._error = None if self._is_closed else error

        self._thread = threading.Thread(target=run, name="revisiting", daemon=True)
        self._thread.start()

    def _read(self) -> History:
        self._wait([actor.flush.remote() for actor in self._actors])
        self._history = History(self._run.folder)
        return self._history

    @cached_property
    def _ranks(self) -> dict[str, float]:
        return importance(self._run.folder, self._run.job)

    @cached_property
    def _left_out(self) -> int:
        """As at the round's first plan, which is near enough for an estimate."""
        return self._history.urls_left_out() if self._history else 0

    @cached_property
    def _runs_without_bodies(self) -> list[int]:
        return self._history.runs_without_bodies() if self._history and self._run.job.store.body else []

    def _gather(self, history: History) -> tuple[int, float | None]:
        return history.gather(self._run.round, runs_without_bodies=self._runs_without_bodies)

    def _plan(self, most: int, *, waiting: int = 0, **terms: Any) -> tuple[list[tuple[Request, float]], int]:
        """The revisits, and the number of URLs that they were chosen from."""
        self._read().record_edits(self._run, str(next(self._turns)))
        history = self._read()
        (urls, first_at), now = self._gather(history), time.time()
        planner = Planner(self._run.job, self._ranks, now, now - (first_at or now), urls)
        for held, looks in history.parts():
            planner.take_in(held, looks, most=most, **terms)
        self.freshness = planner.freshness((waiting + self._left_out) / max(urls, 1))
        return planner.revisits(), urls

    def _send_sitemaps(self, count: float) -> int:
        most = None if count == math.inf else max(int(_SITEMAP_SHARE * count), _FEWEST_SITEMAPS)
        sitemaps = sitemap_revisits(self._read().sitemaps(self._run.round, most))
        self._send_and_wait(sitemaps)
        return len(sitemaps)

    def _send(self, requests: Iterable[Request]) -> list[Any]:
        actors = self._actors
        parts = by_shard(requests, len(actors))
        return [actor.revisit.remote(part) for actor, part in zip(actors, parts, strict=True) if part]

    def _send_and_wait(self, requests: list[Request]) -> None:
        for batch in () if self._is_closed else in_batches(requests, self._run.job):
            self._wait(self._send(batch))

    def _wait(self, calls: list[Any]) -> None:
        while calls and not self._is_closed:
            done, calls = ray.wait(calls, timeout=0.2)
            for call in done:
                result_or_loss(call)

    def _release(self, total: int, stocks: Sequence[PendingCounts]) -> None:
        found, turn = min(total, sum(pending.found for pending in stocks)), next(self._turns)
        of_found = shared_out(found, [pending.found for pending in stocks], turn)
        of_backlog = shared_out(total - found, [pending.backlog for pending in stocks], turn)
        for actor, *parts in zip(self._actors, of_found, of_backlog, strict=True):
            if sum(parts):
                actor.release.remote(sum(parts))


class OneRound(Revisiter):
    """Under a budget the sitemaps are read first, since their dates say where to spend it."""

    def __init__(self, run: Run, most_new: float) -> None:
        super().__init__(run)
        self._budget = run.job.limits.max_pages or math.inf
        self._request_budget = RoundBudget(self._budget, run.job.recrawl.discovery, most_new)
        self._planned_for: list[Any] | None = None  # the shards that had the last plan
        self._has_begun = self._awaits_files = self._is_exhausted = False
        self._committed = 0
        self._last_plan: tuple[int, set[str]] | None = None

    def _tend(self, statuses: Sequence[ShardStatus], *, are_files_in: bool) -> bool:
        self._committed, stocks = _committed(statuses), [status.pending for status in statuses]
        if not self._has_begun or (self._awaits_files and are_files_in):
            self._planned_for, self._awaits_files = self._actors, False
            self._start(self._stage if self._has_begun else self._begin)
            self._has_begun = True
        if self._thread or self._awaits_files:
            return True
        is_idle = all(status.is_idle for status in statuses)
        granted = self._request_budget.new_urls(
            self._committed, PendingCounts(*map(sum, zip(*stocks, strict=True))), is_idle=is_idle
        )
        if granted:
            self._release(granted, stocks)
        return granted > 0

    def goes_on(self) -> bool:
        has_money = self._budget < math.inf and not self._is_exhausted
        self._awaits_files = has_money or self._planned_for != self._actors
        return self._awaits_files

    def _begin(self) -> None:
        if not self._send_sitemaps(self._budget) or self._budget == math.inf:
            self._stage()

    def _stage(self) -> None:
        if self._budget == math.inf:
            return self._send_everything()
        most = self._request_budget.next_stage(self._committed)
        requests = [request for request, _ in self._plan(most)[0]]
        plan = self._committed, {request.url for request in requests}
        self._is_exhausted, self._last_plan = len(requests) < most or plan == self._last_plan, plan
        if self._is_exhausted:
            self._request_budget.run_out_of_revisits()
        return self._send_and_wait(requests)

    def _send_everything(self) -> None:
        history = self._read()
        self._gather(history)
        for held, _ in history.parts():
            self._send_and_wait(every_revisit(self._run.job, held, time.time()))
        for rows in history.forbidden(self._run.round) if self._run.job.recrawl.discovery else ():
            self._send_and_wait([Request(*row, cash=0.0, stored_version=StoredVersion()) for row in rows])


class Continuous(Revisiter):
    """The output lags behind the requests, so a page is not handed out again until its last visit shows there."""

    def __init__(self, run: Run, request_budget: RateBudget) -> None:
        super().__init__(run)
        self._request_budget, self._rate = request_budget, run.job.recrawl.rate
        self._due: deque[tuple[Request, float]] = deque()
        self._next: list[tuple[Request, float]] | None = None
        self._out: dict[str, tuple[float, float]] = {}  # by URL: its last request in the output, and when it was sent
        self._began, self._plan_at = time.monotonic(), -math.inf
        self._period, self._is_dry = run.job.store.flush_interval, False
        request_budget.begin_round()

    def _tend(self, statuses: Sequence[ShardStatus], *, are_files_in: bool) -> bool:
        now, stocks = time.monotonic(), [status.pending for status in statuses]
        queued, new = sum(status.queued for status in statuses), sum(map(sum, stocks))
        if self._next is not None:
            self._take_plan(self._next, now)
        if now >= self._plan_at and not self._thread:
            self._start(partial(self._replan, queued, queued + new))
        if self._plan_at == -math.inf:
            return True  # or new URLs would have all of the first requests
        revisits, granted = self._request_budget.grant(_committed(statuses), queued, len(self._due), new, now)
        sent = [self._due.popleft() for _ in range(revisits)]
        self._out.update((request.url, (asked_at, now)) for request, asked_at in sent)
        self._send(request for request, _ in sent)
        if granted:
            self._release(granted, stocks)
        # With every host set aside, a new round tries them again.
        return not (self._is_dry and not new and now - self._began > _LEAST_DRY_ROUND)

    def goes_on(self) -> bool:
        return False

    def _take_plan(self, plan: list[tuple[Request, float]], now: float) -> None:
        self._out = {url: out for url, out in self._out.items() if now - out[1] < max(_PATIENCE, 2 * self._period)}
        self._due = deque(each for each in plan if self._out.get(each[0].url, (None,))[0] != each[1])
        self._next, self._is_dry = None, not plan

    def _replan(self, queued: int, waiting: int) -> None:
        job, began = self._run.job, time.monotonic()
        if self._plan_at == -math.inf:
            self._send_sitemaps(self._rate * job.recrawl.round_time)
        # The plan also names the pages whose visits have yet to show.
        within = _SPARE * self._period + job.store.flush_interval
        most = math.ceil(self._rate * within) + queued
        self._next, urls = self._plan(most, waiting=waiting, within=within, again=True)
        rest = _REST * (time.monotonic() - began)
        planned_for, self._period = (
            self._period,
            max(job.store.flush_interval, rest, urls / self._rate / _PLANS_FOR_A_SWEEP),
        )
        self._plan_at = began + min(planned_for, self._period)


def _committed(statuses: Sequence[ShardStatus]) -> int:
    return sum(status.claim.used + status.queued for status in statuses)
