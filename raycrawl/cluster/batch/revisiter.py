"""The driver's part in a recrawl: it decides when revisits are planned, and has that done in the background.

Which pages are worth a revisit, and how the requests are split between revisits and new URLs, is decided in
`schedule.recrawl`, and revisit_tasks.py reads the output. A plan is never stored. A revisit that a shard loses has left
no row, so the next plan names it again.
"""

import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from raycrawl.cluster.batch.background import Background, Cancellation
from raycrawl.cluster.batch.batch_tasks import BatchTasks
from raycrawl.cluster.batch.revisit_tasks import LARGEST_PLAN, RevisitTasks, send_revisits
from raycrawl.engine.messages import ShardStatus
from raycrawl.engine.shard import Shard
from raycrawl.records.requests import Request
from raycrawl.schedule.partition import shard_of_url
from raycrawl.schedule.recrawl.pending_urls import PendingCounts
from raycrawl.schedule.recrawl.planner import PlanTerms
from raycrawl.schedule.recrawl.request_budget import RateBudget, RoundBudget, divide_among_shards
from raycrawl.store.files.folder import Run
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
    actor: Any


class Revisiter(ABC):
    """What the two kinds of recrawl share. One revisiter serves one run.

    The driver calls `advance` at each poll. A revisiter has at most one piece of work in the background at a time, and
    the methods that take a `Cancellation` run there.
    """

    def __init__(self, run: Run, batch_tasks: BatchTasks) -> None:
        self._run, self._tasks = run, RevisitTasks(run, batch_tasks)
        self._actors: list[Any] = []
        self._work: Future[None] | None = None
        self._turns = count()
        self.freshness: Freshness | None = None  # This is the estimate of the latest plan.

    @property
    def is_planning(self) -> bool:
        """Whether the shards may lack work only because a plan is being made."""
        return self._work is not None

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

    def _send_sitemaps(self, page_requests: float, cancellation: Cancellation) -> int:
        """Queue sitemaps to be read again, in proportion to the round's page requests. Return their number."""
        most = None if page_requests == math.inf else max(int(_SITEMAP_SHARE * page_requests), _FEWEST_SITEMAPS)
        return self._tasks.send_sitemaps(most, self._actors, cancellation)

    def _release_new_urls(self, total: int, pending: Sequence[PendingCounts]) -> None:
        """Have the shards queue this many of their pending URLs. Those found in this round go before the backlog."""
        found, turn = min(total, sum(counts.found for counts in pending)), next(self._turns)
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

    def __init__(self, run: Run, batch_tasks: BatchTasks, most_new: float) -> None:
        super().__init__(run, batch_tasks)
        self._budget = run.job.limits.max_pages or math.inf
        self._request_budget = RoundBudget(self._budget, run.job.recrawl.discovery, most_new)
        self._planned_for: list[Any] | None = None  # These shard actors were given the last plan.
        self._awaits_files = self._is_out_of_revisits = False
        self._committed = self._waiting = 0
        self._last_plan: tuple[int, int] | None = None

    def wants_another_plan(self) -> bool:
        can_spend_more = self._budget < math.inf and not self._is_out_of_revisits
        have_shards_changed = self._planned_for != self._actors
        self._awaits_files = can_spend_more or have_shards_changed
        return self._awaits_files

    def _advance(self, statuses: Sequence[ShardStatus], background: Background, *, are_files_written: bool) -> bool:
        self._committed, pending = _committed(statuses), [status.pending for status in statuses]
        self._waiting = sum(counts.found + counts.backlog for counts in pending)
        if self._planned_for is None or (self._awaits_files and are_files_written):
            has_new_shards = self._planned_for != self._actors
            self._planned_for, self._awaits_files = self._actors, False
            self._start(background, self._begin if has_new_shards else self._plan_stage)
        if self._work or self._awaits_files:
            return True
        is_idle = all(status.is_idle for status in statuses)
        granted = self._request_budget.new_urls(self._committed, _all_pending(statuses), is_idle=is_idle)
        if granted:
            self._release_new_urls(granted, pending)
        return granted > 0

    def _begin(self, cancellation: Cancellation) -> None:
        """New shards have none of the sitemaps and revisits that were sent to the shards before them."""
        self._is_out_of_revisits = False
        sitemaps = self._send_sitemaps(self._budget, cancellation)
        if not sitemaps or self._budget == math.inf:
            self._plan_stage(cancellation)

    def _plan_stage(self, cancellation: Cancellation) -> None:
        if self._budget == math.inf:
            self._tasks.send_everything(self._actors, cancellation)
            return
        committed = self._committed
        most = self._request_budget.next_stage(committed)
        sent = self._tasks.send_plan(PlanTerms(most), self._waiting, self._actors, cancellation)
        self.freshness, plan = sent.freshness, (committed, sent.checksum)
        # If a plan is the same as the last one, then the shards refused all of that one, and would do so again.
        self._is_out_of_revisits, self._last_plan = sent.revisits < most or plan == self._last_plan, plan
        if self._is_out_of_revisits:
            self._request_budget.run_out_of_revisits()


