"""Reads the rows of a seed list in text, which is a plain list or has the seeds in one column of a table.

The layout is decided once, from the first rows: first the delimiter, then the header and the column. The whole file is
then streamed with that layout. A layout that is ambiguous stops the command, but a single bad row is only reported, and
kept with the reason why it has no seed.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from raycrawl.errors import BadInput
from raycrawl.inputs.files import NOT_UTF8, UNDECODED
from raycrawl.inputs.lists.plain_seeds import may_hold
from raycrawl.inputs.lists.row_batches import cells_of, row_batches
from raycrawl.inputs.lists.seed_columns import choose_column, has_heading, header_of, named_column
from raycrawl.inputs.lists.seed_delimiters import choose_delimiter
from raycrawl.inputs.lists.seed_rows import EXTRA_CELLS, BadRows, Fault, Verdicts, own_names, seed_in_cell, seed_rows
from raycrawl.inputs.tables import PADDING, Row, Table
from raycrawl.records.requests import Request
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import after_origin

_TOO_WIDE = Fault(
    "too_many_cells", "has more cells than the other rows (put a cell that holds the delimiter in quotes)"
)


class _Layout(NamedTuple):
    """Where the seeds are in a file."""

    delimiter: str | None  # This is None for a plain list.
    header: Row | None
    column: int = 0  # This is an index, from 0.
    width: int = 1  # A row is expected to have this many cells.

    def seed_in(self, cells: list[str]) -> Request | Fault:
        seed = seed_in_cell(cells[self.column].strip(PADDING), None if self.delimiter is None else self.column)
        if len(cells) > self.width and isinstance(seed, Request) and self._may_be_misread(cells, seed):
            return _TOO_WIDE
        return seed

    def _may_be_misread(self, cells: list[str], seed: Request) -> bool:
        """Whether an unquoted delimiter in this overlong row may have moved the seed's column or cut its URL short."""
        cells = [cell.strip(PADDING) for cell in cells]
        if self.delimiter not in (",", ";") or not any(cells[self.width :]):
            return False
        return after_origin(seed.url) != "/" or not all(cell.isdigit() for cell in cells[: self.column])


def read_text_list(name: str, warn: Callable[[str], None], column: str | None, masking: Masking) -> Iterator[pa.Table]:
    """The rows of a file, or of standard input for `-`, in the batches of seed_rows.py. `column` is `seeds_column`."""
    table = Table(name, "the seed file")
    try:
        layout = _layout_of(table, column, lambda message: warn(f"{name}: {message}"))
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None
    headings = dict(enumerate(layout.header.cells if layout.header else ()))
    names = own_names([headings.get(place, "") for place in range(layout.width)], layout.column)
    bad_rows = BadRows(name, "line", warn, masking)
    has_warned = False
    for batch in row_batches(table, layout.delimiter, layout.width):
        if rows := (_without_header(batch, layout.header, bad_rows) if layout.header else batch):
            if not has_warned and (line := _first_undecoded(rows, names)):
                has_warned = True
                warn(f"{name}: line {line} has a cell that {NOT_UTF8}; such bytes are stored as {UNDECODED}")
            yield _as_seed_rows(rows, layout, names, bad_rows)
    bad_rows.finish()


def _without_header(rows: pa.RecordBatch, header: Row, bad_rows: BadRows) -> pa.RecordBatch:
    """Drop the header and any title above it. Files that were joined repeat their header."""
    may_repeat = pc.equal(pc.utf8_trim(rows["0"].fill_null(""), PADDING), header.cells[0])
    dropped = []
    for record in rows.filter(pc.or_(pc.less_equal(rows["line"], header.line), may_repeat)).to_pylist():
        row = Row.of((record["line"], cells_of(record), record["text"]))
        is_header = list(filter(None, row.cells)) == list(filter(None, header.cells))
        if is_header or row.line <= header.line:
            dropped.append(row.line)
        if row.line < header.line and not is_header:
            bad_rows.add(row.line, "is above the header", row.text)
    return rows.filter(pc.invert(pc.is_in(rows["line"], pa.array(dropped)))) if dropped else rows


def _first_undecoded(rows: pa.RecordBatch, places: Iterable[int]) -> int | None:
    """The first line on which one of these columns has bytes that could not be decoded."""
    columns = [rows[str(place)] for place in places if may_hold(rows[str(place)], UNDECODED)]
    lines = [line for column in columns for line in rows["line"].filter(pc.match_substring(column, UNDECODED))[:1]]
    return min((line.as_py() for line in lines), default=None)


def _as_seed_rows(rows: pa.RecordBatch, layout: _Layout, names: dict[int, str], bad_rows: BadRows) -> pa.Table:
    inputs = rows[str(layout.column)]
    verdicts = Verdicts(inputs)
    indexes = pc.indices_nonzero(pc.or_(verdicts.is_open, rows["extra"].is_valid()))
    for index, record in zip(indexes.to_pylist(), rows.take(indexes).to_pylist(), strict=True):
        verdicts.give(index, found := layout.seed_in(cells_of(record)))
        if isinstance(found, Fault):
            bad_rows.add(record["line"], found.words, record["text"].strip(PADDING))
    own = {name: rows[str(place)] for place, name in names.items()}
    return seed_rows(rows["line"], inputs, verdicts, own | {EXTRA_CELLS: rows["extra"]})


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
    width = len(header.cells) if header and header.cells[1:] else usual_width
    return _Layout(delimiter, header, place, max(width, place + 1))
