"""Finds the pages that may be near-duplicates, by their sketches.

Only a comparison of their content (`content_key` in edits.py) can then show that they are.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from raycrawl.records.content import Sketched
from raycrawl.web.similarity.sketches import BITS, are_near

# Every page is compared with this many recent texts. Earlier texts are found by the bands of their sketches.
_RECENT = 32
_BAND_BYTES = 2
_PER_BAND = 4


def candidates_among(pages: Iterable[Sketched]) -> Iterator[Sketched]:
    """The pages whose text is within a few words of another's. A page may be given more than once."""
    recent: deque[Sketched] = deque()
    by_band: dict[tuple[int, bytes], list[Sketched]] = {}
    for page in pages:
        bands = _bands(page.sketch) if by_band else []
        earlier = chain(*(by_band.get(band, ()) for band in bands), recent)
        if twin := next((other for other in earlier if are_near(page.sketch, other.sketch)), None):
            yield from (twin, page)
        else:
            recent.append(page)
        if len(recent) > _RECENT:
            oldest = recent.popleft()
            for band in _bands(oldest.sketch):
                by_band[band] = [*by_band.get(band, [])[1 - _PER_BAND :], oldest]


def _bands(sketch: bytes) -> list[tuple[int, bytes]]:
    """Cuts a sketch into short bands. Two sketches that differ in a few bits almost surely share one band."""
    return [(start, sketch[start : start + _BAND_BYTES]) for start in range(0, BITS // 8, _BAND_BYTES)]
