"""The view `_stored_seeds`, which has the rows of the files in seeds/. Each file may have columns of its own."""

import glob

import duckdb

from raycrawl.store.files.folder import SEEDS, Folder
from raycrawl.store.files.storage import LocalStorage

_NO_ROWS = """
    select null::bigint as line, null::varchar as input, null::varchar as url, null::varchar as reason,
        null::varchar as list_source, null::bigint as list_number
    where false"""


def stored_seeds_view(folder: Folder, paths: str) -> str:
    """Return the view's SQL. `paths` is an SQL expression for the files, which the folder of an older format lacks."""
    if not folder.files(SEEDS):
        return _view(_NO_ROWS)
    return _view(f"from read_parquet({paths}, hive_partitioning = false, union_by_name = true)")


def view_stored_seeds(connection: duckdb.DuckDBPyConnection, folder: Folder) -> None:
    """The files are never merged, so they need no pins."""
    storage = folder.storage
    if isinstance(storage, LocalStorage):
        pattern = f"{glob.escape(str(storage.root))}/{SEEDS}/*.parquet"
        connection.execute(stored_seeds_view(folder, str(duckdb.ConstantExpression(pattern))))
        return
    from raycrawl.store.query.s3_files import s3_paths

    paths = map(duckdb.ConstantExpression, s3_paths(connection, folder, folder.files(SEEDS)).values())
    lists = (f"from read_parquet({path}, hive_partitioning = false)" for path in paths)
    connection.execute(_view(" union all by name ".join(lists) or _NO_ROWS))


def _view(rows: str) -> str:
    return f"create view _stored_seeds with (defer_binding) as {rows}"
