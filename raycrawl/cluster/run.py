"""One run of a crawl, from a job to a summary."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from raycrawl.cluster.session import ray_session
from raycrawl.errors import CrawlError
from raycrawl.job import Job
from raycrawl.records import Decision, Ending, Progress, Summary
from raycrawl.store.folder import Run
from raycrawl.store.journal import Journal
from raycrawl.store.setup import begin_run
from raycrawl.store.writer import DecisionWriter

_MAX_PROBLEMS = 5


def run_crawl(
    job: Job,
    *,
    address: str | None = None,
    dashboard: bool = False,
    retry_failed: bool = False,
    notify: Callable[[str], None],
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Summary:
    started = time.monotonic()
    run = begin_run(job, notify, retry_failed=retry_failed)
    journal = Journal(run.folder)
    pages_before = journal.totals().pages if run.number > 1 else 0
    seconds_left = (job.limits.max_time or math.inf) - journal.seconds_spent()
    with ray_session(address, dashboard=dashboard, notify=notify) as home, _interruptions() as interrupted:
        from raycrawl.cluster.driver import Driver  # not before the session has set up Ray's environment

        driver = Driver(run, home, on_progress, interrupted.is_set)
        ending = driver.crawl(journal, seconds_left)
        _record_end(run, ending, driver.seconds)
    return _summarise(run, journal, ending, pages_before, time.monotonic() - started)


def _record_end(run: Run, ending: Ending, seconds: float) -> None:
    decisions = DecisionWriter(run.folder, run.number, "end")
    decisions.record([Decision("run", None, ending, seconds=seconds)])
    decisions.flush()


def _summarise(run: Run, journal: Journal, ending: Ending, pages_before: int, seconds: float) -> Summary:
    totals, set_aside = journal.totals(), journal.set_aside()
    # The output has the last word on whether anything is left.
    if not totals.waiting:
        ending = "finished"
    elif ending == "finished":
        if stranded := journal.stranded():
            raise CrawlError(f"{stranded} URLs were lost with a process and are waiting; the same command resumes")
        ending = "hosts_set_aside"
    problems = [f"{url}: {cause}" for url, _, cause in set_aside[:_MAX_PROBLEMS]]
    if not totals.pages:
        problems += journal.seed_problems(_MAX_PROBLEMS)
    return Summary(
        out=run.folder.name,
        ended=ending,
        seconds=round(seconds, 1),
        pages=totals.pages,
        new_pages=totals.pages - pages_before,
        fetched=totals.fetched,
        failed=totals.failed,
        skipped=totals.skipped,
        waiting=totals.waiting,
        hosts_set_aside=len({host for _, host, _ in set_aside}),
        problems=problems,
    )


@contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM ask for a clean stop; a second Ctrl-C does not wait. Call `ray.init` first."""
    interrupted = threading.Event()

    def on_signal(number: int, _frame: object) -> None:
        if interrupted.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        interrupted.set()

    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
