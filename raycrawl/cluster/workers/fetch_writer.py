"""A fetch task's part of the `fetches` table."""

from raycrawl.processing.page_queue import size_in_memory
from raycrawl.records.fetches import Fetch
from raycrawl.store.files.folder import Run
from raycrawl.store.tables.columns import ColumnRegistry
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import Writer


class FetchWriter(Writer):
    """Writes a row for each fetch of one task, and registers the columns that extracted fields add."""

    def __init__(self, run: Run, task: int) -> None:
        super().__init__(run.folder, f"fetches/{run.number:05}/{task:06}", FETCHES)
        self._run, self._task = run, task
        self._columns = ColumnRegistry(run.folder)
        self._fetches_written = 0

    def add_fetch(self, fetch: Fetch, final: bool) -> None:
        run = self._run
        self._fetches_written += 1
        fetch_id = f"{run.number}-{self._task}-{self._fetches_written}"
        if fetch.extracted.columns:
            self._columns.announce(fetch.extracted.columns)
        row = fetch_row(fetch, fetch_id, run.number, final=final, keep_body=run.job.store.body, round=run.round)
        self.add(row, size_in_memory(fetch))
