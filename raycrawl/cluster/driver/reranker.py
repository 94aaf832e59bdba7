"""For the crawl order `pagerank`: computing PageRank from the output during the run, and telling the shards."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from raycrawl.cluster.driver.background import Background, Cancellation
from raycrawl.engine.shard import Shard
from raycrawl.schedule.partition import shard_of_url
from raycrawl.schedule.priority.pagerank_order import cash_by_pagerank, is_time_to_rerank
from raycrawl.store.files.folder import Run
from raycrawl.store.query.link_graph import GraphReader

_BATCH = 20_000
_REST_FACTOR = 4  # The next computation starts no sooner than this many times the length of the last.


class Reranker:
    """It computes PageRank in the background whenever the crawl has grown enough. With another order it does nothing.

    The crawl can do without PageRank, so a computation that fails gives a warning and not an error.
    """

    def __init__(self, run: Run, background: Background, notify: Callable[[str], None]) -> None:
        self._run, self._background, self._notify = run, background, notify
        self._work: Future[None] | None = None
        self._pages_when_ranked, self._rests_until = 0, 0.0

    def start_if_due(self, pages: int, actors: list[Any]) -> None:
        is_free = (self._work is None or self._work.done()) and time.monotonic() >= self._rests_until
        if self._run.job.order == "pagerank" and is_free and is_time_to_rerank(pages, self._pages_when_ranked):
            self._pages_when_ranked = pages
            self._work = self._background.start("reranker", partial(self._rerank, actors))

    def _rerank(self, actors: list[Any], cancellation: Cancellation) -> None:
        began = time.monotonic()
        try:
            graph, are_waiting = cancellation.watch(GraphReader(self._run.folder)).graph()
            cash = cash_by_pagerank(graph.sources, graph.targets, len(graph.urls)).tolist()
        except Exception as error:
            cancellation.check()
            self._notify(f"PageRank was not computed, so links alone order the crawl for now: {error!r}")
        else:
            parts: list[list[tuple[str, float]]] = [[] for _ in actors]
            for url, amount, is_waiting in zip(graph.urls, cash, are_waiting, strict=True):
                if is_waiting:
                    parts[shard_of_url(url, len(actors))].append((url, amount))
            for actor, part in zip(actors, parts, strict=True):
                for start in range(0, len(part), _BATCH):
                    cancellation.check()
                    actor.apply.remote(Shard.raise_cash, part[start : start + _BATCH])
        took = time.monotonic() - began
        self._rests_until = time.monotonic() + max(_REST_FACTOR * took, self._run.job.store.flush_interval / 2)
