"""fetches"""

from collections.abc import Sequence
from typing import NamedTuple

from raycrawl.records.content import Appearance, Features, Measurement, PageHashes
from raycrawl.records.links import LinkCount, Links, SitemapEntry
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request


class PageMetadata(NamedTuple):
    """What a page says of itself."""

    noarchive: bool = False
    description: str | None = None
    language: str | None = None
    json_ld: str | None = None  # a JSON array


class Extracted(NamedTuple):
    """What the job's selectors and plug-ins made of a page."""

    main_text: str | None = None
    fields: str | None = None  # a JSON object
    error: str | None = None
    columns: tuple[tuple[str, str], ...] = ()  # the name and the kind of each field


class RobotsRules(NamedTuple):
    """The part of a robots.txt that speaks to us."""

    lines: tuple[str, ...] = ()
    crawl_delay: float = 0.0
    sitemaps: tuple[str, ...] = ()
    is_filler: bool = False  # an HTML page stood in for it


class TransportOptions(NamedTuple):
    """How an origin has to be spoken to, as its failures have shown."""

    lenient: bool = False  # libcurl rejects its responses, so the second transport is used
    http1_only: bool = False
    certificates: tuple[bytes, ...] = ()  # in DER and not yet trusted: those that it sent, then the fetched ones
    issuer_urls: tuple[str, ...] = ()  # where missing certificates have been looked for


class Result(NamedTuple):
    """What the scheduler needs to know of one request."""

    outcome: Outcome
    status: int | None = None
    duration: float = 0.0
    error: str | None = None
    retry_after: float | None = None
    location: str | None = None
    rules: RobotsRules | None = None
    listed: int | None = None  # the pages in it, if it was a sitemap
    features: Features | None = None
    hashes: PageHashes | None = None
    appearance: Appearance | None = None
    is_static: bool = False  # it was served from a file
    source: bytes | None = None  # the page, compressed, if the shard asked for it
    measurement: Measurement | None = None
    started: float = 0.0  # Unix time by the task's clock, which with the URL names the request's row
    retry_in: TransportOptions | None = (
        None  # the request says nothing of the page, and may work if it is made this way
    )
    certificates: tuple[bytes, ...] = ()  # in DER, if the shard asked for an issuer's
    size: int = 0  # bytes received: the headers, and the body before decompression


class Fetch(NamedTuple):
    """One request and all that came of it."""

    request: Request
    result: Result
    started: float  # Unix time
    ip: str | None = None
    http_version: str | None = None
    headers: dict[str, str] | None = None
    content_type: str | None = None
    body: bytes | None = None
    title: str | None = None
    text: bytes | None = None  # UTF-8
    noindex: bool = False
    links: Links = Links()
    canonical: str | None = None
    soft_404: bool = False
    entries: Sequence[SitemapEntry] = ()
    relevance: float | None = None  # of the page itself
    link_count: LinkCount = LinkCount()
    about: PageMetadata = PageMetadata()
    extracted: Extracted = Extracted()
