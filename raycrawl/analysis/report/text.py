"""The report's figures in words and tables, with one function for each section.

Each function takes the result of `report_of`, and gives no block if it has nothing to say. Where it also takes `most`,
its lists have at most that many rows.
"""

from raycrawl.analysis.presentation.document import (
    Block,
    counted,
    duration,
    number,
    percent,
    size,
    sparse_table,
    table,
)
from raycrawl.records.outcomes import Outcome
from raycrawl.store.query.reader import Record

STEPS = {
    "found": "links found",
    "valid": "lead to a web address",
    "distinct": "not repeated on their page",
    "new": "different URLs",
    "admitted": "accepted for crawling",
    "tried": "had their turn",
    "dns": "found in DNS",
    "robots": "allowed by robots.txt",
    "connected": "connected",
    "response": "answered in full",
    "ok": "answered with success",
    "html": "HTML pages",
}
# These are the stored names that would not be clear as they are. Any other is shown with spaces for its underscores.
_WORDS = {
    "not_http": "mailto:, javascript: and the like",
    "repeated_on_page": "repeats",
    "seen_before": "already known",
    "waiting": "still waiting",
    "dns_not_found": "no such host",
    "dns_error": "DNS failed",
    "robots": "forbidden",
    "robots_unreachable": "robots.txt could not be read",
    "connect": "no connection",
    "tls": "TLS failed",
    "stall": "timed out",
    "endless_body": "too large",
    "http_4xx": "HTTP 4xx",
    "http_5xx": "HTTP 5xx",
    "not_html": "other types of file",
    "resolved": "found",
    "filler": "an HTML page in its place",
    "unreachable": "could not be read",
    "unwritten": "pages not yet written",
}
_GRAPHS = {"page": "URLs", "host": "hosts", "domain": "domains", "tld": "top-level domains"}


def headline(report: Record) -> list[Block]:
    figures = report["headline"]
    if not figures["requests"]:
        return []
    rows = [
        ("requests", f"{figures['requests']:,}, which brought {size(figures['bytes'])}"),
        ("time", f"{duration(figures['seconds'])} in {counted(figures['runs'], 'run')}"),
        ("last request", f"{figures['ended']:%Y-%m-%d %H:%M} UTC"),
    ]
    if figures["downloaded"]:
        rows += [
            ("URLs that answered", f"{figures['downloaded']:,}, at {number(figures['per_second'])} a second"),
            ("of those, good HTML pages", percent(figures["html_share"])),
        ]
        rows += [
            (f"{noun}s", f"{count:,}; URLs for each: {number(figures[f'downloaded_per_{noun}'])} on average")
            for noun in ("host", "machine")
            if (count := figures[f"{noun}s"] or 0) > 1
        ]
    if figures["links_per_page"]:
        rows.append(("links on a page", f"{number(figures['links_per_page'])} on average"))
    if figures["new_share"]:
        rows.append(("links to a URL not seen before", percent(figures["new_share"])))
    if figures["mean_depth"]:
        rows.append(("links from a seed to a page", f"{number(figures['mean_depth'])} on average"))
    return table("", "figure|value", rows)


def telling_steps(report: Record) -> list[Record]:
    """Return the funnel's steps that lost something, and the two at which the counts of links and of URLs begin."""
    return [step for step in report["funnel"] if step["lost"] or step["step"] in ("found", "new")]


def funnel(report: Record) -> list[Block]:
    steps = telling_steps(report)
    if not report["headline"]["pages"] or not any(step["lost"] for step in steps):
        return []
    rows = [
        (STEPS[step["step"]], step["count"], sum(step["lost"].values()) or "", _counts_in_words(step["lost"]))
        for step in steps
    ]
    return [
        "A link must pass several steps to become a stored page. These are the steps at which some were lost. "
        f"The links came from: {_counts_in_words(report['link_sources'])}.",
        *table("", "step|>passed|>lost|why", rows),
    ]


def servers(report: Record) -> list[Block]:
    """Say how the hosts differ in DNS and in robots.txt. There is nothing to say if they are all alike."""
    subjects = {"dns": "The hosts' names in DNS", "robots": "The hosts' robots.txt"}
    return [f"{subject}: {_counts_in_words(report[key])}." for key, subject in subjects.items() if len(report[key]) > 1]


def graphs(report: Record) -> list[Block]:
    sizes: dict[tuple[int, int], str] = {}
    for level, graph in report["graphs"].items():
        if graph["edges"]:
            # Where each domain has one host, the graph of domains is that of the hosts again.
            sizes.setdefault((graph["nodes"], graph["edges"]), _GRAPHS[level])
    if not sizes:
        return []
    return [
        "These counts include what lies outside the scope. Several links between the same two count as one.",
        *table("", "level|>seen|>links between them", [(name, *counts) for counts, name in sizes.items()]),
    ]


