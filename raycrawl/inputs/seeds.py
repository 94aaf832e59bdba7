"""Parses a seed as people write it: a URL, or a bare domain with no scheme, or a request with a body."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlencode

from raycrawl.config.seeds import SeedRequest
from raycrawl.errors import BadInput
from raycrawl.records.requests import Request
from raycrawl.web.http.payloads import FORM_TYPE, MAX_BODY_BYTES, Payload, with_payload
from raycrawl.web.urls import host_of, is_address, normalise_route

_MAX_LENGTH = 65536

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_WEB_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}|localhost")
_ADDRESS = re.compile(r"(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-fA-F:.]+\])(?:[:/?#]|$)")
# The next two patterns find text after a URL, which the URL Standard would take for a part of it. The standard drops
# tabs and line breaks, encodes spaces, and takes `a.test,me@b.test` for a login at b.test.
_RUNS_INTO_HOST = re.compile(r"[^/]*+/++[^/?#\s,;|]*+[\s,;|]").match
_RUNS_ON = re.compile(r"[\0\t\r\n]|/[,;|]?\s|\s(?:https?://|www\.)", re.IGNORECASE).search
_PADDING = " \t\r\n\ufeff\u200b\xa0\x1a"
_QUOTES = "\"'<>\u201c\u201d\u2018\u2019"


def parse_seed(text: str) -> Request | None:
    """The request for a seed, or None if the text is not exactly one URL or bare name.

    A bare name gets the scheme `https`, and is marked as `bare` so that HTTP may be tried if HTTPS fails. A route, such
    as `#/guide`, is kept.
    """
    text = text.strip(_PADDING + _QUOTES)
    if len(text) > _MAX_LENGTH:
        return None
    if _WEB_SCHEME.match(text):
        if _RUNS_INTO_HOST(text) or ((" " in text or not text.isprintable()) and _RUNS_ON(text)):
            return None
        url = normalise_route(text)
        return Request(url) if url and re.fullmatch(r"[\w.:-]+", host_of(url)) else None
    text = text.removeprefix("//")
    if (_SCHEME.match(text) and not _ADDRESS.match(text)) or re.search(r"[\s\0]|^[^/]*@|^[/\\]", text):
        return None
    url = normalise_route(f"https://{text}")
    if url is None:
        return None
    # An address must be written in full, because the URL Standard would read a rank such as `17` as 0.0.0.17.
    plausible = _ADDRESS.match(text) if is_address(host_of(url)) else _NAME.fullmatch(host_of(url))
    return Request(url, bare=True) if plausible else None


def request_for(given: str | SeedRequest, headers: Mapping[str, str]) -> Request:
    """The request for one of a job's `seeds`. `headers` are the job's `fetch.headers`. Raises BadInput."""
    text = given if isinstance(given, str) else given.url
    seed = parse_seed(text)
    if seed is None:
        raise BadInput(f"the seed {text[:200]!r} is not an HTTP(S) URL or a domain")
    if isinstance(given, str) or (not given.has_body and given.method in (None, "GET")):
        return seed
    named_type = next((value for name, value in headers.items() if name.lower() == "content-type"), "")
    try:
        content_type, body = _typed_body(given, named_type)
    except ValueError:
        raise BadInput(f"the body of the seed {text[:200]!r} holds NaN, infinity or text that is not Unicode") from None
    if len(body) > MAX_BODY_BYTES:
        raise BadInput(f"the body of the seed {text[:200]!r} has {len(body):,} bytes; the limit is {MAX_BODY_BYTES:,}")
    # It is not marked as bare, because a body may hold a secret, and so must not fall back to plain HTTP.
    return Request(with_payload(seed.url, Payload(given.method or "POST", content_type, body)))


def _typed_body(seed: SeedRequest, named_type: str) -> tuple[str, bytes]:
    """The Content-Type and the bytes to send. `named_type` is the one in `fetch.headers`, if there is one."""
    names_json = "json" in named_type.lower()
    if seed.json_body is not None:
        return named_type if names_json else "application/json", _as_json(seed.json_body)
    if not isinstance(seed.body, dict):
        return named_type or FORM_TYPE, (seed.body or "").encode()
    if names_json:
        return named_type, _as_json({name: each[0] if len(each) == 1 else each for name, each in seed.body.items()})
    return named_type or FORM_TYPE, urlencode(seed.body, doseq=True).encode()


def _as_json(value: object) -> bytes:
    """Text that already is a JSON object or array is sent as it is, since people paste that from a browser."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(json.loads(value), dict | list):
                return value.strip().encode()
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
