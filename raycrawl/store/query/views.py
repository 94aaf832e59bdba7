"""A DuckDB connection over a crawl's folder."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import duckdb

from raycrawl.errors import CrawlError
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.scratch import Scratch
from raycrawl.store.query.table_views import keep_alive
from raycrawl.store.tables.decision_columns import view_definitions

_VERSION = """struct("at" double, digest varchar, size bigint, title varchar, text varchar, targets varchar[],
    url varchar, body blob, content_type varchar, canonical varchar)"""


def bare_connection() -> duckdb.DuckDBPyConnection:
    try:
        scratch = Scratch()
    except OSError as error:
        raise CrawlError(f"cannot make a temporary folder: {error.strerror or error}; set TMPDIR") from None
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,  # it would download them unasked
            "temp_directory": str(scratch.path / "sql"),
        }
    )
    keep_alive(connection, scratch)
    connection.execute("set global TimeZone = 'UTC'; set global parquet_metadata_cache = true")
    connection.execute("set enable_progress_bar = false")
    # DuckDB's hash takes eight bytes at a time, and differences in the eighth can cancel. So a shifted copy joins in.
    connection.execute("create macro _fingerprint(text) as hash(text, '1234' || text)")
    return connection


def connect(
    folder: Folder, view_tables: Callable[[duckdb.DuckDBPyConnection, Folder], None]
) -> duckdb.DuckDBPyConnection:
    """`view_tables` is one of the functions of store/query/table_views.py, and decides which files the queries see."""
    manifest = folder.require_crawl()
    connection = bare_connection()
    connection.create_function("_domain_of", _domain_of, ["varchar"], "varchar")
    connection.create_function("_size_of_edit", _size_of_edit, [_VERSION, _VERSION, "varchar"], "varchar")
    try:
        view_tables(connection, folder)
        _tell_scope(connection, manifest.get("job", {}).get("scope", {}))
        connection.execute(";".join(view_definitions()))
        for name in ("views", "link_checks", "versions", "graphs", "discovery"):
            connection.execute(files(__package__).joinpath(f"sql/{name}.sql").read_text())
    except duckdb.Error as error:
        raise CrawlError(f"cannot read the crawl in {folder.name}: {str(error).splitlines()[0]}") from None
    return connection


def _tell_scope(connection: duckdb.DuckDBPyConnection, scope: dict[str, Any]) -> None:
    suffixes = scope.get("suffixes", [])
    if suffixes:
        from raycrawl.web.urls import dotted_suffix

        suffixes = list(map(dotted_suffix, suffixes))
    # These are macros, since a cursor does not see the variables of its connection.
    mode, listed = duckdb.ConstantExpression(scope.get("mode", "host")), map(duckdb.ConstantExpression, suffixes)
    connection.execute(f"create macro _scope_mode() as {mode}")
    connection.execute(f"create macro _scope_suffixes() as [{', '.join(map(str, listed))}]::varchar[]")


def _domain_of(host: str) -> str:
    from raycrawl.web.urls import domain_of  # few queries need it

    return domain_of(host)


def _size_of_edit(old: dict[str, Any], new: dict[str, Any], noise: str) -> str:
    from raycrawl.web.similarity.edits import Version, size_of_edit
    from raycrawl.web.similarity.noise import stored_rules

    return size_of_edit(Version(**old), Version(**new), stored_rules(new["url"], noise))
