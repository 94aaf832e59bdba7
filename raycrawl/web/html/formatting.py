"""Keeps the tree of a page in proportion to its source.

HTML's parser copies every formatting element that was left open, with its attributes, into each later block. A
thousand open `<b>` tags before a thousand paragraphs are 14 KB of source and a million nodes.
"""

import re

import numpy as np

_FORMATTING = frozenset(b"b big code em font i nobr s small strike strong tt u".split())
_ATTRIBUTES = rb"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+>?"""
_MARKUP = re.compile(
    rb"<!(?=--).*?(?:-->|\Z)|<(?P<raw>script|title|textarea)[\s>].*?(?:</(?P=raw)|\Z)"
    rb"|(?P<opening></?)(?P<name>[a-z][^\s/>]*+)(?P<rest>%b)" % _ATTRIBUTES,
    re.IGNORECASE | re.DOTALL,
)
_NODE_BYTES = 300
_PER_BYTE = 20
_AT_LEAST = 16 * 2**20
_SOON = 16  # tags; an element that ends within so many cannot be copied often
_ANCHOR = 1


def _tables() -> tuple[np.ndarray, np.ndarray]:
    """A number for each letter, and one for each name by the numbers of its first three bytes."""
    letters, names = np.zeros(256, np.uint8), np.zeros((27, 27, 27), np.uint8)
    letters[ord("a") : ord("z") + 1] = letters[ord("A") : ord("Z") + 1] = range(1, 27)
    for number, name in enumerate([b"a", *sorted(_FORMATTING)], _ANCHOR):
        names[tuple(letters[list(name + b">")][:3])] = number
    return letters, names


_LETTERS, _NAMES = _tables()


def with_bounded_copies(html: bytes) -> bytes:
    """The page as it is or, if the copies could take much memory, one with the same text and links but few copies."""
    budget = _AT_LEAST + _PER_BYTE * len(html)
    return html if _bytes_of_copies(html) <= budget else _MARKUP.sub(_Rewriter(budget).rewrite, html)


def _bytes_of_copies(html: bytes) -> int:
    """An estimate: each element that does not end soon is copied at every tag. One anchor at most can be open.

    It works on arrays, since a regular expression over the tags took half as long as parsing them.
    """
    octets = np.frombuffer(html + b"    ", np.uint8)
    starts = (octets == ord("<")).nonzero()[0]
    is_end_tag = octets[starts + 1] == ord("/")
    at = starts + 1 + is_end_tag
    names = _NAMES[_LETTERS[octets[at]], _LETTERS[octets[at + 1]], _LETTERS[octets[at + 2]]]
    places = names.nonzero()[0]
    places = places[names[places].argsort(kind="stable")]  # Each tag is now followed by the next of its name.
    this, following = places[:-1], places[1:]
    stays_open = (names > 0) & ~is_end_tag
    stays_open[this[is_end_tag[following] & (names[this] == names[following]) & (following - this <= _SOON)]] = False
    sizes = (np.diff(starts, append=len(html)) + _NODE_BYTES)[stays_open]
    is_anchor = names[stays_open] == _ANCHOR
    return int(sizes[is_anchor].max(initial=0) + sizes[~is_anchor].sum()) * len(starts)


class _Rewriter:
    """Makes each formatting element a `span`, which is never copied, and ends anchors once the budget is spent."""

    def __init__(self, budget: int) -> None:
        self._left = budget
        self._open_anchor_bytes = 0

    def rewrite(self, markup: re.Match[bytes]) -> bytes:
        name = (markup["name"] or b"").lower()
        if name == b"a":
            self._open_anchor_bytes = len(markup[0]) if markup["opening"] == b"<" else 0
            self._left += _SOON * self._open_anchor_bytes  # so that an anchor of usual extent is never ended early
            return markup[0]
        written = markup["opening"] + b"span" + markup["rest"] if name in _FORMATTING else markup[0]
        self._left -= self._open_anchor_bytes
        if self._left < 0:
            self._left = self._open_anchor_bytes = 0
            return b"</a>" + written
        return written
