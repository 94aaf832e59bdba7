"""The cluster's nodes: which are alive, whether they can run the job, and what Ray's errors about them mean."""

import os
import socket
import time
from collections.abc import Callable, Container
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raycrawl.engine.placement import NodeChoice
from raycrawl.errors import BadInput, CrawlError
from raycrawl.processing.extraction.extractor import check_extraction
from raycrawl.store.files.folder import Run
from raycrawl.version import hashing_libraries

_SURVEY_GAP = 2.0
# A node may be installing the job's packages, so it gets this long. If it takes longer, its tasks check for themselves.
_CHECK_TIMEOUT = 120.0
_CHECK_TRIES = 4  # A network file system may be slow to show a new file.


class Nodes:
    """The driver's view of the cluster. It asks Ray for the list of nodes at most every few seconds.

    A node is *in use* if it is alive, is not being drained, and has not been given back (engine/placement.py).
    """

    def __init__(self) -> None:
        self._cpus: dict[str, int] = {}
        self._choice = NodeChoice()
        self._survey_at = 0.0

    def cpus(self) -> dict[str, int]:
        """Return the number of CPUs of each node in use, by the node's id. If none has any, return all the nodes."""
        available, given_back = self._available(), self._choice.given_back
        in_use = {node: cpus for node, cpus in available.items() if cpus and node not in given_back}
        return in_use or {node: cpus for node, cpus in available.items() if cpus} or available

    def workers(self) -> list[str]:
        return list(self.cpus())

    def choose(self, cpus_wanted: int, worth_keeping: Container[str], *, may_give_back: bool) -> None:
        """Give back the nodes that the crawl does not need, and use again those that it does."""
        here = ray.get_runtime_context().get_node_id()
        available = self._available()
        best_first = sorted(
            filter(available.get, available), key=lambda node: (node not in worth_keeping, node != here)
        )
        cpus = {node: available[node] for node in best_first}
        self._choice.update(cpus, cpus_wanted, time.monotonic(), may_give_back=may_give_back)

    def _available(self) -> dict[str, int]:
        """Return the CPUs of each node that is alive and not being drained, in the order of their first sighting."""
        if time.monotonic() >= self._survey_at:
            draining = ray._private.state.state.get_draining_nodes()
            alive = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
            usable = [node for node in alive if node["NodeID"] not in draining] or alive
            cpus = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in usable}
            self._cpus = {node: cpus[node] for node in (*self._cpus, *cpus) if node in cpus}
            self._survey_at = time.monotonic() + _SURVEY_GAP
        return self._cpus

    def forget(self) -> None:
        """Make the next call ask Ray again, because a node may just have died."""
        self._survey_at = 0.0

    def check_files(self, run: Run, should_stop: Callable[[], bool]) -> None:
        """Raise if another node does not see the output folder, or cannot run the job's extraction."""
        check = ray.remote(num_cpus=0, max_retries=0)(_check_node)
        here = ray.get_runtime_context().get_node_id()
        pending = [check.options(scheduling_strategy=on(node)).remote(run) for node in self.workers() if node != here]
        deadline = time.monotonic() + _CHECK_TIMEOUT
        while pending and time.monotonic() < deadline and not should_stop():
            done, pending = ray.wait(pending, timeout=0.2)
            for call in done:
                try:
                    result_or_loss(call)  # A node that has died says nothing about the folder, so that is no error.
                except RayTaskError:
                    if not run.folder.outages.is_waiting:  # In an outage, the node's tasks check for themselves.
                        raise


def result_or_loss(call: Any) -> Any:
    """Return a Ray call's result, or the error that says that its process is gone. Raise what the call raised."""
    try:
        return ray.get(call)
    except RayTaskError:
        raise
    except RayError as error:
        return error


def explained(error: Exception) -> CrawlError:
    """Turn an error from Ray into one that tells the user what to do."""
    cause = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, CrawlError):
        return cause
    last_line = str(error).strip().splitlines()[-1]
    if isinstance(cause, ImportError):
        return CrawlError(f"a node lacks a package ({last_line}); install raycrawl's dependencies on every node")
    return CrawlError(f"a Ray process failed ({last_line}); the same command goes on")


def on(node: str) -> NodeAffinitySchedulingStrategy:
    """Place a task or an actor on this node. Ray would ignore a soft preference of an actor that asks for no CPU."""
    return NodeAffinitySchedulingStrategy(node, soft=False)


def _check_node(run: Run) -> None:
    run.folder.outages.stop_waiting()
    require_shared_files(run)
    try:
        check_extraction(run.job)
    except BadInput as error:
        raise BadInput(f"on the node {socket.gethostname()}, {error}; every node needs the job's code") from None


def require_shared_files(run: Run) -> None:
    """Raise unless this node sees the folder that the driver sees, and divides the hosts as the driver does."""
    node, ca_file = socket.gethostname(), run.job.fetch.ca_file
    if run.libraries and run.libraries != hashing_libraries():
        raise BadInput(f"the node {node} has {hashing_libraries()}, and the driver {run.libraries}: install the same")
    if ca_file and not os.access(ca_file, os.R_OK):
        raise BadInput(f"the node {node} cannot read fetch.ca_file {ca_file}: put it at that path on every node")
    for _ in range(_CHECK_TRIES):
        try:
            if (run.folder.manifest() or {}).get("token") == run.token:
                return
        except BadInput:
            pass
        except CrawlError as error:
            raise CrawlError(f"the node {node} {error}") from None
        time.sleep(0.5)
    raise BadInput(f"the node {node} does not share {run.folder.name}: give s3://, or a folder that every node mounts")
