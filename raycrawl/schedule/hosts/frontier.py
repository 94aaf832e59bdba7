"""Which host goes next.

A host that has work and is not leased is in exactly one place: resting, by due time; ready, by rank; or parked in a
lane that has no room for it. Moving a host gives it a new ticket, which voids the entry that it leaves behind.
"""

import heapq
import math
from collections import Counter
from itertools import count
from typing import Any

from raycrawl.config.job import Job
from raycrawl.schedule.hosts.host import Host
from raycrawl.schedule.queues.spill_store import HostPlace

# Hosts are handed out a little early, with a wait, so that the trip to the shard is not added to every delay.
LOOKAHEAD = 0.15

# Any host may have to wait in these. The other lanes are each for one address or one domain.
OUTAGE_LANE, PREPARING_LANE, OFF_TOPIC_LANE = _COMMON_LANES = "(outage)", "(preparing)", "(off topic)"
SUSPECTS_LANE = "(suspects)"

_URGENT_SHARE, _RERANK_AT = 0.5, 1.25
_SAMPLE = 200

_Entry = tuple[Any, int, Host]
_Heap = list[_Entry]


class Frontier:
    def __init__(self, job: Job) -> None:
        self.politeness = job.politeness
        self._by_size, self._by_depth = job.order == "larger-sites", job.limits.max_depth is not None
        self._urgent_from = math.inf  # a host that needs this many seconds more goes first
        self._tickets = count(1)
        self._resting: _Heap = []
        self._ready: _Heap = []
        self._ready_hosts: set[Host] = set()
        self._parked: dict[str, _Heap] = {}
        self._in_lane: Counter[str] = Counter()
        self._tidy_at = 1024

    def place(self, host: Host, *, is_changed: bool = True) -> None:
        """Put a host where it belongs. One that is back from the shelf unchanged keeps its place among equals."""
        self._ready_hosts.discard(host)
        if is_changed:
            host.ticket = next(self._tickets)
        due = None if host.leased else host.due(self.politeness)
        if due is not None:
            heapq.heappush(self._resting, (due, host.ticket, host))
            self._tidy_at -= 1
            if self._tidy_at <= 0:  # they may outnumber the others
                self.drop_void_entries()

    def ready(self, now: float) -> int:
        """How many hosts could be leased now."""
        while self._resting and self._resting[0][0] <= now + LOOKAHEAD:
            _, ticket, host = heapq.heappop(self._resting)
            if ticket == host.ticket:
                self._make_ready(self._ranked(host, now))
        return len(self._ready_hosts)

    def pop(self) -> Host | None:
        while self._ready:
            _, ticket, host = heapq.heappop(self._ready)
            if ticket == host.ticket:
                self._ready_hosts.discard(host)
                return host
        return None

    def remove(self, host: Host) -> None:
        self._ready_hosts.discard(host)
        host.ticket = 0

    def last_in_line(self, about: int, now: float) -> list[tuple[Host, HostPlace]]:
        """Of the hosts that wait only for their turn. A sample finds the cut, to spare sorting them all."""
        self.ready(now)
        line = [entry for heap in self._lines() for entry in heap if entry[1] == entry[2].ticket]
        sample = sorted(entry[:2] for entry in line[:: len(line) // _SAMPLE + 1])
        cut = sample[len(sample) * (len(line) - about) // len(line)] if about < len(line) else ()
        last = (entry for entry in line if entry[:2] >= cut)
        return [(host, ((*key[1], 0, 0)[:3], ticket, host.name)) for key, ticket, host in last]

    def would_lead(self, place: HostPlace) -> bool:
        """Whether a dormant host comes before all that wait for their turn."""
        for heap in self._lines():
            while heap and heap[0][1] != heap[0][2].ticket:
                heapq.heappop(heap)
            if heap:
                (can_wait, rank, steps), ticket, _ = heap[0]
                if (can_wait, (*rank, 0, 0)[:3], steps, ticket) < (True, place[0], 2, place[1]):
                    return False
        return True

    def _lines(self) -> list[_Heap]:
        return [self._ready, *(self._parked[lane] for lane in _COMMON_LANES if lane in self._parked)]

    def expect_end(self, seconds: float, now: float) -> None:
        """Hosts that need much of the time that the crawl has left go first, or they would be its tail."""
        urgent_from = _URGENT_SHARE * seconds
        if not self._urgent_from / _RERANK_AT <= urgent_from <= self._urgent_from * _RERANK_AT:
            self._urgent_from = urgent_from
            self._ready = [self._ranked(host, now) for host in self._ready_hosts]
            heapq.heapify(self._ready)

    def next_due(self) -> float:
        if self._ready_hosts:
            return -math.inf
        while self._resting and self._resting[0][1] != self._resting[0][2].ticket:
            heapq.heappop(self._resting)
        return self._resting[0][0] - LOOKAHEAD if self._resting else math.inf

    def enter(self, lane: str, room: float, host: Host, now: float) -> bool:
        """Take a place in a lane for a host just popped. If the lane is full, the host is parked there."""
        if self._in_lane[lane] < room:
            self._in_lane[lane] += 1
            return True
        heapq.heappush(self._parked.setdefault(lane, []), self._ranked(host, now))
        return False

    def leave(self, lane: str) -> None:
        self._in_lane[lane] -= 1
        if not self._in_lane[lane]:
            del self._in_lane[lane]
        # A woken host may turn out to need no place, so an empty lane wakes them all: nothing else would.
        self.unpark(lane, 2 if lane in self._in_lane else math.inf)

    def unpark(self, lane: str, most: float = math.inf) -> None:
        parked = self._parked.get(lane, [])
        while parked and most > 0:
            entry = heapq.heappop(parked)
            if entry[1] == entry[2].ticket:
                self._make_ready(entry)
                most -= 1
        if not parked:
            self._parked.pop(lane, None)

    def _make_ready(self, entry: _Entry) -> None:
        heapq.heappush(self._ready, entry)
        self._ready_hosts.add(entry[2])

    def drop_void_entries(self) -> None:
        heaps = [self._resting, self._ready, *self._parked.values()]
        for heap in heaps:
            heap[:] = [entry for entry in heap if entry[1] == entry[2].ticket]
            heapq.heapify(heap)
        self._tidy_at = 1024 + sum(map(len, heaps))

    def _ranked(self, host: Host, now: float) -> _Entry:
        origin = host.best_origin(now + LOOKAHEAD)
        rank = origin.rank()
        if self._by_size and not origin.errands:
            rank = (rank[0] * self._by_depth, -host.work)
        is_urgent = origin.errands or (host.work - 1) * host.pace(self.politeness) >= self._urgent_from
        # Among equals, finish what was begun, or a million seeds would all be looked up before any page.
        return (not is_urgent, rank, origin.steps_to_a_page(now)), host.ticket, host
