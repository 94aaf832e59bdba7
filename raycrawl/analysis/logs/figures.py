"""The figures of each crawler, each other program and all clients. They are the JSON that docs/logs.md lists."""

from collections import defaultdict
from datetime import UTC, datetime
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from raycrawl.analysis.logs import fits
from raycrawl.analysis.logs.period_search import search_periods
from raycrawl.analysis.logs.reading.access_log import AccessLog
from raycrawl.analysis.logs.robots_compliance import check_compliance
from raycrawl.analysis.logs.suspects import find_suspects
from raycrawl.store.query.reader import Record

FORMATS = ("html", "image", "style", "script", "pdf", "document", "audio_video", "archive", "data", "text", "other")
STATUSES = ("2xx", "304", "3xx", "4xx", "5xx")

_EVERYONE = 0  # This is the number of the subject that stands for all clients.
_URL_SHARES = np.array([0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1])
_CURVE_POINTS = 30
_WITHOUT_AGENT = "select coalesce(sum(requests), 0) from _client_counts join _clients using (client) where agent = '-'"


class _Histogram(NamedTuple):
    """Distinct values, and how often each occurs."""

    values: fits.Array
    counts: fits.Array


def figures_of(log: AccessLog, robots: bytes | None, verified: dict[str, Record] | None) -> Record:
    """Work out all figures of a log whose clients have been named.

    `robots` is the robots.txt to hold the crawlers to, and `verified` is the result of `verify_crawlers`. Each is None
    if the user did not ask for it. A crawl's own log has no other clients, so the figures that need them are left out.
    """
    log.define(files(__package__) / "sql/figures.sql")
    subjects = _SubjectFigures(log)
    search = search_periods(log)
    findings = {} if robots is None else check_compliance(log, robots)
    named = []
    for program in log.records("from _subjects order by subject"):
        subject, name = program["subject"], program["name"]
        own = subjects.describe(subject)
        periods = [
            {"address": each.address, "seconds": each.periods} for each in search.found if each.subject == subject
        ]
        named.append(
            {
                "name": name,
                "kind": program["kind"],
                "named_by": program["named_by"],
                "user_agent": program["agent"],
                "addresses": program["addresses"],
            }
            | own
            | ({} if log.is_own_crawl else _compared_with_everyone(own, subjects.everyone))
            | {"periods": periods}
            | findings.get(subject, {})
            | ({} if verified is None else {"verification": verified.get(name)})
        )
    figures = {
        "lines": log.lines,
        "requests": subjects.everyone["requests"],
        "unreadable": log.unreadable,
        "unreadable_examples": [example._asdict() for example in log.examples],
        "began": subjects.everyone["first"],
        "ended": subjects.everyone["last"],
        "days": subjects.days,
        "sites": log.value("select count(distinct site) from _moments"),
        "crawlers": [each for each in named if each["kind"] == "crawler"],
        "programs": [each for each in named if each["kind"] != "crawler"],
        "requests_without_agent": log.value(_WITHOUT_AGENT),
        "period_search": {key: value for key, value in search._asdict().items() if key != "found"},
    }
    if log.is_own_crawl:
        return figures
    total, suspects = find_suspects(log, search)
    everyone = subjects.everyone | {"addresses": log.value("select count(distinct address) from _clients")}
    return figures | {"all_clients": everyone, "suspect_count": total, "suspects": suspects}


def _compared_with_everyone(own: Record, everyone: Record) -> Record:
    def preference(name: str) -> float:
        return _ratio(own["formats"][name] / own["requests"], everyone["formats"][name] / everyone["requests"])

    return {
        "requests_pct": 100 * own["requests"] / everyone["requests"],
        "bytes_pct": 100 * _ratio(own["bytes"], everyone["bytes"]),
        "coverage_pct": 100 * _ratio(own["distinct_urls"], everyone["distinct_urls"]),
        "format_preference": {name: preference(name) for name in FORMATS},
    }


