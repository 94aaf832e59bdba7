"""Judges whether a page needs its scripts: before rendering by its HTML, and afterwards by what rendering added.

A *shell* has next to nothing until its scripts have run. Both wrong verdicts on a static page cost much. To call
it a shell makes a crawl without a browser incomplete, and to call it unclear costs a trial, which takes as long as
hundreds of plain pages. So a shell must have an empty main area, and a page of some size is unclear only if it shows an
empty place or lacks links. A *small* page, which has few widgets and costs little to read, gets a trial more readily.
Lengths of text are in bytes of UTF-8.
"""

import re

from raycrawl.records.anchors import Anchors, each_value
from raycrawl.records.fetches import Fetch
from raycrawl.records.rendering import Need
from raycrawl.web.documents.pages import HtmlPage
from raycrawl.web.documents.scripts import holds_data, may_change_page, sets_content
from raycrawl.web.html.entities import unescape
from raycrawl.web.html.layout import Layout, is_placeholder, layout_of
from raycrawl.web.html.layout_hints import has_empty_main, has_empty_mount, has_no_empty_place, opens_with_prose
from raycrawl.web.html.tokens import tokens_of
from raycrawl.web.similarity.additions import adds_text
from raycrawl.web.urls import after_origin, host_of, origin_of, site_of

_LONG_LINK_TEXT = 25  # The links of a menu have less text than this on average.
_LONGEST_MENUS = 25_000
_MORE_THAN_SURROUNDINGS = 3000  # Apart from their links, a header, a footer and a notice have less text than this.
_PLENTY = 1000  # A main area with this much text is the page's content, whatever a script adds to it.
_SOME_TEXT = 500  # Beside this much text, an empty slot is more likely for a widget than for the content.
_SHORT_PAGE = 500
_HEADING = 40  # A main area with no more text than this has only a heading.
_LONG_HEADING = 120
_FEW_LINKS = 2
_SHORT_MENU = 100  # The links of a menu that has no markup of its own have this much text at most.
# These two are lengths of HTML.
_SMALL_PAGE = 8000
_LARGE_PAGE = 40_000

# A banner or a button that a script adds may link to such a page, which is no reason to render.
_IS_WIDGET_LINK = re.compile(
    r"/(?:cookies?|privacy|consent|gdpr|legal|terms|datenschutz\w*|impressum|share|sharer|print|cdn-cgi/.*)"
    r"(?:[-_](?:policy|notice|settings|preferences|statement|of-use|of-service|and-conditions))?(?:\.\w+|/)?(?:\?|$)"
    r"|[?&](?:share|print)=",
    re.IGNORECASE,
).search


def need_of(page: HtmlPage, html: bytes) -> Need:
    """How much the page needs its scripts. `html` is what the server sent, in UTF-8.

    This runs on every page of a crawl. So the tests come in the order of their cost, and an ordinary page is settled
    by lengths alone.
    """
    size = len(page.text)
    is_linked = _has_site_links(page)
    is_small = len(html) <= _SMALL_PAGE
    menus = min(_LONG_LINK_TEXT * _mentions(page), _LONGEST_MENUS)
    if is_linked and size - menus >= _MORE_THAN_SURROUNDINGS and not (is_small and has_empty_mount(html)):
        return Need.NONE
    is_full_page = is_linked and size >= _SHORT_PAGE
    if is_full_page and not page.scripts:  # A handler such as `onload` is too short to add much to such a page.
        return Need.NONE
    if is_full_page and not is_small and _is_plainly_filled(page, html):
        return Need.NONE
    if not may_change_page(page.url, page.scripts, html):
        # Only a browser reads a shadow tree, even one that is written in the HTML.
        return Need.UNCLEAR if not is_full_page and b"shadowrootmode" in html else Need.NONE
    if is_full_page and len(html) > _LARGE_PAGE and _has_text_after_heading(html):
        return Need.NONE
    layout = layout_of(html, _PLENTY)
    if _is_shell(layout, page):
        return Need.SHELL
    return Need.UNCLEAR if not is_full_page or _may_lack_content(layout, page, is_small=is_small) else Need.NONE


