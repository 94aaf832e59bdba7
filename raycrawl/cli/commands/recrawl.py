"""`raycrawl recrawl`: run one round of a recrawl, or recrawl continuously."""

import shlex
from typing import Annotated

import typer

from raycrawl.cli.options import AddressOption, DashboardOption, FolderArgument, Format, SetOption, SummaryOption
from raycrawl.cli.output.formats import say, to_json
from raycrawl.cli.output.progress import (
    RECRAWL_ENDINGS,
    ProgressLine,
    clock,
    exit_code,
    extraction_lines,
    left_out_lines,
    problem_lines,
)
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import key_and_value
from raycrawl.summaries import RecrawlSummary


def main(
    folder: FolderArgument,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="The recrawl budget, in page requests. Default: every page.")
    ] = None,
    continuous: Annotated[bool, typer.Option("--continuous", help="Go on until stopped.")] = False,
    rate: Annotated[str | None, typer.Option(metavar="N/s", help="With --continuous: 1/s, or such as 500/d.")] = None,
    assignments: SetOption = None,
    address: AddressOption = None,
    dashboard: DashboardOption = False,
    form: SummaryOption = Format.TABLE,
) -> None:
    from raycrawl.cluster.recrawl import RecrawlOptions, run_recrawl
    from raycrawl.cluster.runner import RunOptions

    assignments = list(assignments or [])
    if rate is not None:
        if not continuous:
            raise BadInput("--rate goes with --continuous; one round goes as fast as politeness allows")
        assignments.append(f"recrawl.rate={rate}")
    settings, line = dict(map(key_and_value, assignments)), ProgressLine()
    options = RunOptions(line.say, line.show, address, dashboard)
    try:
        summary = run_recrawl(folder, settings, RecrawlOptions(budget, continuous), options)
    finally:
        line.clear()
    say(_closing_words(summary))
    if form is Format.JSON:
        print(to_json(summary._asdict()))
    raise typer.Exit(exit_code(summary))


def _closing_words(summary: RecrawlSummary) -> str:
    lines = [
        RECRAWL_ENDINGS[summary.ended],
        f"  round    {summary.round:,}, in {clock(summary.seconds)}",
        f"  requests {summary.requests:,}: unchanged {summary.unchanged:,}, failed {summary.failed:,}",
        f"  changes  created {summary.created:,}, updated {summary.updated:,}, deleted {summary.deleted:,}",
        f"  pages    {summary.pages:,}",
    ]
    if summary.rendered:
        lines.append(f"  rendered {summary.rendered:,}")
    if summary.waiting:
        lines.append(f"  waiting  {summary.waiting:,}")
    lines += extraction_lines(summary)
    lines += left_out_lines(summary)
    lines += problem_lines(summary)
    lines.append(f'Query it: raycrawl sql {shlex.quote(summary.out)} "select url, event, size, seen_at from changes"')
    return "\n".join(lines)
