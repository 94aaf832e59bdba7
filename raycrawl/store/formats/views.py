"""The SQL views `_fetches` and `_decisions`, which show the rows of every format with the present columns."""

import duckdb

from raycrawl.store.files.folder import FORMAT
from raycrawl.store.formats.columns import COLUMNS, SCHEMAS, Column

# These columns are in the views but in no file. Each is a fact about a row's run that only its format can tell.
_DERIVED = {
    # Format 1 did not look for sitemaps, and it is the only format that has no `soft_404`.
    "fetches": ["soft_404 is null as predates_sitemaps"],
    "decisions": [],
}

# A response is HTML if its links were counted. Formats 1 and 2 counted no links, so there its content type decides.
_IS_HTML = """
    create view _is_html with (defer_binding) as
    select fetch_id, links_found is not null or content_type in ('text/html', 'application/xhtml+xml')
        and run not in (select distinct run from _fetches where links_found is not null) as is_html
    from _fetches where outcome = 'ok'"""


def view_parquet(connection: duckdb.DuckDBPyConnection, table: str, paths: str, first_format: int) -> None:
    """Make a table's view over local files. `paths` is an SQL expression that lists them."""
    added = [column.name for column in COLUMNS[table] if column.since > first_format]
    rows = f"from read_parquet({paths}, hive_partitioning = false, union_by_name = {bool(added)})"
    if added:  # It may be that no file has these columns yet.
        types = connection.from_arrow(SCHEMAS[table].empty_table().select(added)).types
        nulls = ", ".join(f"null::{type_} as {name}" for name, type_ in zip(added, types, strict=True))
        rows += f" union all by name select {nulls} where false"
    view_rows(connection, table, rows, first_format)


def view_rows(connection: duckdb.DuckDBPyConnection, table: str, rows: str, first_format: int) -> None:
    """Make a table's view over the query `rows`, which has every column, with nulls where a file lacks one."""
    values = [_with_default(column) if first_format < FORMAT else column.name for column in COLUMNS[table]]
    connection.execute(f"create view _{table} as select {', '.join(values + _DERIVED[table])} from ({rows})")
    if table == "fetches":
        connection.execute(_IS_HTML)


def _with_default(column: Column) -> str:
    """Rows have named their format since format 6, so a row that names none is older."""
    if column.default is None:
        return column.name
    is_older = f"coalesce(format, 0) < {column.since}"
    return f"coalesce({column.name}, if({is_older}, ({column.default}), null)) as {column.name}"
