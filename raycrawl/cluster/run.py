"""One run of a crawl, from a job to a summary."""

import math
import time
from contextlib import ExitStack

from raycrawl.cluster.runner import MAX_PROBLEMS, Runner, RunOptions, plugin_errors_in, problems_in
from raycrawl.cluster.session import require_lasting_folder
from raycrawl.config.job import Job
from raycrawl.records.outcomes import Skip
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Run
from raycrawl.store.query.journal import Journal, Totals
from raycrawl.store.runs.examples import ExampleReader, with_examples_read
from raycrawl.store.runs.setup import begin_run, check_input
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.summaries import Ending, Summary


def run_crawl(job: Job, options: RunOptions, *, retry_failed: bool = False) -> Summary:
    started = time.monotonic()
    plan = check_input(job, options.notify)
    require_lasting_folder(plan.folder)
    orders = CommandLog(plan.folder)  # before the claim, so that any stop given once we are seen to run is new
    with ExitStack() as stack:
        claim = stack.enter_context(FolderClaim(plan.folder, options.notify))
        run = begin_run(plan, orders.overrides, retry_failed=retry_failed)
        pages_before, seconds_before = 0, 0.0
        if run.number > 1:
            journal = Journal(run.folder)
            pages_before, seconds_before = journal.pages(), journal.seconds_spent()
        runner, seconds = Runner(stack, options, claim, orders), (job.limits.max_time or math.inf) - seconds_before
        for for_contrast in (False, True) if job.focus.examples else ():
            if scouting := ExampleReader(run.folder).scouting(run, for_contrast=for_contrast):
                ending, totals = runner.drive(scouting, seconds - runner.seconds)
                if ending not in ("finished", "max_pages"):
                    break
                run = begin_run(plan, orders.overrides)
        else:
            run = run._replace(job=with_examples_read(run.job, run.folder, options.notify))
            ending, totals = runner.drive(run, seconds - runner.seconds)
        runner.tidy(run)
        claim.release()  # before Ray is left, since `ray job stop` allows three seconds in all
    return _summarise(run, totals, ending, pages_before, time.monotonic() - started)


def _summarise(run: Run, totals: Totals | None, ending: Ending, pages_before: int, seconds: float) -> Summary:
    journal = Journal(run.folder)
    totals, (set_aside, problems) = totals or journal.totals(), problems_in(journal)
    if not totals.pages:
        problems += journal.seed_problems(MAX_PROBLEMS)
    if Skip.SLOW_PATTERN in totals.skipped:
        problems += journal.slow_patterns(MAX_PROBLEMS)
    plugin_errors, causes = plugin_errors_in(journal, run.job)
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
        problems=problems + causes,
        plugin_errors=plugin_errors,
        left_out=journal.left_out(totals),
        scope_changes=journal.scope_changes(MAX_PROBLEMS),
    )
