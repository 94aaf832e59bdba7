"""The tail of an origin's queue, which is the part that has been spilled to disk as sorted runs.

A link to a URL in the tail loads nothing. It appends a *note*, which is a `Credit` with the fingerprints that it is
for. A URL gets the credit of all its notes when its run is loaded, so none is lost. Once the notes outweigh the URLs,
all the runs are loaded, ranked again and rewritten. Until then a URL keeps its old place, so the order on disk is
approximate. Rewriting also drops the notes for URLs that are not waiting, which bounds the use of the disk.

A long tail is divided into *parts* by ranges of fingerprints. Each part has its own runs and notes, so no step takes
more time or memory than one part needs. Equal parts would all fall due in the same batch of links, and stall the shard.
So a part is divided at a random point, and the parts differ in the weight of notes that they allow.
"""

import math
import pickle
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from random import Random

from raycrawl.schedule.priority.order import Order
from raycrawl.schedule.priority.waiting_url import Credit, Place, WaitingUrl, place_of
from raycrawl.schedule.queues.runs import LONGEST_RUN, runs_of, runs_of_alike
from raycrawl.schedule.queues.spill_store import SpillStore

_LONGEST_PART = 16_384
_NO_PLACE: Place = ((math.inf,) * 4, 0)  # This comes after every real place.

# A note weighs one for each of its fingerprints, and this much more for its credit.
_CREDIT_WEIGHT = 16
_MOST_WEIGHT_IN_MEMORY = 512
# A part is rewritten when its notes weigh one to two times this for each URL. They are then about as large as its runs.
_WEIGHT_PER_URL = 12

_Note = tuple[Sequence[int], Credit]
_best_of = attrgetter("best")


@dataclass(slots=True)
class _Part:
    """The runs and notes of one range of fingerprints. A part is loaded and rewritten without the others."""

    start: int  # It has the fingerprints from this one up to the start of the next part.
    name: str  # Its runs and its older notes have this name in the spill store.
    length: int = 0
    best: Place = _NO_PLACE  # This is the place of its first run.
    recent_notes: list[_Note] = field(default_factory=list)
    recent_weight: int = 0
    stored_weight: int = 0

    @property
    def is_overdue(self) -> bool:
        """Whether the notes weigh so much that the part must be rewritten."""
        random_factor = 1 + self.start % 100 / 100  # The start was chosen at random, so its last digits are random too.
        return self.recent_weight + self.stored_weight > random_factor * _WEIGHT_PER_URL * self.length


PackedTail = list[tuple[int, str, int, Place, list[_Note], int, int]]
_fields_of = attrgetter(*_Part.__match_args__)


