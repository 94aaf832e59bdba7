"""Keeps the tree of a page in proportion to its source.

HTML's parser copies every formatting element that was left open, with its attributes, into each later block. A
thousand open `<b>` tags before a thousand paragraphs are 14 KB of source and a million nodes. So every page goes
through `with_bounded_copies` before Lexbor parses it. Nearly all pages come out unchanged.
"""

import re

import numpy as np

# On a page with too many copies, this is put before the names of formatting elements. That makes them custom
# elements, which are never copied.
RENAMED_PREFIX = "x-raycrawl-"

_FORMATTING = frozenset(b"b big code em font i nobr s small strike strong tt u".split())
_ATTRIBUTES = rb"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+>?"""
_MARKUP = re.compile(
    rb"<!(?=--).*?(?:-->|\Z)|<(?P<raw>script|title|textarea)[\s>].*?(?:</(?P=raw)|\Z)"
    rb"|(?P<opening></?)(?P<name>[a-z][^\s/>]*+)(?P<rest>%b)" % _ATTRIBUTES,
    re.IGNORECASE | re.DOTALL,
)
_NODE_BYTES = 300  # A node of the tree takes about this much memory, apart from its attributes.
# The copies may take a fixed amount of memory, and some more for each byte of the page.
_LIMIT_AT_LEAST, _LIMIT_PER_BYTE = 16 * 2**20, 20
_SOON = 16  # An element that ends within this many tags cannot be copied often.
_ANCHOR = 1  # This is the number of the name `a` in `_NAMES`.


def _tables() -> tuple[np.ndarray, np.ndarray]:
    """The first table numbers the letters. The second numbers the formatting elements, by a name's first 3 bytes."""
    letters = np.zeros(256, np.uint8)
    names = np.zeros((27, 27, 27), np.uint8)
    letters[ord("a") : ord("z") + 1] = letters[ord("A") : ord("Z") + 1] = range(1, 27)
    for number, name in enumerate([b"a", *sorted(_FORMATTING)], _ANCHOR):
        names[tuple(letters[list(name + b">")][:3])] = number
    return letters, names


_LETTERS, _NAMES = _tables()


def with_bounded_copies(html: bytes, *, keeps_names: bool = False) -> bytes:
    """The page itself or, if its copies could take much memory, a page with the same text and links but few copies.

    In that page each formatting element is a `span`. With `keeps_names` it has its own name after `RENAMED_PREFIX`
    instead, so that a selector can still tell the elements apart.
    """
    limit = _LIMIT_AT_LEAST + _LIMIT_PER_BYTE * len(html)
    return html if _bytes_of_copies(html) <= limit else _MARKUP.sub(_Rewriter(limit, keeps_names).rewrite, html)


def is_formatting_element(name: str) -> bool:
    """Whether `with_bounded_copies` renames elements of this name."""
    return name.lower().encode() in _FORMATTING


def _bytes_of_copies(html: bytes) -> int:
    """Estimates the memory of the copies, supposing that each element that does not end soon is copied at every tag.

    Only the largest anchor counts, since at most one anchor can be open.
    It works on arrays, since a regular expression over the tags took half as long as parsing them.
    """
    octets = np.frombuffer(html + b"    ", np.uint8)
    starts = (octets == ord("<")).nonzero()[0]
    is_end_tag = octets[starts + 1] == ord("/")
    at = starts + 1 + is_end_tag
    names = _NAMES[_LETTERS[octets[at]], _LETTERS[octets[at + 1]], _LETTERS[octets[at + 2]]]
    places = names.nonzero()[0]
    places = places[names[places].argsort(kind="stable")]  # Each tag is now followed by the next of its name.
    this = places[:-1]
    following = places[1:]
    stays_open = (names > 0) & ~is_end_tag
    stays_open[this[is_end_tag[following] & (names[this] == names[following]) & (following - this <= _SOON)]] = False
    sizes = (np.diff(starts, append=len(html)) + _NODE_BYTES)[stays_open]
    is_anchor = names[stays_open] == _ANCHOR
    return int(sizes[is_anchor].max(initial=0) + sizes[~is_anchor].sum()) * len(starts)


class _Rewriter:
    """Renames each formatting element so that it is never copied, and ends an open anchor once the limit is reached."""

    def __init__(self, limit: int, keeps_names: bool) -> None:
        self._left, self._keeps_names = limit, keeps_names
        self._open_anchor_bytes = 0

    def rewrite(self, markup: re.Match[bytes]) -> bytes:
        name = (markup["name"] or b"").lower()
        if name == b"a":
            self._open_anchor_bytes = len(markup[0]) if markup["opening"] == b"<" else 0
            # Each anchor gets an allowance of its own, so that one of a usual length is never ended early.
            self._left += _SOON * self._open_anchor_bytes
            return markup[0]
        written = markup[0]
        if name in _FORMATTING:
            new_name = RENAMED_PREFIX.encode() + name if self._keeps_names else b"span"
            written = markup["opening"] + new_name + markup["rest"]
        self._left -= self._open_anchor_bytes
        if self._left < 0:
            self._left = self._open_anchor_bytes = 0
            return b"</a>" + written
        return written
