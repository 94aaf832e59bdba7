"""Trap control: a host's URL patterns, judged by whether they still yield new content.

- A page is barren if it says nothing that its host has not said before.
- Barren pages use up the patience of their pattern. A page with new content restores it, and also that of the
  pattern that linked to it, so a dull list of good pages is safe.
- A URL is held back only if it was found on a barren page, no seed or sitemap names it, and its pattern is out of
  patience. So each page with new content pays for its own links, and no more.
"""

from dataclasses import dataclass

from pyroaring import BitMap

from raycrawl.job import Traps
from raycrawl.records import Features, Target
from raycrawl.schedule.novelty import HostMemory, Novelty
from raycrawl.schedule.patterns import looks_generated, pattern_of
from raycrawl.web.parameters import parameters_of
from raycrawl.web.urls import fingerprint, host_of, site_of

# Pages under plain URLs cost less, since honest sites have many that say little.
_PLAIN_COST = {Novelty.SAME: 0.1, Novelty.VARIANT: 0.01, Novelty.PICTURES: 0.01}
_CHAIN_DEPTH = 3  # barren pages that span this many levels more than a binary tree would are a chain, like a calendar
# A site can also make up patterns without end. These are multiples of the patience, spent over the whole host.
_HOST_IS_DRY, _HOST_IS_SPENT = 2.5, 10
_TRIES_WHEN_DRY = 3
_MAX_PATTERNS = 1000
# Examining a page costs as much as fetching it, so after this many good pages in a row a host is only sampled.
_PROOF, _PROOF_IF_GENERATED, _SAMPLE_GAP = 2, 8, 64


@dataclass(slots=True)
class _Record:
    """Of a pattern, since it last yielded."""

    proof: int = 0  # pages in a row with new content
    barren: int = 0
    spent: float = 0.0
    shallowest: int = 0
    deepest: int = 0

    def is_out_of(self, patience: int) -> bool:
        is_chain = self.deepest - self.shallowest >= self.barren.bit_length() + _CHAIN_DEPTH
        return self.spent >= patience or (is_chain and self.barren >= patience)


_NO_RECORD = _Record()


class TrapWatch:
    __slots__ = ("_barren", "_fruitful", "_memory", "_proof", "_records", "_settings", "_spent", "_unexamined")

    def __init__(self, settings: Traps) -> None:
        self._settings = settings
        self._memory = HostMemory()
        self._records: dict[str, _Record] = {}
        self._barren, self._fruitful = BitMap(), BitMap()
        self._spent = 0.0
        self._proof = self._unexamined = 0

    def holds_back(self, target: Target) -> str | None:
        """The pattern of a URL that is not to be fetched for now."""
        if not self._is_from_barren(target):
            return None
        pattern = pattern_of(target.url)
        return pattern if self.is_exhausted(pattern) and not self._settings.allows(target.url) else None

    def wants_to_examine(self, target: Target) -> bool:
        self._unexamined += 1
        is_proven = self._proof >= _PROOF and self._unexamined < _SAMPLE_GAP and not self._is_from_barren(target)
        if is_proven and looks_generated(target.url):
            proof = self._records.get(pattern_of(target.url), _NO_RECORD).proof
            is_proven = proof >= _PROOF_IF_GENERATED and len(parameters_of(target.url)) < 2  # facets seem new at first
        if not is_proven:
            self._unexamined = 0
        return not is_proven

    def take_in(self, target: Target, features: Features) -> bool:
        """Returns whether the page had new content."""
        novelty, record = self._memory.take_in(features), self._record(pattern_of(target.url))
        if novelty is Novelty.NEW:
            self._fruitful.add(_short(target.url))
            self._proof, record.proof = self._proof + 1, record.proof + 1
            self._spent = record.barren = record.spent = 0
            if self._barren and target.via and _is_own_link(target):
                parent = self._record(pattern_of(target.via))
                parent.barren = parent.spent = 0
            return True
        self._barren.add(_short(target.url))
        is_from_barren = self._is_from_barren(target)
        is_suspect = looks_generated(target.url) or (is_from_barren and _is_nested(target))
        cost = 1.0 if is_suspect and novelty is not Novelty.PICTURES else _PLAIN_COST[novelty]
        if not (record.barren and is_from_barren) or novelty is Novelty.PICTURES:  # a gallery is a chain too
            record.shallowest = record.deepest = target.depth
        record.shallowest, record.deepest = min(record.shallowest, target.depth), max(record.deepest, target.depth)
        record.proof, record.barren, record.spent = 0, record.barren + 1, record.spent + cost
        self._proof, self._spent = 0, self._spent + cost
        return False

    def pass_on(self, redirect: Target) -> None:
        """A redirect from a barren page's link is no better a reference than that page."""
        if self._is_from_barren(redirect):
            self._barren.add(_short(redirect.url))

    def is_exhausted(self, pattern: str) -> bool:
        patience, record = self._settings.patience, self._records.get(pattern, _NO_RECORD)
        if record.is_out_of(patience):
            return True
        is_dry = self._spent >= _HOST_IS_DRY * patience
        return (is_dry and record.barren >= _TRIES_WHEN_DRY) or self._spent >= _HOST_IS_SPENT * patience

    def verdict(self, pattern: str) -> str:
        barren = self._records.get(pattern, _NO_RECORD).barren
        others = "" if barren >= self._settings.patience else ", nor did the rest of the host"
        return f"{pattern}: its last {barren} pages had no new content{others}; traps.allow overrides this"

    def _is_from_barren(self, target: Target) -> bool:
        """A page that was not examined is as good as its pattern. Depth 1 is the word of a seed or a sitemap."""
        if not self._barren or target.depth <= 1 or not target.via or (via := _short(target.via)) in self._fruitful:
            return False
        if via in self._barren:
            return True
        return _is_own_link(target) and self._records.get(pattern_of(target.via), _NO_RECORD).is_out_of(
            self._settings.patience
        )

    def _record(self, pattern: str) -> _Record:
        if pattern not in self._records:
            if len(self._records) >= _MAX_PATTERNS:
                del self._records[next(iter(self._records))]
            self._records[pattern] = _Record()
        return self._records[pattern]


def _short(url: str) -> int:
    return fingerprint(url) >> 32


def _is_own_link(target: Target) -> bool:
    return target.via is not None and site_of(host_of(target.via)) == site_of(host_of(target.url))


def _is_nested(target: Target) -> bool:
    """Whether the page lies below the folder of the one that links to it, as a broken relative link does."""
    folder = (target.via or "").partition("?")[0].rpartition("/")[0] + "/"
    return (
        folder.count("/") > 3 and target.url.startswith(folder) and "/" in target.url[len(folder) :].partition("?")[0]
    )
