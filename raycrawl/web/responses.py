"""What a response amounts to: its outcome, its body, and what the body says."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache

from raycrawl.records import Fetch, Links, Outcome, Result, Target
from raycrawl.web import robots
from raycrawl.web.charsets import to_utf8
from raycrawl.web.codings import BadCompression, decompress
from raycrawl.web.headers import media_type, retry_after, robots_directives
from raycrawl.web.pages import HTML_TYPES, Page, TooComplex, looks_like_html, read_page
from raycrawl.web.urls import resolve

_REDIRECTS = (301, 302, 303, 307, 308)
# A body that we do not keep is still read this far, since hanging up costs the server a new connection.
_DRAIN_BYTES = 64 * 1024


@lru_cache(maxsize=1024)
def _matches(content_type: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(content_type, pattern.lower()) for pattern in patterns)


class ResponseReader:
    def __init__(
        self, max_bytes: int, content_types: list[str], parse: Callable[[str, bytes, set[str]], Page] = read_page
    ) -> None:
        self._max_bytes = max_bytes
        self._content_types = tuple(content_types)
        self._read_page = parse

    def bytes_wanted(self, target: Target, status: int, headers: dict[str, str]) -> int:
        """How much of the body to download, judged from the head of the response."""
        if not self._keeps_body(target, status, media_type(headers)):
            return _DRAIN_BYTES
        return robots.MAX_BYTES if target.kind == "robots" else self._max_bytes

    def _keeps_body(self, target: Target, status: int, content_type: str | None) -> bool:
        if not 200 <= status < 300:
            return False
        return target.kind == "robots" or content_type is None or _matches(content_type, self._content_types)

    def read(self, fetch: Fetch, raw: bytes) -> Fetch:
        """Complete a fetch that has only what the transport knows. TOO_LARGE there means that we hung up."""
        result, headers = fetch.result, fetch.headers
        if result.status is None or headers is None:
            return fetch
        content_type = media_type(headers)
        if self._keeps_body(fetch.target, result.status, content_type):
            return self._with_body(fetch, headers, content_type, raw)
        result = Result(Outcome.OK, result.status, result.duration)
        if result.status in _REDIRECTS:
            result = _redirect(result, fetch.target, headers.get("location", "").partition("\n")[0].strip())
        elif not 200 <= (result.status or 0) < 300:
            wait = retry_after(headers, fetch.started + result.duration)
            result = result._replace(outcome=Outcome.HTTP_ERROR, error=f"HTTP {result.status}", retry_after=wait)
        links = Links({result.location: ""} if result.location else {})
        noindex = "noindex" in robots_directives(headers.get("x-robots-tag", ""))
        return fetch._replace(result=result, content_type=content_type, links=links, noindex=noindex)

    def _with_body(self, fetch: Fetch, headers: dict[str, str], content_type: str | None, body: bytes) -> Fetch:
        result = fetch.result
        limit = robots.MAX_BYTES if fetch.target.kind == "robots" else self._max_bytes
        try:
            body = decompress(body, headers.get("content-encoding", ""), limit, whole=result.outcome is Outcome.OK)
        except BadCompression as error:
            if result.outcome is Outcome.OK:
                result = result._replace(outcome=Outcome.BAD_COMPRESSION, error=str(error))
            return fetch._replace(result=result, content_type=content_type)
        if len(body) > limit or result.outcome is Outcome.TOO_LARGE:
            body = body[:limit]
            result = result._replace(outcome=Outcome.TOO_LARGE, error=f"the body is over {limit} bytes")
        if fetch.target.kind == "robots":
            if result.outcome in (Outcome.OK, Outcome.TOO_LARGE):
                result = result._replace(rules=robots.read_rules(body))
            return fetch._replace(result=result, content_type=content_type, body=body)
        directives = robots_directives(headers["x-robots-tag"]) if "x-robots-tag" in headers else set()
        if content_type not in HTML_TYPES and not (content_type is None and looks_like_html(body)):
            return fetch._replace(result=result, content_type=content_type, body=body, noindex="noindex" in directives)
        try:
            page = self._read_page(fetch.target.url, to_utf8(body, headers.get("content-type", "")), directives)
        except TooComplex as error:
            result = result._replace(outcome=Outcome.TOO_COMPLEX, error=str(error))
            return fetch._replace(result=result, content_type=content_type, body=body)
        return Fetch(fetch.target, result, *fetch[2:6], content_type, body, *page)


def _redirect(result: Result, target: Target, location: str) -> Result:
    url = resolve(target.url, location) if location else None
    if url is None:
        return result._replace(outcome=Outcome.BAD_REDIRECT, error=f"cannot follow Location: {location[:200]}")
    if url == target.url and target.kind == "page":
        return result._replace(outcome=Outcome.REDIRECT_LOOP, error="redirects to itself")
    return result._replace(outcome=Outcome.REDIRECT, location=url)
