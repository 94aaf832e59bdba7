"""The parts of a recrawl's planning that read the whole crawl. They run as batch tasks, unless the crawl is small.

Revisits go from a task straight to the shards. Only a plan of at most `LARGEST_PLAN` revisits returns to the driver.
A task that is run again sends its revisits again. A shard does not queue a URL that is still waiting a second time.
"""

import time
from collections.abc import Iterable, Sequence
from functools import reduce
from statistics import median
from typing import Any, NamedTuple

from raycrawl.cluster.batch.background import Cancellation, wait_for_shards
from raycrawl.cluster.batch.batch_tasks import BatchTasks
from raycrawl.config.job import Job
from raycrawl.engine.shard import Shard
from raycrawl.records.requests import Request, StoredVersion
from raycrawl.schedule.admission.scope import in_batches
from raycrawl.schedule.partition import by_shard
from raycrawl.schedule.recrawl.planner import Planner, PlanTerms, every_revisit, sitemap_revisits
from raycrawl.store.files.folder import Run
from raycrawl.store.query.history import PAGES_AT_ONCE, History
from raycrawl.store.query.link_graph import best_ranks
from raycrawl.store.query.pieces import WHOLE, Piece
from raycrawl.summaries import Freshness
from raycrawl.web.urls import fingerprint

LARGEST_PLAN = 100_000


class SentPlan(NamedTuple):
    revisits: int
    checksum: int  # This is the same for two plans that name the same URLs.
    freshness: Freshness | None


class _PieceCounts(NamedTuple):
    """The size and the pace of one piece of the crawl. The times are Unix times, or None if the piece is empty."""

    urls: int
    first_at: float | None
    sweep_began: float | None


class _RoundFacts(NamedTuple):
    """What is read only once in a round, since it hardly changes."""

    runs_without_bodies: list[int]
    urls_left_out: int
    ranks: Any  # This is a table from `best_ranks`, or None if all pages count the same.

    def freshness(self, planner: Planner, waiting: int) -> Freshness | None:
        return planner.freshness((waiting + self.urls_left_out) / max(planner.urls, 1))


class RevisitTasks:
    """It makes the plans of one run. Each method first has the shards write their decisions, which it then reads.

    `actors` are the shards as they were when the work began. What is sent to one that has since died is dropped.
    """

    def __init__(self, run: Run, batch_tasks: BatchTasks) -> None:
        self._run, self._tasks = run, batch_tasks
        self._facts: _RoundFacts | None = None

    def send_sitemaps(self, most: int | None, actors: list[Any], cancellation: Cancellation) -> int:
        """Queue at most this many sitemaps to be read again, and return their number."""
        _flush(actors, cancellation)
        arguments = self._run, most, actors, cancellation
        return self._tasks.run_whole(self._run.folder, _send_sitemaps, arguments, cancellation)

    def send_everything(self, actors: list[Any], cancellation: Cancellation) -> None:
        _flush(actors, cancellation)
        arguments = self._run, actors, cancellation
        list(self._tasks.map_pieces(self._run.folder, _send_everything, arguments, cancellation))

    def plan(
        self, terms: PlanTerms, waiting: int, actors: list[Any], cancellation: Cancellation
    ) -> tuple[Planner, Freshness | None]:
        """Return a planner that has read the whole history, and its estimates given the number of `waiting` URLs."""
        planner, facts = self._prepare(terms, actors, cancellation)
        planner = self._fill(planner, facts, cancellation)
        return planner, facts.freshness(planner, waiting)

    def send_plan(self, terms: PlanTerms, waiting: int, actors: list[Any], cancellation: Cancellation) -> SentPlan:
        """Make a plan and queue it. One that is too large for the driver is made and sent by a single task."""
        planner, facts = self._prepare(terms, actors, cancellation)
        if min(terms.most, planner.urls) <= LARGEST_PLAN:
            return _send_plan(self._run, self._fill(planner, facts, cancellation), facts, waiting, actors, cancellation)
        return self._tasks.run(_plan_and_send, (self._run, planner, facts, waiting, actors, cancellation), cancellation)

    def _prepare(self, terms: PlanTerms, actors: list[Any], cancellation: Cancellation) -> tuple[Planner, _RoundFacts]:
        """Judge the new edits, and return an empty planner that knows the size, age and pace of the whole crawl."""
        _flush(actors, cancellation)
        run = self._run
        counts = list(self._tasks.map_pieces(run.folder, _judge_and_count, (run, cancellation), cancellation))
        facts = self._facts = self._facts or self._read_facts(cancellation)
        now = time.time()
        crawl_age = now - min((piece.first_at for piece in counts if piece.first_at), default=now)
        # The pieces are random samples of the URLs, so each has about the same sweep.
        sweep_time = now - median([piece.sweep_began for piece in counts if piece.sweep_began] or [now])
        return Planner(run.job, now, crawl_age, sum(piece.urls for piece in counts), terms, sweep_time), facts

    def _read_facts(self, cancellation: Cancellation) -> _RoundFacts:
        run, ranks = self._run, None
        pieces = list(self._tasks.map_pieces(run.folder, _facts_of_piece, (run, cancellation), cancellation))
        if run.job.recrawl.importance == "pagerank":
            ranks = self._tasks.run_whole(run.folder, best_ranks, (run.folder,), cancellation)
        runs = {number for facts in pieces for number in facts.runs_without_bodies}
        return _RoundFacts(sorted(runs), sum(facts.urls_left_out for facts in pieces), ranks)

    def _fill(self, planner: Planner, facts: _RoundFacts, cancellation: Cancellation) -> Planner:
        # A prior is fitted to each batch of pages. Smaller pieces would have fewer pages to fit it to.
        most, arguments = planner.urls // PAGES_AT_ONCE, (self._run, planner, facts, cancellation)
        planners = self._tasks.map_pieces(self._run.folder, _plan_piece, arguments, cancellation, most_pieces=most)
        return reduce(Planner.merge, planners)


