"""Says whether a page shows anything that its host has not shown before.

web/similarity/features.py turns a page into hashes of its lines and pictures. An *echo* is a part of a line that only
repeats the page's URL, such as the date in the heading of a calendar. Echoes are not content, so a line with one is
compared without it. A page is new if it has a line that is not among those of the host's recent pages.

Memory is bounded. A line that has been forgotten looks new again, which costs requests but cannot lose a page.
"""

from collections import deque
from enum import Enum, auto

from pyroaring import BitMap

from raycrawl.records.content import Features
from raycrawl.web.similarity.features import in_place

# Line hashes are cut to 24 bits, which keeps the bitmaps compact. At most 1% of new lines then seem to be known.
_HASH_MASK = 2**24 - 1
# The lines that one generation may hold grow with the host's pages, between these bounds.
_LEAST_MEMORY, _MOST_MEMORY, _MEMORY_PER_PAGE = 4096, 2**16, 32
_MOST_PAGE_HASHES = 2**16
_MOST_TEMPLATE_LINES = 64


class Novelty(Enum):
    """How much a page adds to what its host has shown."""

    NEW = auto()  # It has a line or a picture that the host has not shown before.
    RECOMBINED = auto()  # Its lines are all known, but not in this combination, as in a table of small numbers.
    ECHO = auto()  # It differs from an earlier page only where it repeats its own URL.
    SAME = auto()


class ContentHistory:
    """The hashes of the lines of a host's recent pages, and of those pages as a whole.

    Lines are kept in two generations. When the recent generation is full, it replaces the older one.
    """

    __slots__ = ("_latest_echoing", "_older", "_page_hashes", "_pages", "_recent")

    def __init__(self) -> None:
        self._recent, self._older, self._page_hashes = BitMap(), BitMap(), BitMap()
        # These are the lines with echoes on the last few pages, hashed as they were written.
        self._latest_echoing: deque[set[int]] = deque(maxlen=4)
        self._pages = 0

    def add_page(self, features: Features, *, dates_are_echoes: bool) -> Novelty:
        """Remember a page, and return how novel it was.

        If `dates_are_echoes` is false, what was taken for echoes may be content. Any page that has not been seen in
        exactly this form is then new.
        """
        lines, page_hash = BitMap([line & _HASH_MASK for line in features.lines]), features.arrangement
        known, template = self._recent | self._older, set().union(*self._latest_echoing)
        is_new = not lines.issubset(known)
        for place, written, bare in features.echoing:
            # A line of the site's template can hold a word of the URL by chance. Such a line is compared as written.
            knows_bare = bare & _HASH_MASK in known
            if written & _HASH_MASK in known and (written in template or not knows_bare):
                line = written
            else:
                line = bare
                if not knows_bare:
                    is_new = True
                    lines.add(written & _HASH_MASK)
            lines.add(line & _HASH_MASK)
            page_hash += in_place(place, line)
        self._latest_echoing.append({written for _, written, _ in features.echoing[:_MOST_TEMPLATE_LINES]})
        page_hash = (page_hash if dates_are_echoes else page_hash + features.exact) % 2**32
        is_recombined, is_echo = page_hash not in self._page_hashes, features.exact not in self._page_hashes
        self._remember(lines, [page_hash, features.exact])
        if is_new or (is_recombined and not dates_are_echoes):
            return Novelty.NEW
        if is_recombined:
            return Novelty.RECOMBINED
        return Novelty.ECHO if is_echo else Novelty.SAME

    def _remember(self, lines: BitMap, page_hashes: list[int]) -> None:
        self._recent |= lines
        self._pages += 1
        if len(self._recent) > min(_LEAST_MEMORY + _MEMORY_PER_PAGE * self._pages, _MOST_MEMORY):
            self._recent, self._older = lines, self._recent
        if len(self._page_hashes) > _MOST_PAGE_HASHES:
            self._page_hashes.clear()
        self._page_hashes.update(page_hashes)
