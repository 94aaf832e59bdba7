"""What the tasks owe a shard. A URL is in a task's hands from its lease until its row is in a file of the output.

On the way it passes through up to three stages, and if the task is lost, every URL in any of them is queued again:

1. On a lease. The host belongs to the task until the lease is reported.
2. In processing. The host is free again, and a browser, selectors or plug-ins have the page. This has no time limit.
3. Unwritten. The row is in a file that the task has not finished yet.

A form that is queued again in this way is not sent again: see schedule/failures/sent_forms.py.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from raycrawl.records.kinds import Queue
from raycrawl.records.leases import Lease
from raycrawl.records.requests import Request
from raycrawl.schedule.failures.sent_forms import SentForms
from raycrawl.schedule.hosts.host import Origin
from raycrawl.schedule.tables import TableSpace


class ActiveLease(NamedTuple):
    """A lease that a task holds and has not reported yet. Until it does, no other task may contact the host."""

    task: int
    origin: Origin
    lease: Lease
    expires: float  # Its last request must have ended by this time.
    reserved: float  # This many bytes of the byte quota are reserved for it.

    @property
    def pages(self) -> int:
        """Pages never share a lease with other kinds."""
        requests = self.lease.requests
        return len(requests) if requests and requests[0].rules.is_page else 0

    @property
    def is_background(self) -> bool:
        requests = self.lease.requests
        return bool(requests) and requests[0].rules.queue is Queue.BACKGROUND


class InProcessing(NamedTuple):
    task: int
    origin: str
    request: Request
    pages: int  # The response added this to its host's count of pages.


class Unwritten(NamedTuple):
    file_number: int
    host: str
    requests: list[Request]
    pages: int  # The responses added this to their host's count of pages.


class ActiveLeases:
    """The three stages for one shard. Iterating and `len` cover the first, the leases that are out."""

    def __init__(self, space: TableSpace) -> None:
        self._by_id: dict[int, ActiveLease] = {}
        self.in_processing: dict[
            tuple[int, int], InProcessing
        ] = {}  # The key is the lease's id and the position in it.
        self.unwritten: defaultdict[int, list[Unwritten]] = defaultdict(list)  # The key is the task.
        self.by_task: Counter[int] = Counter()
        self.pages = 0  # This many pages are on leases.
        self.sent_forms = SentForms(space)

    def __len__(self) -> int:
        return len(self._by_id)

    def __iter__(self) -> Iterator[ActiveLease]:
        """Leases may be closed during the iteration."""
        return iter(list(self._by_id.values()))

    def get(self, lease_id: int) -> ActiveLease | None:
        return self._by_id.get(lease_id)

    def open(self, active: ActiveLease) -> None:
        self._by_id[active.lease.id] = active
        self.by_task[active.task] += 1
        self.pages += active.pages
        self.sent_forms.lease(active.lease.requests)

    def close(self, active: ActiveLease) -> None:
        del self._by_id[active.lease.id]
        self.pages -= active.pages
        self.by_task[active.task] -= 1
        if not self.by_task[active.task]:
            del self.by_task[active.task]

    def confirm_written(self, task: int, file_number: float) -> None:
        """Forget the URLs in the task's files up to this number, because those files are in the output."""
        if left := [batch for batch in self.unwritten.pop(task, ()) if batch.file_number > file_number]:
            self.unwritten[task] = left

    def take_in_processing(self, task: int) -> list[InProcessing]:
        keys = [key for key, page in self.in_processing.items() if page.task == task]
        return [self.in_processing.pop(key) for key in keys]
