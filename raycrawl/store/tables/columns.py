"""The columns that a user's extracted fields add to the views `pages` and `versions`.

A row keeps all its fields in one JSON column. Each field is announced by an empty file, `columns/NAME.KIND.AUTHOR`,
before any row that has it is written. So a reader knows all the columns without reading the rows.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Set
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

import duckdb

from raycrawl.config.fields import MAX_COLUMNS, SQL_TYPES, common_kind
from raycrawl.store.files.folder import Folder
from raycrawl.store.formats.columns import SCHEMAS

if TYPE_CHECKING:
    from raycrawl.config.job import Job

Column = tuple[str, str]  # These are the name of a field and the kind of its values.

_DIRECTORY = "columns"


class ColumnRegistry:
    """Announces each column once for one writer. When a crawl has `MAX_COLUMNS` names, new names get no column."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._author = folder, secrets.token_hex(4)
        self._known: set[Column] = set()
        self._names: set[str] = set()

    def announce(self, columns: Iterable[Column]) -> None:
        if not self._wanted(columns := set(columns)):
            return
        self._known.update(_announced(self._folder).values())
        self._names.update(name for name, _ in self._known)
        for name, kind in sorted(columns):
            if self._wanted({(name, kind)}):
                with self._folder.writing():
                    self._folder.storage.new_file(f"{_DIRECTORY}/{_escaped(name)}.{kind}.{self._author}").commit()
                self._known.add((name, kind))
                self._names.add(name)

    def _wanted(self, columns: Set[Column]) -> bool:
        return any(len(self._names) < MAX_COLUMNS or name in self._names for name, _ in columns - self._known)


def selected_columns(job: "Job") -> set[Column]:
    """Return the columns of the job's selectors. Unlike those of a plug-in, they are known before any page is read."""
    return {(name, "texts" if selection.many else "text") for name, selection in job.extract.items()}


def withdraw_all_but(folder: Folder, kept: Set[Column]) -> None:
    for file, column in _announced(folder).items():
        if column not in kept:
            folder.delete(file)


def show_fields(connection: duckdb.DuckDBPyConnection, folder: Folder) -> list[str]:
    """Give `pages` and `versions` a column for each field, those of `extract` first. Return their names."""
    selected = list(folder.require_crawl().get("job", {}).get("extract", {}))
    kinds: dict[str, set[str]] = defaultdict(set)
    spellings: dict[str, list[str]] = defaultdict(list)  # SQL takes `Price` and `price` for one name.
    announced = set(_announced(folder).values())
    for name, kind in announced:
        kinds[name.lower()].add(kind)
    found = {name for name, _ in announced}
    for name in dict.fromkeys([name for name in selected if name in found] + sorted(found)):
        spellings[name.lower()].append(name)
    names = [each[0] for each in spellings.values()]
    columns = ", ".join(
        f"coalesce({', '.join(_value(name, common_kind(kinds[key])) for name in each)}) as {quoted(each[0])}"
        for key, each in spellings.items()
    )
    for view in ("pages", "versions") if names else ():
        connection.execute(f"alter view {view} rename to _plain_{view}")
        own = _columns_not_hidden(connection, f"_plain_{view}", spellings.keys())
        connection.execute(f"create view {view} with (defer_binding) as select {own}, {columns} from _plain_{view}")
    return names


def _columns_not_hidden(connection: duckdb.DuckDBPyConnection, view: str, fields: Set[str]) -> str:
    """A field may be older than the column of its name. It then hides that column, so that its queries still work."""
    if fields.isdisjoint(SCHEMAS["fetches"].names):  # This spares most crawls the binding of the view.
        return "*"
    return ", ".join(quoted(name) for name in connection.sql(f"from {view}").columns if name not in fields)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _value(name: str, kind: str) -> str:
    pointer = "'/" + name.replace("~", "~0").replace("/", "~1").replace("'", "''") + "'"
    if kind in ("texts", "json"):
        return f"try_cast(nullif(json_extract(fields, {pointer}), 'null') as {SQL_TYPES[kind]})"
    return f"try_cast(json_extract_string(fields, {pointer}) as {SQL_TYPES[kind]})"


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
