"""New URLs in a recrawl that rations its requests. They wait here until discovery's share has room for them.

What does not fit is dropped: it is still waiting in the output, for a later round.
"""

from collections import deque
from typing import NamedTuple

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Order


class PendingCounts(NamedTuple):
    found: int = 0  # by a recrawl
    backlog: int = 0  # that the crawl itself left waiting


class PendingUrls:
    def __init__(self, order: Order, most: int) -> None:
        self._order, self._most = order, most
        self._found: deque[Request] = deque()
        self._backlog: list[Request] = []  # the best last

    @property
    def pending(self) -> PendingCounts:
        return PendingCounts(len(self._found), len(self._backlog))

    def hold(self, requests: list[Request], *, is_backlog: bool) -> None:
        if is_backlog:
            self._backlog = sorted(self._backlog[::-1] + requests, key=self._order)[: self._most][::-1]
        else:
            self._found += requests[: self._most - len(self._found)]

    def take(self, most: int) -> list[Request]:
        found = [self._found.popleft() for _ in range(min(most, len(self._found)))]
        return found + [self._backlog.pop() for _ in range(min(most - len(found), len(self._backlog)))]
