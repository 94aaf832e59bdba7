"""The sections of the report and their sequence. A section that has nothing to show is left out."""

from raycrawl.analysis.coverage import text as coverage_text
from raycrawl.analysis.coverage.coverage import Coverage
from raycrawl.analysis.presentation.document import Section
from raycrawl.analysis.report import plots, text
from raycrawl.analysis.report.freshness import freshness_text
from raycrawl.store.query.reader import Record


def summary(report: Record) -> list[Section]:
    """Return the sections for the terminal, which have short lists and no plots."""
    described = report["coverage"]
    sections = [
        Section("Headline", text.headline(report)),
        Section("Coverage", [coverage_text.verdict(described), *coverage_text.forecasts(described)]),
        Section("Freshness", freshness_text(report["freshness"])),
        Section("Funnel", text.funnel(report)),
        Section("Servers", text.servers(report)),
        Section("Graphs", text.graphs(report)),
        Section("TLDs", text.tlds(report, 10) if report["base"] else []),
        Section("Duplicates and traps", [*text.duplicates(report, 0), *text.traps(report, 0)]),
        Section("Broken links", text.broken_links(report, 5)),
        Section("Gaps kept", text.gaps(report, 0)),
    ]
    return [section for section in sections if section.blocks]


def in_full(report: Record, coverage: Coverage) -> list[Section]:
    """Return the sections for the HTML file."""
    described = report["coverage"]
    of_coverage = [
        coverage_text.verdict(described),
        *plots.growth(coverage, described),
        *coverage_text.forecasts(described),
        *plots.discovery(described),
        *coverage_text.backtest(described),
        *coverage_text.hosts(described),
    ]
    sections = [
        Section("Headline", text.headline(report)),
        Section("Coverage", of_coverage),
        Section("Freshness", freshness_text(report["freshness"])),
        Section("Funnel", [*plots.funnel(report), *text.funnel(report)]),
        Section("Throughput", plots.throughput(report)),
        Section("Gaps kept", [*plots.gaps(report), *text.gaps(report, 10)]),
        Section("Servers", text.servers(report)),
        Section("Depth", plots.depths(report)),
        Section("Graphs", text.graphs(report)),
        Section("TLDs", [*plots.tlds(report), *text.tlds(report, 50)]),
        Section("Duplicates", text.duplicates(report, 20)),
        Section("Traps", text.traps(report, 20)),
        Section("Broken links", text.broken_links(report, 100)),
    ]
    return [section for section in sections if section.blocks]
