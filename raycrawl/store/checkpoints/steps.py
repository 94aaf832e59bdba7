"""Dividing some partitions into steps, each of which has few enough rows to be read in a second or two."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from raycrawl.store.checkpoints.parts import ALL_TARGETS

_MOST_ROWS = 300_000
_MOST_SMALL_STEPS = 16  # Each step has a fixed cost, so a low `store.urls_in_memory` makes only about this many.


class Step(NamedTuple):
    """Some partitions that are read together.

    If one partition is too large for a step, its URLs are divided by fingerprint into several slices.
    """

    partitions: range
    slices: int = 1

    def targets(self) -> list[range]:
        """Return the fingerprints of each slice."""
        bounds = [ALL_TARGETS.stop * number // self.slices for number in range(self.slices + 1)]
        return list(map(range, bounds, bounds[1:]))


def steps_of(partitions: range, rows: Sequence[int], urls_in_memory: int) -> Iterator[Step]:
    """Yield at least one step. `rows` has a count for every partition, also outside `partitions`."""
    most = min(max(urls_in_memory, sum(rows[partitions.start : partitions.stop]) // _MOST_SMALL_STEPS), _MOST_ROWS)
    start, total = partitions.start, 0
    for partition in partitions:
        if total and total + rows[partition] > most:
            yield _step(range(start, partition), total)
            start, total = partition, 0
        total += rows[partition]
    yield _step(range(start, partitions.stop), total)


def _step(partitions: range, rows: int) -> Step:
    """Slices are as large as they may be, because a host's URLs are ranked less exactly if they come in several."""
    return Step(partitions, max(math.ceil(rows / _MOST_ROWS), 1))
