"""What a shard asks of its local disk. store/local/sqlite_spill.py provides it."""

from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple, Protocol

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Rank

# An entry of a queue is a rank, an arrival number that breaks ties, and the request. It is a plain tuple, because one
# is made for every link that changes a rank, and a named tuple takes several times as long to make.
Entry = tuple[Rank, int, Request]
REQUEST: Final = 2


def place_of(entry: Entry) -> tuple[Rank, int]:
    """The part of an entry that it is sorted by."""
    rank, arrival, _ = entry
    return rank, arrival


def in_three_parts(rank: Rank) -> Rank:
    """Ranks on disk are compared as three columns."""
    return (*rank, 0, 0)[:3]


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
        """The number of waiting requests on disk, apart from those that were spilled inside a host."""

    def put(self, origin: str, entries: Sequence[Entry]) -> None:
        """Store entries of an origin's queue, so that each can be taken back by its rank or by its URL."""

    def take_best(self, origin: str, most: int) -> list[Entry]: ...

    def take_urls(self, urls: Iterable[str]) -> list[Entry]: ...

    def put_bundle(self, name: str, bundle: bytes, entries: int) -> None:
        """Store opaque bytes that hold so many waiting requests."""

    def take_bundles(self, name: str, entries: int) -> list[bytes]:
        """Take all the bundles of that name, which together hold so many waiting requests."""

    def append_to_list(self, name: str, requests: Sequence[Request]) -> None: ...

    def take_from_list(self, name: str, start: int, most: int) -> list[Request]:
        """Take the requests of a list from a position on, in the order in which they were appended."""

    def take_key_from_list(self, name: str, key: str) -> Request | None: ...

    def put_host(self, place: HostPlace, state: bytes) -> None: ...

    def best_host(self) -> HostPlace:
        """The place of the best host that has work. There must be one. The host itself stays on disk."""

    def take_hosts(self, names: Iterable[str]) -> list[bytes]: ...
