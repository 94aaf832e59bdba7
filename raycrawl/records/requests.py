"""A request as a value: what to ask for, why, and what the crawl knows about its URL."""

from hashlib import sha256
from typing import NamedTuple

from raycrawl.records.content import Inspection
from raycrawl.records.kinds import KINDS, Kind, KindRules
from raycrawl.records.logins import LoginContext
from raycrawl.records.rendering import AssetContext


class StoredVersion(NamedTuple):
    """What the output already holds for a URL that a recrawl visits again."""

    content_id: str | None = None  # This is the `fetch_id` of the row that has the content, if there is any.
    digest: str | None = None
    mark: int = 0  # This is a hash of the headers that identify the version: see web/http/validators.py.
    conditions: tuple[tuple[str, str], ...] = ()  # These request headers ask the server whether it has changed.
    is_long_redirected: bool = False  # A temporary redirect has lasted so long that it counts as a move.
    title: str | None = None
    lacks_body: bool = False  # The body was not stored, and the present job may want it.
    is_rendered: bool = False  # `digest` and `mark` are those of the DOM, so only a browser can find it unchanged.
    needs_rendering: bool = False

    @property
    def needs_browser(self) -> bool:
        """Whether the page is rendered on a revisit, however its body compares with the stored one."""
        return self.is_rendered or self.needs_rendering


class Request(NamedTuple):
    """One request that is waiting in a queue or is on a lease.

    Depth 0 marks a seed, or a URL that a seed redirects to. What the kind means is in records/kinds.py.
    """

    url: str
    depth: int = 0
    via: str | None = None  # This is the page that led here. For robots.txt or a sitemap, it is the origin served.
    cash: float = 1.0  # This is the URL's importance so far. A page divides its cash among its links.
    hops: int = 0  # This many redirects in a row led here.
    kind: Kind = Kind.PAGE
    method: str = "GET"
    body: bytes | None = None
    attempt: int = 0  # This many earlier tries have failed.
    trail: tuple[str, ...] = ()  # These URLs redirected here, in this order.
    nofollow: bool = False
    unsafe: bool = False  # The link to it is marked as one that logs out or changes something.
    bare: bool = False  # It is a seed that was given with no scheme, so HTTP may be tried if HTTPS fails.
    listed: bool = False  # It was found in a sitemap, and not by a link.
    foreign: bool = False  # The sitemap that lists it has no right to list URLs of its host.
    inspection: Inspection | None = None  # This is set only on a probe, and on a page while it is on a lease.
    stored_version: StoredVersion | None = None  # This is set if the request is a revisit.
    relevance: float = 0.0  # This is how near the best link to the URL is to the job's topic.
    fan_out: int = 0  # The page that first led here has this many links.
    origin_links: int = 0  # This many of those links go to this URL's origin.
    new_origin_links: int = 0  # This many of the links to this URL's origin were new to the crawl.
    inlinks: int = 0
    drawn_from: int | None = None  # A frontier probe was drawn at random from this many waiting URLs of its origin.
    asset: AssetContext | None = None  # This is set if a page that is being rendered has made the request.
    login: LoginContext | None = None  # This is set when it is leased, if its host has a form login.

    @staticmethod
    def probe(kind: Kind, url: str, inspection: Inspection | None = None) -> "Request":
        """Make a probe. It has depth 1 so that it is not taken for a seed, and it has no cash to pass on."""
        return Request(url, 1, cash=0.0, kind=kind, inspection=inspection)

    @property
    def rules(self) -> KindRules:
        return KINDS[self.kind]

    @property
    def key(self) -> str:
        """Two requests of one kind are the same request if their keys are equal. A plain GET's key is its URL."""
        if self.method == "GET" and self.body is None:
            return self.url
        return f"{self.method} {self.url} {sha256(self.body or b'').hexdigest()}"

    @property
    def has_credentials(self) -> bool:
        """Whether it is sent with its host's login and cookies."""
        if self.login and self.login.is_anonymous:
            return False
        return self.asset is None or self.asset.has_credentials


class Candidate(NamedTuple):
    """A waiting URL, as a user's own order function sees it. Read its fields by name."""

    url: str
    depth: int
    via: str | None
    cash: float
    inlinks: int
    relevance: float
