"""The title, text, links and robots directives of an HTML page."""

import re
from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from raycrawl.records import Link
from raycrawl.web.headers import robots_directives
from raycrawl.web.robots import TOKEN
from raycrawl.web.urls import resolve, resolver_for

HTML_TYPES = ("text/html", "application/xhtml+xml")

_MAX_ANCHOR = 300
_ITEMS = "li td th dt dd option br hr"  # followed by another of its kind or by its parent's end, so one space will do
_BLOCKS = (
    "p div pre h1 h2 h3 h4 h5 h6 ul ol dl table blockquote select section article header footer nav main aside "
    "figure figcaption summary details address form fieldset legend button textarea center"
)
_ROLES = {
    LexborHTMLParser("").create_node(tag).tag_id: role
    for role, tags in {
        "anchor": "a area",
        "item": _ITEMS,
        "block": _BLOCKS,
        "metadata": "title meta base frame iframe",
        "hidden": "script style noembed noframes",
    }.items()
    for tag in tags.split()
}
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE | re.DOTALL)
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|!--|(?:html|head|body|title|script|div|h1|p|a)[\s>])",
    re.IGNORECASE,
)


class TooComplex(Exception):
    pass


class Page(NamedTuple):
    title: str | None
    text: bytes
    links: tuple[Link, ...]
    noindex: bool


def looks_like_html(body: bytes) -> bool:
    return _LOOKS_LIKE_HTML.match(body, 0, 1024) is not None


def read_page(url: str, html: bytes, directives: set[str]) -> Page:
    """`html` is UTF-8, and `directives` are those of the X-Robots-Tag header."""
    tree = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    anchors, metadata = _walk(tree)
    title = None
    base = None
    references: list[str] = []
    for node in metadata:
        tag, attributes = node.tag, node.attributes
        if tag == "meta":
            content = attributes.get("content") or ""
            if (attributes.get("name") or "").strip().lower() in ("robots", TOKEN):
                directives = directives | robots_directives(content)
            elif (attributes.get("http-equiv") or "").lower() == "refresh" and (match := _REFRESH.match(content)):
                references.append(match[1] or match[2] or match[3] or "")
        elif tag == "title":
            if title is None and not (node.parent and node.parent.tag in ("svg", "g", "symbol", "path")):
                title = " ".join(node.text().split())
        elif tag == "base":
            if base is None and "href" in attributes:
                base = resolve(url, attributes["href"] or "") or url
        else:
            references.append(attributes.get("src") or "")
    body = tree.body
    links = _links(anchors, base or url, references, "nofollow" in directives)
    return Page(title, _collapse_spaces(body.text()) if body else b"", links, "noindex" in directives)


def _walk(tree: LexborHTMLParser) -> tuple[list[LexborNode], list[LexborNode]]:
    """The anchors and the metadata, in one pass: each selector would cost a pass of its own.

    On the way, text that a reader never sees is dropped, and blocks are parted by spaces while `<b>H</b>i` stays whole.
    """
    anchors, metadata, hidden = [], [], []
    for node in tree.root.traverse() if tree.root else ():
        if node.tag_id not in _ROLES:
            continue
        role = _ROLES[node.tag_id]
        if role == "anchor":
            anchors.append(node)
        elif role == "item":
            node.insert_before(b" ")
        elif role == "block":
            node.insert_before(b" ")
            node.insert_after(b" ")
        else:
            if role == "metadata":
                metadata.append(node)
            if node.tag != "title" and (content := node.first_child) and content.is_text_node:
                hidden.append(content)
    for content in hidden:
        content.decompose()
    return anchors, metadata


def _links(anchors: list[LexborNode], base: str, references: list[str], all_nofollow: bool) -> tuple[Link, ...]:
    """One link for each target, nofollow only if every mention is. Repeats are dropped before they are resolved."""
    links: dict[str, Link] = {}
    resolve_link = resolver_for(base)
    done = {""}  # references of which another mention can say nothing new
    for node in anchors:
        attributes = node.attrs
        reference = (attributes.get("href") or "").partition("#")[0]
        if reference in done:
            continue
        target = resolve_link(reference)
        if target is None:
            continue
        rel = attributes.get("rel")
        nofollow = all_nofollow or (rel is not None and "nofollow" in rel.lower().replace(",", " ").split())
        anchor = " ".join(node.text_lexbor().split(maxsplit=_MAX_ANCHOR))[:_MAX_ANCHOR]
        if known := links.get(target):
            anchor, nofollow = known.anchor or anchor, nofollow and known.nofollow
        links[target] = Link(target, anchor, nofollow)
        if anchor and nofollow == all_nofollow:
            done.add(reference)
    for reference in references:
        if reference and (target := resolve_link(reference)):
            links.setdefault(target, Link(target, "", all_nofollow))
    return tuple(links.values())


def _collapse_spaces(text: str) -> bytes:
    """Runs of spaces and ASCII controls become one space. This is three times as fast as split and join."""
    octets = np.frombuffer(text.encode(), np.uint8)
    visible = octets > 32
    keep = visible.copy()
    keep[1:] |= visible[:-1]
    return np.maximum(octets[keep], 32).tobytes().rstrip(b" ")
