"""The figures that document a crawl. They are the JSON of `raycrawl report`, and text.py and plots.py present them."""

from importlib.resources import files

from raycrawl.analysis.coverage.coverage import USUAL_MULTIPLES, Coverage
from raycrawl.analysis.report.comparison import BaseSet, compare
from raycrawl.analysis.report.freshness import freshness_figures
from raycrawl.analysis.report.funnel import funnel_of
from raycrawl.store.query.reader import Record
from raycrawl.store.query.snapshot import Snapshot

_WAITING_SHARE = (
    "select (waiting + (select coalesce(sum(urls), 0) from _left_out)) / greatest(finished, 1) from _url_counts"
)


def report_of(snapshot: Snapshot, coverage: Coverage, base: BaseSet | None) -> Record:
    """Work out every figure. `coverage` must have been made from this snapshot, since its tables are used here."""
    funnel, sources = funnel_of(snapshot)
    snapshot.define(files(__package__) / "sql/report.sql")
    snapshot.keep("_origin_links", "_link_checks", "_checked_only_hosts", "_broken_urls")
    snapshot.keep("_all_requests", "_gaps", "mirrors")
    depths = snapshot.records("from _depths")
    return {
        "crawl": snapshot.name,
        "headline": _headline(snapshot, funnel, depths),
        "funnel": funnel,
        "link_sources": sources,
        "coverage": coverage.describe(USUAL_MULTIPLES, []),
        "freshness": freshness_figures(snapshot, snapshot.value(_WAITING_SHARE)),
        "dns": snapshot.counts("from _dns_outcomes"),
        "robots": snapshot.counts("from _robots_states"),
        "graphs": {row.pop("level"): row for row in snapshot.records("from _graph_sizes")},
        **compare(snapshot, base),
        "throughput": snapshot.records("from _throughput"),
        "depths": depths,
        "duplicates": {
            **snapshot.record("from _duplicate_counts"),
            "mirror_hosts": snapshot.value("select count(distinct host) from mirrors"),
            "most_copied": snapshot.records("from _most_copied"),
        },
        "traps": {
            "urls": snapshot.value("select count(*) from _settled where reason = 'trap'"),
            "largest": snapshot.records("from _traps"),
        },
        "broken_links": _broken_links(snapshot),
        "gaps": _gaps(snapshot),
    }


def _headline(snapshot: Snapshot, funnel: list[Record], depths: list[Record]) -> Record:
    counts, effort = {step["step"]: step["count"] for step in funnel}, snapshot.record("from _effort")
    downloaded, pages = counts["response"], sum(row["pages"] for row in depths)
    rate = _ratio(downloaded + effort["revisits"], effort["seconds"])
    links_on_pages = snapshot.value("select coalesce(sum(links), 0) from _outlinks where is_page")
    return {
        "downloaded": downloaded,
        "pages": pages,
        "html_share": _ratio(counts["html"], downloaded),
        **effort,
        "per_second": rate,
        "links_per_page": _ratio(links_on_pages, counts["html"]),
        "new_share": _ratio(snapshot.value("select count(*) from _nodes where is_from_page"), links_on_pages),
        "mean_depth": _ratio(sum(row["depth"] * row["pages"] for row in depths), pages),
        "downloaded_per_host": _ratio(downloaded, effort["hosts"]),
        "per_second_per_host": _ratio(rate, effort["hosts"]),
        "downloaded_per_machine": _ratio(downloaded, effort["machines"]),
        "per_second_per_machine": _ratio(rate, effort["machines"]),
    }


def _broken_links(snapshot: Snapshot) -> Record:
    check_requests = snapshot.value("select count(*) from _all_requests where is_for_check")
    return {
        **snapshot.record("select count(*) as urls, coalesce(sum(links), 0)::bigint as links from _broken_urls"),
        "most_linked": snapshot.records("from _most_broken"),
        "unreachable": snapshot.records("from _unreachable"),
        "dead_domains": snapshot.records("from _dead_domains"),
        "checks": snapshot.record("from _check_counts") | {"requests": check_requests},
    }


def _gaps(snapshot: Snapshot) -> Record:
    """Return the gaps that were kept between requests to a host and to an address, beside the delays that were set."""
    figures = {row.pop("kind"): row for row in snapshot.records("from _gap_figures")}
    politeness = snapshot.settings.get("politeness", {})
    no_gaps = {"gaps": 0, "least": None, "median": None, "overlaps": 0}
    kinds = {
        kind: {
            **figures.get(kind, no_gaps),
            "setting": politeness.get(key),
            "bins": snapshot.records("select seconds, gaps from _gap_bins where kind = ?", kind),
        }
        for kind, key in (("host", "delay"), ("address", "address_delay"))
    }
    return kinds | {"closest_hosts": snapshot.records("from _closest_hosts")}


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None
