"""The views `items.NAME`, which have a row for each item on the current version of each page.

The job of the latest run says which views there are, and which columns they have. The column `items` of a page holds
the values.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import duckdb

from raycrawl.store.files.folder import Folder
from raycrawl.store.tables.columns import announced_kinds, item_column, quoted
from raycrawl.store.tables.field_types import FieldType, pointer, type_of

# The schema is named, because a view in `items` would look for the name among the other items first.
CURRENT_PAGES = "(from main._current where outcome = 'ok' and kind = 'page')"


class ItemView(NamedTuple):
    """The view `items.NAME` for one entry of the job's `items`."""

    name: str
    types: dict[str, FieldType]  # These are in the order of the job's fields.

    @property
    def sql_name(self) -> str:
        return f"items.{quoted(self.name)}"

    def stored_values(self, pages: str = CURRENT_PAGES) -> str:
        """Return a query with a row for each item: `url`, `position`, and `stored`, which lists its JSON values."""
        return f"""
            select url, position, {values_of("item", self.types)} as stored from (
                select url, generate_subscripts(found, 1) as position, unnest(found) as item
                from (select url, json_extract(json_extract(items, {pointer(self.name)}), '$[*]') as found from {pages})
            )"""


def values_of(column: str, names: Iterable[str]) -> str:
    """Return SQL that lists these members of a JSON object. It parses the object once, however many there are."""
    return f"json_extract({column}, [{', '.join(map(pointer, names))}])"


def item_views(folder: Folder) -> list[ItemView]:
    items = folder.require_crawl().get("job", {}).get("items", {})
    kinds = announced_kinds(folder) if items else {}
    views = []
    for name, item in items.items():
        types = {
            field: type_of(selection, kinds.get(item_column(name, field), set()))
            for field, selection in item["fields"].items()
        }
        views.append(ItemView(name, types))
    return views


def show_items(connection: duckdb.DuckDBPyConnection, folder: Folder, pages: str = CURRENT_PAGES) -> list[ItemView]:
    """Make the schema `items` and its views. `pages` is SQL for the rows whose items they show."""
    views = item_views(folder)
    for statement in item_definitions(views, pages):
        connection.execute(statement)
    return views


def item_definitions(views: Iterable[ItemView], pages: str = CURRENT_PAGES) -> Iterator[str]:
    """Yield the SQL that makes the schema `items` and these views."""
    yield "create schema if not exists items"
    for view in views:
        columns = ", ".join(
            f"{type_.read(f'item.stored[{number}]')} as {quoted(field)}"
            for number, (field, type_) in enumerate(view.types.items(), 1)
        )
        yield (
            f"create view {view.sql_name} with (defer_binding) as "
            f"select item.url, item.position, {columns} from ({view.stored_values(pages)}) item"
        )
