"""Whether a page tells a host's reader anything new. web/similarity/features.py says what its lines and echoes are."""

from collections import deque
from enum import Enum, auto

from pyroaring import BitMap

from raycrawl.records.content import Features
from raycrawl.web.similarity.features import in_place

_HASH_MASK = 2**24 - 1  # few enough bits for a compact bitmap, at the price of overlooking 1% of new lines at most
_LEAST_MEMORY, _MOST_MEMORY, _MEMORY_PER_PAGE = 4096, 2**16, 32
_MOST_WHOLES = 2**16
_MOST_TEMPLATE_LINES = 64


class Novelty(Enum):
    NEW = auto()  # it has a line or a picture that the host has not shown before
    RECOMBINED = auto()  # its lines are known, but not in this combination, as in a table of small numbers
    ECHO = auto()  # it differs from an earlier page only in repeating its URL
    SAME = auto()


class HostMemory:
    """The lines of a host's latest pages, in two generations, and hashes of whole pages."""

    __slots__ = ("_latest", "_older", "_pages", "_recent", "_wholes")

    def __init__(self) -> None:
        self._recent, self._older, self._wholes = BitMap(), BitMap(), BitMap()
        self._latest: deque[set[int]] = deque(maxlen=4)  # the echoing lines of the last few pages, as written
        self._pages = 0

    def take_in(self, features: Features, *, dates_are_echoes: bool) -> Novelty:
        lines, whole = BitMap([line & _HASH_MASK for line in features.lines]), features.arrangement
        is_new = bool(lines - self._recent - self._older)
        for place, written, bare in features.echoing:
            # A line of the template can hold a word of the URL by chance. It is then known as it is written.
            is_template = any(written in page for page in self._latest)
            line = written if self._knows(written) and (is_template or not self._knows(bare)) else bare
            if not self._knows(line):
                is_new = True
                lines.add(written & _HASH_MASK)
            lines.add(line & _HASH_MASK)
            whole += in_place(place, line)
        self._latest.append({written for _, written, _ in features.echoing[:_MOST_TEMPLATE_LINES]})
        whole = (whole if dates_are_echoes else whole + features.exact) % 2**32
        is_recombined, is_echo = whole not in self._wholes, features.exact not in self._wholes
        self._remember(lines, [whole, features.exact])
        if is_new or (is_recombined and not dates_are_echoes):
            return Novelty.NEW
        return Novelty.RECOMBINED if is_recombined else Novelty.ECHO if is_echo else Novelty.SAME

    def _knows(self, line: int) -> bool:
        return (line & _HASH_MASK) in self._recent or (line & _HASH_MASK) in self._older

    def _remember(self, lines: BitMap, wholes: list[int]) -> None:
        self._recent |= lines
        self._pages += 1
        if len(self._recent) > min(_LEAST_MEMORY + _MEMORY_PER_PAGE * self._pages, _MOST_MEMORY):
            self._recent, self._older = lines, self._recent
        if len(self._wholes) > _MOST_WHOLES:
            self._wholes.clear()
        self._wholes.update(wholes)
