"""The set of URL fingerprints seen so far.

A roaring bitmap of each fingerprint's top 32 bits says "certainly new" from memory. Its "maybe" is settled by all
64 bits: the latest are in a small set, and the rest in sorted runs, mapped from files that vanish with the process.
"""

import tempfile
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

Run = NDArray[np.uint64]

_MERGE_SLICE = 2**21


class SeenSet:
    def __init__(self, recent_limit: int = 200_000) -> None:
        self._recent_limit = recent_limit
        self._bitmap = BitMap()
        self._recent: set[int] = set()
        self._runs: list[Run] = []

    def __len__(self) -> int:
        return len(self._recent) + sum(map(len, self._runs))

    def check(self, add: Sequence[int], probe: Sequence[int]) -> tuple[list[bool], list[bool]]:
        """Add the first fingerprints and say which were new. Then say which of the second are present."""
        is_new = []
        recent = self._recent
        for fingerprint, present in zip(add, self._contains(add), strict=True):
            new = not present and fingerprint not in recent  # it may be a repeat within the batch
            is_new.append(new)
            if new:
                recent.add(fingerprint)
                self._bitmap.add(fingerprint >> 32)
        if len(recent) >= self._recent_limit:
            self._write_recent()
        return is_new, self._contains(probe)

    def _contains(self, fingerprints: Sequence[int]) -> list[bool]:
        present = [fingerprint in self._recent for fingerprint in fingerprints]
        if not self._runs:
            return present
        bitmap = self._bitmap
        maybe = [i for i, fingerprint in enumerate(fingerprints) if not present[i] and fingerprint >> 32 in bitmap]
        maybe.sort(key=fingerprints.__getitem__)  # so that each run is read front to back
        wanted = np.array([fingerprints[i] for i in maybe], np.uint64)
        found = np.zeros(len(wanted), bool)
        for run in self._runs:
            found |= run[np.minimum(run.searchsorted(wanted), len(run) - 1)] == wanted
        for place in np.flatnonzero(found).tolist():
            present[maybe[place]] = True
        return present

    def _write_recent(self) -> None:
        runs = [np.sort(np.fromiter(self._recent, np.uint64, len(self._recent)))]
        kept = list(self._runs)
        # Each run is at least twice the size of the next, so there are few.
        while kept and len(kept[-1]) < 2 * sum(map(len, runs)):
            runs.append(kept.pop())
        self._runs = [*kept, _mapped(_merged(runs))]
        self._recent = set()


def _merged(runs: list[Run]) -> Iterator[Run]:
    """Fingerprints are uniform, so equal ranges of values make slices of about equal size."""
    slices = sum(map(len, runs)) // _MERGE_SLICE + 1
    bounds = np.array([2**64 * i // slices for i in range(1, slices)], np.uint64)
    for parts in zip(*(np.split(run, run.searchsorted(bounds)) for run in runs), strict=True):
        yield np.sort(np.concatenate(parts))


def _mapped(slices: Iterable[Run]) -> Run:
    with tempfile.TemporaryFile(prefix="raycrawl-seen-") as file:
        for part in slices:
            file.write(part.data)
        file.flush()
        return np.asarray(np.memmap(file, np.uint64, "r"))
