"""Where a crawl ends, and what it takes to reach a goal. A forecast stops growing at the end of the crawl."""

import math
import re
from typing import NamedTuple

import numpy as np

from raycrawl.analysis.coverage.forecast import MULTIPLES, Forecast
from raycrawl.analysis.coverage.growth import Series
from raycrawl.errors import BadInput

WIDEST_TOTAL = 2.0  # A total is named only if its high end is at most this multiple of its estimate.

_STEADY_FRONTIER = 0.9  # A frontier is not shrinking if each finished URL brings at least this many new ones.
_MOST_LEVELS = 10_000  # A depth limit that is further off than this is never reached.
_GOAL = re.compile(
    r"(?:(?P<noun>url|host|domain)s? *= *)?(?P<amount>\d[\d,_]{0,20}(?:\.\d{1,9})?(?:e\d\d?)?) *(?P<percent>%?)"
)


class Range(NamedTuple):
    """An estimate with its 90% interval. In a range of multiples, infinity means never."""

    estimate: float
    low: float
    high: float


NEVER = Range(math.inf, math.inf, math.inf)


class Frontier(NamedTuple):
    """The counts of URLs that decide when nothing will be left waiting."""

    waiting: int
    finished: int
    admitted: float  # This share of the new URLs joins the frontier. The others are refused.

    def ends(self, urls: Forecast) -> Range:
        """Return the multiples at which the frontier becomes empty, for each path of the forecast."""
        fetched = self.finished * (MULTIPLES - 1)
        return Range(*(_reaches(fetched - self.admitted * (seen - seen[0]), self.waiting) for seen in urls.paths))


class DepthLimit(NamedTuple):
    """The counts of URLs that decide when `limits.max_depth` will end the crawl, which goes one depth at a time."""

    max_depth: int
    waiting: dict[int, int]  # This has the number of waiting URLs at each depth.
    finished: int
    admitted: float  # This share of the new URLs joins the frontier, if they are not too deep.

    def ends(self, urls: Forecast) -> Range:
        """Return the multiples at which the last depth is done, for each path of the forecast."""
        return Range(*map(self._end, urls.paths))

    def is_decisive(self, urls: Forecast) -> bool:
        """Whether the crawl is at its last depth, or would go on without the limit.

        If its frontier is shrinking, a later depth may still open up a new region, just as it may without a limit.
        """
        gain = self.admitted * (np.interp(2, MULTIPLES, urls.estimate) - urls.estimate[0])
        is_at_last_depth = min(self.waiting, default=self.max_depth) >= self.max_depth
        return bool(is_at_last_depth or gain >= _STEADY_FRONTIER * self.finished)

    def _end(self, path: Series) -> float:
        multiple, found, deepest = 1.0, 0.0, max(self.waiting, default=0)
        for level, depth in enumerate(range(min(self.waiting, default=0), self.max_depth + 1)):
            if depth > deepest and found < 0.5:
                break
            start, multiple = multiple, multiple + (self.waiting.get(depth, 0) + found) / self.finished
            if multiple > MULTIPLES[-1] or level > _MOST_LEVELS:
                return math.inf
            found = self.admitted * float(np.interp(multiple, MULTIPLES, path) - np.interp(start, MULTIPLES, path))
        return multiple


class HostCap(NamedTuple):
    """The counts of pages that decide when `limits.max_pages_per_host` will end the crawl."""

    cap: int
    room: int  # This many more pages fit on the hosts that have been seen so far.
    pages: int

    def ends(self, hosts: Forecast) -> Range:
        """Return the multiples at which every host is full, for each path of the forecast."""
        fetched = self.pages * (MULTIPLES - 1)
        return Range(*(_reaches(fetched - self.cap * np.floor(seen - seen[0]), self.room) for seen in hosts.paths))


class Goal(NamedTuple):
    """A value of `--target`.

    With a `level`, `amount` is a number of nodes to see. Without one, it is a share of all the pages that the crawl
    would end with.
    """

    name: str
    level: str | None
    amount: float

    @classmethod
    def parse(cls, text: str) -> "Goal":
        match = _GOAL.fullmatch(text.strip().lower())
        amount = float(re.sub("[,_]", "", match["amount"])) if match else 0.0
        if match and match["percent"] and not match["noun"] and 0 < amount <= 100:
            return cls(f"{amount:g}%", None, amount / 100)
        if match and not match["percent"] and amount >= 1 and amount.is_integer():
            level = f"{match['noun'] or 'url'}s"
            return cls(f"{level}={int(amount)}", level, amount)
        raise BadInput(
            f"--target takes a share such as 90%, or a number such as urls=50000 or hosts=300: {text[:80]!r}"
        )


def seen_at(forecast: Forecast, ends: Range, multiple: float) -> Range:
    """Return the nodes seen at this multiple. Each path stops growing at its own end."""
    estimate, low, high = (
        float(np.interp(min(multiple, end), MULTIPLES, path)) for path, end in zip(forecast.paths, ends, strict=True)
    )
    return Range(round(estimate), round(min(low, estimate)), round(max(high, estimate)))


def total_of(forecast: Forecast, ends: Range) -> Range | None:
    """Return the nodes seen at the end of the crawl. It is None unless even the high path ends, near the estimate."""
    if math.isinf(ends.high):
        return None
    total = seen_at(forecast, ends, math.inf)
    return total if total.high <= WIDEST_TOTAL * total.estimate else None


def multiple_for(amount: float, forecast: Forecast, ends: Range) -> Range:
    """Return the multiples at which the crawl has seen this many nodes. One is infinite if the crawl ends first."""
    multiples = (_reaches(path, amount) for path in forecast.paths)
    estimate, longest, shortest = (m if m <= end else math.inf for m, end in zip(multiples, ends, strict=True))
    return Range(estimate, shortest, longest)


def _reaches(path: Series, level: float) -> float:
    """Return the first multiple at which the path reaches `level`, or infinity if it never does."""
    after = int(np.argmax(path >= level))
    if path[after] < level:
        return math.inf
    return float(np.interp(level, path[after - 1 : after + 1], MULTIPLES[after - 1 : after + 1])) if after else 1.0
