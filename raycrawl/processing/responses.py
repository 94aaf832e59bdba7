"""What a response amounts to: its outcome, its body, and what the body says."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache

from raycrawl.config.job import Job
from raycrawl.processing.inspections import inspected_certificate, inspected_file, inspected_page
from raycrawl.processing.steps import Steps, finish
from raycrawl.records.content import Appearance
from raycrawl.records.fetches import Fetch, PageMetadata, Result
from raycrawl.records.kinds import Kind
from raycrawl.records.links import Links, SitemapEntry
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web import robots
from raycrawl.web.documents import sitemaps, walls
from raycrawl.web.documents.links import anchors_in_headers, with_links_of_file
from raycrawl.web.documents.metadata import language_tag
from raycrawl.web.documents.pages import Source, TooComplex, read_page
from raycrawl.web.html.markup import Markup, markup_of
from raycrawl.web.html.xhtml import html_of
from raycrawl.web.http.codings import BadCompression, decompress
from raycrawl.web.http.headers import canonical_link, codings_of, media_type, retry_after, robots_directives
from raycrawl.web.http.logins import NamedHosts
from raycrawl.web.http.validators import as_unchanged, is_static_file
from raycrawl.web.parameters import LinkCleaner
from raycrawl.web.sniffing import HTML_TYPES, SNIFFED_BYTES, looks_like_html, true_type
from raycrawl.web.topics import Topic
from raycrawl.web.urls import origin_of, resolve

_REDIRECTS = (301, 302, 303, 307, 308)
# A body that we do not keep is still read if it is this short, since hanging up costs the server a new connection.
_DRAIN_BYTES = 64 * 1024


@lru_cache(maxsize=1024)
def _matches(content_type: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(content_type, pattern.lower()) for pattern in patterns)


class ResponseReader:
    def __init__(self, job: Job, parse: Callable[[bytes], Markup] = markup_of) -> None:
        self._hosts = NamedHosts(job)
        self._limits = {"robots": robots.MAX_BYTES, "sitemap": sitemaps.MAX_BYTES}
        self._limits["page"] = self._limits["probe"] = job.fetch.max_bytes
        self._content_types = (*job.fetch.content_types, *job.plugins.parsers)
        self._cleaner = LinkCleaner(job.parameters)
        self.topic = Topic(job.focus.keywords) if job.focus.keywords else None
        self._parse = parse

    def bytes_wanted(self, request: Request, status: int, headers: dict[str, str], start: bytes) -> int:
        """How much of the body to download. It is asked again, with the start of the body, when that much has come."""
        length = headers.get("content-length", "")
        is_short = length.isascii() and length.isdigit() and len(length) < 9 and int(length) <= _DRAIN_BYTES
        if not 200 <= status < 300:
            return _DRAIN_BYTES if is_short or not length else 0
        label = media_type(headers)
        if request.kind != "page" or (self._is_read(label) and request.depth):
            return self._limits[request.rules.stored_as]
        if is_short:
            return _DRAIN_BYTES
        if (label or "").startswith(("audio/", "video/")) and not self._is_read(label):
            return 0
        sample = _sample(start, headers)
        if len(sample) < SNIFFED_BYTES and len(start) < 4 * _DRAIN_BYTES:
            return len(start) + SNIFFED_BYTES
        if _is_seed_sitemap(request, sample):
            return self._limits["sitemap"]
        return self._limits["page"] if self._is_read(label) or self._is_read(true_type(label, sample)) else 0

    def read(self, fetch: Fetch, raw: bytes) -> Fetch:
        return finish(self.steps(fetch, raw))

    def steps(self, fetch: Fetch, raw: bytes) -> Steps[Fetch]:
        """Complete a fetch that has only what the transport knows. TOO_LARGE there means that we hung up."""
        fetch = yield from self._steps(fetch, raw)
        return fetch._replace(result=fetch.result._replace(started=fetch.started)) if fetch.result.appearance else fetch

    def _steps(self, fetch: Fetch, raw: bytes) -> Steps[Fetch]:
        request, result, headers = fetch.request, fetch.result, fetch.headers
        if result.status is None or headers is None:
            return fetch
        if sign := walls.wall_in_headers(headers):
            return _walled(fetch, sign)
        label = media_type(headers)
        if result.status == 304 and (unchanged := as_unchanged(fetch, None)):
            return unchanged
        if not 200 <= result.status < 300:
            return self._without_body(fetch, headers)
        if request.kind == "page" and not (self._is_read(label) and request.depth):
            sample = _sample(raw, headers)
            if _is_seed_sitemap(request, sample):
                fetch = fetch._replace(request=request._replace(kind=Kind.SITEMAP))
            elif not (self._is_read(label) or self._is_read(true_type(label, sample))):
                whole = raw if result.outcome is Outcome.OK and not codings_of(headers) else None
                fetch = self._without_body(fetch, headers)
                return as_unchanged(fetch, None) or _as_file(fetch, headers, whole)
        result, body = _decompressed(result, raw, headers, self._limits[fetch.request.rules.stored_as])
        fetch = Fetch(fetch.request, result, *fetch[2:6], label, body)
        if body is None:
            return fetch
        if request.stored_version and (unchanged := as_unchanged(fetch, body)):
            return unchanged
        if fetch.request.kind == "page":
            page = yield from self._page(fetch, headers, body)
            is_still_without_body = request.stored_version and request.stored_version.lacks_body and page.body is None
            return (is_still_without_body and as_unchanged(page, None)) or page
        if request.kind is Kind.ISSUER_PROBE:
            return fetch._replace(result=inspected_certificate(result, body), body=None)
        if fetch.request.rules.stored_as == "probe":
            page = yield from self._page(fetch, headers, body)
            return fetch._replace(result=page.result, body=None)
        if fetch.request.kind == "sitemap":
            return self._sitemap(fetch, headers, body)
        return self._robots(fetch, headers, body)

    def reread(self, stored: Fetch) -> Fetch:
        """With what its stored body says of itself."""
        return stored._replace(about=finish(self._page(stored, stored.headers or {}, stored.body or b"")).about)

    def _is_kept(self, content_type: str | None) -> bool:
        return content_type is None or _matches(content_type, self._content_types)

    def _is_read(self, content_type: str | None) -> bool:
        return content_type in HTML_TYPES or self._is_kept(content_type)

    def _without_body(self, fetch: Fetch, headers: dict[str, str]) -> Fetch:
        status, duration = fetch.result.status or 0, fetch.result.duration
        result = Result(Outcome.OK, status, duration, size=fetch.result.size)
        location = headers.get("location", "").partition("\n")[0].strip()
        if status in _REDIRECTS or (status == 300 and location):
            result = self._redirect(result, fetch.request, location)
        elif not 200 <= status < 300:
            wait = retry_after(headers, fetch.started + duration)
            result = result._replace(outcome=Outcome.HTTP_ERROR, error=f"HTTP {status}", retry_after=wait)
        url = fetch.request.url
        is_for_a_user = fetch.request.rules.stored_as in ("page", "probe") and self._hosts.has_own_login(url)
        if is_for_a_user and (sign := walls.lost_login(url, status, result.location)):
            return _walled(fetch, sign)
        if appearance := walls.appearance_of_refusal(status, result.location):
            result = result._replace(appearance=appearance)
        directives = robots_directives(headers.get("x-robots-tag", ""))
        fetch = _described(fetch._replace(result=result, content_type=media_type(headers)), headers, directives)
        if result.location is None or fetch.request.rules.stored_as == "probe":
            return fetch
        if fetch.request.kind != "sitemap":
            return fetch._replace(links=Links({result.location: ""}))
        # Many sites send every unknown URL to their home page.
        is_home = result.location == origin_of(result.location) + "/"
        return fetch if is_home else fetch._replace(entries=[SitemapEntry(result.location, is_sitemap=True)])

    def _redirect(self, result: Result, request: Request, location: str) -> Result:
        url = resolve(request.url, location) if location else None
        if url is None:
            return result._replace(outcome=Outcome.BAD_REDIRECT, error=f"cannot follow Location: {location[:200]}")
        chain = (*request.trail, request.url)
        if request.kind == "page" and (clean := self._cleaner.url(url)) not in chain:  # or the site insists on it
            url = clean
        if url == request.url and request.kind != "robots":
            return result._replace(outcome=Outcome.REDIRECT_LOOP, error="redirects to itself")
        if url in chain and request.url in request.trail:
            return result._replace(outcome=Outcome.REDIRECT_LOOP, error=f"redirects in a circle, through {url[:200]}")
        return result._replace(outcome=Outcome.REDIRECT, location=url)

    def _page(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Steps[Fetch]:
        request, result, url = fetch.request, fetch.result, fetch.request.url
        directives = robots_directives(headers["x-robots-tag"]) if "x-robots-tag" in headers else set()
        canonical = canonical_link(headers["link"]) if "link" in headers else None
        canonical = canonical and resolve(url, canonical)
        content_type = true_type(fetch.content_type, body)
        kept = body if self._is_kept(content_type) else None
        if content_type not in HTML_TYPES:
            fetch = with_links_of_file(fetch)
            fetch = fetch._replace(body=kept, canonical=canonical, links=self._cleaner.links(fetch.links))
            fetch = _described(fetch, headers, directives)
            return _as_file(fetch, headers, body)
        html, encoding = html_of(body, headers.get("content-type", ""), url)
        yield len(html)
        try:
            markup = self._parse(html)
        except TooComplex as error:
            return fetch._replace(result=result._replace(outcome=Outcome.TOO_COMPLEX, error=str(error)), body=kept)
        yield len(html)
        source = Source(url, html, encoding, directives, anchors_in_headers(headers), self._hosts.has_login(url))
        page = read_page(source, markup)
        if sign := walls.wall_in_page(page.title, page.text, html):
            return _walled(fetch, sign)
        if self._hosts.has_own_login(url) and (sign := walls.login_form(url, page.title, page.text, html)):
            return _walled(fetch, sign)
        links = self._cleaner.links(page.links)
        result = inspected_page(request, result, page.title, html)
        if is_static_file(headers):
            result = result._replace(is_static=True)
        if not page.soft_404 and (
            appearance := walls.appearance_of_page(url, page.title, page.text, html, links.anchors)
        ):
            result = result._replace(appearance=appearance)
        canonical = page.canonical or canonical
        relevance = self.topic.of_page(page.title, page.text.decode()) if self.topic else None
        about = page.about
        if "content-language" in headers and not about.language:
            about = about._replace(language=language_tag(headers["content-language"]))
        title, text, noindex, _, _, soft_404, tally, _ = page
        return Fetch(
            request,
            result,
            *fetch[2:7],
            kept,
            title,
            text,
            noindex,
            links,
            canonical,
            soft_404,
            (),
            relevance,
            tally,
            about,
        )

    def _sitemap(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        request, result = fetch.request, fetch.result
        try:
            entries, is_cut = sitemaps.read_sitemap(request.url, body, sitemaps.owner_of(request))
        except BadCompression as error:
            return fetch._replace(result=_failed(result, Outcome.BAD_COMPRESSION, str(error)))
        except sitemaps.NotASitemap:
            fetch = fetch._replace(result=_failed(result, Outcome.BAD_SITEMAP, "not a sitemap"))
            return self._as_filler(fetch, headers, body)
        if is_cut:
            cause = "over a sitemap's limits of 50,000 URLs and 50 MiB, or its base URL is too long"
            result = _failed(result, Outcome.TOO_LARGE, cause)
        entries = [entry if entry.is_sitemap else entry._replace(url=self._cleaner.url(entry.url)) for entry in entries]
        listed = sum(not entry.is_sitemap for entry in entries)
        return fetch._replace(result=result._replace(listed=listed), entries=entries)

    def _as_filler(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        """HTML where a sitemap should be is what the site shows for a URL that it does not have."""
        if len(body) > self._limits["page"] or not looks_like_html(body):
            return fetch
        page = finish(self._page(fetch, headers, body))
        if page.result.outcome is Outcome.WALL:
            return page
        return fetch._replace(
            result=fetch.result._replace(appearance=page.result.appearance), title=page.title, text=page.text
        )

    def _robots(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        if fetch.result.outcome not in (Outcome.OK, Outcome.TOO_LARGE):
            return fetch
        rules = robots.read_rules(body, url=fetch.request.url)
        if rules.is_filler and (page := finish(self._page(fetch, headers, body))).result.outcome is Outcome.WALL:
            return page  # A challenge must not pass for a robots.txt that allows everything.
        return fetch._replace(result=fetch.result._replace(rules=rules))


def _described(fetch: Fetch, headers: dict[str, str], directives: set[str]) -> Fetch:
    about = PageMetadata("noarchive" in directives, language=language_tag(headers.get("content-language")))
    return fetch._replace(noindex="noindex" in directives, about=about)


def _as_file(fetch: Fetch, headers: dict[str, str], body: bytes | None) -> Fetch:
    return fetch._replace(result=inspected_file(fetch.request, fetch.result, headers, body))


def _walled(fetch: Fetch, sign: str) -> Fetch:
    """Nothing of a wall is kept or followed."""
    old, wait = fetch.result, retry_after(fetch.headers or {}, fetch.started + fetch.result.duration)
    result = Result(
        Outcome.WALL, old.status, old.duration, sign, wait, appearance=Appearance(sign, "known"), size=old.size
    )
    return fetch._replace(result=result, body=None, content_type=media_type(fetch.headers or {}))


def _failed(result: Result, outcome: Outcome, error: str) -> Result:
    """The first cause stands."""
    return result._replace(outcome=outcome, error=error) if result.outcome is Outcome.OK else result


def _decompressed(result: Result, raw: bytes, headers: dict[str, str], limit: int) -> tuple[Result, bytes | None]:
    try:
        body = decompress(raw, codings_of(headers), limit, whole=result.outcome is Outcome.OK)
    except BadCompression as error:
        return _failed(result, Outcome.BAD_COMPRESSION, str(error)), None
    if len(body) > limit or result.outcome is Outcome.TOO_LARGE:
        return result._replace(outcome=Outcome.TOO_LARGE, error=f"the body is over {limit} bytes"), body[:limit]
    return result, body


def _sample(start: bytes, headers: dict[str, str]) -> bytes:
    try:
        return decompress(start, codings_of(headers), SNIFFED_BYTES, whole=False)
    except BadCompression:
        return b""


def _is_seed_sitemap(request: Request, sample: bytes) -> bool:
    try:
        return request.depth == 0 and sitemaps.looks_like_sitemap(sample)
    except BadCompression:
        return False
