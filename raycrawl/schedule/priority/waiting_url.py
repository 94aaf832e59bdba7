"""A URL while it waits in a queue, and what a link can change about it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import count, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from raycrawl.records.requests import Request, StoredVersion

Rank = tuple[float, ...]  # A rank has at most three parts, which are compared from left to right.
Place = tuple[Rank, int]  # This is a rank, and an arrival number that breaks ties.

NO_DETAILS: Mapping[str, Any] = {}


@dataclass(slots=True, eq=False)
class WaitingUrl:
    """What a queue keeps of a `Request`. Its scores change in place, because most links do nothing else.

    The fields that a plain link fills have their own slots, with the meanings that `Request` gives them.
    """

    fingerprint: int
    arrival: int
    url: str
    via: str | None
    depth: int
    hops: int
    cash: float
    inlinks: int
    relevance: float
    fan_out: int
    origin_links: int
    new_origin_links: int
    details: Mapping[str, Any]  # These are the request's other fields, where they differ from their defaults.
    rank: Rank = ()  # This is the rank that it was last given. It is empty before the first.

    @staticmethod
    def of(request: Request, fingerprint: int, arrival: int) -> "WaitingUrl":
        details = NO_DETAILS
        if (values := _details_of(request)) != _DEFAULTS:
            triples = zip(_DETAILS, values, _DEFAULTS, strict=True)
            details = {name: value for name, value, default in triples if value != default}
        fields: tuple[Any, ...] = fingerprint, arrival, *_shared_fields_of(request), details
        return WaitingUrl(*fields)

    def request(self) -> Request:
        return Request(
            self.url,
            self.depth,
            self.via,
            self.cash,
            self.hops,
            relevance=self.relevance,
            fan_out=self.fan_out,
            origin_links=self.origin_links,
            new_origin_links=self.new_origin_links,
            inlinks=self.inlinks,
            **self.details,
        )

    def copies(self, urls: Mapping[int, bytes]) -> list["WaitingUrl"]:
        """A copy for each of the URLs, which are given by fingerprint. They arrive in turn from this one's arrival."""
        keys, arrivals, texts = urls.keys(), count(self.arrival), map(bytes.decode, urls.values())
        return list(map(WaitingUrl, keys, arrivals, texts, *map(repeat, _fields_after_url(self))))

    @property
    def stored_version(self) -> StoredVersion | None:
        return self.details.get("stored_version")


place_of = attrgetter("rank", "arrival")

_SHARED = [name for name in WaitingUrl.__match_args__ if name in Request._fields]
_DETAILS = [name for name in Request._fields if name not in _SHARED]
_shared_fields_of, _details_of = attrgetter(*_SHARED), attrgetter(*_DETAILS)
_fields_after_url = attrgetter(*WaitingUrl.__match_args__[3:])
_DEFAULTS = _details_of(Request(""))


class Credit(NamedTuple):
    """What has been learned in favour of some waiting URLs. Each default changes nothing."""

    cash: float = 0.0  # This is added to each URL's cash.
    inlinks: int = 0
    depth: float = math.inf  # If a URL is deeper than this, it takes this depth, with `via` and `hops`.
    via: str | None = None
    hops: int = 0
    least_relevance: float = 0.0
    least_cash: float = 0.0

    def give_to(self, urls: Collection[WaitingUrl]) -> None:
        """Change the URLs. Their ranks are out of date afterwards."""
        cash, inlinks, depth, via, hops, least_relevance, least_cash = self
        for waiting in urls:
            waiting.cash += cash
            waiting.inlinks += inlinks
            if depth < waiting.depth:
                waiting.depth, waiting.via, waiting.hops = int(depth), via, hops
        if least_relevance or least_cash:
            for waiting in urls:
                waiting.relevance = max(waiting.relevance, least_relevance)
                waiting.cash = max(waiting.cash, least_cash)
