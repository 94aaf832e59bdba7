"""Recognises the structure that headings give to a page: its title, and its sections."""

import re
from collections import Counter
from collections.abc import Iterator

from raycrawl.web.main_content.blocks import HEADINGS, Block

_NOT_LETTERS = re.compile(r"\W+")


def title_headings(page: Block, title: str) -> list[Block]:
    """The headings that may be the page's title: those that repeat much of its `<title>`, or else its plain `h1`s."""
    headings = [block for block in page.walk() if block.tag in ("h1", "h2", "h3") and block.size]
    wanted = _letters(title[:1000])
    texts = ((block, _letters(block.text())) for block in headings if block.size < 3000)
    repeated = [block for block, text in texts if _is_much_of(text, wanted) or _is_much_of(wanted, text)]
    return repeated or [block for block in headings if block.tag == "h1" and not block.linked]


def first_heading(block: Block) -> Block | None:
    """The heading with which the block begins, if it begins with one."""
    while block.tag not in HEADINGS and (first := next((child for child in block.children if child.size), None)):
        block = first
    return block if block.tag in HEADINGS else None


def sections_of(parent: Block) -> Iterator[Block]:
    """The children that begin with a heading, and that are built like another such child or like the parent."""
    headed = [block for block in (parent, *parent.children) if block.tag not in HEADINGS and first_heading(block)]
    counts = Counter(map(build_of, headed))
    for block in headed:
        # Bare `div`s are alike on every page, so that says nothing about them.
        if block is not parent and counts[build := build_of(block)] > 1 and build != ("div", ""):
            yield block


def build_of(block: Block) -> tuple[str, str]:
    """A template gives the same tag and class to blocks of the same kind."""
    return block.tag, block.attribute("class")


def _is_much_of(part: str, whole: str) -> bool:
    return 3 * len(part) > len(whole) and part in whole


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text).casefold()