class Tail:
    """The spilled URLs of one origin. `length` counts them, and `best` is the place of the first.

    Each method that takes URLs removes them, and returns them with the credit of their notes but without ranks.
    """

    __slots__ = ("_order", "_origin", "_parts", "_spill_store", "best", "length")

    def __init__(self, origin: str, order: Order, spill_store: SpillStore, packed: PackedTail | None = None) -> None:
        self._origin, self._order, self._spill_store = origin, order, spill_store
        self._parts = [_Part(*fields) for fields in packed] if packed else [self._new_part(0)]
        self.length: int = sum(part.length for part in self._parts)
        self.best: Place = min(map(_best_of, self._parts))

    def packed(self) -> PackedTail:
        """What the tail keeps in memory, in a form that can be pickled with its host."""
        return list(map(_fields_of, self._parts))

    def put(self, urls: list[WaitingUrl]) -> None:
        """Add URLs. Those that have a rank must have a current one."""
        for waiting in urls:
            waiting.rank = waiting.rank or self._order(waiting)
        shares: defaultdict[int, list[WaitingUrl]] = defaultdict(list)
        if len(self._parts) > 1:
            ends = self._ends()
            for waiting in urls:
                shares[bisect_right(ends, waiting.fingerprint)].append(waiting)
        elif urls:
            shares[0] = urls
        for index in sorted(shares, reverse=True):  # Dividing a part changes the indexes of those after it.
            self._put_in_part(index, shares[index])

    def put_alike(self, first: WaitingUrl, urls: Mapping[int, bytes]) -> None:
        """The same as `put(first.copies(urls))`, and several times as fast for a tail that has one part."""
        if len(self._parts) > 1 or self.length + len(urls) > _LONGEST_PART:
            self.put(first.copies(urls))
        else:
            self._spill_store.put_runs(self._parts[0].name, runs_of_alike(first, urls))
            self._count_in(self._parts[0], len(urls), place_of(first))

    def note(self, fingerprints: Collection[int], credit: Credit) -> None:
        """Give credit to those of the URLs that are in the tail."""
        for part, share in self._by_part(fingerprints):
            self._add_note(part, (array("Q", share), credit))
            if part.is_overdue:
                self.put(self._take_part(part))

    def take_best(self) -> list[WaitingUrl]:
        """Take the first run. If it is short, the next ones of its part come too, since the notes are read for each."""
        part, ids, length = min(self._parts, key=_best_of), [], 0
        for run in self._spill_store.runs(part.name):
            ids.append(run.id)
            length += len(run.fingerprints)
            if length >= LONGEST_RUN // 2:
                break
        return self._take_runs(part, ids)

    def take(self, fingerprints: Set[int]) -> list[WaitingUrl]:
        """Take those of the URLs that are in the tail. This reads all the fingerprints of their parts."""
        taken = []
        for part, _ in self._by_part(fingerprints):
            runs = self._spill_store.runs(part.name)
            if ids := [run.id for run in runs if not fingerprints.isdisjoint(run.fingerprints)]:
                loaded = self._take_runs(part, ids)
                taken += [waiting for waiting in loaded if waiting.fingerprint in fingerprints]
                self.put([waiting for waiting in loaded if waiting.fingerprint not in fingerprints])
        return taken

    def take_random(self, random: Random) -> tuple[int, list[WaitingUrl]]:
        """Draw a URL, of which each has the same chance. Returns its fingerprint, and takes the run that holds it."""
        (part,) = random.choices(self._parts, [part.length for part in self._parts])
        runs = list(self._spill_store.runs(part.name))
        (run,) = random.choices(runs, [len(run.fingerprints) for run in runs])
        return random.choice(run.fingerprints), self._take_runs(part, [run.id])

    def take_all(self) -> Iterator[WaitingUrl]:
        """Only one part is loaded at a time."""
        return chain.from_iterable(map(self._take_part, self._parts))

    def _new_part(self, start: int) -> _Part:
        return _Part(start, f"queue {self._origin} {start}")

    def _ends(self) -> list[int]:
        """Where each part but the last ends. Bisecting these gives the index of a fingerprint's part."""
        return [part.start for part in self._parts[1:]]

    def _by_part(self, fingerprints: Collection[int]) -> Iterable[tuple[_Part, Collection[int]]]:
        """The parts that may hold any of the fingerprints, each with those that it may hold."""
        if len(self._parts) == 1:
            return [(self._parts[0], fingerprints)]
        shares, ends = defaultdict(list), self._ends()
        for fingerprint in fingerprints:
            shares[bisect_right(ends, fingerprint)].append(fingerprint)
        return [(self._parts[index], share) for index, share in shares.items() if self._parts[index].length]

    def _put_in_part(self, index: int, urls: list[WaitingUrl]) -> None:
        """A part that would become too long is divided in two, at a random point in the middle half of its range."""
        part = self._parts[index]
        if part.length + len(urls) > _LONGEST_PART:
            end = self._parts[index + 1].start if index + 1 < len(self._parts) else 2**64
            margin = (end - part.start) // 4
            self._parts.insert(index + 1, self._new_part(Random(margin).randint(part.start + margin, end - margin)))
            self.put(self._take_part(part) + urls)
            return
        urls.sort(key=place_of)
        self._spill_store.put_runs(part.name, runs_of(urls))
        self._count_in(part, len(urls), place_of(urls[0]))

    def _count_in(self, part: _Part, urls: int, best: Place) -> None:
        part.length, self.length = part.length + urls, self.length + urls
        part.best, self.best = min(part.best, best), min(self.best, best)

    def _add_note(self, part: _Part, note: _Note) -> None:
        fingerprints, _ = note
        part.recent_notes.append(note)
        part.recent_weight += len(fingerprints) + _CREDIT_WEIGHT
        if part.recent_weight > _MOST_WEIGHT_IN_MEMORY:
            self._spill_store.put_bundle(part.name, pickle.dumps(part.recent_notes))
            part.stored_weight += part.recent_weight
            part.recent_notes, part.recent_weight = [], 0

    def _take_part(self, part: _Part) -> list[WaitingUrl]:
        return self._take_runs(part, [run.id for run in self._spill_store.runs(part.name)])

    def _take_runs(self, part: _Part, ids: list[int]) -> list[WaitingUrl]:
        loaded = [waiting for run in self._spill_store.take_runs(ids) for waiting in run.waiting_urls()]
        part.length, self.length = part.length - len(loaded), self.length - len(loaded)
        part.best = next(self._spill_store.runs(part.name)).place if part.length else _NO_PLACE
        self.best = min(map(_best_of, self._parts))
        if part.recent_weight or part.stored_weight:
            self._apply_notes(part, {waiting.fingerprint: waiting for waiting in loaded})
        return loaded

    def _apply_notes(self, part: _Part, loaded: dict[int, WaitingUrl]) -> None:
        """Give the URLs their credit, and strike them from the notes, since they may be spilled again."""
        bundles = self._spill_store.take_bundles(part.name) if part.stored_weight else []
        notes = [note for bundle in bundles for note in pickle.loads(bundle)] + part.recent_notes
        part.recent_notes, part.recent_weight, part.stored_weight = [], 0, 0
        for fingerprints, credit in notes:
            if named := loaded.keys() & fingerprints:
                credit.give_to([loaded[fingerprint] for fingerprint in named])
            if part.length and len(named) < len(fingerprints):
                others = array("Q", set(fingerprints) - named) if named else fingerprints
                self._add_note(part, (others, credit))