class ContinuousRevisiter(Revisiter):
    """One round of a continuous recrawl. It plans again and again, and hands out revisits at `recrawl.rate`.

    The output lags behind the requests, so a new plan names pages that were revisited a moment ago. Such a page is not
    handed out again until its last revisit shows in the output.
    """

    def __init__(self, run: Run, batch_tasks: BatchTasks, request_budget: RateBudget) -> None:
        super().__init__(run, batch_tasks)
        self._request_budget, self._rate = request_budget, run.job.recrawl.rate
        self._due: deque[_Revisit] = deque()
        self._next_plan: list[_Revisit] | None = None  # The background work leaves its plan here.
        self._sent: dict[str, _SentRevisit] = {}
        self._sitemaps_sent_to: list[Any] | None = None
        self._began, self._plan_at = time.monotonic(), -math.inf
        self._plan_interval, self._is_plan_empty = run.job.store.flush_interval, False
        request_budget.begin_round()

    def wants_another_plan(self) -> bool:
        return False

    @property
    def is_planning(self) -> bool:
        """After the first plan, the shards get revisits while the next is made."""
        return not self._has_planned

    @property
    def _has_planned(self) -> bool:
        return self._plan_at > -math.inf

    def _advance(self, statuses: Sequence[ShardStatus], background: Background, *, are_files_written: bool) -> bool:
        now, pending = time.monotonic(), _all_pending(statuses)
        queued, new = sum(status.queued for status in statuses), pending.found + pending.backlog
        if self._next_plan is not None:
            self._take_plan(self._next_plan, now)
        if now >= self._plan_at and not self._work:
            self._forget_lost_revisits()
            self._start(background, partial(self._replan, queued, queued + new))
        if not self._has_planned:
            return True  # Nothing is granted before the first plan, or new URLs would get all of the first requests.
        revisits, granted = self._request_budget.grant(_committed(statuses), queued, len(self._due), new, now)
        sent = [self._due.popleft() for _ in range(revisits)]
        for request, last_request_at in sent:
            actor = self._actors[shard_of_url(request.url, len(self._actors))]
            self._sent[request.url] = _SentRevisit(last_request_at, now, actor)
        send_revisits((revisit.request for revisit in sent), self._actors)
        if granted:
            self._release_new_urls(granted, [status.pending for status in statuses])
        # A plan is empty when every host has been set aside. The round then ends early, so that the next tries them.
        is_round_over = self._is_plan_empty and not new and now - self._began > _SHORTEST_EMPTY_ROUND
        return not is_round_over

    def _forget_lost_revisits(self) -> None:
        """A shard that is gone has either made a revisit, which the next plan will see, or has lost it."""
        actors = set(self._actors)
        self._sent = {url: sent for url, sent in self._sent.items() if sent.actor in actors}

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
        if self._sitemaps_sent_to != self._actors:
            self._sitemaps_sent_to = self._actors
            self._send_sitemaps(self._rate * job.recrawl.round_time, cancellation)
        # The plan will also name the pages that are queued, or whose rows are not yet written, so it is made larger.
        within = _PLAN_MARGIN * self._plan_interval + job.store.flush_interval
        most = math.ceil(self._rate * within) + queued
        terms = PlanTerms(most, within, again=True)
        planner, self.freshness = self._tasks.plan(terms, waiting, self._actors, cancellation)
        self._next_plan = [_Revisit(*revisit) for revisit in planner.revisits()]
        rest = _REST_FACTOR * (time.monotonic() - began)
        wanted = max(rest, planner.urls / self._rate / _PLANS_FOR_A_SWEEP)
        # The driver holds the plan, so a large crawl gets more plans and not larger ones.
        interval = max(job.store.flush_interval, min(wanted, LARGEST_PLAN / _PLAN_MARGIN / self._rate))
        self._plan_at = began + min(self._plan_interval, interval)  # This plan was sized for the old interval.
        self._plan_interval = interval


def _committed(statuses: Sequence[ShardStatus]) -> int:
    """Count the requests of this round that have been made, or are on a lease or in a queue."""
    return sum(status.page_quota.used + status.queued for status in statuses)


def _all_pending(statuses: Sequence[ShardStatus]) -> PendingCounts:
    return PendingCounts(
        found=sum(status.pending.found for status in statuses),
        backlog=sum(status.pending.backlog for status in statuses),
    )
