"""requests"""

from typing import Literal, NamedTuple

from raycrawl.records.content import Inspection


class StoredVersion(NamedTuple):
    """What the output holds of a URL that is visited again."""

    content_id: str | None = None  # the row with its content, if it has any
    digest: str | None = None
    mark: int = 0  # see web/http/validators.py
    conditions: tuple[tuple[str, str], ...] = ()  # request headers
    is_long_redirected: bool = False  # so that a temporary redirect is no passing one
    title: str | None = None
    lacks_body: bool = False  # it was not stored, and this job may want it


class Request(NamedTuple):
    """A URL on its way to being requested. Depth 0 marks a seed, or what a seed redirects to."""

    url: str
    depth: int = 0
    via: str | None = None  # the page that led here; for robots.txt or a sitemap, the origin that it speaks for
    cash: float = 1.0
    hops: int = 0  # redirects in a row that led here
    nofollow: bool = False
    attempt: int = 0
    bare: bool = False  # a seed given with no scheme, so HTTP may stand in for HTTPS
    kind: Literal["page", "robots", "sitemap", "probe"] = "page"
    foreign: bool = False  # listed by a sitemap that does not speak for its host
    unsafe: bool = False  # the link to it logs out or changes something
    trail: tuple[str, ...] = ()  # the URLs that redirected here, in order
    inspection: Inspection | None = None  # only while it is on lease
    relevance: float = 0.0  # to the topic, of the best link to it
    stored_version: StoredVersion | None = None  # it makes this a revisit
    fan_out: int = 0  # links on the page that first led here
    origin_links: int = 0  # those of them that go to this URL's origin
    new_origin_links: int = 0  # and those of these that were new to the crawl
    inlinks: int = 0

    @staticmethod
    def probe(url: str, inspection: Inspection | None = None) -> "Request":
        """A request that only answers a question of the shard's. It is no seed, and has no cash to pass on."""
        return Request(url, 1, cash=0.0, kind="probe", inspection=inspection)

    def with_new_origin_links(self, new_origin_links: int) -> "Request":
        """Every new URL gets this, and `_replace` takes five times as long."""
        return tuple.__new__(Request, (*self[:-2], new_origin_links, self.inlinks))


class Candidate(NamedTuple):
    """A waiting URL, as a user's own order sees it. Read its fields by name."""

    url: str
    depth: int
    via: str | None
    cash: float
    inlinks: int
    relevance: float
