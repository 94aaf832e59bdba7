"""The classes through which raycrawl runs its own SQL, over a crawl's folder or over other data."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.resources.abc import Traversable
from typing import Any

import duckdb

from raycrawl.errors import CrawlError
from raycrawl.store.files.folder import LACKS_SEEDS, SEEDS, Folder
from raycrawl.store.query.table_views import view_fixed_files, view_given_files, view_own_files
from raycrawl.store.query.views import cause_of, connect

Record = dict[str, Any]  # This is a row, with its values by column name.

_BATCH = 20_000
_LEAST_MEMORY_PER_THREAD = 4 * 10**8
_MEMORY_PER_CPU = 5 * 10**8
_MEMORY_FOR_A_LIST, _MEMORY_PER_SEED = 35 * 10**7, 35
_LARGE_LIST_BYTES = 10**6


class OutOfMemory(CrawlError):
    """A query needed more memory than its connection's limit."""


class Queries:
    """A DuckDB connection that runs one query at a time. A new query ends the results of the one before it.

    A query that fails raises a `CrawlError` that names `subject`, such as "the crawl in out/".
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, subject: str) -> None:
        self._sql, self._subject = connection, subject

    def interrupt(self) -> None:
        """From another thread, make the query that is running raise."""
        self._sql.interrupt()

    def limit_memory(self, memory: int) -> None:
        threads = max(1, min(os.cpu_count() or 1, memory // _LEAST_MEMORY_PER_THREAD))
        self.run(f"set memory_limit = '{memory}B'; set threads = {threads}; set preserve_insertion_order = false")

    def run(self, statements: str, *parameters: Any) -> None:
        self._rows(statements, *parameters)

    def define(self, script: Traversable) -> None:
        self.run(script.read_text())

    def take(self, table: str, rows: Any) -> None:
        """Make a table from an Arrow table or stream."""
        self._sql.register("_taken", rows)
        self.run(f"create table {table} as from _taken")
        self._sql.unregister("_taken")

    def stream(self, query: str) -> Any:
        """Return the result as a stream of Arrow batches."""
        with self._explained():
            return self._sql.sql(query).to_arrow_reader()

    def arrow_batches(self, query: str, rows: int) -> Iterator[Any]:
        """Yield the result as Arrow batches of at most this many rows."""
        with self._explained():
            yield from self._sql.sql(query).to_arrow_reader(rows)

    def records(self, query: str, *parameters: Any) -> list[Record]:
        return [record for records in self.record_batches(query, *parameters) for record in records]

    def record_batches(self, query: str, *parameters: Any, batch: int = _BATCH) -> Iterator[list[Record]]:
        for rows in self.batches(query, *parameters, batch=batch):
            names = [name for name, *_ in self._sql.description]
            yield [dict(zip(names, row, strict=True)) for row in rows]

    def record(self, query: str) -> Record:
        return self.records(query)[0]

    def counts(self, query: str, *parameters: Any) -> dict[Any, int]:
        """Return a result of two columns as a mapping from the first to the second."""
        return dict(self._rows(query, *parameters))

    def value(self, query: str, *parameters: Any) -> Any:
        """Return the first value of the first row."""
        return self._rows(query, *parameters)[0][0]

    def batches(self, query: str, *parameters: Any, batch: int = _BATCH, **named: Any) -> Iterator[list[Any]]:
        with self._explained():
            self._sql.execute(query, named or parameters)
            while rows := self._sql.fetchmany(batch):
                yield rows

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        return [row for rows in self.batches(query, *parameters) for row in rows]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            kind = OutOfMemory if isinstance(error, duckdb.OutOfMemoryException) else CrawlError
            raise kind(f"cannot read {self._subject}: {cause_of(error)}") from None


class Reader(Queries):
    """Queries over a crawl's views. They see the files that were there when the reader was made.

    With `is_fixed` the reader pins those files, so that a merge cannot take them away. Only the run that holds the
    folder's claim may do without that, and only while it is not merging. With `files`, the reader sees just those.
    """

    def __init__(self, folder: Folder, *, is_fixed: bool = False, files: Mapping[str, int] | None = None) -> None:
        manifest = folder.require_crawl()
        view_tables = view_fixed_files if is_fixed else view_own_files
        connection = connect(folder, partial(view_given_files, files) if files else view_tables, is_for_user=False)
        super().__init__(connection, f"the crawl in {folder.name}")
        self.folder = folder
        self._run = manifest.get("runs")
        self.settings = manifest.get("job", {})
        self.lacks_seeds = LACKS_SEEDS in manifest

    def keep(self, *views: str) -> None:
        """Replace each view by a table. Other views are bound when they are read, so they then use the table too."""
        for view in views:
            self.run(f"create table _kept{view} as from {view}; create or replace view {view} as from _kept{view}")


class BoundedReader(Reader):
    """A reader that works beside a running crawl. It limits its memory, so that the crawl has the rest."""

    def __init__(self, folder: Folder, *, is_fixed: bool = False, files: Mapping[str, int] | None = None) -> None:
        super().__init__(folder, is_fixed=is_fixed, files=files)
        memory = _MEMORY_PER_CPU * max(os.cpu_count() or 1, 2)
        if sum(folder.files(SEEDS).values()) > _LARGE_LIST_BYTES:
            seeds = self.value("select count(*) from _seed_added")
            # Only links need much memory. DuckDB would fill it all the same, with seeds that it can well spill.
            if self.value("select not _judges_links() or 100 * count(*) < ? from _fetches", seeds):
                memory = min(memory, max(_MEMORY_FOR_A_LIST, _MEMORY_PER_SEED * seeds))
        self.limit_memory(memory)

    def batches(self, query: str, *parameters: Any, **options: Any) -> Iterator[list[Any]]:
        """Lift the limit if a query runs out of memory. Not every query can spill to disk, and a crawl must resume."""
        batches = super().batches(query, *parameters, **options)
        try:
            first = next(batches, None)
        except OutOfMemory:
            self._sql.execute("reset memory_limit")
            batches = super().batches(query, *parameters, **options)
            first = next(batches, None)
        if first is not None:
            yield first
            yield from batches
