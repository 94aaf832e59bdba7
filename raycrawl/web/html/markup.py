"""Gets the text, anchors and other elements that a crawl reads out of a page, in one of two ways that agree.

The scanner (_scanner.c) builds no tree, and takes a time in proportion to the page. It is compiled on install if there
is a compiler. The full HTML parser, Lexbor, reads the pages on which the scanner gives up, and all pages where the
scanner is missing.
"""

from collections.abc import Mapping, Sequence
from html.entities import html5
from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from raycrawl.web.html.formatting_elements import with_bounded_copies
from raycrawl.web.html.tags import KINDS, RARE, survey

try:
    from raycrawl.web.html import _scanner
except ImportError:
    HAS_SCANNER = False
else:
    HAS_SCANNER = True

Anchor = tuple[str, str, str]  # These are the href, the rel and the text. The scanner makes plain tuples.
Element = tuple[str, Mapping[str, str | None], str]  # These are the name, the attributes and the text.

_ANCHOR_TEXT_PER_BYTE = 4
_REFERENCES = {name.encode(): meaning.encode() for name, meaning in html5.items()}


class Markup(NamedTuple):
    """The parts of a page from which `read_page` works."""

    text: bytes  # This is the visible text, with its spaces collapsed.
    anchors: Sequence[Anchor]  # Those that point within the page are left out.
    # These are html, title, meta, base, link, area, frame, iframe, object, embed and script. A link to a style sheet or
    # the like may be left out. A link in the head that may give the canonical URL is also there as `canonical`.
    elements: Sequence[Element]
    form_offsets: Sequence[int] | None = None  # The `form` and `base` tags start here. Only the scanner knows this.


def markup_of(html: bytes) -> Markup:
    """Reads a page that is in UTF-8. A hostile page can hold Lexbor for hours: see processing/bounded_parser.py."""
    return scanned(html) or parsed(html)


def scanned(html: bytes) -> Markup | None:
    """Reads the page with the scanner. Returns None if the scanner gives up or is not installed."""
    if not (HAS_SCANNER and (parts := _scanner.scan(html, KINDS, _REFERENCES))):
        return None
    text, anchors, elements, form_offsets = parts
    try:
        text.decode()
    except UnicodeDecodeError:
        text = text.decode(errors="replace").encode()
    return Markup(text, anchors, elements, form_offsets)


def parsed(html: bytes) -> Markup:
    """Reads the page with Lexbor."""
    spaced, rare = survey(with_bounded_copies(html))
    tree = LexborHTMLParser(spaced, options=LexborDocumentOptions.WO_EVENTS)
    elements: list[Element] = [("html", tree.root.attributes, "")] if tree.root else []
    for node in _rare_elements(tree, rare):
        tag = node.tag or ""
        if tag != "title" or not (node.parent and node.parent.tag in ("svg", "g", "symbol", "path")):
            elements.append((tag, node.attributes, node.text(deep=False) if tag in ("title", "script") else ""))
        if tag not in ("title", "object") and (unseen := node.first_child) and unseen.is_text_node:
            unseen.decompose()
    if canonical := _canonical(tree, html):
        elements.append(("canonical", canonical.attributes, ""))
    anchors = _anchors(tree, _ANCHOR_TEXT_PER_BYTE * len(html))
    return Markup(_collapse_spaces(body.text() if (body := tree.body) else ""), anchors, elements)


def _anchors(tree: LexborHTMLParser, room: int) -> list[Anchor]:
    """The anchors of the page, with their texts.

    Nested anchors repeat each other's text. So once `room` characters are used, each gives only the text directly in
    it.
    """
    anchors = []
    for node in tree.css("a"):
        attributes = node.attributes
        href = attributes.get("href", attributes.get("xlink:href", "#")) or ""
        if not href.startswith("#"):
            text = node.text_lexbor() if room > 0 else node.text(deep=False)
            room -= len(text)
            anchors.append((href, attributes.get("rel") or "", text))
    return anchors


def _canonical(tree: LexborHTMLParser, html: bytes) -> LexborNode | None:
    """The link that gives the canonical URL, which counts only in the head.

    The head is taken to end at the `<body` tag if there is one. A tracker's image in the head ends it earlier for a
    parser, which is not what the author meant.
    """
    body_start = html.find(b"<body")
    if body_start >= 0 and b"canonical" not in html[:body_start].lower():
        return None
    head = tree.root if body_start >= 0 else tree.head
    return head.css_first("link[rel~=canonical i][href]") if head else None


def _rare_elements(tree: LexborHTMLParser, in_source: list[str]) -> list[LexborNode]:
    """The elements whose names are in `RARE`. `in_source` lists those that the survey of the source saw.

    Most are children of the head. The whole tree is searched only for the names of which some are elsewhere.
    """
    in_head = [(tag, node) for node in tree.head.iter() if (tag := node.tag) in RARE] if tree.head else []
    tags = [tag for tag, _ in in_head]
    if tags == in_source:
        return [node for _, node in in_head]
    elsewhere = [tag for tag in RARE if in_source.count(tag) > tags.count(tag)]
    found = tree.css(",".join(elsewhere)) if elsewhere else []
    return [node for tag, node in in_head if tag not in elsewhere] + found


def _collapse_spaces(text: str) -> bytes:
    """Makes each run of spaces and ASCII controls one space. This is three times as fast as split and join."""
    octets = np.frombuffer(text.encode(), np.uint8)
    visible = octets > 32
    keep = visible.copy()
    keep[1:] |= visible[:-1]
    return np.maximum(octets[keep], 32).tobytes().rstrip(b" ")
