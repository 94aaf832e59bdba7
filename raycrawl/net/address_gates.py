"""A task's side of address politeness: it starts requests only in its turn, and spaces them as they are sent.

The gap runs from the moment a request has left, not from when it was started, so a slow handshake or a busy
process can only widen it. One request at a time is therefore between "started" and "sent" for each address.
schedule/leases/address_turns.py is the side of the shard that grants the turns.
"""

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic

from raycrawl.records.leases import AddressReport, AddressTurn
from raycrawl.schedule.leases.address_turns import TURN_SECONDS


def with_margin(address_delay: float) -> float:
    """The gap to keep between two requests. It exceeds the delay because they can take unequal times to arrive."""
    return 1.1 * address_delay + 0.005


class AddressGate:
    """What the visits of one task pass through to reach one address.

    For each request a visit awaits `enter`, calls `sent` when the request has left or has failed to, and calls `leave`
    when the response has ended. `notify` is called when there may be something to tell the address's owner.
    """

    def __init__(self, address: str, gap: float, notify: Callable[[], None]) -> None:
        self._address, self._gap, self._notify = address, gap, notify
        self._sender_lock = asyncio.Lock()  # It is held from the head of the queue until `sent`.
        self._changed = asyncio.Event()
        self._turn: AddressTurn | None = None
        self._turn_ends = self._free_at = -math.inf
        self._waiting = 0
        self._is_sending = False
        self._in_flight = self._reported_in_flight = 0
        self.visits = 0

    @property
    def is_open(self) -> bool:
        """Whether `enter` would return without waiting."""
        now = monotonic()
        return not (self._waiting or self._is_sending) and now >= self._free_at and self._allows_request(now)

    async def enter(self) -> None:
        """Wait until a request may start. If this is cancelled, the caller owes no further call."""
        self._waiting += 1
        try:
            await self._sender_lock.acquire()
            try:
                await self._wait_for_turn()
            except BaseException:
                self._sender_lock.release()
                raise
            self._is_sending = True
            self._in_flight += 1
        finally:
            self._waiting -= 1

    def sent(self) -> None:
        self._is_sending = False
        self._free_at = monotonic() + self._gap
        self._sender_lock.release()
        if self._turn and self._turn.contended and not self._waiting:
            self._notify()

    def leave(self) -> None:
        self._in_flight -= 1
        if self._turn:
            self._changed.set()
        else:
            self._notify()

    def grant(self, turn: AddressTurn, asked_at: float) -> None:
        self._turn = turn
        self._turn_ends = asked_at + turn.duration
        self._free_at = max(self._free_at, monotonic() + turn.wait)
        self._changed.set()

    def recall(self) -> None:
        """Another task is waiting. So the turn ends soon, and is handed back at once if it is not in use.

        The turn still allows its next request. Otherwise, with a long address delay, tasks would pass it around unused.
        """
        if self._turn:
            self._turn = self._turn._replace(contended=True)
            self._turn_ends = min(self._turn_ends, max(monotonic(), self._free_at) + TURN_SECONDS)

    def take_report(self) -> AddressReport | None:
        """Hand back a turn that is of no more use, or report that requests have ended since it was handed back."""
        now = monotonic()
        if self._turn is None:
            if self._in_flight == self._reported_in_flight:
                return None
            wait = None
        else:
            is_idle = not self.visits or (self._turn.contended and not self._waiting)
            if self._is_sending or (self._allows_request(now) and not is_idle):
                return None
            self._turn = None
            wait = max(self._free_at - now, 0.0)
        self._reported_in_flight = self._in_flight
        return AddressReport(self._address, self._in_flight, wait)

    @property
    def wants_turn(self) -> bool:
        return self._turn is None and self._waiting > 0

    @property
    def is_unused(self) -> bool:
        return self._turn is None and not self.visits and not self._reported_in_flight

    def _allows_request(self, now: float) -> bool:
        """Whether the present turn has the time and the room for one more request."""
        if self._turn is None or self._in_flight >= self._turn.max_in_flight:
            return False
        return max(now, self._free_at) < self._turn_ends

    async def _wait_for_turn(self) -> None:
        while True:
            now = monotonic()
            if not self._allows_request(now):
                self._changed.clear()
                self._notify()
                await self._changed.wait()
            elif now < self._free_at:
                await asyncio.sleep(self._free_at - now)
            else:
                return


class AddressGates:
    """A task's gates for the addresses that one shard owns. It is true while any gate is in use."""

    def __init__(self, address_delay: float, notify: Callable[[], None]) -> None:
        self._gap = with_margin(address_delay)
        self._notify = notify
        self._gates: dict[str, AddressGate] = {}

    def __bool__(self) -> bool:
        return bool(self._gates)

    @contextmanager
    def using(self, address: str) -> Iterator[AddressGate]:
        """Keep the address's gate for the length of a visit."""
        gate = self._gate(address)
        gate.visits += 1
        try:
            yield gate
        finally:
            gate.visits -= 1
            if not gate.visits:
                self._notify()

    def take_messages(self) -> tuple[list[AddressReport], list[str]]:
        """Return the reports for the shard, and the addresses for which a turn is wanted."""
        reports = [report for gate in self._gates.values() if (report := gate.take_report())]
        self._gates = {address: gate for address, gate in self._gates.items() if not gate.is_unused}
        return reports, [address for address, gate in self._gates.items() if gate.wants_turn]

    def take_answer(self, turns: Iterable[AddressTurn], recalled: Iterable[str], asked_at: float) -> None:
        """Take the shard's answer to a call that was made at `asked_at`. A recall is never of one of the new turns."""
        for address in recalled:
            if gate := self._gates.get(address):
                gate.recall()
        for turn in turns:
            self._gate(turn.address).grant(turn, asked_at)

    def _gate(self, address: str) -> AddressGate:
        if address not in self._gates:
            self._gates[address] = AddressGate(address, self._gap, self._notify)
        return self._gates[address]
