"""The result of `Coverage.describe` in words and tables. A function gives no block where it has nothing to show."""

from collections import Counter
from statistics import median

from raycrawl import completeness
from raycrawl.analysis.coverage.coverage import ENDED, FARTHEST_TESTED
from raycrawl.analysis.coverage.forecast import LEAST_PAGES
from raycrawl.analysis.coverage.horizon import LEVELS
from raycrawl.analysis.presentation.document import Block, counted, duration, number, percent, table
from raycrawl.store.query.reader import Record

NAMES = {"urls": "URLs", "hosts": "hosts", "domains": "domains"}

_HOSTS_SHOWN = 20
_SLICES = 10  # The table of discovery joins the bins of the view `discovery` into this many rows.


def verdict(coverage: Record) -> str:
    """Return the paragraph that says what the crawl holds, whether its end is in sight, and what it left out."""
    urls, hosts, domains = (counted(coverage[level]["seen"], NAMES[level].removesuffix("s")) for level in LEVELS)
    pages = counted(coverage["pages"], "page")
    state = f"The crawl holds {pages}. In its scope it has seen {urls} on {hosts} in {domains}."
    remarks = {
        "waiting": "Waiting for their turn: {}.",
        "failed": "Failed: {}.",
        "refused": "Refused by robots.txt or another rule: {}.",
    }
    told = [text.format(counted(coverage[key], "URL")) for key, text in remarks.items() if coverage[key]]
    told += [f"Left out: {completeness.in_words(each)}." for each in coverage["left_out"]]
    if coverage["limited"] and coverage["waiting"]:
        told.append("No forecast counts what lies beyond the limits.")
    if coverage["max_depth"] is not None and coverage["waiting"]:
        told.append("limits.max_depth may end the crawl sooner than any forecast says.")
    return " ".join([state, _outlook(coverage), *told])


def _is_incomplete(coverage: Record) -> bool:
    """Whether the crawl would be incomplete even with no URL waiting."""
    return bool(coverage["left_out"] or not coverage["pages"])


def _outlook(coverage: Record) -> str:
    if coverage["outlook"] == "cut_short":
        return f"It was cut short: {completeness.headline(coverage['left_out'])}, and more may lie beyond."
    if coverage["outlook"] == "nothing_left":
        if _is_incomplete(coverage):
            return "Nothing more can be fetched as things stand."
        return "It is complete: nothing is left to fetch."
    if coverage["outlook"] == "too_little_data":
        return f"There is too little data for a forecast, which takes at least {LEAST_PAGES} pages."
    if coverage["outlook"] == "no_end_in_sight":
        return "There is no end in sight: new URLs keep coming, so no total can be named."
    if coverage["outlook"] == "slowing":
        return "Discovery is slowing and the frontier may soon run dry, but it is too early to name a total."
    end, done = coverage["end"], percent(coverage["pages"] / coverage["end"]["pages"])
    time = "" if end["seconds"] is None else f", in about {duration(end['seconds'])} more"
    return (
        f"If the waiting pages are like those so far, it ends at about {end['pages']:,} pages "
        f"({end['low']:,} to {end['high']:,}){time}: it has come about {done} of the way."
    )


def forecasts(coverage: Record) -> list[Block]:
    if coverage["outlook"] in ENDED:
        return []
    rows = []
    for level in LEVELS:
        part = coverage[level]
        ahead = [(f"{f['at']:g}x", round(f["at"] * coverage["pages"]), f) for f in part["forecasts"]]
        ahead += [("the end", coverage["end"]["pages"], part["total"])] if part["total"] else []
        rows += [
            (NAMES[level], part["seen"], name, pages, guess["estimate"], f"{guess['low']:,} to {guess['high']:,}")
            for name, pages, guess in ahead
        ]
    blocks = table("Forecasts", "in scope|>seen|at|>pages|>estimate|>90% interval", rows)
    if any(guess["at"] > FARTHEST_TESTED for guess in coverage["urls"]["forecasts"]):
        blocks.append(f"Beyond {FARTHEST_TESTED}x the intervals are untested: take them as a rough guide.")
    return blocks


def targets(coverage: Record) -> list[Block]:
    rows = []
    for goal in coverage["targets"]:
        if goal["pages"] is None:
            reason = "too little data" if coverage["outlook"] == "too_little_data" else "not in sight"
            rows.append((goal["target"], "-", "-", reason))
        elif goal["pages"] <= coverage["pages"]:
            is_narrowed = goal["target"].endswith("%") and _is_incomplete(coverage)
            rows.append((goal["target"], "-", "-", "reached, of what can be fetched" if is_narrowed else "reached"))
        else:
            interval = f"{number(goal['low'])} to {'never' if goal['high'] is None else number(goal['high'])}"
            rows.append((goal["target"], number(goal["pages"]), interval, duration(goal["seconds"])))
    return table("Targets", "target|>at pages|>90% interval|>more time", rows)


def backtest(coverage: Record) -> list[Block]:
    tests = zip(*(coverage[level]["backtest"] for level in LEVELS), strict=True)
    rows = [
        (urls["pages"], urls["until"], urls["estimate"], urls["actual"], _error(urls), _error(hosts), _error(domains))
        for urls, hosts, domains in tests
    ]
    caption = "Back-test: what the same method would have said earlier in this crawl"
    blocks = table(caption, ">at pages|>for pages|>URLs forecast|>URLs seen|>error|>of hosts|>of domains", rows)
    if not rows:
        return []
    usual = median(abs(t["estimate"] / max(t["actual"], 1) - 1) for t in coverage["urls"]["backtest"])
    weights = Counter(coverage["urls"]["weights"]).most_common()
    blend = ", ".join(f"{name} {weight:.0%}" for name, weight in weights if weight >= 0.05)
    return [*blocks, f"Its median error for URLs is {percent(usual)}. The blend for URLs is now: {blend}."]


def _error(test: Record) -> str:
    return f"{test['estimate'] / max(test['actual'], 1) - 1:+.1%}"


def discovery(coverage: Record) -> list[Block]:
    # The curves of all levels have the same bins, and differ only in the nodes that were new.
    bins = coverage["urls"]["curve"]
    slices: dict[int, list[int]] = {}
    for index, each in enumerate(bins):
        slices.setdefault(int(each["z"] * _SLICES - 1e-9), []).append(index)
    rows = []
    for indexes in slices.values():
        links, last = sum(bins[index]["links"] for index in indexes), bins[indexes[-1]]
        chances = (sum(coverage[level]["curve"][index]["new"] for index in indexes) / links for level in LEVELS)
        rows.append((f"{last['z']:.2f}", last["pages"], *(f"{chance:.4f}" for chance in chances)))
    caption = "Discovery: the chance p that a link leads somewhere new, up to each share z of the links"
    return table(caption, ">z|>pages|>p of URLs|>p of hosts|>p of domains", rows)


def hosts(coverage: Record) -> list[Block]:
    keys = ("host", "seen", "finished", "failed", "waiting", "limited", "refused", "left_out", "unseen")
    rows = [
        (*(host[key] for key in keys), percent(host["completeness"])) for host in coverage["by_host"][:_HOSTS_SHOWN]
    ]
    rest = coverage["hosts"]["seen"] - len(rows)
    blocks = table("Hosts, by the URLs that they have left", "|>".join([*keys, "complete"]), rows)
    if rest > 0:
        blocks.append(f"The view host_coverage has the other {counted(rest, 'host')}.")
    return blocks


def in_full(coverage: Record) -> list[Block]:
    parts = (forecasts, targets, discovery, backtest, hosts)
    return [verdict(coverage), *(block for part in parts for block in part(coverage))]
