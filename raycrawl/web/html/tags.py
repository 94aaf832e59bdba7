"""Says which tags separate words, and marks them in a page's source for Lexbor.

A tag is recognised by the low five bits of each of its first three bytes. So a few other tags, such as `picture`, also
count as blocks, at the cost of a needless space. The stored text depends on this, so it must not change.
"""

import numpy as np

# The start and the end of these elements separate words.
BLOCKS = frozenset(
    """
    p div pre h1 h2 h3 h4 h5 h6 ul ol li dl dt dd table td th br hr blockquote select option section article header
    footer nav main aside figure summary details address form fieldset legend button textarea center
    """.split()
)
# A parser takes this for white space. Real pages do not have it, so it can be taken out again where it is not wanted.
BREAK = "\f\t\f"
_PLACE = b"\xff"  # This byte is never valid in UTF-8, so it can mark where a break is to go.


def _block_table() -> np.ndarray:
    """A table that says whether a tag is a block, by the 15 bits taken from its first three bytes."""
    table = np.zeros(2**15, np.bool_)
    for name in BLOCKS - {"textarea"}:
        for ending in b" >/\t\n\r\f":
            for anything in range(32):
                first, second, third = (name.encode() + bytes([ending, anything]))[:3]
                table[first & 31 | (second & 31) << 5 | (third & 31) << 10] = True
    return table


_IS_BLOCK = _block_table()
BLOCK_TABLE = _IS_BLOCK.tobytes()


def with_breaks(html: bytes) -> bytes:
    """The page with BREAK before each tag of a block, so that `<p>a</p><p>b` is two words and `<b>H</b>i` is one.

    It works on arrays, which is faster than walking a tree in Python. So it also breaks what only looks like a tag, as
    in a script or an attribute.
    """
    html = html.replace(_PLACE, "\N{REPLACEMENT CHARACTER}".encode())  # The parser would do the same.
    octets = np.frombuffer(html + b"    ", np.uint8).copy()
    starts = (octets == ord("<")).nonzero()[0]
    names = starts + 1 + (octets[starts + 1] == ord("/"))
    first, second, third = (octets[names + offset].astype(np.intp) for offset in range(3))
    is_letter = (ord("a") <= first | 32) & (first | 32 <= ord("z"))
    octets[starts[is_letter & _IS_BLOCK[first & 31 | (second & 31) << 5 | (third & 31) << 10]]] = _PLACE[0]
    return octets[: len(html)].tobytes().replace(_PLACE, f"{BREAK}<".encode())


def without_breaks(text: str) -> str:
    """Undoes `with_breaks` in a text that the parser has not taken for markup."""
    return text.replace(f"{BREAK}<", "<")
