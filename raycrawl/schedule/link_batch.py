"""Turning fetched pages into what the shards need to hear about their links. This runs in the fetch tasks."""

from collections import Counter
from collections.abc import Container

from raycrawl.config.job import Job
from raycrawl.records.fetches import Fetch
from raycrawl.records.kinds import Kind
from raycrawl.records.links import FoundUrls, LinkContext, LinkScores
from raycrawl.records.requests import Request
from raycrawl.schedule.priority.cash import cash_flow, entry_shares, link_share
from raycrawl.web.documents.sitemaps import owner_of
from raycrawl.web.topics import Topic
from raycrawl.web.urls import domain_of, host_of, origin_of

_MAX_KNOWN = 200_000


class LinkBatch:
    """The links that a task has found and has not yet sent to the shards.

    Most links repeat, so repeats within a batch are merged. When a page links to a URL that a shard has lately
    admitted, the task sends only the score to add. That spares the shard the scope and the seen test.
    """

    def __init__(self, job: Job) -> None:
        self._flow, self._counts_votes = cash_flow(job.order), job.has_budgets
        self._judges_links = job.judges_links
        self._topic = Topic(job.focus.keywords) if job.focus.keywords else None
        self._contexts: dict[str, LinkContext] = {}
        self._unfollowed: dict[tuple[str, int], Request] = {}
        self._unmerged: list[Request] = []
        self._scores = LinkScores.none()
        self._known_depths: dict[str, int] = {}
        self._known_assets: set[str] = set()
        self._known_votes: set[tuple[str, str]] = set()

    def add(self, fetch: Fetch) -> None:
        """Add the links of a response that finished its URL."""
        source, anchors, nofollow, unsafe = fetch.request, fetch.links.anchors, fetch.links.nofollow, fetch.links.unsafe
        if source.kind is Kind.SITEMAP:
            return self._add_entries(fetch)
        if not source.rules.is_page:  # Only its redirects are followed.
            return self._add_redirect(source, fetch.result.location) if fetch.result.location else None
        if fetch.links.assets:
            self._add_assets(fetch)
        if self._counts_votes:
            self._add_votes(fetch)
        if fetch.result.location:
            return self._add_redirect(source, fetch.result.location)
        if not self._judges_links:
            return None
        followed = [url for url in anchors if url not in nofollow] if nofollow else anchors.keys()
        depth, share = source.depth + 1, self._flow.passed_on(source.cash) * link_share(fetch.links)
        known_depths, cash, deeper = self._known_depths, self._scores.cash, depth + 1
        for url in followed:
            cash[url] += share
        self._scores.inlinks.update(followed)
        if unknown := [url for url in anchors if known_depths.get(url, deeper) > depth]:
            context, contexts = (
                LinkContext(source.url, depth, len(followed), dict(Counter(map(origin_of, followed)))),
                self._contexts,
            )
            for url in unknown:
                if url in nofollow or url in unsafe:
                    request = context.to(url, origin_of(url))._replace(nofollow=url in nofollow, unsafe=url in unsafe)
                    self._unfollowed.setdefault((url, depth), request)
                elif depth < contexts.setdefault(url, context).depth:
                    contexts[url] = context
        if self._topic:
            for url in followed:
                self._raise_relevance(url, self._topic.of_link(url, anchors[url], fetch.relevance or 0.0))
        return None

    def _add_redirect(self, source: Request, location: str) -> None:
        """The target is the same thing under another name, so it keeps the kind, the depth and the scores."""
        trail = (*source.trail, source.url)
        self._unmerged.append(
            Request(location, source.depth, source.url, 0.0, source.hops + 1, source.kind, trail=trail)
        )
        if not source.rules.is_page:
            return
        self._scores.cash[location] += source.cash
        self._scores.inlinks[location] += source.inlinks
        self._raise_relevance(location, source.relevance)

    def _add_assets(self, fetch: Fetch) -> None:
        """Ask for a check of each image, script and stylesheet. Most pages of a site have the same ones."""
        source = fetch.request
        for url in fetch.links.assets:
            if url not in self._known_assets:
                self._known_assets.add(url)
                self._unmerged.append(Request(url, source.depth + 1, source.url, 0.0, kind=Kind.LINK_CHECK))

    def _add_entries(self, fetch: Fetch) -> None:
        """Add a sitemap's entries.

        Their priorities only divide its cash, so a site gains nothing by raising them all.
        """
        source, entries = fetch.request, fetch.entries
        origin = owner_of(source)
        for entry, share in zip(entries, entry_shares(entries), strict=True):
            if entry.is_sitemap:
                request = Request(entry.url, 1, origin, source.cash * share, source.hops + 1, kind=Kind.SITEMAP)
            else:
                request = Request(entry.url, 1, source.url, 0.0, listed=True)
                self._scores.cash[entry.url] += source.cash * share
                if self._topic:
                    self._raise_relevance(entry.url, self._topic.of_link(entry.url, "", 0.0))
            self._unmerged.append(request._replace(foreign=True) if entry.is_foreign else request)

    def _raise_relevance(self, url: str, relevance: float) -> None:
        if relevance > self._scores.relevance.get(url, 0.0):
            self._scores.relevance[url] = relevance

    def _add_votes(self, fetch: Fetch) -> None:
        home, voter = origin_of(fetch.request.url) + "/", domain_of(host_of(fetch.request.url))
        for url in fetch.links.anchors:
            if not url.startswith(home) and url not in fetch.links.nofollow:
                vote = voter, domain_of(host_of(url))
                if vote[1] != voter and vote not in self._known_votes:
                    self._known_votes.add(vote)
                    self._scores.votes.append(vote)

    def take(self) -> tuple[FoundUrls, LinkScores]:
        """Empty the batch. The found URLs carry no cash, so the shard must take them in before it adds the scores."""
        taken = FoundUrls([*self._unmerged, *self._unfollowed.values()], self._contexts), self._scores
        self._unmerged, self._unfollowed, self._contexts, self._scores = [], {}, {}, LinkScores.none()
        return taken

    def confirm(self, offered: FoundUrls, refused: Container[str]) -> None:
        """Take in a shard's answer to a batch, and remember which URLs it has admitted."""
        for known in (self._known_depths, self._known_assets, self._known_votes):
            if len(known) > _MAX_KNOWN:
                known.clear()
        pages = (request for request in offered.requests if request.rules.is_page and request.url not in refused)
        self._known_depths.update((request.url, request.depth) for request in pages)
        self._known_depths.update(
            {url: context.depth for url, context in offered.contexts.items() if url not in refused}
        )
