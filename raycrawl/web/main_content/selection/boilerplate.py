"""Knows the parts of a page that surround its content by their tags, roles and names. No rule is about one site."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from raycrawl.web.main_content.selection.outline import first_heading, is_named_after_heading, sections_of
from raycrawl.web.main_content.tree import tables
from raycrawl.web.main_content.tree.blocks import HEADINGS, Block
from raycrawl.web.main_content.tree.elements import is_hidden


class Mark(Enum):
    """What a block's markup says that it is."""

    SITE = auto()  # It is on every page of the site: a header, a footer or a dialog.
    CONSENT = auto()  # It asks the reader to accept cookies.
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
    Mark.CONSENT: r"cookie\w*|consent|gdpr",
    Mark.SITE: r"(?<!card )\w*footer|masthead|topbar|(?:site|global|top) (?:header|bar)|modal|popup|skip",
    Mark.NAVIGATION: (
        r"nav\w*|\w*nav(?:igation|bar)?|\w*menu|menubar|toolbar|\w*breadcrumbs?|pagination|pager|prev next"
    ),
    Mark.PROMOTION: (
        r"ads?|advert\w*|adsense|sponsor\w*|promo\w*|cta|newsletter\w*|subscri\w+|sign ?up|shar(?:e|es|ing|ebar)"
        r"|social\w*(?!.* embed| proof)|recirc\w*|most (?:read|popular)|more (?:stories|from)|no ?print"
    ),
    Mark.ASIDE: r"\w*sidebar\w*|side bar|rail|related\w*|recommend(?:ed|ations?)|popular|trending|copyright",
    Mark.UNSEEN: r"sr only|visually ?hidden|screen reader",
    Mark.ARTICLE_EXTRA: (
        r"\w*byline|authors?|bio|\w*meta|metadata|date\w*|time|timestamp|published|posted|tags?|categories|overlay"
        r"|\w*caption|credits?|gallery|slideshow|carousel|disclaimer|teaser|rating|likes?|read (?:more|next|also)"
    ),
}
_SEARCHES = {mark: re.compile(f" (?:{words}) ").search for mark, words in _BY_WORDS.items()}
# Such a class says what a block has, is about or looks like, and not what it is.
_DESCRIBES = re.compile(
    r"(?:^|[-_])(?:has|with|without|no|is)(?:[-_](?!print)|[A-Z])|[a-z]With[A-Z]"  # has-sidebar
    r"|^(?:tag|category|topic|format|language|highlight)-|_(?:cat|tag)-"  # tag-social-media
    r"|^(?:bg|scroll|[mp][trblxy])-|[:\[]"  # bg-sidebar, md:pl-sidebar
).search
_NAMES_NOTE = re.compile(
    r" (?:admonition|callout|(?:foot|end|side)?notes?|tip|warning|caution|danger|topic|references|bibliography) "
).search
_NAMES_PANEL = re.compile(r" (?:accordion|collaps\w*|answer|faq|tab|tabpane\w*|tabcontent) ").search
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LONGEST_NAMES = 300
# The id of an element with such a tag or first class is there to be linked to, and is made from its text.
_LINK_TARGETS = HEADINGS | {"dl", "dt", "dd", "p", "li", "tr", "figure"}
_NAMES_TARGET = ("table", "example", "figure", "section")
_SHORT_LABEL = 20  # This is a size of text, in bytes.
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
            is_headed_so = by_id is not Mark.COMMENTS and block.has_few_links and is_named_after_heading(block)
            mark = None if block in sections or is_headed_so else by_id
        if mark:
            yield block, mark
        if len(block.children) > 1 or block.children[0].children or block.children[0].is_paging:
            yield from marks_in(block, is_in_section=is_in_section or block.tag in _SECTIONING or is_main(block))


def is_main(block: Block) -> bool:
    return block.tag == "main" or block.attributes.get("role") == "main"


def is_note(block: Block) -> bool:
    """Whether the block is named as a warning, a footnote or the like."""
    return bool(_NAMES_NOTE(_words_in(f"{block.attribute('class')} {block.attribute('role')}")))


def is_unseen(block: Block) -> bool:
    """A tab or a folded answer is content, since it is hidden only until a reader asks for it."""
    # A few words with `aria-hidden`, such as a price, are shown. A screen reader gets them in another form.
    if not is_hidden(block.attributes) and (block.attribute("aria-hidden") != "true" or block.size <= _SHORT_LABEL):
        return False
    if block.attribute("role") in ("tabpanel", "region") or (block.follows_toggle and not block.is_links):
        return False
    return not _NAMES_PANEL(_words_in(f"{block.attribute('class')} {block.attribute('id')}"))


def _mark_of(block: Block, parent: Block, is_in_section: bool) -> Mark | None:
    if not is_in_section and _is_site_header(block):
        return Mark.SITE
    if block.tag == "body" or parent.tag == "blockquote":  # A footer in a quotation names who is quoted.
        return None
    if not block.attributes:
        return _BY_TAG.get(block.tag)
    role = block.attribute("role")
    classes = block.attribute("class")
    if role in _ROLES:
        return Mark.SITE
    if block.tag in HEADINGS and "id" in block.attributes and not block.linked:  # It is made to be linked to.
        return Mark.UNSEEN if is_unseen(block) else None
    if "toc" in classes and " toc " in _words_in(classes) and _only_links_within_page(block):
        return Mark.NAVIGATION
    if role == "tablist" or (block.tag in ("aside", "footer") and is_note(block)):
        return None
    return _BY_TAG.get(block.tag) or _by_names(block, classes) or (Mark.UNSEEN if is_unseen(block) else None)


def _is_site_header(block: Block) -> bool:
    """HTML defines a `header` outside all sections as the site's, but pages also put one around a `div`'s heading."""
    if block.tag != "header":
        return block.attributes.get("id") == "header" and block.linked > 0
    heading = first_heading(block)
    return heading is None or heading.tag == "h1" or block.linked > 0


def _only_links_within_page(block: Block) -> bool:
    runs = (run for leaf in block.walk() for run in leaf.runs if run.text.strip())
    return all((run.style.href or "").startswith("#") for run in runs)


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
    words = (word for name in names[:_LONGEST_NAMES].split() if not _DESCRIBES(name) for word in _WORDS.findall(name))
    return f" {' '.join(words).lower()} "