class _SubjectFigures:
    """Reads the views of sql/figures.sql once, and gives the figures that crawlers and all clients have in common."""

    def __init__(self, log: AccessLog) -> None:
        self._totals = {row["subject"]: row for row in log.records("from _totals")}
        self._methods, self._formats = _counts_by_key(log, "_methods"), _counts_by_key(log, "_by_format")
        self._medians = log.counts("from _median_sizes(false)")
        self._medians_of_200 = log.counts("from _median_sizes(true)")
        self._popularity, self._sizes = _histograms(log, "_popularity"), _histograms(log, "_size_bins")
        self._gaps = _histograms(log, "_gaps_in('_moments')" if log.is_own_crawl else "_gaps_in('_moments_anywhere')")
        self.days = (self._totals[_EVERYONE]["ended"] - self._totals[_EVERYONE]["began"]) / 86400
        self.everyone = self.describe(_EVERYONE)

    def describe(self, subject: int) -> Record:
        totals, (times_requested, urls) = self._totals[subject], self._popularity[subject]
        requests, distinct, statuses = totals["requests"], int(urls.sum()), {key: totals[key] for key in STATUSES}
        return {
            "requests": requests,
            "bytes": totals["bytes"],
            "distinct_urls": distinct,
            "urls_asked_once": int(urls[times_requested == 1].sum()),
            "visits_per_month": requests / distinct / self.days * 30 if distinct and self.days else None,
            "first": datetime.fromtimestamp(totals["began"], UTC),
            "last": datetime.fromtimestamp(totals["ended"], UTC),
            "methods": self._methods[subject],
            "statuses": statuses | {"other": requests - sum(statuses.values())},
            "formats": dict.fromkeys(FORMATS, 0) | self._formats[subject],
            "sizes": {
                "mean": totals["bytes"] / requests,
                "median": self._medians[subject],
                "mean_200": totals["mean_200"],
                "median_200": self._medians_of_200.get(subject),
                **fits.size_laws(*self._sizes[subject]),
                "curve": _share_above(*self._sizes[subject], "bytes"),
            },
            "zipf_slope": fits.zipf_slope(times_requested, urls),
            "popularity": _by_rank(times_requested, urls),
            "concentration": _concentration(times_requested, urls) if distinct else [],
            "gaps": _gaps(*self._gaps[subject]),
        }


def _gaps(seconds: fits.Array, counts: fits.Array) -> Record:
    names = {"least": 0, "p10": 0.1, "median": 0.5, "p90": 0.9, "most": 1}
    if not len(seconds):
        return dict.fromkeys([*names, "mean"]) | {"count": 0, "curve": []}
    quantiles = np.quantile(seconds, list(names.values()), weights=counts, method="inverted_cdf").tolist()
    figures = {"mean": float(np.average(seconds, weights=counts)), "count": int(counts.sum())}
    return dict(zip(names, quantiles, strict=True)) | figures | {"curve": _share_above(seconds, counts, "seconds")}


def _share_above(values: fits.Array, counts: fits.Array, unit: str) -> list[Record]:
    """Return points of the curve that gives, for a value, the share of all values that are at least as large."""
    if not len(values) or values[-1] <= 0:
        return []
    shares = np.cumsum(counts[::-1])[::-1] / counts.sum()
    wanted = np.geomspace(values[values > 0][0], values[-1], _CURVE_POINTS)
    places = np.unique(np.minimum(np.searchsorted(values, wanted), len(values) - 1))
    return [{unit: float(values[place]), "share": float(shares[place])} for place in places]


def _concentration(times_requested: fits.Array, urls: fits.Array) -> list[Record]:
    pairs = zip(_URL_SHARES.tolist(), fits.concentration(times_requested, urls, _URL_SHARES), strict=True)
    return [{"urls": of_urls, "requests": of_requests} for of_urls, of_requests in pairs]


def _by_rank(times_requested: fits.Array, urls: fits.Array) -> list[Record]:
    """Return points of the curve that gives the requests for a URL by its rank, with the most requested URL first."""
    if not len(urls):
        return []
    ranks = np.unique(np.geomspace(1, urls.sum(), _CURVE_POINTS).round().astype(int))
    return [
        {"rank": int(rank), "requests": int(times_requested[np.searchsorted(np.cumsum(urls), rank)])} for rank in ranks
    ]


def _counts_by_key(log: AccessLog, view: str) -> defaultdict[int, dict[str, int]]:
    """Return the view's column `count`, by its columns `subject` and `key`."""
    counts: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for row in log.records(f"from {view}"):
        counts[row["subject"]][row["key"]] = row["count"]
    return counts


def _histograms(log: AccessLog, view: str) -> defaultdict[int, _Histogram]:
    """Return a histogram for each subject. The view's columns are a subject, a value and a count, sorted by subject."""
    subjects, values, counts = (column.to_numpy() for column in log.stream(f"from {view}").read_all().columns)
    pairs: defaultdict[int, _Histogram] = defaultdict(lambda: _Histogram(values[:0], counts[:0]))
    names, starts = np.unique(subjects, return_index=True)
    for name, start, end in zip(names.tolist(), starts, [*starts[1:], len(subjects)], strict=False):
        pairs[name] = _Histogram(values[start:end], counts[start:end])
    return pairs


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
