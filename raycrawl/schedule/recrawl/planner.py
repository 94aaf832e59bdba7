"""Turns the history of a crawl's pages into revisits, and into estimates of freshness.

The history comes from store/query/sql/history.sql, as batches of two Arrow tables. `pages` has a row for each URL that
could be visited again, and is sorted by host. `visits` has a row for each visit that showed whether such a page had
changed. A recrawl with a budget or a rate uses `Planner`, and one with neither uses `every_revisit`.
"""

from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from raycrawl.config.job import Job
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request, StoredVersion
from raycrawl.schedule.recrawl.change_rates import ChangeEvidence, Flags, Floats, Observations
from raycrawl.schedule.recrawl.revisits import (
    WEIGHT_IF_NO_PAGE,
    Pace,
    PageEstimates,
    choose_revisits,
    revisit_scores,
    staleness,
)
from raycrawl.schedule.recrawl.turnover import (
    PageCounts,
    UrlHistory,
    count_pages,
    coverage,
    death_rates,
    discovery_rates,
)
from raycrawl.summaries import Freshness
from raycrawl.web.http.payloads import has_payload
from raycrawl.web.http.validators import conditions_from, version_hash_of
from raycrawl.web.kept_types import kept_types, matches_any
from raycrawl.web.media_types import ALIASES, HTML_TYPES, is_vague

_DAY, _MONTH = 86400.0, 30 * 86400.0
# A page is requested without conditions after this many 304s in a row: the first time, and each later time.
_FIRST_AUDIT, _LATER_AUDITS = 3, 10
_MISSES_BEFORE_REST = 4  # A URL that has given no page in this many rounds is tried only once a month.
_LEAST_TRUST, _MOST_TRUST = 0.1, 0.9  # These bound the trust in a host's sitemap dates before any has been checked.


class _Candidates(NamedTuple):
    """Rows of the `pages` table, best first, with their rows of `revisit_scores`."""

    pages: Any
    scores: Floats


class _Totals(NamedTuple):
    """Sums over the stored pages, weighted by importance, from which the freshness and the age follow."""

    weight: float = 0.0
    fresh: float = 0.0
    age: float = 0.0


_Sums = TypeVar("_Sums", _Totals, PageCounts)


class PlanTerms(NamedTuple):
    """What a plan is to hold. With the defaults it has no revisits, and gives only the estimates."""

    most: int = 0  # It has at most this many revisits.
    within: float = np.inf  # A host gets no more visits than its delay allows in this many seconds.
    again: bool = False  # If so, it may name a page that this round has already requested or refused.


