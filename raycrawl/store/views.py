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
from raycrawl.store.merge_intents import current_files, pending_merges
from raycrawl.store.storage import LocalStorage

_ADDED_COLUMNS = """
    select null::varchar as canonical, null::boolean as soft_404, null::blob as sketch,
        null::struct(url varchar, is_sitemap boolean, is_foreign boolean, lastmod timestamptz, changefreq varchar,
            priority double)[] as entries,
        null::bigint as wire_bytes, null::double as relevance
    where false"""


def connect(folder: Folder) -> duckdb.DuckDBPyConnection:
    folder.require_crawl()
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,  # it would download them unasked
            "temp_directory": str(Path(tempfile.gettempdir()) / f"raycrawl-sql-{uuid.uuid4().hex}"),
        }
    )
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false; set parquet_metadata_cache = true")
    connection.create_function("_domain_of", _domain_of, ["varchar"], "varchar")
    try:
        for table in TABLES:
            if isinstance(folder.storage, LocalStorage):
                _view_local_files(connection, folder, folder.storage.root, table)
            else:
                connection.register(f"_{table}", _dataset(folder, table))
        connection.execute(files(__package__).joinpath("sql/views.sql").read_text())
    except duckdb.Error as error:
        raise CrawlError(f"cannot read the crawl in {folder.name}: {str(error).splitlines()[0]}") from None
    return connection


def _domain_of(host: str) -> str:
    from raycrawl.web.urls import domain_of  # few queries need it

    return domain_of(host)


def _view_local_files(connection: duckdb.DuckDBPyConnection, folder: Folder, root: Path, table: str) -> None:
    """A pattern is read anew by each query, so the views follow a running crawl."""
    names = map(glob.escape, current_files(folder, table)) if pending_merges(folder) else [f"{table}/**/*.parquet"]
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
