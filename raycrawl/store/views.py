"""A DuckDB connection over a crawl's folder."""

import glob
import tempfile
import uuid
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb

from raycrawl.errors import CrawlError
from raycrawl.store.folder import FORMAT, TABLES, Folder
from raycrawl.store.merge_intents import current_files, has_doubled_rows
from raycrawl.store.rereading import despite_merges
from raycrawl.store.storage import LocalStorage

_ADDED_COLUMNS = """
    select null::varchar as canonical, null::boolean as soft_404, null::blob as sketch,
        null::struct(url varchar, is_sitemap boolean, is_foreign boolean, lastmod timestamptz, changefreq varchar,
            priority double)[] as entries,
        null::bigint as wire_bytes, null::double as relevance, null::int as links_found, null::int as links_invalid,
        null::boolean as noarchive, null::varchar as description, null::varchar as language, null::varchar as json_ld,
        null::varchar as main_text, null::varchar as fields, null::varchar as plugin_error,
        null::varchar[] as unsafe_links
    where false"""
_VERSION = """struct("at" double, digest varchar, size bigint, title varchar, text varchar, targets varchar[],
    url varchar, body blob, content_type varchar, canonical varchar)"""


def bare_connection() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,  # it would download them unasked
            "temp_directory": str(Path(tempfile.gettempdir()) / f"raycrawl-sql-{uuid.uuid4().hex}"),
        }
    )
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false; set parquet_metadata_cache = true")
    # DuckDB's hash takes eight bytes at a time, and differences in the eighth can cancel. So a shifted copy joins in.
    connection.execute("create macro _fingerprint(text) as hash(text, '1234' || text)")
    return connection


def connect(folder: Folder, *, is_fixed: bool = False) -> duckdb.DuckDBPyConnection:
    """A fixed connection never sees a file that is written later."""
    return despite_merges(folder, lambda: _connect(folder, is_fixed=is_fixed))


def _connect(folder: Folder, *, is_fixed: bool) -> duckdb.DuckDBPyConnection:
    manifest = folder.require_crawl()
    connection = bare_connection()
    connection.create_function("_domain_of", _domain_of, ["varchar"], "varchar")
    connection.create_function("_size_of_edit", _size_of_edit, [_VERSION, _VERSION, "varchar"], "varchar")
    try:
        for table in TABLES:
            if isinstance(folder.storage, LocalStorage):
                _view_local_files(connection, folder, folder.storage.root, table, is_fixed=is_fixed)
            else:
                connection.register(f"_{table}", _dataset(folder, table))
        _tell_scope(connection, manifest.get("job", {}).get("scope", {}))
        for name in ("views", "versions", "graphs", "discovery"):
            connection.execute(files(__package__).joinpath(f"sql/{name}.sql").read_text())
    except duckdb.Error as error:
        raise CrawlError(f"cannot read the crawl in {folder.name}: {str(error).splitlines()[0]}") from None
    return connection


def _tell_scope(connection: duckdb.DuckDBPyConnection, scope: dict[str, Any]) -> None:
    suffixes = scope.get("suffixes", [])
    if suffixes:
        from raycrawl.web.urls import dotted_suffix

        suffixes = list(map(dotted_suffix, suffixes))
    connection.execute("set variable _scope_mode = ?", [scope.get("mode", "host")])
    connection.execute("set variable _scope_suffixes = ?::varchar[]", [suffixes])


def _domain_of(host: str) -> str:
    from raycrawl.web.urls import domain_of  # few queries need it

    return domain_of(host)


def _size_of_edit(old: dict[str, Any], new: dict[str, Any], noise: str) -> str:
    from raycrawl.web.edits import Version, size_of_edit
    from raycrawl.web.noise import stored_rules

    return size_of_edit(Version(**old), Version(**new), stored_rules(new["url"], noise))


def _view_local_files(
    connection: duckdb.DuckDBPyConnection, folder: Folder, root: Path, table: str, *, is_fixed: bool
) -> None:
    """A pattern is read anew by each query, so the views follow a running crawl."""
    is_listed = is_fixed or has_doubled_rows(folder, table)
    names = map(glob.escape, current_files(folder, table)) if is_listed else [f"{table}/**/*.parquet"]
    paths = ", ".join("'" + f"{glob.escape(str(root))}/{name}".replace("'", "''") + "'" for name in names)
    is_mixed = table == "fetches" and folder.first_format() < FORMAT
    rows = f"from read_parquet([{paths}], hive_partitioning = false, union_by_name = {is_mixed})"
    connection.execute(f"create view _{table} as {rows}" + f" union all by name {_ADDED_COLUMNS}" * is_mixed)


def _dataset(folder: Folder, table: str) -> Any:
    """DuckDB reads S3 only with an extension that it would have to download, so Arrow reads for it."""
    from pyarrow import dataset

    from raycrawl.store.s3 import S3Storage
    from raycrawl.store.schema import SCHEMAS

    storage = folder.storage
    assert isinstance(storage, S3Storage)
    parquet = dataset.ParquetFileFormat()
    fragments = [
        parquet.make_fragment(f"{storage.root}/{name}", storage.filesystem, file_size=size)
        for name, size in current_files(folder, table).items()
    ]
    return dataset.FileSystemDataset(fragments, SCHEMAS[table], parquet, storage.filesystem)
