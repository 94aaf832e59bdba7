"""Running work that reads the whole crawl as Ray tasks, so that it takes none of the driver's memory."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError

from raycrawl.cluster.batch.background import Cancellation
from raycrawl.cluster.workers.nodes import Nodes, explained, on
from raycrawl.cluster.workers.process import prepare_worker
from raycrawl.store.files.folder import TABLES, Folder
from raycrawl.store.query.pieces import WHOLE, Piece

T = TypeVar("T")

_MOST_TRIES = 5
_CANCEL_CHECK_GAP = 0.1
# A crawl gets a piece for each so many bytes of its tables. A smaller crawl is not worth the start of a process.
_BYTES_FOR_A_PIECE = 16 * 2**20


class _Work(NamedTuple):
    """One call that `map` has to make."""

    arguments: tuple[Any, ...]
    tries: int = 0  # This many earlier tries were lost with their process or node.


class BatchTasks:
    """Spreads pieces of work over the nodes that the crawl is using, with at most one for each CPU at a time.

    A piece is run again if its process or its node dies, so running it twice must do no harm.
    """

    def __init__(self, nodes: Nodes, home: str | None) -> None:
        """`home` is as in `DriverContext`."""
        self._nodes, self._home = nodes, home
        # The fetch tasks hold the CPUs, so these ask for none. Each ends its process, which gives its memory back.
        self._task: Any = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(_run)

    @property
    def at_once(self) -> int:
        """This many pieces can run at a time."""
        return max(sum(self._nodes.cpus().values()), 1)

    def map(
        self,
        function: Callable[..., T],
        arguments: Iterable[tuple[Any, ...]],
        cancellation: Cancellation,
        *,
        one_per_node: bool = False,
    ) -> Iterator[T]:
        """Call a function with each tuple of arguments, and yield the results as they come. Raise what it raises.

        `one_per_node` is for large queries, for which DuckDB takes all of a node's CPUs, and memory for each of them.
        """
        waiting = deque(map(_Work, arguments))
        running: dict[Any, tuple[_Work, str]] = {}
        try:
            while waiting or running:
                cancellation.check()
                while waiting and (node := self._free_node(running.values(), one_per_node=one_per_node)):
                    work = waiting.popleft()
                    placed = self._task.options(name=function.__name__, scheduling_strategy=on(node))
                    running[placed.remote(self._home, function, work.arguments)] = work, node
                done, _ = ray.wait(list(running), timeout=_CANCEL_CHECK_GAP)
                for call in done:
                    work, _ = running.pop(call)
                    try:
                        yield ray.get(call)
                    except RayError as error:
                        if isinstance(error, RayTaskError) or work.tries + 1 == _MOST_TRIES:
                            raise explained(error) from None
                        self._nodes.forget()
                        waiting.append(work._replace(tries=work.tries + 1))
        finally:
            for call in running:
                ray.cancel(call, force=True)

    def run(self, function: Callable[..., T], arguments: tuple[Any, ...], cancellation: Cancellation) -> T:
        """Call a function in one task."""
        (result,) = self.map(function, [arguments], cancellation)
        return result

    def map_pieces(
        self,
        folder: Folder,
        function: Callable[..., T],
        arguments: tuple[Any, ...],
        cancellation: Cancellation,
        *,
        most_pieces: int = sys.maxsize,
    ) -> Iterator[T]:
        """Call a function with each `Piece` of a crawl and then `arguments`. A small crawl is done in this process."""
        cancellation.check()
        if not (by_size := _pieces_by_size(folder)):
            return iter([function(WHOLE, *arguments)])
        total = max(min(by_size, most_pieces, self._most_pieces()), 1)
        return self.map(function, [(Piece(number, total), *arguments) for number in range(total)], cancellation)

    def run_whole(
        self, folder: Folder, function: Callable[..., T], arguments: tuple[Any, ...], cancellation: Cancellation
    ) -> T:
        """Call a function that reads a whole crawl in one task, or in this process if the crawl is small."""
        return self.run(function, arguments, cancellation) if _pieces_by_size(folder) else function(*arguments)

    def run_here(self, function: Callable[..., T], arguments: tuple[Any, ...], cancellation: Cancellation) -> T:
        """Call a function in one task on the driver's node. This is for files that the other nodes do not see."""
        placed = self._task.options(scheduling_strategy=on(ray.get_runtime_context().get_node_id()))
        call = placed.remote(self._home, function, arguments)
        try:
            cancellation.wait_for([call])
            result: T = ray.get(call)
        except RayError as error:
            raise explained(error) from None
        finally:
            ray.cancel(call, force=True)
        return result

    def _most_pieces(self) -> int:
        """Every piece scans the files, and DuckDB uses all of a node's CPUs for that. So a node gets only one."""
        return len(self._nodes.workers())

    def _free_node(self, running: Iterable[tuple[_Work, str]], *, one_per_node: bool) -> str | None:
        busy = Counter(node for _, node in running)
        free = [node for node, cpus in self._nodes.cpus().items() if busy[node] < (1 if one_per_node else cpus or 1)]
        return min(free, key=busy.__getitem__, default=None)


def _pieces_by_size(folder: Folder) -> int:
    """Return how many pieces the crawl's size calls for. That is 0 if the crawl is too small for a task."""
    return sum(size for table in TABLES for size in folder.files(table).values()) // _BYTES_FOR_A_PIECE


def _run(home: str | None, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    prepare_worker(home)
    return function(*arguments)
