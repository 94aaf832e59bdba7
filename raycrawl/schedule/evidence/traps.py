"""Trap control: a host's URL patterns, judged by whether they still yield new content.

A page is barren if, noise and echoes of its URL aside, the host has shown it before. A pattern goes through three
stages, and any page with new content takes it back to the first, together with the pattern that linked to that page.

1. Trusted. Barren pages use up its patience.
2. Suspect. Its URLs are held back until the host has nothing else, if they were found on a barren page and no seed or
   sitemap names them. Then they are put on trial: a random sample is fetched, of four times the patience.
3. Refused. A thinning sample of the URLs that come later is still fetched.
"""

from dataclasses import dataclass, field

from pyroaring import BitMap

from raycrawl.config.job import Traps
from raycrawl.records.content import Features
from raycrawl.records.requests import Request
from raycrawl.schedule.evidence.novelty import HostMemory, Novelty
from raycrawl.web.parameters import parameters_of
from raycrawl.web.patterns import is_chain, looks_generated, path_pattern, pattern_of
from raycrawl.web.urls import fingerprint, host_of, site_of

# Pages under plain URLs cost less, since honest sites have many that say little.
_PLAIN_COST = {Novelty.SAME: 0.1, Novelty.ECHO: 0.01, Novelty.RECOMBINED: 0.01}
# These are multiples of the patience. A site can make up patterns without end, so the last three count over the host.
_MOST_RECOMBINED = 100
_TRIALS = 4
_HOST_IS_DRY, _HOST_IS_SPENT = 2.5, 10
_TRIES_WHEN_DRY = 3
_FACETED = 8  # a path with more sets of parameters than this is a search, whose pages only recombine its results
_MAX_PATTERNS, _MAX_DATED = 1000, 4096
# Examining a page costs more than reading it, so after this many good pages in a row a host is only sampled.
_PROOF, _PROOF_IF_GENERATED, _PROOF_IF_FACETED, _SAMPLE_GAP = 2, 8, 64, 64


@dataclass(slots=True)
class _Record:
    """Of a pattern, since it last yielded."""

    proof: int = 0  # pages in a row with new content
    recombined: int = 0  # pages since its last new line
    barren: int = 0
    spent: float = 0.0
    shallowest: int = 0
    deepest: int = 0
    parameter_sets: set[frozenset[str]] = field(default_factory=set)  # kept under the pattern of the path

    def is_out_of(self, patience: int) -> bool:
        is_long_chain = self.barren >= patience and is_chain(self.barren, self.deepest - self.shallowest)
        return self.spent >= patience or is_long_chain

    def restore(self) -> None:
        self.barren, self.spent = 0, 0.0


_NO_RECORD = _Record()


