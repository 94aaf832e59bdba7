"""What a crawl and a recrawl share: a Ray session in which runs are driven, and the work that follows them."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from raycrawl.cluster.audit import Audit
from raycrawl.cluster.session import RayLauncher, import_ray
from raycrawl.config.job import Job
from raycrawl.processing.browser.launch import find_browser
from raycrawl.records.decisions import RunEnded
from raycrawl.store.checkpoints.tally import Tally
from raycrawl.store.files.claim import FolderClaim
from raycrawl.store.files.folder import Run
from raycrawl.store.runs.long_list import LongList
from raycrawl.store.tables.command_log import CommandLog
from raycrawl.store.tables.writer import DecisionWriter
from raycrawl.summaries import Ending, Progress

if TYPE_CHECKING:
    from raycrawl.cluster.batch.revisiter import Revisiter

T = TypeVar("T")


class RunOptions(NamedTuple):
    """Which Ray the runs use, and how the user is told about them. With no `address`, a private Ray is started."""

    notify: Callable[[str], None]
    on_progress: Callable[[Progress], None] = lambda progress: None
    address: str | None = None
    dashboard: bool = False


class Runner:
    """Drives the runs of one command, one after another, in one Ray session.

    The session, and the handlers of Ctrl-C and SIGTERM, last until `stack` is closed.
    """

    def __init__(
        self, stack: ExitStack, launcher: RayLauncher, options: RunOptions, claim: FolderClaim, commands: CommandLog
    ) -> None:
        self._has_cluster_address = bool(launcher.address)
        import_ray(launcher.address)
        # The driver is imported before the cluster is joined. After that, each node that shares this machine unpacks
        # a Ray job's code again, over the copy that this process runs from.
        from raycrawl.cluster.batch.background import Cancellation
        from raycrawl.cluster.batch.batch_tasks import BatchTasks
        from raycrawl.cluster.batch.checkpointer import Checkpointer
        from raycrawl.cluster.batch.comparisons import compare_bodies
        from raycrawl.cluster.driver.context import DriverContext
        from raycrawl.cluster.driver.driver import Driver
        from raycrawl.cluster.workers.nodes import Nodes

        self._new_driver, self._new_cancellation, self._compare_bodies = Driver, Cancellation, compare_bodies
        self._claim, self._folder = claim, claim.folder
        home = stack.enter_context(launcher.session(dashboard=options.dashboard, notify=options.notify))
        self.is_interrupted = stack.enter_context(_interruptions()).is_set
        self._notify, nodes = options.notify, Nodes()
        self.batch_tasks = BatchTasks(nodes, home)
        self._checkpointer = Checkpointer(self._folder, self.batch_tasks, options.notify)
        self._context = DriverContext(
            claim,
            commands,
            home,
            nodes,
            self.batch_tasks,
            self._checkpointer,
            options.notify,
            options.on_progress,
            self.is_interrupted,
        )
        self._first_run = 0
        self._audit: Audit | None = None
        self.long_list: LongList | None = None  # A run ends only when this is stored.
        self.seconds = 0.0  # This is the time that all the runs so far have spent crawling.

    def can_render(self, job: Job) -> bool:
        """The other nodes of a cluster may have a browser although this one has none."""
        import ray

        is_on_cluster = self._has_cluster_address or len(ray.nodes()) > 1  # type: ignore[no-untyped-call]
        return job.render_mode != "never" and (is_on_cluster or find_browser(job) is not None)

    def read_whole(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that reads the whole crawl: in a task, unless the crawl is small."""
        return self.batch_tasks.run_whole(self._folder, function, arguments, self._new_cancellation())

    def drive(self, run: Run, seconds: float, revisiter: "Revisiter | None" = None) -> Ending:
        """Crawl for at most `seconds`, and record the ending."""
        self._first_run = self._first_run or run.number
        audit = self._audit = Audit(run, self._catch_up_and_tally)

        def is_complete(ending: Ending) -> bool:
            self._await_long_list()
            return audit.is_complete(ending)

        driver = self._new_driver(run, seconds, self._context, revisiter, self.long_list)
        ending = driver.crawl(is_complete)
        ending = "budget" if run.round and ending == "max_pages" else ending
        self.seconds += driver.seconds
        decisions = DecisionWriter(run.folder, run.number, "end")
        decisions.record([RunEnded(ending, driver.most_nodes, driver.seconds)])
        decisions.flush()
        return ending

    def finish_output(self, run: Run) -> None:
        """Record near-duplicates and edits, and merge small files. What an interruption leaves, the next run does."""
        self._compare_bodies(run, self.batch_tasks, self._should_stop)
        with suppress(CancelledError):
            self._checkpointer.finish(self._new_cancellation(self._should_stop))

    def tally(self) -> Tally:
        """Count the crawl's URLs as they stand after the last run."""
        return (self._audit and self._audit.tally) or self._checkpointer.tally(self._first_run)

    def _catch_up_and_tally(self) -> Tally:
        with suppress(CancelledError):
            self._checkpointer.catch_up(self._new_cancellation(self._should_stop))
        return self._checkpointer.tally(self._first_run)

    def _await_long_list(self) -> None:
        if self.long_list:
            if not self.long_list.stored.done():
                self._notify("fetching has stopped; storing the rest of the list")
            self.long_list.stored.result()

    def _should_stop(self) -> bool:
        return not self._claim.wait_until_held(self.is_interrupted)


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
