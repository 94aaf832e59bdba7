"""Makes sketches. A sketch is a few bytes that stand for a text, and two sketches tell how much their texts differ.

A text's features are the 16 bytes around each edge, which is a space, a punctuation mark or a character of a script
without spaces. Each feature flips one of 512 bits (this is known as an odd sketch). So the features that two texts
share cancel out, and the bits in which their sketches differ count the others. That gives the size of an edit however
long the page is. MinHash and SimHash give a share of the page instead, and so confuse short articles inside one long
template.

Sketches are stored, so none of this may change within a format.
"""

from typing import Any

import numpy as np

from raycrawl.web import compiled

BITS = 512
MAX_DISTANCE = 32  # Changing one word flips about five bits.

_MAX_SHARE = 0.4
_FAR, _FAR_SHARE = 100, 0.7
_FEWEST_FEATURES = 8
_GAP = b"_" * 8  # This pads the text, and holds no edge.
_BEFORE, _AFTER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_HALF, _TOP_BITS = np.uint64(32), np.uint64(55)


def sketch_of(text: bytes) -> bytes | None:
    """The 512 bits, and then the number of features in four bytes. It is None if the text is too short to compare."""
    bits, features = (compiled.core.parities if compiled.IS_BUILT else _parities)(b"".join([_GAP, text, _GAP]))
    return bits + features.to_bytes(4) if features >= _FEWEST_FEATURES else None


def _parities(padded: bytes) -> tuple[bytes, int]:
    """The bits and the number of features. compiled/sketch.pxi computes the same, faster."""
    octets = np.frombuffer(padded, np.uint8, offset=8)
    # The subtraction wraps around, so one comparison finds both the bytes below "0" and those from 0xE0 on.
    edges = (octets - np.uint8(ord("0")) >= 0xE0 - ord("0")).nonzero()[0]
    halves = np.ndarray(len(padded) - 15, "V16", padded, 0, (1,))[edges].view("<u8")
    features = halves[::2] * _BEFORE
    features ^= features >> _HALF
    features += halves[1::2]
    features *= _AFTER
    features >>= _TOP_BITS
    counts = np.bincount(features.view(np.int64), minlength=BITS)
    return np.packbits(counts.astype(np.uint8) & 1).tobytes(), len(edges)


def are_near(one: bytes, other: bytes) -> bool:
    """Whether two texts differ by a few words at most, and those are a small part of the longer text."""
    return bool(is_near_distance(_distance(one, other), max(_features(one), _features(other))))


def is_near_distance(distance: Any, features: Any) -> Any:
    """The rule of `are_near`, for numbers or for arrays of them. `features` is the count of the longer text."""
    return (distance <= MAX_DISTANCE) & (distance <= _MAX_SHARE * features)


def are_far(one: bytes | None, other: bytes | None) -> bool:
    """Whether two texts differ by more than a sentence or two, or have little in common."""
    features = sum(_features(sketch) for sketch in (one, other) if sketch)
    if one is None or other is None:
        return features >= 2 * _FEWEST_FEATURES
    return _distance(one, other) >= min(_FAR, _FAR_SHARE * features)


def _features(sketch: bytes) -> int:
    return int.from_bytes(sketch[-4:])


def _distance(one: bytes, other: bytes) -> int:
    return (int.from_bytes(one[:-4]) ^ int.from_bytes(other[:-4])).bit_count()
