"""What a response amounts to: its outcome, its body, and what the body says.

Every kind of request has its status and its redirect read in the same way. A response with a 2xx status then goes to
the reader that its row in records/kinds.py names.
"""

import re
from collections.abc import Callable

from raycrawl.config.job import Job
from raycrawl.processing.body_limits import BodyLimits, failed, sample_of
from raycrawl.processing.inspections import inspected_certificate
from raycrawl.processing.login_reader import read_step, with_session_judged
from raycrawl.processing.page_reader import PageReader, as_file, as_wall, described_by_headers
from raycrawl.processing.steps import Steps, finish
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.kinds import Body, Kind, Queue, Reader
from raycrawl.records.links import Links, SitemapEntry
from raycrawl.records.logins import LoginContext
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Rendered, Response
from raycrawl.records.requests import Request
from raycrawl.web import robots
from raycrawl.web.charsets import UTF8, Decoded
from raycrawl.web.documents import sitemaps, walls
from raycrawl.web.html.markup import Markup, markup_of
from raycrawl.web.html.xhtml import html_of
from raycrawl.web.http.codings import BadCompression
from raycrawl.web.http.headers import REDIRECTS, codings_of, first_value, media_type, retry_after, robots_directives
from raycrawl.web.http.logins import NamedHosts
from raycrawl.web.http.payloads import has_payload, redirected
from raycrawl.web.http.validators import as_unchanged
from raycrawl.web.media_types import HTML_TYPES, looks_like_html, true_type
from raycrawl.web.parameters import LinkCleaner
from raycrawl.web.urls import origin_of, resolve, resolve_route, without_route

_QUERIES = re.compile(r"\?[^#]*")  # A route can have a query of its own.


