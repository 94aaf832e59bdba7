"""The set of URL fingerprints seen so far.

The latest are in a small set, and the rest in sorted runs, mapped from files that vanish with the process. A roaring
bitmap of their top 32 bits says "certainly not in a run" from memory. Its "maybe" is settled by all 64 bits.
"""

import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

Run = NDArray[np.uint64]

_MERGE_SLICE = 2**21
_HALF = np.uint64(32)
_FEW = 100  # for fewer, the calls to numpy cost more than searching in step saves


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
        is_new, recent = [], self._recent
        for fingerprint, is_old in zip(add, self._in_runs(add), strict=True):
            is_new.append(new := not is_old and fingerprint not in recent)
            if new:
                recent.add(fingerprint)
        if len(recent) >= self._recent_limit:
            self._write_recent()
        return is_new, [
            is_old or each in self._recent for each, is_old in zip(probe, self._in_runs(probe), strict=True)
        ]

    def _in_runs(self, fingerprints: Sequence[int]) -> list[bool]:
        if not (self._runs and fingerprints):
            return [False] * len(fingerprints)
        wanted, found = np.array(fingerprints, np.uint64), np.zeros(len(fingerprints), bool)
        places = wanted.argsort()  # so that the bitmap and each run are read front to back
        places = places[list(map(self._bitmap.__contains__, (wanted[places] >> _HALF).tolist()))]
        for run in self._runs:
            is_there = _holds(run, wanted[places])
            found[places[is_there]], places = True, places[~is_there]
        return list(found.tolist())

    def _write_recent(self) -> None:
        runs = [np.sort(np.fromiter(self._recent, np.uint64, len(self._recent)))]
        self._bitmap.update(array("I", (runs[0] >> _HALF).astype(np.uint32).tobytes()))
        kept = list(self._runs)
        # Each run is at least twice the size of the next, so there are few.
        while kept and len(kept[-1]) < 2 * sum(map(len, runs)):
            runs.append(kept.pop())
        self._runs = [*kept, _mapped(_merged(runs))]
        self._recent = set()


def _holds(run: Run, wanted: Run) -> NDArray[np.bool_]:
    """The binary searches go in step, so that their cache misses overlap."""
    if len(wanted) < _FEW:
        places = np.minimum(run.searchsorted(wanted), len(run) - 1)
    else:
        places, span = np.zeros(len(wanted), np.intp), len(run)
        while half := span // 2:
            places += (run[places + half] <= wanted) * half
            span -= half
    return np.equal(run[places], wanted)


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
