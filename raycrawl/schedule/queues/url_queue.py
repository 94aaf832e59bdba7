"""The waiting pages of one origin, in crawl order. The best are in memory, and the tail may be on the shard's disk."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Order, Rank
from raycrawl.schedule.queues.spill_store import REQUEST, Entry, SpillStore, place_of
from raycrawl.schedule.queues.tail import MOST_BUNDLED, PlainEntry, Tail, from_plain, to_plain

_REFILL = 64


class PackedQueue(NamedTuple):
    """A queue in a form that can be pickled with its host."""

    entries: Sequence[PlainEntry] = ()
    arrivals: int = 0
    tail: Tail | None = None


_EMPTY = PackedQueue()


class UrlQueue:
    """A priority queue of requests with distinct URLs, whose ranks can change while they wait.

    `pop` gives the request with the lowest rank, and among equals the one that arrived first. To change a rank, a new
    entry is pushed on the heap. The old one stays there, and is ignored because `_entries` no longer holds it.

    `len` counts the spilled tail too, and `pop` loads from it as needed. But only URLs in memory can be found, changed
    or iterated over, so `HostTable` first loads those that a batch of links names. `credit` and `record_path` also
    reach a tail that is not indexed, through its notes.
    """

    __slots__ = ("_arrivals", "_entries", "_heap", "_order", "_origin", "_scores", "_tail", "is_indexed", "spill_store")

    def __init__(self, origin: str, order: Order, spill_store: SpillStore, packed: PackedQueue = _EMPTY) -> None:
        self._origin, self._order, self.spill_store = origin, order, spill_store
        self._heap, self._arrivals = from_plain(packed.entries), count(packed.arrivals)
        self._entries = {entry[REQUEST].url: entry for entry in self._heap}
        # Cash and inlinks are summed here until a rank is next needed, so that many links cost one new entry.
        self._scores: dict[str, tuple[float, int]] = {}
        self._set_tail(packed.tail)

    def packed(self, keep: int) -> PackedQueue:
        """Spill all but the best `keep` requests, and return what is left. The queue must not be used afterwards."""
        self.spill(keep)
        self._apply_scores()
        self.spill_notes()
        return PackedQueue(to_plain(sorted(self._entries.values())), next(self._arrivals), self._tail)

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
        """Put a request ahead of those with the same rank. This is for a retry, or one that a lease did not reach."""
        self._put((self._order(request), -next(self._arrivals) - 1, request))

    def credit(self, url: str, cash: float, inlinks: int) -> bool:
        """Add cash and inlinks to a waiting URL. Returns whether the URL is in memory, so that its rank has changed."""
        if is_in_memory := url in self._entries:
            scores = self._scores
        elif self._tail and not self.is_indexed:
            scores = self._tail.notes.scores
        else:
            return False
        if url in scores:
            earlier_cash, earlier_inlinks = scores[url]
            cash, inlinks = earlier_cash + cash, earlier_inlinks + inlinks
        scores[url] = cash, inlinks
        return is_in_memory

    def raise_cash(self, url: str, cash: float) -> bool:
        """Give a waiting URL at least this much cash. Returns False, and does nothing, if it is not in memory."""
        if entry := self._entries.get(url):
            pending, inlinks = self._scores.get(url, (0.0, 0))
            self._scores[url] = max(pending, cash - entry[REQUEST].cash), inlinks
        return entry is not None

    def raise_relevance(self, url: str, relevance: float) -> bool:
        """Give a waiting URL at least this relevance. Returns False, and does nothing, if it is not in memory."""
        entry = self._entries.get(url)
        if entry and relevance > entry[REQUEST].relevance:
            self._change(entry, entry[REQUEST]._replace(relevance=relevance))
        return entry is not None

    def record_path(self, url: str, depth: int, via: str | None, hops: int) -> bool:
        """Record another path to a URL, if it is shorter than the known one. Returns whether the URL is in memory."""
        if entry := self._entries.get(url):
            if depth < entry[REQUEST].depth:
                self._change(entry, entry[REQUEST]._replace(depth=depth, via=via, hops=hops))
        elif self._tail and not self.is_indexed and depth < self._tail.deepest:
            paths = self._tail.notes.shorter_paths
            noted_depth, _, _ = paths.get(url, (self._tail.deepest, None, 0))
            if depth < noted_depth:
                paths[url] = depth, via, hops
        return entry is not None

    def rank_of(self, request: Request) -> Rank:
        return self._order(request)

    def best_rank(self) -> Rank:
        rank, _, _ = self._best()
        return rank

    def peek(self) -> Request:
        return self._best()[REQUEST]

    def pop(self) -> Request:
        request = self.peek()
        heapq.heappop(self._heap)
        del self._entries[request.url]
        return request

    def drain(self) -> list[Request]:
        """Remove and return every request, the spilled ones too."""
        self.load_all()
        self._apply_scores()
        requests = list(self)
        self._entries, self._heap = {}, []
        return requests

    def spill(self, keep: int) -> None:
        """Move all but the best `keep` requests to disk."""
        if len(self._entries) <= keep:
            return
        is_long = len(self) - keep > MOST_BUNDLED
        if is_long and not self.is_indexed:
            self.load_all()
        self._apply_scores()
        entries = sorted(self._entries.values())  # Arrival numbers are unique, so requests are never compared.
        self._heap, rest = entries[:keep], entries[keep:]
        self._entries = {entry[REQUEST].url: entry for entry in self._heap}
        self._set_tail(tail := self._tail or Tail(self._origin, is_long, place_of(rest[0])))
        tail.put(self.spill_store, rest)

    def spill_notes(self) -> None:
        """Free the memory that the tail's notes take."""
        if self._tail and self._tail.is_overdue:
            self._reopen_bundles(keep=len(self._entries))
        elif self._tail and not self.is_indexed:
            self._tail.put(self.spill_store, [])

    def load(self, entries: Sequence[Entry]) -> None:
        """Take back entries of this queue that the caller has taken from the spill store."""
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
            self.load(self.spill_store.take_best(self._origin, self._tail.length))
            return
        entries, all_notes = self._tail.take_bundles(self.spill_store)
        self._set_tail(None)
        self._entries.update((entry[REQUEST].url, entry) for entry in entries)
        self._heap += entries
        heapq.heapify(self._heap)
        for notes in all_notes:
            for url in filter(self._entries.__contains__, notes.scores):
                self.credit(url, *notes.scores[url])
            for url, (depth, via, hops) in notes.shorter_paths.items():
                self.record_path(url, depth, via, hops)

    def _set_tail(self, tail: Tail | None) -> None:
        self._tail, self.is_indexed = tail, tail is not None and tail.is_indexed

    def _reopen_bundles(self, keep: int) -> None:
        self.load_all()
        self._apply_scores()
        self.spill(keep)

    def _change(self, entry: Entry, request: Request) -> None:
        _, arrival, _ = entry
        self._put((self._order(request), arrival, request))

    def _put(self, entry: Entry) -> None:
        self._entries[entry[REQUEST].url] = entry
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries) + 16:  # Most of the heap is outdated entries by now.
            self._heap = list(self._entries.values())
            heapq.heapify(self._heap)

    def _apply_scores(self) -> None:
        for url, (cash, inlinks) in self._scores.items():
            entry = self._entries[url]
            self._change(entry, entry[REQUEST].with_score_added(cash, inlinks))
        self._scores.clear()

    def _best(self) -> Entry:
        """Bring the best entry to the top of the heap, from disk if it may be there, and return it."""
        if self._scores:
            self._apply_scores()
        while self._heap and self._entries.get(self._heap[0][REQUEST].url) is not self._heap[0]:
            heapq.heappop(self._heap)
        if (tail := self._tail) and (not self._heap or place_of(self._heap[0]) > tail.best):
            if not self.is_indexed:
                self._reopen_bundles(keep=_REFILL + len(self) // 8)
                return self._best()
            entries = self.spill_store.take_best(self._origin, _REFILL)
            tail.best = place_of(entries[-1])
            self.load(entries)
        return self._heap[0]
