"""Data on its way to a terminal, a JSON reader or a spreadsheet. Text from the web stays text in each."""

import base64
import csv
import json
import math
import re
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
_MIN_COLUMN = 12
_IS_FORMULA = re.compile(r"[\s\ufeff]*[=+@\uff1d\uff0b\uff0d\uff20-]| *[\t\r]").match


def say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def to_json(value: Any) -> str:
    text = json.dumps(_plain(value), ensure_ascii=False)
    return CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def distinct(names: Sequence[str]) -> list[str]:
    return [name if names.index(name) == i else f"{name}_{i}" for i, name in enumerate(names)]


def print_json(names: Sequence[str], rows: Rows) -> None:
    keys, separator = distinct(names), ""
    sys.stdout.write("[")
    for row in rows:
        sys.stdout.write(separator + to_json(dict(zip(keys, row, strict=True))))
        separator = ",\n "
    sys.stdout.write("]\n")


def print_csv(names: Sequence[str], rows: Rows, file: TextIO | None = None) -> None:
    file = file or sys.stdout
    # Before Python 3.13 a carriage return is quoted only if lines end in one.
    writer, on_terminal = csv.writer(SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))), file.isatty()
    for row in chain([names], rows):
        # A spreadsheet would run a cell that begins like a formula.
        cells = ["'" * (isinstance(v, str) and bool(_IS_FORMULA(v))) + _text(v) for v in row]
        writer.writerow(map(printable, cells) if on_terminal else cells)


def print_table(names: Sequence[str], rows: Rows, width: int | None = None, to_right: Sequence[int] = ()) -> None:
    """Columns are sized by the first rows. With `width`, the widest are cut to fit it."""
    lines = ([_table_cell(value) for value in row] for row in chain([names], rows))
    first = list(islice(lines, _ROWS_TO_MEASURE))
    widths = [max(map(cell_len, column)) for column in zip(*first, strict=True)]
    most = max(widths) if width else 200
    while width and most > _MIN_COLUMN and sum(min(w, most) + 2 for w in widths) - 2 > width:
        most = min(most - 1, width)
    widths = [min(w, most) for w in widths]
    for cells in chain(first[:1], [["-" * w for w in widths]], first[1:], lines):
        fitted = (
            cell.rjust(w) if place in to_right else _fit(cell, w, cut=width is not None)
            for place, (cell, w) in enumerate(zip(cells, widths, strict=True))
        )
        print("  ".join(fitted).rstrip())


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
