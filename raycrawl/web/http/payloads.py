"""How a request with a method and a body is written as a URL.

The method and the body go into the fragment, as in `https://a.test/api#POST;application/json;{%22page%22:1}`. Such a
request is then queued, seen, stored and resumed like any URL. A server never sees a fragment. No page can make one of
these either, because a link keeps its fragment only if that is a route, which begins with `/` or `!`.
"""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from raycrawl.web.urls import host_of, without_route

FORM_TYPE = "application/x-www-form-urlencoded"
MAX_BODY_BYTES = 65536  # The body is a part of the URL, which every row that the page leads to repeats.

# The macro `_is_form` in store/query/sql/requests.sql knows this spelling too.
_PARTS = re.compile(r"[^#]*#([A-Z]+)(-form)?;([^;]*);")


class Payload(NamedTuple):
    """The method and the body of a request that is not a plain GET."""

    method: str
    content_type: str
    body: bytes
    is_form: bool = False  # It submits a form, so it is never sent a second time.


def with_payload(url: str, payload: Payload) -> str:
    """`url` must have no fragment."""
    method = f"{payload.method}-form" if payload.is_form else payload.method
    return f"{url}#{method};{quote(payload.content_type, safe='/=')};{quote(payload.body, safe='/=&:,+{}[]')}"


def payload_of(url: str) -> Payload | None:
    if "#" not in url or not (parts := _PARTS.match(url)):
        return None
    return Payload(parts[1], unquote(parts[3]), unquote_to_bytes(url[parts.end() :]), bool(parts[2]))


def has_payload(url: str) -> bool:
    return "#" in url and _PARTS.match(url) is not None


def is_form(url: str) -> bool:
    """Whether the URL posts a form, and so is sent at most once: see schedule/failures/sent_forms.py."""
    return "#" in url and (parts := _PARTS.match(url)) is not None and bool(parts[2])


def without_payload(url: str) -> str:
    """The URL that rules and patterns are applied to. A route stays."""
    return url.partition("#")[0] if has_payload(url) else url


def method_of(url: str) -> str | None:
    """The method of the URL's payload, if it has one."""
    return parts[1] if "#" in url and (parts := _PARTS.match(url)) else None


def redirected(url: str, status: int | None, location: str) -> str | None:
    """The request that follows when a URL with a payload is redirected to `location`.

    Only 307 and 308 keep the payload (RFC 9110 §15.4). None means that they would take it to another host, or from
    HTTPS to HTTP. A body may hold a secret, so such a redirect is not followed.
    """
    if status not in (307, 308):
        return location
    if host_of(location) != host_of(url) or (url.startswith("https:") and not location.startswith("https:")):
        return None
    return without_route(location) + url.removeprefix(without_route(url))
