"""What the tasks owe a shard: the leases that they hold, and the URLs that they have reported but not yet written."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from raycrawl.records.leases import Lease
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.host import Origin


class ActiveLease(NamedTuple):
    task: int
    origin: Origin
    lease: Lease
    expires: float  # when its last request must have ended
    reserved: float  # bytes

    @property
    def pages(self) -> int:
        return sum(request.kind == "page" for request in self.lease.requests)


class Unwritten(NamedTuple):
    file_number: int
    host: str
    requests: list[Request]
    pages: int


class ActiveLeases:
    def __init__(self) -> None:
        self._by_id: dict[int, ActiveLease] = {}
        self.unwritten: defaultdict[int, list[Unwritten]] = defaultdict(list)  # by task
        self.by_task: Counter[int] = Counter()
        self.pages = 0

    def __len__(self) -> int:
        return len(self._by_id)

    def __iter__(self) -> Iterator[ActiveLease]:
        """They may be closed meanwhile."""
        return iter(list(self._by_id.values()))

    def get(self, lease_id: int) -> ActiveLease | None:
        return self._by_id.get(lease_id)

    def open(self, active: ActiveLease) -> None:
        self._by_id[active.lease.id] = active
        active.origin.host.leased = True
        self.by_task[active.task] += 1
        self.pages += active.pages

    def close(self, active: ActiveLease) -> None:
        del self._by_id[active.lease.id]
        active.origin.host.leased = False
        self.pages -= active.pages
        self.by_task[active.task] -= 1
        if not self.by_task[active.task]:
            del self.by_task[active.task]

    def confirm_written(self, task: int, file_number: float) -> None:
        """The task's files up to this number are in the output."""
        if left := [batch for batch in self.unwritten.pop(task, ()) if batch.file_number > file_number]:
            self.unwritten[task] = left