class ResponseReader:
    """Completes a `Fetch` that has only what the transport knows. It keeps nothing from one response to the next."""

    def __init__(self, job: Job, parse: Callable[[bytes], Markup] = markup_of) -> None:
        self._hosts = NamedHosts(job)
        self._cleaner = LinkCleaner(job.parameters)
        self._limits = BodyLimits(job)
        self._pages = PageReader(job, self._limits, parse)
        self._keeps_routes = job.render_mode != "never"
        self.topic = self._pages.topic
        # Each reader is given the fetch, its headers and its decompressed body. Pages are read in steps: see `steps`.
        self._readers: dict[Reader, Callable[[Fetch, dict[str, str], bytes], Fetch]] = {
            "robots": self._read_robots,
            "sitemap": self._read_sitemap,
            "probe": self._read_probe,
            "certificate": self._read_certificate,
            "status": self._read_status,
        }

    def bytes_wanted(self, request: Request, status: int, headers: dict[str, str], start: bytes) -> int:
        """How much of the body to download. The error page of a login may have the form, or say what was wrong."""
        is_login_error = request.kind is Kind.LOGIN and status >= 400
        return self._limits.bytes_wanted(request, 200 if is_login_error else status, headers, start)

    def read(self, fetch: Fetch, raw: bytes) -> Fetch:
        """`raw` is the body as it was sent. If the fetch has the outcome TOO_LARGE, the transport hung up early."""
        return finish(self.steps(fetch, raw))

    def steps(self, fetch: Fetch, raw: bytes) -> Steps[Fetch]:
        """Like `read`, but with pauses, so that several pages can be taken through each step together."""
        fetch = yield from self._steps(fetch, raw)
        if (context := fetch.request.login) and fetch.request.kind is not Kind.LOGIN and _shows_session(fetch.result):
            fetch = with_session_judged(fetch, context, self._html_for_session(fetch, raw))
        if fetch.result.appearance:  # The shard may find that this was a wall, and then names the row by its start.
            return fetch._replace(result=fetch.result._replace(started=fetch.started))
        return fetch

    def reread(self, stored: Fetch) -> Fetch:
        """Add to a stored page the metadata that its DOM has, or else its body."""
        if stored.dom is not None:
            return stored._replace(metadata=self._pages.read_dom(stored, stored.dom).metadata)
        return stored._replace(metadata=self._as_page(stored, stored.headers or {}, stored.body or b"").metadata)

    def read_rendered(self, plain: Fetch, rendered: Rendered) -> Fetch:
        """Read a page again from what a browser made of it. A page whose scripts went elsewhere becomes a redirect."""
        fetch = self._read_rendered(plain, rendered)
        if (context := fetch.request.login) and _shows_session(fetch.result):
            fetch = with_session_judged(fetch, context, None if fetch.dom is None else Decoded(fetch.dom, UTF8))
            login = fetch.result.login and fetch.result.login._replace(is_rendered=True)
            return fetch._replace(result=fetch.result._replace(login=login))
        return fetch

    def _html_for_session(self, fetch: Fetch, raw: bytes) -> Decoded | None:
        """The markup of a response that is an HTML page, or of a refusal that comes with one."""
        request = fetch.request
        status = fetch.result.status or 0
        headers = fetch.headers or {}
        if not raw or not (200 <= status < 300 or status in walls.REFUSALS) or request.rules.body is Body.NONE:
            return None
        if true_type(media_type(headers), sample_of(raw, headers)) not in HTML_TYPES:
            return None
        body = fetch.body or self._decompressed(request, raw, headers)
        return html_of(body, headers.get("content-type", ""), request.url) if body else None

    def _decompressed(self, request: Request, raw: bytes, headers: dict[str, str]) -> bytes | None:
        """The body, for a reading that must not change the response's outcome. None if it cannot be decompressed."""
        _, body = self._limits.decompressed(request, Result(Outcome.OK), raw, headers)
        return body

    def _read_login_step(self, fetch: Fetch, context: LoginContext, headers: dict[str, str], raw: bytes) -> Fetch:
        """Read the response to one step of a form login.

        A post may redirect to its own URL, so only the shard can tell whether redirects go in a circle.
        """
        result = fetch.result
        location = first_value(headers, "location").strip()
        if result.status in REDIRECTS and location and (url := resolve(fetch.request.url, location)):
            result = Result(Outcome.REDIRECT, result.status, result.duration, location=url, size=result.size)
        elif not 200 <= (result.status or 0) < 300:
            result = self._without_body(fetch, headers).result
        fetch = fetch._replace(result=result, content_type=media_type(headers))
        body = self._decompressed(fetch.request, raw, headers)
        return read_step(fetch, context, self._html_for_session(fetch, raw), body or b"")

    def _read_rendered(self, plain: Fetch, rendered: Rendered) -> Fetch:
        request, old = plain.request, plain.result
        result = Result(old.outcome, old.status, old.duration, size=old.size, started=old.started)
        fetch = Fetch(request, result, plain.started, plain.ip, plain.http_version, plain.headers, plain.content_type)
        fetch = fetch._replace(body=plain.body)
        if (location := rendered.location or _moved_to(request, rendered.address)) is None:
            assert rendered.dom is not None and plain.unrendered is not None
            page = self._pages.read_dom(fetch, rendered.dom, plain.unrendered.encoding)
            return page._replace(render_error=rendered.warning)
        result = self._redirect(result, request, location)
        if self._hosts.has_own_login(request.url) and (sign := walls.lost_login(request.url, 200, result.location)):
            return as_wall(fetch, sign)
        return fetch._replace(result=result, links=Links({result.location: ""} if result.location else {}))

    def _steps(self, fetch: Fetch, raw: bytes) -> Steps[Fetch]:
        request, result, headers = fetch.request, fetch.result, fetch.headers
        if result.status is None or headers is None:
            return fetch
        if sign := walls.wall_in_headers(headers):
            return as_wall(fetch, sign)
        if request.rules.reader == "login" and request.login:
            return self._read_login_step(fetch, request.login, headers, raw)
        if request.rules.reader == "asset":
            return self._read_asset(fetch, headers, raw)
        if result.status == 304 and (unchanged := as_unchanged(fetch, None)):
            return unchanged
        if not 200 <= result.status < 300:
            return self._without_body(fetch, headers)
        if request.rules.body is Body.NONE:
            return self._readers[request.rules.reader](fetch, headers, b"")
        label = media_type(headers)
        if self._limits.needs_sniffing(request, label):
            sample = sample_of(raw, headers)
            if self._limits.is_seed_sitemap(request, sample):
                request = request._replace(kind=Kind.SITEMAP)
            elif not self._limits.is_wanted(request, label, sample):
                whole = raw if result.outcome is Outcome.OK and not codings_of(headers) else None
                fetch = self._without_body(fetch, headers)
                return as_unchanged(fetch, None) or as_file(fetch, headers, whole)
        result, body = self._limits.decompressed(request, result, raw, headers)
        fetch = fetch._replace(request=request, result=result, content_type=label, body=body)
        if body is None:
            return fetch
        stored = request.stored_version
        if stored and not stored.needs_browser and (unchanged := as_unchanged(fetch, body)):
            return unchanged
        if (reader := request.rules.reader) != "page":
            return self._readers[reader](fetch, headers, body)
        page = yield from self._pages.read(fetch, headers, body)
        if stored and stored.needs_browser:  # If it goes on to a browser, its DOM will be compared.
            return page if page.unrendered else as_unchanged(page, body) or page
        # It was fetched again for a body that the job turns out not to keep, so its headers say whether it has changed.
        if stored and stored.lacks_body and page.body is None:
            return as_unchanged(page, None) or page
        return page

    def _without_body(self, fetch: Fetch, headers: dict[str, str]) -> Fetch:
        """Read a response by its status and headers alone. It does not matter whether its body came whole."""
        request = fetch.request
        status = fetch.result.status or 0
        duration = fetch.result.duration
        result = Result(Outcome.OK, status, duration, size=fetch.result.size)
        location = first_value(headers, "location").strip()
        if status in REDIRECTS or (status == 300 and location):
            result = self._redirect(result, request, location)
        elif not 200 <= status < 300:
            wait = retry_after(headers, fetch.started + duration)
            result = result._replace(outcome=Outcome.HTTP_ERROR, error=f"HTTP {status}", retry_after=wait)
        is_probe = request.rules.queue is Queue.PROBES
        expects_login = (request.rules.is_page or is_probe) and self._hosts.has_own_login(request.url)
        if expects_login and (sign := walls.lost_login(request.url, status, result.location)):
            return as_wall(fetch, sign)
        if appearance := walls.appearance_of_refusal(status, result.location):
            result = result._replace(appearance=appearance)
        fetch = fetch._replace(result=result, content_type=media_type(headers))
        fetch = described_by_headers(fetch, headers, robots_directives(headers.get("x-robots-tag", "")))
        if result.location is None or is_probe:
            return fetch
        if request.kind is not Kind.SITEMAP:
            return fetch._replace(links=Links({result.location: ""}))
        # Many sites send every unknown URL to their home page, which is then no sitemap.
        is_home = result.location == origin_of(result.location) + "/"
        return fetch if is_home else fetch._replace(entries=[SitemapEntry(result.location, is_sitemap=True)])

    def _redirect(self, result: Result, request: Request, location: str) -> Result:
        resolve_location = resolve_route if request.rules.is_page and self._keeps_routes else resolve
        url = resolve_location(request.url, location) if location else None
        if url is None:
            return result._replace(outcome=Outcome.BAD_REDIRECT, error=f"cannot follow Location: {location[:200]}")
        if has_payload(request.url):
            if (url := redirected(request.url, result.status, url)) is None:
                error = f"a body is not sent on to another host, or from HTTPS to HTTP: {location[:200]}"
                return result._replace(outcome=Outcome.BAD_REDIRECT, error=error)
        elif result.status in (300, *REDIRECTS) and "#" not in location:
            # An HTTP redirect keeps the route (RFC 9110 §10.2.2).
            url += request.url.removeprefix(without_route(request.url))
        chain = (*request.trail, request.url)
        # If the clean URL is in the chain already, the site insists on the parameter, so it stays.
        if request.rules.is_page and (clean := self._cleaner.url(url)) not in chain:
            url = clean
        if url == request.url and request.kind is not Kind.ROBOTS:
            return result._replace(outcome=Outcome.REDIRECT_LOOP, error="redirects to itself")
        if url in chain and request.url in request.trail:
            return result._replace(outcome=Outcome.REDIRECT_LOOP, error=f"redirects in a circle, through {url[:200]}")
        return result._replace(outcome=Outcome.REDIRECT, location=url)

    def _as_page(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        return finish(self._pages.read(fetch, headers, body))

    def _read_status(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        return self._without_body(fetch, headers)

    def _read_asset(self, fetch: Fetch, headers: dict[str, str], raw: bytes) -> Fetch:
        """A browser is given a response of any status, if it came whole. The row keeps no body."""
        status = fetch.result.status or 0
        result, body = self._limits.decompressed(fetch.request, fetch.result, raw, headers)
        if not 200 <= status < 300:
            result = self._without_body(fetch, headers).result
            body = body or b""
        elif result.outcome is not Outcome.OK:
            body = None
        response = None if body is None else Response(status, headers, body)
        return fetch._replace(result=result._replace(response=response), content_type=media_type(headers))

    def _read_probe(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        """A probe is read like a page, but only the answer for the shard is kept."""
        page = self._as_page(fetch, headers, body)
        return fetch._replace(result=page.result, body=None, unrendered=page.unrendered)

    def _read_certificate(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        return fetch._replace(result=inspected_certificate(fetch.result, body), body=None)

    def _read_robots(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        if fetch.result.outcome not in (Outcome.OK, Outcome.TOO_LARGE):
            return fetch
        rules = robots.read_rules(body, url=fetch.request.url)
        if rules.is_html_page and (page := self._as_page(fetch, headers, body)).result.outcome is Outcome.WALL:
            return page  # A challenge must not pass for a robots.txt that allows everything.
        return fetch._replace(result=fetch.result._replace(rules=rules))

    def _read_sitemap(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        request, result = fetch.request, fetch.result
        try:
            entries, is_cut = sitemaps.read_sitemap(request.url, body, sitemaps.owner_of(request))
        except BadCompression as error:
            return fetch._replace(result=failed(result, Outcome.BAD_COMPRESSION, str(error)))
        except sitemaps.NotASitemap:
            fetch = fetch._replace(result=failed(result, Outcome.BAD_SITEMAP, "not a sitemap"))
            return self._as_filler(fetch, headers, body)
        if is_cut:
            cause = "over a sitemap's limits of 50,000 URLs and 50 MiB, or its base URL is too long"
            result = failed(result, Outcome.TOO_LARGE, cause)
        entries = [entry if entry.is_sitemap else entry._replace(url=self._cleaner.url(entry.url)) for entry in entries]
        listed = sum(1 for entry in entries if not entry.is_sitemap)
        return fetch._replace(result=result._replace(listed=listed), entries=entries)

    def _as_filler(self, fetch: Fetch, headers: dict[str, str], body: bytes) -> Fetch:
        """Keep the title and the text of an HTML page that came in a sitemap's place.

        Such a page is the site's *filler*: what it shows for a URL that it does not have. It reveals soft 404s.
        """
        if len(body) > self._limits.most[Body.PAGE] or not looks_like_html(body):
            return fetch
        page = self._as_page(fetch, headers, body)
        if page.result.outcome is Outcome.WALL:
            return page
        result = fetch.result._replace(appearance=page.result.appearance)
        return fetch._replace(result=result, title=page.title, text=page.text)


def _shows_session(result: Result) -> bool:
    """A response that is broken, or that is a bot challenge, says nothing about the session."""
    return result.outcome in (Outcome.OK, Outcome.UNCHANGED, Outcome.REDIRECT, Outcome.HTTP_ERROR, Outcome.BAD_SITEMAP)


def _moved_to(request: Request, address: str | None) -> str | None:
    """Where an app's router has sent the visitor, if that is another page. A change of the query alone is none.

    Nor is a return to a URL that redirected here, since one of the two has to be stored.
    """
    url = address and resolve_route(request.url, address)
    return url if url and url not in request.trail and _QUERIES.sub("", url) != _QUERIES.sub("", request.url) else None
