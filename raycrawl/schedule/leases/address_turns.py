"""Who may start requests to an address.

Many hosts, on many shards, can share an address. Its owner gives one task at a time a turn, in which that task
spaces its own requests by the moment at which each was really sent. The task then hands the turn back, with the
time that is left until the next request may start.
"""

import math
from dataclasses import dataclass, field

from raycrawl.records.leases import AddressTurn

TURN_SECONDS = 2.0
_STILL_ASKING = 1.0


@dataclass(slots=True)
class _Address:
    holder: int | None = None
    free_at: float = -math.inf  # while it is held: when the holder can no longer be using it
    asked: dict[int, float] = field(default_factory=dict)  # tasks in line, and when each last asked


class AddressTurns:
    def __init__(self, longest_request: float) -> None:
        self.longest_request = longest_request
        self._addresses: dict[str, _Address] = {}
        self._tidy_at = 1024

    def ask(self, task: int, address: str, now: float) -> AddressTurn | None:
        state = self._addresses.setdefault(address, _Address())
        state.asked[task] = now
        if state.holder is not None and now < state.free_at:
            return None
        state.asked = {other: at for other, at in state.asked.items() if now - at < _STILL_ASKING}
        if next(iter(state.asked)) != task:
            return None
        del state.asked[task]
        wait = max(state.free_at - now, 0.0)
        state.holder, state.free_at = task, now + wait + TURN_SECONDS + self.longest_request
        self._tidy(now)
        return AddressTurn(address, wait, wait + TURN_SECONDS, contended=bool(state.asked))

    def take_back(self, task: int, returned: list[tuple[str, float]], now: float) -> None:
        for address, wait in returned:
            self.hand_back(task, address, wait, now)

    def hand_back(self, task: int, address: str, wait: float, now: float) -> None:
        state = self._addresses.get(address)
        if state and state.holder == task:
            state.holder, state.free_at = None, now + wait

    def _tidy(self, now: float) -> None:
        if len(self._addresses) > self._tidy_at:
            self._addresses = {address: state for address, state in self._addresses.items() if state.free_at > now}
            self._tidy_at = 1024 + 2 * len(self._addresses)
