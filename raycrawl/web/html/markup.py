"""Gets the text, anchors and other elements that a crawl reads out of a page, in one of two ways that agree.

The scanner (compiled/scanner.pxi) builds no tree, and takes a time in proportion to the page. The full HTML parser,
Lexbor, reads the pages on which the scanner gives up, and all pages where the scanner is not built.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from raycrawl.records.anchors import END, column_of
from raycrawl.web import compiled
from raycrawl.web.html.formatting_elements import with_bounded_copies
from raycrawl.web.html.tags import BLOCK_TABLE, BREAK, with_breaks, without_breaks
from raycrawl.web.robots import TOKEN

Anchor = tuple[str, str, str]  # These are the href, the rel and the text.
Element = tuple[str, Mapping[str, str | None], str]  # These are the name, the attributes and the text.

DESCRIBING_METAS = frozenset(["description", "og:description", "content-language"])
# These values of `rel` name another page. Those that name a copy of this page (canonical, shortlink, amphtml), a feed
# or an API are left out: a blog has several on every post, and following them would multiply its crawl.
RELATED_PAGES = frozenset(
    """
    next prev previous first last start begin end up parent top home index contents toc chapter section subsection
    appendix glossary archives bookmark help author license copyright privacy-policy terms-of-service
    """.split()
)
_WANTED_METAS, _WANTED_RELATIONS = DESCRIBING_METAS | {"robots", TOKEN, "refresh"}, RELATED_PAGES | {"alternate"}
_LISTED = "meta, base, link, area, frame, object, embed, title, iframe, script"
_UNSEEN = "script, style, iframe, noembed, noframes"
_ANCHOR_TEXT_PER_BYTE = 4


class FormHints(NamedTuple):
    """What the scanner has seen of a page's forms, which spares forms/parser.py two passes over the page."""

    offsets: Sequence[int]  # The `form` and `base` tags start here.
    has_owner_attribute: bool  # Some control names its form in the attribute `form`.


class Markup(NamedTuple):
    """The parts of a page from which `read_page` works."""

    text: bytes  # This is the visible text, with its spaces collapsed.
    anchors: bytes  # These are packed: see `pack`. Those that point within the page are left out.
    # These are html, title, meta, base, link, area, frame, iframe, object and embed. A meta or a link that a crawl does
    # not read may be left out. A link in the head that may give the canonical URL is also there as `canonical`, and a
    # script with JSON-LD as `json-ld`.
    elements: Sequence[Element]
    scripts: Sequence[Element]  # These are the other scripts.
    forms: FormHints | None = None  # Only the scanner gives these.


def pack(anchors: Iterable[Anchor]) -> bytes:
    """The anchors as one column (see records/anchors.py), in which each has three values in a row."""
    return column_of(chain.from_iterable(anchors))


def unpack(anchors: bytes) -> list[Anchor]:
    values = [value.decode(errors="replace") for value in anchors.split(END)[:-1]]
    return list(zip(values[::3], values[1::3], values[2::3], strict=True))


def markup_of(html: bytes) -> Markup:
    """Reads a page that is in UTF-8. A hostile page can hold Lexbor for hours: see processing/bounded_parser.py."""
    return scanned(html) or parsed(html)


def scanned(html: bytes) -> Markup | None:
    """Reads the page with the scanner. Returns None if the scanner gives up or is not built."""
    if not (compiled.IS_BUILT and (parts := compiled.core.scan(html, BLOCK_TABLE, _WANTED_METAS, _WANTED_RELATIONS))):
        return None
    text, anchors, elements, scripts, form_offsets, has_owner_attribute = parts
    if not text.isascii():
        try:
            text.decode()
        except UnicodeDecodeError:
            text = text.decode(errors="replace").encode()
    return Markup(text, anchors, elements, _ScannedScripts(html, scripts), FormHints(form_offsets, has_owner_attribute))