class Planner:
    """Makes one plan. Give it every batch of the history with `add_batch`, and then ask for `revisits` or `freshness`.

    Only the best candidates so far are kept between batches, so its memory does not grow with the crawl. Copies of a
    new planner can each read the batches of different hosts, and then be merged. The job's `recrawl` section decides
    how pages are scored, and `politeness.delay` bounds the visits to each host.
    """

    def __init__(
        self, job: Job, now: float, crawl_age: float, urls: int, terms: PlanTerms, sweep_time: float = np.inf
    ) -> None:
        """Start a plan at the Unix time `now`, for a crawl of `urls` URLs that began `crawl_age` seconds ago.

        `sweep_time` is as in `Pace`. It is taken to be at most the crawl's age.
        """
        self._job, self._now, self.urls, self._terms = job, now, urls, terms
        self._pace = Pace(terms.most / max(urls, 1), crawl_age, min(sweep_time, crawl_age))
        self._best: _Candidates | None = None
        self._rng = np.random.default_rng(int(now * 1000))
        self._totals, self._counts = _Totals(), PageCounts()

    def add_batch(self, pages: Any, visits: Any) -> None:
        """Add a batch to the estimates, and keep the best candidates so far."""
        history = self._history(pages)
        estimates = self._estimates(pages, visits, history)
        self._add_to_totals(pages, history, estimates)
        if self._terms.most:
            is_open = ~_flags(pages, "is_set_aside") & (self._terms.again | ~_flags(pages, "is_done"))
            scores = revisit_scores(estimates, self._job.recrawl, self._pace)
            self._keep_best(pages.filter(pa.array(is_open)), scores[is_open])

    def merge(self, other: "Planner") -> "Planner":
        """Take in what a copy of this planner has read, and return this one."""
        self._totals, self._counts = _added(self._totals, other._totals), _added(self._counts, other._counts)
        if other._best:
            self._keep_best(*other._best)
        return self

    def revisits(self) -> list[tuple[Request, float]]:
        """The chosen revisits, best first. Each comes with the Unix time at which its URL was last requested."""
        if self._best is None:
            return []
        pages = self._best.pages
        return list(zip(_revisits(self._job, pages, self._now), pages["asked_at"].to_pylist(), strict=True))

    def freshness(self, waiting_share: float) -> Freshness | None:
        """The estimates for the whole crawl, or None if it holds no page.

        `waiting_share` is the number of URLs that are waiting or were left out, divided by the number that are
        finished.
        """
        totals = self._totals
        if not totals.weight:
            return None
        return Freshness(
            totals.fresh / totals.weight, totals.age / totals.weight, coverage(self._counts, waiting_share)
        )

    def _keep_best(self, pages: Any, scores: Floats) -> None:
        if self._best:
            pages = pa.concat_tables([self._best.pages, pages])
            scores = np.concatenate([self._best.scores, scores])
        room = self._terms.within / np.maximum(_numbers(pages, "delay"), max(self._job.politeness.delay, 1e-9))
        chosen = choose_revisits(scores, pages["host_number"].to_numpy(), room, self._terms.most, self._rng)
        self._best = _Candidates(pages.take(chosen), scores[chosen])

    def _history(self, pages: Any) -> UrlHistory:
        is_deleted = _flags(pages, "is_deleted")
        return UrlHistory(
            hosts=pages["host_number"].to_numpy() - pages["host_number"][0].as_py(),
            is_live=_flags(pages, "is_page") & ~is_deleted,
            is_deleted=is_deleted,
            is_seed=_numbers(pages, "depth") == 0,
            births=_numbers(pages, "births"),
            watched=_numbers(pages, "watched"),
            unseen=self._since(pages, "seen_at"),
        )

    def _estimates(self, pages: Any, visits: Any, history: UrlHistory) -> PageEstimates:
        hosts = history.hosts
        evidence = ChangeEvidence(hosts)
        gaps, ages = _numbers(visits, "gap"), _numbers(visits, "age")
        changed, is_date_shared = _flags(visits, "changed"), _flags(visits, "is_date_shared")
        evidence.add(Observations(visits["page"].to_numpy(), gaps, changed, ages, is_date_shared))
        evidence.hint(_numbers(pages, "promised"))
        weights = np.where(_flags(pages, "is_page"), 1, WEIGHT_IF_NO_PAGE) * _numbers(pages, "importance")
        # A page is flagged if a sitemap dates it after its last visit. A host's flags are trusted as far as earlier
        # ones proved true. Until some are checked, the trust is lower the more of its pages the host flags.
        flagged, true_flags, flags = (_numbers(pages, name) for name in ("is_flagged", "true_flags", "flags"))
        initial_trust = np.clip(1 - np.bincount(hosts, flagged) / np.bincount(hosts), _LEAST_TRUST, _MOST_TRUST)
        trust = (np.bincount(hosts, true_flags) + initial_trust) / (np.bincount(hosts, flags) + 1)
        rates = discovery_rates(history) if self._job.recrawl.discovery else np.zeros(len(hosts))
        waited = self._since(pages, "asked_at")
        return PageEstimates(evidence.beliefs(), waited, weights, flagged * trust[hosts], rates, death_rates(history))

    def _add_to_totals(self, pages: Any, history: UrlHistory, estimates: PageEstimates) -> None:
        fresh, age = staleness(estimates._replace(waited=history.unseen))
        weights = np.where(_flags(pages, "is_page"), estimates.weights, 0.0)
        # A sitemap that has gained one page while it was watched is expected to gain another in the same time.
        unlisted = float(np.nansum(self._since(pages, "sitemap_read_at") / _numbers(pages, "sitemap_watched")))
        self._totals = _added(self._totals, _Totals(float(weights.sum()), float(weights @ fresh), float(weights @ age)))
        self._counts = _added(self._counts, count_pages(history), PageCounts(undiscovered=unlisted))

    def _since(self, pages: Any, name: str) -> Floats:
        """The seconds since the times in a column. They are positive even if another node's clock is ahead."""
        return np.maximum(self._now - _numbers(pages, name), 1e-3)


