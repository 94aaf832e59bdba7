"""`raycrawl recrawl`."""

import shlex

from raycrawl.cli.output.formats import say
from raycrawl.cli.output.progress import ENDINGS, ProgressLine, clock, left_out_lines, plugin_lines
from raycrawl.cluster.recrawl import Terms, run_recrawl
from raycrawl.cluster.runner import RunOptions
from raycrawl.inputs.job_file import key_and_value
from raycrawl.summaries import RecrawlSummary
from raycrawl.text import printable

_ENDINGS = ENDINGS | {
    "finished": "The round is finished.",
    "hosts_set_aside": "The round is over, but some hosts were set aside. The next round tries them again.",
    "max_time": "Stopped at limits.max_time. The same command goes on.",
}


def recrawl(folder: str, assignments: list[str], terms: Terms, address: str | None, dashboard: bool) -> RecrawlSummary:
    given = dict(map(key_and_value, assignments))
    line = ProgressLine()
    try:
        summary = run_recrawl(folder, given, terms, RunOptions(line.say, line.show, address, dashboard))
    finally:
        line.clear()
    say(closing_words(summary))
    return summary


def closing_words(summary: RecrawlSummary) -> str:
    lines = [
        _ENDINGS[summary.ended],
        f"  round    {summary.round:,}, in {clock(summary.seconds)}",
        f"  requests {summary.requests:,}: unchanged {summary.unchanged:,}, failed {summary.failed:,}",
        f"  changes  created {summary.created:,}, updated {summary.updated:,}, deleted {summary.deleted:,}",
        f"  pages    {summary.pages:,}",
        *[f"  waiting  {summary.waiting:,}"] * bool(summary.waiting),
        *left_out_lines(summary.left_out),
        *plugin_lines(summary.plugin_errors),
        *(f"  {printable(problem)}" for problem in summary.problems),
        f'Query it: raycrawl sql {shlex.quote(summary.out)} "select url, event, size, seen_at from changes"',
    ]
    return "\n".join(lines)
