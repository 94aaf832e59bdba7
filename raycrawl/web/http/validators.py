"""Makes the headers that ask whether a page has changed (RFC 9110 §13), and reads the answer."""

import re
from collections.abc import Mapping

from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from raycrawl.records.fetches import Fetch, PageMetadata, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web.http.headers import PERMANENT_REDIRECTS, first_value, robots_directives, unix_time

GONE = (404, 410)

_IS_FILE_TAG = re.compile(r'(?:W/)?"[\da-f]{1,16}-[\da-f]{1,16}(?:-gzip|-br)?"').fullmatch
_IS_SENDABLE = re.compile(r"[!-~][ -~]{0,255}").fullmatch


def conditions_from(headers: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """The request headers that ask whether a response is still current. Its validators go back exactly as they came."""
    pairs = ("If-None-Match", first_value(headers, "etag")), ("If-Modified-Since", _modified(headers))
    return tuple((name, value) for name, value in pairs if _IS_SENDABLE(value))


def version_hash_of(digest: str | None, headers: Mapping[str, str]) -> int:
    """A hash that is the same for two responses that would be stored alike.

    `digest` is that of the body. A response whose body is not stored is identified by its headers.
    """
    content = digest or (first_value(headers, "content-length"), first_value(headers, "etag") or _modified(headers))
    return xxh3_64_intdigest(repr((content, headers.get("x-robots-tag"))).encode())


def is_static_file(headers: Mapping[str, str]) -> bool:
    """Whether the response was served from a file, and so has no noise.

    nginx and Apache make a file's ETag from its time and its size, which gives it a form that can be recognised.
    """
    return "last-modified" in headers and _IS_FILE_TAG(headers.get("etag", "")) is not None


def as_unchanged(fetch: Fetch, body: bytes | None) -> Fetch | None:
    """If the response shows that the stored version is current, gives the fetch without content. Else gives None."""
    stored_version, result = fetch.request.stored_version, fetch.result
    headers = fetch.headers or {}
    if stored_version is None or stored_version.content_id is None or (stored_version.lacks_body and body is not None):
        return None
    if stored_version.needs_rendering != fetch.needs_rendering:
        return None
    if result.status == 304:
        is_same = bool(stored_version.conditions)
    else:
        digest = None if body is None or stored_version.digest is None else xxh3_128_hexdigest(body)
        is_same = result.outcome is Outcome.OK and version_hash_of(digest, headers) == stored_version.mark
    if not is_same:
        return None
    unchanged = Result(Outcome.UNCHANGED, result.status, result.duration, size=result.size)
    said = robots_directives(headers["x-robots-tag"]) if "x-robots-tag" in headers else ()
    return Fetch(
        fetch.request,
        unchanged,
        fetch.started,
        ip=fetch.ip,
        http_version=fetch.http_version,
        headers=fetch.headers,
        content_type=fetch.content_type,
        noindex="noindex" in said,
        metadata=PageMetadata("noarchive" in said),
    )


def replaces_stored_state(request: Request, result: Result) -> bool:
    """Whether the result of a URL's latest request replaces what the output says of the URL.

    A failure on a revisit does not, since it may be temporary.
    """
    if request.stored_version is None or result.outcome is Outcome.OK or result.status in GONE:
        return True
    if result.outcome is not Outcome.REDIRECT:
        return False
    is_by_script = result.status is not None and result.status < 300
    if request.stored_version.content_id is None or (is_by_script and request.stored_version.needs_rendering):
        return True
    # Some pages redirect to a URL that sets a cookie and redirects back. Such a detour is not a move.
    is_detour = request.hops > 0 and result.location == request.via
    return not is_detour and (result.status in PERMANENT_REDIRECTS or request.stored_version.is_long_redirected)


def _modified(headers: Mapping[str, str]) -> str:
    """The Last-Modified header if it can be trusted, or else an empty string.

    A date in the future is not trusted. Nor is one in the response's own second, since another edit in that second
    would not change it.
    """
    value = first_value(headers, "last-modified")
    modified = unix_time(value)
    sent = unix_time(first_value(headers, "date"))
    return value if modified is not None and (sent is None or modified < sent) else ""
