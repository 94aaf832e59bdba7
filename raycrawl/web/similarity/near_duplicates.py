"""Finds the pages that may be near-duplicates, by their sketches.

Only a comparison of their content (`content_key` in edits.py) can then show that they are.

The sketches are sorted by a short band of their bits, and each is compared with its neighbours. This is repeated for
bands all over the sketch. Two sketches that differ in a few bits almost surely agree in the start of some band, and
come to lie together. All of it is done on arrays, since a crawl has millions of pages.
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from raycrawl.web.similarity.sketches import BITS, MAX_DISTANCE, is_near_distance

SKETCH = np.dtype([("bits", ">u8", BITS // 64), ("features", ">u4")])  # This is the layout that `sketch_of` gives.

Flags = NDArray[np.bool_]
Words = NDArray[np.uint64]

_BAND_BITS = 40
_BAND_STEP = 16  # A band starts at every 16th bit. Only neighbours that agree in those 16 bits are compared.
_NEIGHBOURS = 2
_AT_ONCE = 2**14  # This many sketches fit in the CPU's cache.


def have_near_twins(groups: Words, sketches: NDArray[np.void], map_: Callable[..., Iterable[Flags]] = map) -> Flags:
    """For each sketch, whether its text is within a few words of another text in its group.

    `groups` has the number of each sketch's group, which is below 2 ** 24. No group affects the result for another.
    The bands are independent, so `map_` may be that of a thread pool.
    """
    search = partial(_search_band, groups, sketches["bits"].astype(np.uint64), sketches["features"])
    return reduce(np.logical_or, map_(search, range(0, BITS, _BAND_STEP)))


def _search_band(groups: Words, words: Words, features: NDArray[np.uint32], first_bit: int) -> Flags:
    keys = groups << _BAND_BITS | _band(words, first_bit)
    order = np.argsort(keys, kind="stable")
    has_twin = np.zeros(len(order), bool)
    for first in range(0, len(order), _AT_ONCE):
        rows = order[first : first + _AT_ONCE + _NEIGHBOURS]
        starts = keys[rows] >> (_BAND_BITS - _BAND_STEP)
        for gap in range(1, _NEIGHBOURS + 1):
            places = np.flatnonzero(starts[:-gap] == starts[gap:])
            has_twin[_near_pairs(words, features, rows[places], rows[places + gap])] = True
    return has_twin


def _band(words: Words, first_bit: int) -> Words:
    """One band of each sketch, as a number. The last bands wrap around to the start of the sketch."""
    word, shift = divmod(first_bit, 64)
    following = (word + 1) % words.shape[1]
    bits = words[:, word] << np.uint64(shift) | words[:, following] >> np.uint64(64 - shift)
    return bits >> np.uint64(64 - _BAND_BITS)


def _near_pairs(
    words: Words, features: NDArray[np.uint32], one: NDArray[np.intp], other: NDArray[np.intp]
) -> NDArray[np.intp]:
    """The rows of both sides of those pairs that are near."""
    differences = np.bitwise_count(words.take(one, axis=0) ^ words.take(other, axis=0))
    distances = np.einsum("ij->i", differences, dtype=np.uint16)  # `sum` is slow on short rows.
    close = np.flatnonzero(distances <= MAX_DISTANCE)  # Few pairs pass this, so few features are looked up.
    pairs = np.stack([one[close], other[close]])
    return pairs[:, is_near_distance(distances[close], features[pairs].max(axis=0))]
