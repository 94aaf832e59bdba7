"""The tail of an origin's queue, which is the part that has been spilled to disk. It has one of two forms.

- A long tail is indexed. Each URL can be loaded alone, so the crawl order stays exact at any length.
- A short tail is a few pickled bundles, which cost a tenth as much, and can only be loaded all together. What later
  links say about its URLs is kept as notes beside the bundles. So nothing is lost, but a URL moves up in the order only
  when the bundles are next loaded.
"""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Rank
from raycrawl.schedule.queues.spill_store import Entry, SpillStore, place_of

MOST_BUNDLED = 2048


class Notes(NamedTuple):
    """Changes to apply when the bundles are loaded, by URL. Some may be for URLs that are not in the tail."""

    scores: dict[str, tuple[float, int]]  # This is the cash and the number of inlinks to add.
    shorter_paths: dict[str, tuple[int, str | None, int]]  # These are the depth, via and hops of a shorter path.


@dataclass(slots=True)
class Tail:
    """What a queue keeps in memory about its tail."""

    origin: str
    is_indexed: bool
    best: tuple[Rank, int]  # No entry of the tail has a better place than this, until the notes are applied.
    length: int = 0
    deepest: int = 0
    notes: Notes = field(default_factory=lambda: Notes({}, {}))
    notes_spilled: int = 0

    @property
    def is_overdue(self) -> bool:
        """Whether there are so many notes that it is cheaper to load the bundles and apply them than to keep more."""
        return self.notes_spilled + len(self.notes.scores) > 4 * self.length

    def put(self, spill_store: SpillStore, entries: Sequence[Entry]) -> None:
        """Add sorted entries to the tail. The notes so far go to disk with them."""
        if entries:
            self.best, self.length = min(self.best, place_of(entries[0])), self.length + len(entries)
            self.deepest = max(self.deepest, max(request.depth for _, _, request in entries))
        if self.is_indexed:
            spill_store.put(self.origin, entries)
        elif entries or any(self.notes):
            spill_store.put_bundle(self.origin, pickle.dumps((to_plain(entries), self.notes)), len(entries))
            self.notes_spilled += len(self.notes.scores)
            self.notes = Notes({}, {})

    def take_bundles(self, spill_store: SpillStore) -> tuple[list[Entry], list[Notes]]:
        """Load a short tail. Returns its entries, and all the notes from the oldest to the newest."""
        bundles = list(map(pickle.loads, spill_store.take_bundles(self.origin, self.length)))
        entries = [entry for plain, _ in bundles for entry in from_plain(plain)]
        return entries, [*(notes for _, notes in bundles), self.notes]


PlainEntry = tuple[Rank, int, tuple[object, ...]]


def to_plain(entries: Sequence[Entry]) -> list[PlainEntry]:
    """Plain tuples pickle several times as fast as named ones."""
    return [(rank, arrival, tuple(request)) for rank, arrival, request in entries]


def from_plain(entries: Sequence[PlainEntry]) -> list[Entry]:
    return [(rank, arrival, tuple.__new__(Request, fields)) for rank, arrival, fields in entries]