def every_revisit(job: Job, pages: Any, now: float) -> list[Request]:
    """The revisits of a round with no recrawl budget. A URL that has long given no page is tried once a month."""
    is_resting = (_numbers(pages, "misses") >= _MISSES_BEFORE_REST) & (now - _numbers(pages, "asked_at") < _MONTH)
    is_resting &= ~_flags(pages, "is_page") & (_numbers(pages, "depth") > 0)
    is_open = ~(is_resting | _flags(pages, "is_done") | _flags(pages, "is_set_aside"))
    return _revisits(job, pages.filter(pa.array(is_open)), now)


def sitemap_revisits(sitemaps: Any) -> list[Request]:
    """A conditional request for each row of a table of sitemaps."""
    return [_revisit(row, Kind.SITEMAP, is_conditional=True) for row in sitemaps.to_pylist()]


def _revisits(job: Job, pages: Any, now: float) -> list[Request]:
    """A request for each row. Most are conditional, so that an unchanged page costs only a 304.

    Only a whole response can show that a server's 304s are false, so a page is *audited* now and then by a request
    without conditions.
    """
    unread, patience = _numbers(pages, "unread"), np.where(_numbers(pages, "reads") > 1, _LATER_AUDITS, _FIRST_AUDIT)
    is_audit = (unread >= patience) | ((unread > 0) & (now - _numbers(pages, "read_at") > 3 * _MONTH))
    lacks_body = _lack_wanted_bodies(job, pages)
    are_conditional = (~is_audit & ~_flags(pages, "is_distrusted") & ~lacks_body).tolist()
    columns = ["url", "depth", "via", "hops", "cash", "content_id", "digest", "title", "validators"]
    rows = pages.select([*columns, "is_rendered", "needs_rendering"])
    rows = rows.append_column("is_long_redirected", pa.array(now - _numbers(pages, "redirected_since") >= _DAY))
    rows = rows.append_column("lacks_body", pa.array(lacks_body))
    return [
        _revisit(row, Kind.PAGE, is_conditional=is_conditional)
        for row, is_conditional in zip(rows.to_pylist(), are_conditional, strict=True)
    ]


def _lack_wanted_bodies(job: Job, pages: Any) -> Flags:
    """For each page, whether its body was never stored and the job may now want it. A 304 could not bring it.

    If the content type is vague, only the body can show whether it is a wanted file.
    """
    patterns = kept_types(job)
    wants_files = not set(patterns) <= set(HTML_TYPES)

    @cache
    def is_wanted(label: str | None) -> bool:
        names = label or "", ALIASES.get(label or "", label or "")
        return (wants_files and is_vague(label)) or any(matches_any(name, patterns) for name in names)

    was_read = np.array([digest is not None for digest in pages["digest"].to_pylist()], bool)
    is_kept = np.array(list(map(is_wanted, pages["content_type"].to_pylist())), bool)
    lacks: Flags = _flags(pages, "has_no_body") & (was_read | is_kept)
    return lacks


def _revisit(row: dict[str, Any], kind: Kind, *, is_conditional: bool) -> Request:
    stored_version = StoredVersion()
    if row["content_id"]:
        headers = {name: value for name, value in (row["validators"] or {}).items() if value is not None}
        conditions = conditions_from(headers) if is_conditional and not has_payload(row["url"]) else ()
        mark = version_hash_of(row["digest"], headers)
        names = ("is_long_redirected", "title", "lacks_body", "is_rendered", "needs_rendering")
        extras = {name: row[name] for name in names if name in row}
        stored_version = StoredVersion(row["content_id"], row["digest"], mark, conditions, **extras)
    return Request(
        row["url"], row["depth"], row["via"], row["cash"], row["hops"], kind=kind, stored_version=stored_version
    )


def _added(*sums: _Sums) -> _Sums:
    return type(sums[0])(*map(sum, zip(*sums, strict=True)))


def _numbers(table: Any, name: str) -> Floats:
    """A column as floats, in which NaN stands for null."""
    numbers: Floats = table[name].cast(pa.float64()).to_numpy()
    return numbers


def _flags(table: Any, name: str) -> Flags:
    """A column as booleans, in which null counts as false."""
    return np.equal(_numbers(table, name), 1)
