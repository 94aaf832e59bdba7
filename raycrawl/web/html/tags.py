"""A quick look at the tags in a page's source, which spares walking its tree node by node in Python.

A tag is known by the low five bits of its first three bytes. So this may see a tag that is not there, at the cost
of a needless space or search, but it misses none.
"""

from typing import NamedTuple

import numpy as np

RARE = tuple("title meta base link area frame iframe object embed script style noembed noframes".split())

BLOCKS = frozenset(
    """
    p div pre h1 h2 h3 h4 h5 h6 ul ol li dl dt dd table td th br hr blockquote select option section article header
    footer nav main aside figure summary details address form fieldset legend button textarea center
    """.split()
)
_BLOCK, _FIRST_RARE = 1, 2  # kinds of tag; any other is 0
_KIND_BY_NAME = dict.fromkeys(BLOCKS - {"textarea"}, _BLOCK) | {name: n for n, name in enumerate(RARE, _FIRST_RARE)}
_TITLE = _KIND_BY_NAME["title"]
_NOT_RARE = bytes(range(_FIRST_RARE))
_MARK = b"\xff"  # never valid in UTF-8


class Survey(NamedTuple):
    html: bytes  # with a newline at the edges of blocks, so that `<p>a</p><p>b` is two words and `<b>H</b>i` one
    rare: list[str]  # each at least as often as the page has it


def _kinds() -> np.ndarray:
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
    words >>= is_end_tag.view(np.uint8) << 3
    kinds = _KINDS.take(words & 31 | words >> 3 & 0x3E0 | words >> 6 & 0x7C00)
    kinds[words & 64 == 0] = 0  # no letter, so no tag
    return kinds, is_end_tag


def survey(html: bytes) -> Survey:
    html += b"     "  # so that four bytes follow every `<`
    if _MARK in html:
        html = html.replace(_MARK, "\N{REPLACEMENT CHARACTER}".encode())  # as the parser would
    octets = np.frombuffer(html, np.uint8)
    starts = (octets[:-4] == ord("<")).nonzero()[0]
    kinds, is_end_tag = _kinds_at(html, starts)
    rare = [RARE[kind - _FIRST_RARE] for kind in (kinds * ~is_end_tag).tobytes().translate(None, _NOT_RARE)]

    is_block = kinds == _BLOCK
    before = octets.take(starts - 1)
    needs_space = is_block & (before > 32)
    needs_space[1:] &= ~(is_block[:-1] & (before[1:] == ord(">")))  # one is enough for `</p><p>`
    if "title" in rare:  # markup in a title is text, to be left as it is
        listed = kinds.tobytes()
        opening = listed.index(_TITLE)
        needs_space[opening : max(listed.find(_TITLE, opening + 1), 0)] = False
    marked = octets.copy()
    marked[starts.compress(needs_space)] = _MARK[0]
    # A newline, since the URL Standard ignores one that lands inside a link.
    return Survey(marked.tobytes().replace(_MARK, b"\n<"), rare)
