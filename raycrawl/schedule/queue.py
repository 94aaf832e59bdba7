"""The waiting URLs of one origin."""

import heapq
from collections.abc import Iterator
from itertools import count

from raycrawl.records import Target
from raycrawl.schedule.order import Order, Rank

_Entry = tuple[Rank, int, Target]


class UrlQueue:
    """A priority queue whose ranks can change. A heap entry counts only while `_entries` holds that very entry."""

    __slots__ = ("_arrivals", "_credits", "_entries", "_heap", "_order")

    def __init__(self, order: Order) -> None:
        self._order = order
        self._entries: dict[str, _Entry] = {}
        self._heap: list[_Entry] = []
        self._credits: dict[str, float] = {}  # summed up until a rank is next needed
        self._arrivals = count()

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, url: str) -> bool:
        return url in self._entries

    def __iter__(self) -> Iterator[Target]:
        return (target for _, _, target in self._entries.values())

    def remove(self, url: str) -> None:
        del self._entries[url]
        self._credits.pop(url, None)

    def push(self, target: Target) -> None:
        self._put((self._order(target), next(self._arrivals), target))

    def push_front(self, target: Target) -> None:
        """Return a target that was leased and not started, ahead of its equals."""
        self._put((self._order(target), -next(self._arrivals), target))

    def credit(self, url: str, cash: float) -> bool:
        """False if the URL is not waiting here."""
        if url not in self._entries:
            return False
        self._credits[url] = self._credits.get(url, 0.0) + cash
        return True

    def sight(self, sighting: Target) -> None:
        """Note one more way to a URL, in case it is shorter."""
        entry = self._entries.get(sighting.url)
        if entry and sighting.depth < entry[2].depth:
            self._change(entry, entry[2]._replace(depth=sighting.depth, via=sighting.via, hops=sighting.hops))

    def rank_of(self, target: Target) -> Rank:
        return self._order(target)

    def best_rank(self) -> Rank:
        return self._best()[0]

    def pop(self) -> Target:
        target = self._best()[2]
        heapq.heappop(self._heap)
        del self._entries[target.url]
        return target

    def drain(self) -> list[Target]:
        self._apply_credits()
        targets = list(self)
        self._entries, self._heap = {}, []
        return targets

    def _change(self, entry: _Entry, target: Target) -> None:
        self._put((self._order(target), entry[1], target))

    def _put(self, entry: _Entry) -> None:
        self._entries[entry[2].url] = entry
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries) + 16:
            self._heap = list(self._entries.values())
            heapq.heapify(self._heap)

    def _apply_credits(self) -> None:
        for url, cash in self._credits.items():
            entry = self._entries[url]
            known = entry[2]
            self._change(entry, Target(url, known.depth, known.via, known.cash + cash, *known[4:]))
        self._credits.clear()

    def _best(self) -> _Entry:
        if self._credits:
            self._apply_credits()
        while self._entries.get(self._heap[0][2].url) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0]
