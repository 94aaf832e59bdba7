"""The set of URL fingerprints seen so far.

The latest are in a small set, and the rest in sorted runs, mapped from files that vanish with the process. A roaring
bitmap of their top 32 bits says "certainly not in a run" from memory. Its "maybe" is settled by all 64 bits.
"""

import tempfile
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from raycrawl.schedule.admission.seen import REFUSED, SeenLinks

_SortedArray = NDArray[np.uint64]  # This is a run, or a part of one.

_MERGE_SLICE = 2**21
_HALF = np.uint64(32)
_FEWEST_TO_SEARCH_IN_STEP = 500  # For fewer fingerprints, the calls to numpy cost more than they save.


class SeenSet:
    """The seen set that a dedup actor holds. `Seen`, in schedule/admission/seen.py, has the methods' contracts."""

    def __init__(self, recent_limit: int = 200_000) -> None:
        self._recent_limit = recent_limit
        self._bitmap = BitMap()
        self._recent: set[int] = set()
        self._runs: list[_SortedArray] = []

    def __len__(self) -> int:
        return len(self._recent) + sum(map(len, self._runs))

    def check(self, add: Sequence[int], probe: Sequence[int]) -> tuple[list[bool], list[bool]]:
        new, are_new = self._add(add), []
        for fingerprint in add:
            are_new.append(fingerprint in new)
            new.discard(fingerprint)  # Of several that are equal, only the first is new.
        absent = self._absent(probe)
        return are_new, [fingerprint not in absent for fingerprint in probe]

    def check_links(self, admitted: bytes, refused: bytes, undecided: bytes) -> SeenLinks:
        new = self._add(array("Q", admitted))
        readmitted = new.difference(_flipped(self._absent(_flipped(new))))
        newly_refused = self._absent(_flipped(self._add(_flipped(array("Q", refused)))))
        return SeenLinks(new, readmitted, newly_refused, self._absent(array("Q", undecided)))

    def _add(self, fingerprints: Sequence[int]) -> set[int]:
        """Add the fingerprints, and return those that were new."""
        new = self._absent(fingerprints)
        self._recent |= new
        if len(self._recent) >= self._recent_limit:
            self._write_recent()
        return new

    def _absent(self, fingerprints: Sequence[int]) -> set[int]:
        if not (self._runs and fingerprints):
            return set(fingerprints) - self._recent
        wanted = np.sort(np.array(fingerprints, np.uint64))  # The bitmap and each run are then read front to back.
        may_be_there = np.fromiter(map(self._bitmap.__contains__, (wanted >> _HALF).tolist()), bool, len(wanted))
        absent = wanted[~may_be_there]
        doubtful = wanted[may_be_there]
        for run in self._runs:
            doubtful = doubtful[~_holds(run, doubtful)]
        return {*absent.tolist(), *doubtful.tolist()} - self._recent

    def _write_recent(self) -> None:
        runs = [np.sort(np.fromiter(self._recent, np.uint64, len(self._recent)))]
        self._bitmap.update(array("I", (runs[0] >> _HALF).astype(np.uint32).tobytes()))
        kept = list(self._runs)
        # Each run is at least twice the size of the next, so there are few.
        while kept and len(kept[-1]) < 2 * sum(map(len, runs)):
            runs.append(kept.pop())
        self._runs = [*kept, _mapped(_merged(runs))]
        self._recent = set()


def _flipped(fingerprints: Collection[int]) -> list[int]:
    """Turn the fingerprints of URLs into the marks of their refusals, or the reverse."""
    return [fingerprint ^ REFUSED for fingerprint in fingerprints]


def _holds(run: _SortedArray, wanted: _SortedArray) -> NDArray[np.bool_]:
    """Whether the run has each wanted value. The binary searches go in step, so that their cache misses overlap."""
    if len(wanted) < _FEWEST_TO_SEARCH_IN_STEP:
        places = np.minimum(run.searchsorted(wanted), len(run) - 1)
    else:
        places = np.zeros(len(wanted), np.intp)
        span = len(run)
        while half := span // 2:
            places += (run[places + half] <= wanted) * half  # Each search moves on by `half`, or else by 0.
            span -= half
    return np.equal(run[places], wanted)


def _merged(runs: list[_SortedArray]) -> Iterator[_SortedArray]:
    """Fingerprints are uniform, so equal ranges of values make slices of about equal size."""
    slices = sum(map(len, runs)) // _MERGE_SLICE + 1
    bounds = np.array([2**64 * i // slices for i in range(1, slices)], np.uint64)
    for parts in zip(*(np.split(run, run.searchsorted(bounds)) for run in runs), strict=True):
        yield np.sort(np.concatenate(parts))


def _mapped(slices: Iterable[_SortedArray]) -> _SortedArray:
    with tempfile.TemporaryFile(prefix="raycrawl-seen-") as file:
        for part in slices:
            file.write(part.data)
        file.flush()
        return np.asarray(np.memmap(file, np.uint64, "r"))
