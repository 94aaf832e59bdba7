"""Turning fetched pages into what the shards need to hear about their links. This runs in the fetch tasks."""

from collections import Counter

from raycrawl.config.job import Job
from raycrawl.records.anchors import END
from raycrawl.records.fetches import Fetch
from raycrawl.records.kinds import Kind
from raycrawl.records.links import FoundUrls, LinkScores, PageLinks
from raycrawl.records.requests import Request
from raycrawl.schedule.priority.cash import cash_flow, entry_shares, link_share
from raycrawl.web.documents.links import by_origin
from raycrawl.web.documents.sitemaps import owner_of
from raycrawl.web.topics import Topic
from raycrawl.web.urls import domain_of, fingerprint, host_of, host_of_origin, origin_of

_MAX_KNOWN = 200_000


class LinkBatch:
    """The links that a task has found and has not yet sent to the shards.

    A page's links stay in their column, which is only divided by origin. Links that repeat are sent again, since to
    recognise them here would cost as much as it does in the shard.
    """

    def __init__(self, job: Job) -> None:
        self._flow, self._counts_votes = cash_flow(job.order), job.has_budgets
        self._judges_links = job.judges_links
        self._topic = Topic(job.focus.keywords) if job.focus.keywords else None
        self._found, self._scores = FoundUrls([], []), LinkScores.none()
        self._known_assets: set[str] = set()
        self._known_votes: set[tuple[str, str]] = set()

    def add(self, fetch: Fetch) -> None:
        """Add the links of a response that finished its URL."""
        source, links, location = fetch.request, fetch.links, fetch.result.location
        if source.kind is Kind.SITEMAP:
            return self._add_entries(fetch)
        if not source.rules.is_page:  # Only its redirects are followed.
            return self._add_redirect(source, location) if location else None
        if links.assets:
            self._add_assets(fetch)
        if self._counts_votes:
            self._add_votes(fetch)
        if location:
            return self._add_redirect(source, location)
        if self._judges_links and links.anchors:
            self._add_links(fetch)
        return None

    def take(self) -> tuple[FoundUrls, LinkScores]:
        """Empty the batch. The requests carry no cash, so the shard must take them in before it adds the scores."""
        for known in (self._known_assets, self._known_votes):
            if len(known) > _MAX_KNOWN:
                known.clear()
        taken = self._found, self._scores
        self._found, self._scores = FoundUrls([], []), LinkScores.none()
        return taken

    def _add_links(self, fetch: Fetch) -> None:
        source, links = fetch.request, fetch.links
        cash, fan_out = self._flow.passed_on(source.cash) * link_share(links), len(links.anchors) - len(links.nofollow)
        page = PageLinks(source.url, source.depth + 1, cash, fan_out, by_origin(links.anchors))
        if links.nofollow or links.unsafe:
            page = page._replace(
                nofollow=set(map(fingerprint, links.nofollow)), unsafe=set(map(fingerprint, links.unsafe))
            )
        self._found.pages.append(page)
        if self._topic:
            for url, text in links.anchors.items():
                if url not in links.nofollow:
                    self._raise_relevance(url, self._topic.of_link(url, text, fetch.relevance or 0.0))

    def _add_redirect(self, source: Request, location: str) -> None:
        """The target is the same thing under another name, so it keeps the kind, the depth and the scores."""
        trail = (*source.trail, source.url)
        self._found.requests.append(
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
                self._found.requests.append(Request(url, source.depth + 1, source.url, 0.0, kind=Kind.LINK_CHECK))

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
            self._found.requests.append(request._replace(foreign=True) if entry.is_foreign else request)

    def _raise_relevance(self, url: str, relevance: float) -> None:
        if relevance > self._scores.relevance.get(url, 0.0):
            self._scores.relevance[url] = relevance

    def _add_votes(self, fetch: Fetch) -> None:
        voter, nofollow = domain_of(host_of(fetch.request.url)), Counter(map(origin_of, fetch.links.nofollow))
        for origin, urls in by_origin(fetch.links.anchors).items():
            vote = voter, (domain := domain_of(host_of_origin(origin)))
            if domain != voter and vote not in self._known_votes and urls.count(END) > nofollow[origin]:
                self._known_votes.add(vote)
                self._scores.votes.append(vote)
