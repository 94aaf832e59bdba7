"""What a crawl and a recrawl share: a Ray session in which runs are driven, and the tidying after them."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from raycrawl.cluster.session import import_ray, ray_session
from raycrawl.config.job import Job
from raycrawl.errors import CrawlError
from raycrawl.records.decisions import RunEnded
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Run
from raycrawl.store.query.history import History
from raycrawl.store.query.journal import Journal, Totals
from raycrawl.store.runs.duplicates import record_near_duplicates
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.store.tables.merge import merge_small_files
from raycrawl.store.tables.writer import DecisionWriter
from raycrawl.summaries import Ending, Progress

if TYPE_CHECKING:
    from raycrawl.cluster.driver.revisiter import Revisiter

MAX_PROBLEMS = 5


class RunOptions(NamedTuple):
    """Where runs take place, and who is told of them."""

    notify: Callable[[str], None]
    on_progress: Callable[[Progress], None] = lambda progress: None
    address: str | None = None
    dashboard: bool = False


class Runner:
    def __init__(self, stack: ExitStack, options: RunOptions, claim: FolderClaim, orders: CommandLog) -> None:
        import_ray(options.address)
        # Before joining: nodes that share a machine each unpack a job's code anew, over the copy that we run from.
        from raycrawl.cluster.driver.driver import Callbacks, Driver

        self._driver, self._claim, self._orders = Driver, claim, orders
        self._home = stack.enter_context(
            ray_session(options.address, dashboard=options.dashboard, notify=options.notify)
        )
        self.is_interrupted = stack.enter_context(_interruptions()).is_set
        self._callbacks = Callbacks(options.notify, options.on_progress, self.is_interrupted)
        self.seconds = 0.0  # of all the runs

    def drive(self, run: Run, seconds: float, revisiter: "Revisiter | None" = None) -> tuple[Ending, Totals | None]:
        audit = _Audit(run)
        driver = self._driver(run, self._claim, self._orders, self._home, self._callbacks, revisiter)
        ending = driver.crawl(seconds, audit.is_complete)
        ending = "budget" if run.round and ending == "max_pages" else ending
        self.seconds += driver.seconds
        decisions = DecisionWriter(run.folder, run.number, "end")
        decisions.record([RunEnded(ending, driver.most_nodes, driver.seconds)])
        decisions.flush()
        return ending, audit.totals

    def tidy(self, run: Run) -> None:
        """What is left undone here is done at the end of the next run."""
        if not self._should_stop():
            record_near_duplicates(run, self._should_stop)
        if run.round and not self._should_stop():
            History(run.folder).record_edits(run, "end")
        merge_small_files(run.folder, self._should_stop)

    def _should_stop(self) -> bool:
        return self.is_interrupted() or not self._claim.is_held()


def problems_in(journal: Journal) -> tuple[int, list[str]]:
    """The number of hosts that the latest run set aside, and why for a few."""
    set_aside = journal.set_aside()
    return len({host for _, host, _ in set_aside}), [f"{url}: {cause}" for url, _, cause in set_aside[:MAX_PROBLEMS]]


def plugin_errors_in(journal: Journal, job: Job) -> tuple[int, list[str]]:
    """The URLs on which a plug-in failed, and the commonest causes."""
    return journal.plugin_errors(MAX_PROBLEMS) if job.extracts or job.import_paths else (0, [])


class _Audit:
    """Checks the shards' word that the crawl is over against the output."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.totals: Totals | None = None

    def is_complete(self, ending: Ending) -> bool:
        before, self.totals = self.totals, None
        if self._run.only or self._run.limits_new_urls or ending not in ("finished", "max_pages"):
            return True
        journal = Journal(self._run.folder)
        self.totals = journal.totals()
        if self.totals.is_all_done or self.totals.pages >= (self._run.job.limits.max_pages or math.inf):
            return True
        stranded = journal.stranded()
        if stranded and self.totals == before:
            raise CrawlError(f"{stranded} URLs are waiting, and no shard takes them up; the same command tries again")
        return not stranded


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