def tlds(report: Record, most: int) -> list[Block]:
    base, shown = report["base"], report["tlds"][:most]
    caption = f"The first {most} of {len(report['tlds']):,}" if len(report["tlds"]) > most else ""
    if not base and len(shown) < 2:
        return []
    if not base:
        return table(caption, "TLD|>pages|>share", [(r["tld"], r["pages"], percent(r["share"])) for r in shown])
    rows = [(r["tld"], r["pages"], percent(r["share"]), percent(r["base_share"])) for r in shown]
    overlap = [
        (level, row["crawl"], row["base"], row["shared"], percent(row["shared"] / row["base"] if row["base"] else None))
        for level, row in base["overlap"].items()
    ]
    likeness = (
        f" The crawl has pages in TLDs that hold {percent(base['share_reached'])} of it."
        f" The two have {percent(base['likeness'])} of their mix of TLDs in common."
    )
    return [
        f"The base set is {base['name']}.{likeness if shown else ''}",
        *table(caption, "TLD|>pages|>share|>in the base", rows),
        *table("Overlap", "level|>crawl|>base|>both|>of the base", overlap),
    ]


def duplicates(report: Record) -> list[Block]:
    figures = report["duplicates"]
    kinds = {
        "Exact copies of another page": figures["exact"],
        "Pages that are nearly the same as another": figures["near"],
        'Pages that say "not found" but answered with success (soft 404s)': figures["soft_404"],
        "Hosts that mirror another": figures["mirror_hosts"],
    }
    if not (counts := [f"{kind}: {count:,}." for kind, count in kinds.items() if count]):
        return []
    rows = [(page["url"], page["title"], page["copies"]) for page in figures["most_copied"]]
    return [" ".join(counts), *sparse_table("The most copied", "URL|title|>copies", rows)]


def traps(report: Record) -> list[Block]:
    if not (urls := report["traps"]["urls"]):
        return []
    rows = [(trap["host"], trap["rule"], trap["urls"], trap["example"]) for trap in report["traps"]["largest"]]
    return [
        "A trap is a part of a site, such as a calendar, that keeps giving new URLs but no new content. "
        f"The crawl skipped {counted(urls, 'URL')} for that reason.",
        *table("The largest traps", "host|rule|>URLs|example", rows),
    ]


def broken_links(report: Record, most: int) -> list[Block]:
    figures = report["broken_links"]
    broken = [
        (each["url"], _failure(each), each["links"], each["source"], each["source_title"], _use(each))
        for each in figures["most_linked"][:most]
    ]
    dead = [
        (each["host"], _cause(each), each["urls"], each["links"], each["source"])
        for each in figures["dead_domains"][:most]
    ]
    sentences = []
    if figures["urls"]:
        sentences.append(
            f"The pages have {counted(figures['links'], 'link')} to {counted(figures['urls'], 'URL')} that failed."
        )
    if figures["links"] > len(broken):
        sentences.append("The view broken_links lists every one.")
    checks = figures["checks"]
    if states := {state: checks[state] for state in ("ok", "failed", "skipped", "waiting") if checks[state]}:
        results = ", ".join(f"{state} {count:,}" for state, count in states.items())
        sentences.append(f"Link checks, in {counted(checks['requests'], 'request')}: {results}.")
    elif sentences:
        sentences.append(
            "Links out of the scope, images, scripts and stylesheets are checked only if check_links is set."
        )
    if not sentences:
        return []
    return [
        " ".join(sentences),
        *sparse_table("", "URL|error|>links|first found on|title of that page|used as", broken),
        *table("Hosts that could not be reached", "host|error|>URLs|>links|found on", dead),
    ]


def _use(broken: Record) -> str:
    """Return how a page embeds the URL, or nothing for a plain link."""
    return "" if broken["kind"] == "link" else str(broken["kind"])


def _failure(broken: Record) -> str:
    is_redirected = broken["ends_at"] not in (None, broken["url"])
    return f"{_cause(broken)}, after a redirect to {broken['ends_at']}" if is_redirected else _cause(broken)


def _cause(broken: Record) -> str:
    """The error of an `http_error` names its status, so the reason would add nothing."""
    reason, error = broken["reason"], broken["error"]
    if not error:
        return str(reason)
    return str(error) if reason == Outcome.HTTP_ERROR else f"{reason}: {error}"


def gap_kinds(report: Record) -> list[str]:
    """Return the kinds of gap that are worth showing. Those of addresses add nothing unless hosts may share one."""
    is_address_limited = report["gaps"]["address"]["setting"] and report["headline"]["hosts"] > 1
    return [kind for kind in (("host", "address") if is_address_limited else ("host",)) if report["gaps"][kind]["gaps"]]


def gaps(report: Record) -> list[Block]:
    subjects = {
        "host": "From the end of one request to a host until the start of the next",
        "address": "From the start of one request to an IP address until the start of the next",
    }
    paragraphs: list[Block] = []
    for kind in gap_kinds(report):
        figures = report["gaps"][kind]
        usual, least = duration(figures["median"]), duration(figures["least"])
        words = f"{subjects[kind]}, the gap was usually {usual}, and at least {least}."
        if figures["setting"]:
            words += f" The job asks for {duration(figures['setting'])}."
        if figures["overlaps"]:
            words += f" By the crawler's clocks, {counted(figures['overlaps'], 'request')} overlapped the one before."
        paragraphs.append(words)
    return paragraphs


def _counts_in_words(counts: dict[str, int]) -> str:
    if len(counts) == 1:
        return _words(*counts)
    return ", ".join(f"{_words(name)} ({count:,})" for name, count in counts.items())


def _words(name: str) -> str:
    return _WORDS.get(name, name.replace("_", " "))
