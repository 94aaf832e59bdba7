"""What the user is told of a run: the progress line while it lasts, and then the closing summary and exit code."""

import shlex
import shutil
import sys
import time
from collections.abc import Mapping, Sequence

from raycrawl.cli.output.formats import say
from raycrawl.completeness import LeftOut, headline, in_words
from raycrawl.summaries import Ending, ExtractSummary, Progress, RecrawlSummary, Summary
from raycrawl.text import printable

_SECONDS_BETWEEN_LOG_LINES = 5.0
_ENDINGS = {
    "finished": "Finished: no URL is left to fetch.",
    "hosts_set_aside": "Ended with URLs waiting on hosts that were set aside. The same command tries them again.",
    "max_pages": "Stopped at limits.max_pages. Raise it to go on.",
    "max_time": "Stopped at limits.max_time. Raise it to go on.",
    "max_bytes": "Stopped at limits.max_bytes. Raise it to go on.",
    "min_yield": "Stopped at limits.min_yield: too few of the latest pages had new content.",
    "budget": "The recrawl budget is spent.",
    "interrupted": "Interrupted. The same command resumes.",
    "stopped": "Stopped by `raycrawl control`. The same command resumes.",
}
# A recrawl does not store its time limit, so there is nothing to raise.
RECRAWL_ENDINGS = _ENDINGS | {
    "finished": "The round is finished.",
    "hosts_set_aside": "The round is over, but some hosts were set aside. The next round tries them again.",
    "max_time": "Stopped at limits.max_time. The same command goes on.",
}


class ProgressLine:
    """Shows a run's progress on stderr. On a terminal one line is redrawn, and elsewhere a line is added now and then.

    While it is in use, messages must go through its `say`, which first clears the line.
    """

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._next_log_time: float | None = None

    def show(self, progress: Progress) -> None:
        line = _describe(progress)
        if self._on_terminal:
            sys.stderr.write(f"\r{printable(line)[: shutil.get_terminal_size().columns - 1]}\x1b[K")
            sys.stderr.flush()
        elif self._next_log_time is None:
            self._next_log_time = time.monotonic() + 1
        elif time.monotonic() >= self._next_log_time:
            self._next_log_time = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
            say(line)

    def say(self, message: str) -> None:
        self.clear()
        say(message)

    def clear(self) -> None:
        if self._on_terminal:
            sys.stderr.write("\r\x1b[K")


def _describe(progress: Progress) -> str:
    rate = progress.rate
    line = f"{clock(progress.seconds)}  {progress.pages:,} pages  {rate:,.{1 if rate < 100 else 0}f}/s"
    line += f"  frontier {progress.waiting:,}  errors {progress.errors:,}"
    if progress.limited_by in ("pause", "recovery"):
        return f"{line}  {'paused' if progress.limited_by == 'pause' else 'rebuilding a shard'}"
    if progress.outage:
        return f"{line}  waiting for our {progress.outage} to come back"
    if progress.largest_host:
        line += f"  {clock(progress.largest_host_seconds)} left for {progress.largest_host}"
    return line


def clock(seconds: float) -> str:
    """Format a length of time as M:SS, or as H:MM:SS from an hour up."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def exit_code(summary: Summary | RecrawlSummary) -> int:
    """Return 130 after Ctrl-C, as a shell would, and otherwise 1 if the crawl holds no page."""
    if summary.ended == "interrupted":
        return 130
    return 0 if summary.pages else 1


def problem_lines(summary: Summary | RecrawlSummary | ExtractSummary) -> list[str]:
    lines = [f"  document, selector or plug-in errors {summary.plugin_errors:,}"] if summary.plugin_errors else []
    return lines + [f"  {printable(problem)}" for problem in summary.problems]


def extraction_lines(summary: Summary | RecrawlSummary | ExtractSummary) -> list[str]:
    """Say what `items` and `extract` found and what they missed, and which bodies were dropped."""
    lines = []
    if summary.items:
        lines.append(f"items    {_counts_in_words(summary.items)}")
    if summary.unconverted:
        lines.append(f"values that did not convert, and are null: {_counts_in_words(summary.unconverted)}")
    if summary.never_matched:
        lines.append(f"never matched: {', '.join(summary.never_matched)}")
    if summary.stored_as_other_type:
        counts = _counts_in_words(summary.stored_as_other_type)
        lines.append(f"values that were stored with another type, and are null until `raycrawl extract`: {counts}")
    if counts_by_type := summary.bodies_not_kept:
        for_json = ", or read JSON with `json` in the job" if summary.json_not_kept else ""
        lines.append(
            f"bodies not kept {sum(counts_by_type.values()):,}: {_counts_in_words(counts_by_type)}; "
            f"to keep them, add their types to fetch.content_types{for_json}, and recrawl"
        )
    return [f"  {printable(line)}" for line in lines]


def _counts_in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def ending_in_words(ending: Ending, left_out: Sequence[LeftOut], *, is_list: bool) -> str:
    """A URL that is left out may hide links to others. That cannot cut a list short."""
    if ending == "finished" and left_out:
        return f"{'Finished' if is_list else 'Cut short'}: no URL is waiting, but {headline(left_out)}."
    return _ENDINGS[ending]


def left_out_lines(summary: Summary | RecrawlSummary) -> list[str]:
    lines = [f"  left out {in_words(each)}" for each in summary.left_out]
    return lines + [f"  not rendered {cause}" for cause in render_errors_in_words(summary.render_errors)]


def render_errors_in_words(errors: Mapping[str, int]) -> list[str]:
    return [f"{pages:,}: {printable(cause)}" for cause, pages in errors.items()]


def closing_words(summary: Summary, *, checks_links: bool = False, is_list: bool = False) -> str:
    """Return the lines that `raycrawl crawl` prints when it ends. The two flags come from the job."""
    lines = [ending_in_words(summary.ended, summary.left_out, is_list=is_list)]
    if not summary.pages:
        lines.insert(0, "No page was fetched.")
    this_run = "" if summary.new_pages == summary.pages else f" ({summary.new_pages:,} in this run)"
    lines.append(f"  pages    {summary.pages:,}{this_run} in {clock(summary.seconds)}")
    if summary.rendered:
        lines.append(f"  rendered {summary.rendered:,}")
    for name, counts in (("failed", summary.failed), ("skipped", summary.skipped)):
        if counts:
            lines.append(f"  {name:8} {sum(counts.values()):,}: {_counts_in_words(counts)}")
    if summary.waiting:
        set_aside = f"; hosts set aside: {summary.hosts_set_aside:,}" if summary.hosts_set_aside else ""
        lines.append(f"  waiting  {summary.waiting:,}{set_aside}")
    if checks_links:
        lines.append(f"  links    checked {summary.links_checked:,}, broken references {summary.broken_links:,}")
    lines += extraction_lines(summary)
    lines += left_out_lines(summary)
    lines += [f"  scope    {printable(change)}" for change in summary.scope_changes]
    lines += problem_lines(summary)
    if summary.pages:
        lines.append(f'Query it: raycrawl sql {shlex.quote(summary.out)} "select url, title from pages"')
    if found := next((name for name, count in summary.items.items() if count), None):
        command = f"raycrawl export {shlex.quote(summary.out)} --items {shlex.quote(found)} --csv items.csv"
        lines.append(f"Export the items: {printable(command)}")
    if summary.broken_links:
        query = "select source, target, status, reason from broken_links"
        lines.append(f'List the broken references: raycrawl sql {shlex.quote(summary.out)} "{query}"')
    return "\n".join(lines)
