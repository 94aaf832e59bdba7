"""Queries of our own over a crawl's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from raycrawl.errors import CrawlError
from raycrawl.store.folder import Folder
from raycrawl.store.views import connect


class Reader:
    """It may miss files written after it was made, and runs one query at a time."""

    def __init__(self, folder: Folder) -> None:
        manifest = folder.require_crawl()
        self._name, self._run, self._settings = folder.name, manifest.get("runs"), manifest.get("job", {})
        self._sql = connect(folder)

    def interrupt(self) -> None:
        """From another thread, make the query that is running raise."""
        self._sql.interrupt()

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        return [row for rows in self._batches(query, *parameters) for row in rows]

    def _batches(self, query: str, *parameters: Any, batch: int = 20_000, **named: Any) -> Iterator[list[Any]]:
        with self._explained():
            self._sql.execute(query, named or parameters)
            while rows := self._sql.fetchmany(batch):
                yield rows

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise CrawlError(f"cannot read the crawl in {self._name}: {str(error).splitlines()[0]}") from None
