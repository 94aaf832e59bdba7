"""A DuckDB connection over a crawl's folder."""

import tempfile
import uuid
from importlib.resources import files
from pathlib import Path

import duckdb

from raycrawl.errors import CrawlError
from raycrawl.store.folder import Folder


def connect(folder: Folder) -> duckdb.DuckDBPyConnection:
    """Each query reads the files that are there at the time, so the views follow a running crawl."""
    folder.require_crawl()
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,  # it would download them unasked
            "temp_directory": str(Path(tempfile.gettempdir()) / f"raycrawl-sql-{uuid.uuid4().hex}"),
        }
    )
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false; set parquet_metadata_cache = true")
    try:
        for table in ("fetches", "decisions"):
            pattern = folder.parquet_pattern(table).replace("'", "''")
            connection.execute(f"create view _{table} as from read_parquet('{pattern}', hive_partitioning = false)")
        connection.execute(files(__package__).joinpath("sql/views.sql").read_text())
    except duckdb.Error as error:
        raise CrawlError(f"cannot read the crawl in {folder.name}: {str(error).splitlines()[0]}") from None
    return connection
