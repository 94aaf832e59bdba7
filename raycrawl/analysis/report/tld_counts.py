"""The reader of a CSV file of pages by top-level domain. It accepts the many forms in which such a file is saved."""

import re
from collections import defaultdict
from typing import NamedTuple

from raycrawl.errors import BadInput
from raycrawl.inputs.files import NOT_UTF8, UNDECODED
from raycrawl.inputs.tables import Row, Table
from raycrawl.web.urls import dotted_suffix

MOST_LINES = 100_000

_TITLE_LINES = 10  # A row of headings is looked for among this many of the first rows.
_TLD_HEADING = re.compile(
    r"(?:cc|g|e)?tlds?\b.*|top.level.domains?|(?:public.)?suffix|domain|extension", re.I
).fullmatch
# These tests for the heading of the counts are tried in turn, so a column of pages wins over any other count.
_COUNT_HEADINGS = [
    re.compile(name, re.I).search for name in (r"^(?:\w+[ _])?pages?$", r"count|pages|urls", r"^n$|share")
]
_IS_TLD = re.compile(r"[a-z][a-z\d-]{1,62}").fullmatch
# This matches a number with thousands separators, and captures the separator.
_IS_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,.])\d{3})(?:\1\d{3})*(?:(?!\1)[,.]\d+)?").fullmatch
_IS_NUMBER = re.compile(r"\d{1,18}(?:\.\d+)?(?:e[+-]?\d\d?)?|\.\d+", re.I).fullmatch
_TOTALS = {"total", "totals", "grand total", "sum", "subtotal"}


class _Columns(NamedTuple):
    """The positions of the two columns that are read."""

    tld: int
    amount: int


def read_tld_counts(name: str) -> dict[str, float]:
    """Return the count for each TLD, which may also be a share. The counts of `co.uk` and of `uk` are added up."""
    table = Table(name, "the base", is_comment=lambda _: False)  # The headings may be in a comment.
    rows = []
    for row in table.rows(table.best_delimiter(_readable_rows)):
        if row.line > MOST_LINES:
            raise BadInput(f"{name} has over {MOST_LINES:,} lines, so it is no list of TLDs")
        rows.append(row)
    start, columns = _headings(rows)
    entries = []
    for number, cells, text in rows[start:]:
        if cells[0].startswith("#") or _TOTALS.intersection(cell.lower().rstrip(":") for cell in cells):
            continue
        tld, amount = _entry(cells, columns)
        if not tld or amount is None:
            cause = NOT_UTF8 if UNDECODED in text else "is not a TLD and a count"
            raise BadInput(f"{name}: line {number} {cause}: {text[:80]!r}")
        entries.append((tld, amount))
    # 12.345 means twelve thousand and more, unless something else in the file shows that its mark is a decimal point.
    decimal_marks = {mark for _, amount in entries if not _IS_GROUPED(amount) for mark in ",." if mark in amount}
    if any("%" in cell for row in rows[start:] for cell in row.cells[:2]):
        decimal_marks = {",", "."}
    counts: defaultdict[str, float] = defaultdict(float)
    for tld, amount in entries:
        counts[tld] += _number(amount, decimal_marks)
    if not any(counts.values()):
        raise BadInput(f"{name} holds no count of a TLD; give lines such as com,1200")
    return dict(counts)


def _readable_rows(rows: list[Row]) -> int:
    """Count the rows that give a TLD and an amount. The delimiter that makes the most rows readable is chosen."""
    start, columns = _headings(rows)
    return sum(all(_entry(row.cells, columns)) for row in rows[start:])


def _headings(rows: list[Row]) -> tuple[int, _Columns | None]:
    """Return the index of the first row of counts, and the columns if a row of headings names them."""
    for number, (_, cells, _) in enumerate(rows[:_TITLE_LINES]):
        tld = next((n for n, cell in enumerate(cells) if _TLD_HEADING(cell.lstrip("# "))), None)
        count = next((n for fits in _COUNT_HEADINGS for n, cell in enumerate(cells) if n != tld and fits(cell)), None)
        if tld is not None and count is not None:
            return number + 1, _Columns(tld, count)
        if all(_entry(cells, None)):
            return number, None
    return 0, None


def _entry(cells: list[str], columns: _Columns | None) -> tuple[str | None, str | None]:
    """Return a row's TLD and its amount as text. Either is None if it is missing.

    Without `columns`, the TLD is the first cell that can be one. The amount is the first number after it, or else
    before it.
    """
    if columns:
        return (_tld(cells[columns.tld]), _amount(cells[columns.amount])) if len(cells) > max(columns) else (None, None)
    place = next((n for n, cell in enumerate(cells) if _tld(cell)), 0)
    return _tld(cells[place]), next(filter(None, map(_amount, cells[place + 1 :] + cells[:place])), None)


def _tld(cell: str) -> str | None:
    try:
        tld = dotted_suffix(cell).rpartition(".")[2]
    except ValueError:
        return None
    return tld if _IS_TLD(tld) and UNDECODED not in cell else None


def _amount(cell: str) -> str | None:
    amount = re.sub(r"[\s'_%\u2019]", "", cell)
    return amount if _IS_GROUPED(amount) or _IS_NUMBER(amount.replace(",", ".")) else None


def _number(amount: str, decimal_marks: set[str]) -> float:
    grouped = _IS_GROUPED(amount)
    if grouped and (grouped[1] not in decimal_marks or len(re.findall("[,.]", amount)) > 1):
        amount = amount.replace(grouped[1], "")
    return float(amount.replace(",", "."))
