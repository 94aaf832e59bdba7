"""Which of a cluster's nodes have a browser, so that the tasks on the others leave their shells to those."""

import time
from collections.abc import Collection
from typing import Any

import ray

from raycrawl.cluster.workers.nodes import on, result_or_loss
from raycrawl.config.job import Job
from raycrawl.processing.browser.launch import find_browser

_PATIENCE = 10.0  # A node that has not answered after this many seconds holds up no task.


def _has_browser(job: Job) -> bool:
    return find_browser(job) is not None


class BrowserNodes:
    """The nodes' answers to whether they have a browser.

    Each node is asked once, and no method waits for an answer. A crawl on one node, or with no rendering, asks none.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._ask = ray.remote(num_cpus=0, max_retries=0)(_has_browser)
        self._asked: dict[str, tuple[Any, float]] = {}  # These are each node's call, and when it was made.
        self._answers: dict[str, bool] = {}

    def takes_shells(self, nodes: Collection[str]) -> dict[str, bool]:
        """Say for each of these live nodes whether a new task there should take pages that need rendering.

        If no node has a browser they all do, and store the shells as they are. A node is left out of the result while
        an answer that would decide it is awaited, and should get no task yet.
        """
        if len(nodes) < 2 or self._job.render_mode == "never":
            return dict.fromkeys(nodes, True)
        awaited = {node for node in nodes if self._is_awaited(node)}
        with_browser = self.with_browser.intersection(nodes)
        if not with_browser:
            return {} if awaited and not self._is_patience_over else dict.fromkeys(nodes, True)
        return {node: node in with_browser or node not in self._answers for node in nodes if node not in awaited}

    @property
    def with_browser(self) -> set[str]:
        return {node for node, has_browser in self._answers.items() if has_browser}

    @property
    def _is_patience_over(self) -> bool:
        """It counts from the first question, so that nodes which keep joining cannot hold up the others' new tasks."""
        return time.monotonic() > min(asked_at for _, asked_at in self._asked.values()) + _PATIENCE

    def _is_awaited(self, node: str) -> bool:
        if node in self._answers:
            return False
        if node not in self._asked:
            self._asked[node] = self._ask.options(scheduling_strategy=on(node)).remote(self._job), time.monotonic()
        call, asked_at = self._asked[node]
        done, _ = ray.wait([call], timeout=0)
        if done:
            self._answers[node] = result_or_loss(call) is True
        return not done and time.monotonic() < asked_at + _PATIENCE
