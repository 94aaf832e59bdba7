"""Queries of our own, over a crawl's folder or anything else."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from typing import Any

import duckdb

from raycrawl.errors import CrawlError
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.table_views import view_fixed_files, view_own_files
from raycrawl.store.query.views import connect

Record = dict[str, Any]

_LEAST_MEMORY_PER_THREAD = 4 * 10**8


class OutOfMemory(CrawlError):
    pass


class Queries:
    """It runs one query at a time. Errors name its `subject`."""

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
        self._rows(script.read_text())

    def take(self, table: str, rows: Any) -> None:
        """Copy in an Arrow table or stream."""
        self._sql.register("_taken", rows)
        self._rows(f"create table {table} as from _taken")
        self._sql.unregister("_taken")

    def stream(self, query: str) -> Any:
        with self._explained():
            return self._sql.sql(query).to_arrow_reader()

    def records(self, query: str, *parameters: Any) -> list[Record]:
        rows = self._rows(query, *parameters)
        names = [column[0] for column in self._sql.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def record(self, query: str) -> Record:
        return self.records(query)[0]

    def counts(self, query: str, *parameters: Any) -> dict[Any, int]:
        return dict(self._rows(query, *parameters))

    def value(self, query: str) -> Any:
        return self._rows(query)[0][0]

    def batches(self, query: str, *parameters: Any, batch: int = 20_000, **named: Any) -> Iterator[list[Any]]:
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
            raise kind(f"cannot read {self._subject}: {str(error).splitlines()[0]}") from None


class Reader(Queries):
    """A crawl as it stood when the reader was made.

    Unless it `is_fixed`, a merge can take its files away. So only the run that holds the folder may leave that out.
    """

    def __init__(self, folder: Folder, *, is_fixed: bool = False) -> None:
        manifest = folder.require_crawl()
        connection = connect(folder, view_fixed_files if is_fixed else view_own_files)
        super().__init__(connection, f"the crawl in {folder.name}")
        self.folder, self._run, self.settings = folder, manifest.get("runs"), manifest.get("job", {})
