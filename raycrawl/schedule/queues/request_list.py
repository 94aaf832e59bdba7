"""Requests that wait in their order of arrival, such as link checks and the URLs that trap control holds back."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from raycrawl.records.requests import Request
from raycrawl.schedule.queues.spill_store import SpillStore

_BATCH = 1000


class RequestList:
    """A list of requests with distinct keys. The oldest may be on disk, which changes no result of any method."""

    __slots__ = ("_name", "_recent", "spill_store", "spilled")

    def __init__(self, name: str, spill_store: SpillStore) -> None:
        """`name` must be unique in the shard."""
        self._name, self.spill_store = name, spill_store
        self._recent: dict[str, Request] = {}
        self.spilled = 0

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        """The spill store cannot be pickled, so whoever unpickles a list gives it the store again."""
        return None, {"_name": self._name, "_recent": self._recent, "spilled": self.spilled}

    def __len__(self) -> int:
        return self.spilled + len(self._recent)

    @property
    def in_memory(self) -> int:
        return len(self._recent)

    def append(self, request: Request) -> None:
        self._recent[request.key] = request

    def spill(self) -> None:
        if self._recent:
            self.spill_store.append_to_list(self._name, list(self._recent.values()))
            self.spilled, self._recent = len(self), {}

    def remove(self, key: str) -> bool:
        """Remove the request with this key, and return whether there was one."""
        if self._recent.pop(key, None):
            return True
        if self.spilled and self.spill_store.take_key_from_list(self._name, key):
            self.spilled -= 1
            return True
        return False

    def take(self, most: int) -> list[Request]:
        """Remove and return the oldest requests."""
        taken = self.spill_store.take_from_list(self._name, 0, most) if self.spilled else []
        self.spilled -= len(taken)
        return taken + [self._recent.pop(key) for key in list(islice(self._recent, most - len(taken)))]

    def take_all(self) -> Iterator[list[Request]]:
        """Empty the list in batches, so that a long one is never in memory whole."""
        while batch := self.take(_BATCH):
            yield batch

    def take_sample(self, most: int, random: Random) -> list[Request]:
        """Remove and return requests that are chosen at random."""
        positions, keys = random.sample(range(len(self)), min(most, len(self))), list(self._recent)
        first_recent, taken = self.spilled, {}
        # Going from the end keeps the other positions valid.
        for position in sorted(positions, reverse=True):
            if position >= first_recent:
                taken[position] = self._recent.pop(keys[position - first_recent])
            else:
                (taken[position],) = self.spill_store.take_from_list(self._name, position, 1)
                self.spilled -= 1
        return [taken[position] for position in positions]
