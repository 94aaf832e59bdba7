"""The columns that a user's extracted fields add to the views `pages` and `versions`.

A row keeps all its fields in one JSON column. Each field is announced by an empty file, `columns/NAME.KIND.AUTHOR`,
before any row that has it is written. So a reader knows all the columns without reading the rows.

The fields of items are announced in the same way, so that a reader knows the kinds of those that come from JSON.
"""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

import duckdb

from raycrawl.config.fields import MAX_COLUMNS, kind_of
from raycrawl.store.files.folder import Folder
from raycrawl.store.formats.columns import SCHEMAS
from raycrawl.store.tables.field_types import pointer, type_of, type_of_kinds

if TYPE_CHECKING:
    from raycrawl.config.job import Job

Column = tuple[str, str]  # These are the name of a field and the kind of its values.

_DIRECTORY = "columns"
_SEPARATOR = "\0"  # An item's field is called ITEM\0FIELD in `Extracted.columns`. No name can hold this character.


class ColumnRegistry:
    """Announces each column once for one writer. When a crawl has `MAX_COLUMNS` names, new names get no column.

    The fields of items do not count towards that limit, since the job bounds their number.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder, self._author = folder, secrets.token_hex(4)
        self._known: set[Column] = set()
        self._names: set[str] = set()

    def announce(self, columns: Iterable[Column]) -> None:
        if not self._wanted(columns := set(map(_as_announced, columns))):
            return
        self._known.update(_announced(self._folder).values())
        self._names.update(name for name, _ in self._known if _SEPARATOR not in name)
        for name, kind in sorted(columns):
            if self._wanted({(name, kind)}):
                with self._folder.writing():
                    self._folder.storage.new_file(f"{_DIRECTORY}/{_escaped(name)}.{kind}.{self._author}").commit()
                self._known.add((name, kind))
                if _SEPARATOR not in name:
                    self._names.add(name)

    def _wanted(self, columns: Set[Column]) -> bool:
        has_room = len(self._names) < MAX_COLUMNS
        return any(has_room or name in self._names or _SEPARATOR in name for name, _ in columns - self._known)


def selected_columns(job: "Job") -> set[Column]:
    """Return the columns of the job's selectors. Unlike those of a plug-in, they are known before any page is read."""
    columns = set()
    for name, selection in job.extract.items():
        if selection.type or selection.json_path:
            columns.add((name, "empty" if selection.many else "null"))
        else:
            columns.add((name, "texts" if selection.many else "text"))
    return columns


def columns_in(fields: str | None, items: str | None) -> set[Column]:
    """Return the columns that a stored row needs. The arguments are its columns of these names."""
    columns = {(name, kind_of(value)) for name, value in json.loads(fields or "{}").items()}
    for name, found in json.loads(items or "{}").items():
        columns.update((name + _SEPARATOR + field, kind_of(value)) for item in found for field, value in item.items())
    return columns


def item_column(item: str, field: str) -> str:
    """Return the name under which an item's field is announced. The two names may be too long for a file's name."""
    return _SEPARATOR + hashlib.sha256((item + _SEPARATOR + field).encode()).hexdigest()[:32]


def announced_kinds(folder: Folder) -> dict[str, set[str]]:
    kinds: dict[str, set[str]] = {}
    for name, kind in _announced(folder).values():
        kinds.setdefault(name, set()).add(kind)
    return kinds


def withdraw_all_but(folder: Folder, kept: Set[Column]) -> None:
    kept = set(map(_as_announced, kept))
    for file, column in _announced(folder).items():
        if column not in kept:
            folder.delete(file)


def show_fields(connection: duckdb.DuckDBPyConnection, folder: Folder) -> list[str]:
    """Give `pages` and `versions` a column for each field. Return their names."""
    columns = field_columns(folder)
    for statement in field_views(columns):
        connection.execute(statement)
    return list(columns)


def field_columns(folder: Folder) -> dict[str, str]:
    """Return the SQL for each field's value, by the field's name. Those of `extract` come first.

    A field has the type that the latest job declares for it, or else the type that holds all its values.
    """
    selected = folder.require_crawl().get("job", {}).get("extract", {})
    typed = {name.lower(): field for name, field in selected.items() if field.get("type") or field.get("json")}
    kinds: dict[str, set[str]] = defaultdict(set)
    spellings: dict[str, list[str]] = defaultdict(list)  # SQL takes `Price` and `price` for one name.
    announced = {(name, kind) for name, kind in _announced(folder).values() if _SEPARATOR not in name}
    for name, kind in announced:
        kinds[name.lower()].add(kind)
    found = {name for name, _ in announced}
    for name in dict.fromkeys([name for name in selected if name in found] + sorted(found)):
        spellings[name.lower()].append(name)
    columns = {}
    for key, each in spellings.items():
        type_ = type_of(typed[key], kinds[key]) if key in typed else type_of_kinds(kinds[key])
        values = (type_.read(f"json_extract(fields, {pointer(name)})") for name in each)
        columns[each[0]] = f"coalesce({', '.join(values)})"
    return columns


def field_views(columns: Mapping[str, str]) -> Iterator[str]:
    """Yield the SQL that adds the result of `field_columns` to the views `pages` and `versions`."""
    # A field may be older than the column of its name. It then hides that column, so that its queries still work.
    hidden = [name.lower() for name in columns if name.lower() in SCHEMAS["fetches"].names]
    own = f"columns(lambda name: name not in {hidden})" if hidden else "*"
    fields = ", ".join(f"{value} as {quoted(name)}" for name, value in columns.items())
    for view in ("pages", "versions") if columns else ():
        yield f"drop view if exists _plain_{view}"
        yield f"alter view {view} rename to _plain_{view}"
        yield f"create view {view} with (defer_binding) as select {own}, {fields} from _plain_{view}"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _as_announced(column: Column) -> Column:
    name, kind = column
    item, separator, field = name.partition(_SEPARATOR)
    return (item_column(item, field), kind) if separator else column


def _escaped(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


def _announced(folder: Folder) -> dict[str, Column]:
    """Return the column that each file announces, by the file's name."""
    announced = {}
    for file in folder.files(_DIRECTORY, ""):
        match file.removeprefix(f"{_DIRECTORY}/").split("."):
            case [name, kind, _] if name:
                announced[file] = unquote(name), kind
    return announced
