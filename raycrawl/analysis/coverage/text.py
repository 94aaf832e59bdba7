"""The result of `Coverage.describe` in words and tables. A function gives no block where it has nothing to say."""

from collections import Counter
from itertools import groupby
from statistics import median

from raycrawl.analysis.coverage.coverage import ENDED, FARTHEST_TESTED
from raycrawl.analysis.coverage.forecast import LEAST_PAGES
from raycrawl.analysis.coverage.growth import LEVELS
from raycrawl.analysis.presentation.document import (
    Block,
    Section,
    counted,
    duration,
    number,
    percent,
    sections_of,
    sparse_table,
    table,
)
from raycrawl.store.query.reader import Record

NAMES = {"urls": "URLs", "hosts": "hosts", "domains": "domains"}
FEWEST_PAGES_FOR_CURVES = 50

_HOSTS_SHOWN = 10
_SLICES = 10  # The table of discovery joins the bins of the view `discovery` into at most this many rows.
_FEWEST_RISES = 5  # A curve is worth showing if it rises in this many of its hundred bins.
_HOST_COLUMNS = {
    "seen": "URLs seen",
    "pages": "pages",
    "waiting": "waiting",
    "left_out": "left out",
    "unseen": "not yet seen",
}


def details(coverage: Record) -> list[Section]:
    """Return the sections that follow the opening of `raycrawl coverage`."""
    return sections_of(
        {
            "Targets": targets(coverage),
            "Forecast": forecasts(coverage),
            "Unfinished hosts": hosts(coverage),
            "Discovery": discovery(coverage),
            "Test of the forecast": backtest(coverage),
        }
    )


def outlook(coverage: Record) -> str:
    """Say whether the end is in sight, for a crawl that has URLs waiting."""
    if coverage["outlook"] == "too_little_data":
        return f"There is too little data to say how large it will grow. That takes at least {LEAST_PAGES} pages."
    if coverage["outlook"] == "no_end_in_sight":
        return "There is no end in sight: new URLs keep coming, so no total can be named."
    if coverage["outlook"] == "slowing":
        return (
            "New URLs are coming more slowly, so the end may be near. But the waiting pages could still lead to many "
            "more, so it is too early to name a total."
        )
    end = coverage["end"]
    spread = "" if end["low"] == end["high"] else f" (probably between {end['low']:,} and {end['high']:,})"
    words = f"The whole crawl should come to about {end['pages']:,} pages{spread}"
    words += f", so it has come {percent(coverage['pages'] / end['pages'])} of the way."
    return f"{words} The rest would take about {duration(end['seconds'])}." if end["seconds"] else words


def growing_levels(coverage: Record) -> list[str]:
    """Return the levels whose curves show something. A level shows nothing if its nodes were all found at once."""
    if coverage["pages"] < FEWEST_PAGES_FOR_CURVES:
        return []
    return [
        level
        for level in _distinct_levels(coverage)
        if sum(1 for row in coverage[level]["curve"] if row["new"]) >= _FEWEST_RISES
    ]


def _distinct_levels(coverage: Record) -> list[str]:
    """Where each domain has one host, the figures of the domains only repeat those of the hosts."""
    return [level for level in LEVELS if level != "domains" or coverage[level]["seen"] != coverage["hosts"]["seen"]]


def forecasts(coverage: Record) -> list[Block]:
    if coverage["outlook"] in ENDED or not coverage["urls"]["forecasts"]:
        return []
    rows, multiples = [], []
    end = coverage["end"]
    for level in _distinct_levels(coverage):
        part = coverage[level]
        # A crawl never reaches a multiple that lies beyond its end.
        ahead = [each for each in part["forecasts"] if not end or each["at"] * coverage["pages"] < end["pages"]]
        guesses = [(f"{round(each['at'] * coverage['pages']):,} pages ({each['at']:g}x)", each) for each in ahead]
        guesses += [("the end", part["total"])] if part["total"] else []
        if any(guess["high" if level == "urls" else "estimate"] > part["seen"] for _, guess in guesses):
            multiples += [each["at"] for each in ahead]
            rows += [(NAMES[level], part["seen"], when, guess["estimate"], _range(guess)) for when, guess in guesses]
    if not rows:
        return []
    words = "This is what a longer crawl would have seen. The likely range should hold the truth nine times in ten."
    if max(multiples, default=0) > FARTHEST_TESTED:
        words += f" Beyond {FARTHEST_TESTED} times the present size that is untested, so take it as a rough guide."
    if coverage["limited"]:
        words += " No forecast counts what lies beyond the crawl's limits."
    return [words, *sparse_table("", "in scope|>seen so far|at|>expected|>likely range", rows)]


