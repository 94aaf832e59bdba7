"""Writes blocks as Markdown (CommonMark, with GitHub's tables) or as plain text."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import groupby

from raycrawl.web.main_content import inline
from raycrawl.web.main_content.tree import tables
from raycrawl.web.main_content.tree.blocks import HEADINGS, LISTS, TEXT, Block, Run, Style

_NAMES_LANGUAGE = re.compile(r"(?:^|\s)(?:lang(?:uage)?-|highlight-(?:source-)?|brush: ?)([\w+#.-]{1,30})").search
_NO_LANGUAGE = ("default", "none", "undefined", "plaintext", "nohighlight")
_BLANK_LINES = re.compile(r"\A(?:[^\S\n]*\n)+")
_LINE_START = re.compile(r"\n(?=[^\n])")
_MAX_REPEATED_HEADER = 300  # A longer header is written once, so that the output stays in proportion to the page.
_SPACE = Run(" ", Style())


class _Writer(ABC):
    """Walks the blocks. Each method gives *pieces*, such as paragraphs, that `GAP` separates."""

    GAP: str

    def write(self, block: Block) -> str:
        return self.GAP.join(self._pieces(block, ""))

    def _pieces(self, block: Block, language: str) -> Iterator[str]:
        """`language` is the programming language that an element around the block names."""
        if block.attributes:
            language = _language_of(block) or language
        tag, piece = block.tag, ""
        if tag == TEXT:
            piece = self._paragraphs(block.runs)
        elif tag == "pre":
            code = _BLANK_LINES.sub("", "".join([run.text for run in block.runs]).replace("\r", "\n")).rstrip()
            piece = code and self._code(code, language)
        elif tag in HEADINGS:
            piece = self._heading(int(tag[1]), _runs_of(block))
        elif tag in LISTS:
            piece = self._list(block)
        elif tag == "blockquote":
            piece = self._quote(self.GAP.join(self._of_children(block, language)))
        elif tag == "table" and not tables.is_layout(block):
            yield from self._of_table(block)
        else:
            yield from self._of_children(block, language)
        if piece:
            yield piece

    def _of_children(self, block: Block, language: str) -> Iterator[str]:
        for child in block.children:
            yield from self._pieces(child, language)

    def _list(self, block: Block) -> str:
        start = block.attribute("start").strip()
        first = int(start) if start.isdecimal() and len(start) < 7 else 1
        items: list[list[str]] = []
        for child in block.children:
            if pieces := list(self._pieces(child, "")):
                if child.tag in LISTS and items:  # Many pages put a nested list after its item, and not in it.
                    items[-1] += pieces
                else:
                    items.append(pieces)
        markers = (f"{first + number}. " if block.tag == "ol" else "- " for number in range(len(items)))
        return "\n".join(self._item(marker, pieces) for marker, pieces in zip(markers, items, strict=True))

    def _of_table(self, table: Block) -> Iterator[str]:
        """A row that does not fit on a line is written as blocks, and the table then goes on under the same header."""
        for caption in table.children:
            if caption.tag == "caption":
                yield from self._pieces(caption, "")
        rows = list(tables.rows_of(table))
        has_header = tables.has_header(table)
        header: list[str] = []
        places_of = dict(zip(rows, tables.grid_of(rows), strict=True))
        for fits, group in groupby(rows, lambda row: tables.fits_on_a_line(row, is_data=has_header)):
            part = list(group)
            if not fits:
                for row in part:
                    yield from self._pieces(row, "")
                continue
            lines = [[self._cell(_runs_of(cell)) if cell else "" for cell in places_of[row]] for row in part]
            if is_first := has_header and part[0] is rows[0]:
                header = lines.pop(0)
            lines = [cells for cells in lines if any(cells)]
            if lines or (is_first and any(header)):
                yield self._table(header, lines)
            if sum(map(len, header)) > _MAX_REPEATED_HEADER:
                header = []

    @abstractmethod
    def _paragraphs(self, runs: list[Run]) -> str: ...

    @abstractmethod
    def _heading(self, level: int, runs: list[Run]) -> str: ...

    @abstractmethod
    def _code(self, code: str, language: str) -> str: ...

    @abstractmethod
    def _quote(self, text: str) -> str: ...

    @abstractmethod
    def _item(self, marker: str, pieces: list[str]) -> str: ...

    @abstractmethod
    def _cell(self, runs: list[Run]) -> str: ...

    @abstractmethod
    def _table(self, header: list[str], rows: list[list[str]]) -> str: ...


class MarkdownWriter(_Writer):
    """Writes Markdown. Links are made absolute against `base`, within a limit that `page_size` sets."""

    GAP = "\n\n"

    def __init__(self, base: str, page_size: int) -> None:
        self._whole_url = inline.whole_urls(base, page_size)

    def _paragraphs(self, runs: list[Run]) -> str:
        return inline.paragraphs(runs, self._whole_url)

    def _heading(self, level: int, runs: list[Run]) -> str:
        plain = (run._replace(style=run.style._replace(is_bold=False)) for run in runs)
        text = re.sub(r"(?<!\S)#+$", r"\\\g<0>", inline.one_line(plain, self._whole_url))
        return text and f"{'#' * level} {text}"

    def _code(self, code: str, language: str) -> str:
        fence = inline.backticks_for(code, 3)
        return f"{fence}{language}\n{code}\n{fence}"

    def _quote(self, text: str) -> str:
        return text and "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))

    def _item(self, marker: str, pieces: list[str]) -> str:
        is_tight = len(pieces) == 2 and pieces[1].startswith(("- ", "1. ")) and not pieces[0].startswith(("-", "|"))
        return marker + _indented(("\n" if is_tight else self.GAP).join(pieces), len(marker))

    def _cell(self, runs: list[Run]) -> str:
        return inline.one_line(runs, self._whole_url).replace("|", "\\|")

    def _table(self, header: list[str], rows: list[list[str]]) -> str:
        """Markdown needs a header that is as wide as the widest row, even if it is empty."""
        width = max(map(len, [header, *rows]))
        lines = [header + [""] * (width - len(header)), ["---"] * width, *rows]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


class PlainTextWriter(_Writer):
    """Gives a line to each heading, paragraph, list item and table row. Only items and rows have any marks."""

    GAP = "\n"

    def _paragraphs(self, runs: list[Run]) -> str:
        lines = (" ".join(line.split()) for line in _text_of(runs).split("\n"))
        return "\n".join(filter(None, lines))

    def _heading(self, level: int, runs: list[Run]) -> str:
        return self._cell(runs)

    def _code(self, code: str, language: str) -> str:
        return code

    def _quote(self, text: str) -> str:
        return text

    def _item(self, marker: str, pieces: list[str]) -> str:
        return marker + _indented(self.GAP.join(pieces), len(marker))

    def _cell(self, runs: list[Run]) -> str:
        """A picture that is all of a cell, such as a tick, is written as its alternative text, unless it is a link."""
        text = _text_of(runs).strip() or " ".join(run.text for run in runs if run.style.href is None)
        return " ".join(text.split())

    def _table(self, header: list[str], rows: list[list[str]]) -> str:
        return "\n".join(" | ".join(cells).strip() for cells in [header, *rows] if any(cells))


def _runs_of(block: Block) -> list[Run]:
    """The runs of all the leaves in a block, for writing on one line."""
    runs: list[Run] = []
    for leaf in block.walk():
        if leaf.tag == "pre":
            runs += [Run(leaf.text(), Style(is_code=True)), _SPACE]
        elif leaf.runs:
            runs += [*leaf.runs, _SPACE]
    return runs


def _text_of(runs: list[Run]) -> str:
    return "".join([run.text for run in runs if run.image is None])


def _indented(text: str, width: int) -> str:
    return _LINE_START.sub("\n" + " " * width, text) if "\n" in text else text


def _language_of(block: Block) -> str:
    if block.tag not in ("pre", "div", "figure"):
        return ""
    named = block.attribute("data-language") or block.attribute("data-lang")
    match = _NAMES_LANGUAGE(f"lang-{named}" if named and block.tag == "pre" else block.attribute("class"))
    return match[1].lower() if match and match[1] not in _NO_LANGUAGE else ""
