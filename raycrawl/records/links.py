"""The links of a page, and the forms in which they travel from a fetch task to the shards.

Nearly all links travel as columns, in one `PageLinks` for each page. Any other URL, such as a redirect's target or a
sitemap's entry, travels as a whole request, and its scores in `LinkScores`.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from datetime import datetime
from typing import NamedTuple

from raycrawl.records.anchors import END
from raycrawl.records.requests import Request


class PageLinks(NamedTuple):
    """The links of one page that are for one shard."""

    url: str  # This is the URL of the page.
    depth: int  # This is the depth of the URLs that it links to.
    cash: float  # Each link that is not nofollow brings this much.
    fan_out: int  # The page has this many such links, for all the shards.
    by_origin: dict[str, bytes]  # The URLs of each origin are a column, as in anchors.py.
    nofollow: Set[int] = frozenset()  # These are the fingerprints of the URLs whose links are marked so.
    unsafe: Set[int] = frozenset()


class FoundUrls(NamedTuple):
    """URLs that may be new to the crawl."""

    requests: list[Request]
    pages: list[PageLinks]

    def add(self, other: "FoundUrls") -> None:
        self.requests.extend(other.requests)
        self.pages.extend(other.pages)

    def count_urls(self) -> int:
        """The number of URLs, with repeats included."""
        return len(self.requests) + sum(urls.count(END) for page in self.pages for urls in page.by_origin.values())


class LinkScores(NamedTuple):
    """What is added to the scores of URLs and domains, apart from the cash and the inlinks that `PageLinks` bring."""

    cash: dict[str, float]
    inlinks: Counter[str]  # This counts the links to each URL, but only for the URLs in `cash`.
    relevance: dict[str, float]  # This is the relevance of each URL's best link to the job's topic.
    votes: list[tuple[str, str]]  # In each pair, the first domain links to the second.

    @classmethod
    def none(cls) -> "LinkScores":
        """Empty scores, to which others can be added."""
        return cls(defaultdict(float), Counter(), {}, [])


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
