"""A fetch task's part of the `fetches` table."""

import asyncio
import math
from functools import partial
from time import monotonic

from raycrawl.processing.processing_queue import size_in_memory
from raycrawl.records.decisions import Decision
from raycrawl.records.fetches import Fetch
from raycrawl.store.files.folder import Run
from raycrawl.store.tables.columns import ColumnRegistry
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import DecisionWriter, Writer
from raycrawl.web.http.payloads import has_payload, is_form

# A kill should seldom repeat a request with a body, so its row waits no longer than this for its file to be finished.
_PAYLOAD_SECONDS = 0.5
_POLL_GAP = 0.005


class FetchWriter(Writer):
    """Writes a row for each fetch of one task, and registers the columns that extracted fields add.

    Only `flush` blocks, so the task's event loop goes on while the storage is slow or failing.
    """

    def __init__(self, run: Run, task: int) -> None:
        super().__init__(run.folder, f"fetches/{run.number:05}/{task:06}", FETCHES, waits_for_room=False)
        self._run, self._task = run, task
        self._columns = ColumnRegistry(run.folder)
        self._fetches_written = 0
        self._decisions = DecisionWriter(run.folder, run.number, f"task{task}", waits_for_room=False)
        self.commit_by = math.inf  # The caller has to commit by this time on the monotonic clock.

    @property
    def is_full(self) -> bool:
        return super().is_full or self._decisions.is_full

    def add_fetch(self, fetch: Fetch, final: bool) -> None:
        run = self._run
        self._fetches_written += 1
        fetch_id = f"{run.number}-{self._task}-{self._fetches_written}"
        if fetch.extracted.columns:
            self.before_next_row(partial(self._columns.announce, fetch.extracted.columns))
        row = fetch_row(fetch, fetch_id, run.number, final=final, keep_body=run.job.store.body, round=run.round)
        self.add(row, size_in_memory(fetch))
        if is_form(fetch.request.url):  # Its answer cannot be had a second time.
            self.commit()
        elif has_payload(fetch.request.url):
            self.commit_by = min(self.commit_by, monotonic() + _PAYLOAD_SECONDS)

    def commit(self) -> None:
        self.commit_by = math.inf
        super().commit()

    def flush(self) -> None:
        super().flush()
        self._decisions.flush()

    def store_decision(self, decision: Decision, unix_time: float) -> None:
        """Begin to write a decision, in a file of its own."""
        self._decisions.record([decision], unix_time)
        self._decisions.commit()

    async def wait_until_written(self, seconds: float) -> bool:
        """Return whether the rows and decisions that are committed so far are in the folder after at most this long."""
        jobs = {*self.backlog(), *self._decisions.backlog()}
        deadline = monotonic() + seconds
        while jobs and monotonic() < deadline:
            await asyncio.sleep(_POLL_GAP)
            jobs &= {*self.backlog(), *self._decisions.backlog()}
        return not jobs
