"""The title, text, links, metadata and robots directives of an HTML page."""

from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from raycrawl.records import About, LinkCount, Links
from raycrawl.web.charsets import UTF8, with_query_encoded
from raycrawl.web.headers import refresh_target, robots_directives
from raycrawl.web.markup import Anchor, Markup, markup_of
from raycrawl.web.metadata import about
from raycrawl.web.robots import TOKEN
from raycrawl.web.soft_404 import says_not_found
from raycrawl.web.unsafe import unsafe_links
from raycrawl.web.urls import resolve, resolver_for

_MAX_ANCHOR = 300
_DESCRIBING = ("description", "og:description", "content-language")

_Resolver = Callable[[str], str | None]


class TooComplex(Exception):
    pass


class Source(NamedTuple):
    url: str
    html: bytes  # in UTF-8
    encoding: str = UTF8  # the one that it came in
    directives: Set[str] = frozenset()  # of X-Robots-Tag
    refresh: str | None = None  # the target of a Refresh header
    has_login: bool = False


class HtmlPage(NamedTuple):
    title: str | None
    text: bytes
    noindex: bool
    links: Links
    canonical: str | None
    soft_404: bool
    tally: LinkCount
    about: About


def read_page(source: Source, markup: Markup | None = None) -> HtmlPage:
    text, anchors, elements = markup or markup_of(source.html)
    url, directives = source.url, source.directives
    title = base = language = canonical = None
    metas: dict[str, str] = {}
    scripts: list[str] = []
    areas: list[Anchor] = []
    embedded = [resolve(url, source.refresh)] if source.refresh else []
    for tag, attributes, content in elements:
        if tag == "link":
            if canonical is None and "canonical" in (attributes.get("rel") or "").lower().split():
                canonical = (attributes["href"] or "") if "href" in attributes else None
        elif tag == "meta":
            content = attributes.get("content") or ""
            name = (attributes.get("name") or attributes.get("property") or "").strip().lower()
            header = (attributes.get("http-equiv") or "").strip().lower()
            if name in ("robots", TOKEN) and "name" in attributes:
                directives = directives | robots_directives(content)
            elif header == "refresh":
                embedded.append(refresh_target(content))
            elif (name or header) in _DESCRIBING and content.strip():
                metas.setdefault(name or header, content)
        elif tag == "script" and "ld+json" in (attributes.get("type") or "").lower():
            scripts.append(content.replace("\r\n", "\n"))
        elif tag == "title" and title is None:
            title = " ".join(content.split())
        elif tag == "html":
            language = language or attributes.get("lang") or attributes.get("xml:lang")
        elif tag == "base" and base is None and "href" in attributes:
            base = resolve(url, attributes["href"] or "") or url
        elif tag == "area" and "href" in attributes:
            areas.append((attributes["href"] or "", attributes.get("rel") or "", ""))
        elif tag in ("frame", "iframe"):
            embedded.append(attributes.get("src"))
    resolve_link = _resolver(base or url, source.encoding)
    links, count = _links([*anchors, *areas], resolve_link, embedded, "nofollow" in directives)
    if source.has_login:
        unsafe = unsafe_links(source.html.decode(errors="replace"), resolve_link)
        links = links._replace(unsafe=unsafe.intersection(links.anchors))
    canonical = None if canonical is None else resolve_link(canonical)
    is_soft_404, metadata = says_not_found(title, text, source.html), about(directives, language, metas, scripts)
    return HtmlPage(title, text, "noindex" in directives, links, canonical, is_soft_404, count, metadata)


def _resolver(base: str, encoding: str) -> _Resolver:
    resolve_link = resolver_for(base)
    if encoding == UTF8:
        return resolve_link
    return lambda reference: resolve_link(with_query_encoded(reference, encoding))


def _links(
    anchors: Sequence[Anchor], resolve_link: _Resolver, embedded: list[str | None], all_nofollow: bool
) -> tuple[Links, LinkCount]:
    """A link is nofollow only if every mention of it is. Repeats are dropped before they are resolved."""
    texts: dict[str, str] = {}
    nofollow: set[str] = set()
    done = {""}  # references of which another mention can say nothing new
    found, invalid = len(anchors), 0
    for href, rel, text in anchors:
        reference = href.partition("#")[0]
        if reference in done:
            continue
        if (target := resolve_link(reference)) is None:
            invalid += 1
            continue
        if rel and "nofollow" in rel.lower().replace(",", " ").split():
            if target not in texts:
                nofollow.add(target)
        elif nofollow:
            nofollow.discard(target)
        text = texts[target] = texts.get(target) or " ".join(text.split(None, _MAX_ANCHOR))[:_MAX_ANCHOR]
        if text and target not in nofollow:
            done.add(reference)
    for source in filter(None, embedded):
        found += 1
        if target := resolve_link(source):
            texts.setdefault(target, "")
        else:
            invalid += 1
    return Links(texts, set(texts) if all_nofollow else nofollow), LinkCount(found, invalid)
