"""links"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from datetime import datetime
from typing import NamedTuple

from raycrawl.records.requests import Request


class LinkContext(NamedTuple):
    """A page, as the way to each URL that it links to."""

    via: str
    depth: int  # of those URLs
    fan_out: int
    origin_links: Mapping[str, int]  # its links by origin

    def to(self, url: str, origin: str) -> Request:
        return Request(
            url, self.depth, self.via, 0.0, fan_out=self.fan_out, origin_links=self.origin_links.get(origin, 0)
        )


class FoundUrls(NamedTuple):
    """URLs that may be new. A plain link, by far the commonest, costs less as a way than as a target."""

    requests: list[Request]
    contexts: dict[str, LinkContext]

    def add(self, other: "FoundUrls") -> None:
        self.requests.extend(other.requests)
        for url, context in other.contexts.items():
            if context.depth < self.contexts.setdefault(url, context).depth:
                self.contexts[url] = context


class LinkScores(NamedTuple):
    """What links say in favour of URLs and domains, new or known."""

    cash: dict[str, float]
    inlinks: Counter[str]  # only of URLs that get cash
    relevance: dict[str, float]
    votes: list[tuple[str, str]]  # a domain, and another that it links to

    @classmethod
    def none(cls) -> "LinkScores":
        return cls(defaultdict(float), Counter(), {}, [])

    def add(self, other: "LinkScores") -> None:
        for url, cash in other.cash.items():
            self.cash[url] += cash
        for url, relevance in other.relevance.items():
            self.relevance[url] = max(self.relevance.get(url, 0.0), relevance)
        self.inlinks.update(other.inlinks)
        self.votes.extend(other.votes)


class Links(NamedTuple):
    """Where a page leads. A redirect leads to its Location."""

    anchors: Mapping[str, str] = {}  # the text of the link to each target
    nofollow: Set[str] = frozenset()
    unsafe: Set[str] = frozenset()  # it is looked for only on pages that were fetched with a login
    assets: Mapping[str, str] = {}  # The URL of each image, script and stylesheet, with which of those it is.


class LinkCount(NamedTuple):
    """The references on an HTML page, repeats included."""

    found: int | None = None
    invalid: int | None = None  # they name no HTTP(S) URL


class SitemapEntry(NamedTuple):
    """A URL in a sitemap. The last fields are the site's own claims."""

    url: str
    is_sitemap: bool = False
    is_foreign: bool = False
    lastmod: datetime | None = None
    changefreq: str | None = None
    priority: float | None = None
