"""The title, text, links and robots directives of an HTML page."""

from collections.abc import Callable, Set
from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from raycrawl.records import Links
from raycrawl.web.charsets import UTF8, with_query_encoded
from raycrawl.web.flatten import flatten
from raycrawl.web.headers import refresh_target, robots_directives
from raycrawl.web.robots import TOKEN
from raycrawl.web.soft_404 import says_not_found
from raycrawl.web.steps import Steps, finish
from raycrawl.web.tags import RARE, Survey, survey
from raycrawl.web.urls import resolve, resolver_for

_MAX_ANCHOR = 300

_Resolver = Callable[[str], str | None]


class TooComplex(Exception):
    pass


class Source(NamedTuple):
    url: str
    html: bytes  # in UTF-8
    encoding: str = UTF8  # the one that it came in
    directives: Set[str] = frozenset()  # of X-Robots-Tag
    refresh: str | None = None  # the target of a Refresh header


class Page(NamedTuple):
    """Fields of a Fetch, in their order."""

    title: str | None
    text: bytes
    noindex: bool
    links: Links
    canonical: str | None
    soft_404: bool


def prepare(html: bytes) -> Survey:
    return flatten(html) or survey(html)


def read_page(source: Source, prepared: Survey | None = None) -> Page:
    return finish(page_steps(source, prepared))


def page_steps(source: Source, prepared: Survey | None = None) -> Steps[Page]:
    html, rare, _ = prepared or prepare(source.html)
    yield len(html)
    title, spaced, noindex, links, canonical = _parse(source, html, rare)
    yield len(html)
    text = _collapse_spaces(spaced)
    return Page(title, text, noindex, links, canonical, says_not_found(title, text, source.html))


def _parse(source: Source, html: bytes, rare: list[str]) -> tuple[str | None, str, bool, Links, str | None]:
    url, directives = source.url, source.directives
    tree = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    title = base = None
    anchors = tree.css("a[href]:not([href^='#'])")
    embedded = [resolve(url, source.refresh)] if source.refresh else []
    for node in _rare_elements(tree, rare):
        tag = node.tag
        if tag == "meta":
            attributes = node.attributes
            content = attributes.get("content") or ""
            if (attributes.get("name") or "").strip().lower() in ("robots", TOKEN):
                directives = directives | robots_directives(content)
            elif (attributes.get("http-equiv") or "").strip().lower() == "refresh":
                embedded.append(refresh_target(content))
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
                embedded.append(node.attrs.get("src"))
            if (unseen := node.first_child) and unseen.is_text_node:
                unseen.decompose()
    resolve_link = _resolver(base or url, source.encoding)
    links = _links(anchors, resolve_link, embedded, "nofollow" in directives)
    spaced = body.text() if (body := tree.body) else ""
    canonical = _canonical(tree, source.html, resolve_link)
    return title, spaced, "noindex" in directives, links, canonical


def _resolver(base: str, encoding: str) -> _Resolver:
    resolve_link = resolver_for(base)
    if encoding == UTF8:
        return resolve_link
    return lambda reference: resolve_link(with_query_encoded(reference, encoding))


def _canonical(tree: LexborHTMLParser, html: bytes, resolve_link: _Resolver) -> str | None:
    """Only the head may say it, as the author wrote it: a tracker's image there ends the head early for a parser."""
    body_start = html.find(b"<body")
    if body_start >= 0 and b"canonical" not in html[:body_start].lower():
        return None
    head = tree.root if body_start >= 0 else tree.head
    link = head.css_first("link[rel~=canonical i][href]") if head else None
    return resolve_link(link.attrs["href"] or "") if link else None


def _rare_elements(tree: LexborHTMLParser, in_source: list[str]) -> list[LexborNode]:
    """Most are children of the head. Searching the whole tree is kept for the kinds of which some are not."""
    in_head = [(tag, node) for node in tree.head.iter() if (tag := node.tag) in RARE] if tree.head else []
    tags = [tag for tag, _ in in_head]
    if tags == in_source:
        return [node for _, node in in_head]
    elsewhere = [tag for tag in RARE if in_source.count(tag) > tags.count(tag)]
    found = tree.css(",".join(elsewhere)) if elsewhere else []
    return [node for tag, node in in_head if tag not in elsewhere] + found


def _links(anchors: list[LexborNode], resolve_link: _Resolver, embedded: list[str | None], all_nofollow: bool) -> Links:
    """A link is nofollow only if every mention of it is. Repeats are dropped before they are resolved."""
    texts: dict[str, str] = {}
    nofollow: set[str] = set()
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
    for source in embedded:
        if source and (target := resolve_link(source)):
            texts.setdefault(target, "")
    return Links(texts, set(texts) if all_nofollow else nofollow)


def _collapse_spaces(text: str) -> bytes:
    """Runs of spaces and ASCII controls become one space. This is three times as fast as split and join."""
    octets = np.frombuffer(text.encode(), np.uint8)
    visible = octets > 32
    keep = visible.copy()
    keep[1:] |= visible[:-1]
    return np.maximum(octets[keep], 32).tobytes().rstrip(b" ")
