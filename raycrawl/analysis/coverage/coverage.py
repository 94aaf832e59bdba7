"""How much of its scope a crawl has covered, and what more crawling would bring."""

import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from raycrawl.analysis.coverage.ending import find_ending
from raycrawl.analysis.coverage.forecast import LEAST_PAGES, MULTIPLES, Forecast, forecast
from raycrawl.analysis.coverage.growth import LEVELS, Growth, read_growths
from raycrawl.analysis.coverage.horizon import NEVER, Goal, Range, multiple_for, seen_at, total_of
from raycrawl.completeness import explained
from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot

USUAL_MULTIPLES = (2.0, 10.0)
FARTHEST_TESTED = 5  # The accuracy of the forecasts has been measured up to this multiple.
MOST_HOSTS = 1000
ENDED = ("nothing_left", "cut_short")  # These are the outlooks of a crawl that has no URL left to try.


class Coverage:
    """The growth curves of one snapshot of a crawl, and the forecasts made from them.

    Making one does the costly work: it reads all links once, and leaves tables in the snapshot that the report also
    uses. `growths` has the curve of each level so far. A crawl with fewer than `LEAST_PAGES` pages gets no forecast,
    unless it has ended. The settings that matter are `limits.max_depth`, `limits.max_pages_per_host`
    and `politeness.delay`.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        snapshot.keep_links()
        snapshot.define(files(__package__) / "sql/coverage.sql")
        snapshot.keep("_probe_steps", "_url_counts")  # Several queries read these, and each would scan the crawl again.
        self._counts = snapshot.record("from _url_counts")
        self._pages: int = self._counts["pages"]
        self._is_over = not (self._counts["waiting"] or self._counts["sitemaps_waiting"])
        self._left_out = explained(snapshot.counts("from _left_out"))
        self.growths = read_growths(snapshot, self._pages)
        self._limits = snapshot.settings.get("limits", {})
        self._forecasts: dict[str, Forecast] = {}
        self._ends, self._has_end, self._is_slowing = Range(1, 1, 1), self._is_over, False
        if self._is_over:
            self._forecasts = {level: _no_growth(growth) for level, growth in self.growths.items()}
        elif self._pages >= LEAST_PAGES:
            self._forecasts = {level: forecast(growth) for level, growth in self.growths.items()}
            ending = find_ending(snapshot, self._counts, self.growths, self._forecasts)
            self._forecasts["urls"], self._ends = ending.urls, ending.multiples
            self._has_end, self._is_slowing = ending.is_in_sight, ending.is_slowing
        self._rate: float | None = snapshot.value("from _pace")
        delay = snapshot.settings.get("politeness", {}).get("delay", 1.0)
        cap = self._limits.get("max_pages_per_host")
        self._slowest = snapshot.records("from _slowest_host(?::double, ?::bigint)", delay, cap)

    def describe(self, multiples: Sequence[float], goals: Sequence[Goal]) -> Record:
        """Return the JSON of `raycrawl coverage`, with forecasts at these multiples and the effort for these goals."""
        curves = self._snapshot.records("from discovery order by bin")
        hosts = f"from host_coverage order by waiting + left_out + unseen desc, seen desc, host limit {MOST_HOSTS}"
        return {
            "outlook": self._outlook(),
            **{
                key: self._counts[key]
                for key in ("pages", "finished", "failed", "waiting", "unreachable", "limited", "refused", "probes")
            },
            "left_out": self._left_out,
            "max_depth": self._limits.get("max_depth"),
            "pages_per_second": self._rate,
            **{level: self._level(level, multiples, curves) for level in LEVELS},
            "end": self._effort(self._ends) if self._has_end else None,
            "targets": [self._goal(goal) for goal in goals],
            "by_host": self._snapshot.records(hosts),
        }

    def ahead(self, level: str, multiples: Sequence[float]) -> list[Record]:
        """Return the forecast of the nodes seen at each multiple, or an empty list if there is too little data."""
        level_forecast = self._forecasts.get(level)
        return (
            [{"at": at, **seen_at(level_forecast, self._ends, at)._asdict()} for at in multiples]
            if level_forecast
            else []
        )

    def _outlook(self) -> str:
        if self._is_over:
            return "cut_short" if self._left_out else "nothing_left"
        if not self._forecasts:
            return "too_little_data"
        if self._has_end:
            return "end_in_sight"
        return "slowing" if self._is_slowing and self._ends.estimate <= FARTHEST_TESTED else "no_end_in_sight"

    def _level(self, level: str, multiples: Sequence[float], curves: list[Record]) -> Record:
        level_forecast = self._forecasts.get(level)
        total = total_of(level_forecast, self._ends) if level_forecast and self._has_end else None
        backtests = level_forecast.backtests if level_forecast else []
        return {
            "seen": int(self.growths[level].seen[-1]),
            "forecasts": self.ahead(level, [int(at) if at.is_integer() else at for at in multiples]),
            "total": total and total._asdict(),
            "weights": level_forecast.weights if level_forecast else {},
            "backtest": [{key: round(value) for key, value in each._asdict().items()} for each in reversed(backtests)],
            "curve": [_without(row, "level", "bin") for row in curves if row["level"] == level and row["links"]],
        }

    def _goal(self, goal: Goal) -> Record:
        multiples = NEVER
        if goal.level is None and self._has_end:
            multiples = Range(*(max(1, goal.amount * end) for end in self._ends))
        elif goal.level and self.growths[goal.level].seen[-1] >= goal.amount:
            multiples = Range(1, 1, 1)
        elif goal.level in self._forecasts:
            multiples = multiple_for(goal.amount, self._forecasts[goal.level], self._ends)
        return {"target": goal.name, **self._effort(multiples)}

    def _effort(self, multiples: Range) -> Record:
        """Return the crawl's size in pages at these multiples, and the seconds until the estimate. None means never."""
        pages, low, high = (None if math.isinf(m) else round(m * self._pages) for m in multiples)
        seconds = 0.0 if pages == self._pages else None
        if pages and pages > self._pages and self._rate:
            # However many pages a second there are now, the slowest host sets the pace towards the end.
            # The URLs that remain when the goal is reached may all be that host's, and need not be waited for.
            remaining = (self._ends.estimate - multiples.estimate) * self._counts["finished"]
            floors = [(host["backlog"] - remaining) * host["seconds_per_url"] for host in self._slowest]
            seconds = round(max([(pages - self._pages) / self._rate, *floors]), 1)
        return {"pages": pages, "low": low, "high": high, "seconds": seconds}


def _no_growth(growth: Growth) -> Forecast:
    seen = np.full(len(MULTIPLES), growth.seen[-1])
    return Forecast(seen, seen, seen, {}, [])


def _without(row: Record, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key not in keys}
