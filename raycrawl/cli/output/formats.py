"""Printing rows as a table, as JSON or as CSV, and printing messages.

Much of what is printed comes from the web. So each format escapes whatever its reader would otherwise act on: control
characters for a terminal, and formulas for a spreadsheet.
"""

import base64
import csv
import json
import math
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any, TextIO

from rich.cells import cell_len, set_cell_size

from raycrawl.text import CONTROLS, printable

Rows = Iterable[Sequence[Any]]

_ROWS_TO_MEASURE = 1000
_NARROWEST_COLUMN = 12
_WIDEST_PADDED_COLUMN = 200
_COLUMN_GAP = "  "
_IS_FORMULA = re.compile(r"[\s\ufeff]*[=+@\uff1d\uff0b\uff0d\uff20-]| *[\t\r]").match


def terminal_width() -> int | None:
    """Return None if stdout is not a terminal."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def say(message: str) -> None:
    """Print a message to stderr, since stdout is kept for results."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def to_json(value: Any) -> str:
    text = json.dumps(_plain(value), ensure_ascii=False)
    return CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Add its position to each repeat of a column name, since SQL allows repeats and a JSON object does not."""
    return [name if names.index(name) == i else f"{name}_{i}" for i, name in enumerate(names)]


def print_json(names: Sequence[str], rows: Rows) -> None:
    keys = distinct_names(names)
    separator = ""
    sys.stdout.write("[")
    for row in rows:
        sys.stdout.write(separator + to_json(dict(zip(keys, row, strict=True))))
        separator = ",\n "
    sys.stdout.write("]\n")


def print_csv(names: Sequence[str], rows: Rows, file: TextIO | None = None) -> int:
    """Write the headings and the rows to `file`, or to stdout. Return the number of rows."""
    file = file or sys.stdout
    # Before Python 3.13, `csv` quotes a carriage return only if its lines end in one. So it is left to end them in
    # CRLF, and each ending is then replaced.
    writer = csv.writer(SimpleNamespace(write=lambda line: file.write(line.removesuffix("\r\n") + "\n")))
    on_terminal, lines = file.isatty(), 0
    for row in chain([names], rows):
        cells = map(_csv_cell, row)
        writer.writerow(map(printable, cells) if on_terminal else cells)
        lines += 1
    return lines - 1


def _csv_cell(value: Any) -> str:
    """A spreadsheet would run a text that begins like a formula, so such a text gets an apostrophe in front."""
    return f"'{value}" if isinstance(value, str) and _IS_FORMULA(value) else _text(value)


def print_table(names: Sequence[str], rows: Rows, width: int | None = None, to_right: Sequence[int] = ()) -> None:
    """Print aligned columns, which are sized by the first rows so that a long result need not be held in memory.

    With `width`, the widest columns are cut to fit it. The columns at the positions `to_right` are aligned right.
    """
    lines = ([_table_cell(value) for value in row] for row in chain([names], rows))
    first = list(islice(lines, _ROWS_TO_MEASURE))
    widths = _column_widths([max(map(cell_len, column)) for column in zip(*first, strict=True)], width)
    headings, *measured = first
    for cells in chain([headings, ["-" * w for w in widths]], measured, lines):
        fitted = (
            cell.rjust(w) if place in to_right else _fit(cell, w, cut=width is not None)
            for place, (cell, w) in enumerate(zip(cells, widths, strict=True))
        )
        print(_COLUMN_GAP.join(fitted).rstrip())


def _column_widths(wanted: list[int], width: int | None) -> list[int]:
    """Lower a common limit on the columns' widths until the table fits in `width`, or the limit is at its least."""
    if not width:
        return [min(each, _WIDEST_PADDED_COLUMN) for each in wanted]
    limit = max(wanted)
    room = width - len(_COLUMN_GAP) * (len(wanted) - 1)
    while limit > _NARROWEST_COLUMN and sum(min(each, limit) for each in wanted) > room:
        limit = min(limit - 1, width)
    return [min(each, limit) for each in wanted]


def _fit(cell: str, width: int, *, cut: bool) -> str:
    length = cell_len(cell)
    return set_cell_size(cell, width - 1) + "…" if cut and length > width else cell + " " * (width - length)


def _table_cell(value: Any) -> str:
    return printable(value.decode(errors="replace") if isinstance(value, bytes) else _text(value))


def _text(value: Any) -> str:
    plain = _plain(value)
    if plain is None:
        return ""
    return plain if isinstance(plain, str) else to_json(plain)


def _plain(value: Any) -> Any:
    """Convert a value from DuckDB to one that JSON can hold. Bytes become base64, and NaN and infinity become null."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case bytes():
            return base64.b64encode(value).decode()
        case dict():
            return {str(key): _plain(inner) for key, inner in value.items()}
        case list() | tuple():
            return [_plain(inner) for inner in value]
        case date() | time():
            return value.isoformat()
    return str(value)
