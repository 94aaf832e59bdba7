"""Lays a table out in rows and columns, and tells the rows that hold data from those that only arrange a page."""

from collections.abc import Iterator

from raycrawl.web.main_content.tree.blocks import CELLS, HEADINGS, Block

_ROW_GROUPS = ("thead", "tbody", "tfoot")
_MAX_SPANNED_COLUMNS = 100  # Spans count only this far, so that a short page cannot ask for a million empty cells.
_LONG_CELL = 400


def rows_of(table: Block) -> Iterator[Block]:
    for child in table.children:
        if child.tag in _ROW_GROUPS:
            yield from rows_of(child)
        elif child.tag != "caption":
            yield child


def is_layout(table: Block) -> bool:
    """Whether the table is no table to a reader: it says so, or it is a frame around one column of content."""
    if table.attribute("role") in ("presentation", "none"):
        return True
    rows = list(rows_of(table))
    if has_header(table) or any(len(row.children) > 1 for row in rows):
        return False
    return len(rows) < 2 or not all(fits_on_a_line(row, is_data=False) for row in rows)


def holds_data(table: Block) -> bool:
    """Whether the table surely is one of data: it has a header or several short rows, and no table in it."""
    rows = list(rows_of(table))
    if is_layout(table) or any(block.tag == "table" for row in rows for block in row.walk()):
        return False
    return has_header(table) or (len(rows) > 2 and all(fits_on_a_line(row, is_data=False) for row in rows))


def has_header(table: Block) -> bool:
    first = next(rows_of(table), None)
    if first is None:
        return False
    is_named = [cell.tag == "th" for cell in first.children if cell.size]
    return any(child.tag == "thead" for child in table.children) or (bool(is_named) and all(is_named))


def fits_on_a_line(row: Block, *, is_data: bool) -> bool:
    """Whether a row can be one line without harm. `is_data` says that its table is known to hold data."""
    if row.tag != "tr" or any(cell.tag not in CELLS for cell in row.children):
        return False
    for cell in row.children:
        leaves = 0
        for block in cell.walk():
            if block.tag == "pre" and "\n" in "".join(run.text for run in block.runs).strip():
                return False
            if block.tag in HEADINGS or block.tag == "table":
                return False
            leaves += sum(run.text == "\n" for run in block.runs) + (1 if block.runs else 0)
        if not is_data and cell.size > _LONG_CELL and leaves > 2:
            return False
    return True


def grid_of(rows: list[Block]) -> Iterator[list[Block | None]]:
    """Each row's cells by column. A place that a span covers is None, so that later cells stay under their headers."""
    covered_until: dict[int, int] = {}
    for number, row in enumerate(rows):
        places: list[Block | None] = []
        for cell in row.children:
            while covered_until.get(len(places), 0) > number:
                places.append(None)
            start = len(places)
            end = min(start + _span(cell, "colspan"), _MAX_SPANNED_COLUMNS)
            covered_until |= dict.fromkeys(range(start, end), number + _span(cell, "rowspan"))
            places += [cell, *[None] * (end - start - 1)]
        yield places


def _span(cell: Block, name: str) -> int:
    value = cell.attribute(name).strip()
    return max(int(value), 1) if value.isdecimal() and len(value) < 6 else 1
