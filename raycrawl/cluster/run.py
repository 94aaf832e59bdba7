"""`raycrawl crawl`, from a job to a summary."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from raycrawl.cluster.runner import Runner, RunOptions
from raycrawl.cluster.session import RayLauncher, require_lasting_folder
from raycrawl.config.job import Job
from raycrawl.store.checkpoints.tally import Tally
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Folder, Run
from raycrawl.store.files.outages import signals_end_waiting
from raycrawl.store.query.findings import Findings, findings_of
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.runs.examples import ExampleReader, with_examples_read
from raycrawl.store.runs.input_checks import check_input
from raycrawl.store.runs.long_list import LongList
from raycrawl.store.runs.setup import begin_run
from raycrawl.store.runs.unrendered_pages import queue_for_rendering
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Ending, Summary


@signals_end_waiting()
def run_crawl(job: Job, launcher: RayLauncher, options: RunOptions, *, retry_failed: bool = False) -> Summary:
    """Begin or resume the crawl in the job's output folder, and run it until it ends or is stopped."""
    started = time.monotonic()
    checked = check_input(job, options.notify, may_defer=not job.focus.examples)
    require_lasting_folder(checked.folder)
    # The log is read before the folder is claimed. So a `stop` that is given once the claim shows is a new command.
    commands = CommandLog(checked.folder)
    with ExitStack() as stack:
        claim = stack.enter_context(FolderClaim(checked.folder, options.notify))
        run = begin_run(checked, commands.overrides, retry_failed=retry_failed)
        runner = Runner(stack, launcher, options, claim, commands)
        seconds = job.limits.max_time or math.inf
        if run.number > 1 and job.limits.max_time:
            seconds -= runner.read_whole(_seconds_spent, run.folder)
        if checked.long_list:
            runner.long_list = stack.enter_context(closing(LongList(run, checked.long_list)))
        for prepare in _preparations(run, runner):
            if short_run := prepare(run):
                # A run that comes back from a task has a copy of the folder, which would not know of an outage.
                ending = runner.drive(short_run._replace(folder=run.folder), seconds - runner.seconds)
                if ending not in ("finished", "max_pages"):
                    break
                run = begin_run(checked, commands.overrides)
        else:
            run = run._replace(job=with_examples_read(run.job, run.folder, options.notify))
            ending = runner.drive(run, seconds - runner.seconds)
        runner.finish_output(run)
        claim.release()  # This comes before Ray is shut down, since `ray job stop` allows three seconds by default.
        tally = runner.tally()
        findings = runner.read_whole(findings_of, run, tally.totals)
    return _summary(run, ending, tally, findings, time.monotonic() - started)


def _seconds_spent(folder: Folder) -> float:
    return SummaryReader(folder).seconds_spent()


def _preparations(run: Run, runner: Runner) -> list[Callable[[Run], Run | None]]:
    """Return the steps that come before the main run. Each may ask for a short run of its own.

    The first takes up the stored pages that need rendering. A job with example pages has two more. They fetch the
    examples, and then other pages to contrast them with. The topic of the main run is learned from those.
    """
    steps: list[Callable[[Run], Run | None]] = []
    if run.number > 1 and runner.can_render(run.job):
        steps.append(partial(runner.read_whole, queue_for_rendering))
    if run.job.focus.examples:
        steps.append(lambda run: ExampleReader(run.folder).run_for_examples(run))
        steps.append(lambda run: ExampleReader(run.folder).run_for_contrast(run))
    return steps


def _summary(run: Run, ending: Ending, tally: Tally, findings: Findings, seconds: float) -> Summary:
    totals = tally.totals
    return Summary(
        out=run.folder.name,
        ended=totals.verdict_on(ending),
        seconds=round(seconds, 1),
        pages=totals.pages,
        new_pages=tally.new_pages,
        fetched=totals.fetched,
        failed=totals.failed,
        skipped=totals.skipped,
        waiting=totals.waiting,
        hosts_set_aside=tally.hosts_set_aside,
        problems=tally.causes + findings.url_problems + findings.page_problems,
        plugin_errors=findings.plugin_errors,
        left_out=tally.left_out,
        scope_changes=findings.scope_changes,
        links_checked=findings.links_checked,
        broken_links=findings.broken_links,
        rendered=findings.rendered,
        render_errors=findings.render_errors,
        **findings.extraction._asdict(),
    )
