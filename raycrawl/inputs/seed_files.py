"""Reads the seeds of a seed list, which is a plain list or has them in one column of a table.

The layout is decided once, from the first rows: first the delimiter, then the header and the column. The whole file is
then streamed with that layout. A layout that is ambiguous stops the command, but a single bad line is only reported and
skipped.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from raycrawl.errors import BadInput
from raycrawl.inputs.files import NOT_UTF8, UNDECODED
from raycrawl.inputs.seed_columns import choose_column, has_heading, header_of, named_column, without_comment
from raycrawl.inputs.seed_delimiters import choose_delimiter
from raycrawl.inputs.seeds import parse_seed
from raycrawl.inputs.tables import Row, Table
from raycrawl.records.requests import Request
from raycrawl.web.urls import after_origin

_MAX_COMPLAINTS = 100  # This many bad lines are reported for each cause. The rest are only counted.
_NO_SEED = "holds no HTTP(S) URL or domain"
_SPACE = "has a space after or in its URL (write one that belongs to it as %20, and start a comment with #)"
_TOO_WIDE = "has more cells than the other rows (put a cell that holds the delimiter in quotes)"
_HAS_SPACED_URL = re.compile(r"(?i)https?://\S+\s+\S").match


class _Layout(NamedTuple):
    """Where the seeds are in a file."""

    delimiter: str | None  # This is None for a plain list.
    header: Row | None
    column: int = 0  # This is an index, from 0.
    width: int = 1  # A row is expected to have this many cells.

    def seed_in(self, row: Row) -> Request | str:
        """The row's seed, or the words that say why it has none."""
        if self.header and row.line < self.header.line:
            return "is above the header"
        cell = without_comment(row.cells[self.column]) if self.column < len(row.cells) else ""
        if UNDECODED in cell:
            return NOT_UTF8
        if self.delimiter is None:
            cell = cell.rstrip(",;")
            # In a plain list, only quotes can show that what follows a space is still the URL.
            if _HAS_SPACED_URL(cell):
                return _SPACE
        seed = parse_seed(cell)
        if seed is None:
            if _HAS_SPACED_URL(cell):
                return _SPACE
            return _NO_SEED if self.delimiter is None else f"{_NO_SEED} in column {self.column + 1}"
        return _TOO_WIDE if len(row.cells) > self.width and self._may_be_misread(row, seed) else seed

    def _may_be_misread(self, row: Row, seed: Request) -> bool:
        """Whether an unquoted delimiter in this overlong row may have moved the seed's column or cut its URL short."""
        if self.delimiter not in (",", ";") or not any(row.cells[self.width :]):
            return False
        return after_origin(seed.url) != "/" or not all(cell.isdigit() for cell in row.cells[: self.column])


def read_seed_file(name: str, warn: Callable[[str], None], column: str | None = None) -> Iterator[Request]:
    """The seeds in a file, or on standard input for `-`. Each bad line is reported and skipped.

    `column` is the job's `seeds_column`.
    """
    table = Table(name, "the seed file")
    try:
        layout = _layout_of(table, column, lambda message: warn(f"{name}: {message}"))
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None
    skipped: Counter[str] = Counter()
    for row in table.rows(layout.delimiter):
        if layout.header and row.cells == layout.header.cells:  # Files that were joined repeat their header.
            continue
        found = layout.seed_in(row)
        if isinstance(found, Request):
            yield found
            continue
        skipped[found] += 1
        if skipped[found] <= _MAX_COMPLAINTS:
            warn(f"{name}: line {row.line} {found}, and is skipped: {row.text[:80]!r}")
    if more := sum(max(0, count - _MAX_COMPLAINTS) for count in skipped.values()):
        warn(f"{name}: {more} more lines were skipped")


def _layout_of(table: Table, column: str | None, warn: Callable[[str], None]) -> _Layout:
    delimiter, is_unsure = choose_delimiter(table, column)
    rows = table.sample(delimiter)
    header = header_of(rows, column)
    if delimiter is None:
        if is_unsure:
            warn("each line is read as one URL, commas and all; if the file has columns, set seeds_column to 1")
        if column and column != "1" and not (header and has_heading(header, column)):
            warn(f"it has only one column, so seeds_column {column!r} is not used")
        return _Layout(None, header)
    if is_unsure:
        warn(f"each line is read up to its first {delimiter!r}; if the URLs go on past it, add a first line `url`")
    below = [row for row in rows if not header or (row.line > header.line and row.cells != header.cells)]
    place = named_column(column, header, rows) if column else choose_column(header, below)
    widths = Counter(len(row.cells) for row in below)
    usual_width = max(widths, key=lambda width: (widths[width], -width), default=0)
    return _Layout(delimiter, header, place, len(header.cells) if header and header.cells[1:] else usual_width)
