"""The report's figures in words and tables, with one function for each section.

Each function takes the result of `report_of`. Where it also takes `most`, its lists have at most that many rows.
"""

from raycrawl.analysis.presentation.document import Block, counted, duration, number, percent, size, table
from raycrawl.records.outcomes import Outcome
from raycrawl.store.query.reader import Record

STEPS = {
    "found": "links found",
    "valid": "valid",
    "distinct": "distinct on the page",
    "new": "new to the crawl",
    "admitted": "admitted",
    "tried": "had their turn",
    "dns": "passed DNS",
    "robots": "passed robots.txt",
    "connected": "connected",
    "response": "whole response",
    "ok": "status 2xx",
    "html": "HTML",
}


def headline(report: Record) -> list[Block]:
    figures = report["headline"]
    time = f"{duration(figures['seconds'])} in {counted(figures['runs'], 'run')}"
    time += f", {figures['began']:%Y-%m-%d %H:%M} to {figures['ended']:%Y-%m-%d %H:%M} UTC" if figures["began"] else ""
    rows = [
        (
            "downloaded (D)",
            f"{figures['downloaded']:,}, in {counted(figures['requests'], 'request')} and {size(figures['bytes'])}",
        ),
        ("error-free HTML (q)", percent(figures["html_share"])),
        ("a second (S)", number(figures["per_second"])),
        ("time", time),
        (
            "hosts (h)",
            _count_with_averages(figures["hosts"], figures["downloaded_per_host"], figures["per_second_per_host"]),
        ),
        (
            "our machines",
            _count_with_averages(
                figures["machines"], figures["downloaded_per_machine"], figures["per_second_per_machine"]
            ),
        ),
        ("distinct links a page (l)", number(figures["links_per_page"])),
        ("of those, new (p)", percent(figures["new_share"])),
        ("mean depth", number(figures["mean_depth"])),
    ]
    return table("", "figure|value", rows)


def _count_with_averages(count: int | None, downloaded: float | None, rate: float | None) -> str:
    return f"{count:,}; each {number(downloaded)} downloads, {number(rate)} a second" if count else number(count)


def funnel(report: Record) -> list[Block]:
    rows = [
        (STEPS[step["step"]], step["count"], sum(step["lost"].values()) or "", _listed(step["lost"]))
        for step in report["funnel"]
    ]
    blocks = table("", "step|>count|>lost|to", rows)
    if report["link_sources"]:
        blocks.append(f"The links came from: {_listed(report['link_sources'])}.")
    return blocks


def servers(report: Record) -> list[Block]:
    return table(
        "", "of the hosts|outcomes", [("DNS", _listed(report["dns"])), ("robots.txt", _listed(report["robots"]))]
    )


def graphs(report: Record) -> list[Block]:
    rows = [(level, graph["nodes"], graph["edges"]) for level, graph in report["graphs"].items()]
    return table("", "graph|>nodes|>edges", rows)


def tlds(report: Record, most: int) -> list[Block]:
    base, shown = report["base"], report["tlds"][:most]
    caption = f"The first {most} of {len(report['tlds']):,}" if len(report["tlds"]) > most else ""
    if not base:
        return table(caption, "TLD|>pages|>share", [(r["tld"], r["pages"], percent(r["share"])) for r in shown])
    rows = [(r["tld"], r["pages"], percent(r["share"]), percent(r["base_share"])) for r in shown]
    overlap = [
        (level, row["crawl"], row["base"], row["shared"], percent(row["shared"] / row["base"] if row["base"] else None))
        for level, row in base["overlap"].items()
    ]
    return [
        f"The crawl has pages in TLDs that hold {percent(base['share_reached'])} of the base set, {base['name']}. "
        f"The two have {percent(base['likeness'])} of their mix of TLDs in common.",
        *table(caption, "TLD|>pages|>share|>in the base", rows),
        *table("Overlap", "level|>crawl|>base|>both|>of the base", overlap),
    ]


def duplicates(report: Record, most: int) -> list[Block]:
    figures = report["duplicates"]
    summary = (
        f"Of {counted(report['headline']['pages'], 'page')}: "
        f"exact copies {figures['exact']:,}, near copies {figures['near']:,}, "
        f"soft 404s {figures['soft_404']:,}. Hosts that mirror another: {figures['mirror_hosts']:,}."
    )
    rows = [(page["url"], page["title"], page["copies"]) for page in figures["most_copied"][:most]]
    return [summary, *table("The most copied", "URL|title|>copies", rows)]


def traps(report: Record, most: int) -> list[Block]:
    summary = f"Trap control refused {counted(report['traps']['urls'], 'URL')}."
    rows = [(trap["host"], trap["rule"], trap["urls"], trap["example"]) for trap in report["traps"]["largest"][:most]]
    return [summary, *table("The largest", "host|rule|>URLs|example", rows)]


def broken_links(report: Record, most: int) -> list[Block]:
    figures = report["broken_links"]
    broken = [
        (each["url"], each["kind"], _failure(each), each["links"], each["source"], each["source_title"])
        for each in figures["most_linked"][:most]
    ]
    dead = [
        (each["host"], _cause(each), each["urls"], each["links"], each["source"])
        for each in figures["dead_domains"][:most]
    ]
    unreachable = [(each["origin"], each["error"], each["urls"]) for each in figures["unreachable"][:most]]
    summary = f"{counted(figures['urls'], 'linked URL')} failed, with {counted(figures['links'], 'reference')} in all."
    if figures["urls"] > len(broken):
        summary += " The view broken_links has every reference."
    return [
        f"{summary} {_checks(figures['checks'])}",
        *table("The most linked", "URL|kind|error|>references|referred to by|its title", broken),
        *table("Dead domains", "host|error|>URLs|>references|referred to by", dead),
        *table("Could not be reached", "origin|error|>URLs waiting", unreachable),
    ]


def _checks(checks: Record) -> str:
    states = {state: checks[state] for state in ("ok", "failed", "skipped", "waiting") if checks[state]}
    if not states:
        return "No link out of scope, image, script or stylesheet was checked; the job key check_links turns that on."
    return f"Link checks, in {counted(checks['requests'], 'request')}: {_listed(states)}."


def _failure(broken: Record) -> str:
    is_redirected = broken["ends_at"] not in (None, broken["url"])
    return f"{_cause(broken)}, after a redirect to {broken['ends_at']}" if is_redirected else _cause(broken)


def _cause(broken: Record) -> str:
    """The error of an `http_error` names its status, so the reason would add nothing."""
    reason, error = broken["reason"], broken["error"]
    if not error:
        return str(reason)
    return str(error) if reason == Outcome.HTTP_ERROR else f"{reason}: {error}"


def gaps(report: Record, most: int) -> list[Block]:
    names = {"host": "a host, from end to start", "address": "an address, from start to start"}
    rows = [
        (
            name,
            figures["gaps"],
            *(duration(figures[key]) for key in ("setting", "least", "median")),
            figures["overlaps"],
        )
        for kind, name in names.items()
        if (figures := report["gaps"][kind])["gaps"]
    ]
    closest = [
        (host["host"], host["gaps"], *(duration(host[key]) for key in ("least", "mean", "delay")))
        for host in report["gaps"]["closest_hosts"][:most]
    ]
    return [
        *(
            table("", "between requests to|>gaps|>setting|>least|>median|>overlaps", rows)
            or ["No host had two requests."]
        ),
        *table("The hosts with the least gaps", "host|>gaps|>least|>mean|>its delay", closest),
    ]


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())
