"""`raycrawl extract`."""

from pathlib import Path

from raycrawl.cli.output.formats import say
from raycrawl.cli.output.progress import clock, plugin_lines
from raycrawl.cluster.extract import KEYS, run_extraction
from raycrawl.cluster.runner import RunOptions
from raycrawl.inputs.job_file import Settings, key_and_value, make_job, read_job_file
from raycrawl.summaries import ExtractSummary
from raycrawl.text import printable


def extract(folder: str, job_file: Path | None, assignments: list[str], address: str | None) -> ExtractSummary:
    given: Settings = make_job(read_job_file(job_file)).model_dump(include=set(KEYS)) if job_file else {}
    try:
        summary = run_extraction(
            folder, given | dict(map(key_and_value, assignments)), RunOptions(say, address=address)
        )
    except KeyboardInterrupt:
        say("Interrupted. Some pages may have the new fields and others the old, until the same command has run.")
        raise
    lines = [
        f"Extracted from {summary.pages:,} stored bodies in {clock(summary.seconds)}.",
        *[f"  {summary.without_body:,} pages have no stored body, and are as they were"] * bool(summary.without_body),
        *plugin_lines(summary.plugin_errors),
        *(f"  {printable(problem)}" for problem in summary.problems),
    ]
    say("\n".join(lines))
    return summary