def _range(guess: Record) -> str:
    if guess["low"] == guess["high"]:
        return ""
    return f"{number(guess['low'])} to {'never' if guess['high'] is None else number(guess['high'])}"


def targets(coverage: Record) -> list[Block]:
    rows = []
    for goal in coverage["targets"]:
        if goal["pages"] is None:
            reason = "too little data" if coverage["outlook"] == "too_little_data" else "not in sight"
            rows.append((goal["target"], reason, "", ""))
        elif goal["pages"] <= coverage["pages"]:
            is_narrowed = goal["target"].endswith("%") and (coverage["left_out"] or not coverage["pages"])
            rows.append((goal["target"], "already, of what can be fetched" if is_narrowed else "already", "", ""))
        else:
            time = "" if goal["seconds"] is None else duration(goal["seconds"])
            rows.append((goal["target"], f"at {counted(goal['pages'], 'page')}", _range(goal), time))
    return sparse_table("", "target|reached|>likely range|>more time", rows)


def hosts(coverage: Record) -> list[Block]:
    """List the hosts that have the most URLs left. Hosts with the same figures share a row."""
    unfinished = [host for host in coverage["by_host"] if host["waiting"] or host["left_out"]]
    if not unfinished or coverage["hosts"]["seen"] == 1:
        return []
    alike: dict[tuple[int, ...], list[Record]] = {}
    for host in unfinished:
        alike.setdefault(tuple(host[key] for key in _HOST_COLUMNS), []).append(host)
    rows = [
        (first["host"] + (f" and {len(rest):,} like it" if rest else ""), *figures, first["completeness"])
        for figures, (first, *rest) in list(alike.items())[:_HOSTS_SHOWN]
    ]
    if any(row[-1] for row in rows):
        rows = [(*row[:-1], percent(row[-1])) for row in rows]
    words = "These hosts have the most URLs left. The view host_coverage has every host."
    if any(host["unseen"] for host in unfinished):
        words += " The number of URLs not yet seen is an estimate."
    return [words, *sparse_table("", "|>".join(["host", *_HOST_COLUMNS.values(), "complete"]), rows)]


def discovery(coverage: Record) -> list[Block]:
    if not (levels := growing_levels(coverage)):
        return []
    # The curves of all levels have the same bins, and differ only in the nodes that were new.
    bins = coverage["urls"]["curve"]
    slices = []
    for _, group in groupby(range(len(bins)), lambda index: int(bins[index]["z"] * _SLICES - 1e-9)):
        indexes = list(group)
        links = sum(bins[index]["links"] for index in indexes)
        news = [sum(coverage[level]["curve"][index]["new"] for index in indexes) for level in levels]
        slices.append((bins[indexes[-1]]["pages"], [f"{100 * new / links:.1f}" for new in news]))
    # Slices with the same rates share a row, which ends where the last of them does.
    rows = [(max(pages for pages, _ in same), *rates) for rates, same in groupby(slices, lambda each: each[1])]
    return [
        "Of every 100 links, this many led to something new. The number falls towards 0 as a crawl nears its end.",
        *table("", "|".join([">up to page", *(f">new {NAMES[level]}" for level in levels)]), rows),
    ]


def backtest(coverage: Record) -> list[Block]:
    tests = coverage["urls"]["backtest"]
    if not tests or "urls" not in growing_levels(coverage):
        return []
    usual = median(abs(_error(test)) for test in tests)
    words = "The same method was tried on earlier moments of this crawl, and compared with what then happened."
    words += f" Its forecast of the URLs was usually off by {percent(usual)}."
    weights = Counter(coverage["urls"]["weights"]).most_common()
    if blend := ", ".join(f"{name} {weight:.0%}" for name, weight in weights if weight >= 0.05):
        words += f" The forecast is a blend of several methods, which now have these weights: {blend}."
    if coverage["probes"]:
        words += f" The frontier probes are {counted(coverage['probes'], 'page')} drawn at random from those waiting."
    distinct = [next(alike) for _, alike in groupby(tests, lambda test: (test["estimate"], test["actual"]))]
    rows = [(t["pages"], t["until"], t["estimate"], t["actual"], f"{_error(t):+.1%}") for t in distinct]
    return [words, *table("", ">made at page|>for page|>URLs forecast|>URLs seen|>error", rows if usual else [])]


def _error(test: Record) -> float:
    return float(test["estimate"] / max(test["actual"], 1) - 1)
