"""What a crawl and a recrawl share: a Ray session in which runs are driven, and the work that follows them."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from raycrawl.cluster.session import RayLauncher, import_ray
from raycrawl.config.job import Job
from raycrawl.errors import CrawlError
from raycrawl.processing.body_limits import reads_documents
from raycrawl.processing.browser.launch import find_browser
from raycrawl.records.decisions import RunEnded
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Run
from raycrawl.store.query.summary import SummaryReader, Totals
from raycrawl.store.runs.long_list import LongList
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.store.tables.merge import merge_small_files
from raycrawl.store.tables.writer import DecisionWriter
from raycrawl.summaries import Ending, Progress

if TYPE_CHECKING:
    from raycrawl.cluster.driver.revisiter import Revisiter

MAX_PROBLEMS = 5  # A summary gives at most this many examples of each kind of problem.


class RunOptions(NamedTuple):
    """Which Ray the runs use, and how the user is told about them. With no `address`, a private Ray is started."""

    notify: Callable[[str], None]
    on_progress: Callable[[Progress], None] = lambda progress: None
    address: str | None = None
    dashboard: bool = False


class Runner:
    """It drives the runs of one command, one after another, in one Ray session.

    The session, and the handlers of Ctrl-C and SIGTERM, last until `stack` is closed.
    """

    def __init__(
        self, stack: ExitStack, launcher: RayLauncher, options: RunOptions, claim: FolderClaim, commands: CommandLog
    ) -> None:
        self._has_cluster_address = bool(launcher.address)
        import_ray(launcher.address)
        # The driver is imported before the cluster is joined. After that, each node that shares this machine unpacks
        # a Ray job's code again, over the copy that this process runs from.
        from raycrawl.cluster.driver.batch_tasks import BatchTasks
        from raycrawl.cluster.driver.comparisons import compare_bodies
        from raycrawl.cluster.driver.driver import Callbacks, Driver
        from raycrawl.cluster.workers.nodes import Nodes

        self._driver, self._claim, self._commands = Driver, claim, commands
        self._compare_bodies = compare_bodies
        self._home = stack.enter_context(launcher.session(dashboard=options.dashboard, notify=options.notify))
        self._nodes = Nodes()
        self.batch_tasks = BatchTasks(self._nodes, self._home)
        self.is_interrupted = stack.enter_context(_interruptions()).is_set
        self._callbacks = Callbacks(options.notify, options.on_progress, self.is_interrupted)
        self.long_list: LongList | None = None  # A run ends only when this is stored.
        self.seconds = 0.0  # This is the time that all the runs so far have spent crawling.

    def can_render(self, job: Job) -> bool:
        """The other nodes of a cluster may have a browser although this one has none."""
        import ray

        is_on_cluster = self._has_cluster_address or len(ray.nodes()) > 1  # type: ignore[no-untyped-call]
        return job.render_mode != "never" and (is_on_cluster or find_browser(job) is not None)

    def drive(self, run: Run, seconds: float, revisiter: "Revisiter | None" = None) -> tuple[Ending, Totals | None]:
        """Crawl for at most `seconds`, and record the ending. The totals are returned if the audit has read them."""
        audit = _Audit(run, self._await_long_list)
        driver = self._driver(
            run,
            seconds,
            self._claim,
            self._commands,
            self._home,
            self._nodes,
            self.batch_tasks,
            self._callbacks,
            revisiter,
            self.long_list,
        )
        ending = driver.crawl(audit.is_complete)
        ending = "budget" if run.round and ending == "max_pages" else ending
        self.seconds += driver.seconds
        decisions = DecisionWriter(run.folder, run.number, "end")
        decisions.record([RunEnded(ending, driver.most_nodes, driver.seconds)])
        decisions.flush()
        return ending, audit.totals

    def finish_output(self, run: Run) -> None:
        """Record near-duplicates and edits, and merge small files. What an interruption leaves, the next run does."""
        self._compare_bodies(run, self.batch_tasks, self._should_stop)
        merge_small_files(run.folder, self._should_stop)

    def _await_long_list(self) -> None:
        if self.long_list:
            if not self.long_list.stored.done():
                self._callbacks.notify("fetching has stopped; storing the rest of the list")
            self.long_list.stored.result()

    def _should_stop(self) -> bool:
        return not self._claim.wait_until_held(self.is_interrupted)


def problems_in(reader: SummaryReader) -> tuple[int, list[str]]:
    """Return the number of hosts that the latest run set aside, and the causes for a few of them."""
    set_aside = reader.set_aside()
    return len({host for _, host, _ in set_aside}), [f"{url}: {cause}" for url, _, cause in set_aside[:MAX_PROBLEMS]]


def plugin_errors_in(reader: SummaryReader, job: Job) -> tuple[int, list[str]]:
    """Return the number of URLs on which a plug-in failed, and the commonest causes."""
    may_have_errors = job.extracts or job.import_paths or reads_documents(job)
    return reader.plugin_errors(MAX_PROBLEMS) if may_have_errors else (0, [])


class _Audit:
    """It checks a run's ending against the output, since a task that dies can take links with it."""

    def __init__(self, run: Run, await_seeds: Callable[[], None]) -> None:
        self._run, self._await_seeds = run, await_seeds
        self.totals: Totals | None = None

    def is_complete(self, ending: Ending) -> bool:
        """Return False if the output shows work that the shards have missed. Raise if a rebuild did not find it."""
        self._await_seeds()
        before, self.totals = self.totals, None
        if self._run.only or self._run.limits_new_urls or ending not in ("finished", "max_pages"):
            return True
        reader = SummaryReader(self._run.folder)
        totals = self.totals = reader.totals()
        if totals.is_all_done:
            return True
        if totals.pages < (self._run.job.limits.max_pages or math.inf):
            missed = reader.stranded()
        else:
            # Pages may be left waiting now, but background requests may not, unless their origin was set aside.
            missed = totals.background_waiting if self._run.job.has_background_requests else 0
            if missed and totals == before and reader.set_aside():
                return True
        if missed and totals == before:
            raise CrawlError(f"{missed} URLs are waiting, and no shard takes them up; the same command tries again")
        return not missed


@contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """Set an event on Ctrl-C or SIGTERM, so that the run can stop cleanly. A second Ctrl-C raises at once.

    Enter this after `ray.init`, which replaces the handler of SIGTERM.
    """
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
