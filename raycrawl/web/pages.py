"""The title, text, links and robots directives of an HTML page."""

import re
from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from raycrawl.records import Links
from raycrawl.web.headers import robots_directives
from raycrawl.web.robots import TOKEN
from raycrawl.web.tags import RARE, survey
from raycrawl.web.urls import resolve, resolver_for

HTML_TYPES = ("text/html", "application/xhtml+xml")

_MAX_ANCHOR = 300
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE | re.DOTALL)
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|!--|(?:html|head|body|title|script|div|h1|p|a)[\s>])",
    re.IGNORECASE,
)


class TooComplex(Exception):
    pass


class Page(NamedTuple):
    """The last fields of a Fetch, in their order."""

    title: str | None
    text: bytes
    noindex: bool
    links: Links


def looks_like_html(body: bytes) -> bool:
    return _LOOKS_LIKE_HTML.match(body, 0, 1024) is not None


def read_page(url: str, html: bytes, directives: set[str]) -> Page:
    """`html` is UTF-8, and `directives` are those of the X-Robots-Tag header."""
    html, rare = survey(html)
    tree = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    title = base = None
    anchors = tree.css("a[href]:not([href^='#'])")
    embedded: list[str] = []
    for node in _rare_elements(tree, rare):
        tag = node.tag
        if tag == "meta":
            attributes = node.attributes
            content = attributes.get("content") or ""
            if (attributes.get("name") or "").strip().lower() in ("robots", TOKEN):
                directives = directives | robots_directives(content)
            elif (attributes.get("http-equiv") or "").lower() == "refresh" and (match := _REFRESH.match(content)):
                embedded.append(match[1] or match[2] or match[3] or "")
        elif tag == "title":
            if title is None and not (node.parent and node.parent.tag in ("svg", "g", "symbol", "path")):
                title = " ".join(node.text().split())
        elif tag == "base":
            if base is None and "href" in node.attrs:
                base = resolve(url, node.attrs["href"] or "") or url
        elif tag == "area":
            anchors += [node] * ("href" in node.attrs)
        else:
            if tag in ("frame", "iframe"):
                embedded.append(node.attrs.get("src") or "")
            if (unseen := node.first_child) and unseen.is_text_node:
                unseen.decompose()
    body = tree.body
    links = _links(anchors, base or url, embedded, "nofollow" in directives)
    return Page(title, _collapse_spaces(body.text()) if body else b"", "noindex" in directives, links)


def _rare_elements(tree: LexborHTMLParser, in_source: list[str]) -> list[LexborNode]:
    """Most are children of the head. Searching the whole tree is kept for the kinds of which some are not."""
    in_head = [(tag, node) for node in tree.head.iter() if (tag := node.tag) in RARE] if tree.head else []
    tags = [tag for tag, _ in in_head]
    if tags == in_source:
        return [node for _, node in in_head]
    elsewhere = [tag for tag in RARE if in_source.count(tag) > tags.count(tag)]
    found = tree.css(",".join(elsewhere)) if elsewhere else []
    return [node for tag, node in in_head if tag not in elsewhere] + found


def _links(anchors: list[LexborNode], base: str, embedded: list[str], all_nofollow: bool) -> Links:
    """A link is nofollow only if every mention of it is. Repeats are dropped before they are resolved."""
    texts: dict[str, str] = {}
    nofollow: set[str] = set()
    resolve_link = resolver_for(base)
    done = {""}  # references of which another mention can say nothing new
    for node in anchors:
        attributes = node.attrs
        reference = (attributes["href"] or "").partition("#")[0]
        if reference in done or (target := resolve_link(reference)) is None:
            continue
        if "rel" in attributes and "nofollow" in (attributes["rel"] or "").lower().replace(",", " ").split():
            if target not in texts:
                nofollow.add(target)
        elif nofollow:
            nofollow.discard(target)
        text = texts[target] = texts.get(target) or " ".join(node.text_lexbor().split(None, _MAX_ANCHOR))[:_MAX_ANCHOR]
        if text and target not in nofollow:
            done.add(reference)
    for reference in embedded:
        if reference and (target := resolve_link(reference)):
            texts.setdefault(target, "")
    return Links(texts, set(texts) if all_nofollow else nofollow)


def _collapse_spaces(text: str) -> bytes:
    """Runs of spaces and ASCII controls become one space. This is three times as fast as split and join."""
    octets = np.frombuffer(text.encode(), np.uint8)
    visible = octets > 32
    keep = visible.copy()
    keep[1:] |= visible[:-1]
    return np.maximum(octets[keep], 32).tobytes().rstrip(b" ")
