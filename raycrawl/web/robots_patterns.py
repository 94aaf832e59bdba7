"""Matches a URL's path against the pattern of one Allow or Disallow line (RFC 9309, §2.2.2 and §2.2.3).

Paths and patterns are compared as octets, with their percent-escapes decoded. Three escapes stay, because decoding them
would change the meaning: `%25` everywhere, and `%2F` and `%3F` before the query. In a query, `%2F` equals `/`.

A pattern is a sequence of literal pieces with wildcards between them. Each piece is matched at the first place where it
occurs, which leaves the most room for the pieces after it. So a match never goes back to try another place.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

# Such a function searches one path for a piece, from a given position on. Like `bytes.find`, it gives -1 for none.
Find = Callable[[bytes, int], int]

_KEPT_IN_PATH = re.compile(r"%(25|2f|3f)", re.IGNORECASE)


def comparable(text: str) -> bytes:
    """The octets by which a path with its query, or a piece of a pattern that starts in the path, is compared."""
    if "%" not in text:
        return text.encode()
    path, mark, query = text.partition("?")
    path = _KEPT_IN_PATH.sub(lambda escape: "%25" + escape[1].upper(), path)
    return unquote_to_bytes(path + mark) + _comparable_in_query(query)


def _comparable_in_query(text: str) -> bytes:
    return unquote_to_bytes(text.replace("%25", "%2525"))


class _Piece(NamedTuple):
    """The text after a wildcard. It has two spellings, since the wildcard may or may not cover the URL's `?`."""

    in_path: bytes
    in_query: bytes


class PathPattern(NamedTuple):
    """The pattern of a rule. `*` stands for any octets, and a final `$` for the end of the URL."""

    start: bytes  # This is the text before the first wildcard.
    pieces: tuple[_Piece, ...]  # These may occur anywhere, in this order.
    ending: _Piece | None  # In a pattern with both a wildcard and a `$`, this is the text between the last of each.
    is_anchored: bool  # The pattern ends with `$`.
    length: int  # Of two rules that match, the longer one counts. A wildcard and a `$` each count as one octet.

    @classmethod
    def parse(cls, text: str) -> "PathPattern":
        is_anchored = text.endswith("$")
        first, *rest = text.removesuffix("$").split("*")
        start = comparable(first)
        pieces = [_Piece(comparable(each), _comparable_in_query(each)) for each in rest]
        ending = pieces.pop() if is_anchored and pieces else None
        return cls(start, tuple(piece for piece in pieces if piece.in_path), ending, is_anchored, len(comparable(text)))

    def matches(self, path: bytes, path_end: int, find: Find) -> bool:
        """`path` comes from `comparable`. `path_end` is the place of its first `?`, or its length if it has none."""
        if not path.startswith(self.start):
            return False
        position = len(self.start)
        for in_path, in_query in self.pieces:
            found = find(in_path, position)
            if in_path == in_query or 0 <= found <= path_end:
                position = found + len(in_path)
            else:
                found = find(in_query, max(position, path_end + 1))
                position = found + len(in_query)
            if found < 0:
                return False
        if self.ending is None:
            return position == len(path) or not self.is_anchored
        in_path, in_query = self.ending
        if path.endswith(in_path) and position <= len(path) - len(in_path) <= path_end:
            return True
        return path.endswith(in_query) and len(path) - len(in_query) >= max(position, path_end + 1)


class SuffixIndex:
    """A suffix array of one path, in which a piece is found without reading the whole path again.

    A hostile robots.txt can have 30,000 rules with wildcards, and its site can link to URLs of 4,000 octets.
    With the index, the time for a URL grows with the sum of those two sizes and not with their product.
    """

    def __init__(self, path: bytes) -> None:
        self._path = path
        self._starts = sorted(range(len(path)), key=lambda start: path[start:])
        self._places: dict[bytes, list[int]] = {}

    def find(self, piece: bytes, position: int) -> int:
        """The same as `bytes.find` on the path, for a piece that is not empty."""
        if piece not in self._places:
            self._places[piece] = self._places_of(piece)
        places = self._places[piece]
        index = bisect_left(places, position)
        return places[index] if index < len(places) else -1

    def _places_of(self, piece: bytes) -> list[int]:
        def text_at(start: int) -> bytes:
            return self._path[start : start + len(piece)]

        first = bisect_left(self._starts, piece, key=text_at)
        if first == len(self._starts) or text_at(self._starts[first]) != piece:
            return []
        return sorted(self._starts[first : bisect_right(self._starts, piece, first, key=text_at)])
