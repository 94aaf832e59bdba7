"""Trap control: a host's URL patterns, judged by whether they still yield new content.

- A page is barren if it says nothing that its host has not said before.
- Barren pages use up the patience of their pattern. A page with new content restores it, and also that of the
  pattern that linked to it, so a dull list of good pages is safe.
- A URL is held back only if a barren page led to it and its pattern is out of patience. What a seed, a sitemap or a
  page with new content names is always fetched.
"""

from dataclasses import dataclass

from pyroaring import BitMap

from raycrawl.job import Traps
from raycrawl.records import Features, Target
from raycrawl.schedule.novelty import HostMemory, Novelty
from raycrawl.schedule.patterns import looks_generated, pattern_of
from raycrawl.web.urls import fingerprint, host_of

# Pages under plain URLs cost less, since honest sites have many that say little.
_PLAIN_COST = {Novelty.SAME: 0.1, Novelty.VARIANT: 0.01, Novelty.PICTURES: 0.01}
_CHAIN_DEPTH = 5  # barren pages that span this many levels more than a binary tree would are a chain, like a calendar
# A site can also make up patterns without end. These are multiples of the patience, spent over the whole host.
_HOST_IS_DRY, _HOST_IS_SPENT = 2.5, 10
_TRIES_WHEN_DRY = 3
_MAX_PATTERNS = 1000
# Examining a page costs as much as fetching it, so a pattern that is doing well is only sampled.
_PROOF, _PROOF_IF_GENERATED, _SAMPLE_GAP = 1, 8, 64


@dataclass(slots=True)
class _Record:
    """Of a pattern, since it last yielded."""

    proof: int = 0  # pages in a row with new content
    barren: int = 0
    spent: float = 0.0
    shallowest: int = 0
    deepest: int = 0


class TrapWatch:
    __slots__ = ("_barren", "_memory", "_records", "_settings", "_spent", "_unexamined")

    def __init__(self, settings: Traps) -> None:
        self._settings = settings
        self._memory = HostMemory()
        self._records: dict[str, _Record] = {}
        self._barren = BitMap()
        self._spent = 0.0
        self._unexamined = 0

    def holds_back(self, target: Target) -> str | None:
        """The pattern of a URL that is not to be fetched for now."""
        if not self._is_from_barren(target):
            return None
        pattern = pattern_of(target.url)
        return pattern if self.is_exhausted(pattern) and not self._settings.allows(target.url) else None

    def wants_to_examine(self, target: Target) -> bool:
        self._unexamined += 1
        record = self._records.get(pattern_of(target.url))
        proof = record.proof if record else 0
        is_proven = proof >= _PROOF_IF_GENERATED or (proof >= _PROOF and not looks_generated(target.url))
        if is_proven and self._unexamined < _SAMPLE_GAP and not self._is_from_barren(target):
            return False
        self._unexamined = 0
        return True

    def take_in(self, target: Target, features: Features) -> bool:
        """Returns whether the page had new content."""
        novelty, record = self._memory.take_in(features), self._record(pattern_of(target.url))
        if novelty is Novelty.NEW:
            record.proof += 1
            self._spent = record.barren = record.spent = 0
            if target.via and host_of(target.via) == host_of(target.url) and self._barren:
                parent = self._record(pattern_of(target.via))
                parent.barren = parent.spent = 0
            return True
        if target.depth:  # a seed vouches for its links, whatever it says
            self._barren.add(_short(target.url))
        is_suspect = looks_generated(target.url) or (self._is_from_barren(target) and _is_nested(target))
        cost = 1.0 if is_suspect and novelty is not Novelty.PICTURES else _PLAIN_COST[novelty]
        if not record.barren or novelty is Novelty.PICTURES:  # a gallery is a chain too
            record.shallowest = record.deepest = target.depth
        record.shallowest, record.deepest = min(record.shallowest, target.depth), max(record.deepest, target.depth)
        record.proof, record.barren, record.spent = 0, record.barren + 1, record.spent + cost
        self._spent += cost
        return False

    def pass_on(self, redirect: Target) -> None:
        """A redirect from a barren page's link is no better a reference than that page."""
        if self._is_from_barren(redirect):
            self._barren.add(_short(redirect.url))

    def is_exhausted(self, pattern: str) -> bool:
        patience, record = self._settings.patience, self._records.get(pattern) or _Record()
        is_chain = record.deepest - record.shallowest >= record.barren.bit_length() + _CHAIN_DEPTH
        if record.spent >= patience or (is_chain and record.barren >= patience):
            return True
        is_dry = self._spent >= _HOST_IS_DRY * patience
        return (is_dry and record.barren >= _TRIES_WHEN_DRY) or self._spent >= _HOST_IS_SPENT * patience

    def verdict(self, pattern: str) -> str:
        barren = (self._records.get(pattern) or _Record()).barren
        others = "" if barren >= self._settings.patience else ", nor did the rest of the host"
        return f"{pattern}: its last {barren} pages had no new content{others}; traps.allow overrides this"

    def _is_from_barren(self, target: Target) -> bool:
        return bool(self._barren and target.via and _short(target.via) in self._barren)

    def _record(self, pattern: str) -> _Record:
        if pattern not in self._records:
            if len(self._records) >= _MAX_PATTERNS:
                del self._records[next(iter(self._records))]
            self._records[pattern] = _Record()
        return self._records[pattern]


def _short(url: str) -> int:
    return fingerprint(url) >> 32


def _is_nested(target: Target) -> bool:
    """Whether the page lies below the folder of the one that links to it, as a broken relative link does."""
    folder = (target.via or "").partition("?")[0].rpartition("/")[0] + "/"
    return target.url.startswith(folder) and "/" in target.url[len(folder) :].partition("?")[0]
