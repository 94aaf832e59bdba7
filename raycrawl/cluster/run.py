"""`raycrawl crawl`, from a job to a summary."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from raycrawl.cluster.runner import MAX_PROBLEMS, Runner, RunOptions, plugin_errors_in, problems_in
from raycrawl.cluster.session import RayLauncher, require_lasting_folder
from raycrawl.config.job import Job
from raycrawl.records.outcomes import Skip
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Run
from raycrawl.store.files.outages import signals_end_waiting
from raycrawl.store.query.extraction_counts import extraction_counts
from raycrawl.store.query.summary import SummaryReader, Totals
from raycrawl.store.runs.examples import ExampleReader, with_examples_read
from raycrawl.store.runs.input_checks import check_input
from raycrawl.store.runs.long_list import LongList
from raycrawl.store.runs.rendering import queue_for_rendering
from raycrawl.store.runs.setup import begin_run
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Ending, Summary


@signals_end_waiting()
def run_crawl(job: Job, launcher: RayLauncher, options: RunOptions, *, retry_failed: bool = False) -> Summary:
    """Begin or resume the crawl in the job's output folder, and run it until it ends or is stopped."""
    started = time.monotonic()
    plan = check_input(job, options.notify, may_defer=not job.focus.examples)
    require_lasting_folder(plan.folder)
    # The log is read before the folder is claimed. So a `stop` that is given once the claim shows is a new command.
    commands = CommandLog(plan.folder)
    with ExitStack() as stack:
        claim = stack.enter_context(FolderClaim(plan.folder, options.notify))
        run = begin_run(plan, commands.overrides, retry_failed=retry_failed)
        pages_before, seconds_before = 0, 0.0
        if run.number > 1:
            reader = SummaryReader(run.folder)
            pages_before, seconds_before = reader.pages(), reader.seconds_spent()
        runner = Runner(stack, launcher, options, claim, commands)
        seconds = (job.limits.max_time or math.inf) - seconds_before
        if plan.long_list:
            runner.long_list = stack.enter_context(closing(LongList(run, plan.long_list)))
        for prepare in _preparations(run, runner):
            if short_run := prepare(run):
                ending, totals = runner.drive(short_run, seconds - runner.seconds)
                if ending not in ("finished", "max_pages"):
                    break
                run = begin_run(plan, commands.overrides)
        else:
            run = run._replace(job=with_examples_read(run.job, run.folder, options.notify))
            ending, totals = runner.drive(run, seconds - runner.seconds)
        runner.finish_output(run)
        claim.release()  # This comes before Ray is shut down, since `ray job stop` allows only three seconds in all.
    return _summarise(run, totals, ending, pages_before, time.monotonic() - started)


def _preparations(run: Run, runner: Runner) -> list[Callable[[Run], Run | None]]:
    """Return the steps that come before the main run. Each may ask for a short run of its own.

    The first takes up the stored pages that need rendering. A job with example pages has two more. They fetch the
    examples, and then other pages to contrast them with. The topic of the main run is learned from those.
    """
    steps: list[Callable[[Run], Run | None]] = []
    if run.number > 1 and runner.can_render(run.job):
        steps.append(queue_for_rendering)
    if run.job.focus.examples:
        steps.append(lambda run: ExampleReader(run.folder).preliminary_run(run, for_contrast=False))
        steps.append(lambda run: ExampleReader(run.folder).preliminary_run(run, for_contrast=True))
    return steps


def _summarise(run: Run, totals: Totals | None, ending: Ending, pages_before: int, seconds: float) -> Summary:
    reader = SummaryReader(run.folder)
    totals, (set_aside, problems) = totals or reader.totals(), problems_in(reader)
    if not totals.pages:
        problems += reader.seed_problems(MAX_PROBLEMS)
    if Skip.SLOW_PATTERN in totals.skipped:
        problems += reader.slow_patterns(MAX_PROBLEMS)
    plugin_errors, causes = plugin_errors_in(reader, run.job)
    rendering = reader.rendering(MAX_PROBLEMS)
    links_checked, broken_links = reader.link_check_counts() if run.job.check_links else (0, 0)
    return Summary(
        out=run.folder.name,
        ended=totals.verdict_on(ending),
        seconds=round(seconds, 1),
        pages=totals.pages,
        new_pages=totals.pages - pages_before,
        fetched=totals.fetched,
        failed=totals.failed,
        skipped=totals.skipped,
        waiting=totals.waiting,
        hosts_set_aside=set_aside,
        problems=problems + causes + rendering.warnings,
        plugin_errors=plugin_errors,
        left_out=reader.left_out(totals),
        scope_changes=reader.scope_changes(MAX_PROBLEMS),
        links_checked=links_checked,
        broken_links=broken_links,
        rendered=rendering.rendered,
        render_errors=rendering.errors,
        **extraction_counts(reader)._asdict(),
    )
