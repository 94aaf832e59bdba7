"""For the crawl order `pagerank`: computing PageRank from the output, and telling the shards.

One batch task does both, so neither the graph nor the URLs pass through the driver.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from raycrawl.cluster.batch.background import Background, Cancellation, wait_for_shards
from raycrawl.cluster.batch.batch_tasks import BatchTasks
from raycrawl.engine.shard import Shard
from raycrawl.errors import BadInput
from raycrawl.schedule.partition import shard_of_url
from raycrawl.schedule.priority.pagerank_order import is_time_to_rerank
from raycrawl.store.files.folder import Folder, Run
from raycrawl.store.query.link_graph import GraphReader

_REST_FACTOR = 4  # The next computation starts no sooner than this many times the length of the last.


class Reranker:
    """Computes PageRank in the background whenever the crawl has grown enough. With another order it does nothing.

    The crawl can do without PageRank, so a computation that fails gives a warning and not an error. A shard that
    is replaced meanwhile misses its cash until the next computation.
    """

    def __init__(
        self, run: Run, background: Background, batch_tasks: BatchTasks, notify: Callable[[str], None]
    ) -> None:
        self._run, self._background, self._batch_tasks, self._notify = run, background, batch_tasks, notify
        self._work: Future[None] | None = None
        self._pages_when_ranked, self._rests_until = 0, 0.0

    def start_if_due(self, pages: int, actors: list[Any]) -> None:
        is_free = (self._work is None or self._work.done()) and time.monotonic() >= self._rests_until
        if self._run.job.order == "pagerank" and is_free and is_time_to_rerank(pages, self._pages_when_ranked):
            self._pages_when_ranked = pages
            self._work = self._background.start("reranker", partial(self._rerank, actors))

    def _rerank(self, actors: list[Any], cancellation: Cancellation) -> None:
        began, folder = time.monotonic(), self._run.folder
        try:
            self._batch_tasks.run_whole(folder, _send_cash, (folder, actors, cancellation), cancellation)
        except Exception as error:
            cancellation.check()
            self._notify(f"PageRank was not computed, so links alone order the crawl for now: {error!r}")
        took = time.monotonic() - began
        self._rests_until = time.monotonic() + max(_REST_FACTOR * took, self._run.job.store.flush_interval / 2)


def send_earlier_ranks(
    run: Run, batch_tasks: BatchTasks, actors: Mapping[int, Any], shards: int, cancellation: Cancellation
) -> None:
    """Give the ranks of the crawl that `pagerank.start` names to `actors`, which are some of the shards, by index."""
    if run.job.order != "pagerank" or not run.job.pagerank.start:
        return
    folder = Folder(run.job.pagerank.start)
    folder.outages.wait_for(run.job.store.max_outage)
    arguments = folder, actors, shards, cancellation
    try:
        batch_tasks.run_whole(folder, _send_ranks, arguments, cancellation)
    except BadInput:  # Unlike the output, the earlier crawl need not be on a shared mount.
        batch_tasks.run_here(_send_ranks, arguments, cancellation)


def _send_cash(folder: Folder, actors: list[Any], cancellation: Cancellation) -> None:
    cash = cancellation.watch(GraphReader(folder, is_fixed=True)).waiting_cash()
    _send(Shard.raise_cash, cash, dict(enumerate(actors)), len(actors), cancellation)


def _send_ranks(folder: Folder, actors: Mapping[int, Any], shards: int, cancellation: Cancellation) -> None:
    ranks = cancellation.watch(GraphReader(folder, is_fixed=True)).best_urls()
    _send(Shard.restore_earlier_ranks, ranks, actors, shards, cancellation)


def _send(
    method: Callable[..., None],
    batches: Iterable[list[tuple[str, float]]],
    actors: Mapping[int, Any],
    shards: int,
    cancellation: Cancellation,
) -> None:
    """Call a method of `Shard` on each of `actors`, with the amounts for its own URLs, a batch at a time."""
    for batch in batches:
        parts = defaultdict(list)
        for url, amount in batch:
            parts[shard_of_url(url, shards)].append((url, amount))
        calls = [actor.apply.remote(method, parts[index]) for index, actor in actors.items() if index in parts]
        wait_for_shards(calls, cancellation)
