"""`raycrawl recrawl`, from a folder to a summary: one round, or one round after another until it is stopped."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from raycrawl.cluster.runner import Runner, RunOptions
from raycrawl.cluster.session import RayLauncher, import_ray, require_lasting_folder
from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings, make_job, merged_settings, nested
from raycrawl.records.decisions import RoundBegan
from raycrawl.schedule.recrawl.request_budget import RateBudget
from raycrawl.store.checkpoints.tally import Tally
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Folder, Run
from raycrawl.store.files.outages import signals_end_waiting
from raycrawl.store.query.findings import Findings, findings_of
from raycrawl.store.query.history import History, RoundCounts
from raycrawl.store.runs.examples import with_examples_read
from raycrawl.store.runs.input_checks import CheckedInput, check_input
from raycrawl.store.runs.setup import begin_run
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.store.tables.writer import DecisionWriter
from raycrawl.summaries import Ending, RecrawlSummary

# These limits belong to `raycrawl crawl`, and do not apply to a recrawl.
_CRAWLS_LIMITS = ("max_pages", "max_time", "max_bytes", "min_yield")
_FEWEST_NEW_URLS = 100
_MAX_BUDGET = 10**12


class RecrawlOptions(NamedTuple):
    """What kind of recrawl the user has asked for."""

    budget: int | None = None  # This is the recrawl budget: the number of page requests that the command may make.
    is_continuous: bool = False


@signals_end_waiting()
def run_recrawl(location: str, given: Settings, terms: RecrawlOptions, options: RunOptions) -> RecrawlSummary:
    """Recrawl the crawl at `location`. The settings in `given` replace those of its last run."""
    started = time.monotonic()
    checked, seconds = _checked(Folder(location), given, terms, options)
    commands = CommandLog(checked.folder)
    with ExitStack() as stack:
        launcher = stack.enter_context(RayLauncher(options.address))
        claim = stack.enter_context(FolderClaim(checked.folder, options.notify))
        run = _begin_round(checked, commands, terms, options)
        first_round, request_budget = run.round, RateBudget(checked.job.recrawl.rate, checked.job.recrawl.discovery)
        import_ray(options.address)
        # This is imported before the cluster is joined, for the reason that `Runner` gives.
        from raycrawl.cluster.batch.revisiter import ContinuousRevisiter, OneRoundRevisiter

        runner = Runner(stack, launcher, options, claim, commands)
        tasks = runner.batch_tasks
        while True:
            if terms.is_continuous:
                length = min(checked.job.recrawl.round_time, seconds - runner.seconds)
                ending = runner.drive(run, length, ContinuousRevisiter(run, tasks, request_budget))
            else:
                most_new = _most_new_urls(checked.job, lambda: runner.tally().totals.pages)
                run = run._replace(limits_new_urls=terms.budget is not None or most_new < math.inf)
                ending = runner.drive(run, seconds, OneRoundRevisiter(run, tasks, most_new))
            runner.finish_output(run)
            if not (terms.is_continuous and ending in ("max_time", "finished") and runner.seconds < seconds):
                break
            left = terms.budget and terms.budget - runner.read_whole(_round_counts, run, run.round).requests
            if runner.is_interrupted() or (left is not None and left <= 0):
                ending = "interrupted" if runner.is_interrupted() else "budget"
                break
            run = _begin_round(checked, commands, terms := terms._replace(budget=left), options)
        claim.release()
        tally, counts = runner.tally(), runner.read_whole(_round_counts, run, first_round)
        findings = runner.read_whole(findings_of, run, tally.totals)
    return _summary(run, ending, counts, tally, findings, time.monotonic() - started)


def _checked(folder: Folder, given: Settings, terms: RecrawlOptions, options: RunOptions) -> tuple[CheckedInput, float]:
    """Check the input. Return the result, and the seconds that this command may take, which are not stored."""
    budget = terms.budget
    if budget is not None and not (type(budget) is int and 1 <= budget <= _MAX_BUDGET):
        raise BadInput(f"the budget is a number of requests, from 1 to {_MAX_BUDGET:,}, not {budget!r}")
    stored = folder.require_crawl().get("job", {})
    settings = merged_settings(stored, given)
    job, before = make_job(settings | {"out": folder.name}), make_job(nested(stored)).limits
    if any(getattr(job.limits, key) != getattr(before, key) for key in _CRAWLS_LIMITS if key != "max_time"):
        options.notify("that limit is for `raycrawl crawl`, and is kept for it; a recrawl takes --budget")
    seconds = job.limits.max_time if "max_time" in nested(given).get("limits", {}) else None
    job = job.model_copy(update={"limits": job.limits.model_copy(update={"max_time": before.max_time})})
    checked = check_input(job, options.notify)
    require_lasting_folder(checked.folder)
    return checked, seconds or math.inf


def _begin_round(checked: CheckedInput, commands: CommandLog, terms: RecrawlOptions, options: RunOptions) -> Run:
    """Begin or resume a round, and return its run. In the run's job, `limits.max_pages` holds the recrawl budget."""
    run, mode = begin_run(checked, commands.overrides), "continuous" if terms.is_continuous else "once"
    number, is_resumed = History(run.folder).next_round(mode, terms.budget)
    if is_resumed:
        options.notify(f"round {number} was cut short, and goes on where it stood")
    decisions = DecisionWriter(run.folder, run.number, "round")
    decisions.record([RoundBegan(mode, number, terms.budget)])
    decisions.flush()
    limits = run.job.limits.model_copy(update=dict.fromkeys(_CRAWLS_LIMITS) | {"max_pages": terms.budget})
    job = with_examples_read(run.job.model_copy(update={"limits": limits}), run.folder, options.notify)
    return run._replace(job=job, round=number, limits_new_urls=True)


def _most_new_urls(job: Job, count_pages: Callable[[], int]) -> float:
    """Return how many new URLs a round with no recrawl budget may fetch.

    A crawl that needed a limit must not grow without one, so its new URLs get only their share of the requests.
    """
    share = job.recrawl.discovery
    if not (share and job.limits.may_cut_short):
        return math.inf if share else 0
    pages = count_pages()
    return max(pages * share / (1 - share), (job.limits.max_pages or 0) - pages, _FEWEST_NEW_URLS)


def _round_counts(run: Run, first_round: int) -> RoundCounts:
    """Each count is summed over the rounds from that one on."""
    rounds = History(run.folder, is_fixed=True).round_counts(first_round)
    return RoundCounts(*map(sum, zip(*rounds, strict=True)))._replace(round=run.round)


def _summary(
    run: Run, ending: Ending, counts: RoundCounts, tally: Tally, findings: Findings, seconds: float
) -> RecrawlSummary:
    return RecrawlSummary(
        out=run.folder.name,
        ended="hosts_set_aside" if ending == "finished" and tally.hosts_set_aside else ending,
        seconds=round(seconds, 1),
        **counts._asdict(),
        pages=tally.totals.pages,
        waiting=tally.totals.waiting,
        hosts_set_aside=tally.hosts_set_aside,
        problems=tally.causes + findings.page_problems,
        plugin_errors=findings.plugin_errors,
        left_out=tally.left_out,
        rendered=findings.rendered,
        render_errors=findings.render_errors,
        **findings.extraction._asdict(),
    )
