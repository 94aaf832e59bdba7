"""Requests that wait in their order of arrival, such as link checks and the URLs that trap control holds back."""

from collections.abc import Collection, Iterator
from itertools import islice
from random import Random

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.waiting_url import WaitingUrl
from raycrawl.schedule.queues.runs import runs_of
from raycrawl.schedule.queues.spill_store import SpillStore, StoredRun
from raycrawl.web.urls import fingerprint

_BATCH = 1000


class RequestList:
    """A list of requests with distinct keys. The oldest may be on disk, which changes no result of any method."""

    __slots__ = ("_arrivals", "_name", "_recent", "spill_store", "spilled")

    def __init__(self, name: str, spill_store: SpillStore) -> None:
        """`name` must be unique in the shard."""
        self._name, self.spill_store = name, spill_store
        self._recent: dict[str, Request] = {}
        self.spilled = self._arrivals = 0

    def __getstate__(self) -> tuple[str, int, int]:
        """A list is pickled once it is wholly spilled. Whoever unpickles it gives it the spill store again."""
        assert not self._recent
        return self._name, self.spilled, self._arrivals

    def __setstate__(self, state: tuple[str, int, int]) -> None:
        self._name, self.spilled, self._arrivals = state
        self._recent = {}

    def __len__(self) -> int:
        return self.spilled + len(self._recent)

    @property
    def in_memory(self) -> int:
        return len(self._recent)

    def append(self, request: Request) -> None:
        self._recent[request.key] = request

    def spill(self) -> None:
        if self._recent:
            numbered = enumerate(self._recent.items(), self._arrivals)
            self._put([WaitingUrl.of(request, fingerprint(key), arrival) for arrival, (key, request) in numbered])
            self._arrivals += len(self._recent)
            self._recent = {}

    def remove(self, keys: Collection[str]) -> set[str]:
        """Remove the requests that have these keys, and return their keys.

        Each call reads all the fingerprints that are on disk, so the caller should give many keys at once.
        """
        removed = {key for key in keys if self._recent.pop(key, None)}
        if wanted := {fingerprint(key): key for key in keys if key not in removed}:
            for stored in [run for run in self._runs() if not wanted.keys().isdisjoint(run.fingerprints)]:
                loaded = self._load(stored)
                removed.update(wanted[each.fingerprint] for each in loaded if each.fingerprint in wanted)
                self._put([each for each in loaded if each.fingerprint not in wanted])
        return removed

    def take(self, most: int) -> list[Request]:
        """Remove and return the oldest requests."""
        taken: list[Request] = []
        while self.spilled and len(taken) < most:
            taken += self._take_from(next(self._runs()), 0, most - len(taken))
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
                (taken[position],) = self._take_from(*self._find(position), 1)
        return [taken[position] for position in positions]

    def _runs(self) -> Iterator[StoredRun]:
        return self.spill_store.runs(self._name) if self.spilled else iter(())

    def _find(self, position: int) -> tuple[StoredRun, int]:
        """The run that has the spilled request at this position, and the request's position in that run."""
        for run in self._runs():
            if position < len(run.fingerprints):
                return run, position
            position -= len(run.fingerprints)
        raise IndexError(position)

    def _take_from(self, stored: StoredRun, start: int, most: int) -> list[Request]:
        """Remove and return some requests of a run, and write the others back."""
        loaded = self._load(stored)
        self._put(loaded[:start] + loaded[start + most :])
        return [waiting.request() for waiting in loaded[start : start + most]]

    def _load(self, stored: StoredRun) -> list[WaitingUrl]:
        (run,) = self.spill_store.take_runs([stored.id])
        self.spilled -= run.length
        return list(run.waiting_urls())

    def _put(self, urls: list[WaitingUrl]) -> None:
        self.spill_store.put_runs(self._name, runs_of(urls))
        self.spilled += len(urls)
