"""A seed as people write it: a URL or a bare domain."""

import re

from raycrawl.records.requests import Request
from raycrawl.web.urls import host_of, is_address, normalise

_MAX_LENGTH = 65536

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_WEB_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}|localhost")
_ADDRESS = re.compile(r"(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-fA-F:.]+\])(?:[:/?#]|$)")
# The URL Standard would make one URL of a URL and what follows it. It drops tabs and line breaks, encodes spaces, and
# takes `a.test,me@b.test` for a login at b.test.
_RUNS_INTO_HOST = re.compile(r"[^/]*+/++[^/?#\s,;|]*+[\s,;|]").match
_RUNS_ON = re.compile(r"[\0\t\r\n]|/[,;|]?\s|\s(?:https?://|www\.)", re.IGNORECASE).search
_PADDING = " \t\r\n\ufeff\u200b\xa0\x1a"
_QUOTES = "\"'<>\u201c\u201d\u2018\u2019"


def parse_seed(text: str) -> Request | None:
    """A URL, or a bare name that is to be tried over HTTPS first. None if the text is neither, or is more than one."""
    text = text.strip(_PADDING + _QUOTES)
    if len(text) > _MAX_LENGTH:
        return None
    if _WEB_SCHEME.match(text):
        if _RUNS_INTO_HOST(text) or ((" " in text or not text.isprintable()) and _RUNS_ON(text)):
            return None
        url = normalise(text)
        return Request(url) if url and re.fullmatch(r"[\w.:-]+", host_of(url)) else None
    text = text.removeprefix("//")
    if (_SCHEME.match(text) and not _ADDRESS.match(text)) or re.search(r"[\s\0]|^[^/]*@|^[/\\]", text):
        return None
    url = normalise(f"https://{text}")
    if url is None:
        return None
    # The URL Standard reads a rank such as `17` as the address 0.0.0.17.
    plausible = _ADDRESS.match(text) if is_address(host_of(url)) else _NAME.fullmatch(host_of(url))
    return Request(url, bare=True) if plausible else None
