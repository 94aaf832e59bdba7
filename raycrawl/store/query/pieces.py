"""Dividing work over a whole crawl into pieces. Each piece opens the crawl itself, and hides the rows of the others."""

from typing import NamedTuple

from raycrawl.store.query.reader import Queries


class Piece(NamedTuple):
    """One of `total` pieces, which are numbered from 0. The work decides by which key the crawl is divided."""

    number: int
    total: int

    def holds(self, key: str) -> str:
        """Return the SQL condition that the text `key` hashes to this piece."""
        return f"_fingerprint({key}) % {self.total} = {self.number}"


WHOLE = Piece(0, 1)


def narrow(reader: Queries, view: str, condition: str) -> None:
    """Keep only a view's rows that meet a condition. Other views are bound when they are read, so they narrow too."""
    reader.run(f"alter view {view} rename to _whole{view}; create view {view} as from _whole{view} where {condition}")
