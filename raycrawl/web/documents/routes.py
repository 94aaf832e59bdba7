"""Finds the links of a rendered page that have a route: a fragment such as `#/guide` or `#!guide`.

The scanner drops every fragment, which is right for a plain page. So a DOM with such links is read again here.
"""

import re
from collections.abc import Sequence

from raycrawl.web.html.content import raw_attributes_of
from raycrawl.web.html.entities import unescape, unescape_attribute
from raycrawl.web.html.markup import Anchor, Element
from raycrawl.web.html.tags import BLOCKS
from raycrawl.web.html.tokens import tokens_of
from raycrawl.web.link_limit import Resolve
from raycrawl.web.parameters import without_names
from raycrawl.web.urls import normalise_route, origin_of, without_anchor

_MENTIONS_ROUTE = re.compile(rb"#[/!]").search
_DOCSIFY_ARTICLE = re.compile(rb'<article class="markdown-section[ "]').search
_USES_HISTORY = re.compile(r"""routerMode["']?\s*[:=]\s*["']history""").search


def anchors_with_routes(dom: bytes, scanned: Sequence[Anchor]) -> Sequence[Anchor]:
    """All anchors of a rendered page, with their routes. `scanned` are its anchors as the scanner gave them."""
    if not _MENTIONS_ROUTE(dom):
        return scanned
    found: list[tuple[str, str, list[str]]] = []
    texts: list[str] | None = None  # These are the texts of the anchor that is open.
    templates = 0
    for token in tokens_of(dom.decode(errors="replace")):
        if token.name == "template":
            templates = max(templates + (-1 if token.is_end else 1), 0)
        if templates or token.is_raw:
            continue
        if token.name == "a":
            texts = None
            attributes = dict(raw_attributes_of(token.attributes))
            href = unescape_attribute(attributes.get("href", attributes.get("xlink:href", "#"))).strip()
            if not token.is_end and (not href.startswith("#") or without_anchor(href)):
                texts = []
                found.append((href, attributes.get("rel", ""), texts))
        if texts is not None:
            texts.append(f" {token.text}" if token.name in BLOCKS else token.text)
    return [(href, rel, unescape("".join(parts))) for href, rel, parts in found]


def without_heading_ids(resolve: Resolve, url: str, dom: bytes, scripts: Sequence[Element]) -> Resolve:
    """Makes the resolver of a docsify page take `#/guide?id=install` for `#/guide`.

    docsify writes the anchor of a heading as the parameter `id`. In any other application that may name a page.
    """
    settings = [code for _, _, code in scripts if "$docsify" in code]
    sources = [attributes.get("src") or "" for _, attributes, _ in scripts]
    if not (settings or any("docsify" in source for source in sources) or _DOCSIFY_ARTICLE(dom)):
        return resolve
    own_origin = origin_of(url)
    uses_history = any(map(_USES_HISTORY, settings))

    def resolve_link(reference: str) -> str | None:
        target = resolve(reference)
        if target is None or "id=" not in target or origin_of(target) != own_origin:
            return target
        document, mark, route = target.partition("#")
        if not mark:
            return without_names(target, {"id"}) if uses_history else target
        path, _, query = route.partition("?")
        query = "&".join(part for part in query.split("&") if not part.startswith("id="))
        return normalise_route(f"{document}#{path}?{query}" if query else f"{document}#{path}")

    return resolve_link
