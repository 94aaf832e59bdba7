"""Knows the parts of a page that surround its content by their tags, roles and names. No rule is about one site."""

import re
from enum import Enum, auto
from functools import lru_cache

from raycrawl.web.main_content import tables
from raycrawl.web.main_content.blocks import CELLS, HEADINGS, TEXT, Block
from raycrawl.web.main_content.outline import sections_of
from raycrawl.web.main_content.reader import is_hidden


class Mark(Enum):
    """What a block's markup says that it is."""

    SURROUNDINGS = auto()  # These are menus, footers, advertisements and the like.
    ASIDE = auto()  # It is beside the content, or it is a box in the middle of the text.
    COMMENTS = auto()
    ARTICLE_EXTRA = auto()  # Bylines, captions and tags are no part of an article's text. Elsewhere they are content.


_BY_TAG = {
    **dict.fromkeys(["nav", "footer", "dialog", "search"], Mark.SURROUNDINGS),
    "aside": Mark.ASIDE,
    "figcaption": Mark.ARTICLE_EXTRA,
}
_ROLES = frozenset("navigation banner contentinfo complementary dialog alertdialog search menu menubar toolbar".split())
# The first pattern that matches any of a block's words decides.
_BY_WORDS = {
    Mark.COMMENTS: r"comments?|commentlist|disqus|respond",
    Mark.SURROUNDINGS: (
        r"nav\w*|\w*nav(?:igation|bar)?|\w*menu|menubar|\w*footer|masthead|topbar|toolbar|(?:site|global|top) (?:header|bar)"
        r"|\w*breadcrumbs?|crumbs|pagination|pager|prev next|skip|cookies?|consent|gdpr|modal|popup|overlay"
        r"|newsletter\w*|subscri\w+|sign ?up|promo\w*|cta|ads?|advert\w*|adsense|sponsor\w*"
        r"|shar(?:e|es|ing|ebar|edaddy)|social\w*(?!.* embed)|recirc\w*|most (?:read|popular)|more (?:stories|from)"
        r"|no ?print|sr only|visually ?hidden|screen reader"
    ),
    Mark.ASIDE: r"\w*sidebar\w*|side bar|rail|related\w*|recommend(?:ed|ations?)|popular|trending|copyright",
    Mark.ARTICLE_EXTRA: (
        r"\w*byline|authors?|bio|\w*meta|metadata|date\w*|time|timestamp|published|posted|tags?|categories"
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
# The id of such an element is there to be linked to, and is made from its text.
_LINK_TARGETS = HEADINGS | CELLS | {"dl", "dt", "dd", "p", "li", "tr", "figure"}
_SECTIONING = ("main", "article", "section")


def marks_in(parent: Block, *, is_in_section: bool = False) -> dict[Block, Mark]:
    """The mark of each block below `parent` that has one."""
    marks: dict[Block, Mark] = {}
    if parent.tag == "table" and tables.holds_data(parent):  # Its columns may well be named `comment` or `share`.
        return {block: Mark.SURROUNDINGS for block in parent.walk() if block.tag not in CELLS and _is_unseen(block)}
    sections: set[Block] | None = None
    for block in parent.children:
        if block.tag in (TEXT, "pre"):
            if block.is_paging:
                marks[block] = Mark.SURROUNDINGS
            continue
        mark = _mark_of(block, is_in_section)
        if mark is None and block.tag not in _LINK_TARGETS and (by_id := _by_names(block.attribute("id"))):
            # In a manual, the section on comments has the id `comments`.
            sections = set(sections_of(parent)) if sections is None else sections
            mark = None if block in sections or _is_captioned(block) else by_id
        if mark:
            marks[block] = mark
        marks |= marks_in(block, is_in_section=is_in_section or block.tag in _SECTIONING or is_main(block))
    return marks


def is_main(block: Block) -> bool:
    return block.tag == "main" or block.attribute("role") == "main"


def _mark_of(block: Block, is_in_section: bool) -> Mark | None:
    if block.tag == "header" and not is_in_section:  # HTML defines such a header as the site's.
        return Mark.SURROUNDINGS
    if not block.attributes:
        return _BY_TAG.get(block.tag)
    role, classes = block.attribute("role"), block.attribute("class")
    if role in _ROLES or _is_unseen(block):
        return Mark.SURROUNDINGS
    if block.tag == "aside" and _NAMES_NOTE(_words_in(f"{classes} {role}")):
        return None
    return _BY_TAG.get(block.tag) or _by_names(classes)


def _is_unseen(block: Block) -> bool:
    """A tab or a folded answer is content, since it is hidden only until a reader asks for it."""
    if not is_hidden(block.attributes):
        return False
    return block.attribute("role") not in ("tabpanel", "region") and not _NAMES_PANEL(block.attribute("class"))


def _is_captioned(block: Block) -> bool:
    """Such a block has an id for cross-references, which is made from its caption."""
    return block.attribute("class").partition(" ")[0] in ("table", "example", "figure", "section")


def _by_names(names: str) -> Mark | None:
    return _by_short_names(names[:_LONGEST_NAMES]) if names else None


@lru_cache(maxsize=8192)
def _by_short_names(names: str) -> Mark | None:
    words = _words_in(names)
    return next((mark for mark, search in _SEARCHES.items() if search(words)), None)


def _words_in(names: str) -> str:
    """`siteNav main_menu` gives ` site nav main menu `."""
    words = (word for name in names.split() if not _DESCRIBES(name) for word in _WORDS.findall(name))
    return f" {' '.join(words).lower()} "
