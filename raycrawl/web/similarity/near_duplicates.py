"""Finds the pages that may be near-duplicates, by their sketches.

Only a comparison of their content (`content_key` in edits.py) can then show that they are.

The sketches are sorted by a short band of their bits, and each is compared with its neighbours. This is repeated for
bands all over the sketch. Two sketches that differ in a few bits almost surely agree in the start of some band, and
come to lie together. All of it is done on arrays, since a crawl has millions of pages.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from raycrawl.web.similarity.sketches import BITS, is_near_distance

_BYTES = BITS // 8
SKETCH = np.dtype([("bits", np.uint8, _BYTES), ("features", ">u4")])  # This is the layout that `sketch_of` gives.

_BAND_BITS = 40
_BAND_STEP = 16  # A band starts at every 16th bit. Only neighbours that agree in those 16 bits are compared.
_NEIGHBOURS = 2
_PAIRS_AT_ONCE = 4096  # The sketches of this many pairs fit in the CPU's cache.


def have_near_twins(groups: NDArray[np.uint64], sketches: NDArray[np.void]) -> NDArray[np.bool_]:
    """For each sketch, whether its text is within a few words of another text in its group.

    `groups` has the number of each sketch's group, which is below 2 ** 24. No group affects the result for another.
    """
    bits, features = np.ascontiguousarray(sketches["bits"]), sketches["features"].astype(np.int64)
    has_twin = np.zeros(len(sketches), bool)
    for band in _bands(bits):
        keys = groups << _BAND_BITS | band
        order = np.argsort(keys, kind="stable")
        starts = keys[order] >> (_BAND_BITS - _BAND_STEP)
        for gap in range(1, _NEIGHBOURS + 1):
            places = np.flatnonzero(starts[:-gap] == starts[gap:])
            for first in range(0, len(places), _PAIRS_AT_ONCE):
                some = places[first : first + _PAIRS_AT_ONCE]
                one, other = order[some], order[some + gap]
                are_near = is_near_distance(_distances(bits, one, other), np.maximum(features[one], features[other]))
                has_twin[one[are_near]] = has_twin[other[are_near]] = True
    return has_twin


def _bands(bits: NDArray[np.uint8]) -> Iterator[NDArray[np.uint64]]:
    """Yield each band of all the sketches, as numbers. The last bands wrap around to the start of the sketch."""
    words = bits.view(">u8").T.astype(np.uint64, order="C")
    for number, word in enumerate(words):
        following = words[(number + 1) % len(words)]
        for shift in range(0, 64, _BAND_STEP):
            yield (word << shift | following >> (64 - shift)) >> (64 - _BAND_BITS)


def _distances(bits: NDArray[np.uint8], one: NDArray[np.intp], other: NDArray[np.intp]) -> NDArray[np.uint16]:
    words = bits.view(np.uint64)
    counts = np.bitwise_count(words.take(one, axis=0) ^ words.take(other, axis=0))
    distances: NDArray[np.uint16] = np.einsum("ij->i", counts, dtype=np.uint16)  # `sum` is slow on short rows.
    return distances
