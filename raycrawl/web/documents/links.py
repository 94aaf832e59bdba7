"""Decides which references in a response lead to another page, and turns them into links.

A reference is the text as the page wrote it. A link is the URL that one or more references resolve to.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from raycrawl.records.anchors import Anchors
from raycrawl.records.fetches import Fetch
from raycrawl.records.links import LinkCount, Links
from raycrawl.web import compiled
from raycrawl.web.html.assets import asset_references
from raycrawl.web.html.markup import RELATED_PAGES, Anchor, unpack
from raycrawl.web.http.headers import link_fields, refresh_target, robots_directives
from raycrawl.web.link_limit import LinkLimit, Resolve, free_folder_of
from raycrawl.web.media_types import HTML_TYPES
from raycrawl.web.urls import without_anchor

Attributes = Mapping[str, str | None]

_MAX_ANCHOR_TEXT = 300
_IS_PAGE_ENDING = re.compile(r"[sx]?html?|xht|php\d?|aspx?|jsp|cfm|cgi|pl|do", re.IGNORECASE).fullmatch
# In a column of URLs, this finds each stretch that has one origin, and that origin.
_STRETCHES = re.compile(rb"(([^/]*//[^/]*)/[^\xff]*\xff(?:\2/[^\xff]*\xff)*)").findall
_SCHEME_AND_HOST = re.compile(r"\A(?:https?:)?//[^/?#]*", re.IGNORECASE)


def anchor_of(tag: str, attributes: Attributes) -> Anchor | None:
    """The reference of an `area`, `link`, `frame`, `iframe`, `object` or `embed` element, if it leads to a page."""
    reference = attributes.get({"area": "href", "link": "href", "object": "data"}.get(tag, "src"))
    if not reference:
        return None
    if tag == "link" and not _is_related_page(attributes):
        return None
    if tag in ("object", "embed") and not _is_embedded_page(reference, attributes):
        return None
    return reference, attributes.get("rel") or "", ""


def anchors_in_headers(headers: Mapping[str, str]) -> list[Anchor]:
    """The references in the Link and Refresh headers. They are relative to the URL, and not to the page's base."""
    anchors = [
        (reference, parameters.get("rel", ""), "")
        for reference, parameters in (link_fields(headers["link"]) if "link" in headers else ())
        if _is_related_page(parameters)
    ]
    target = refresh_target(headers["refresh"]) if "refresh" in headers else None
    return [*anchors, (target, "", "")] if target else anchors


def _is_related_page(attributes: Attributes) -> bool:
    relations = (attributes.get("rel") or "").lower().split()
    is_translation = "alternate" in relations and attributes.get("hreflang") and not attributes.get("media")
    if "stylesheet" in relations or (RELATED_PAGES.isdisjoint(relations) and not is_translation):
        return False
    return _type_of(attributes) in ("", *HTML_TYPES)


def _is_embedded_page(reference: str, attributes: Attributes) -> bool:
    """Most embedded things are films or pictures. Where no type is declared, the file's ending decides."""
    if declared := _type_of(attributes):
        return declared in HTML_TYPES
    path = _SCHEME_AND_HOST.sub("", reference.strip()).partition("#")[0].partition("?")[0]
    _, dot, ending = path.rpartition("/")[2].rpartition(".")
    return not dot or bool(_IS_PAGE_ENDING(ending))


def _type_of(attributes: Attributes) -> str:
    return (attributes.get("type") or "").partition(";")[0].strip().lower()


def with_links_of_file(fetch: Fetch, found: Iterable[Anchor] = ()) -> Fetch:
    """Adds links to a response that is not HTML: those in its headers, and those that a parser has `found`.

    A row that has counts of links is taken for an HTML page's. So a file gets them only if some links had to be left
    out.
    """
    headers = fetch.headers or {}
    limit = LinkLimit(len(fetch.body or b""))
    anchors = [*found, *anchors_in_headers(headers)]
    if not anchors:
        return fetch
    is_nofollow = "nofollow" in robots_directives(headers.get("x-robots-tag", ""))
    links, count = links_of([(anchors, limit.resolver(fetch.request.url))], all_nofollow=is_nofollow)
    return fetch._replace(links=links, link_count=count if limit.has_refused else LinkCount())


def assets_of(html: bytes, resolve: Resolve) -> dict[str, str]:
    """The HTTP(S) URL of each image, script and stylesheet of a page, with the kind of its first mention."""
    assets: dict[str, str] = {}
    for written, kind in asset_references(html):
        reference = written.partition("#")[0].strip(" \t\n\f\r")
        if reference and not reference.startswith("data:") and (url := resolve(reference)):
            assets.setdefault(url, kind)
    return assets


def links_of_packed(anchors: bytes, base: str, resolve: Resolve, *, all_nofollow: bool) -> tuple[Links, LinkCount]:
    """The same as `links_of` for one group, which is packed as in `Markup`. `resolve` must be the one for `base`."""
    if not compiled.IS_BUILT:
        return links_of([(unpack(anchors), resolve)], all_nofollow=all_nofollow)
    folder = free_folder_of(base).encode()
    targets, texts, length, nofollow, found, invalid = compiled.core.merged_links(anchors, folder, resolve)
    merged = Anchors(targets, texts, length)
    return Links(merged, set(merged) if all_nofollow else nofollow), LinkCount(found, invalid)


def links_of(
    groups: Iterable[tuple[Sequence[Anchor], Resolve]], *, all_nofollow: bool, keeps_routes: bool = False
) -> tuple[Links, LinkCount]:
    """The links that groups of references amount to. Each group comes with the resolver for its base.

    A link is nofollow only if every reference to it is. Repeated references are dropped before they are resolved.
    With `keeps_routes`, a reference reaches its resolver with its route.
    """
    texts: dict[str, str] = {}
    nofollow: set[str] = set()
    found = invalid = 0
    for anchors, resolve in groups:
        found += len(anchors)
        done = {""}  # Another mention of these references can add nothing.
        for href, rel, text in anchors:
            reference = href
            if "#" in href:
                reference = without_anchor(href) if keeps_routes else href[: href.index("#")]
            if reference in done:
                continue
            if (target := resolve(reference)) is None:
                invalid += 1
                continue
            if rel and "nofollow" in rel.lower().replace(",", " ").split():
                if target not in texts:
                    nofollow.add(target)
            elif nofollow:
                nofollow.discard(target)
            text = texts[target] = texts.get(target) or " ".join(text.split(None, _MAX_ANCHOR_TEXT))[:_MAX_ANCHOR_TEXT]
            if text and target not in nofollow:
                done.add(reference)
    return Links(Anchors.of(texts), set(texts) if all_nofollow else nofollow), LinkCount(found, invalid)


def by_origin(anchors: Mapping[str, str]) -> dict[str, bytes]:
    """Divides the column of a page's URLs into a column for each origin."""
    stretches = defaultdict(list)
    find_stretches = compiled.core.stretches_by_origin if compiled.IS_BUILT else _STRETCHES
    for stretch, origin in find_stretches(Anchors.of(anchors).targets):
        stretches[origin].append(stretch)
    return {origin.decode(): b"".join(parts) for origin, parts in stretches.items()}
