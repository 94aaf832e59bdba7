"""Parses a seed as people write it: a URL, or a bare domain with no scheme."""

import re

from raycrawl.records.requests import Request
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
