"""Recognises the structure that headings give to a page: its title, and its sections."""

import re
from collections import Counter
from collections.abc import Iterator

from raycrawl.web.main_content.tree.blocks import HEADINGS, Block

_LONGEST_TITLE = 3000
_NOT_LETTERS = re.compile(r"[\W_]+")


def title_headings(page: Block, title: str) -> list[Block]:
    """The blocks that may be the page's title.

    These are the headings that repeat much of its `<title>`, or else such blocks of the class `title`, or else its
    plain `h1`s.
    """
    blocks = [block for block in page.walk() if 0 < block.size < _LONGEST_TITLE]
    wanted = _letters(title[:1000])

    def repeats_title(block: Block) -> bool:
        text = _letters(block.text())
        return _is_much_of(text, wanted) or _is_much_of(wanted, text)

    return (
        [block for block in blocks if block.tag in ("h1", "h2", "h3") and repeats_title(block)]
        or [block for block in blocks if _is_named_title(block) and repeats_title(block.children[0])]
        or [block for block in blocks if block.tag == "h1" and not block.linked]
    )


def title_with_lead(around_title: list[Block]) -> list[Block]:
    """The title's heading, and the paragraphs beside it. `around_title` holds it and then each block around it."""
    title, parent = around_title[:2]
    return [child for child in parent.children if child is title or (child.tag == "p" and not child.is_links)]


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


def is_named_after_heading(block: Block) -> bool:
    """Whether the block's id was made from the heading with which it begins."""
    heading = first_heading(block)
    return heading is not None and _letters(heading.text()) == _letters(block.attribute("id"))


def build_of(block: Block) -> tuple[str, str]:
    """A template gives the same tag and class to blocks of the same kind."""
    return block.tag, block.attribute("class")


def _is_named_title(block: Block) -> bool:
    return block.attribute("class") == "title" and block.tag == "div" and not block.children[0].linked


def _is_much_of(part: str, whole: str) -> bool:
    return 3 * len(part) > len(whole) and part in whole


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text).casefold()
