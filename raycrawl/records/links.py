"""The links of a page, and the forms in which they travel from a fetch task to the shards.

A task sends a shard two things. `FoundUrls` are the URLs that may be new to it. `LinkScores` are the scores to add to
URLs, whether they are new or already queued. So a link to a known URL costs only its score.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from datetime import datetime
from typing import NamedTuple

from raycrawl.records.requests import Request


class LinkContext(NamedTuple):
    """What the links of one page have in common. They all share one such value, in place of a `Request` each."""

    via: str  # This is the URL of the page.
    depth: int  # This is the depth of the URLs that it links to.
    fan_out: int  # The page has this many links.
    origin_links: Mapping[str, int]  # This counts its links by the origin that they go to.

    def to(self, url: str, origin: str) -> Request:
        """The request for one of the page's links. It has no cash yet, because that comes in `LinkScores`."""
        return Request(
            url, self.depth, self.via, 0.0, fan_out=self.fan_out, origin_links=self.origin_links.get(origin, 0)
        )


class FoundUrls(NamedTuple):
    """URLs that may be new to the crawl.

    A plain link is by far the most common, so it travels cheaply as an entry in `contexts`. Any other URL, such as a
    redirect's target or a link marked nofollow, travels as a whole request.
    """

    requests: list[Request]
    contexts: dict[str, LinkContext]

    def add(self, other: "FoundUrls") -> None:
        """Merge the other URLs into these. A URL that is in both `contexts` keeps the one with the lesser depth."""
        self.requests.extend(other.requests)
        for url, context in other.contexts.items():
            if context.depth < self.contexts.setdefault(url, context).depth:
                self.contexts[url] = context


class LinkScores(NamedTuple):
    """What links add to the scores of URLs and domains, whether those are new or known."""

    cash: dict[str, float]
    inlinks: Counter[str]  # This counts the links to each URL, but only for the URLs in `cash`.
    relevance: dict[str, float]  # This is the relevance of each URL's best link to the job's topic.
    votes: list[tuple[str, str]]  # In each pair, the first domain links to the second.

    @classmethod
    def none(cls) -> "LinkScores":
        """Empty scores, to which others can be added."""
        return cls(defaultdict(float), Counter(), {}, [])

    def add(self, other: "LinkScores") -> None:
        for url, cash in other.cash.items():
            self.cash[url] += cash
        for url, relevance in other.relevance.items():
            self.relevance[url] = max(self.relevance.get(url, 0.0), relevance)
        self.inlinks.update(other.inlinks)
        self.votes.extend(other.votes)


class Links(NamedTuple):
    """The URLs that a page leads to. A redirect leads to its Location."""

    # This maps each target to the text of the link to it. An HTML page has it as columns: see anchors.py.
    anchors: Mapping[str, str] = {}
    nofollow: Set[str] = frozenset()  # These are among the targets in `anchors`.
    unsafe: Set[str] = frozenset()  # These may log out or change something. It is filled only under a login.
    assets: Mapping[str, str] = {}  # This maps the URL of each image, script and stylesheet to its sort.


class LinkCount(NamedTuple):
    """The number of references on an HTML page, with repeats included."""

    found: int | None = None
    invalid: int | None = None  # This many of them name no HTTP(S) URL.


class SitemapEntry(NamedTuple):
    """A URL in a sitemap. `lastmod`, `changefreq` and `priority` are the site's own claims, and may be false."""

    url: str
    is_sitemap: bool = False  # The URL is that of a further sitemap, and not of a page.
    is_foreign: bool = False  # The sitemap has no right to list URLs of this host.
    lastmod: datetime | None = None
    changefreq: str | None = None
    priority: float | None = None
