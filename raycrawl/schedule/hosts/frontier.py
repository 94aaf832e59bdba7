"""The frontier, which says which host goes next.

A host that has work and is not leased is in exactly one of three places:

- Resting. Its next request is not due yet. This heap is ordered by the due time.
- Ready. It could be leased now. This heap is ordered by the rank of its best request.
- Parked in a lane. It is due, but a limit other than its own delay keeps it waiting. A lane is a named counter with a
  heap of the hosts that wait for room in it. There is one for each address, one for each domain that has used up its
  budget, and the few that are named below.

Moving a host gives it a new ticket. The entry that it leaves in a heap has the old ticket, and is ignored.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from itertools import count

from raycrawl.config.job import Job
from raycrawl.schedule.hosts.host import FIRST, LAST, Host
from raycrawl.schedule.priority.waiting_url import Rank
from raycrawl.schedule.queues.spill_store import Clock, HostPlace, Wait, in_three_parts
from raycrawl.schedule.tables import Table, TableSpace

# Hosts are handed out a little early, with a wait, so that the trip to the shard is not added to every delay.
LOOKAHEAD = 0.15

OUTAGE_LANE = "(outage)"  # Our own network is down.
PREPARING_LANE = "(preparing)"  # Enough new hosts are being contacted for what is left of `limits.max_pages`.
OFF_TOPIC_LANE = "(off topic)"  # In a focused crawl, the host has nothing on the topic.
SUSPECTS_LANE = "(suspects)"  # The host has a URL that may kill its task, and the asking task already has one.
BROWSER_LANE = "(browser)"  # The host has pages to render, and the asking task leaves those to other nodes.
PAGE_LIMIT_LANE = "(page limit)"  # The shard may lease no more pages, and the host has no background request.

# Most hosts of a crawl may wait in these lanes, so the hosts in them can be spilled like those that are ready.
_COMMON_LANES = OUTAGE_LANE, PREPARING_LANE, OFF_TOPIC_LANE, BROWSER_LANE, PAGE_LIMIT_LANE
_BUDGET_LANE = "(budget) "  # The name of a domain follows.

_LONG_WAIT = 10.0  # A host that cannot be leased for this many seconds may spend them on disk.

_URGENT_SHARE, _RERANK_AT = 0.5, 1.25
_SAMPLE = 200
_STEPS_OF_A_NEW_HOST = 2

# Entries are plain tuples, because one is made whenever a link changes a host.
_Priority = tuple[bool, Rank, int]  # It holds whether the host can wait, its rank, and its steps to a page.
_RankedEntry = tuple[_Priority, int, Host]  # The number is the host's ticket.
_RestingEntry = tuple[float, int, Host]


def budget_lane(domain: str) -> str:
    return _BUDGET_LANE + domain


def _place_of(entry: _RankedEntry) -> HostPlace:
    (_, rank, _), ticket, host = entry
    return HostPlace(in_three_parts(rank), ticket, host.name)


def _is_current(entry: _RankedEntry | _RestingEntry) -> bool:
    _, ticket, host = entry
    return ticket == host.ticket


class Frontier:
    """The hosts in memory that have work, in the order in which they get leases."""

    def __init__(self, job: Job, space: TableSpace) -> None:
        self.politeness = job.politeness
        self._by_size, self._by_depth = job.order == "larger-sites", job.limits.max_depth is not None
        self._urgent_from = math.inf  # A host whose work will take at least this many seconds goes first.
        self._tickets = count(1)
        self._resting: list[_RestingEntry] = []
        self._ready: list[_RankedEntry] = []
        self._ready_hosts: set[Host] = set()
        self._parked: dict[str, list[_RankedEntry]] = {}
        self._in_lane: Counter[str] = Counter()
        self._pushes_until_cleanup = 1024
        self._last_returns = Table[float]("last returns", space)  # This is the latest `Host.returns_at`, by address.

    def place(self, host: Host, *, keeps_ticket: bool = False) -> None:
        """Put a host where it belongs. Among hosts of equal rank, the one with the oldest ticket goes first."""
        self._ready_hosts.discard(host)
        if not keeps_ticket:
            host.ticket = next(self._tickets)
        due = None if host.leased else host.due(self.politeness)
        if due is not None:
            heapq.heappush(self._resting, (due, host.ticket, host))
            self._pushes_until_cleanup -= 1
            if self._pushes_until_cleanup <= 0:  # Outdated entries may outnumber the current ones by now.
                self.drop_outdated_entries()

    def ready(self, now: float) -> int:
        """Move the hosts that have rested to the ready heap, and return how many are ready."""
        while self._resting:
            due, ticket, host = self._resting[0]
            if due > now + LOOKAHEAD:
                break
            heapq.heappop(self._resting)
            if ticket == host.ticket:
                self._make_ready(self._ranked(host, now))
        return len(self._ready_hosts)

    def pop(self) -> Host | None:
        """Take out the best ready host. The caller must park it with `enter`, or have the host table place it again."""
        while self._ready:
            _, ticket, host = heapq.heappop(self._ready)
            if ticket == host.ticket:
                self._ready_hosts.discard(host)
                return host
        return None

    def is_best_awaited(self) -> bool:
        """Whether the host that `pop` would give has an origin that `is_awaited`."""
        while self._ready and not _is_current(self._ready[0]):
            heapq.heappop(self._ready)
        if not self._ready:
            return False
        (_, rank, _), _, _ = self._ready[0]
        return rank is FIRST

    def remove(self, host: Host) -> None:
        self._ready_hosts.discard(host)
        host.ticket = 0

    def last_in_line(self, about: int, now: float) -> list[tuple[Host, HostPlace]]:
        """About so many of the hosts that wait only for their turn, from the end. A sample spares sorting them all."""
        self.ready(now)
        line = [entry for heap in self._lines() for entry in heap if _is_current(entry)]
        if about < len(line):
            sample = sorted((priority, ticket) for priority, ticket, _ in line[:: len(line) // _SAMPLE + 1])
            cut = sample[len(sample) * (len(line) - about) // len(line)]
            line = [(priority, ticket, host) for priority, ticket, host in line if (priority, ticket) >= cut]
        return [(host, _place_of((priority, ticket, host))) for priority, ticket, host in line]

    def longest_waits(self, most: int, now: float, cycle: int) -> list[tuple[Host, HostPlace, Wait]]:
        """Up to `most` of the hosts that cannot be leased soon. Those that wait for the next cycle come first."""
        waits, longest = [], sorted(self._long_waits(now, cycle), reverse=True)[:most]
        for wait, (priority, ticket, host), address in reversed(longest):
            if address:
                wait = Wait(Clock.TIME, self._time_of_return(host, address, wait.until, now))
            waits.append((host, _place_of((priority, ticket, host)), wait))
        return waits

    def domains_over_budget(self) -> list[str]:
        """The domains that have hosts in their budget lanes."""
        return [lane.removeprefix(_BUDGET_LANE) for lane in self._parked if lane.startswith(_BUDGET_LANE)]

    def would_lead(self, place: HostPlace) -> bool:
        """Whether a spilled host comes before all the hosts in memory that wait for their turn."""
        spilled = True, place.rank, _STEPS_OF_A_NEW_HOST, place.ticket
        for heap in self._lines():
            while heap and not _is_current(heap[0]):
                heapq.heappop(heap)
            if heap:
                (can_wait, rank, steps), ticket, _ = heap[0]
                if (can_wait, in_three_parts(rank), steps, ticket) < spilled:
                    return False
        return True

    def expect_end(self, seconds: float, now: float) -> None:
        """Say how long the crawl has left. Hosts that need much of that time go first, so that they do not delay it."""
        urgent_from = _URGENT_SHARE * seconds
        if not self._urgent_from / _RERANK_AT <= urgent_from <= self._urgent_from * _RERANK_AT:
            self._urgent_from = urgent_from
            self._ready = [self._ranked(host, now) for host in self._ready_hosts]
            heapq.heapify(self._ready)

    def next_due(self) -> float:
        """The time from which `pop` may have a host to give."""
        if self._ready_hosts:
            return -math.inf
        while self._resting and not _is_current(self._resting[0]):
            heapq.heappop(self._resting)
        if not self._resting:
            return math.inf
        due, _, _ = self._resting[0]
        return due - LOOKAHEAD

    def enter(self, lane: str, room: float, host: Host, now: float) -> bool:
        """Count a host that was just popped into a lane that has `room` places. If they are taken, park it there.

        Returns whether it got a place, which must later be given back with `leave`.
        """
        if self._in_lane[lane] < room:
            self._in_lane[lane] += 1
            return True
        self.park(lane, host, now)
        return False

    def park(self, lane: str, host: Host, now: float) -> None:
        """Make a host that was just popped wait until the lane is unparked, or until the host changes."""
        heapq.heappush(self._parked.setdefault(lane, []), self._ranked(host, now))

    def leave(self, lane: str) -> None:
        self._in_lane[lane] -= 1
        if not self._in_lane[lane]:
            del self._in_lane[lane]
        # An unparked host may turn out to need no place. So an empty lane unparks them all, as nothing else would.
        self.unpark(lane, 2 if lane in self._in_lane else math.inf)

    def unpark(self, lane: str, most: float = math.inf) -> None:
        """Make the best hosts that are parked in a lane ready again."""
        parked = self._parked.get(lane, [])
        while parked and most > 0:
            entry = heapq.heappop(parked)
            if _is_current(entry):
                self._make_ready(entry)
                most -= 1
        if not parked:
            self._parked.pop(lane, None)

    def drop_outdated_entries(self) -> None:
        self._resting = list(filter(_is_current, self._resting))
        heapq.heapify(self._resting)
        for heap in (ranked := [self._ready, *self._parked.values()]):
            heap[:] = filter(_is_current, heap)
            heapq.heapify(heap)
        self._parked = {lane: heap for lane, heap in self._parked.items() if heap}
        self._pushes_until_cleanup = 1024 + len(self._resting) + sum(map(len, ranked))

    def _long_waits(self, now: float, cycle: int) -> Iterator[tuple[Wait, _RankedEntry, str | None]]:
        """Each wait comes with its host's entry, and with the address that it is for, if any."""
        for due, ticket, host in self._resting:
            if due > now + _LONG_WAIT and ticket == host.ticket:
                yield Wait(Clock.TIME, due - LOOKAHEAD), self._ranked(host, due), None
        for lane, heap in self._parked.items():
            if lane.startswith(_BUDGET_LANE):
                yield from ((Wait(Clock.CYCLE, cycle + 1), entry, None) for entry in filter(_is_current, heap))
            elif lane not in (*_COMMON_LANES, SUSPECTS_LANE):
                # This is the lane of an address, where each host that is ahead takes at least the address delay.
                for ahead, entry in enumerate(sorted(filter(_is_current, heap))):
                    if (seconds := ahead * self.politeness.address_delay) > _LONG_WAIT:
                        yield Wait(Clock.TIME, now + seconds), entry, lane

    def _time_of_return(self, host: Host, address: str, earliest: float, now: float) -> float:
        """An address's hosts return from disk no faster than it can serve them, or each would be loaded many times.

        A host keeps its time if a link has it loaded before then.
        """
        if host.returns_at <= now:
            after_the_last = (self._last_returns.get(address) or -math.inf) + self.politeness.address_delay
            host.returns_at = self._last_returns[address] = max(earliest, after_the_last)
        return host.returns_at

    def _lines(self) -> list[list[_RankedEntry]]:
        return [self._ready, *(self._parked[lane] for lane in _COMMON_LANES if lane in self._parked)]

    def _make_ready(self, entry: _RankedEntry) -> None:
        _, _, host = entry
        heapq.heappush(self._ready, entry)
        self._ready_hosts.add(host)

    def _ranked(self, host: Host, now: float) -> _RankedEntry:
        origin = host.best_origin(now + LOOKAHEAD)
        rank = origin.rank()
        if self._by_size and rank not in (FIRST, LAST):
            depth = rank[0] if self._by_depth else 0
            rank = (depth, -host.work)
        is_urgent = rank is FIRST or (host.work - 1) * host.pace(self.politeness) >= self._urgent_from
        # Among equals, a host that was begun goes first. Otherwise a million seeds would all be looked up before any
        # page.
        return (not is_urgent, rank, origin.steps_to_a_page(now)), host.ticket, host
