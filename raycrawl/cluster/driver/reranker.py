"""For the order `pagerank`: computing it from the output, on a thread, and telling the shards."""

import threading
import time
from collections.abc import Callable
from typing import Any

from raycrawl.schedule.partition import shard_of_url
from raycrawl.schedule.priority.pagerank_order import cash_by_pagerank, is_time_to_rerank
from raycrawl.store.files.folder import Run
from raycrawl.store.query.link_graph import GraphReader

_BATCH = 20_000
_REST = 4  # times as long as the last computation took


class Reranker:
    def __init__(self, run: Run, notify: Callable[[str], None]) -> None:
        self._run, self._notify = run, notify
        self._thread: threading.Thread | None = None
        self._reader: GraphReader | None = None
        self._pages_when_ranked, self._rested_at = 0, 0.0
        self._is_closed = False

    def tend(self, pages: int, actors: list[Any]) -> None:
        is_free = not (self._thread and self._thread.is_alive()) and time.monotonic() >= self._rested_at
        if self._run.job.order == "pagerank" and is_free and is_time_to_rerank(pages, self._pages_when_ranked):
            self._pages_when_ranked = pages
            self._thread = threading.Thread(target=self._rerank, args=(actors,), name="reranker", daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        if self._reader and self._thread:
            self._reader.interrupt()
            self._thread.join(1.0)

    def _rerank(self, actors: list[Any]) -> None:
        began = time.monotonic()
        try:
            self._reader = GraphReader(self._run.folder)
            graph, is_waiting = self._reader.graph()
            cash = cash_by_pagerank(graph.sources, graph.targets, len(graph.urls)).tolist()
        except Exception as error:
            if not self._is_closed:
                self._notify(f"PageRank was not computed, so links alone order the crawl for now: {error!r}")
        else:
            parts: list[list[tuple[str, float]]] = [[] for _ in actors]
            for url, amount, waits in zip(graph.urls, cash, is_waiting, strict=True):
                if waits:
                    parts[shard_of_url(url, len(actors))].append((url, amount))
            for actor, part in zip(actors, parts, strict=True):
                for start in range(0, len(part) * (not self._is_closed), _BATCH):
                    actor.raise_cash.remote(part[start : start + _BATCH])
        took = time.monotonic() - began
        self._rested_at = time.monotonic() + max(_REST * took, self._run.job.store.flush_interval / 2)
