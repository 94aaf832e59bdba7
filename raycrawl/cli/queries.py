"""What the commands that run SQL over a crawl share: the connection, the reading of rows, and the errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.items import show_items
from raycrawl.store.query.table_views import view_fixed_files
from raycrawl.store.query.views import connect, storage_failure
from raycrawl.store.tables.columns import show_fields

_ROWS_PER_FETCH = 500


def open_crawl(folder: Folder) -> duckdb.DuckDBPyConnection:
    """Connect to the crawl as it stands now, with its extracted fields and items. Later files are not seen."""
    connection = connect(folder, view_fixed_files)
    show_fields(connection, folder)
    show_items(connection, folder)
    return connection


@contextmanager
def user_query_errors() -> Iterator[None]:
    """Report an error in the user's SQL as bad input, and a failure such as a full disk as a `CrawlError`."""
    try:
        yield
    except duckdb.OperationalError as error:
        raise CrawlError(str(error)) from None
    except duckdb.Error as error:
        if failure := storage_failure(error):
            raise CrawlError(f"cannot read the crawl: {failure}") from None
        raise BadInput(str(error)) from None


def rows_of(connection: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of the connection's latest query, without holding them all in memory."""
    while rows := connection.fetchmany(_ROWS_PER_FETCH):
        yield from rows
