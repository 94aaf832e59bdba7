"""Measures how much prose a block has, which is the best sign of where a page's content lies."""

import re
from collections.abc import Container

from raycrawl.web.main_content.selection import outline
from raycrawl.web.main_content.tree import tables
from raycrawl.web.main_content.tree.blocks import CELLS, HEADINGS, LISTS, TEXT, Block

# These are sizes of text, in bytes.
_SENTENCE, PARAGRAPH = 60, 200
TEXT_TAGS = HEADINGS | LISTS | {TEXT, "p", "pre", "blockquote", "dl"}
_DOMINANT_SHARE = 0.6
_CUT_SHORT = ("...", "…", "...]", "…]")  # The excerpt of another page ends so.
_PRICE = re.compile(r"(?:[$€£¥₹₩₪₽]|USD|EUR|CHF) ?\d|\d ?(?:[€₪₽円元]|USD|EUR|CHF|kr\b|zł)").search


def weigh(block: Block, left_out: Container[Block], *, is_in_cell: bool = False) -> None:
    """Set `prose` in the block and all below it. A block that is `left_out` adds nothing to those around it."""
    if block.tag == "pre":
        block.prose = block.size
    elif block.tag == TEXT:
        plain = block.size - block.linked
        is_prose = plain > block.linked and (plain >= _SENTENCE or is_in_cell)
        block.prose = plain if is_prose and not block.runs[-1].text.rstrip().endswith(_CUT_SHORT) else 0
    else:
        is_in_cell = block.tag in CELLS or (is_in_cell and block.tag == "p")
        for child in block.children:
            weigh(child, left_out, is_in_cell=is_in_cell)
            if child not in left_out:
                block.prose += child.prose


def own_prose(block: Block) -> int:
    """The prose of the paragraphs, lists and code that lie directly in the block."""
    return sum(child.prose for child in block.children if child.tag in TEXT_TAGS)


def dominant_child(block: Block) -> Block | None:
    """The child that has most of the block's prose, unless it is only one paragraph, table or section of a text."""
    best = max(block.children, key=lambda child: child.prose, default=None)
    if best is None or best.prose < max(_DOMINANT_SHARE * block.prose, PARAGRAPH):
        return None
    if best.tag in TEXT_TAGS or (best.tag == "table" and tables.holds_data(best)):
        return None
    return None if best.tag != "article" and best in outline.sections_of(block) else best


def has_price(block: Block) -> bool:
    return bool(_PRICE(block.text()))


def has_code_or_data(block: Block) -> bool:
    return any(
        each.tag == "pre" or (each.tag == "table" and not each.is_links and tables.holds_data(each))
        for each in block.walk()
    )
