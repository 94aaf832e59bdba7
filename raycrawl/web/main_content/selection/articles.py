"""Finds the body of an article, such as a news story or a blog post, and what belongs with it."""

import re
from collections.abc import Callable, Iterator

from raycrawl.web.main_content.selection.boilerplate import is_note
from raycrawl.web.main_content.selection.outline import build_of, first_heading, sections_of, title_with_lead
from raycrawl.web.main_content.selection.prose import (
    PARAGRAPH,
    TEXT_TAGS,
    dominant_child,
    has_code_or_data,
    has_price,
    own_prose,
)
from raycrawl.web.main_content.tree.blocks import HEADINGS, LISTS, TEXT, Block

_HOST_IN_LINK = re.compile(r"\s*(?:https?:)?//([^/?#:]*)|\s*[a-z]+:|#", re.IGNORECASE).match
_NAMES_DOCUMENT = re.compile(r"\.(?:pdf|docx?|xlsx?|csv|od[ts]|zip)\b", re.IGNORECASE).search


def narrow_to_article(root: Block, around_title: list[Block], host: str, *, is_news: bool) -> None:
    """Go down for as long as one child has most of the prose, and keep only those of its siblings that belong.

    `around_title` holds the title's heading and then each block around it.
    """
    titled = next((block for block in around_title if block.tag == "article" and block.prose > 2 * PARAGRAPH), None)
    towards_titled = around_title[around_title.index(titled) :] if titled else []
    block = root
    while own_prose(block) < 2 * PARAGRAPH:
        body = next((child for child in block.children if child in towards_titled), None) or dominant_child(block)
        if body is None or (body not in towards_titled and _is_one_of_several(body, block)):
            break
        block.children = list(_belonging(block.children, body, around_title, is_news))
        block = body
    if not _is_reference(block):
        _remove_teasers(block, around_title, host, is_news)


def _is_one_of_several(body: Block, parent: Block) -> bool:
    """A blog's front page, a forum's thread or a page of sections has several like parts, and none is the body."""
    others = [child for child in parent.children if child is not body and child.size]
    if body.tag == "article":
        return any(other.tag == "article" and (other.prose or build_of(other) == build_of(body)) for other in others)
    frame = _frame_of(body)
    return any(build != ("div", "") for build in frame[1:]) and any(_frame_of(other) == frame for other in others)


def _frame_of(block: Block) -> list[tuple[str, str]]:
    """The block's tag and first class, and the builds of its children. The posts of a thread have these in common."""
    return [(block.tag, block.attribute("class").partition(" ")[0]), *map(build_of, block.children)]


def _belonging(siblings: list[Block], body: Block, around_title: list[Block], is_news: bool) -> Iterator[Block]:
    """The body, the title, and the other siblings that are part of the article."""
    paragraphs = {build_of(child) for child in body.children if child.prose and child.attribute("class")}
    is_lead = False  # What stands between the title and the body introduces it, except in news.
    for block in siblings:
        if block is body:
            is_lead = False
            yield block
        elif has_code_or_data(block) or (body not in around_title and _continues(block, body, paragraphs)):
            yield block
        elif block in around_title:
            is_lead = not is_news
            yield from title_with_lead(around_title) if is_lead and block is not around_title[0] else around_title[:1]
        elif (is_lead and block.prose) or (not (body.tag == block.tag == "article") and _is_own_part(block, is_news)):
            yield block


def _continues(block: Block, body: Block, paragraphs: set[tuple[str, str]]) -> bool:
    """Whether a block is built like the body, or like its `paragraphs`."""
    if not block.prose or block.is_links:
        return False
    builds = {build_of(each) for each in (block, *block.children)}
    return build_of(block) == build_of(body) or not builds.isdisjoint(paragraphs) or block.tag in ("p", "blockquote")


def _is_own_part(block: Block, is_news: bool) -> bool:
    """Whether a block is such a part as footnotes, a list of ingredients, a section of questions or a price."""
    if is_note(block):
        return True
    if not block.has_few_links:
        return 2 * _size_of_links(block, _NAMES_DOCUMENT) > block.linked
    inside = list(block.walk())
    if any(map(_invites_elsewhere, inside)):
        return False
    if first_heading(block):
        return True
    if is_news or block.tag == TEXT:
        return False
    if block.tag in TEXT_TAGS or any(each.tag in (*LISTS, "dl", "details") for each in inside):
        return True
    return not block.prose and (block.size > PARAGRAPH or has_price(block))  # It is many short lines, as a poem is.


def _invites_elsewhere(block: Block) -> bool:
    return block.tag == "form" or (block.tag in HEADINGS and block.is_links)


def _is_reference(body: Block) -> bool:
    """In a manual or an index, links to other pages of the site are content."""
    if body.is_links or any(sections_of(body)):
        return True
    return any(block.tag == "pre" or (block.tag in HEADINGS and "id" in block.attributes) for block in body.walk())


def _remove_teasers(block: Block, around_title: list[Block], host: str, is_news: bool) -> None:
    kept = []
    for child in block.children:
        if child in around_title or (not is_news and _is_authored(child)) or not _is_teaser(child, host):
            kept.append(child)
            if child.tag not in HEADINGS and child.tag not in ("table", "ul", "ol"):
                _remove_teasers(child, around_title, host, is_news)
    block.children = kept


def _is_authored(block: Block) -> bool:
    """An author writes a plain paragraph or list of links. A template adds pictures and headings to its teasers."""
    inside = list(block.walk())
    has_picture = any(run.image for each in inside for run in each.runs)
    return block.tag in TEXT_TAGS and not has_picture and not any(each.tag in HEADINGS for each in inside)


def _is_teaser(block: Block, host: str) -> bool:
    """Whether the block is mostly links to other pages of the site."""
    if not block.is_links or block.tag in HEADINGS or block.tag in (TEXT, "table"):
        return False
    return _size_of_links(block, lambda href: _leads_inward(href, host)) > 0.7 * block.size


def _size_of_links(block: Block, is_counted: Callable[[str], object]) -> int:
    runs = (run for leaf in block.walk() for run in leaf.runs if not run.image)
    return sum(
        len(text.strip().encode()) for text, style, _ in runs if style.href is not None and is_counted(style.href)
    )


def _leads_inward(href: str, host: str) -> bool:
    if _NAMES_DOCUMENT(href):
        return False
    match = _HOST_IN_LINK(href)
    return match is None or (match[1] or "").lower().removeprefix("www.") == host.removeprefix("www.")
