"""What comes of one request.

A `Fetch` holds everything, stays in the fetch task, and becomes a row of the output. Its `Result` is the small part
that is sent back to the shard, which schedules by it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from raycrawl.records.content import Appearance, Features, Measurement, PageHashes
from raycrawl.records.forms import Form, FormFindings
from raycrawl.records.links import LinkCount, Links, SitemapEntry
from raycrawl.records.logins import LoginResult
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Response, TrialResult, Unrendered
from raycrawl.records.requests import Request


class PageMetadata(NamedTuple):
    """What a page says about itself in its markup and headers."""

    noarchive: bool = False
    description: str | None = None
    language: str | None = None
    json_ld: str | None = None  # This is the text of a JSON array.


class Extracted(NamedTuple):
    """What the job's selectors and plug-ins made of a page."""

    main_text: str | None = None
    fields: str | None = None  # This is the text of a JSON object.
    error: str | None = None
    columns: tuple[tuple[str, str], ...] = ()  # These are the name and the kind of each field: see config/fields.py.
    items: str | None = None  # This is the text of a JSON object, with a list of objects for each name in `items`.
    unconverted: tuple[tuple[str, int], ...] = ()  # This counts the values that did not convert, by their job key.
    markdown: str | None = None
    detected_language: str | None = None


class RobotsRules(NamedTuple):
    """The part of a robots.txt that applies to this crawler."""

    lines: tuple[str, ...] = ()
    crawl_delay: float = 0.0
    sitemaps: tuple[str, ...] = ()
    is_html_page: bool = False  # The server sent an HTML page in place of a robots.txt.


class TransportOptions(NamedTuple):
    """How requests to an origin must be made, as learned from its earlier failures."""

    lenient: bool = False  # libcurl rejects the origin's responses, so the fallback transport is used.
    http1_only: bool = False
    # These certificates are in DER, and are not yet trusted. Those that the origin sent come before the fetched ones.
    certificates: tuple[bytes, ...] = ()
    issuer_urls: tuple[str, ...] = ()  # Missing certificates have been looked for at these URLs.


class Result(NamedTuple):
    """What the scheduler needs to know about one request. A field is None or empty if it does not apply."""

    outcome: Outcome
    status: int | None = None
    duration: float = 0.0
    error: str | None = None
    retry_after: float | None = None
    location: str | None = None
    rules: RobotsRules | None = None  # This is set if the request was for robots.txt.
    listed: int | None = None  # If the response was a sitemap, it listed this many pages.
    features: Features | None = None
    hashes: PageHashes | None = None
    appearance: Appearance | None = None
    is_static: bool = False  # The headers show that the server sent a static file.
    source: bytes | None = None  # This is the compressed page, if the request's inspection asked for it.
    measurement: Measurement | None = None
    started: float = 0.0  # This is Unix time by the task's clock. With the URL, it identifies the request's row.
    # If this is set, the failure says nothing about the page, and the request may work with these options.
    retry_options: TransportOptions | None = None
    certificates: tuple[bytes, ...] = ()  # These are in DER, and come from a probe for an issuer's certificate.
    size: int = 0  # This counts the bytes received: the headers, and the body before decompression.
    response: Response | None = None  # This is set if the request was for an asset. It is not masked, and not stored.
    wants_browser: bool = False  # The page has gone on to the stage of rendering.
    trial: TrialResult | None = None
    login: LoginResult | None = None
    form_findings: FormFindings | None = None


class Fetch(NamedTuple):
    """One request, its response, and everything that was read from the response."""

    request: Request
    result: Result
    started: float  # This is Unix time.
    ip: str | None = None
    http_version: str | None = None
    headers: dict[str, str] | None = None
    content_type: str | None = None
    body: bytes | None = None
    title: str | None = None
    text: bytes | None = None  # This is the page's text in UTF-8.
    noindex: bool = False
    links: Links = Links()
    canonical: str | None = None
    soft_404: bool = False
    entries: Sequence[SitemapEntry] = ()  # These are the entries of a sitemap.
    relevance: float | None = None  # This is how near the page's own text is to the job's topic.
    link_count: LinkCount = LinkCount()
    metadata: PageMetadata = PageMetadata()
    extracted: Extracted = Extracted()
    unrendered: Unrendered | None = None  # This is set from the reading of a page until it is known what to render.
    dom: bytes | None = None  # If the page was rendered, this is its DOM in UTF-8, from which all else was read.
    needs_rendering: bool = False  # The page's content is still missing, because its scripts have not run in full.
    render_error: str | None = None  # This says why the page was not rendered, or what its rendering lacks.
    forms: Sequence[Form] = ()

    @property
    def content(self) -> bytes | None:
        """What the page's digest is made from, and what its fields are extracted from."""
        return self.body if self.dom is None else self.dom
