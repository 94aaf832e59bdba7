"""How much of its scope a crawl has covered, and what more crawling would bring. The result is the command's JSON."""

import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from raycrawl.analysis.coverage.forecast import LEAST_PAGES, MULTIPLES, Forecast, Growth, forecast
from raycrawl.analysis.coverage.horizon import LEVELS, Frontier, Goal, HostCap, Range, multiple_for, seen_at, total_of
from raycrawl.completeness import explained
from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot

USUAL_MULTIPLES = (2.0, 10.0)
FARTHEST_TESTED = 5
MOST_HOSTS = 1000
ENDED = ("nothing_left", "cut_short")  # the outlooks of a crawl that has no URL left to try

_SLOWER = 0.8
_NOTCHES_PER_DOUBLING = 64  # as in coverage.sql


class Coverage:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        snapshot.keep_links()
        snapshot.define(files(__package__) / "sql/coverage.sql")
        self._now = snapshot.record("from _standings")
        self._pages: int = self._now["pages"]
        self._is_over = not (self._now["waiting"] or self._now["sitemaps_waiting"])
        self._left_out = explained(snapshot.counts("from _left_out"))
        changes = snapshot.records("from _growth")
        self.growths = {level: _growth(changes, level, self._pages) for level in LEVELS}
        self._limits = snapshot.settings.get("limits", {})
        self._forecasts: dict[str, Forecast] = {}
        self._ends = Range(1, 1, 1)
        if self._is_over:
            self._forecasts = {level: _standstill(growth) for level, growth in self.growths.items()}
        elif self._pages >= LEAST_PAGES:
            self._forecasts = {level: forecast(growth) for level, growth in self.growths.items()}
            self._ends = self._find_ends()
        self._has_end = bool(self._forecasts and total_of(self._forecasts["urls"], self._ends))
        self._rate: float | None = snapshot.value("from _pace")
        delay = snapshot.settings.get("politeness", {}).get("delay", 1.0)
        cap = self._limits.get("max_pages_per_host")
        self._slowest = snapshot.records("from _slowest_host(?::double, ?::bigint)", delay, cap)

    def describe(self, multiples: Sequence[float], goals: Sequence[Goal]) -> Record:
        curves = self._snapshot.records("from discovery order by bin")
        hosts = f"from host_coverage order by waiting + left_out + unseen desc, seen desc, host limit {MOST_HOSTS}"
        return {
            "outlook": self._outlook(),
            **{
                key: self._now[key]
                for key in ("pages", "finished", "failed", "waiting", "unreachable", "limited", "refused")
            },
            "left_out": self._left_out,
            "max_depth": self._limits.get("max_depth"),
            "pages_per_second": self._rate,
            **{level: self._level(level, multiples, curves) for level in LEVELS},
            "end": self._effort(self._ends) if self._has_end else None,
            "targets": [self._target(goal) for goal in goals],
            "by_host": self._snapshot.records(hosts),
        }

    def ahead(self, level: str, multiples: Sequence[float]) -> list[Record]:
        future = self._forecasts.get(level)
        return [{"at": at, **seen_at(future, self._ends, at)._asdict()} for at in multiples] if future else []

    def _find_ends(self) -> Range:
        waiting, full = self._now["waiting"], Range(math.inf, math.inf, math.inf)
        if cap := self._limits.get("max_pages_per_host"):
            query = "select sum(room) as room, sum(backlog) as backlog from _backlogs(?::bigint)"
            (left,) = self._snapshot.records(query, cap)
            waiting, full = left["backlog"], HostCap(cap, left["room"], self._pages).ends(self._forecasts["hosts"])
        dry = Frontier(waiting, self._now["finished"], self._now["admitted"]).ends(self._forecasts["urls"])
        if not self._is_slowing():
            # Lists that lead on a page at a time keep a tiny frontier, which the least error would empty.
            dry = dry._replace(estimate=dry.high)
        return Range(*map(min, dry, full))

    def _is_slowing(self) -> bool:
        quarters = np.diff([self.growths["urls"].at(self._pages * quarter / 4) for quarter in range(5)])
        return bool(quarters[3] < _SLOWER * quarters[1] or not quarters[3])

    def _outlook(self) -> str:
        if self._is_over:
            return "cut_short" if self._left_out else "nothing_left"
        if not self._forecasts:
            return "too_little_data"
        if self._has_end:
            return "end_in_sight"
        return "slowing" if self._is_slowing() and self._ends.estimate <= FARTHEST_TESTED else "no_end_in_sight"

    def _level(self, level: str, multiples: Sequence[float], curves: list[Record]) -> Record:
        future = self._forecasts.get(level)
        total = total_of(future, self._ends) if future and self._has_end else None
        tests = [{key: round(value) for key, value in t._asdict().items()} for t in future.tests] if future else []
        return {
            "seen": int(self.growths[level].seen[-1]),
            "forecasts": self.ahead(level, [int(at) if at.is_integer() else at for at in multiples]),
            "total": total and total._asdict(),
            "weights": future.weights if future else {},
            "backtest": tests[::-1],
            "curve": [_without(row, "level", "bin") for row in curves if row["level"] == level and row["links"]],
        }

    def _target(self, goal: Goal) -> Record:
        multiples = Range(math.inf, math.inf, math.inf)
        if goal.level is None and self._has_end:
            multiples = Range(*(max(1, goal.amount * end) for end in self._ends))
        elif goal.level and self.growths[goal.level].seen[-1] >= goal.amount:
            multiples = Range(1, 1, 1)
        elif goal.level in self._forecasts:
            multiples = multiple_for(goal.amount, self._forecasts[goal.level], self._ends)
        return {"target": goal.name, **self._effort(multiples)}

    def _effort(self, multiples: Range) -> Record:
        pages, low, high = (None if math.isinf(m) else round(m * self._pages) for m in multiples)
        seconds = 0.0 if pages == self._pages else None
        if pages and pages > self._pages and self._rate:
            # However many pages a second there are now, the slowest host sets the pace towards the end.
            spared = (self._ends.estimate - multiples.estimate) * self._now["finished"]
            floors = [(host["backlog"] - spared) * host["rest"] for host in self._slowest if host["backlog"] > spared]
            seconds = round(max([(pages - self._pages) / self._rate, *floors]), 1)
        return {"pages": pages, "low": low, "high": high, "seconds": seconds}


def _growth(changes: list[Record], level: str, pages: int) -> Growth:
    notches = np.arange(-1, math.ceil(_NOTCHES_PER_DOUBLING * math.log2(max(pages, 1))) + 2)
    steps = np.minimum(np.floor(2 ** (notches / _NOTCHES_PER_DOUBLING)), pages)
    table = np.zeros((4, len(notches)))
    for row in changes:
        if row["level"] == level:
            table[:, row["notch"] + 1] = row["seen"], row["once"], row["twice"], row["finished"]
    is_last = np.append(steps[1:] > steps[:-1], True)
    seen, once, twice, finished = table.cumsum(1)[:, is_last]
    return Growth(steps[is_last], seen, once, twice, finished if level == "urls" else None)


def _standstill(growth: Growth) -> Forecast:
    seen = np.full(len(MULTIPLES), growth.seen[-1])
    return Forecast(seen, seen, seen, {}, [])


def _without(row: Record, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key not in keys}
