"""What a reader finds in a document, and how that becomes a part of its page."""

from collections.abc import Iterable
from itertools import islice
from typing import AnyStr, NamedTuple

from raycrawl.records.fetches import Fetch
from raycrawl.web.documents.links import with_links_of_file
from raycrawl.web.html.markup import Anchor
from raycrawl.web.http.secrets import SHORTEST_MASK
from raycrawl.web.parameters import LinkCleaner

_MAX_LINKS = 10**6


class DocumentContent(NamedTuple):
    """What a built-in reader or a user's parser has found in one document."""

    title: str | None = None
    text: str | None = None
    anchors: Iterable[Anchor] = ()
    problem: str | None = None  # This tells the user why the text or the links are missing, or are incomplete.


def with_content(fetch: Fetch, content: DocumentContent, cleaner: LinkCleaner) -> Fetch:
    """The page with the document's title, text and links."""
    fetch = with_links_of_file(fetch, islice(content.anchors, _MAX_LINKS))
    title = content.title and content.title.encode(errors="replace").decode()
    text = None if content.text is None else content.text.encode(errors="replace")
    return fetch._replace(
        title=title and _masked_as_before(title, fetch.title or "", SHORTEST_MASK),
        text=text and _masked_as_before(text, fetch.text or b"", SHORTEST_MASK.encode()),
        links=cleaner.links(fetch.links),
    )


def _masked_as_before(new: AnyStr, stored: AnyStr, mask: AnyStr) -> AnyStr:
    """Give a text that was read again the asterisks of the stored one, if the two agree in all else.

    A secret is still in a compressed body, and `raycrawl extract` does not know the secrets.
    """
    if mask in stored and all(old in (char, mask[0]) for old, char in zip(stored, new, strict=False)):
        return stored[: len(new)] + new[len(stored) :]
    return new
