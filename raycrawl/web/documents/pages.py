"""Reads an HTML page: its title, text, links, assets, metadata and robots directives."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from raycrawl.records.fetches import PageMetadata
from raycrawl.records.links import LinkCount, Links
from raycrawl.web.charsets import UTF8, with_query_encoded
from raycrawl.web.documents.links import anchor_of, assets_of, links_of, links_of_packed
from raycrawl.web.documents.metadata import metadata_of
from raycrawl.web.documents.routes import anchors_with_routes, without_heading_ids
from raycrawl.web.documents.soft_404 import says_not_found
from raycrawl.web.documents.unsafe_links import unsafe_links
from raycrawl.web.html.markup import DESCRIBING_METAS, Anchor, Element, Markup, markup_of, pack, unpack, with_line_feeds
from raycrawl.web.http.headers import refresh_target, robots_directives
from raycrawl.web.link_limit import LinkLimit, Resolve
from raycrawl.web.robots import TOKEN
from raycrawl.web.urls import resolve

# The scanner and Lexbor list these elements in different orders. Their links are put in this order, so that both agree.
_LINKING = ("area", "meta", "frame", "iframe", "object", "embed", "link")


class TooComplex(Exception):
    """Parsing a page took more time than it is allowed."""


class Source(NamedTuple):
    """A page to be read, with what its response headers and the job add to it."""

    url: str
    html: bytes  # This is in UTF-8, whatever the page came in.
    encoding: str = UTF8  # The page came in this encoding.
    directives: Set[str] = frozenset()  # These come from the X-Robots-Tag header.
    header_anchors: Sequence[Anchor] = ()  # These come from the Link and Refresh headers.
    has_login: bool = False  # If this is set, the links that log out or change something are put in `Links.unsafe`.
    wants_assets: bool = False  # If this is set, `Links.assets` is filled, which takes a second pass over the page.
    is_rendered: bool = False  # `html` is a DOM, so links keep their routes, such as `#/guide`.


class HtmlPage(NamedTuple):
    """What `read_page` found in a page."""

    title: str | None
    text: bytes  # This is the visible text in UTF-8, with its spaces collapsed.
    noindex: bool
    links: Links
    canonical: str | None
    soft_404: bool  # The page says that it does not exist.
    link_count: LinkCount
    metadata: PageMetadata
    url: str
    scripts: Sequence[Element]  # These are its `script` elements, other than JSON-LD.


def read_page(source: Source, markup: Markup | None = None) -> HtmlPage:
    """Reads a page. If `markup` is not given, the page is parsed here, with no limit on the time."""
    text, anchors, elements, scripts, _ = markup or markup_of(source.html)
    url, directives = source.url, source.directives
    title = base = language = canonical = None
    metas: dict[str, str] = {}
    json_ld: list[str] = []
    others: dict[str, list[Anchor]] = {}
    for tag, attributes, content in elements:
        if tag == "canonical":
            if canonical is None and "canonical" in (attributes.get("rel") or "").lower().split():
                canonical = (attributes["href"] or "") if "href" in attributes else None
        elif tag == "meta":
            content = attributes.get("content") or ""
            name = (attributes.get("name") or attributes.get("property") or "").strip().lower()
            header = (attributes.get("http-equiv") or "").strip().lower()
            if name in ("robots", TOKEN) and "name" in attributes:
                directives = directives | robots_directives(content)
            elif header == "refresh":
                if target := refresh_target(content):
                    others.setdefault(tag, []).append((target, "", ""))
            elif (name or header) in DESCRIBING_METAS and content.strip():
                metas.setdefault(name or header, content)
        elif tag == "json-ld":
            json_ld.append(with_line_feeds(content))
        elif tag == "title" and title is None:
            title = " ".join(content.split())
        elif tag == "html":
            language = language or attributes.get("lang") or attributes.get("xml:lang")
        elif tag == "base" and base is None and "href" in attributes:
            base = resolve(url, attributes["href"] or "") or url
        elif tag in _LINKING and (anchor := anchor_of(tag, attributes)):
            others.setdefault(tag, []).append(anchor)
    limit = LinkLimit(len(source.html))
    if source.is_rendered:
        resolve_link = without_heading_ids(limit.route_resolver(base or url), url, source.html, scripts)
    else:
        resolve_link = limit.resolver(base or url)
    resolve_link = _in_encoding(resolve_link, source.encoding)
    canonical = None if canonical is None else resolve_link(canonical)
    further = [anchor for tag in _LINKING for anchor in others.get(tag, ())]
    all_nofollow = "nofollow" in directives
    if source.is_rendered or source.header_anchors:
        own = anchors_with_routes(source.html, unpack(anchors)) if source.is_rendered else unpack(anchors)
        groups = [([*own, *further], resolve_link), (source.header_anchors, limit.resolver(url))]
        links, count = links_of(groups, all_nofollow=all_nofollow, keeps_routes=source.is_rendered)
    else:
        links, count = links_of_packed(anchors + pack(further), base or url, resolve_link, all_nofollow=all_nofollow)
    if source.has_login:
        unsafe = unsafe_links(source.html.decode(errors="replace"), resolve_link, keeps_routes=source.is_rendered)
        links = links._replace(unsafe=unsafe.intersection(links.anchors))
    if source.wants_assets:  # They are resolved last, so that they cannot use up the limit before a link does.
        links = links._replace(assets=assets_of(source.html, resolve_link))
    is_soft_404 = says_not_found(title, text, source.html)
    metadata = metadata_of(directives, language, metas, json_ld)
    return HtmlPage(title, text, "noindex" in directives, links, canonical, is_soft_404, count, metadata, url, scripts)


def _in_encoding(resolve_link: Resolve, encoding: str) -> Resolve:
    """Makes a resolver encode queries in the page's encoding, as a browser does."""
    if encoding == UTF8:
        return resolve_link
    return lambda reference: resolve_link(with_query_encoded(reference, encoding))