def send_revisits(requests: Iterable[Request], actors: list[Any]) -> list[Any]:
    """Send each request to its shard, and return the calls."""
    parts = by_shard(requests, len(actors))
    return [actor.apply.remote(Shard.revisit, part) for actor, part in zip(actors, parts, strict=True) if part]


def _judge_and_count(piece: Piece, run: Run, cancellation: Cancellation) -> _PieceCounts:
    history = _open(run, cancellation)
    history.narrow_to_urls(piece)
    history.record_edits(run)
    return _PieceCounts(*history.count_known_pages(), history.sweep_began())


def _facts_of_piece(piece: Piece, run: Run, cancellation: Cancellation) -> _RoundFacts:
    history = _open(run, cancellation)
    history.narrow_to_urls(piece)
    return _RoundFacts(_runs_without_bodies(history, run.job), history.urls_left_out(), None)


def _plan_piece(piece: Piece, run: Run, planner: Planner, facts: _RoundFacts, cancellation: Cancellation) -> Planner:
    history = _open(run, cancellation)
    history.narrow_to_hosts(piece)
    history.gather(run.round, runs_without_bodies=facts.runs_without_bodies, ranks=facts.ranks)
    for pages, visits in history.parts():
        cancellation.check()
        planner.add_batch(pages, visits)
    return planner


def _plan_and_send(
    run: Run, planner: Planner, facts: _RoundFacts, waiting: int, actors: list[Any], cancellation: Cancellation
) -> SentPlan:
    return _send_plan(run, _plan_piece(WHOLE, run, planner, facts, cancellation), facts, waiting, actors, cancellation)


def _send_plan(
    run: Run, planner: Planner, facts: _RoundFacts, waiting: int, actors: list[Any], cancellation: Cancellation
) -> SentPlan:
    requests = [request for request, _ in planner.revisits()]
    _send_and_wait(run.job, requests, actors, cancellation)
    return SentPlan(
        len(requests), sum(fingerprint(request.url) for request in requests), facts.freshness(planner, waiting)
    )


def _send_sitemaps(run: Run, most: int | None, actors: list[Any], cancellation: Cancellation) -> int:
    sitemaps = _open(run, cancellation).sitemaps(run.round, most)
    for batch in sitemaps.to_batches(PAGES_AT_ONCE):
        _send_and_wait(run.job, sitemap_revisits(batch), actors, cancellation)
    return len(sitemaps)


def _send_everything(piece: Piece, run: Run, actors: list[Any], cancellation: Cancellation) -> None:
    history = _open(run, cancellation)
    runs_without_bodies = _runs_without_bodies(history, run.job)
    history.narrow_to_hosts(piece)
    history.gather(run.round, runs_without_bodies=runs_without_bodies)
    for pages, _ in history.parts():
        _send_and_wait(run.job, every_revisit(run.job, pages, time.time()), actors, cancellation)
    if run.job.recrawl.discovery:  # A site's robots.txt may now allow what it has always forbidden.
        for rows in history.forbidden(run.round):
            requests = [Request(url, depth, via, cash=0.0, stored_version=StoredVersion()) for url, depth, via in rows]
            _send_and_wait(run.job, requests, actors, cancellation)


def _open(run: Run, cancellation: Cancellation) -> History:
    return cancellation.watch(History(run.folder, is_fixed=True))


def _runs_without_bodies(history: History, job: Job) -> list[int]:
    return history.runs_without_bodies() if job.store.body else []


def _flush(actors: list[Any], cancellation: Cancellation) -> None:
    wait_for_shards([actor.flush.remote() for actor in actors], cancellation)


def _send_and_wait(job: Job, requests: Sequence[Request], actors: list[Any], cancellation: Cancellation) -> None:
    cancellation.check()
    for batch in in_batches(requests, job):
        wait_for_shards(send_revisits(batch, actors), cancellation)
