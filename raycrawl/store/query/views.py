"""Opening a DuckDB connection that has the views of a crawl."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import duckdb

from raycrawl.errors import CrawlError
from raycrawl.records.kinds import background_kinds
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.scratch import Scratch
from raycrawl.store.query.functions import define_functions, judges_links
from raycrawl.store.query.stored_seeds import view_stored_seeds
from raycrawl.store.query.table_views import keep_alive
from raycrawl.store.tables.decision_columns import view_definitions

# These files of sql/ define the views. A file may use the macros of the files before it.
_VIEW_FILES = (
    "requests",
    "pages",
    "sitemaps",
    "urls",
    "hosts",
    "background",
    "link_checks",
    "versions",
    "graphs",
    "discovery",
    "forms",
    "seeds",
)
# DuckDB binds a table macro as it is made, which takes a fifth of the time to open a crawl. Only users call this one.
PAGES_AS_OF = """
    create macro pages_as_of(moment) as table
    from versions where valid_from <= moment::timestamptz and (valid_to is null or valid_to > moment::timestamptz)"""

_parsed: dict[str, list[duckdb.Statement]] = {}  # A run opens its crawl many times, and parsing takes a third of each.


def bare_connection() -> duckdb.DuckDBPyConnection:
    """Open a connection with no views, which spills to a scratch folder of its own."""
    try:
        scratch = Scratch()
    except OSError as error:
        raise CrawlError(f"cannot make a temporary folder: {error.strerror or error}; set TMPDIR") from None
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,  # Otherwise DuckDB would download extensions without being asked.
            "temp_directory": str(scratch.path / "sql"),
        }
    )
    keep_alive(connection, scratch)
    connection.execute("set global TimeZone = 'UTC'; set global parquet_metadata_cache = true")
    connection.execute("set enable_progress_bar = false")
    # DuckDB hashes text eight bytes at a time, and differences in the eighth bytes can cancel each other. Hashing a
    # copy that is shifted by four bytes as well prevents those collisions.
    connection.execute("create macro _fingerprint(text) as hash(text, '1234' || text)")
    return connection


def connect(
    folder: Folder, view_tables: Callable[[duckdb.DuckDBPyConnection, Folder], None], *, is_for_user: bool = True
) -> duckdb.DuckDBPyConnection:
    """Open a crawl. `view_tables` is a function of table_views.py, and decides which files the queries see."""
    manifest = folder.require_crawl()
    connection = bare_connection()
    try:
        define_functions(connection, manifest.get("job", {}))
        view_tables(connection, folder)
        if is_for_user:
            view_stored_seeds(connection, folder)
        connection.execute(";".join(manifest_macros(manifest)))
        script = definitions()
        if script not in _parsed:
            _parsed[script] = connection.extract_statements(script)
        for statement in _parsed[script]:
            connection.execute(statement)
        if is_for_user:
            connection.execute(PAGES_AS_OF)
    except duckdb.Error as error:
        raise CrawlError(f"cannot read the crawl in {folder.name}: {cause_of(error)}") from None
    return connection


def cause_of(error: Exception) -> str:
    """Return one line that says why a query has failed."""
    return storage_failure(error) or str(error).splitlines()[0]


def storage_failure(error: Exception) -> str | None:
    """Return the message of a failure to read S3, which DuckDB passes on as a traceback, or None for another error."""
    lines = str(error).splitlines()
    return lines[-1].partition(": ")[2] if lines and lines[0].startswith("Traceback") else None


def definitions() -> str:
    """Return the SQL of the views and macros that are the same for every crawl."""
    kinds = f"create macro _background_kinds() as {[kind.value for kind in background_kinds()]}"
    return ";\n".join([kinds, *view_definitions(), *map(sql_file, _VIEW_FILES)])


def manifest_macros(manifest: dict[str, Any]) -> list[str]:
    """Return the SQL of the macros that tell the views about a crawl's latest run."""
    return [
        f"create macro _runs_when_opened() as {int(manifest.get('runs', 0))}",
        f"create macro _judges_links() as {judges_links(manifest.get('job', {}))}",
    ]


def sql_file(name: str) -> str:
    return files(__package__).joinpath(f"sql/{name}.sql").read_text(encoding="utf-8")
