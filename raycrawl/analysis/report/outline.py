"""The sections that follow the report's opening, and their sequence. One that has nothing to say is left out."""

from raycrawl.analysis.coverage import text as coverage_text
from raycrawl.analysis.coverage.coverage import Coverage
from raycrawl.analysis.presentation.document import Section, sections_of
from raycrawl.analysis.report import plots, text
from raycrawl.analysis.report.freshness import freshness_text
from raycrawl.store.query.reader import Record


def summary(report: Record) -> list[Section]:
    """Return the sections for the terminal, which have short lists and no plots."""
    return sections_of(
        {
            "Broken links": text.broken_links(report, 5),
            "Forecast": coverage_text.forecasts(report["coverage"]),
            "Freshness": freshness_text(report["freshness"]),
            "Top-level domains": text.tlds(report, 10) if report["base"] else [],
            "Size and speed": text.headline(report),
        }
    )


def in_full(report: Record, coverage: Coverage) -> list[Section]:
    """Return the sections for the HTML file. What a user can act on comes first, and the research figures last."""
    described = report["coverage"]
    return sections_of(
        {
            "Broken links": text.broken_links(report, 100),
            "Growth": [*plots.growth(coverage, described), *coverage_text.forecasts(described)],
            "Unfinished hosts": coverage_text.hosts(described),
            "Freshness": freshness_text(report["freshness"]),
            "Duplicates": text.duplicates(report),
            "Traps": text.traps(report),
            "Size and speed": [*text.headline(report), *plots.throughput(report), *plots.depths(report)],
            "Politeness": [*text.gaps(report), *plots.gaps(report)],
            "From links to pages": [*text.funnel(report), *plots.funnel(report)],
            "Servers": text.servers(report),
            "Top-level domains": [*plots.tlds(report), *text.tlds(report, 50)],
            "Link graphs": text.graphs(report),
            "Discovery": [*coverage_text.discovery(described), *plots.discovery(described)],
            "Test of the forecast": coverage_text.backtest(described),
        }
    )
