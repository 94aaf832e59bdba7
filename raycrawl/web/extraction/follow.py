"""Applies the job key `follow` to a page: it limits the links of HTML, and adds the requests that JSON names.

The result replaces the page's links before its row is written, so a resumed crawl follows just the same ones.
"""

from collections.abc import Callable, Iterator
from typing import Any

from raycrawl.config.job import Job
from raycrawl.config.selections import FollowRule
from raycrawl.records.fetches import Fetch
from raycrawl.records.links import Links
from raycrawl.web.charsets import with_query_encoded
from raycrawl.web.extraction.conversions import as_text
from raycrawl.web.extraction.cursors import with_parameter
from raycrawl.web.extraction.document import Document, applies
from raycrawl.web.extraction.json_values import as_list
from raycrawl.web.html.selectors import attribute_of
from raycrawl.web.html.xhtml import html_of
from raycrawl.web.http.headers import refresh_target, robots_directives
from raycrawl.web.link_limit import LinkLimit
from raycrawl.web.parameters import LinkCleaner
from raycrawl.web.robots import TOKEN
from raycrawl.web.urls import without_anchor, without_route

_LINKING = "[href], frame[src], iframe[src], embed[src], object[data]"
_ROBOTS_META = f'meta[name="robots" i], meta[name="{TOKEN}" i]'


def limits_links(job: Job, url: str) -> bool:
    """Whether a rule limits the links of an HTML page at this URL."""
    return any(rule.limits_links and applies(rule.urls, url) for rule in job.follow)


class Follower:
    """Applies a job's `follow` rules to one page at a time.

    A URL from a rule is a link like any other: scope, robots.txt, nofollow and the care under a login all hold.
    """

    def __init__(self, job: Job) -> None:
        self._rules = job.follow
        self._cleaner = LinkCleaner(job.parameters)

    def follow(self, fetch: Fetch, document: Document, warn: Callable[[str], None]) -> Fetch:
        """The fetch with the links to follow. `warn` is told of a rule that gives something other than URLs."""
        rules = {number: rule for number, rule in enumerate(self._rules) if applies(rule.urls, document.url)}
        links = fetch.links
        limit = LinkLimit(document.size)
        selectors = [rule.selector for rule in rules.values() if rule.selector and rule.limits_links]
        if selectors and document.html is not None:
            links = self._limited(fetch, document, selectors)
        named: list[str] = []
        cursors: list[str] = []
        for number, rule in rules.items():
            values = [value for value in _values(rule, document) if not _ends_chain(value)]
            if rule.parameter:
                values = [value for value in values if limit.spend(len(document.url))]
                cursors += [with_parameter(document.url, rule.parameter, value) for value in values]
            elif values:
                if not all(isinstance(value, str) for value in values):
                    warn(f"follow.{number}: a value is not a URL; for a cursor or a page number, give `parameter`")
                references = [as_text(value) for value in values if isinstance(value, str)]
                named += self._resolved(fetch, document, references, limit)
        if limit.has_refused:
            warn("follow: the URLs would be far larger than the page, so some were left out")
        if named or cursors:
            links = self._extended(fetch, document, links, [*named, *cursors])
        return fetch._replace(links=links)

    def _limited(self, fetch: Fetch, document: Document, selectors: list[str]) -> Links:
        """The page's links that the selectors pick. A refresh stays too, because it stands for a redirect."""
        links = fetch.links
        headers = fetch.headers or {}
        tree = document.tree
        refreshes = [attribute_of(meta, "content") or "" for meta in tree.select('meta[http-equiv="refresh" i]')]
        references = set(filter(None, map(refresh_target, [*refreshes, headers.get("refresh", "")])))
        for selector in selectors:
            for node in tree.select_with_descendants(selector, _LINKING):
                references.update(filter(None, (attribute_of(node, name) for name in ("href", "src", "data"))))
        resolve = LinkLimit(document.size).route_resolver(tree.base)
        encoding = None
        if not all(map(str.isascii, references)):
            encoding = html_of(fetch.body or b"", headers.get("content-type", ""), document.url).encoding
        picked = set()
        for reference in filter(None, map(without_anchor, references)):
            if url := resolve(with_query_encoded(reference, encoding) if encoding else reference):
                url = self._cleaner.url(url)
                picked.add(url if url in links.anchors else without_route(url))
        anchors = {url: text for url, text in links.anchors.items() if url in picked}
        return links._replace(anchors=anchors, nofollow=picked & set(links.nofollow), unsafe=picked & set(links.unsafe))

    def _resolved(self, fetch: Fetch, document: Document, references: list[str], limit: LinkLimit) -> Iterator[str]:
        base = without_route(document.url if document.html is None else document.tree.base)
        resolve = limit.resolver(base) if fetch.dom is None else limit.route_resolver(base)
        own_path = without_route(document.url).partition("?")[0]
        for url in filter(None, map(resolve, references)):
            # A further page of the same endpoint is not cleaned, since its cursor may have any name.
            yield url if url.partition("?")[0] == own_path else self._cleaner.url(url)

    def _extended(self, fetch: Fetch, document: Document, links: Links, urls: list[str]) -> Links:
        added = {url: "" for url in urls if url not in links.anchors}
        said = [(fetch.headers or {}).get("x-robots-tag", "")]
        said += [attribute_of(meta, "content") or "" for meta in document.elements(_ROBOTS_META)]
        if any("nofollow" in robots_directives(text) for text in said):
            links = links._replace(nofollow={*links.nofollow, *added})
        return links._replace(anchors={**links.anchors, **added})


def _values(rule: FollowRule, document: Document) -> Iterator[Any]:
    if rule.json_path:
        for result in document.results(rule.selector, rule.json_path, rule.attribute):
            yield from as_list(result)
    elif rule.selector and rule.attribute and rule.attribute.lower() != "href":
        yield from (attribute_of(element, rule.attribute) for element in document.elements(rule.selector))


def _ends_chain(value: Any) -> bool:
    """The number 0 does not, because it is a valid offset."""
    return value is None or value is False or value in ([], {}) or (isinstance(value, str) and not value.strip())
