"""What a shard asks of its local disk."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Rank

Entry = tuple[Rank, int, Request]  # the number is the order of arrival
HostPlace = tuple[Rank | None, int, str]  # its rank in three parts, if it has work; its ticket; its name


class SpillStore(Protocol):
    """Whatever is taken is removed. The length is the number of entries."""

    def __len__(self) -> int: ...

    def put(self, origin: str, entries: Sequence[Entry]) -> None: ...

    def take_best(self, origin: str, most: int) -> list[Entry]: ...

    def take_urls(self, urls: Iterable[str]) -> list[Entry]: ...

    def put_bundle(self, origin: str, bundle: bytes, entries: int) -> None: ...

    def take_bundles(self, origin: str, entries: int) -> list[bytes]: ...

    def put_host(self, place: HostPlace, state: bytes) -> None: ...

    def best_host(self) -> HostPlace: ...

    def take_hosts(self, names: Iterable[str]) -> list[bytes]: ...
