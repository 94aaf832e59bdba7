"""The waiting URLs of one origin: the best in memory, and the tail on the shard's shelf."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Protocol

from raycrawl.records import Target
from raycrawl.schedule.order import Order, Rank

Entry = tuple[Rank, int, Target]

_REFILL = 64


class Shelf(Protocol):
    """Entries on disk. Each method that returns some also removes them."""

    def __len__(self) -> int: ...

    def put(self, origin: str, entries: Sequence[Entry]) -> None: ...

    def take_best(self, origin: str, most: int) -> list[Entry]: ...

    def take_urls(self, urls: Iterable[str]) -> list[Entry]: ...


class UrlQueue:
    """A priority queue whose ranks can change. A heap entry counts only while `_entries` holds that very entry.

    Only URLs in memory can be found, credited or iterated over, so the caller first recalls those that it needs.
    """

    __slots__ = ("_arrivals", "_credits", "_entries", "_heap", "_order", "_origin", "_shelf", "_shelf_best", "shelved")

    def __init__(self, origin: str, order: Order, shelf: Shelf) -> None:
        self._origin, self._order, self._shelf = origin, order, shelf
        self._entries: dict[str, Entry] = {}
        self._heap: list[Entry] = []
        self._credits: dict[str, tuple[float, int]] = {}  # cash and inlinks, summed up until a rank is next needed
        self._arrivals = count()
        self._shelf_best: tuple[Rank, int] = ((), 0)  # nothing on the shelf is better
        self.shelved = 0

    def __len__(self) -> int:
        return len(self._entries) + self.shelved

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

    def credit(self, url: str, cash: float, inlinks: int) -> bool:
        """False if the URL is not waiting here. So for the next two."""
        if url not in self._entries:
            return False
        earlier = self._credits.get(url)
        self._credits[url] = (earlier[0] + cash, earlier[1] + inlinks) if earlier else (cash, inlinks)
        return True

    def raise_cash(self, url: str, cash: float) -> bool:
        if entry := self._entries.get(url):
            pending, inlinks = self._credits.get(url, (0.0, 0))
            self._credits[url] = max(pending, cash - entry[2].cash), inlinks
        return entry is not None

    def raise_relevance(self, url: str, relevance: float) -> bool:
        entry = self._entries.get(url)
        if entry and relevance > entry[2].relevance:
            self._change(entry, entry[2]._replace(relevance=relevance))
        return entry is not None

    def sight(self, sighting: Target) -> None:
        """Note one more way to a URL, in case it is shorter."""
        entry = self._entries.get(sighting.url)
        if entry and sighting.depth < entry[2].depth:
            self._change(entry, entry[2]._replace(depth=sighting.depth, via=sighting.via, hops=sighting.hops))

    def rank_of(self, target: Target) -> Rank:
        return self._order(target)

    def best_rank(self) -> Rank:
        return self._best()[0]

    def peek(self) -> Target:
        return self._best()[2]

    def pop(self) -> Target:
        target = self._best()[2]
        heapq.heappop(self._heap)
        del self._entries[target.url]
        return target

    def drain(self) -> list[Target]:
        self.recall_all()
        self._apply_credits()
        targets = list(self)
        self._entries, self._heap = {}, []
        return targets

    def shelve(self, keep: int) -> None:
        """Put all but the best on the shelf."""
        if len(self._entries) <= keep:
            return
        self._apply_credits()
        entries = sorted(self._entries.values(), key=lambda entry: entry[:2])
        self._heap, tail = entries[:keep], entries[keep:]
        self._entries = {entry[2].url: entry for entry in self._heap}
        self._shelf.put(self._origin, tail)
        self._shelf_best = min(self._shelf_best, tail[0][:2]) if self.shelved else tail[0][:2]
        self.shelved += len(tail)

    def recall(self, entries: Sequence[Entry]) -> None:
        """Take back entries that have left the shelf."""
        self.shelved -= len(entries)
        for entry in entries:
            self._put(entry)

    def recall_all(self) -> None:
        if self.shelved:
            self.recall(self._shelf.take_best(self._origin, self.shelved))

    def _change(self, entry: Entry, target: Target) -> None:
        self._put((self._order(target), entry[1], target))

    def _put(self, entry: Entry) -> None:
        self._entries[entry[2].url] = entry
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries) + 16:
            self._heap = list(self._entries.values())
            heapq.heapify(self._heap)

    def _apply_credits(self) -> None:
        for url, (cash, inlinks) in self._credits.items():
            entry = self._entries[url]
            known = entry[2]
            self._change(entry, Target._make((*known[:3], known.cash + cash, *known[4:-1], known.inlinks + inlinks)))
        self._credits.clear()

    def _best(self) -> Entry:
        if self._credits:
            self._apply_credits()
        while self._heap and self._entries.get(self._heap[0][2].url) is not self._heap[0]:
            heapq.heappop(self._heap)
        if self.shelved and (not self._heap or self._heap[0][:2] > self._shelf_best):
            entries = self._shelf.take_best(self._origin, _REFILL)
            self._shelf_best = entries[-1][:2]
            self.recall(entries)
        return self._heap[0]
