"""The new URLs of a recrawl that limits its requests. They wait here until the recrawl budget has room for them."""

from collections import deque
from typing import NamedTuple

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Order


class PendingCounts(NamedTuple):
    """How many URLs of each sort are pending."""

    found: int = 0  # A recrawl has found these.
    backlog: int = 0  # The original crawl left these waiting.


class PendingUrls:
    """One shard's pending URLs. Found URLs leave first, in order of arrival, and then the backlog in crawl order.

    It holds at most `most` URLs of each sort. Any others are dropped from memory, but they are not lost: the output
    still shows them as waiting, so a later round gets them.
    """

    def __init__(self, order: Order, most: int) -> None:
        self._order, self._most = order, most
        self._found: deque[Request] = deque()
        self._backlog: list[Request] = []  # The best URL is last, so that taking it is cheap.

    @property
    def pending(self) -> PendingCounts:
        return PendingCounts(len(self._found), len(self._backlog))

    def hold(self, requests: list[Request], *, is_backlog: bool) -> None:
        if is_backlog:
            self._backlog = sorted(self._backlog[::-1] + requests, key=self._order)[: self._most][::-1]
        else:
            self._found += requests[: self._most - len(self._found)]

    def take(self, most: int) -> list[Request]:
        """Remove and return up to `most` URLs."""
        found = [self._found.popleft() for _ in range(min(most, len(self._found)))]
        return found + [self._backlog.pop() for _ in range(min(most - len(found), len(self._backlog)))]
