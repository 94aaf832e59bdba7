"""What a reader finds in a document, and how that becomes a part of its page."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from raycrawl.records.fetches import Fetch
from raycrawl.web.documents.links import with_links_of_file
from raycrawl.web.html.markup import Anchor
from raycrawl.web.http.secrets import SHORTEST_MASK
from raycrawl.web.parameters import LinkCleaner

_MAX_LINKS = 10**6


class DocumentContent(NamedTuple):
    title: str | None = None
    text: str | None = None
    anchors: Iterable[Anchor] = ()
    problem: str | None = None  # This tells the user why the text or the links are missing, or are incomplete.


def with_content(fetch: Fetch, content: DocumentContent, cleaner: LinkCleaner) -> Fetch:
    """The page with the document's title, text and links.

    A stored page that is read again keeps a title or a text in which a secret may have been masked. The secret is
    still in a compressed body, and may no longer be known.
    """
    fetch = with_links_of_file(fetch, islice(content.anchors, _MAX_LINKS))
    if SHORTEST_MASK not in (fetch.title or ""):
        fetch = fetch._replace(title=content.title and content.title.encode(errors="replace").decode())
    if SHORTEST_MASK.encode() not in (fetch.text or b""):
        fetch = fetch._replace(text=None if content.text is None else content.text.encode(errors="replace"))
    return fetch._replace(links=cleaner.links(fetch.links))
