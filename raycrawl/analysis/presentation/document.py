"""The parts of a document, and the formatting of numbers, for the terminal and for HTML alike.

Every string here is plain text. Whatever shows a document must escape it, since much of it comes from the web.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

LONGEST_TEXT = 300


class Lead(NamedTuple):
    """A sentence that stands out, because it gives a section's conclusion."""

    text: str


class Bullet(NamedTuple):
    text: str
    lines: Sequence[str] = ()  # These are URLs or commands. Each is shown below the text, and can be copied whole.


class Bullets(NamedTuple):
    items: Sequence[Bullet]


class Table(NamedTuple):
    names: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    numeric: Sequence[int] = ()  # These are the positions of the columns that are aligned right.


class Plot(NamedTuple):
    description: str
    svg: bytes


Block = str | Lead | Bullets | Table | Plot  # A string is a paragraph.


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


def sections_of(blocks_by_title: Mapping[str, Sequence[Block]]) -> list[Section]:
    """Return a section for each title that has a block."""
    return [Section(title, blocks) for title, blocks in blocks_by_title.items() if blocks]


def table(caption: str, headings: str, rows: Iterable[Sequence[object]]) -> list[Block]:
    """Return a list that holds one table, or an empty list if there is no row.

    `|` separates the headings, and `>` begins the heading of a column of numbers, as in `host|>pages`.
    """
    names = headings.split("|")
    cells = [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows]
    numeric = [place for place, name in enumerate(names) if name.startswith(">")]
    return [Table([name.lstrip(">") for name in names], cells, caption, numeric)] if cells else []


def sparse_table(caption: str, headings: str, rows: Iterable[Sequence[object]]) -> list[Block]:
    """Like `table`, but without the columns in which every cell is 0, None or empty."""
    rows = list(rows)
    kept = [place for place, column in enumerate(zip(*rows, strict=True)) if any(column)]
    names = headings.split("|")
    return table(caption, "|".join(names[place] for place in kept), ([row[place] for place in kept] for row in rows))


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"


def listed(parts: Sequence[str]) -> str:
    """Join the parts as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def number(value: object) -> str:
    """Format a number with thousands separators, or with three digits if it is a float under 100. None becomes -."""
    if not isinstance(value, int | float):
        return "-" if value is None else str(value)
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"


def counted(amount: int, noun: str) -> str:
    return f"1 {noun}" if amount == 1 else f"{amount:,} {noun}s"


def percent(share: float | None) -> str:
    """Format a share. One that is not exactly 0 or 1 is never rounded to 0% or 100%."""
    if share is None:
        return "-"
    if 0 < share < 0.0005 or 0.9995 <= share < 1 - 1e-12:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, length, least in (("days", 86400, 2), ("hours", 3600, 2), ("minutes", 60, 2), ("s", 1, 1)):
        if abs(seconds) >= least * length:
            return f"{number(seconds / length)} {unit}"
    return f"{number(round(seconds * 1000, 1))} ms"


def size(octets: float) -> str:
    for unit, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if octets >= length:
            return f"{number(octets / length)} {unit}"
    return f"{octets:.0f} B"
