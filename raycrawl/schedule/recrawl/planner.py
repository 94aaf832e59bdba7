"""From the history of a crawl's pages, as Arrow tables (store/query/sql/history.sql), to revisits and estimates."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from raycrawl.config.job import Job
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request, StoredVersion
from raycrawl.schedule.recrawl.change_rates import Evidence, Flags, Floats, Looks
from raycrawl.schedule.recrawl.revisits import Pages, choose, merits, staleness
from raycrawl.summaries import Freshness
from raycrawl.web.http.validators import conditions_from, mark_of
from raycrawl.web.sniffing import HTML_TYPES, is_vague

_DAY, _MONTH = 86400.0, 30 * 86400.0
_FIRST_AUDIT, _LATER_AUDITS = 3, 10  # 304s in a row, after which a page is read whole
_MISSES_BEFORE_REST = 4
_WEIGHT_IF_NO_PAGE = 0.1
_BIRTHS_OF_A_SEED = 0.5  # taken as seen, since that is where new links tend to appear
_LEAST_TRUST, _MOST_TRUST = 0.1, 0.9


class Planner:
    """It takes in a crawl a batch at a time, and keeps only the best candidates."""

    def __init__(self, job: Job, ranks: Mapping[str, float], now: float, watched: float, urls: int) -> None:
        """`ranks` gives importance, if it differs. The crawl began `watched` ago, and has so many `urls`."""
        self._job, self._ranks, self._now, self._watched, self._urls = job, ranks, now, watched, urls
        self._least_rank = min(ranks.values(), default=1.0)
        self._mean_rank = sum(ranks.values()) / len(ranks) if ranks else 1.0
        self._best: tuple[Any, Floats] | None = None
        self._luck = np.random.default_rng(int(now * 1000))
        self._sums = np.zeros(5)

    def take_in(self, held: Any, looks: Any, *, most: int = 0, within: float = np.inf, again: bool = False) -> None:
        """Keep `most` that their hosts can take `within` so many seconds; unless `again`, only new to the round."""
        pages = self._pages(held, looks)
        self._add_to_estimates(held, pages)
        if not most:
            return
        is_open = ~_flags(held, "is_set_aside") & (again | ~_flags(held, "is_done"))
        scores = merits(pages, self._job.recrawl, most / self._urls, self._watched)[is_open]
        held = held.filter(pa.array(is_open))
        if self._best:
            held, scores = pa.concat_tables([self._best[0], held]), np.concatenate([self._best[1], scores])
        room = within / np.maximum(_numbers(held, "delay"), max(self._job.politeness.delay, 1e-9))
        chosen = choose(scores, held["host_number"].to_numpy(), room, most, self._luck)
        self._best = held.take(chosen), scores[chosen]

    def revisits(self) -> list[tuple[Request, float]]:
        """Best first, each with the time of its last request."""
        if self._best is None:
            return []
        held = self._best[0]
        return list(zip(_revisits(self._job, held, self._now), held["asked_at"].to_pylist(), strict=True))

    def freshness(self, waiting_share: float) -> Freshness | None:
        """`waiting_share` is the number of URLs waiting or left out, for each that is finished."""
        pages, weight, fresh, age, unborn = self._sums.tolist()
        return Freshness(fresh / weight, age / weight, 1 / (1 + waiting_share + unborn / pages)) if pages else None

    def _pages(self, held: Any, looks: Any) -> Pages:
        hosts = held["host_number"].to_numpy() - held["host_number"][0].as_py()
        evidence = Evidence(hosts)
        gaps, ages = _numbers(looks, "gap"), _numbers(looks, "age")
        evidence.add(Looks(looks["page"].to_numpy(), gaps, _flags(looks, "changed"), ages))
        evidence.hint(_numbers(held, "promised"))
        weights = np.where(_flags(held, "is_page"), 1, _WEIGHT_IF_NO_PAGE)
        if self._ranks:
            weights *= [self._ranks.get(url, self._least_rank) / self._mean_rank for url in held["url"].to_pylist()]
        # A sitemap is trusted as it has earned; before that, less the more of its pages it says have changed.
        flagged, true, flags = (_numbers(held, name) for name in ("is_flagged", "true_flags", "flags"))
        credit = np.clip(1 - np.bincount(hosts, flagged) / np.bincount(hosts), _LEAST_TRUST, _MOST_TRUST)
        trust = (np.bincount(hosts, true) + credit) / (np.bincount(hosts, flags) + 1)
        births = _numbers(held, "births") + _BIRTHS_OF_A_SEED * (_numbers(held, "depth") == 0)
        births *= bool(self._job.recrawl.discovery) / self._since(held, "first_at")
        return Pages(evidence.beliefs(), self._since(held, "asked_at"), weights, flagged * trust[hosts], births)

    def _add_to_estimates(self, held: Any, pages: Pages) -> None:
        is_page, unseen_for = _flags(held, "is_page"), self._since(held, "seen_at")
        fresh, age = staleness(pages._replace(waited=unseen_for))
        unborn = _numbers(held, "births") * unseen_for / self._since(held, "first_at")
        weights = pages.weights * is_page
        self._sums += is_page.sum(), weights.sum(), weights @ fresh, weights @ age, unborn.sum()

    def _since(self, held: Any, name: str) -> Floats:
        return np.maximum(self._now - _numbers(held, name), 1e-3)


def every_revisit(job: Job, held: Any, now: float) -> list[Request]:
    """For a round with no budget. What has long been no page is only tried once a month."""
    rests = (_numbers(held, "misses") >= _MISSES_BEFORE_REST) & (now - _numbers(held, "asked_at") < _MONTH)
    rests &= ~_flags(held, "is_page") & (_numbers(held, "depth") > 0)
    is_open = ~(rests | _flags(held, "is_done") | _flags(held, "is_set_aside"))
    return _revisits(job, held.filter(pa.array(is_open)), now)


def sitemap_revisits(sitemaps: Any) -> list[Request]:
    return [_target(row, Kind.SITEMAP, is_conditional=True) for row in sitemaps.to_pylist()]


def _revisits(job: Job, held: Any, now: float) -> list[Request]:
    """Only a whole response can show that a server's 304s are false, so some requests ask for one."""
    unread, patience = _numbers(held, "unread"), np.where(_numbers(held, "reads") > 1, _LATER_AUDITS, _FIRST_AUDIT)
    is_audit = (unread >= patience) | ((unread > 0) & (now - _numbers(held, "read_at") > 3 * _MONTH))
    lacks_body = _lack_wanted_bodies(job, held)
    are_conditional = (~is_audit & ~_flags(held, "is_distrusted") & ~lacks_body).tolist()
    rows = held.select(["url", "depth", "via", "hops", "cash", "content_id", "digest", "title", "validators"])
    rows = rows.append_column("is_long_redirected", pa.array(now - _numbers(held, "redirected_since") >= _DAY))
    rows = rows.append_column("lacks_body", pa.array(lacks_body))
    return [
        _target(row, Kind.PAGE, is_conditional=asks)
        for row, asks in zip(rows.to_pylist(), are_conditional, strict=True)
    ]


