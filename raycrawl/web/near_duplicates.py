"""Grouping pages whose sketches are near.

A page is compared with originals only, never with another duplicate, so small edits cannot add up to a chain of
unlike pages. Pages come oldest first, so an answer stands as the crawl grows.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from raycrawl.records import Content
from raycrawl.web.sketches import BITS, are_near

_RECENT = 32  # originals that every page is compared with; earlier ones are found by the bands of their sketches
_BAND_BYTES = 2
_PER_BAND = 4


def originals_of(contents: Iterable[Content]) -> Iterator[tuple[Content, Content | None]]:
    """Each content, with its original if it is a near-duplicate."""
    recent: deque[Content] = deque()
    by_band: dict[tuple[int, bytes], list[Content]] = {}
    for content in contents:
        bands = _bands(content.sketch) if by_band else []
        candidates = chain(*(by_band.get(band, ()) for band in bands), recent)
        original = next((other for other in candidates if are_near(content.sketch, other.sketch)), None)
        yield content, original
        if original is None:
            recent.append(content)
        if len(recent) > _RECENT:
            oldest = recent.popleft()
            for band in _bands(oldest.sketch):
                by_band[band] = [*by_band.get(band, [])[1 - _PER_BAND :], oldest]


def _bands(sketch: bytes) -> list[tuple[int, bytes]]:
    """Two sketches that differ in a few bits almost surely share one."""
    return [(start, sketch[start : start + _BAND_BYTES]) for start in range(0, BITS // 8, _BAND_BYTES)]
