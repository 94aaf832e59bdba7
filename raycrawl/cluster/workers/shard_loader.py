"""How a shard loads itself from the output: at the start of every run, and when it takes over from another shard."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from raycrawl.engine.shard import Shard
from raycrawl.records.fetches import RobotsRules
from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import in_batches
from raycrawl.schedule.hosts.robots_fetch import sitemap_requests
from raycrawl.schedule.partition import PARTITIONS, shard_of_url
from raycrawl.store.checkpoints.manifest import Sources
from raycrawl.store.checkpoints.steps import Step
from raycrawl.store.files.folder import NO_NEW_URLS, Run
from raycrawl.store.resume.form_history import form_history
from raycrawl.store.resume.journal import Journal
from raycrawl.store.resume.reader import ResumeReader
from raycrawl.web.topics import Topic


class ShardLoader:
    """Reads a shard's partitions in steps, and hands them over in batches. Its methods may take minutes.

    `apply(method, *arguments)` must call that method of the `Shard`, and return when it has. A small crawl has one
    step, and its shard opens when all is loaded. A large one opens each step's partitions as soon as it knows their
    hosts, their finished URLs and their scope. So the first request waits for about one step. Forms and a topic need
    the pages' contents, which no checkpoint has, so for those it reads the whole journal.
    """

    def __init__(self, run: Run, partitions: range, apply: Callable[..., None]) -> None:
        self._run, self._job, self._partitions, self._apply = run, run.job, partitions, apply

    def load(self, sources: Sources) -> None:
        reader = ResumeReader(self._run.folder, sources)
        if self._may_open_early and sum(step.slices for step in reader.steps(self._partitions)) > 1:
            self._load_while_open(reader)
        else:
            for _ in self._steps(reader):
                self._restore_history(reader)
            self._restore_the_rest(reader)

    def load_first_seeds(self, sources: Sources, seeds: list[Request]) -> None:
        """Begin with the first seeds of a long list. `load_after_list` must follow, once the whole list is stored."""
        reader = ResumeReader(self._run.folder, sources)
        for _ in self._steps(reader):
            self._restore_history(reader)
        for batch in in_batches(seeds, self._job):
            self._apply(Shard.restore_requests, batch, True)
            self._apply(Shard.open_below, PARTITIONS, 1.0)
        self._apply(Shard.open_below, PARTITIONS, 1.0)  # A shard that has none of the seeds still owns addresses.

    def load_after_list(self, sources: Sources) -> None:
        self._restore_the_rest(ResumeReader(self._run.folder, sources))

    @property
    def _may_open_early(self) -> bool:
        """A shard must not open early if what is still to come could change what is fetched, and not only when."""
        job, limits = self._job, self._job.limits
        needs_all = job.focus.keywords or job.forms.submit or limits.max_depth is not None or limits.max_bytes
        return not (needs_all or self._run.round or self._run.only)

    def _load_while_open(self, reader: ResumeReader) -> None:
        own = self._partitions
        self._apply(Shard.expect_pages, int(reader.page_rows[own.start : own.stop].sum()))
        for step in self._steps(reader):
            self._restore_history(reader)
            self._restore_scope(reader)
            self._apply(Shard.expect_pages, int(reader.page_rows[step.partitions.stop : own.stop].sum()))
            share = reader.rows[own.start : step.partitions.stop].sum() / reader.rows[own.start : own.stop].sum()
            self._apply(Shard.open_below, step.partitions.stop, float(share))
            self._restore_waiting(reader)
            self._apply(Shard.take_links_below, step.partitions.stop)
        self._apply(Shard.open)

    def _restore_the_rest(self, reader: ResumeReader) -> None:
        for _ in self._steps(reader):
            self._restore_scope(reader)
        if self._job.forms.submit:  # The searches come before the waiting URLs, since they govern some of those.
            for events in form_history(Journal(self._run.folder, is_fixed=True), self._job):
                self._apply(Shard.restore_forms, self._own(events))
        restore = self._restore_unrendered if self._run.only == NO_NEW_URLS else self._restore_waiting
        for _ in self._steps(reader):
            restore(reader)
        if self._job.focus.keywords:
            self._restore_relevance(Topic(self._job.focus.keywords))
        self._apply(Shard.open)

    def _steps(self, reader: ResumeReader) -> Iterator[Step]:
        for step in reader.steps(self._partitions):
            reader.select(step)
            yield step

    def _restore_history(self, reader: ResumeReader) -> None:
        if not reader.has_history:
            return
        # The hosts come first, because the parameters that a host ignores decide how its URLs are remembered.
        for hosts in reader.hosts(self._run.round):
            self._apply(Shard.restore_hosts, hosts)
        for refused in (False, True):
            for urls in reader.settled(refused=refused):
                self._apply(Shard.remember_urls, urls, refused)
        for requests in chain(reader.sitemaps(done=True), reader.background_requests(done=True)):
            self._apply(Shard.remember_requests, requests)

    def _restore_scope(self, reader: ResumeReader) -> None:
        """The seeds' redirects are replayed, since what a redirect brings into scope depends on the seed before it."""
        for seeds in reader.seeds_for_scope(self._job):
            self._apply(Shard.restore_scope, seeds)
        if self._job.scope.grows_with_seeds and reader.has_history:
            for front_pages in reader.front_pages():
                self._apply(Shard.restore_front_pages, front_pages)
            for landings in reader.landings():
                self._apply(Shard.restore_scope, landings)

    def _restore_waiting(self, reader: ResumeReader) -> None:
        for requests, is_backlog in reader.backlog(self._job):
            self._restore(requests, is_backlog=is_backlog)
        if not reader.has_history:
            return
        for requests in reader.sitemaps(done=False):
            self._restore(requests)
        for origins in reader.origins_not_searched() if self._job.looks_for_sitemaps else ():
            self._restore([sitemap for origin in origins for sitemap in sitemap_requests(origin, RobotsRules())])
        # Background requests come after the pages, because a URL that is one of the crawl's pages is not checked.
        for requests in reader.background_requests(done=False):
            self._restore(requests)
        for votes in reader.votes() if self._job.has_budgets else ():
            self._apply(Shard.restore_votes, votes)

    def _restore_unrendered(self, reader: ResumeReader) -> None:
        """This run admits no URL, so its pages go the way of revisits. Only an open shard takes those."""
        self._apply(Shard.open_below, PARTITIONS, 1.0)
        for requests in reader.awaiting_render():
            for batch in in_batches(requests, self._job):
                self._apply(Shard.revisit, batch)

    def _restore(self, requests: list[Request], *, is_backlog: bool = False) -> None:
        for batch in in_batches(requests, self._job):
            self._apply(Shard.restore_requests, batch, is_backlog)

    def _restore_relevance(self, topic: Topic) -> None:
        """The relevance of a waiting URL is not stored, so it is worked out again from the links that lead to it."""
        for pages in Journal(self._run.folder, is_fixed=True).links_to_waiting():
            best: dict[str, float] = {}
            for relevance, title, text, links in pages:
                parent = topic.of_page(title, text or "") if relevance is None else relevance
                for url, anchor in self._own(links):
                    best[url] = max(best.get(url, 0.0), topic.of_link(url, anchor, parent))
            self._apply(Shard.restore_relevance, best.items())

    def _own(self, pairs: Iterable[Sequence[Any]]) -> list[tuple[str, Any]]:
        """Keep the pairs whose first value is a URL of this shard."""
        return [(url, value) for url, value in pairs if shard_of_url(url, PARTITIONS) in self._partitions]
