"""The waiting URLs of one origin: the best in memory, and the tail on the shard's shelf."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Order, Rank
from raycrawl.schedule.queues.spill_store import Entry, SpillStore
from raycrawl.schedule.queues.tail import MOST_BUNDLED, PlainEntry, Tail, from_plain, plain

Packed = tuple[Sequence[PlainEntry], int, Tail | None]

_REFILL = 64


class UrlQueue:
    """A priority queue whose ranks can change. A heap entry counts only while `_entries` holds that very entry.

    Only URLs in memory can be found, changed or iterated over, so the caller first recalls those that it needs.
    `credit` and `sight` also reach a tail that is bundled.
    """

    __slots__ = (
        "_arrivals",
        "_entries",
        "_heap",
        "_order",
        "_origin",
        "_scores",
        "_spill_store",
        "_tail",
        "is_indexed",
    )

    def __init__(self, origin: str, order: Order, spill_store: SpillStore, packed: Packed = ((), 0, None)) -> None:
        self._origin, self._order, self._spill_store = origin, order, spill_store
        self._heap, self._arrivals = from_plain(packed[0]), count(packed[1])
        self._entries = {entry[2].url: entry for entry in self._heap}
        self._scores: dict[str, tuple[float, int]] = {}  # cash and inlinks, summed up until a rank is next needed
        self._set_tail(packed[2])

    def packed(self, keep: int) -> Packed:
        self.spill(keep)
        self._apply_credits()
        self.spill_notes()
        return plain(sorted(self._entries.values())), next(self._arrivals), self._tail

    def __len__(self) -> int:
        return len(self._entries) + self._tail.length if self._tail else len(self._entries)

    def __contains__(self, url: str) -> bool:
        return url in self._entries

    def __iter__(self) -> Iterator[Request]:
        return (request for _, _, request in self._entries.values())

    @property
    def in_memory(self) -> int:
        return len(self._entries)

    @property
    def spilled(self) -> int:
        return self._tail.length if self._tail else 0

    def remove(self, url: str) -> None:
        del self._entries[url]
        self._scores.pop(url, None)

    def push(self, request: Request) -> None:
        self._put((self._order(request), next(self._arrivals), request))

    def push_front(self, request: Request) -> None:
        """Return a target that was leased and not started, ahead of its equals."""
        self._put((self._order(request), -next(self._arrivals) - 1, request))

    def credit(self, url: str, cash: float, inlinks: int) -> bool:
        """False if the URL is not waiting in memory. So for the next three."""
        if is_here := url in self._entries:
            scores = self._scores
        elif self._tail and not self.is_indexed:
            scores = self._tail.notes.scores
        else:
            return False
        earlier = scores.get(url)
        scores[url] = (earlier[0] + cash, earlier[1] + inlinks) if earlier else (cash, inlinks)
        return is_here

    def raise_cash(self, url: str, cash: float) -> bool:
        if entry := self._entries.get(url):
            pending, inlinks = self._scores.get(url, (0.0, 0))
            self._scores[url] = max(pending, cash - entry[2].cash), inlinks
        return entry is not None

    def raise_relevance(self, url: str, relevance: float) -> bool:
        entry = self._entries.get(url)
        if entry and relevance > entry[2].relevance:
            self._change(entry, entry[2]._replace(relevance=relevance))
        return entry is not None

    def sight(self, url: str, depth: int, via: str | None, hops: int) -> bool:
        """Note one more way to a URL, in case it is shorter."""
        if entry := self._entries.get(url):
            if depth < entry[2].depth:
                self._change(entry, entry[2]._replace(depth=depth, via=via, hops=hops))
        elif self._tail and not self.is_indexed and depth < self._tail.deepest:
            contexts = self._tail.notes.contexts
            if url not in contexts or depth < contexts[url][0]:
                contexts[url] = depth, via, hops
        return entry is not None

    def rank_of(self, request: Request) -> Rank:
        return self._order(request)

    def best_rank(self) -> Rank:
        return self._best()[0]

    def peek(self) -> Request:
        return self._best()[2]

    def pop(self) -> Request:
        request = self._best()[2]
        heapq.heappop(self._heap)
        del self._entries[request.url]
        return request

    def drain(self) -> list[Request]:
        self.load_all()
        self._apply_credits()
        requests = list(self)
        self._entries, self._heap = {}, []
        return requests

    def spill(self, keep: int) -> None:
        """Put all but the best on the shelf."""
        if len(self._entries) <= keep:
            return
        is_long = len(self) - keep > MOST_BUNDLED
        if is_long and not self.is_indexed:
            self.load_all()
        self._apply_credits()
        entries = sorted(self._entries.values())  # no two arrived together
        self._heap, rest = entries[:keep], entries[keep:]
        self._entries = {entry[2].url: entry for entry in self._heap}
        self._set_tail(tail := self._tail or Tail(self._origin, is_long, rest[0][:2]))
        tail.put(self._spill_store, rest)

    def spill_notes(self) -> None:
        if self._tail and self._tail.is_overdue:
            self._reopen_bundles(keep=len(self._entries))
        elif self._tail and not self.is_indexed:
            self._tail.put(self._spill_store, [])

    def load(self, entries: Sequence[Entry]) -> None:
        """Take back entries that have left the shelf."""
        for entry in entries:
            self._put(entry)
        if self._tail:
            self._tail.length -= len(entries)
            if not self._tail.length:
                self._set_tail(None)

    def load_all(self) -> None:
        if not self._tail:
            return
        if self.is_indexed:
            self.load(self._spill_store.take_best(self._origin, self._tail.length))
            return
        entries, all_notes = self._tail.take_bundles(self._spill_store)
        self._set_tail(None)
        self._entries.update((entry[2].url, entry) for entry in entries)
        self._heap += entries
        heapq.heapify(self._heap)
        for notes in all_notes:
            for url in filter(self._entries.__contains__, notes.scores):
                self.credit(url, *notes.scores[url])
            for url, context in notes.contexts.items():
                self.sight(url, *context)

    def _set_tail(self, tail: Tail | None) -> None:
        self._tail, self.is_indexed = tail, tail is not None and tail.is_indexed

    def _reopen_bundles(self, keep: int) -> None:
        self.load_all()
        self._apply_credits()
        self.spill(keep)

    def _change(self, entry: Entry, request: Request) -> None:
        self._put((self._order(request), entry[1], request))

    def _put(self, entry: Entry) -> None:
        self._entries[entry[2].url] = entry
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries) + 16:
            self._heap = list(self._entries.values())
            heapq.heapify(self._heap)

    def _apply_credits(self) -> None:
        for url, (cash, inlinks) in self._scores.items():
            entry = self._entries[url]
            self._change(entry, entry[2].with_score_added(cash, inlinks))
        self._scores.clear()

    def _best(self) -> Entry:
        if self._scores:
            self._apply_credits()
        while self._heap and self._entries.get(self._heap[0][2].url) is not self._heap[0]:
            heapq.heappop(self._heap)
        if (tail := self._tail) and (not self._heap or self._heap[0][:2] > tail.best):
            if not self.is_indexed:
                self._reopen_bundles(keep=_REFILL + len(self) // 8)
                return self._best()
            entries = self._spill_store.take_best(self._origin, _REFILL)
            tail.best = entries[-1][:2]
            self.load(entries)
        return self._heap[0]
