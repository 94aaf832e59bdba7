"""Keeps the URLs that one document yields in proportion to its size.

A reference of one character can stand for a URL as long as its base. So resolving a reference is charged for the
part of the base that it keeps, and is refused when the document's budget is spent. An absolute reference keeps none
of the base and `/path` keeps only the origin, so those are still resolved under a base of any length.
"""

import re
from collections.abc import Callable

from raycrawl.web.urls import MAX_URL_LENGTH, origin_of, resolver_for

Resolve = Callable[[str], str | None]

_FREE_LENGTH = 128  # of a base; any link takes about this much memory anyway
_PER_BYTE = 4
_AT_LEAST = 2 * 2**20
_TOO_LONG_FACTOR = 8  # A few URLs that cannot be fetched are enough to show why.
# The groups are in the order of the parts in `BaseUrl`. A reference that matches none is relative to the folder.
_KIND = re.compile(
    r"[\0- ]*+(?:([/\\]{2}|https?:[/\\]{2}|(?!https?:)[a-z][a-z\d+.-]*+:)|([/\\])|(\?)|(#|\Z|https?:))", re.IGNORECASE
).match
_WITHOUT_BREAKS = str.maketrans("", "", "\t\n\r")  # which the URL Standard ignores


class BaseUrl:
    def __init__(self, url: str) -> None:
        path = url.partition("?")[0]
        folder, scheme = path[: path.rindex("/") + 1], url[: url.index(":")]
        self._parts = (folder, f"{scheme}://host/", origin_of(url) + "/", path, url)

    def part_kept_by(self, reference: str) -> str:
        """A base against which the reference means the same, without the parts that the reference replaces."""
        kind = _KIND(reference if reference.isprintable() else reference.translate(_WITHOUT_BREAKS))
        return self._parts[kind.lastindex if kind and kind.lastindex else 0]


class LinkLimit:
    def __init__(self, document_size: int) -> None:
        self._left = _AT_LEAST + _PER_BYTE * document_size
        self.has_refused = False

    def resolver(self, base: str) -> Resolve:
        """Like `resolver_for`, but it also gives None for a reference that the budget does not cover."""
        return resolver_for(base) if len(base) <= _FREE_LENGTH else _ChargedResolver(BaseUrl(base), self).resolve

    def spend(self, base_length: int) -> bool:
        """Pay for one use of a base. False if too little is left."""
        cost = max(base_length - _FREE_LENGTH, 0) * (_TOO_LONG_FACTOR if base_length > MAX_URL_LENGTH else 1)
        if cost > self._left:
            self.has_refused = True
            return False
        self._left -= cost
        return True


class _ChargedResolver:
    """A reference that is repeated is paid for once."""

    def __init__(self, base: BaseUrl, budget: LinkLimit) -> None:
        self._base, self._budget = base, budget
        self._resolvers: dict[str, Resolve] = {}
        self._resolved: dict[str, str | None] = {}

    def resolve(self, reference: str) -> str | None:
        if reference not in self._resolved:
            part = self._base.part_kept_by(reference)
            if not self._budget.spend(len(part)):
                return None
            if part not in self._resolvers:
                self._resolvers[part] = resolver_for(part)
            self._resolved[reference] = self._resolvers[part](reference)
        return self._resolved[reference]
