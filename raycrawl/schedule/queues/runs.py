"""Sorted runs, which are the one form that waiting URLs have on a shard's disk.

A *run* holds a few consecutive URLs of one queue or list, as a column for each field. It is written and loaded whole.
"""

import pickle
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from operator import attrgetter
from typing import NamedTuple

from raycrawl.records.anchors import END, column_of, values_of
from raycrawl.schedule.priority.waiting_url import NO_DETAILS, Place, WaitingUrl, place_of

LONGEST_RUN = 128

_fields_of = attrgetter(*(name for name in WaitingUrl.__match_args__ if name != "rank"))


class SortedRun(NamedTuple):
    """The fields of `WaitingUrl` as columns. Numbers are packed as by `array`, and texts as in records/anchors.py."""

    fingerprints: bytes
    arrivals: bytes
    urls: bytes
    vias: bytes  # Many URLs were found on the same page, so this has each value once. An empty one stands for None.
    via_indexes: bytes
    depths: bytes
    hops: bytes
    cash: bytes
    inlinks: bytes
    relevance: bytes
    fan_outs: bytes
    origin_links: bytes
    new_origin_links: bytes
    details: bytes  # This is a pickled list. It is empty if no URL has details, and a plain link gives none.

    @staticmethod
    def of(waiting: Sequence[WaitingUrl]) -> "SortedRun":
        columns = zip(*map(_fields_of, waiting), strict=True)
        fingerprints, arrivals, urls, vias, depths, hops, cash, inlinks, relevance, *link_counts, details = columns
        index_of_via = {via: index for index, via in enumerate(dict.fromkeys(vias))}
        fan_outs, origin_links, new_origin_links = link_counts
        return SortedRun(
            array("Q", fingerprints).tobytes(),
            array("q", arrivals).tobytes(),
            column_of(urls),
            column_of(via or "" for via in index_of_via),
            array("H", map(index_of_via.__getitem__, vias)).tobytes(),
            array("i", depths).tobytes(),
            array("i", hops).tobytes(),
            array("d", cash).tobytes(),
            array("i", inlinks).tobytes(),
            array("d", relevance).tobytes(),
            array("i", fan_outs).tobytes(),
            array("i", origin_links).tobytes(),
            array("i", new_origin_links).tobytes(),
            pickle.dumps(details) if any(details) else b"",
        )

    @property
    def length(self) -> int:
        return len(self.fingerprints) // 8

    def waiting_urls(self) -> Iterator[WaitingUrl]:
        """The URLs in their order. They have no ranks yet."""
        vias = [via or None for via in values_of(self.vias)]
        return map(
            WaitingUrl,
            array("Q", self.fingerprints),
            array("q", self.arrivals),
            values_of(self.urls),
            map(vias.__getitem__, array("H", self.via_indexes)),
            array("i", self.depths),
            array("i", self.hops),
            array("d", self.cash),
            array("i", self.inlinks),
            array("d", self.relevance),
            array("i", self.fan_outs),
            array("i", self.origin_links),
            array("i", self.new_origin_links),
            pickle.loads(self.details) if self.details else repeat(NO_DETAILS),
        )


def runs_of_alike(first: WaitingUrl, urls: Mapping[int, bytes]) -> Iterator[tuple[Place, SortedRun]]:
    """The same as `runs_of(first.copies(urls))` for a URL with no details, but with no object for each URL."""
    one, keys, texts = SortedRun.of([first]), list(urls), list(urls.values())
    for start in range(0, len(urls), LONGEST_RUN):
        end, arrival = min(start + LONGEST_RUN, len(urls)), first.arrival + start
        # Repeating a column of one value gives every URL that value. The columns that differ are then replaced.
        repeated = SortedRun(*(column * (end - start) for column in one._replace(urls=b"", vias=b"")))
        run = repeated._replace(
            fingerprints=array("Q", keys[start:end]).tobytes(),
            arrivals=array("q", range(arrival, first.arrival + end)).tobytes(),
            urls=END.join(texts[start:end]) + END,
            vias=one.vias,
        )
        yield (first.rank, arrival), run


def runs_of(waiting: Sequence[WaitingUrl]) -> Iterator[tuple[Place, SortedRun]]:
    """Cut URLs that are sorted by their places into runs. Each comes with the place of its first URL."""
    for start in range(0, len(waiting), LONGEST_RUN):
        yield place_of(waiting[start]), SortedRun.of(waiting[start : start + LONGEST_RUN])
