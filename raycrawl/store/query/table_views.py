"""Which of a crawl's Parquet files the views `_fetches` and `_decisions` read. There are four ways to choose them.

Everything here lives in the DuckDB database and not in one connection to it, so cursors see it too.
"""

import glob
import threading
import weakref
from collections.abc import Mapping
from pathlib import Path

import duckdb
import pyarrow as pa

from raycrawl.store.files.folder import TABLES, Folder
from raycrawl.store.files.storage import LocalStorage
from raycrawl.store.formats.views import no_rows, parquet_rows, table_view
from raycrawl.store.tables.merge_intents import current_files
from raycrawl.store.tables.pins import Pins, TableFile


def keep_alive(connection: duckdb.DuckDBPyConnection, thing: object) -> None:
    """Keep `thing` for as long as the database, which outlives `connection` if a cursor or a result does.

    The only Python objects that a database holds are those that its views read, so `thing` is tied to one.
    """
    anchor = pa.table({"nothing": pa.nulls(0)})
    connection.from_arrow(anchor).create_view(f"_keeps_{id(thing)}")
    weakref.finalize(anchor, lambda _: None, thing)


def view_own_files(connection: duckdb.DuckDBPyConnection, folder: Folder) -> None:
    """Read the present files where they are. This is for the run that holds the folder, since only it can merge."""
    for table in TABLES:
        files = [TableFile(name, size) for name, size in current_files(folder, table).items()]
        _view_files(connection, folder, table, files)


def view_given_files(files: Mapping[str, int], connection: duckdb.DuckDBPyConnection, folder: Folder) -> None:
    """Read some files, given with their sizes, where they are. The caller knows that no merge will take them."""
    for table in TABLES:
        given = [TableFile(name, size) for name, size in files.items() if name.startswith(f"{table}/")]
        _view_files(connection, folder, table, given)


def view_fixed_files(connection: duckdb.DuckDBPyConnection, folder: Folder) -> None:
    """Pin the present files, so that every query sees those and no others."""
    pins = Pins(folder)
    for table in TABLES:
        keep_alive(connection, files := pins.files(table))
        _view_files(connection, folder, table, files)


def view_latest_files(connection: duckdb.DuckDBPyConnection, folder: Folder) -> None:
    """Each query sees the files that are there as it begins. Only a local folder is followed like this."""
    if not isinstance(folder.storage, LocalStorage):
        view_fixed_files(connection, folder)
        return
    keep_alive(connection, follower := _Follower(folder, folder.storage.root))
    _followers[id(follower)] = follower
    connection.create_function(
        "_latest_paths", _latest_paths, ["ubigint", "varchar", "ubigint", "ubigint"], "varchar[]", side_effects=True
    )
    for table in TABLES:
        # DuckDB evaluates this whenever it binds the view, which it does anew for each run of a query.
        paths = f"_latest_paths({id(follower)}, '{table}', current_connection_id(), txid_current())"
        _view_rows(connection, folder, table, parquet_rows(table, paths, folder.first_format()))


class _Follower:
    """Gives all the scans of a transaction the same files, and keeps those until its cursor's next transaction."""

    def __init__(self, folder: Folder, root: Path) -> None:
        self._pins, self._root, self._lock = Pins(folder), root, threading.Lock()
        self._latest: dict[str, list[TableFile]] = {}
        self._in_use: dict[tuple[str, int], tuple[int, list[TableFile]]] = {}

    def paths(self, table: str, cursor: int, transaction: int) -> list[str]:
        with self._lock:
            used_by, files = self._in_use.get((table, cursor), (None, []))
            if used_by != transaction:
                if (files := self._pins.files(table)) != self._latest.get(table):
                    self._latest[table] = files
                self._in_use[table, cursor] = transaction, self._latest[table]  # Cursors share an unchanged list.
        return _local_paths(self._root, files)


_followers: weakref.WeakValueDictionary[int, _Follower] = weakref.WeakValueDictionary()


def _latest_paths(follower: int, table: str, cursor: int, transaction: int) -> list[str]:
    """This is no closure: DuckDB lets go of a function with its first connection and cursors call it later."""
    return _followers[follower].paths(table, cursor, transaction)


def _view_files(connection: duckdb.DuckDBPyConnection, folder: Folder, table: str, files: list[TableFile]) -> None:
    if isinstance(folder.storage, LocalStorage):
        paths = _local_paths(folder.storage.root, files)
    else:
        from raycrawl.store.query.s3_files import s3_paths

        on_s3 = s3_paths(connection, folder, {file.name: file.size for file in files})
        paths = [glob.escape(str(file.pin.path)) if file.pin else on_s3[file.name] for file in files]
    literals = ("'" + path.replace("'", "''") + "'" for path in paths)
    rows = parquet_rows(table, f"[{', '.join(literals)}]", folder.first_format()) if paths else no_rows(table)
    _view_rows(connection, folder, table, rows)


def _view_rows(connection: duckdb.DuckDBPyConnection, folder: Folder, table: str, rows: str) -> None:
    connection.execute(";".join(table_view(table, rows, folder.first_format())))


def _local_paths(root: Path, files: list[TableFile]) -> list[str]:
    return [glob.escape(str(file.pin.path) if file.pin else f"{root}/{file.name}") for file in files]
