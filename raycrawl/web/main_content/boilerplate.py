"""Knows the parts of a page that surround its content by their tags, roles and names. No rule is about one site."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from raycrawl.web.main_content import tables
from raycrawl.web.main_content.blocks import HEADINGS, Block
from raycrawl.web.main_content.outline import sections_of
from raycrawl.web.main_content.reader import is_hidden


class Mark(Enum):
    """What a block's markup says that it is."""

    SITE = auto()  # It is on every page of the site: a header, a footer, a dialog or a notice about cookies.
    NAVIGATION = auto()
    PROMOTION = auto()  # It advertises, or asks the reader to subscribe or to share.
    ASIDE = auto()  # It is beside the content, or it is a box in the middle of the text.
    COMMENTS = auto()
    UNSEEN = auto()
    ARTICLE_EXTRA = auto()  # Bylines, captions and tags are no part of an article's text. Elsewhere they are content.


_BY_TAG = {
    **dict.fromkeys(["nav", "footer", "dialog", "search"], Mark.SITE),
    "aside": Mark.ASIDE,
    "noscript": Mark.UNSEEN,
    "figcaption": Mark.ARTICLE_EXTRA,
}
_ROLES = frozenset("navigation banner contentinfo complementary dialog alertdialog search menu menubar toolbar".split())
# The first pattern that matches any of a block's words decides.
_BY_WORDS = {
    Mark.COMMENTS: r"comments?|commentlist|disqus|respond",
    Mark.SITE: r"\w*footer|masthead|topbar|(?:site|global|top) (?:header|bar)|cookies?|consent|gdpr|modal|popup|skip",
    Mark.NAVIGATION: (
        r"nav\w*|\w*nav(?:igation|bar)?|\w*menu|menubar|toolbar|\w*breadcrumbs?|pagination|pager|prev next"
    ),
    Mark.PROMOTION: (
        r"ads?|advert\w*|adsense|sponsor\w*|promo\w*|cta|newsletter\w*|subscri\w+|sign ?up|shar(?:e|es|ing|ebar)"
        r"|social\w*(?!.* embed)|recirc\w*|most (?:read|popular)|more (?:stories|from)|no ?print"
    ),
    Mark.ASIDE: r"\w*sidebar\w*|side bar|rail|related\w*|recommend(?:ed|ations?)|popular|trending|copyright",
    Mark.UNSEEN: r"sr only|visually ?hidden|screen reader",
    Mark.ARTICLE_EXTRA: (
        r"\w*byline|authors?|bio|\w*meta|metadata|date\w*|time|timestamp|published|posted|tags?|categories|overlay"
        r"|\w*caption|credits?|gallery|slideshow|carousel|disclaimer|teaser|rating|likes?|read (?:more|next|also)"
    ),
}
_SEARCHES = {mark: re.compile(f" (?:{words}) ").search for mark, words in _BY_WORDS.items()}
# Such a class says what a block has or is about, as in `has-sidebar` or `tag-social-media`, and not what it is.
_DESCRIBES = re.compile(
    r"(?:^|[-_])(?:has|with|without|no|is)[-_](?!print)|^(?:tag|category|topic|format|language|highlight)-|[:\[]"
).search
_NAMES_NOTE = re.compile(r" (?:admonition|callout|(?:foot|end|side)?notes?|tip|warning|caution|danger|topic) ").search
_NAMES_PANEL = re.compile(r"accordion|collaps|answer|tab-?(?:pane|content)", re.IGNORECASE).search
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LONGEST_NAMES = 300
# The id of an element with such a tag or first class is there to be linked to, and is made from its text.
_LINK_TARGETS = HEADINGS | {"dl", "dt", "dd", "p", "li", "tr", "figure"}
_NAMES_TARGET = ("table", "example", "figure", "section")
_SHORT_LABEL = 20
_SECTIONING = ("main", "article", "section")


def marks_in(parent: Block, *, is_in_section: bool = False) -> Iterator[tuple[Block, Mark]]:
    """Each block below `parent` that has a mark."""
    if parent.tag == "table" and tables.holds_data(parent):  # Its columns may well be named `comment` or `share`.
        yield from ((row, Mark.UNSEEN) for row in tables.rows_of(parent) if is_unseen(row))
        return
    sections: set[Block] | None = None
    for block in parent.children:
        if block.is_paging:
            yield block, Mark.NAVIGATION
        if not block.children:
            continue
        mark = _mark_of(block, parent, is_in_section)
        if mark is None and "id" in block.attributes and (by_id := _by_id(block)):
            # In a manual, the section on comments has the id `comments`.
            sections = set(sections_of(parent)) if sections is None else sections
            mark = None if block in sections else by_id
        if mark:
            yield block, mark
        if len(block.children) > 1 or block.children[0].children or block.children[0].is_paging:
            yield from marks_in(block, is_in_section=is_in_section or block.tag in _SECTIONING or is_main(block))


def is_main(block: Block) -> bool:
    return block.tag == "main" or block.attributes.get("role") == "main"


def is_unseen(block: Block) -> bool:
    """A tab or a folded answer is content, since it is hidden only until a reader asks for it."""
    if not is_hidden(block.attributes) and block.attributes.get("aria-hidden") != "true":
        return False
    return block.attribute("role") not in ("tabpanel", "region") and not _NAMES_PANEL(block.attribute("class"))


def _mark_of(block: Block, parent: Block, is_in_section: bool) -> Mark | None:
    if block.tag == "header" and not is_in_section:  # HTML defines such a header as the site's.
        return Mark.SITE
    if parent.tag == "blockquote":  # A footer there names who is quoted.
        return None
    if not block.attributes:
        return _BY_TAG.get(block.tag)
    role, classes = block.attribute("role"), block.attribute("class")
    if role in _ROLES:
        return Mark.SITE
    if block.tag == "aside" and _NAMES_NOTE(_words_in(f"{classes} {role}")):
        return None
    return _BY_TAG.get(block.tag) or _by_names(block, classes) or (Mark.UNSEEN if is_unseen(block) else None)


def _by_id(block: Block) -> Mark | None:
    is_target = block.tag in _LINK_TARGETS or block.attribute("class").partition(" ")[0] in _NAMES_TARGET
    return None if is_target else _by_names(block, block.attribute("id"))


def _by_names(block: Block, names: str) -> Mark | None:
    mark = _by_short_names(names[:_LONGEST_NAMES])
    # A restaurant's menu has no links.
    return None if mark is Mark.NAVIGATION and block.size > _SHORT_LABEL and 10 * block.linked < block.size else mark


@lru_cache(maxsize=8192)
def _by_short_names(names: str) -> Mark | None:
    words = _words_in(names)
    return next((mark for mark, search in _SEARCHES.items() if search(words)), None)


def _words_in(names: str) -> str:
    """`siteNav main_menu` gives ` site nav main menu `."""
    words = (word for name in names.split() if not _DESCRIBES(name) for word in _WORDS.findall(name))
    return f" {' '.join(words).lower()} "
