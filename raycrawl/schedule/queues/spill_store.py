"""What a shard asks of its local disk. store/local/sqlite_spill.py provides it."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

from raycrawl.schedule.priority.waiting_url import Place, Rank
from raycrawl.schedule.queues.runs import SortedRun
from raycrawl.schedule.tables import EntryStore


def in_three_parts(rank: Rank) -> Rank:
    """The ranks of hosts on disk are compared as three columns."""
    return (*rank, 0, 0)[:3]


class StoredRun(NamedTuple):
    """What can be known of a run without loading it."""

    id: int
    place: Place  # This is the place that its first URL had when the run was written.
    fingerprints: Sequence[int]


class HostPlace(NamedTuple):
    """Where a spilled host stands among the hosts that wait for their turn."""

    rank: Rank | None  # The rank has three parts. A host without work has none.
    ticket: int
    name: str


class Clock(IntEnum):
    """What a spilled host may have to wait for before it joins the line."""

    TIME = 1
    CYCLE = 2  # This is the number of the domain budgets' cycle.


class Wait(NamedTuple):
    clock: Clock
    until: float


class SpillStore(EntryStore, Protocol):
    """Disk space for what does not fit in a shard's memory. Whatever is taken from it is also removed from it.

    Nothing here has to outlive the shard, since a shard is rebuilt from the output.
    """

    def __len__(self) -> int:
        """The number of URLs in all the runs."""

    def put_runs(self, name: str, runs: Iterable[tuple[Place, SortedRun]]) -> None: ...

    def runs(self, name: str) -> Iterator[StoredRun]:
        """The runs of that name, by their places. They are read as they are needed, so the first few are cheap."""

    def take_runs(self, ids: Iterable[int]) -> list[SortedRun]: ...

    def put_bundle(self, name: str, bundle: bytes) -> None:
        """Store opaque bytes."""

    def take_bundles(self, name: str) -> list[bytes]:
        """Take all the bundles of that name, the oldest first."""

    def put_host(self, place: HostPlace, wait: Wait | None, state: bytes, *, has_background_work: bool) -> None:
        """A host that has work is *in line*, unless it has a wait. It then joins the line through `end_waits`."""

    def best_hosts(self, most: int) -> list[HostPlace]:
        """The places of the best hosts in line, in order. The hosts themselves stay on disk."""

    def host_with_background_work(self) -> str | None:
        """The name of the first such host that was stored, among those that do not wait for a time."""

    def take_hosts(self, names: Sequence[str]) -> list[tuple[bytes, Clock | None]]:
        """Each host's state comes with the clock that it was still waiting for."""

    def end_waits(self, clock: Clock, reading: float, most: int) -> int:
        """Put up to `most` hosts in line whose waits have run out, the earliest and best first. Returns how many."""

    def earliest_wait(self, clock: Clock) -> float:
        """The reading at which the next wait runs out. It is infinite if there is none."""

    def cancel_waits(self, clock: Clock) -> None:
        """Make all the waits for this clock count as run out."""
