"""The figures of each crawler, beside those of all clients. The result is the command's JSON: docs/logs.md."""

from collections import defaultdict
from datetime import UTC, datetime
from importlib.resources import files

import numpy as np

from raycrawl.analysis.logs import fits, rules
from raycrawl.analysis.logs.reading import Log
from raycrawl.analysis.logs.rhythms import find_rhythms, suspects_in
from raycrawl.store.query.reader import Record

FORMATS = ("html", "image", "style", "script", "pdf", "document", "audio_video", "archive", "data", "text", "other")
STATUSES = ("2xx", "304", "3xx", "4xx", "5xx")

_EVERYONE = 0
_URL_SHARES = np.array([0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1])
_CURVE_POINTS = 30


def figures_of(log: Log, robots: bytes | None, verified: dict[str, Record] | None) -> Record:
    log.define(files(__package__) / "sql/figures.sql")
    subjects = _Subjects(log)
    rhythms, findings = find_rhythms(log), rules.check(log, robots) if robots is not None else {}
    crawlers = []
    for crawler in log.records("from _subjects order by subject"):
        subject, name = crawler["subject"], crawler["name"]
        own = subjects.describe(subject)
        periods = [
            {"address": each.address, "seconds": each.periods} for each in rhythms.found if each.subject == subject
        ]
        crawlers.append(
            {
                "name": name,
                "named_by": crawler["named_by"],
                "user_agent": crawler["agent"],
                "addresses": crawler["addresses"],
            }
            | own
            | ({} if log.is_own_crawl else _beside(own, subjects.everyone))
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
        "crawlers": crawlers,
        "period_search": {key: value for key, value in rhythms._asdict().items() if key != "found"},
    }
    if log.is_own_crawl:
        return figures
    total, suspects = suspects_in(log, rhythms)
    everyone = subjects.everyone | {"addresses": log.value("select count(distinct address) from _clients")}
    return figures | {"all_clients": everyone, "suspect_count": total, "suspects": suspects}


def _beside(own: Record, everyone: Record) -> Record:
    def preference(name: str) -> float:
        return _ratio(own["formats"][name] / own["requests"], everyone["formats"][name] / everyone["requests"])

    return {
        "requests_pct": 100 * own["requests"] / everyone["requests"],
        "bytes_pct": 100 * _ratio(own["bytes"], everyone["bytes"]),
        "coverage_pct": 100 * _ratio(own["distinct_urls"], everyone["distinct_urls"]),
        "format_preference": {name: preference(name) for name in FORMATS},
    }


class _Subjects:
    def __init__(self, log: Log) -> None:
        self._totals = {row["subject"]: row for row in log.records("from _totals")}
        self._methods, self._formats = _counted(log, "_methods"), _counted(log, "_by_format")
        self._medians = [log.counts(f"from _median_sizes({only_200})") for only_200 in (False, True)]
        self._popularity, self._sizes = _paired(log, "_popularity"), _paired(log, "_size_bins")
        self._gaps = _paired(log, "_gaps_in('_moments')" if log.is_own_crawl else "_gaps_in('_moments_anywhere')")
        self.days = (self._totals[_EVERYONE]["ended"] - self._totals[_EVERYONE]["began"]) / 86400
        self.everyone = self.describe(_EVERYONE)

    def describe(self, subject: int) -> Record:
        totals, (asked, urls) = self._totals[subject], self._popularity[subject]
        requests, distinct, statuses = totals["requests"], int(urls.sum()), {key: totals[key] for key in STATUSES}
        return {
            "requests": requests,
            "bytes": totals["bytes"],
            "distinct_urls": distinct,
            "urls_asked_once": int(urls[asked == 1].sum()),
            "visits_per_month": requests / distinct / self.days * 30 if distinct and self.days else None,
            "first": datetime.fromtimestamp(totals["began"], UTC),
            "last": datetime.fromtimestamp(totals["ended"], UTC),
            "methods": self._methods[subject],
            "statuses": statuses | {"other": requests - sum(statuses.values())},
            "formats": dict.fromkeys(FORMATS, 0) | self._formats[subject],
            "sizes": {
                "mean": totals["bytes"] / requests,
                "median": self._medians[0][subject],
                "mean_200": totals["mean_200"],
                "median_200": self._medians[1].get(subject),
                **fits.size_laws(*self._sizes[subject]),
                "curve": _share_above(*self._sizes[subject], "bytes"),
            },
            "zipf_slope": fits.zipf_slope(asked, urls),
            "popularity": _by_rank(asked, urls),
            "concentration": [
                {"urls": share, "requests": of_requests}
                for share, of_requests in zip(
                    _URL_SHARES.tolist(), fits.concentration(asked, urls, _URL_SHARES) if distinct else (), strict=False
                )
            ],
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
    """The share that is at least as large, at some of the values."""
    if not len(values) or values[-1] <= 0:
        return []
    shares = np.cumsum(counts[::-1])[::-1] / counts.sum()
    wanted = np.geomspace(values[values > 0][0], values[-1], _CURVE_POINTS)
    places = np.unique(np.minimum(np.searchsorted(values, wanted), len(values) - 1))
    return [{unit: float(values[place]), "share": float(shares[place])} for place in places]


def _by_rank(asked: fits.Array, urls: fits.Array) -> list[Record]:
    if not len(urls):
        return []
    ranks = np.unique(np.geomspace(1, urls.sum(), _CURVE_POINTS).round().astype(int))
    return [{"rank": int(rank), "requests": int(asked[np.searchsorted(np.cumsum(urls), rank)])} for rank in ranks]


def _counted(log: Log, view: str) -> defaultdict[int, dict[str, int]]:
    counts: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for row in log.records(f"from {view}"):
        counts[row["subject"]][row["key"]] = row["count"]
    return counts


def _paired(log: Log, view: str) -> defaultdict[int, tuple[fits.Array, fits.Array]]:
    """The view has a subject, a value and a count, in the order of its subjects."""
    subjects, values, counts = (column.to_numpy() for column in log.stream(f"from {view}").read_all().columns)
    pairs: defaultdict[int, tuple[fits.Array, fits.Array]] = defaultdict(lambda: (values[:0], counts[:0]))
    names, starts = np.unique(subjects, return_index=True)
    for name, start, end in zip(names.tolist(), starts, [*starts[1:], len(subjects)], strict=False):
        pairs[name] = values[start:end], counts[start:end]
    return pairs


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
