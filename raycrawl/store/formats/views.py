"""The SQL views `_fetches` and `_decisions`, which show the rows of every format with the present columns."""

from collections.abc import Iterator
from functools import cache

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


def parquet_rows(table: str, paths: str, first_format: int) -> str:
    """Return a query that reads a table's files, for `table_view`. `paths` is an SQL expression that lists them."""
    is_mixed = any(column.since > first_format for column in COLUMNS[table])
    rows = f"from read_parquet({paths}, hive_partitioning = false, union_by_name = {is_mixed})"
    # It may be that no file has the later columns yet.
    return f"{rows} union all by name {no_rows(table, after=first_format)}" if is_mixed else rows


@cache
def no_rows(table: str, after: int = 0) -> str:
    """Return a query with no rows, which has the columns that the table gained after that format."""
    names = [column.name for column in COLUMNS[table] if column.since > after]
    with duckdb.connect() as connection:
        types = connection.from_arrow(SCHEMAS[table].empty_table().select(names)).types
    nulls = ", ".join(f"null::{type_} as {name}" for name, type_ in zip(names, types, strict=True))
    return f"select {nulls} where false"


def table_view(table: str, rows: str, first_format: int) -> Iterator[str]:
    """Yield the SQL for a table's view of the query `rows`, which has every column, null where a file lacks it."""
    values = [_with_default(column) if first_format < FORMAT else column.name for column in COLUMNS[table]]
    yield f"create view _{table} as select {', '.join(values + _DERIVED[table])} from ({rows})"
    if table == "fetches":
        yield _IS_HTML


def _with_default(column: Column) -> str:
    """Rows have named their format since format 6, so a row that names none is older."""
    if column.default is None:
        return column.name
    is_older = f"coalesce(format, 0) < {column.since}"
    return f"coalesce({column.name}, if({is_older}, ({column.default}), null)) as {column.name}"
