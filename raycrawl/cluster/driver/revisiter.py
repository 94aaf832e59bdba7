"""The driver's part in a recrawl: it plans revisits from the output in the background, and hands them to the shards.

Which pages are worth a revisit, and how the requests are split between revisits and new URLs, is decided in
`schedule.recrawl`. A plan is never stored. A revisit that a shard loses has left no row, so the next plan names it
again.
"""

import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from itertools import count
from typing import Any, NamedTuple

from raycrawl.cluster.driver.background import Background, Cancellation
from raycrawl.cluster.workers.nodes import result_or_loss
from raycrawl.engine.messages import ShardStatus
from raycrawl.engine.shard import Shard
from raycrawl.records.requests import Request, StoredVersion
from raycrawl.schedule.admission.scope import in_batches
from raycrawl.schedule.partition import by_shard
from raycrawl.schedule.recrawl.pending_urls import PendingCounts
from raycrawl.schedule.recrawl.planner import Planner, every_revisit, sitemap_revisits
from raycrawl.schedule.recrawl.request_budget import RateBudget, RoundBudget, divide_among_shards
from raycrawl.store.files.folder import Run
from raycrawl.store.query.history import History
from raycrawl.store.query.link_graph import importance
from raycrawl.summaries import Freshness

_SITEMAP_SHARE = 0.25  # A round reads at most this many sitemaps again for each page request that it may make.
_FEWEST_SITEMAPS = 20  # It may read this many whatever its recrawl budget.
_REST_FACTOR = 10  # The time between two plans is at least this many times as long as one takes.
_PLANS_FOR_A_SWEEP = 100  # At most this many plans are made in the time that it takes to request every URL once.
_PLAN_MARGIN = 1.5  # A plan covers this many times the interval to the next one, in case that one is late.
_RESEND_AFTER = 600.0  # A revisit that has left no row for this many seconds may be handed out again.
_SHORTEST_EMPTY_ROUND = 60.0


class _Revisit(NamedTuple):
    request: Request
    last_request_at: float  # This is the Unix time of the latest request for the URL that the output shows.


class _SentRevisit(NamedTuple):
    last_request_at: float  # This is as in the plan that named the revisit.
    sent_at: float


class Revisiter(ABC):
    """What the two kinds of recrawl share. One revisiter serves one run.

    The driver calls `advance` at each poll. A revisiter has at most one piece of work in the background at a time, and
    the methods that take a `Cancellation` run there.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._actors: list[Any] = []
        self._work: Future[None] | None = None
        self._serial_numbers = count()
        self._runs_without_bodies: list[int] | None = None
        self._urls_left_out: int | None = None
        self.freshness: Freshness | None = None  # This is the estimate of the latest plan.

    def advance(
        self, statuses: Sequence[ShardStatus], actors: list[Any], background: Background, *, are_files_written: bool
    ) -> bool:
        """Do what is due, and return whether the shards may have been given work since they answered, or soon will be.

        `are_files_written` says that every retired task has ended, so that its rows are in the output.
        """
        self._actors = actors
        if self._work and self._work.done():
            self._work = None
            return True
        return self._advance(statuses, background, are_files_written=are_files_written) or self._work is not None

    @abstractmethod
    def wants_another_plan(self) -> bool:
        """The driver asks this when the shards are out of work. If so, it retires the tasks, and the run goes on."""

    @abstractmethod
    def _advance(self, statuses: Sequence[ShardStatus], background: Background, *, are_files_written: bool) -> bool: ...

    def _start(self, background: Background, work: Callable[[Cancellation], None]) -> None:
        self._work = background.start("revisiter", work)

    def _read_history(self, cancellation: Cancellation) -> History:
        """Open the output, once it has all the decisions that the shards have made so far."""
        _wait_for([actor.flush.remote() for actor in self._actors], cancellation)
        return cancellation.watch(History(self._run.folder))

    @cached_property
    def _ranks(self) -> dict[str, float]:
        return importance(self._run.folder, self._run.job)

    def _gather(self, history: History) -> tuple[int, float | None]:
        """Prepare `history.parts()`. Return the number of URLs in them, and the time of the first request."""
        if self._runs_without_bodies is None:
            self._runs_without_bodies = history.runs_without_bodies() if self._run.job.store.body else []
        return history.gather(self._run.round, runs_without_bodies=self._runs_without_bodies)

    def _plan(
        self, cancellation: Cancellation, most: int, *, waiting: int = 0, **options: Any
    ) -> tuple[list[_Revisit], int]:
        """Return the best revisits, and the number of URLs that they were chosen from. `options` go to the planner."""
        self._read_history(cancellation).record_edits(self._run, str(next(self._serial_numbers)))
        history = self._read_history(cancellation)
        (urls, first_at), now = self._gather(history), time.time()
        planner = Planner(self._run.job, self._ranks, now, now - (first_at or now), urls)
        for pages_held, visits in history.parts():
            cancellation.check()
            planner.add_batch(pages_held, visits, most=most, **options)
        if self._urls_left_out is None:  # The count at the round's first plan is near enough for an estimate.
            self._urls_left_out = history.urls_left_out()
        self.freshness = planner.freshness((waiting + self._urls_left_out) / max(urls, 1))
        return [_Revisit(*revisit) for revisit in planner.revisits()], urls

    def _send_sitemaps(self, page_requests: float, cancellation: Cancellation) -> int:
        """Queue sitemaps to be read again, in proportion to the round's page requests. Return their number."""
        most = None if page_requests == math.inf else max(int(_SITEMAP_SHARE * page_requests), _FEWEST_SITEMAPS)
        sitemaps = sitemap_revisits(self._read_history(cancellation).sitemaps(self._run.round, most))
        self._send_and_wait(sitemaps, cancellation)
        return len(sitemaps)

    def _send(self, requests: Iterable[Request]) -> list[Any]:
        actors = self._actors
        parts = by_shard(requests, len(actors))
        return [actor.apply.remote(Shard.revisit, part) for actor, part in zip(actors, parts, strict=True) if part]

    def _send_and_wait(self, requests: list[Request], cancellation: Cancellation) -> None:
        cancellation.check()
        for batch in in_batches(requests, self._run.job):
            _wait_for(self._send(batch), cancellation)

    def _release_new_urls(self, total: int, pending: Sequence[PendingCounts]) -> None:
        """Have the shards queue this many of their pending URLs. Those found in this round go before the backlog."""
        found, turn = min(total, sum(counts.found for counts in pending)), next(self._serial_numbers)
        shares_of_found = divide_among_shards(found, [counts.found for counts in pending], turn)
        shares_of_backlog = divide_among_shards(total - found, [counts.backlog for counts in pending], turn)
        for actor, of_found, of_backlog in zip(self._actors, shares_of_found, shares_of_backlog, strict=True):
            if of_found or of_backlog:
                actor.apply.remote(Shard.release_pending, of_found + of_backlog)


