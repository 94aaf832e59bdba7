"""The rows of a seed list as Arrow tables, whatever the list's format. A table is a batch of rows.

Its first columns are `COLUMNS`, and the user's own follow. A row has either a `url`, or the `reason` why it has none.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raycrawl.inputs.files import NOT_UTF8, UNDECODED
from raycrawl.inputs.lists.plain_seeds import plain_seeds
from raycrawl.inputs.lists.seed_columns import without_comment
from raycrawl.inputs.lists.seed_secrets import without_password
from raycrawl.inputs.seeds import parse_seed
from raycrawl.records.requests import Request
from raycrawl.web.http.masking import Masking

COLUMNS = pa.schema(
    {"line": pa.int64(), "input": pa.string(), "url": pa.string(), "reason": pa.string(), "_bare": pa.bool_()}
)
EXTRA_CELLS = "extra_cells"  # This column has the cells of a row that is wider than its table.

# The view `seeds` and the stored files use these names, so no column of the user's may.
_TAKEN = {*COLUMNS.names, EXTRA_CELLS, "final_url", "state", "status", "fetch_id", "list_source", "list_number"}
_MAX_COMPLAINTS = 100  # This many bad rows are reported for each cause. The rest are only counted.
_NO_SEED = "holds no HTTP(S) URL or domain"
_SPACE = "has a space after or in its URL (write one that belongs to it as %20, and start a comment with #)"
_HAS_SPACED_URL = re.compile(r"(?i)https?://\S+\s+\S").match


class Fault(NamedTuple):
    """Why a row has no seed."""

    reason: str  # This is stored, and docs/lists.md explains each.
    words: str  # These follow the row's number in a warning.


def seed_in_cell(cell: str, column: int | None) -> Request | Fault:
    """`column` is the cell's index in its row, or None if the cell is a whole line of a plain list."""
    cell = without_comment(cell)
    if UNDECODED in cell:
        return Fault("not_utf8", NOT_UTF8)
    if column is None:
        cell = cell.rstrip(",;")
    # In a plain list, only quotes can show that what follows a space is still the URL.
    seed = None if column is None and _HAS_SPACED_URL(cell) else parse_seed(cell)
    if seed:
        return seed
    if _HAS_SPACED_URL(cell):
        return Fault("invalid_url", _SPACE)
    return Fault(
        "invalid_url" if cell else "no_url", _NO_SEED if column is None else f"{_NO_SEED} in column {column + 1}"
    )


class Verdicts:
    """The seed or the fault of each cell in a column.

    The plain seeds are found at once. The caller must `give` a verdict for each cell of which `is_open` is true.
    """

    def __init__(self, cells: pa.Array) -> None:
        self._urls, self._bare = plain_seeds(cells)
        self.is_open = self._urls.is_null()
        self._given: dict[int, Request | Fault] = {}

    def give(self, index: int, verdict: Request | Fault) -> None:
        """The indexes must come in rising order."""
        self._given[index] = verdict

    def columns(self) -> list[pa.Array]:
        """The columns `url`, `reason` and `_bare`."""
        is_given = np.zeros(len(self._urls), bool)
        given = self._given.values()
        is_given[list(self._given)] = True
        replacements = (
            [each.url if isinstance(each, Request) else None for each in given],
            [each.reason if isinstance(each, Fault) else None for each in given],
            [isinstance(each, Request) and each.bare for each in given],
        )
        columns = (self._urls, pa.nulls(len(self._urls), pa.string()), self._bare)
        return [
            pc.replace_with_mask(column, is_given, pa.array(values, column.type)) if values else column
            for column, values in zip(columns, replacements, strict=True)
        ]


def seed_rows(lines: pa.Array, inputs: pa.Array, verdicts: Verdicts, own: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table([lines, inputs, *verdicts.columns(), *own.values()], names=[*COLUMNS.names, *own])


def own_names(headings: Sequence[str], column_of_seeds: int) -> dict[int, str]:
    """A name for each of the other columns, by its index. SQL ignores case, so the names differ in more than that.

    A heading stays as it is where it can. Otherwise `status` becomes `input_status`, a second `name` becomes `name_2`,
    and a third column with no heading becomes `column_3`.
    """
    wanted = {place: text.replace("\0", "") for place, text in enumerate(headings) if place != column_of_seeds}
    names, taken = {}, set(_TAKEN)
    for place, heading in wanted.items():
        if heading and heading.lower() not in taken:
            names[place] = heading
            taken.add(heading.lower())
    for place, heading in wanted.items():
        if place not in names:
            stem = f"input_{heading}" if heading.lower() in _TAKEN else heading or f"column_{place + 1}"
            names[place] = unused_name(stem, lambda name: name.lower() in taken)
            taken.add(names[place].lower())
    return dict(sorted(names.items()))


def unused_name(stem: str, is_taken: Callable[[str], bool]) -> str:
    numbered = (f"{stem}_{number}" for number in count(2))
    return next(name for name in numbered if not is_taken(name)) if is_taken(stem) else stem


class BadRows:
    """Warns of the rows of one list that give no seed. `unit` is the word for what a row's number counts."""

    def __init__(self, name: str, unit: str, warn: Callable[[str], None], masking: Masking) -> None:
        self._name, self._unit, self._warn, self._masking = name, unit, warn, masking
        self._counts: Counter[str] = Counter()

    def add(self, number: int, words: str, text: str) -> None:
        self._counts[words] += 1
        if self._counts[words] <= _MAX_COMPLAINTS:
            shown = without_password(self._masking.masked(text[:1000]))[:80]
            self._warn(f"{self._name}: {self._unit} {number} {words}, and is skipped: {shown!r}")

    def finish(self) -> None:
        if more := sum(max(0, rows - _MAX_COMPLAINTS) for rows in self._counts.values()):
            self._warn(f"{self._name}: {more} more {self._unit}s were skipped")
