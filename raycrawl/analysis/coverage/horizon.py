"""Where a crawl ends: forecasts stop growing when the frontier runs dry, and say what a target takes."""

import math
import re
from typing import NamedTuple

import numpy as np

from raycrawl.analysis.coverage.forecast import MULTIPLES, Forecast, Series
from raycrawl.errors import BadInput

LEVELS = ("urls", "hosts", "domains")

_WIDEST_TOTAL = 2.0  # the high end of a total, against its estimate
_TARGET = re.compile(r"(?:(url|host|domain)s? *= *)?(\d[\d,_]{0,20}(?:\.\d{1,9})?(?:e\d\d?)?) *(%?)")


class Range(NamedTuple):
    estimate: float
    low: float
    high: float


class Frontier(NamedTuple):
    waiting: int
    finished: int
    admitted: float  # the share of new URLs that join it

    def ends(self, urls: Forecast) -> Range:
        """The multiples of the crawl at which nothing waits; infinite where something always does."""
        fetched = self.finished * (MULTIPLES - 1)
        return Range(*(_reaches(fetched - self.admitted * (seen - seen[0]), self.waiting) for seen in urls[:3]))


class HostCap(NamedTuple):
    """limits.max_pages_per_host."""

    cap: int
    room: int  # on the hosts seen so far
    pages: int

    def ends(self, hosts: Forecast) -> Range:
        """The multiples of the crawl at which every host is full."""
        fetched = self.pages * (MULTIPLES - 1)
        return Range(*(_reaches(fetched - self.cap * np.floor(seen - seen[0]), self.room) for seen in hosts[:3]))


class Goal(NamedTuple):
    """A number of nodes seen; or, with no level, a share of all the pages that the crawl would end with."""

    name: str
    level: str | None
    amount: float

    @classmethod
    def parse(cls, text: str) -> "Goal":
        match = _TARGET.fullmatch(text.strip().lower())
        amount = float(re.sub("[,_]", "", match[2])) if match else 0.0
        if match and match[3] and not match[1] and 0 < amount <= 100:
            return cls(f"{amount:g}%", None, amount / 100)
        if match and not match[3] and amount >= 1 and amount.is_integer():
            level = f"{match[1] or 'url'}s"
            return cls(f"{level}={int(amount)}", level, amount)
        raise BadInput(
            f"--target takes a share such as 90%, or a number such as urls=50000 or hosts=300: {text[:80]!r}"
        )


def seen_at(forecast: Forecast, ends: Range, multiple: float) -> Range:
    estimate, low, high = (
        float(np.interp(min(multiple, end), MULTIPLES, path)) for path, end in zip(forecast[:3], ends, strict=True)
    )
    return Range(round(estimate), round(min(low, estimate)), round(max(high, estimate)))


def total_of(forecast: Forecast, ends: Range) -> Range | None:
    """Only if even the high path ends, and not far above the estimate."""
    if math.isinf(ends.high):
        return None
    total = seen_at(forecast, ends, math.inf)
    return total if total.high <= _WIDEST_TOTAL * total.estimate else None


def multiple_for(amount: float, forecast: Forecast, ends: Range) -> Range:
    """How long a crawl sees that many nodes; infinite where it ends first."""
    multiples = (_reaches(path, amount) for path in forecast[:3])
    estimate, longest, shortest = (m if m <= end else math.inf for m, end in zip(multiples, ends, strict=True))
    return Range(estimate, shortest, longest)


def _reaches(path: Series, level: float) -> float:
    after = int(np.argmax(path >= level))
    if path[after] < level:
        return math.inf
    return float(np.interp(level, path[after - 1 : after + 1], MULTIPLES[after - 1 : after + 1])) if after else 1.0