def _lack_wanted_bodies(job: Job, held: Any) -> Flags:
    """A 304 cannot bring a body that was never stored. Under a vague label, only the body can show its type."""
    patterns = [pattern.lower() for pattern in (*job.fetch.content_types, *job.plugins.parsers)]
    wants_files = not set(patterns) <= set(HTML_TYPES)

    @cache
    def is_wanted(label: str | None) -> bool:
        return (wants_files and is_vague(label)) or any(fnmatchcase(label or "", pattern) for pattern in patterns)

    was_read = np.array([digest is not None for digest in held["digest"].to_pylist()], bool)
    is_kept = np.array(list(map(is_wanted, held["content_type"].to_pylist())), bool)
    lacks: Flags = _flags(held, "has_no_body") & (was_read | is_kept)
    return lacks


def _target(row: dict[str, Any], kind: Kind, *, is_conditional: bool) -> Request:
    stored_version = StoredVersion()
    if row["content_id"]:
        headers = {name: value for name, value in (row["validators"] or {}).items() if value is not None}
        conditions = conditions_from(headers) if is_conditional else ()
        mark = mark_of(row["digest"], headers)
        extras = {name: row[name] for name in ("is_long_redirected", "title", "lacks_body") if name in row}
        stored_version = StoredVersion(row["content_id"], row["digest"], mark, conditions, **extras)
    return Request(
        row["url"], row["depth"], row["via"], row["cash"], row["hops"], kind=kind, stored_version=stored_version
    )


def _numbers(table: Any, name: str) -> Floats:
    """NaN stands for null."""
    numbers: Floats = table[name].cast(pa.float64()).to_numpy()
    return numbers


def _flags(table: Any, name: str) -> Flags:
    return np.equal(_numbers(table, name), 1)
