"""A page's links as a shard handles them: in groups, whose URLs have everything but their text in common."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from raycrawl.records.anchors import END
from raycrawl.records.links import PageLinks
from raycrawl.records.requests import Request
from raycrawl.schedule.priority.waiting_url import NO_DETAILS, WaitingUrl
from raycrawl.web.urls import fingerprint_of_bytes

UrlsByFingerprint = dict[int, bytes]  # The URLs are in UTF-8, and in the order of their page.


class LinkGroup(NamedTuple):
    """The links of one page to one origin that are marked alike."""

    page: PageLinks
    origin: str
    urls: UrlsByFingerprint
    origin_links: int  # The page has this many links to the origin that are not nofollow.
    nofollow: bool = False
    unsafe: bool = False

    def request(self, url: bytes) -> Request:
        """The request for one of the links. It has no scores yet, because the group gives those to all its URLs."""
        return Request(
            url.decode(),
            self.page.depth,
            self.page.url,
            0.0,
            nofollow=self.nofollow,
            unsafe=self.unsafe,
            fan_out=self.page.fan_out,
            origin_links=self.origin_links,
        )

    def requests(self) -> list[Request]:
        return list(map(self.request, self.urls.values()))

    def first_waiting(self) -> WaitingUrl:
        """The first URL as it waits in its queue. The group must have only the links that are new to the crawl."""
        page, (key, url) = self.page, next(iter(self.urls.items()))
        link_counts = page.fan_out, self.origin_links, len(self.urls)
        return WaitingUrl(key, 0, url.decode(), page.url, page.depth, 0, page.cash, 1, 0.0, *link_counts, NO_DETAILS)


def by_fingerprint(column: bytes) -> UrlsByFingerprint:
    """Split a column of URLs, as in records/anchors.py."""
    urls = column.split(END)[:-1]
    return dict(zip(map(fingerprint_of_bytes, urls), urls, strict=True))


def groups_of(page: PageLinks, origin: str) -> Iterator[LinkGroup]:
    """The page's links to an origin. They are one group, unless some of them are marked."""
    urls = by_fingerprint(page.by_origin[origin])
    if not (page.nofollow or page.unsafe):
        yield LinkGroup(page, origin, urls, len(urls))
        return
    by_marks: defaultdict[tuple[bool, bool], UrlsByFingerprint] = defaultdict(dict, {(False, False): urls})
    for key in [key for key in urls if key in page.nofollow or key in page.unsafe]:
        by_marks[key in page.nofollow, key in page.unsafe][key] = urls.pop(key)
    followed = sum(len(alike) for (nofollow, _), alike in by_marks.items() if not nofollow)
    yield from (LinkGroup(page, origin, alike, followed, *marks) for marks, alike in by_marks.items() if alike)
