"""Reads a `Table` as Arrow batches, with each cell as it was written.

Python takes most of a minute to split ten million lines, and Arrow a few seconds. So Arrow gets the *regular* lines,
which hold one whole row with the expected number of cells. The `Table` reads the others, and both give the same cells.

A batch has the columns `line` and `text`, as a `Row` has. The cells follow in the columns `0`, `1` and so on, where an
empty or missing cell is null. The last column, `extra`, lists the cells of a row that has more than the others.
"""

from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from raycrawl.inputs.tables import PADDING, SPACES, Line, Table, WrittenRow

_BATCH_LINES, _BATCH_CHARACTERS = 20_000, 2**22
_LINES_AT_ONCE = 100
_WIDEST_REGULAR = 500  # RE2 limits the size of a pattern.
_NO_COMMENT = r'"?[0-9A-Za-z\x{c0}-\x{1fff}\x{3041}-\x{d7ff}]'  # `Table` skips no line that begins so.


def row_batches(table: Table, delimiter: str | None, width: int) -> Iterator[pa.RecordBatch]:
    """Every row, in the file's order. `width` is the number of cells that a row is expected to have."""
    cells = [(str(place), pa.string()) for place in range(width)]
    schema = pa.schema([("line", pa.int64()), ("text", pa.string()), *cells, ("extra", pa.list_(pa.string()))])
    lines = table.lines()
    while some := _some_lines(lines):
        texts = pa.array(list(map(itemgetter(1), some)), pa.string())
        block = _Block(some, _are_regular(texts, delimiter, width), lines)
        others = [_record(row, width) for row in table.written_rows(block.irregular(), block.following(), delimiter)]
        first, _ = some[0]
        numbers = pa.array(first + np.flatnonzero(block.is_regular))
        regular = texts.filter(block.is_regular)
        columns = [numbers, regular, *_split(regular, delimiter, width), pa.nulls(len(regular), pa.list_(pa.string()))]
        batch = pa.record_batch(columns, schema)
        if others:
            batch = pa.concat_batches([batch, pa.record_batch(list(zip(*others, strict=True)), schema)]).sort_by("line")
        yield batch


def cells_of(record: dict[str, Any]) -> list[str]:
    """The cells of one of a batch's rows. There are at least as many as the batch has columns for."""
    _, _, *cells, extra = record.values()
    return [cell or "" for cell in cells] + (extra or [])


class _Block:
    """Some lines in a row. A line that turns out to lie within a quoted cell stops being regular."""

    def __init__(self, lines: list[Line], is_regular: Any, rest_of_file: Iterator[Line]) -> None:
        self._lines, self.is_regular, self._rest_of_file = lines, is_regular, rest_of_file
        self._next = 0

    def irregular(self) -> Iterator[Line]:
        for index in np.flatnonzero(~self.is_regular).tolist():
            if index >= self._next:
                self._next = index + 1
                yield self._lines[index]

    def following(self) -> Iterator[Line]:
        """The lines after the latest one that either method has given."""
        while self._next < len(self._lines):
            self.is_regular[self._next] = False
            self._next += 1
            yield self._lines[self._next - 1]
        yield from iter(lambda: next(self._rest_of_file, None), None)


def _some_lines(lines: Iterator[Line]) -> list[Line]:
    some: list[Line] = []
    size = 0
    while len(some) < _BATCH_LINES and size < _BATCH_CHARACTERS and (more := list(islice(lines, _LINES_AT_ONCE))):
        some += more
        size += sum(map(len, map(itemgetter(1), more)))
    return some


def _are_regular(texts: pa.Array, delimiter: str | None, width: int) -> Any:
    if width > _WIDEST_REGULAR or not (delimiter or "").isascii():
        return np.zeros(len(texts), bool)
    is_regular = pc.match_substring_regex(texts, f"^{_NO_COMMENT}")
    if delimiter:
        between = rf"\x{ord(delimiter):02x}"
        cell = "[!#-~]+" if delimiter == SPACES else f'(?:[^"{between}]*|"(?:[^"]|"")*")'
        is_regular = pc.and_(is_regular, pc.match_substring_regex(texts, f"^{cell}(?:{between}{cell}){{{width - 1}}}$"))
    return is_regular.to_numpy(zero_copy_only=False, writable=True)


def _split(texts: pa.Array, delimiter: str | None, width: int) -> list[pa.Array]:
    if delimiter is None or not texts:
        return [texts] * width
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")[0].as_buffer()
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(joined),
        csv.ReadOptions(column_names=names, block_size=len(joined) + 1, use_threads=False),
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True),
    )
    return [column.combine_chunks() for column in table.columns]


def _record(row: WrittenRow, width: int) -> tuple[Any, ...]:
    line, cells, text = row
    usual = [cell or None for cell in cells[:width]]
    extra = cells[width:]
    return line, text, *usual, *[None] * (width - len(usual)), extra if "".join(extra).strip(PADDING) else None
