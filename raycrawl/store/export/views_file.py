"""The file views.sql of a crawl's folder, which gives the crawl's views to a DuckDB that has no raycrawl.

It is made from the same SQL as raycrawl's own views. It has every public view that needs no Python function, so a new
view in store/query/sql/ gets into it without more work. sql/listing.sql is its first part, and chooses the files.

DuckDB before 2.0 binds each view as it is made. So each definition comes after those that it uses, and the tables have
no files until the end, which spares reading the files' footers for every view.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files
from string import Template

import duckdb

from raycrawl.store.files.folder import SEEDS, TABLES, VIEWS_FILE, Folder
from raycrawl.store.formats.views import no_rows, parquet_rows, table_view
from raycrawl.store.query.items import item_definitions, item_views
from raycrawl.store.query.stored_seeds import stored_seeds_view
from raycrawl.store.query.views import PAGES_AS_OF, definitions, manifest_macros
from raycrawl.store.tables.columns import announced_kinds, field_columns, field_views
from raycrawl.store.tables.merge_intents import MERGED

_CREATION = re.compile(r"create (view|macro|type) (\S+?)(?=[ (])(?: with \(defer_binding\))?")
_PRIVATE_NAME = re.compile(r"(?<![\w'])_[a-z]\w*")
_TABLE_NAME = re.compile(r"\b(?:from|join)\s+(\w+)")


class ViewsFile:
    """Writes views.sql for the process that holds the folder's claim. The tables must have no subfolders by then."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._kinds: dict[str, set[str]] | None = None

    def update(self) -> None:
        """Write the file, unless the crawl has the same fields as when this object last wrote it."""
        kinds = announced_kinds(self._folder)
        if kinds != self._kinds:
            self._folder.write_text(VIEWS_FILE, _script(self._folder))
            self._kinds = kinds


def _script(folder: Folder) -> str:
    manifest = folder.require_crawl()
    first_format = folder.first_format()
    listing = Template(files(__package__).joinpath("sql/listing.sql").read_text(encoding="utf-8")).substitute(
        token=duckdb.ConstantExpression(manifest["token"]), directories=[*TABLES, SEEDS], merged=f"'/{MERGED}'"
    )
    given = [*manifest_macros(manifest), stored_seeds_view(folder, f"_paths_in('{SEEDS}')")]
    given += (statement for table in TABLES for statement in table_view(table, no_rows(table), first_format))
    statements = [
        *given,
        *_definitions_without_python(frozenset(_by_name(given))),
        *field_views(field_columns(folder)),
        *item_definitions(item_views(folder)),
        *_tables_with_files(first_format),
    ]
    return "\n".join([listing, *(f"{_repeatable(statement)};\n" for statement in statements)])


def _tables_with_files(first_format: int) -> Iterator[str]:
    for table in TABLES:
        # DuckDB's shell can go on after an error. The view must then be missing, and not empty.
        yield f"drop view _{table}"
        rows = parquet_rows(table, f"_paths_in('{table}')", first_format)
        yield from table_view(table, f"from ({rows}) where _is_unchanged()", first_format)


@cache
def _definitions_without_python(given: frozenset[str]) -> list[str]:
    """Return the public definitions that plain DuckDB can run, and those that they use, in an order that works.

    `given` has the names that are defined already.
    """
    by_name = _by_name(re.sub(r"\s*--.*", "", f"{definitions()};\n{PAGES_AS_OF}").split(";\n"))
    uses = {
        name: sorted(
            {*_PRIVATE_NAME.findall(statement), *by_name.keys() & _TABLE_NAME.findall(statement)} - given - {name}
        )
        for name, statement in by_name.items()
    }
    # A private name that no SQL defines is a Python function.
    needs: dict[str, set[str]] = {}
    for name in TopologicalSorter(uses).static_order():
        needs[name] = {name}.union(*(needs[used] for used in uses.get(name, ())))
    public = [name for name in by_name if not name.startswith("_") and needs[name] <= by_name.keys()]
    wanted = set().union(*(needs[name] for name in public))
    return [by_name[name] for name in needs if name in wanted]


def _by_name(statements: Iterable[str]) -> dict[str, str]:
    trimmed = (textwrap.dedent(statement).strip() for statement in statements)
    return {creation[2]: statement for statement in trimmed if (creation := _CREATION.match(statement))}


def _repeatable(statement: str) -> str:
    """Return the statement in a form that can be run twice, and that DuckDB 1 knows."""
    statement = statement.strip()
    creation = _CREATION.match(statement)
    return f"create or replace {creation[1]} {creation[2]}{statement[creation.end() :]}" if creation else statement