def stayed_empty(html: bytes, dom: bytes) -> bool:
    """Whether a page's DOM has next to nothing in its main area, and no text or link that `html` lacks."""
    after = layout_of(dom, _HEADING + 1)
    if after.text > _HEADING or after.media:
        return False
    if not (after.has_empty_mount or after.has_empty_slot) and (after.text or after.links or after.surrounding_text):
        return False
    return after.links <= layout_of(html, _PLENTY).links and _texts(dom) <= _texts(html)


def adds_content(plain: Fetch, rendered: Fetch) -> bool:
    """Whether rendering gave a page real text, or links into its site, that its plain reading lacks."""
    url = plain.request.url
    site = site_of(host_of(url))
    for link in rendered.links.anchors.keys() - plain.links.anchors.keys() - {url}:
        if site_of(host_of(link)) == site and not _IS_WIDGET_LINK(after_origin(link)):
            return True
    return adds_text(_text_of(plain), _text_of(rendered))


def _text_of(fetch: Fetch) -> str:
    return f"{fetch.title or ''}\n{(fetch.text or b'').decode(errors='replace')}"


def _texts(html: bytes) -> set[str]:
    """The pieces of text between a page's tags, apart from placeholders."""
    tokens = (token for token in tokens_of(html.decode(errors="replace")) if not token.is_raw)
    texts = {" ".join(unescape(token.text).split()) for token in tokens}
    return {text for text in texts if text and not is_placeholder(text)}


def _has_site_links(page: HtmlPage) -> bool:
    """Whether the page links to a few other pages of its own site. A logo's link alone is no navigation."""
    url, found = page.url, 0
    origin = origin_of(url) + "/"
    for link in each_value(Anchors.of(page.links.anchors).targets):
        if link != url and (link.startswith(origin) or site_of(host_of(link)) == site_of(host_of(url))):
            found += 1
            if found == _FEW_LINKS:
                return True
    return False


def _mentions(page: HtmlPage) -> int:
    """The most links that the page's menus can have. A menu is often there twice, for wide and for narrow screens."""
    return min(page.link_count.found or 0, 2 * len(page.links.anchors))


def _is_plainly_filled(page: HtmlPage, html: bytes) -> bool:
    """Whether the page has content of its own, as far as that can be told without reading it tag by tag."""
    anchors = Anchors.of(page.links.anchors)
    text = len(page.text) - (len(anchors.texts) - len(anchors)) * _mentions(page) // len(anchors)
    return text >= _MORE_THAN_SURROUNDINGS or opens_with_prose(html, _SOME_TEXT) or has_no_empty_place(html)


def _has_text_after_heading(html: bytes) -> bool:
    """Reads a large page from its main heading on, since most of its tags come before that or after its text."""
    if (start := html.find(b"<h1")) < 0 or has_empty_main(html):
        return False
    layout = layout_of(html[start:], _SOME_TEXT)
    return layout.text >= _SOME_TEXT and not layout.has_empty_mount


def _may_lack_content(layout: Layout, page: HtmlPage, *, is_small: bool) -> bool:
    """Judges a page that has links and some text, and is no shell."""
    if layout.text >= _PLENTY:
        return False
    if layout.has_empty_mount:
        return True
    content = layout.text + layout.link_text
    if is_small:
        return layout.has_empty_slot or content < _SOME_TEXT or sets_content(page.scripts)
    return (layout.has_empty_slot and layout.text < _SOME_TEXT) or content <= _HEADING


def _is_shell(layout: Layout, page: HtmlPage) -> bool:
    if layout.media or layout.fallback_text >= _SHORT_PAGE:
        return False
    if layout.has_empty_mount:
        if layout.text == layout.heading_text:
            return layout.text <= _LONG_HEADING and (layout.links <= _FEW_LINKS or layout.link_text <= _SHORT_MENU)
        return layout.text <= _HEADING and layout.links <= _FEW_LINKS
    if layout.links or layout.text > min(layout.heading_text, _HEADING) or (layout.text and holds_data(page.scripts)):
        return False
    # With no empty place, a heading or a menu may be all that the page is meant to have.
    return layout.has_empty_slot or not (layout.text or layout.surrounding_text or page.links.anchors)
