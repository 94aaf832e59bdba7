"""The parts of an HTML page that a crawl reads, by either of two ways that give the same.

The scanner builds no tree, and takes a time in proportion to the page. It is compiled on install if there is a
compiler. Lexbor reads the pages on which it gives up, and all pages where it is missing.
"""

from collections.abc import Mapping, Sequence
from html.entities import html5
from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from raycrawl.web.html.formatting import with_bounded_copies
from raycrawl.web.html.tags import KINDS, RARE, survey

try:
    from raycrawl.web.html import _scanner
except ImportError:
    HAS_SCANNER = False
else:
    HAS_SCANNER = True

Anchor = tuple[str, str, str]  # href, rel and text
Element = tuple[str, Mapping[str, str | None], str]  # name, attributes and text

_ANCHOR_TEXT_PER_BYTE = 4
_REFERENCES = {name.encode(): meaning.encode() for name, meaning in html5.items()}


class Markup(NamedTuple):
    text: bytes  # with its spaces collapsed
    anchors: Sequence[Anchor]  # but for those that point within the page
    # These are html, title, meta, base, link, area, frame, iframe, object, embed and script. A link to a style sheet or
    # the like may be left out. A link in the head that may give the canonical URL is also there as `canonical`.
    elements: Sequence[Element]


def markup_of(html: bytes) -> Markup:
    return scanned(html) or parsed(html)


def scanned(html: bytes) -> Markup | None:
    if not (HAS_SCANNER and (parts := _scanner.scan(html, KINDS, _REFERENCES))):
        return None
    text, anchors, elements = parts
    try:
        text.decode()
    except UnicodeDecodeError:
        text = text.decode(errors="replace").encode()
    return Markup(text, anchors, elements)


def parsed(html: bytes) -> Markup:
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
    """Anchors that are nested share their text. When `room` characters are used, each gives only what is its own."""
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
    """Only the head may say it, as the author wrote it: a tracker's image there ends the head early for a parser."""
    body_start = html.find(b"<body")
    if body_start >= 0 and b"canonical" not in html[:body_start].lower():
        return None
    head = tree.root if body_start >= 0 else tree.head
    return head.css_first("link[rel~=canonical i][href]") if head else None


def _rare_elements(tree: LexborHTMLParser, in_source: list[str]) -> list[LexborNode]:
    """Most are children of the head. Searching the whole tree is kept for the kinds of which some are not."""
    in_head = [(tag, node) for node in tree.head.iter() if (tag := node.tag) in RARE] if tree.head else []
    tags = [tag for tag, _ in in_head]
    if tags == in_source:
        return [node for _, node in in_head]
    elsewhere = [tag for tag in RARE if in_source.count(tag) > tags.count(tag)]
    found = tree.css(",".join(elsewhere)) if elsewhere else []
    return [node for tag, node in in_head if tag not in elsewhere] + found


def _collapse_spaces(text: str) -> bytes:
    """Runs of spaces and ASCII controls become one space. This is three times as fast as split and join."""
    octets = np.frombuffer(text.encode(), np.uint8)
    visible = octets > 32
    keep = visible.copy()
    keep[1:] |= visible[:-1]
    return np.maximum(octets[keep], 32).tobytes().rstrip(b" ")
