"""Surveys the tags in a page's source with array operations, which is faster than walking its tree in Python.

A tag is recognised by the low five bits of each of its first three bytes. So the survey may see a tag that is not
there, at the cost of a needless space or search, but it misses none.
"""

from typing import NamedTuple

import numpy as np

# These elements are read or removed one by one. A page has few of them, and most are in its head.
RARE = tuple("title meta base link area frame iframe object embed script style noembed noframes".split())

# The start and the end of these elements separate words.
BLOCKS = frozenset(
    """
    p div pre h1 h2 h3 h4 h5 h6 ul ol li dl dt dd table td th br hr blockquote select option section article header
    footer nav main aside figure summary details address form fieldset legend button textarea center
    """.split()
)
_BLOCK, _FIRST_RARE = 1, 2  # These number the kinds of tag. Each rare tag has its own, and other tags have 0.
_KIND_BY_NAME = dict.fromkeys(BLOCKS - {"textarea"}, _BLOCK) | {name: n for n, name in enumerate(RARE, _FIRST_RARE)}
_TITLE = _KIND_BY_NAME["title"]
_NOT_RARE = bytes(range(_FIRST_RARE))
_MARK = b"\xff"  # This byte is never valid in UTF-8, so it can mark where a newline is to go.


class Survey(NamedTuple):
    """What Lexbor is given to parse, and which of the rare elements to look for in its tree."""

    # This has a newline at the edges of blocks, so that `<p>a</p><p>b` is two words and `<b>H</b>i` is one.
    html: bytes
    rare: list[str]  # This names each rare element at least as often as the page has it.


def _kinds() -> np.ndarray:
    """A table that gives the kind of a tag, by the 15 bits taken from its first three bytes."""
    kinds = np.zeros(2**15, np.uint8)
    for name, kind in _KIND_BY_NAME.items():
        for ending in b" >/\t\n\r\f":
            for anything in range(32):
                first, second, third = (name.encode() + bytes([ending, anything]))[:3]
                kinds[first & 31 | (second & 31) << 5 | (third & 31) << 10] = kind
    return kinds


_KINDS = _kinds()
KINDS = _KINDS.tobytes()


def _kinds_at(html: bytes, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kind of the tag at each `<`, and whether it is an end tag."""
    words = np.ndarray(len(html) - 4, "<u4", html, 1, (1,))[starts]
    is_end_tag = words.astype(np.uint8) == ord("/")
    words >>= is_end_tag.view(np.uint8) << 3  # This drops the slash of each end tag, without a branch for each tag.
    kinds = _KINDS.take(words & 31 | words >> 3 & 0x3E0 | words >> 6 & 0x7C00)
    kinds[words & 64 == 0] = 0  # A `<` that no letter follows starts no tag.
    return kinds, is_end_tag


def survey(html: bytes) -> Survey:
    html += b"     "  # Four bytes are read after every `<`, even the last.
    if _MARK in html:
        html = html.replace(_MARK, "\N{REPLACEMENT CHARACTER}".encode())  # The parser would do the same.
    octets = np.frombuffer(html, np.uint8)
    starts = (octets[:-4] == ord("<")).nonzero()[0]
    kinds, is_end_tag = _kinds_at(html, starts)
    start_tags = kinds[~is_end_tag].tobytes()
    rare = [RARE[kind - _FIRST_RARE] for kind in start_tags.translate(None, _NOT_RARE)]

    is_block = kinds == _BLOCK
    before = octets.take(starts - 1)
    needs_space = is_block & (before > 32)
    needs_space[1:] &= ~(is_block[:-1] & (before[1:] == ord(">")))  # One newline is enough for `</p><p>`.
    if "title" in rare:  # What looks like markup in a title is text, and must be left as it is.
        listed = kinds.tobytes()
        opening = listed.index(_TITLE)
        needs_space[opening : max(listed.find(_TITLE, opening + 1), 0)] = False
    marked = octets.copy()
    marked[starts.compress(needs_space)] = _MARK[0]
    # A newline is used and not a space, because the URL Standard ignores one that lands inside a link.
    return Survey(marked.tobytes().replace(_MARK, b"\n<"), rare)
