"""What the summary of a run says besides the counts of URLs: its problems, and what was rendered and extracted."""

from typing import NamedTuple

from raycrawl.processing.body_limits import reads_documents
from raycrawl.records.outcomes import Skip
from raycrawl.store.files.folder import Run
from raycrawl.store.query.extraction_counts import ExtractionCounts, extraction_counts
from raycrawl.store.query.summary import MAX_PROBLEMS, SummaryReader, Totals


class Findings(NamedTuple):
    """The parts of a summary that are no counts of URLs.

    `Summary` describes the fields. Those from `url_problems` on are only for a crawl, and not for a recrawl.
    """

    page_problems: list[str]
    plugin_errors: int
    rendered: int
    render_errors: dict[str, int]
    extraction: ExtractionCounts
    url_problems: list[str]
    scope_changes: list[str]
    links_checked: int
    broken_links: int


def findings_of(run: Run, totals: Totals) -> Findings:
    job = run.job
    reader = SummaryReader(run.folder, is_fixed=True)
    reader.keep("_superseded")
    may_have_errors = job.extracts or job.import_paths or reads_documents(job)
    plugin_errors, causes = reader.plugin_errors(MAX_PROBLEMS) if may_have_errors else (0, [])
    rendering = reader.rendering(MAX_PROBLEMS)
    url_problems = [] if totals.pages else reader.seed_problems(MAX_PROBLEMS)
    if Skip.SLOW_PATTERN in totals.skipped:
        url_problems += reader.slow_patterns(MAX_PROBLEMS)
    links_checked, broken_links = reader.link_check_counts() if job.check_links and not run.round else (0, 0)
    return Findings(
        page_problems=causes + rendering.warnings,
        plugin_errors=plugin_errors,
        rendered=rendering.rendered,
        render_errors=rendering.errors,
        extraction=extraction_counts(reader),
        url_problems=url_problems,
        scope_changes=reader.scope_changes(MAX_PROBLEMS),
        links_checked=links_checked,
        broken_links=broken_links,
    )
