"""Finding the URL that kills the tasks that fetch it.

A task holds many leases, so one death blames nobody. A URL that was on a lost lease is next leased alone. After a
second loss it is a suspect, and a task takes only one suspect at a time. After a third it is a culprit, and
fails without a request.
"""

from collections.abc import Iterable, Sequence

from raycrawl.records.leases import LOSSES_OF_A_CULPRIT, LOSSES_OF_A_SUSPECT
from raycrawl.records.requests import Request
from raycrawl.schedule.tables import Table, TableSpace
from raycrawl.web.http.payloads import is_form


class CrashSuspects:
    """Counts how often each URL was on a lease or in processing when its task died."""

    def __init__(self, space: TableSpace) -> None:
        self._losses = Table[dict[str, int]]("losses", space)  # The keys are the host, and then the URL.

    def lose(self, host: str, requests: Iterable[Request]) -> None:
        for request in requests:
            losses = self._losses.get(host) or {}
            losses[request.url] = losses.get(request.url, 0) + 1
            self._losses[host] = losses

    def clear(self, host: str, reported: Iterable[Request]) -> None:
        """Forget the losses of URLs that a task has survived. A culprit stays one, since it may be a robots.txt."""
        if (losses := self._losses.get(host)) is None:
            return
        for request in reported:
            if losses.get(request.url, 0) < LOSSES_OF_A_CULPRIT:
                losses.pop(request.url, None)
        if losses:
            self._losses[host] = losses
        else:
            self._losses.discard(host)

    def has_suspect(self, host: str) -> bool:
        return LOSSES_OF_A_SUSPECT in (self._losses.get(host) or {}).values()

    def first_lease(self, host: str, requests: Sequence[Request]) -> tuple[int, int]:
        """How many of the requests may go on one lease, and how often the first has been lost.

        A form is leased alone too, since every form on a lost lease has to be given up: see sent_forms.py.
        """
        losses_by_url = self._losses.get(host) or {}
        for index, request in enumerate(requests):
            if (losses := losses_by_url.get(request.url, 0)) or is_form(request.url):
                return (index, 0) if index else (1, losses)
        return len(requests), 0
