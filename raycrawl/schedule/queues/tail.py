"""The part of an origin's queue that is on the shelf. It has one of two forms.

- A long tail is indexed: each URL can be taken back alone, so the order stays exact at any length.
- A short one is a few bundles, which cost a tenth as much, and come back only all together. What links say of its
  URLs is noted beside them. So nothing is lost, but a URL moves up only when the bundles next come back.
"""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import Rank
from raycrawl.schedule.queues.spill_store import Entry, SpillStore

MOST_BUNDLED = 2048


class Notes(NamedTuple):
    """By URL. Some may be of URLs that are not in the tail."""

    scores: dict[str, tuple[float, int]]  # cash and inlinks
    contexts: dict[str, tuple[int, str | None, int]]  # depth, via and hops


@dataclass(slots=True)
class Tail:
    origin: str
    is_indexed: bool
    best: tuple[Rank, int]  # nothing in it is better, notes aside
    length: int = 0
    deepest: int = 0
    notes: Notes = field(default_factory=lambda: Notes({}, {}))
    notes_spilled: int = 0

    @property
    def is_overdue(self) -> bool:
        """Whether the notes are so many that bringing the bundles back costs less than they did."""
        return self.notes_spilled + len(self.notes.scores) > 4 * self.length

    def put(self, spill_store: SpillStore, entries: Sequence[Entry]) -> None:
        """They are in order. The notes go with them."""
        if entries:
            self.best, self.length = min(self.best, entries[0][:2]), self.length + len(entries)
            self.deepest = max(self.deepest, max(entry[2].depth for entry in entries))
        if self.is_indexed:
            spill_store.put(self.origin, entries)
        elif entries or any(self.notes):
            spill_store.put_bundle(self.origin, pickle.dumps((plain(entries), *self.notes)), len(entries))
            self.notes_spilled += len(self.notes.scores)
            self.notes = Notes({}, {})

    def take_bundles(self, spill_store: SpillStore) -> tuple[list[Entry], list[Notes]]:
        bundles = list(map(pickle.loads, spill_store.take_bundles(self.origin, self.length)))
        entries = [entry for bundle in bundles for entry in from_plain(bundle[0])]
        return entries, [*(Notes(*bundle[1:]) for bundle in bundles), self.notes]


PlainEntry = tuple[Rank, int, tuple[object, ...]]


def plain(entries: Sequence[Entry]) -> list[PlainEntry]:
    """Plain tuples pickle several times as fast."""
    return [(rank, arrival, tuple(request)) for rank, arrival, request in entries]


def from_plain(entries: Sequence[PlainEntry]) -> list[Entry]:
    return [(rank, arrival, tuple.__new__(Request, fields)) for rank, arrival, fields in entries]
