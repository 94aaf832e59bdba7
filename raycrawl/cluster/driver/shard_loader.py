"""Building shards from the output. Every run begins so, and a shard that is lost is rebuilt in the same way."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError

from raycrawl.cluster.driver.background import Cancellation
from raycrawl.cluster.driver.batch_tasks import BatchTasks
from raycrawl.cluster.driver.reranker import send_earlier_ranks
from raycrawl.cluster.workers.nodes import result_or_loss
from raycrawl.engine.shard import Shard
from raycrawl.inputs.lists.seed_lists import LONG_LIST
from raycrawl.records.fetches import RobotsRules
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import in_batches
from raycrawl.schedule.hosts.robots_fetch import sitemap_requests
from raycrawl.schedule.partition import shard_of_host, shard_of_url
from raycrawl.store.files.folder import NO_NEW_URLS, Run
from raycrawl.store.query.form_history import form_history
from raycrawl.store.query.journal import SEEDS_AT_ONCE, Journal
from raycrawl.store.runs.long_list import LongList
from raycrawl.web.topics import Topic

T = TypeVar("T")

_ENOUGH_TO_OPEN = 200_000  # The shards open once they have this many waiting URLs, and get the rest while they crawl.


def load_shards(
    run: Run,
    actors: Mapping[int, Any],
    shards: int,
    long_list: LongList | None,
    batch_tasks: BatchTasks,
    wait: float,
    cancellation: Cancellation,
) -> None:
    """Wait for `wait` seconds, and then load and open `actors`, which are some of the run's shards, by their index.

    A first run finds only its seeds in the output. Those of `long_list` may not be there yet.
    """
    cancellation.sleep(wait)
    send_earlier_ranks(run, batch_tasks, actors, shards, cancellation)
    # This is asked before the journal is opened, since the list may be stored at any moment.
    is_stored = long_list is None or (long_list.stored.done() and not long_list.stored.exception())
    _Loader(run, actors, shards, cancellation).load(None if is_stored else long_list)


class _Loader:
    """It reads the journal in batches, and sends each shard its part of a batch before it reads the next."""

    def __init__(self, run: Run, actors: Mapping[int, Any], shards: int, cancellation: Cancellation) -> None:
        self._folder, self._run_number = run.folder, run.number
        self._job, self._round, self._only_renders = run.job, run.round, run.only == NO_NEW_URLS
        self._actors, self._shards, self._cancellation = dict(actors), shards, cancellation
        self._journal = cancellation.watch(Journal(run.folder))

    def load(self, long_list: LongList | None) -> None:
        journal, job = self._journal, self._job
        self._wait({index: actor.begin_loading.remote() for index, actor in self._actors.items()})
        # The hosts come first, because the parameters that a host ignores decide how its URLs are remembered.
        for hosts in journal.hosts(self._round):
            self._send(Shard.restore_hosts, hosts, lambda history: shard_of_host(history.host, self._shards))
        self._remember_finished()
        streams_seeds = not self._only_renders and (long_list is not None or journal.count_seeds() > LONG_LIST)
        if job.scope.grows_with_seeds and not streams_seeds:
            for seeds in journal.seeds():
                self._send(Shard.restore_scope, seeds, self._owner_of_request)
            self._restore_landings()
        if job.forms.submit:  # The searches come before the waiting URLs, since they govern some of those.
            for events in form_history(journal, job):
                self._send(Shard.restore_forms, events, self._owner_of_pair)
        if self._only_renders:
            self._restore_unrendered()
        else:
            if streams_seeds:
                self._stream_seeds(long_list)
            self._restore_waiting(with_seeds=not streams_seeds)
        if job.has_budgets:
            for votes in journal.votes():
                self._send(Shard.restore_votes, votes, self._owner_of_vote)
        if job.focus.keywords:
            self._restore_relevance(Topic(job.focus.keywords))
        self._open(is_fully_loaded=True)

    def _remember_finished(self) -> None:
        for refused in (False, True):
            for urls in self._journal.settled(refused=refused):
                self._send(Shard.remember_urls, urls, lambda url: shard_of_url(url, self._shards), refused)
        for requests in chain(self._journal.sitemaps(done=True), self._journal.background_requests(done=True)):
            self._send(Shard.remember_requests, requests, self._owner_of_request)

    def _restore_landings(self) -> None:
        """Replay the seeds' redirects. What a redirect brings into scope depends on the seed that led to it."""
        for front_pages in self._journal.front_pages():
            self._send(Shard.restore_front_pages, front_pages, self._owner_of_pair)
        for requests in self._journal.landings():
            self._send(Shard.restore_scope, requests, self._owner_of_request)

    def _stream_seeds(self, long_list: LongList | None) -> None:
        """Send very many seeds while the shards fetch, the waiting ones first. The others are a part of the scope."""
        self._send_waiting_seeds(self._journal.seeds(done=False))
        for seeds in self._journal.seeds(done=True):
            self._restore(seeds, is_backlog=True)
        if long_list:
            self._stream_long_list(long_list)
        if self._job.scope.grows_with_seeds:
            self._restore_landings()

    def _stream_long_list(self, long_list: LongList) -> None:
        """Send the first seeds of a list that is being stored, and the others once they are in the journal."""
        first = long_list.first_seeds
        self._send_waiting_seeds(first[start : start + SEEDS_AT_ONCE] for start in range(0, len(first), SEEDS_AT_ONCE))
        while not long_list.stored.done():
            self._cancellation.sleep(0.1)
        long_list.stored.result()
        for seeds in self._cancellation.watch(Journal(self._folder)).seeds_given_to(self._run_number):
            self._restore(seeds, is_backlog=True)

    def _send_waiting_seeds(self, batches: Iterable[list[Request]]) -> None:
        """Fetching begins after the first batch, except in a recrawl, whose plan decides what is fetched."""
        for number, seeds in enumerate(batches):
            self._restore(seeds, is_backlog=True)
            if number == 0 and not self._round:
                self._wait({index: actor.apply.remote(Shard.open_for_seeds) for index, actor in self._actors.items()})

    def _restore_waiting(self, *, with_seeds: bool) -> None:
        journal = self._journal
        origins = journal.origins_not_searched() if self._job.looks_for_sitemaps else []
        left_to_open = _ENOUGH_TO_OPEN if self._may_open_early else math.inf
        for requests, is_backlog in journal.backlog(self._job, with_seeds=with_seeds):
            self._restore(requests, is_backlog=is_backlog)
            # The seeds come first and are not counted, so the scope is complete by the time that the shards open.
            left_to_open -= sum(1 for request in requests if request.depth > 0)
            if left_to_open <= 0:
                self._open(is_fully_loaded=False)
                left_to_open = math.inf
        for requests in journal.sitemaps(done=False):
            self._restore(requests)
        self._restore([sitemap for origin in origins for sitemap in sitemap_requests(origin, RobotsRules())])
        # Background requests come after the pages, because a URL that is one of the crawl's pages is not checked.
        for requests in journal.background_requests(done=False):
            self._restore(requests)

    def _restore_unrendered(self) -> None:
        """This run admits no URL, so its pages go the way of revisits. Only an open shard takes those."""
        self._open(is_fully_loaded=False)
        for requests in self._journal.awaiting_render():
            for batch in in_batches(requests, self._job):
                self._send(Shard.revisit, batch, self._owner_of_request)

    @property
    def _may_open_early(self) -> bool:
        """Shards must not open early if the URLs still to come could change what is fetched, and not only when."""
        return not (self._round or self._job.focus.keywords or self._job.limits.max_depth is not None)

    def _restore(self, requests: list[Request], *, is_backlog: bool = False) -> None:
        for batch in in_batches(requests, self._job):
            self._send(Shard.restore_requests, batch, self._owner_of_request, is_backlog)

    def _restore_relevance(self, topic: Topic) -> None:
        """The relevance of a waiting URL is not stored, so it is worked out again from the links that lead to it."""
        for pages in self._journal.links_to_waiting():
            best: dict[str, float] = {}
            for relevance, title, text, links in pages:
                parent = topic.of_page(title, text or "") if relevance is None else relevance
                for url, anchor in links:
                    best[url] = max(best.get(url, 0.0), topic.of_link(url, anchor, parent))
            self._send(Shard.restore_relevance, best.items(), self._owner_of_pair)

    def _open(self, *, is_fully_loaded: bool) -> None:
        self._wait({index: actor.open.remote(is_fully_loaded) for index, actor in self._actors.items()})

    def _owner_of_request(self, request: Request) -> int:
        return shard_of_url(request.url, self._shards)

    def _owner_of_pair(self, pair: tuple[str, object]) -> int:
        url, _ = pair
        return shard_of_url(url, self._shards)

    def _owner_of_vote(self, vote: tuple[str, str]) -> int:
        _, linked_domain = vote
        return shard_of_host(linked_domain, self._shards)

    def _send(self, method: Callable[..., None], items: Iterable[T], owner: Callable[[T], int], *more: Any) -> None:
        """Call a method of `Shard` on each shard that is being loaded, with the items that this shard owns."""
        parts: list[list[T]] = [[] for _ in range(self._shards)]
        for item in items:
            parts[owner(item)].append(item)
        self._wait({index: actor.apply.remote(method, parts[index], *more) for index, actor in self._actors.items()})

    def _wait(self, calls: Mapping[int, Any]) -> None:
        self._cancellation.wait_for(calls.values())
        for index, call in calls.items():
            if isinstance(result_or_loss(call), RayError):
                # The shard may be alive and have missed this call. It is killed, so that the driver rebuilds it.
                ray.kill(self._actors.pop(index))
