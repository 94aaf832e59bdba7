"""The waiting URLs of one origin."""

import heapq
from itertools import count

from raycrawl.records import Target
from raycrawl.schedule.order import Order, Rank

_Entry = tuple[Rank, int, Target]


class UrlQueue:
    """A priority queue whose ranks can change. A heap entry counts only while `_entries` holds that very entry."""

    __slots__ = ("_arrivals", "_entries", "_heap", "_order")

    def __init__(self, order: Order) -> None:
        self._order = order
        self._entries: dict[str, _Entry] = {}
        self._heap: list[_Entry] = []
        self._arrivals = count()

    def __len__(self) -> int:
        return len(self._entries)

    def push(self, target: Target) -> None:
        self._put((self._order(target), next(self._arrivals), target))

    def push_front(self, target: Target) -> None:
        """Return a target that was leased and not started, ahead of its equals."""
        self._put((self._order(target), -next(self._arrivals), target))

    def credit(self, url: str, cash: float) -> bool:
        """False if the URL is not waiting here."""
        entry = self._entries.get(url)
        if entry is None:
            return False
        known = entry[2]
        self._change(entry, Target(url, known.depth, known.via, known.cash + cash, *known[4:]))
        return True

    def sight(self, sighting: Target) -> None:
        """Note one more way to a URL, in case it is shorter."""
        entry = self._entries.get(sighting.url)
        if entry and sighting.depth < entry[2].depth:
            self._change(entry, entry[2]._replace(depth=sighting.depth, via=sighting.via, hops=sighting.hops))

    def best_rank(self) -> Rank:
        return self._best()[0]

    def pop(self) -> Target:
        target = self._best()[2]
        heapq.heappop(self._heap)
        del self._entries[target.url]
        return target

    def drain(self) -> list[Target]:
        targets = [target for _, _, target in self._entries.values()]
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

    def _best(self) -> _Entry:
        while self._entries.get(self._heap[0][2].url) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0]
