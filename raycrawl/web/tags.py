"""A quick look at the tags in a page's source, which spares walking its tree node by node in Python.

A tag is known by the low five bits of its first three bytes. So this may see a tag that is not there, at the cost
of a needless space or search, but it misses none.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

RARE = ("title", "meta", "base", "area", "frame", "iframe", "script", "style", "noembed", "noframes")

_BLOCKS = (
    "p div pre h1 h2 h3 h4 h5 h6 ul ol li dl dt dd table td th br hr blockquote select option section article header "
    "footer nav main aside figure summary details address form fieldset legend button textarea center"
)
_BLOCK = len(RARE) + 1
_TITLE = RARE.index("title") + 1


class Survey(NamedTuple):
    html: bytes  # with a newline at the edges of blocks, so that `<p>a</p><p>b` is two words and `<b>H</b>i` one
    rare: Counter[str]  # at least as many of each as the page has


def _kinds() -> np.ndarray:
    kinds = np.zeros(2**15, np.uint8)
    for name, kind in (dict.fromkeys(_BLOCKS.split(), _BLOCK) | {n: i for i, n in enumerate(RARE, 1)}).items():
        for ending in b" >/\t\n\r\f":
            for anything in range(32):
                first, second, third = (name.encode() + bytes([ending, anything]))[:3]
                kinds[first & 31 | (second & 31) << 5 | (third & 31) << 10] = kind
    return kinds


_KINDS = _kinds()


def survey(html: bytes) -> Survey:
    if len(html) < 6:
        return Survey(html, Counter())
    octets = np.frombuffer(html, np.uint8)
    starts = (octets[:-4] == ord("<")).nonzero()[0]
    words = np.ndarray(len(html) - 4, "<u4", html, 1, (1,))[starts]
    is_end_tag = words & 255 == ord("/")
    words[is_end_tag] >>= 8
    kinds = _KINDS[words & 31 | words >> 3 & 0x3E0 | words >> 6 & 0x7C00]
    is_block = kinds == _BLOCK
    rare = Counter(RARE[kind - 1] for kind in kinds[(kinds > 0) & ~(is_block | is_end_tag)].tolist())

    before = octets[starts - 1]
    needs_space = is_block & (before > 32)
    needs_space[1:] &= ~(is_block[:-1] & (before[1:] == ord(">")))  # one is enough for `</p><p>`
    if "title" in rare:  # markup in a title is text, to be left as it is
        edges = (kinds == _TITLE).nonzero()[0]
        needs_space[edges[0] : edges[:2][-1]] = False
    cuts = starts[needs_space].tolist()
    # A newline, since the URL Standard ignores one that lands inside a link.
    return Survey(b"\n".join([html[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]), rare)
