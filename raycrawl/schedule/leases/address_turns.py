"""Who may start requests to an address, and how many may be in flight to it.

Many hosts, on many shards, can share an address. One shard owns the address, and gives one task at a time a turn.
In its turn the task spaces its own requests by the moment at which each was really sent. It then hands the turn back,
with the time that is left until the next request may start. net/address_gates.py is the task's side.

Most addresses have one host, which only one task can hold. So a turn that no other task is waiting for is long enough
for a whole lease. If another task then asks, the turn is recalled, and its holder cuts it down to the usual length.

Requests outlast turns. So a task also says how many it has in flight, when it hands a turn back and as they end, and
each turn carries the room that the other tasks leave. Only the holder starts requests, so the others' counts can only
fall during a turn, and the total stays within MAX_IN_FLIGHT_PER_ADDRESS.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from raycrawl.records.leases import AddressReport, AddressTurn

MAX_IN_FLIGHT_PER_ADDRESS = 32
TURN_SECONDS = 2.0
LONG_TURN_SECONDS = 6.0

_STILL_ASKING_SECONDS = 1.0  # A task that has not asked again for this long loses its place in the queue.
_MIN_ADDRESSES_TO_PRUNE = 1024


class _InFlight(NamedTuple):
    requests: int
    ended_by: float  # They have all timed out by this time, even if their task is never heard from again.


@dataclass(slots=True)
class _Address:
    holder: int | None = None
    # The next request may start at this time. While there is a holder, it is when the holder's last request must
    # have ended, so that a turn which is never handed back lapses.
    free_at: float = -math.inf
    asked_at: dict[int, float] = field(default_factory=dict)  # These tasks are waiting, in the order of their asking.
    in_flight: dict[int, _InFlight] = field(default_factory=dict)  # The keys are tasks.

    def requests_by_task(self, now: float) -> dict[int, int]:
        self.in_flight = {task: count for task, count in self.in_flight.items() if now < count.ended_by}
        return {task: count.requests for task, count in self.in_flight.items()}


class AddressTurns:
    """The turns of the addresses that one shard owns. Tasks get a turn in the order in which they first asked.

    `longest_request` is the most time that can pass from a request's start until it has ended and the address's delay
    is over. A task that has gone silent is assumed to use the address for that long.
    """

    def __init__(self, longest_request: float) -> None:
        self.longest_request = longest_request
        self._addresses: dict[str, _Address] = {}
        self._recalls: dict[int, set[str]] = {}  # The keys are the holders, who have yet to be told.
        self._prune_above = _MIN_ADDRESSES_TO_PRUNE

    def ask(self, task: int, address: str, now: float) -> AddressTurn | None:
        """Grant a turn, or return None. A task that gets None keeps its place in the queue by asking again."""
        state = self._addresses.setdefault(address, _Address())
        state.asked_at[task] = now
        if state.holder is not None and now < state.free_at:
            self._recalls.setdefault(state.holder, set()).add(address)
            return None
        state.asked_at = {other: at for other, at in state.asked_at.items() if now - at < _STILL_ASKING_SECONDS}
        if next(iter(state.asked_at)) != task:
            return None
        return self._grant(task, address, state, now)

    def offer(self, task: int, address: str, now: float) -> AddressTurn | None:
        """Grant a turn that the task will soon want, but only if nobody holds the address or is waiting for it."""
        state = self._addresses.setdefault(address, _Address())
        return self._grant(task, address, state, now) if state.holder is None and not state.asked_at else None

    def take_recalls(self, task: int) -> set[str]:
        """Return the addresses that this task holds, and that another task has asked for since the last call."""
        return self._recalls.pop(task, set())

    def take_back(self, task: int, reports: Iterable[AddressReport], now: float) -> None:
        """Take a task's counts of its requests in flight, and the turns that it hands back."""
        for report in reports:
            if (state := self._addresses.get(report.address)) is None:
                continue
            if report.in_flight:
                state.in_flight[task] = _InFlight(report.in_flight, now + self.longest_request)
            else:
                state.in_flight.pop(task, None)
            if report.wait is not None:
                self.hand_back(task, report.address, report.wait, now)

    def hand_back(self, task: int, address: str, wait: float, now: float) -> None:
        """End a task's turn, unless it has lapsed and gone to another task."""
        state = self._addresses.get(address)
        if state and state.holder == task:
            state.holder, state.free_at = None, now + wait

    def _grant(self, task: int, address: str, state: _Address, now: float) -> AddressTurn | None:
        requests = state.requests_by_task(now)
        room = MAX_IN_FLIGHT_PER_ADDRESS - sum(requests.values())
        if room <= 0:
            return None
        state.asked_at.pop(task, None)
        wait, is_contended = max(state.free_at - now, 0.0), bool(state.asked_at)
        duration = wait + (TURN_SECONDS if is_contended else LONG_TURN_SECONDS)
        state.holder, state.free_at = task, now + duration + self.longest_request
        self._prune(now)
        return AddressTurn(address, wait, duration, is_contended, room + requests.get(task, 0))

    def _prune(self, now: float) -> None:
        """Forget the addresses that nobody is using, whenever their number has doubled."""
        if len(self._addresses) > self._prune_above:
            self._addresses = {
                address: state
                for address, state in self._addresses.items()
                if state.free_at > now or state.requests_by_task(now)
            }
            self._prune_above = _MIN_ADDRESSES_TO_PRUNE + 2 * len(self._addresses)
