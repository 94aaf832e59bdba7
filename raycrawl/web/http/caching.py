"""The cache that the pages of a crawl share for their assets.

Data and frames are kept where RFC 9111 allows it. Scripts and stylesheets are kept whatever their headers say, since
each page of a site asks for the same ones, and every request costs the host's delay. Nothing is revalidated.
"""

import re
from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

from raycrawl.records.rendering import AssetAnswer, Response
from raycrawl.records.requests import Request
from raycrawl.web.http.headers import unix_time
from raycrawl.web.urls import origin_of

_CODE_LIFETIME = 86400.0
_HEURISTIC_LIFETIME = 3600.0  # This is for a response that has a Last-Modified date, and no lifetime (§4.2.2).
FAILURE_LIFETIME = 60.0  # A failure is kept too, or every page would ask again for what has just failed.

_CODE = ("script", "stylesheet")
_CACHEABLE_STATUSES = (200, 203, 204, 300, 301, 308, 404, 410)
_NOT_IN_KEY = ("cookie", "referer")
_MAX_AGE = re.compile(r'(?<![\w-])max-age="?(\d{1,10})').search
_BYTES_PER_ENTRY = 500


def cache_key(request: Request) -> str:
    """Requests with the same key can be given the same response."""
    asset = request.asset
    assert asset is not None
    headers = [(name, value) for name, value in asset.headers if name not in _NOT_IN_KEY]
    if asset.type in _CODE:  # Only another origin's request for code can get another answer, by the rules of CORS.
        headers = [(name, value) for name, value in headers if name == "origin" and value != origin_of(request.url)]
    return repr((request.key, asset.type in _CODE, asset.has_credentials, sorted(headers)))


def lifetime_of(request: Request, response: Response) -> float:
    """For how many seconds the response may be given to other pages."""
    assert request.asset is not None
    if request.asset.type in _CODE:
        return _CODE_LIFETIME
    headers = response.headers
    control = headers.get("cache-control", "").lower()
    varies_by = headers.get("vary", "").lower()
    is_forbidden = "no-store" in control or "no-cache" in control
    if request.method != "GET" or is_forbidden or any(name in varies_by for name in ("*", *_NOT_IN_KEY)):
        return 0.0
    if (stated := _stated_lifetime(control, headers)) is not None:
        return max(stated, 0.0)
    return _HEURISTIC_LIFETIME if "last-modified" in headers and response.status in _CACHEABLE_STATUSES else 0.0


def _stated_lifetime(control: str, headers: Mapping[str, str]) -> float | None:
    age = headers.get("age", "")
    seconds_old = int(age) if age.isascii() and age.isdigit() and len(age) <= 10 else 0
    if max_age := _MAX_AGE(control):
        return int(max_age[1]) - seconds_old
    if "expires" not in headers:
        return None
    expires = unix_time(headers["expires"])
    sent = unix_time(headers.get("date", ""))
    return 0.0 if expires is None or sent is None else expires - sent - seconds_old


class _Entry(NamedTuple):
    answer: AssetAnswer
    expires: float
    size: int


class AssetCache:
    """Answers by `cache_key`, each for its `lifetime`. Past `max_bytes`, those that were used longest ago go."""

    def __init__(self, max_bytes: int) -> None:
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._room = max_bytes

    def get(self, key: str, now: float) -> AssetAnswer | None:
        entry = self._entries.get(key)
        if entry is None or entry.expires <= now:
            return None
        self._entries.move_to_end(key)
        return entry.answer._replace(lifetime=entry.expires - now)

    def put(self, key: str, answer: AssetAnswer, now: float) -> None:
        if answer.lifetime <= 0:
            return
        size = _BYTES_PER_ENTRY + len(key)
        if response := answer.response:
            # A cookie is for the page that made the request. To set it again later could undo a newer one.
            headers = {name: value for name, value in response.headers.items() if name != "set-cookie"}
            answer = answer._replace(response=response._replace(headers=headers))
            size += len(response.body) + sum(map(len, headers.values()))
        if outdated := self._entries.pop(key, None):
            self._room += outdated.size
        self._entries[key] = _Entry(answer, now + answer.lifetime, size)
        self._room -= size
        while self._room < 0:
            _, oldest = self._entries.popitem(last=False)
            self._room += oldest.size