class OneRoundRevisiter(Revisiter):
    """A recrawl of one round. With no recrawl budget, it revisits every page.

    With one, it goes in stages, and plans each from the output when the shards have run out of work. The sitemaps are
    then read before the first plan, since their dates say where the requests are best spent.
    """

    def __init__(self, run: Run, most_new: float) -> None:
        super().__init__(run)
        self._budget = run.job.limits.max_pages or math.inf
        self._request_budget = RoundBudget(self._budget, run.job.recrawl.discovery, most_new)
        self._planned_for: list[Any] | None = None  # These shard actors were given the last plan.
        self._has_begun = self._awaits_files = self._is_out_of_revisits = False
        self._committed = 0
        self._last_plan: tuple[int, set[str]] | None = None

    def wants_another_plan(self) -> bool:
        can_spend_more = self._budget < math.inf and not self._is_out_of_revisits
        has_lost_a_shard = self._planned_for != self._actors
        self._awaits_files = can_spend_more or has_lost_a_shard
        return self._awaits_files

    def _advance(self, statuses: Sequence[ShardStatus], background: Background, *, are_files_written: bool) -> bool:
        self._committed, pending = _committed(statuses), [status.pending for status in statuses]
        if not self._has_begun or (self._awaits_files and are_files_written):
            self._planned_for, self._awaits_files = self._actors, False
            self._start(background, self._plan_stage if self._has_begun else self._begin)
            self._has_begun = True
        if self._work or self._awaits_files:
            return True
        is_idle = all(status.is_idle for status in statuses)
        granted = self._request_budget.new_urls(self._committed, _all_pending(statuses), is_idle=is_idle)
        if granted:
            self._release_new_urls(granted, pending)
        return granted > 0

    def _begin(self, cancellation: Cancellation) -> None:
        sitemaps = self._send_sitemaps(self._budget, cancellation)
        if not sitemaps or self._budget == math.inf:
            self._plan_stage(cancellation)

    def _plan_stage(self, cancellation: Cancellation) -> None:
        if self._budget == math.inf:
            self._send_everything(cancellation)
            return
        most = self._request_budget.next_stage(self._committed)
        revisits, _ = self._plan(cancellation, most)
        requests = [revisit.request for revisit in revisits]
        plan = self._committed, {request.url for request in requests}
        # If a plan is the same as the last one, then the shards refused all of that one, and would do so again.
        self._is_out_of_revisits, self._last_plan = len(requests) < most or plan == self._last_plan, plan
        if self._is_out_of_revisits:
            self._request_budget.run_out_of_revisits()
        self._send_and_wait(requests, cancellation)

    def _send_everything(self, cancellation: Cancellation) -> None:
        history = self._read_history(cancellation)
        self._gather(history)
        for held, _ in history.parts():
            self._send_and_wait(every_revisit(self._run.job, held, time.time()), cancellation)
        if self._run.job.recrawl.discovery:  # A site's robots.txt may now allow what it has always forbidden.
            for rows in history.forbidden(self._run.round):
                requests = [
                    Request(url, depth, via, cash=0.0, stored_version=StoredVersion()) for url, depth, via in rows
                ]
                self._send_and_wait(requests, cancellation)


