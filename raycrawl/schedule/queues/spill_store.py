"""What a shard asks of its local disk. store/local/sqlite_spill.py provides it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from raycrawl.schedule.priority.waiting_url import Place, Rank
from raycrawl.schedule.queues.runs import SortedRun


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


class SpillStore(Protocol):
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

    def put_host(self, place: HostPlace, state: bytes) -> None: ...

    def best_hosts(self, most: int) -> list[HostPlace]:
        """The places of the best hosts that have work, in order. The hosts themselves stay on disk."""

    def take_hosts(self, names: Sequence[str]) -> list[bytes]: ...
