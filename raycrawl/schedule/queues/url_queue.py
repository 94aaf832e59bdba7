"""The waiting pages of one origin, in crawl order. The best are in memory, and the tail may be on the shard's disk."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import chain
from operator import attrgetter
from random import Random

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Order
from raycrawl.schedule.priority.waiting_url import Credit, Place, Rank, WaitingUrl, place_of
from raycrawl.schedule.queues.spill_store import SpillStore
from raycrawl.schedule.queues.tail import PackedTail, Tail
from raycrawl.web.urls import fingerprint

_SHORT_TAIL = 48  # A tail of up to this length is loaded when a link may name one of its URLs.
_LEAST_FOR_A_RUN = 8  # Fewer new URLs than this cost less in memory than in a run of their own.

PackedQueue = tuple[int, PackedTail | None]  # These are the number of arrivals so far, and the tail.

# An entry of the heap is a plain tuple, because one is made for every link that changes a rank.
_Entry = tuple[Rank, int, int]
_entry_of = attrgetter("rank", "arrival", "fingerprint")


class UrlQueue:
    """A priority queue of requests with distinct URLs, whose ranks can change while they wait.

    `pop` gives the request with the lowest rank, and among equals the one that arrived first. A URL is known by its
    fingerprint. New and changed URLs are ranked only when a rank is next needed, so that many links cost one entry on
    the heap. An entry stays there when its URL changes or leaves, and is ignored because it no longer matches.

    `len` counts the spilled tail too, `pop` loads from it as needed, and `credit` reaches it. But only URLs in memory
    can be found, removed or iterated over, so a caller that needs those first calls `load` or `load_all`.
    """

    __slots__ = ("_arrivals", "_heap", "_order", "_origin", "_tail", "_unranked", "_waiting", "spill_store")

    def __init__(self, origin: str, order: Order, spill_store: SpillStore, packed: PackedQueue = (0, None)) -> None:
        self._origin, self._order, self.spill_store = origin, order, spill_store
        self._waiting: dict[int, WaitingUrl] = {}
        self._unranked: set[int] = set()
        self._heap: list[_Entry] = []
        self._arrivals, tail = packed
        self._tail = Tail(origin, order, spill_store, tail) if tail else None  # A tail is never empty.

    def packed(self) -> PackedQueue:
        """Spill every URL, and return what is left, in a form that can be pickled with the host."""
        self.spill(keep=0)
        return self._arrivals, self._tail.packed() if self._tail else None

    def __len__(self) -> int:
        return len(self._waiting) + self._tail.length if self._tail else len(self._waiting)

    def __contains__(self, url: str) -> bool:
        return fingerprint(url) in self._waiting

    def __iter__(self) -> Iterator[Request]:
        return map(WaitingUrl.request, self._waiting.values())

    @property
    def in_memory(self) -> int:
        return len(self._waiting)

    @property
    def spilled(self) -> int:
        return self._tail.length if self._tail else 0

    def has_seed(self, url: str) -> bool:
        """Whether the URL is waiting in memory as a seed."""
        waiting = self._waiting.get(fingerprint(url))
        return waiting is not None and waiting.depth == 0

    def remove(self, url: str) -> None:
        del self._waiting[fingerprint(url)]
        self._unranked.discard(fingerprint(url))

    def push(self, request: Request) -> None:
        self._add([WaitingUrl.of(request, fingerprint(request.url), self._arrivals)])
        self._arrivals += 1

    def push_front(self, request: Request) -> None:
        """Put a request ahead of those with the same rank. This is for a retry, or one that a lease did not reach."""
        self._arrivals += 1
        self._add([WaitingUrl.of(request, fingerprint(request.url), -self._arrivals)])

    def push_alike(self, first: WaitingUrl, urls: Mapping[int, bytes], *, rank_alike: bool) -> None:
        """Queue URLs, given by fingerprint, whose other fields are all those of the first.

        `rank_alike` says that the order gives them all one rank. If that comes after a URL that is on disk, they go
        straight there and never become objects.
        """
        first.arrival, self._arrivals = self._arrivals, self._arrivals + len(urls)
        if not rank_alike:
            self._add(first.copies(urls))
            return
        first.rank, tail = self._order(first), self._tail
        if tail and len(urls) >= _LEAST_FOR_A_RUN and tail.best < place_of(first):
            tail.put_alike(first, urls)
            return
        for waiting in first.copies(urls) if len(urls) > 1 else [first]:
            self._waiting[waiting.fingerprint] = waiting
            heapq.heappush(self._heap, _entry_of(waiting))

    def credit(self, fingerprints: Set[int], credit: Credit) -> bool:
        """Give credit to those of the URLs that are waiting. Returns whether the best rank may have changed."""
        best_on_disk, found = self._best_on_disk(), self._waiting.keys() & fingerprints
        if self._tail and len(found) < len(fingerprints):
            if self._tail.length > _SHORT_TAIL:
                self._tail.note(fingerprints - found, credit)
            else:
                self.load_all()
                found = self._waiting.keys() & fingerprints
        if found:
            credit.give_to(list(map(self._waiting.__getitem__, found)))
            self._unranked |= found
        return bool(found) or best_on_disk != self._best_on_disk()

    def rank_of(self, request: Request) -> Rank:
        return self._order(request)

    def best_rank(self) -> Rank:
        """The rank of the next URL, which is not loaded for this."""
        best = self._best_in_memory()
        if self._tail is None:
            assert best is not None, "the queue is empty"
            return best.rank
        rank_on_disk, _ = self._tail.best
        return min(best.rank, rank_on_disk) if best else rank_on_disk

    def peek(self) -> WaitingUrl:
        """The next URL, which must not be changed."""
        best = self._best_in_memory()
        while self._tail and (best is None or self._tail.best < place_of(best)):
            self._add(self._tail.take_best())
            best = self._best_in_memory()
        assert best is not None, "the queue is empty"
        return best

    def pop(self) -> Request:
        best = self.peek()
        heapq.heappop(self._heap)
        del self._waiting[best.fingerprint]
        return best.request()

    def pop_random(self, random: Random) -> Request:
        """Remove a request, of which each has the same chance, whether it is in memory or on disk."""
        if self._tail and random.randrange(len(self)) < self._tail.length:
            drawn, run = self._tail.take_random(random)
            self._add(run)
            self._unranked.discard(drawn)
            return self._waiting.pop(drawn).request()
        # A dictionary has no random access, but the heap has one current entry for each URL.
        self._rank_changes()
        while True:
            if waiting := self._url_of(random.choice(self._heap)):
                return self._waiting.pop(waiting.fingerprint).request()

    def drain(self) -> Iterator[Request]:
        """Empty the queue. The tail is loaded as the result is read, so read all of it before the queue next spills."""
        urls = chain(self._waiting.values(), self._tail.take_all() if self._tail else ())
        self._waiting, self._unranked, self._heap, self._tail = {}, set(), [], None
        return map(WaitingUrl.request, urls)

    def spill(self, keep: int) -> None:
        """Move all but the best `keep` requests to disk."""
        if len(self._waiting) <= keep:
            return
        for waiting in map(self._waiting.__getitem__, self._unranked):
            waiting.rank = self._order(waiting)
        in_order = sorted(self._waiting.values(), key=place_of)
        self._waiting, self._unranked = {waiting.fingerprint: waiting for waiting in in_order[:keep]}, set()
        self._heap = list(map(_entry_of, in_order[:keep]))
        self._tail = self._tail or Tail(self._origin, self._order, self.spill_store)
        self._tail.put(in_order[keep:])

    def load(self, urls: Iterable[str]) -> None:
        """Bring those of the URLs into memory that are in the tail."""
        if self._tail and (wanted := set(map(fingerprint, urls)).difference(self._waiting)):
            self._add(self._tail.take(wanted))

    def load_all(self) -> None:
        if self._tail:
            self._add(self._tail.take_all())

    def _add(self, urls: Iterable[WaitingUrl]) -> None:
        for waiting in urls:
            self._waiting[waiting.fingerprint] = waiting
            self._unranked.add(waiting.fingerprint)
        if self._tail and not self._tail.length:
            self._tail = None

    def _best_on_disk(self) -> Place | None:
        return self._tail.best if self._tail else None

    def _best_in_memory(self) -> WaitingUrl | None:
        """Bring the entry of the best URL in memory to the top of the heap, and return that URL."""
        if self._unranked:
            self._rank_changes()
        while self._heap:
            if waiting := self._url_of(self._heap[0]):
                return waiting
            heapq.heappop(self._heap)
        return None

    def _url_of(self, entry: _Entry) -> WaitingUrl | None:
        """The URL that an entry of the heap stands for, or None if the entry is outdated."""
        rank, arrival, key = entry
        waiting = self._waiting.get(key)
        return waiting if waiting and waiting.rank == rank and waiting.arrival == arrival else None

    def _rank_changes(self) -> None:
        """Rank the URLs that are new or have changed, and give each whose rank differs a new entry on the heap."""
        order, heap = self._order, self._heap
        for waiting in map(self._waiting.__getitem__, self._unranked):
            if (rank := order(waiting)) != waiting.rank:
                waiting.rank = rank
                heapq.heappush(heap, (rank, waiting.arrival, waiting.fingerprint))
        self._unranked.clear()
        if len(heap) > 2 * len(self._waiting) + 16:  # Most of the heap is outdated entries by now.
            self._heap = list(map(_entry_of, self._waiting.values()))
            heapq.heapify(self._heap)
