"""Figures in words and tables, for the terminal and for HTML alike. Every string here is plain text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Table(NamedTuple):
    names: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    numeric: Sequence[int] = ()  # the columns that are set to the right


class Plot(NamedTuple):
    description: str
    svg: bytes


Block = str | Table | Plot


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


def table(caption: str, headings: str, rows: Iterable[Sequence[object]]) -> list[Block]:
    """No table if there is no row. `|` parts the headings, and `>` begins that of a column of numbers."""
    names = headings.split("|")
    cells = [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows]
    numeric = [place for place, name in enumerate(names) if name.startswith(">")]
    return [Table([name.lstrip(">") for name in names], cells, caption, numeric)] if cells else []


def number(value: object) -> str:
    if not isinstance(value, int | float):
        return "-" if value is None else str(value)
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def percent(share: float | None) -> str:
    """Never 0% for some, nor 100% for nearly all."""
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
