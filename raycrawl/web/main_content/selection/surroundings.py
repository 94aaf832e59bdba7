"""Removes the menus, notices and footers that have no telling tag or name, from a page that names no main area."""

import re
from itertools import pairwise, takewhile

from raycrawl.web.main_content.selection.outline import first_heading, sections_of
from raycrawl.web.main_content.selection.prose import PARAGRAPH, dominant_child, has_code_or_data, has_price, own_prose
from raycrawl.web.main_content.tree.blocks import HEADINGS, TEXT, Block

_LONGEST_NOTICE = 3 * PARAGRAPH
_NAMES_PRIVACY = re.compile(r"cookie|privacy", re.IGNORECASE).search
_ASKS_CONSENT = re.compile(r"site|privacy|consent|accept|akzept|polic", re.IGNORECASE).search


def remove_surroundings(page: Block, around_title: list[Block]) -> None:
    """`around_title` holds the title's heading and then each block around it."""
    for inner, outer in pairwise(around_title):
        before = outer.children[: outer.children.index(inner)]
        first = list(takewhile(lambda child: not child.prose or child.is_links, before))
        outer.children[: len(first)] = [child for child in first if not _is_banner(child)]
        if outer.tag == "header":  # The title is the site's name, or it stands beside the site's menu.
            outer.children = [child for child in outer.children if child is inner or not child.is_links]
    if around_title:
        _remove_cookie_notices(around_title)
        _remove_footer(around_title)
    block = page
    while (best := dominant_child(block)) and not own_prose(block):
        if block in around_title and best not in around_title:
            break
        # Links that outweigh the text are what the page is for, as in a table of contents.
        block.children = [child for child in block.children if child.size >= best.size or not _is_menu(child)]
        block = best


def _remove_cookie_notices(around_title: list[Block]) -> None:
    if _NAMES_PRIVACY(around_title[0].text()):
        return
    for inner, outer in pairwise(around_title):
        if outer.tag == "body" or not own_prose(outer):
            own = {inner, *sections_of(outer)}
            outer.children = [child for child in outer.children if child in own or not _is_cookie_notice(child)]


def _remove_footer(around_title: list[Block]) -> None:
    """The footer is the last part of the page, if it has a copyright sign and little but links."""
    for outer in around_title[:0:-1]:
        last = next((child for child in reversed(outer.children) if child.size), None)
        if last in around_title:
            continue
        if last and last.size < 5 * PARAGRAPH and last.size - last.linked < PARAGRAPH and "©" in last.text():
            is_section = first_heading(last) and not last.linked
            if not is_section and not has_price(last):
                outer.children.remove(last)
        return


def _is_cookie_notice(block: Block) -> bool:
    if block.tag in (TEXT, "p") or block.tag in HEADINGS or block.size > _LONGEST_NOTICE or has_code_or_data(block):
        return False
    text = block.text()
    return "cookies" in text.lower() and bool(_ASKS_CONSENT(text))


def _is_banner(block: Block) -> bool:
    """Whether a block at the top of the page is a menu, or a logo with a few words."""
    inside = list(block.walk())
    has_picture = any(run.image for each in inside for run in each.runs)
    return block.is_links or (has_picture and not any(each.tag in HEADINGS for each in inside))


def _is_menu(block: Block) -> bool:
    """The cards of a listing are links too, but they have prices or headings in their links."""
    if not block.is_links or has_price(block):
        return False
    return sum(each.tag in HEADINGS and each.is_links for each in block.walk()) < 3