class TrapDetector:
    def __init__(self, settings: Traps) -> None:
        self._settings = settings
        self._memory = HostMemory()
        self._records: dict[str, _Record] = {}
        self._barren, self._fruitful = BitMap(), BitMap()  # URLs
        self._years: dict[int, frozenset[int]] = {}  # those that the latest pages showed, by URL
        self._spent = 0.0
        self._proof = self._unexamined = 0
        self._tried = self._refused = 0  # held URLs, since the host last yielded

    def holds_back(self, request: Request, pattern: str) -> bool:
        return self._is_from_barren(request) and self.is_suspect(pattern) and not self._settings.allows(request.url)

    def wants_to_examine(self, request: Request, pattern: str) -> bool:
        self._unexamined += 1
        is_proven = self._proof >= _PROOF and self._unexamined < _SAMPLE_GAP and not self._is_from_barren(request)
        if is_proven and looks_generated(request.url):
            proof = self._records.get(pattern, _NO_RECORD).proof
            is_proven = proof >= (_PROOF_IF_GENERATED if len(parameters_of(request.url)) < 2 else _PROOF_IF_FACETED)
        if not is_proven:
            self._unexamined = 0
        return not is_proven

    def take_in(self, request: Request, pattern: str, features: Features) -> bool:
        """Returns whether the page had new content."""
        novelty = self._memory.take_in(features, dates_are_echoes=self._steps_along(request, features.years))
        record, is_faceted = self._record(pattern), self._is_faceted(request.url)
        if novelty is Novelty.NEW:
            self._fruitful.add(_short(request.url))
            self._proof, record.proof, record.recombined = self._proof + 1, record.proof + 1, 0
            self._restore(request, record)
            return True
        self._barren.add(_short(request.url))
        self._proof = record.proof = 0
        most_recombined = _MOST_RECOMBINED * self._settings.patience
        if novelty is Novelty.RECOMBINED and not is_faceted and record.recombined < most_recombined:
            record.recombined += 1
            self._restore(request, record)
            return True
        self._charge(request, record, novelty)
        return False

    def pass_on(self, redirect: Request) -> None:
        """A redirect from a barren page's link is no better a reference than that page."""
        if self._is_from_barren(redirect):
            self._barren.add(_short(redirect.url))

    def judge_anew(self, pattern: str) -> None:
        """The pattern's noise has turned out to be other than was thought, so no verdict on a page can be trusted."""
        self._fruitful.clear()
        self._proof = 0
        self._record(pattern).restore()

    def barren_pages(self, pattern: str) -> int:
        """In a row."""
        return self._records.get(pattern, _NO_RECORD).barren

    def is_out_of_patience(self, pattern: str) -> bool:
        return self._records.get(pattern, _NO_RECORD).is_out_of(self._settings.patience)

    def is_suspect(self, pattern: str) -> bool:
        patience = self._settings.patience
        is_dry = self._spent >= _HOST_IS_DRY * patience and self.barren_pages(pattern) >= _TRIES_WHEN_DRY
        return self.is_out_of_patience(pattern) or is_dry or self._spent >= _HOST_IS_SPENT * patience

    def trials_due(self, held: int) -> int:
        """How many of so many held URLs are yet to be fetched, before the others may be refused."""
        trials = _TRIALS * self._settings.patience
        beyond_the_trials = max(self._tried + self._refused + held - trials, 0)
        return trials + beyond_the_trials.bit_length() - self._tried

    def count(self, *, tried: int = 0, refused: int = 0) -> None:
        self._tried += tried
        self._refused += refused

    def verdict(self, pattern: str) -> str:
        return f"{pattern}: no new content in {self._tried} of the host's suspect URLs; traps.allow overrides this"

    def _restore(self, request: Request, record: _Record) -> None:
        record.restore()
        self._spent = self._tried = self._refused = 0
        if self._barren and request.via and _is_own_link(request):
            self._record(pattern_of(request.via)).restore()

    def _charge(self, request: Request, record: _Record, novelty: Novelty) -> None:
        is_from_barren = self._is_from_barren(request)
        is_generated = looks_generated(request.url) or (is_from_barren and _is_nested(request))
        cost = 1.0 if is_generated else _PLAIN_COST[novelty]
        if not (record.barren and is_from_barren):
            record.shallowest = record.deepest = request.depth
        record.shallowest, record.deepest = min(record.shallowest, request.depth), max(record.deepest, request.depth)
        record.barren, record.spent = record.barren + 1, record.spent + cost
        self._spent += cost

    def _steps_along(self, request: Request, years: frozenset[int]) -> bool:
        """Whether the page's years are those of the page that led to it, or the next ones, as in a calendar."""
        self._years[_short(request.url)] = years
        if len(self._years) > _MAX_DATED:
            del self._years[next(iter(self._years))]
        before = self._years.get(_short(request.via or ""))
        return before is None or all(any(abs(year - other) <= 1 for other in before) for year in years)

    def _is_faceted(self, url: str) -> bool:
        if not (names := frozenset(name for name, _ in parameters_of(url))):
            return False
        sets = self._record(path_pattern(url)).parameter_sets
        if len(sets) <= _FACETED:
            sets.add(names)
        return len(sets) > _FACETED

    def _is_from_barren(self, request: Request) -> bool:
        """A page that was not examined is as good as its pattern. Depth 1 is the word of a seed or a sitemap."""
        if not self._barren or request.depth <= 1 or not request.via or (via := _short(request.via)) in self._fruitful:
            return False
        return via in self._barren or (_is_own_link(request) and self.is_out_of_patience(pattern_of(request.via)))

    def _record(self, pattern: str) -> _Record:
        if pattern not in self._records:
            if len(self._records) >= _MAX_PATTERNS:
                del self._records[next(iter(self._records))]
            self._records[pattern] = _Record()
        return self._records[pattern]


def _short(url: str) -> int:
    return fingerprint(url) >> 32


def _is_own_link(request: Request) -> bool:
    return request.via is not None and site_of(host_of(request.via)) == site_of(host_of(request.url))


def _is_nested(request: Request) -> bool:
    """Whether the page lies below the folder of the one that links to it, as a broken relative link does."""
    folder = (request.via or "").partition("?")[0].rpartition("/")[0] + "/"
    return (
        folder.count("/") > 3 and request.url.startswith(folder) and "/" in request.url[len(folder) :].partition("?")[0]
    )
