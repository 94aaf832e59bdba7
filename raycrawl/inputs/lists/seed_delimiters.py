"""Decides whether a seed list is a table, and with which delimiter. It is decided once, from the first rows.

A URL may hold commas and semicolons, so a line such as `https://a.test/x,y` proves nothing alone. A header that fits a
delimiter settles the question. Without one, each row gives a sign for each delimiter, and the signs are counted. If no
row gives proof either way, the user gets a warning, or is asked to choose.
"""

import re
from collections import Counter
from enum import Enum, auto

from raycrawl.errors import BadInput
from raycrawl.inputs.lists.seed_columns import header_of, is_plain_heading, seed_like, without_comment
from raycrawl.inputs.tables import SPACES, Row, Table

_IS_RANK = re.compile(r"\d+[.)]?|[-*\u2022]").fullmatch
_ENDS_AT_FOLDER = re.compile(r"https?://[^/]+(?:/|/.*/)?", re.IGNORECASE).fullmatch
# A delimiter ends a URL if it follows a slash, or comes before a space, a quote, another URL or the end of the line.
_BEGINS_CELL = re.compile(r'/[,;|]|[,;|](?:["\']|https?://|$)|\s', re.IGNORECASE).search
# A delimiter that begins a path parameter, or comes before a space as URLs spell it (`/Paris,_Texas`), is no delimiter.
_IS_PART_OF_URL = re.compile(r";[\w.-]+=|,(?:_|%20)").match
# This finds a delimiter within a query, or one that is followed by text that looks like the rest of a URL.
_GOES_ON_AS_URL = re.compile(r"[?@].*?[,;|]|[,;|].*(?:[=&]|[a-z]/|\.(?:s?html?|php|aspx?|jpe?g|png|pdf)$)").search
_LEAST_SPLIT_SHARE = 0.9  # Without proof, a file is a plain list unless this share of its rows can be split.


class _Sign(Enum):
    """What one row says about one delimiter."""

    TABLE = auto()  # The row makes sense only as several cells.
    LIST = auto()  # The row is one seed.
    EITHER = auto()  # The row could be one URL, or a URL and further cells.
    NOTHING = auto()  # The row has no seed, however it is read.


def choose_delimiter(table: Table, column: str | None) -> tuple[str | None, bool]:
    """The delimiter, which is None for a plain list, and whether the other reading was also possible."""
    if table.declared_delimiter:
        return table.declared_delimiter, False
    signs = {each: [_sign(row, each, column) for row in rows] for each, rows in table.samples.items()}
    headed = [each for each, rows in table.samples.items() if each != SPACES and _fits_header(rows, column)]
    if headed:
        return max(headed, key=lambda each: _strength(table.samples[each], signs[each], each)), False
    for delimiter in sorted(signs, key=lambda each: _strength(table.samples[each], signs[each], each), reverse=True):
        count = Counter(signs[delimiter])
        if count[_Sign.TABLE] + count[_Sign.EITHER] <= count[_Sign.LIST]:
            continue
        if count[_Sign.TABLE]:
            if count[_Sign.TABLE] >= count[_Sign.LIST]:
                return delimiter, False
        elif not header_of(table.sample(None), column):
            rows = table.samples[delimiter]
            unsure = [row for row, sign in zip(rows, signs[delimiter], strict=True) if sign is _Sign.EITHER]
            return _without_proof(delimiter, unsure, count[_Sign.LIST], column)
    return None, False


def _without_proof(delimiter: str, unsure: list[Row], plain: int, column: str | None) -> tuple[str | None, bool]:
    """Decide for a file in which no row proves that it is a table. The result is as for `choose_delimiter`.

    Each of the `unsure` rows could be one URL or several cells. `plain` is the number of rows that are surely one URL.
    """
    if column:
        return delimiter, False
    if len(unsure) == 1 or len(unsure) < _LEAST_SPLIT_SHARE * (len(unsure) + plain):
        return None, True
    is_regular = not plain and len({len(row.cells) for row in unsure}) == 1
    if is_regular and not all(_GOES_ON_AS_URL(row.text[:2000]) for row in unsure):
        return delimiter, True
    raise BadInput(
        f"line {unsure[0].line}, like most, may be one URL or columns with {delimiter!r} between them: "
        f"{unsure[0].text[:80]!r}. For whole URLs, add a first line `url`. For columns, set seeds_column to 1."
    )


def _fits_header(rows: list[Row], column: str | None) -> bool:
    """Whether the rows, as one delimiter has split them, begin with a header of several cells."""
    header = header_of(rows, column)
    if header is None or len(header.cells) == 1:
        return False
    if any(map(is_plain_heading, header.cells)) and ", " not in header.text:  # ", " suggests a title.
        return True
    below = [row for row in rows if row.line > header.line]
    return 2 * sum(len(row.cells) > 1 for row in below) > len(below)


def _strength(rows: list[Row], signs: list[_Sign], delimiter: str) -> tuple[int, bool, bool, int]:
    """A key by which the best delimiter is the greatest. The best one splits the most rows.

    Of two that split as many, the tab wins and spaces lose. After that, the one that ends the URLs earlier wins.
    """
    split = [row for row, sign in zip(rows, signs, strict=True) if sign in (_Sign.TABLE, _Sign.EITHER)]
    length = sum(len(next(filter(seed_like, row.cells), "")) for row in split)
    return len(split), delimiter == "\t", delimiter != SPACES, -length


def _sign(row: Row, delimiter: str, column: str | None) -> _Sign:
    text = without_comment(row.text)
    is_one_seed = seed_like(text) is not None
    if len(row.cells) == 1 or (is_one_seed and delimiter not in text):
        return _Sign.LIST if is_one_seed else _Sign.NOTHING
    if not any(map(seed_like, row.cells)):
        return _Sign.NOTHING
    if delimiter == SPACES:
        return _Sign.TABLE if column or _is_spaced_row(row.cells) else _Sign.LIST
    if is_one_seed and _IS_PART_OF_URL(text, len(text.partition(delimiter)[0])):
        return _Sign.LIST
    return _Sign.EITHER if is_one_seed and not _BEGINS_CELL(text) else _Sign.TABLE


def _is_spaced_row(cells: list[str]) -> bool:
    """Whether words with spaces between them are cells, and not prose or a URL with a space in its path.

    They are cells if they are a rank and a name, or if the first is a URL that has plainly ended.
    """
    if _IS_RANK(cells[0]):
        return seed_like(cells[1]) is not None
    return bool(_ENDS_AT_FOLDER(cells[0]) or ("/" not in cells[0] and len(cells) == 2 and cells[1].isdigit()))
