"""Building shards from the output, on a thread, so that the driver can go on watching the others."""

import math
import threading
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError

from raycrawl.records.fetches import RobotsRules
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import in_batches
from raycrawl.schedule.hosts.robots_fetch import sitemap_requests
from raycrawl.schedule.partition import shard_of_host, shard_of_url
from raycrawl.store.files.folder import Folder, Run
from raycrawl.store.query.journal import Journal
from raycrawl.store.query.link_graph import earlier_ranks
from raycrawl.web.topics import Topic

T = TypeVar("T")

_ENOUGH_TO_OPEN = 200_000  # waiting URLs; the others are loaded while these are fetched


class _Abandoned(Exception):
    pass


class ShardLoader:
    def __init__(self, run: Run, actors: dict[int, Any], shards: int, wait: float) -> None:
        """Loads `actors`, by index, after `wait` seconds. A first run has only its seeds in the output."""
        self._actors, self._shards, self._job, self._round = actors, shards, run.job, run.round
        self._journal: Journal | None = None
        self._abandoned = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(run.folder, wait), name="loading", daemon=True)
        self._thread.start()

    def is_over(self) -> bool:
        if self._error:
            raise self._error
        return not self._thread.is_alive()

    def abandon(self) -> None:
        self._abandoned.set()
        if self._journal:
            self._journal.interrupt()
        self._thread.join(1.0)

    def _run(self, folder: Folder, wait: float) -> None:
        try:
            if not self._abandoned.wait(wait):
                self._journal = Journal(folder)
                self._load(self._journal)
        except Exception as error:
            self._error = None if self._abandoned.is_set() else error

    def _load(self, journal: Journal) -> None:
        self._call("begin_loading", lambda _: ())
        for hosts in journal.hosts(self._round):  # first, since their learned parameters say how to remember a URL
            self._deal("restore_hosts", hosts, lambda history: shard_of_host(history.host, self._shards))
        for refused in (False, True):
            for urls in journal.settled(refused=refused):
                self._deal("remember", urls, lambda url: shard_of_url(url, self._shards), refused)
        for sitemaps in journal.sitemaps(done=True):
            self._deal("remember_sitemaps", sitemaps, lambda request: shard_of_url(request.url, self._shards))
        if self._job.scope.mode != "any":
            self._restore_scope(journal)
        if self._job.order == "pagerank" and self._job.pagerank.start:
            self._deal("set_earlier_ranks", earlier_ranks(Folder(self._job.pagerank.start)).items(), self._owner)
        origins = journal.origins_not_searched() if self._job.looks_for_sitemaps else []
        guesses = [sitemap for origin in origins for sitemap in sitemap_requests(origin, RobotsRules())]
        left_to_open = _ENOUGH_TO_OPEN if self._may_open_early else math.inf
        for requests, is_backlog in journal.targets(self._job):
            self._restore(requests, is_backlog=is_backlog)
            left_to_open -= sum(
                request.depth > 0 for request in requests
            )  # the seeds, which make the scope, come first
            if left_to_open <= 0:
                self._call("open", lambda _: (False,))
                left_to_open = math.inf
        for requests in chain(journal.sitemaps(done=False), [guesses]):
            self._restore(requests)
        for votes in journal.votes() if self._job.has_budgets else ():
            self._deal("restore_votes", votes, lambda vote: shard_of_host(vote[1], self._shards))
        if self._job.focus.keywords:
            self._restore_relevance(journal, Topic(self._job.focus.keywords))
        self._call("open", lambda _: (True,))

    @property
    def _may_open_early(self) -> bool:
        """Not where the URLs still to come could change what is fetched, rather than only when."""
        return not (self._round or self._job.focus.keywords or self._job.limits.max_depth is not None)

    def _restore_scope(self, journal: Journal) -> None:
        """A waiting URL does not say which seed led to it, and that decides how much a redirect brings into scope."""
        for front_pages in journal.front_pages():
            self._deal("restore_front_pages", front_pages, lambda page: shard_of_url(page[0], self._shards))
        for requests in journal.seeds_and_landings():
            self._deal("restore_scope", requests, lambda request: shard_of_url(request.url, self._shards))

    def _restore(self, requests: list[Request], *, is_backlog: bool = False) -> None:
        for batch in in_batches(requests, self._job):
            self._deal("restore_targets", batch, lambda request: shard_of_url(request.url, self._shards), is_backlog)

    def _restore_relevance(self, journal: Journal, topic: Topic) -> None:
        for pages in journal.links_to_waiting():
            best: dict[str, float] = {}
            for relevance, title, text, links in pages:
                parent = topic.of_page(title, text or "") if relevance is None else relevance
                for url, anchor in links:
                    best[url] = max(best.get(url, 0.0), topic.of_link(url, anchor, parent))
            self._deal("restore_relevance", best.items(), self._owner)

    def _owner(self, about: tuple[str, float]) -> int:
        return shard_of_url(about[0], self._shards)

    def _deal(self, method: str, items: Iterable[T], owner: Callable[[T], int], *arguments: Any) -> None:
        parts: list[list[T]] = [[] for _ in range(self._shards)]
        for item in items:
            parts[owner(item)].append(item)
        self._call(method, lambda index: (parts[index], *arguments))

    def _call(self, method: str, arguments: Callable[[int], tuple[Any, ...]]) -> None:
        calls = {index: getattr(actor, method).remote(*arguments(index)) for index, actor in self._actors.items()}
        for index, call in calls.items():
            while not (self._abandoned.is_set() or ray.wait([call], timeout=0.2)[0]):
                pass
            if self._abandoned.is_set():
                raise _Abandoned
            try:
                ray.get(call)
            except RayTaskError:
                raise
            except RayError:
                ray.kill(self._actors.pop(index))  # it may be alive, with a gap in what it knows
