"""A task's side of address politeness: it starts requests only in its turn, and spaces them as they are sent.

The gap runs from the moment a request has left, not from when it was started, so a slow handshake or a busy
process can only widen it. One request at a time is therefore between "started" and "sent" for each address.
"""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from raycrawl.records.leases import AddressTurn


def with_margin(address_delay: float) -> float:
    """Two requests can take unequal times to arrive."""
    return 1.1 * address_delay + 0.005


class AddressGate:
    def __init__(self, gap: float, notify: Callable[[], None]) -> None:
        self._gap = gap
        self._notify = notify
        self._line = asyncio.Lock()
        self._granted = asyncio.Event()
        self._turn: AddressTurn | None = None
        self._turn_ends = self._free_at = -math.inf
        self._in_line = 0
        self._is_sending = False
        self.visits = 0

    async def enter(self) -> None:
        """Wait until a request may start. The caller then owes one call of `sent`."""
        self._in_line += 1
        try:
            await self._line.acquire()
            try:
                await self._wait_for_turn()
            except BaseException:
                self._line.release()
                raise
            self._is_sending = True
        finally:
            self._in_line -= 1

    def sent(self) -> None:
        self._is_sending = False
        self._free_at = monotonic() + self._gap
        self._line.release()
        if self._turn and self._turn.contended and not self._in_line:
            self._notify()

    def grant(self, turn: AddressTurn, asked_at: float) -> None:
        self._turn, self._turn_ends = turn, asked_at + turn.duration
        self._free_at = max(self._free_at, monotonic() + turn.wait)
        self._granted.set()

    def hand_back(self) -> float | None:
        """If the turn is over or of no more use, give it up, and return the wait that the next holder must keep."""
        now = monotonic()
        if self._turn is None or self._is_sending:
            return None
        is_spent = max(now, self._free_at) >= self._turn_ends
        if not (is_spent or not self.visits or (self._turn.contended and not self._in_line)):
            return None
        self._turn = None
        return max(self._free_at - now, 0.0)

    @property
    def wants_turn(self) -> bool:
        return self._turn is None and self._in_line > 0

    @property
    def is_unused(self) -> bool:
        return self._turn is None and not self.visits

    async def _wait_for_turn(self) -> None:
        while True:
            now = monotonic()
            if self._turn is None or max(now, self._free_at) >= self._turn_ends:
                self._granted.clear()
                self._notify()
                await self._granted.wait()
            elif now < self._free_at:
                await asyncio.sleep(self._free_at - now)
            else:
                return


class AddressGates:
    """The gates of the addresses that one shard owns."""

    def __init__(self, address_delay: float, notify: Callable[[], None]) -> None:
        self._gap = with_margin(address_delay)
        self._notify = notify
        self._gates: dict[str, AddressGate] = {}

    def __bool__(self) -> bool:
        return bool(self._gates)

    @contextmanager
    def using(self, address: str) -> Iterator[AddressGate]:
        gate = self._gate(address)
        gate.visits += 1
        try:
            yield gate
        finally:
            gate.visits -= 1
            if not gate.visits:
                self._notify()

    def business(self) -> tuple[list[tuple[str, float]], list[str]]:
        """The turns to hand back, and the addresses to ask a turn for."""
        returned = [(address, wait) for address, gate in self._gates.items() if (wait := gate.hand_back()) is not None]
        self._gates = {address: gate for address, gate in self._gates.items() if not gate.is_unused}
        return returned, [address for address, gate in self._gates.items() if gate.wants_turn]

    def grant(self, turn: AddressTurn, asked_at: float) -> None:
        self._gate(turn.address).grant(turn, asked_at)

    def _gate(self, address: str) -> AddressGate:
        if address not in self._gates:
            self._gates[address] = AddressGate(self._gap, self._notify)
        return self._gates[address]
