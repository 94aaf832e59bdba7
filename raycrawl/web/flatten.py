"""A large page without the tags that say nothing of its text or links.

Most of the parser's time goes on building elements such as `span` and `td`, which are then ignored. Taking them out
first, with array operations, halves the cost of a page. Any markup whose reading is in doubt is left to the parser:
the page is then not flattened at all.
"""

import re

import numpy as np
import pyarrow as pa

from raycrawl.web.tags import ANCHOR, BLOCK, FOREIGN, OTHER, SHIELDS, Survey, kinds_at, rare_among

_LEAST_BYTES = 40_000  # below this the array operations cost more than they save
_MOST_CHECKS = 300
_LONGEST_TAG = 2048
_ENDING = b"\n<!>\n\n\n"  # a last "tag", so that every real one has a next

_TAG = re.compile(
    rb"""</?[a-z][^\s/>]*+(?:[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|(?!["'])[^\s>]*+)|(?!\s*+=)))*+"""
    rb"[\s/]*+>",
    re.IGNORECASE,
)
# Within these, what looks like a tag is text.
_RAW_NAMES = b"script style title textarea xmp iframe noembed noframes plaintext".split()
_RAW_START = re.compile(rb"<(%b)[\s/>]" % b"|".join(_RAW_NAMES), re.IGNORECASE)
_RAW_END = {name: re.compile(rb"</%b[\s/>]" % name, re.IGNORECASE) for name in _RAW_NAMES}
_COMMENT_END = re.compile(rb"--!?>")
_IS_SHIELD = np.isin(np.arange(256), SHIELDS)
_IS_LETTER = np.array([bytes([octet]).isalpha() for octet in range(256)])
_JOINS_WHAT_FOLLOWS = np.isin(np.arange(256), list(b"<&"))


def flatten(html: bytes) -> Survey | None:
    if len(html) < _LEAST_BYTES:
        return None
    html += _ENDING
    octets = np.frombuffer(html, np.uint8)
    marks = ((octets | 2 == ord(">")) | (octets == ord('"')) | (octets == ord("'"))).nonzero()[0]
    among_marks = (octets.take(marks) >= ord("<")).nonzero()[0]
    angles = marks.take(among_marks)
    is_opening = octets.take(angles) == ord("<")
    among_angles = is_opening.nonzero()[0]
    starts, ends = angles.take(among_angles), angles.take(among_angles + 1)
    kinds, is_end_tag = kinds_at(html, starts)

    is_tag = _IS_LETTER.take(octets.take(starts + 1 + is_end_tag))
    if not _clear_raw_text(html, starts, _IS_SHIELD.take(kinds) & ~is_end_tag, is_tag):
        return None
    # A tag surely ends at the next angle bracket if its quotes pair up, and the bracket after that opens a tag.
    steps = among_marks.take(among_angles + 1) - among_marks.take(among_angles)
    is_sure = (among_angles[1:] - among_angles[:-1] == 2) & (steps[:-1] & 1 == 1)
    doubtful = (is_tag[:-1] > is_sure).nonzero()[0]
    if len(doubtful) > _MOST_CHECKS:
        return None
    for start, end in zip(starts[doubtful].tolist(), ends[doubtful].tolist(), strict=True):
        if not _TAG.fullmatch(html, start, end + 1):
            return None

    kinds *= is_tag
    if not (_alternate(is_end_tag[kinds == ANCHOR]) and _alternate(is_end_tag[kinds == FOREIGN])):
        return None  # the tags around an open element decide where it ends
    dropped = (is_tag & (kinds <= BLOCK)).nonzero()[0]
    first, is_block = starts.take(dropped), kinds.take(dropped) != OTHER
    if _JOINS_WHAT_FOLLOWS.take(octets.take(first - 1)).any():
        return None
    spaced = octets.copy()
    spaced[first[is_block]] = ord("\n")
    flat = _without(spaced, first + is_block, ends.take(dropped) + 1)
    is_shallow = np.count_nonzero(kinds > ANCHOR) <= _MOST_CHECKS and (ends - starts).max() <= _LONGEST_TAG
    return Survey(flat, rare_among(kinds, is_end_tag), bool(is_shallow))


def _clear_raw_text(html: bytes, starts: np.ndarray, may_shield: np.ndarray, is_tag: np.ndarray) -> bool:
    """Mark what lies within comments, scripts and the like as no tag. False if one of them has no end."""
    candidates = may_shield.nonzero()[0][:-1]
    if len(candidates) > _MOST_CHECKS:
        return False
    shielded_to = 0
    for index, start in zip(candidates.tolist(), starts[candidates].tolist(), strict=True):
        if start < shielded_to:
            continue
        if html.startswith(b"<!--", start):
            end = _COMMENT_END.search(html, start + 2)
        elif raw := _RAW_START.match(html, start):
            end = _RAW_END[raw[1].lower()].search(html, raw.end() - 1)
        else:
            continue
        if end is None:
            return False
        shielded_to = end.start()
        if starts[index + 1] < shielded_to:
            is_tag[index + 1 : starts.searchsorted(shielded_to)] = False
    return True


def _alternate(is_end_tag: np.ndarray) -> bool:
    return is_end_tag.tobytes() == b"\0\1" * (len(is_end_tag) // 2)


def _without(octets: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> bytes:
    """Arrow joins slices several times as fast as a mask would pick their bytes."""
    edges = np.empty(2 * len(starts) + 2, np.int32)
    edges[0], edges[1:-1:2], edges[2:-1:2], edges[-1] = 0, starts, stops, len(octets) - len(_ENDING)
    slices = pa.Array.from_buffers(pa.binary(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(octets)])
    kept = (edges[1::2] > edges[::2]).nonzero()[0] * 2
    joined: bytes = (
        slices.take(pa.Array.from_buffers(pa.int64(), len(kept), [None, pa.py_buffer(kept)])).buffers()[2].to_pybytes()
    )
    return joined