class _ScannedScripts(Sequence[Element]):
    """Makes a script's element only when it is asked for, since most pages are judged by their first script or none."""

    def __init__(self, html: bytes, offsets: list[tuple[int, int, int]]) -> None:
        self._html, self._offsets = html, offsets

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> Element:  # type: ignore[override]
        attributes, start, end = self._offsets[index]
        code = with_line_feeds(self._html[start:end].decode(errors="replace"))
        return "script", compiled.core.attributes_at(self._html, attributes, start), code


def with_line_feeds(text: str) -> str:
    """The text with its line breaks as a parser gives them."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parsed(html: bytes) -> Markup:
    """Reads the page with Lexbor."""
    tree = _tree_of(html)
    elements: list[Element] = [("html", _attributes(tree.root), "")] if tree.root else []
    scripts: list[Element] = []
    for node in tree.css(_LISTED):
        tag = node.tag or ""
        attributes = _attributes(node)
        text = without_breaks(node.text(deep=False)) if tag in ("title", "script") else ""
        if tag == "script" and "ld+json" in (attributes.get("type") or "").lower():
            elements.append(("json-ld", attributes, text))
        elif tag == "script":
            scripts.append((tag, attributes, text))
        elif tag != "title" or not _is_in_drawing(node):
            elements.append((tag, attributes, text))
    elements += (("canonical", _attributes(link), "") for link in _links_of_head(tree, html))
    _keep_only_visible_text(tree)
    anchors = pack(_anchors(tree, _ANCHOR_TEXT_PER_BYTE * len(html)))
    return Markup(_collapse_spaces(body.text() if (body := tree.body) else ""), anchors, elements, scripts)


def _tree_of(html: bytes) -> LexborHTMLParser:
    return LexborHTMLParser(with_breaks(with_bounded_copies(html)), options=LexborDocumentOptions.WO_EVENTS)


def _attributes(node: LexborNode) -> dict[str, str]:
    return {name: without_breaks(value or "") for name, value in node.attributes.items()}


def _is_in_drawing(title: LexborNode) -> bool:
    """The title of an icon is not the page's."""
    node = title.parent
    while node and node.tag not in ("svg", "math"):
        node = node.parent
    return node is not None


def _keep_only_visible_text(tree: LexborHTMLParser) -> None:
    for node in tree.css(_UNSEEN):
        if (unseen := node.first_child) and unseen.is_text_node:
            unseen.decompose()
    for node in tree.css("textarea, title"):
        while node.first_child:  # Lexbor can put a formatting element between a `textarea` and its text.
            node = node.first_child
        if node.is_text_node and BREAK in (text := node.text_content or ""):
            node.replace_with(without_breaks(text))


def _anchors(tree: LexborHTMLParser, room: int) -> Iterator[Anchor]:
    """The anchors of the page, with their texts.

    Nested anchors repeat each other's text. So once `room` characters are used, each gives only the text directly in
    it.
    """
    for node in tree.css("a"):
        attributes = node.attributes
        href = attributes.get("href", attributes.get("xlink:href", "#")) or ""
        if not href.startswith("#"):
            text = node.text_lexbor() if room > 0 else node.text(deep=False)
            room -= len(text)
            yield without_breaks(href), without_breaks(attributes.get("rel") or ""), text


def _links_of_head(tree: LexborHTMLParser, html: bytes) -> list[LexborNode]:
    """The links that may give the canonical URL, which counts only in the head.

    The head is taken to end at the `<body` tag if there is one. A tracker's image in the head ends it earlier for a
    parser, which is not what the author meant.
    """
    before_body, body_tag, _ = html.partition(b"<body")
    head = _tree_of(before_body).root if body_tag else tree.head
    return head.css("link[rel][href]") if head else []


def _collapse_spaces(text: str) -> bytes:
    """Makes each run of spaces and ASCII controls one space. This is three times as fast as split and join."""
    octets = np.frombuffer(text.encode(), np.uint8)
    visible = octets > 32
    keep = visible.copy()
    keep[1:] |= visible[:-1]
    return np.maximum(octets[keep], 32).tobytes().rstrip(b" ")
