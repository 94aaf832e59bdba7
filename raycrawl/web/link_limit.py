"""Keeps the URLs that one document yields in proportion to its size.

A reference of one character can stand for a URL as long as its base. So resolving a reference is charged for the
part of the base that it keeps, and is refused when the document's limit is reached. An absolute reference keeps none
of the base and `/path` keeps only the origin, so those are still resolved under a base of any length.
"""

import re
from collections.abc import Callable

from raycrawl.web.urls import MAX_URL_LENGTH, folder_of, origin_of, resolve_route, resolver_for, route_of, without_route

Resolve = Callable[[str], str | None]

_FREE_LENGTH = 128  # This much of a base is free, since any link takes about as much memory anyway.
# A document may use a fixed number of characters, and some more for each of its bytes.
_AT_LEAST, _PER_BYTE = 2 * 2**20, 4
# A base that is too long to be fetched costs more. A few such URLs are enough to show the user why they were skipped.
_TOO_LONG_FACTOR = 8
# The groups are in the order of the parts in `BaseUrl`. A reference that matches none is relative to the folder.
_KIND = re.compile(
    r"[\0- ]*+(?:([/\\]{2}|https?:[/\\]{2}|(?!https?:)[a-z][a-z\d+.-]*+:)|([/\\])|(\?)|(#|\Z|https?:))", re.IGNORECASE
).match
_WITHOUT_BREAKS = str.maketrans("", "", "\t\n\r")  # The URL Standard ignores these characters.


def free_folder_of(base: str) -> str:
    """The base up to its last slash, or "" if that is so long that a relative reference must be charged for it."""
    folder = folder_of(base)
    return folder if len(folder) <= _FREE_LENGTH else ""


class BaseUrl:
    """A base URL, cut into the parts that the different kinds of reference keep of it."""

    def __init__(self, url: str) -> None:
        url = without_route(url)
        path = url.partition("?")[0]
        scheme = url[: url.index(":")]
        self._parts = (folder_of(url), f"{scheme}://host/", origin_of(url) + "/", path, url)

    def part_kept_by(self, reference: str) -> str:
        """A base against which the reference means the same, without the parts that the reference replaces."""
        kind = _KIND(reference if reference.isprintable() else reference.translate(_WITHOUT_BREAKS))
        return self._parts[kind.lastindex if kind and kind.lastindex else 0]


class LinkLimit:
    """Counts the characters that one document's references copy from their bases, and refuses those past the limit.

    All resolvers of one document share one LinkLimit. `has_refused` says whether any reference was left out.
    """

    def __init__(self, document_size: int) -> None:
        self._left = _AT_LEAST + _PER_BYTE * document_size
        self.has_refused = False

    def resolver(self, base: str) -> Resolve:
        """A function like that of `resolver_for`, which also gives None for a reference that is past the limit."""
        return resolver_for(base) if len(base) <= _FREE_LENGTH else _ChargedResolver(BaseUrl(base), self).resolve

    def route_resolver(self, base: str) -> Resolve:
        """The same as `resolver`, except that the function keeps a reference's route."""
        resolve_document = self.resolver(base)

        def resolve_link(reference: str) -> str | None:
            if not (route := route_of(reference)):
                return resolve_document(reference)
            document = resolve_document(without_route(reference))
            # Each route makes another copy of its document's URL.
            return resolve_route(document, route) if document and self.spend(len(document)) else None

        return resolve_link

    def spend(self, base_length: int) -> bool:
        """Charges for one use of a base. Returns False, and charges nothing, if too little is left."""
        cost = max(base_length - _FREE_LENGTH, 0) * (_TOO_LONG_FACTOR if base_length > MAX_URL_LENGTH else 1)
        if cost > self._left:
            self.has_refused = True
            return False
        self._left -= cost
        return True


class _ChargedResolver:
    """Resolves references against a long base, and charges the limit once for each distinct reference."""

    def __init__(self, base: BaseUrl, limit: LinkLimit) -> None:
        self._base, self._limit = base, limit
        self._resolvers: dict[str, Resolve] = {}
        self._resolved: dict[str, str | None] = {}

    def resolve(self, reference: str) -> str | None:
        if reference not in self._resolved:
            part = self._base.part_kept_by(reference)
            if not self._limit.spend(len(part)):
                return None
            if part not in self._resolvers:
                self._resolvers[part] = resolver_for(part)
            self._resolved[reference] = self._resolvers[part](reference)
        return self._resolved[reference]
