"""The report's figures in words and tables."""

from raycrawl.analysis.presentation.document import Block, counted, duration, number, percent, size, table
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
    of = report["headline"]
    time = f"{duration(of['seconds'])} in {counted(of['runs'], 'run')}"
    time += f", {of['began']:%Y-%m-%d %H:%M} to {of['ended']:%Y-%m-%d %H:%M} UTC" if of["began"] else ""
    rows = [
        ("downloaded (D)", f"{of['downloaded']:,}, in {counted(of['requests'], 'request')} and {size(of['bytes'])}"),
        ("error-free HTML (q)", percent(of["html_share"])),
        ("a second (S)", number(of["per_second"])),
        ("time", time),
        ("hosts (h)", _shares(of["hosts"], of["downloaded_per_host"], of["per_second_per_host"])),
        ("our machines", _shares(of["machines"], of["downloaded_per_machine"], of["per_second_per_machine"])),
        ("distinct links a page (l)", number(of["links_per_page"])),
        ("of those, new (p)", percent(of["new_share"])),
        ("mean depth", number(of["mean_depth"])),
    ]
    return table("", "figure|value", rows)


def _shares(count: int | None, downloaded: float | None, rate: float | None) -> str:
    return f"{count:,}; each {number(downloaded)} downloads, {number(rate)} a second" if count else number(count)


def funnel(report: Record) -> list[Block]:
    rows = [
        (STEPS[step["step"]], step["count"], sum(step["lost"].values()) or "", _listed(step["lost"]))
        for step in report["funnel"]
    ]
    sources = f"The links came from: {_listed(report['link_sources'])}."
    return [*table("", "step|>count|>lost|to", rows), *[sources] * bool(report["link_sources"])]


def servers(report: Record) -> list[Block]:
    return table(
        "", "of the hosts|outcomes", [("DNS", _listed(report["dns"])), ("robots.txt", _listed(report["robots"]))]
    )


def graphs(report: Record) -> list[Block]:
    return table("", "graph|>nodes|>edges", [(level, *row.values()) for level, row in report["graphs"].items()])


def tlds(report: Record, most: int) -> list[Block]:
    base, shown = report["base"], report["tlds"][:most]
    caption = f"The first {most} of {len(report['tlds']):,}" * (len(report["tlds"]) > most)
    if not base:
        return table(caption, "TLD|>pages|>share", [(r["tld"], r["pages"], percent(r["share"])) for r in shown])
    rows = [(r["tld"], r["pages"], percent(r["share"]), percent(r["base_share"])) for r in shown]
    overlap = [
        (level, *row.values(), percent(row["shared"] / row["base"] if row["base"] else None))
        for level, row in base["overlap"].items()
    ]
    return [
        f"The crawl has pages in TLDs that hold {percent(base['share_reached'])} of the base set, {base['name']}. "
        f"The two have {percent(base['likeness'])} of their mix of TLDs in common.",
        *table(caption, "TLD|>pages|>share|>in the base", rows),
        *table("Overlap", "level|>crawl|>base|>both|>of the base", overlap),
    ]


def duplicates(report: Record, most: int) -> list[Block]:
    of = report["duplicates"]
    summary = (
        f"Of {counted(report['headline']['pages'], 'page')}: exact copies {of['exact']:,}, near copies {of['near']:,}, "
        f"soft 404s {of['soft_404']:,}. Hosts that mirror another: {of['mirror_hosts']:,}."
    )
    return [summary, *_listing("The most copied", "URL|title|>copies", of["most_copied"][:most])]


def traps(report: Record, most: int) -> list[Block]:
    summary = f"Trap control refused {counted(report['traps']['urls'], 'URL')}."
    return [summary, *_listing("The largest", "host|rule|>URLs|example", report["traps"]["largest"][:most])]


def broken_links(report: Record, most: int) -> list[Block]:
    of = report["broken_links"]
    rows = [(r["url"], _failure(r), r["links"], r["source"], r["source_title"]) for r in of["most_linked"][:most]]
    return [
        f"{counted(of['urls'], 'linked URL')} failed, with {counted(of['links'], 'link')} in all.",
        *table("The most linked", "URL|error|>links|linked from|its title", rows),
        *_listing("Could not be reached", "origin|error|>URLs waiting", of["unreachable"][:most]),
    ]


def _failure(broken: Record) -> str:
    is_redirected = broken["ends_at"] not in (None, broken["url"])
    return f"{broken['error']}, after a redirect to {broken['ends_at']}" if is_redirected else str(broken["error"])


def gaps(report: Record, most: int) -> list[Block]:
    names = {"host": "a host, from end to start", "address": "an address, from start to start"}
    rows = [
        (name, of["gaps"], *(duration(of[key]) for key in ("setting", "least", "median")), of["overlaps"])
        for kind, name in names.items()
        if (of := report["gaps"][kind])["gaps"]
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


def _listing(caption: str, headings: str, records: list[Record]) -> list[Block]:
    return table(caption, headings, [list(record.values()) for record in records])


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())