class ContinuousRevisiter(Revisiter):
    """One round of a continuous recrawl. It plans again and again, and hands out revisits at `recrawl.rate`.

    The output lags behind the requests, so a new plan names pages that were revisited a moment ago. Such a page is not
    handed out again until its last revisit shows in the output.
    """

    def __init__(self, run: Run, request_budget: RateBudget) -> None:
        super().__init__(run)
        self._request_budget, self._rate = request_budget, run.job.recrawl.rate
        self._due: deque[_Revisit] = deque()
        self._next_plan: list[_Revisit] | None = None  # The background work leaves its plan here.
        self._sent: dict[str, _SentRevisit] = {}
        self._began, self._plan_at = time.monotonic(), -math.inf
        self._plan_interval, self._is_plan_empty = run.job.store.flush_interval, False
        request_budget.begin_round()

    def wants_another_plan(self) -> bool:
        return False

    @property
    def _has_planned(self) -> bool:
        return self._plan_at > -math.inf

    def _advance(self, statuses: Sequence[ShardStatus], background: Background, *, are_files_written: bool) -> bool:
        now, pending = time.monotonic(), _all_pending(statuses)
        queued, new = sum(status.queued for status in statuses), pending.found + pending.backlog
        if self._next_plan is not None:
            self._take_plan(self._next_plan, now)
        if now >= self._plan_at and not self._work:
            self._start(background, partial(self._replan, queued, queued + new))
        if not self._has_planned:
            return True  # Nothing is granted before the first plan, or new URLs would get all of the first requests.
        revisits, granted = self._request_budget.grant(_committed(statuses), queued, len(self._due), new, now)
        sent = [self._due.popleft() for _ in range(revisits)]
        self._sent.update((revisit.request.url, _SentRevisit(revisit.last_request_at, now)) for revisit in sent)
        self._send(revisit.request for revisit in sent)
        if granted:
            self._release_new_urls(granted, [status.pending for status in statuses])
        # A plan is empty when every host has been set aside. The round then ends early, so that the next tries them.
        is_round_over = self._is_plan_empty and not new and now - self._began > _SHORTEST_EMPTY_ROUND
        return not is_round_over

    def _take_plan(self, plan: list[_Revisit], now: float) -> None:
        longest_wait = max(_RESEND_AFTER, 2 * self._plan_interval)
        self._sent = {url: sent for url, sent in self._sent.items() if now - sent.sent_at < longest_wait}
        self._due = deque(revisit for revisit in plan if not self._is_under_way(revisit))
        self._next_plan, self._is_plan_empty = None, not plan

    def _is_under_way(self, revisit: _Revisit) -> bool:
        """Whether the URL has been handed out, and the output has shown no newer request for it since."""
        sent = self._sent.get(revisit.request.url)
        return sent is not None and sent.last_request_at == revisit.last_request_at

    def _replan(self, queued: int, waiting: int, cancellation: Cancellation) -> None:
        job, began = self._run.job, time.monotonic()
        if not self._has_planned:
            self._send_sitemaps(self._rate * job.recrawl.round_time, cancellation)
        # The plan will also name the pages that are queued, or whose rows are not yet written, so it is made larger.
        within = _PLAN_MARGIN * self._plan_interval + job.store.flush_interval
        most = math.ceil(self._rate * within) + queued
        self._next_plan, urls = self._plan(cancellation, most, waiting=waiting, within=within, again=True)
        rest = _REST_FACTOR * (time.monotonic() - began)
        interval = max(job.store.flush_interval, rest, urls / self._rate / _PLANS_FOR_A_SWEEP)
        self._plan_at = began + min(self._plan_interval, interval)  # This plan was sized for the old interval.
        self._plan_interval = interval


def _wait_for(calls: list[Any], cancellation: Cancellation) -> None:
    """Wait for calls to shards. One that has died is no error here, since the driver replaces it."""
    cancellation.wait_for(calls)
    for call in calls:
        result_or_loss(call)


def _committed(statuses: Sequence[ShardStatus]) -> int:
    """Count the requests of this round that have been made, or are on a lease or in a queue."""
    return sum(status.page_quota.used + status.queued for status in statuses)


def _all_pending(statuses: Sequence[ShardStatus]) -> PendingCounts:
    return PendingCounts(
        found=sum(status.pending.found for status in statuses),
        backlog=sum(status.pending.backlog for status in statuses),
    )
