"""A few bytes that tell how much two texts differ.

A text's features are the 16 bytes around each space, punctuation mark and character of a script without spaces. Each
flips one of 512 bits (an odd sketch), so the features that two texts share cancel, and the bits in which their
sketches differ count the others. That is the size of an edit however long the page, where MinHash and SimHash give
a share of the page, and so confuse short articles inside one long template.

Sketches are stored, so none of this may change within a format.
"""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np

BITS = 512
MAX_DISTANCE = 32  # a changed word is about five

_MAX_SHARE = 0.4
_FEWEST_FEATURES = 8
_GAP = b"_" * 8  # no edge, and long enough that no feature reaches the next text
_BATCH_BYTES = 2**17
_BEFORE, _AFTER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_HALF, _TOP_BITS = np.uint64(32), np.uint64(55)


def sketches_of(texts: Iterable[bytes]) -> list[bytes | None]:
    """For each, the bits and then the number of features in four bytes; None if there is too little to compare.

    Texts are taken some at a time: for one page, the calls would cost more than the work.
    """
    sketches: list[bytes | None] = []
    batch: list[bytes] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text) + BITS
        if size >= _BATCH_BYTES:
            sketches += _sketch_batch(batch)
            batch, size = [], 0
    return sketches + _sketch_batch(batch) if batch else sketches


def sketch_of(text: bytes) -> bytes | None:
    return _sketch_batch([text])[0]


def _sketch_batch(texts: list[bytes]) -> list[bytes | None]:
    joined = _GAP.join([b"", *texts, b""])
    octets = np.frombuffer(joined, np.uint8, offset=8)
    edges = (octets - np.uint8(ord("0")) >= 0xE0 - ord("0")).nonzero()[0]  # below "0", or from 0xE0
    halves = np.ndarray(len(joined) - 15, "V16", joined, 0, (1,))[edges].view("<u8")
    features = halves[::2] * _BEFORE
    features ^= features >> _HALF
    features += halves[1::2]
    features *= _AFTER
    features >>= _TOP_BITS
    bits, stop = features.view(np.int64), 0
    sketches: list[bytes | None] = []
    for end in edges.searchsorted(list(accumulate(len(text) + len(_GAP) for text in texts))).tolist():
        start, stop = stop, end
        parities = np.bincount(bits[start:stop], minlength=BITS).astype(np.uint8) & 1
        is_enough = stop - start >= _FEWEST_FEATURES
        sketches.append(np.packbits(parities).tobytes() + (stop - start).to_bytes(4) if is_enough else None)
    return sketches


def are_near(one: bytes, other: bytes) -> bool:
    distance = (int.from_bytes(one[:-4]) ^ int.from_bytes(other[:-4])).bit_count()
    return distance <= MAX_DISTANCE and distance <= _MAX_SHARE * int.from_bytes(max(one[-4:], other[-4:]))
