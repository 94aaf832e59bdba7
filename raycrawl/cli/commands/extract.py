"""`raycrawl extract`: extract fields, items and text again from the bodies that a crawl has stored."""

from pathlib import Path
from typing import Annotated

import typer

from raycrawl.cli.options import AddressOption, FolderArgument, Format, SetOption, SummaryOption
from raycrawl.cli.output.formats import say, to_json
from raycrawl.cli.output.progress import clock, extraction_lines, problem_lines
from raycrawl.inputs.job_file import Settings, key_and_value, make_job, read_job_file
from raycrawl.summaries import ExtractSummary


def main(
    folder: FolderArgument,
    job: Annotated[Path | None, typer.Argument(metavar="[JOB.yaml]", help="Default: the last run's fields.")] = None,
    assignments: SetOption = None,
    address: AddressOption = None,
    form: SummaryOption = Format.TABLE,
) -> None:
    from raycrawl.cluster.extract import KEYS, run_extraction
    from raycrawl.cluster.runner import RunOptions

    settings: Settings = make_job(read_job_file(job)).model_dump(include=set(KEYS)) if job else {}
    settings |= dict(map(key_and_value, assignments or []))
    try:
        summary = run_extraction(folder, settings, RunOptions(say, address=address))
    except KeyboardInterrupt:
        say("Interrupted. Some pages may have the new fields and others the old, until the same command has run.")
        raise
    say(_closing_words(summary))
    if form is Format.JSON:
        print(to_json(summary._asdict()))


def _closing_words(summary: ExtractSummary) -> str:
    lines = [f"Extracted from {summary.pages:,} stored bodies in {clock(summary.seconds)}."]
    if summary.without_body:
        lines.append(f"  {summary.without_body:,} pages have no stored body, and are as they were")
    return "\n".join(lines + extraction_lines(summary) + problem_lines(summary))
