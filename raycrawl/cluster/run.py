"""One run of a crawl, from a job to a summary."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from raycrawl.cluster.session import import_ray, ray_session, require_lasting_folder
from raycrawl.errors import CrawlError
from raycrawl.job import Job
from raycrawl.records import Decision, Ending, Progress, Summary
from raycrawl.store.claim import FolderClaim
from raycrawl.store.duplicates import record_near_duplicates
from raycrawl.store.examples import ExampleReader, with_examples_read
from raycrawl.store.folder import Run
from raycrawl.store.journal import Journal, Totals
from raycrawl.store.merge import merge_small_files
from raycrawl.store.orders import OrderBook
from raycrawl.store.setup import begin_run, check_input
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
    plan = check_input(job, notify)
    require_lasting_folder(plan.folder)
    orders = OrderBook(plan.folder)  # before the claim, so that any stop given once we are seen to run is new
    with ExitStack() as stack:
        claim = stack.enter_context(FolderClaim(plan.folder, notify))
        run = begin_run(plan, orders.steering, retry_failed=retry_failed)
        pages_before, seconds_before = 0, 0.0
        if run.number > 1:
            journal = Journal(run.folder)
            pages_before, seconds_before = journal.totals().pages, journal.seconds_spent()
        import_ray(address)
        # Before joining: nodes that share a machine each unpack a job's code anew, over the copy that we run from.
        from raycrawl.cluster.driver import Driver, Onlooker

        home = stack.enter_context(ray_session(address, dashboard=dashboard, notify=notify))
        interrupted = stack.enter_context(_interruptions())
        onlooker = Onlooker(notify, on_progress, interrupted.is_set)
        seconds_left = (job.limits.max_time or math.inf) - seconds_before

        def drive(run: Run) -> tuple[Ending, Totals | None]:
            nonlocal seconds_left
            audit, driver = _Audit(run), Driver(run, claim, orders, home, onlooker)
            ending = driver.crawl(seconds_left, audit.is_complete)
            seconds_left -= driver.seconds
            _record_end(run, ending, driver.seconds)
            return ending, audit.totals

        for for_contrast in (False, True) if job.focus.examples else ():
            if scouting := ExampleReader(run.folder).scouting(run, for_contrast=for_contrast):
                ending, totals = drive(scouting)
                if ending not in ("finished", "max_pages"):
                    break
                run = begin_run(plan, orders.steering)
        else:
            ending, totals = drive(run._replace(job=with_examples_read(run.job, run.folder, notify)))
        _tidy(run, lambda: interrupted.is_set() or not claim.is_held())
        claim.release()  # before Ray is left, since `ray job stop` allows three seconds in all
    return _summarise(run, totals, ending, pages_before, time.monotonic() - started)


class _Audit:
    """Checks the shards' word that the crawl is over against the output."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.totals: Totals | None = None

    def is_complete(self, ending: Ending) -> bool:
        before, self.totals = self.totals, None
        if self._run.only or ending not in ("finished", "max_pages"):
            return True
        journal = Journal(self._run.folder)
        self.totals = journal.totals()
        if self.totals.is_all_done or self.totals.pages >= (self._run.job.limits.max_pages or math.inf):
            return True
        stranded = journal.stranded()
        if stranded and self.totals == before:
            raise CrawlError(f"{stranded} URLs are waiting, and no shard takes them up; the same command tries again")
        return not stranded


def _record_end(run: Run, ending: Ending, seconds: float) -> None:
    decisions = DecisionWriter(run.folder, run.number, "end")
    decisions.record([Decision("run", None, ending, seconds=seconds)])
    decisions.flush()


def _tidy(run: Run, should_stop: Callable[[], bool]) -> None:
    """What is left undone here is done at the end of the next run."""
    if not should_stop():
        record_near_duplicates(run, should_stop)
    merge_small_files(run.folder, should_stop)


def _summarise(run: Run, totals: Totals | None, ending: Ending, pages_before: int, seconds: float) -> Summary:
    journal = Journal(run.folder)
    totals, set_aside = totals or journal.totals(), journal.set_aside()
    problems = [f"{url}: {cause}" for url, _, cause in set_aside[:_MAX_PROBLEMS]]
    if not totals.pages:
        problems += journal.seed_problems(_MAX_PROBLEMS)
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
