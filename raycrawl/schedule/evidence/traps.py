"""Judges a host's URL patterns by whether they still yield new content. A *trap* is a pattern that never ends.

A page is *barren* if the host has shown its content before, apart from noise and from echoes of the page's URL. Each
barren page costs some of its pattern's *patience*, which is the job's `traps.patience`. A pattern goes through three
stages:

1. Trusted. Its URLs are fetched in the crawl order, until barren pages have used up its patience.
2. Suspect. Its URLs are held back until the host has nothing else to fetch, but only if they were found on a barren
   page and no seed or sitemap names them. Then they are put on trial: a random sample of them is fetched, which is four
   times as large as the patience.
3. Refused. The remaining URLs are skipped. Of those that are found later, an ever smaller sample is still fetched.

Any page with new content makes its pattern trusted again, and also the pattern of the page that linked to it. This
module keeps the evidence and gives the verdicts. guesses/trap_trials.py moves the URLs.
"""

import math
from dataclasses import dataclass, field

from pyroaring import BitMap

from raycrawl.config.job import Traps
from raycrawl.records.content import Features
from raycrawl.records.requests import Request
from raycrawl.schedule.evidence.novelty import ContentHistory, Novelty
from raycrawl.web.parameters import parameters_of
from raycrawl.web.patterns import is_chain, looks_generated, path_pattern, pattern_of
from raycrawl.web.urls import fingerprint, host_of, route_as_path, site_of

# A barren page costs 1 if its URL looks generated. Under a plain URL it costs less, because honest sites have many
# pages that say little.
_PLAIN_COST = {Novelty.SAME: 0.1, Novelty.ECHO: 0.01, Novelty.RECOMBINED: 0.01}

# The next four figures are multiples of the patience.
_MOST_RECOMBINED = 100  # Pages that only recombine known lines count as new content until there are this many.
# A site can make up patterns without end, so the trials and the cost are also counted over the whole host.
_TRIALS = 4
_HOST_IS_LOW = 2.5  # From this cost on, a pattern is suspect after only `_TRIES_WHEN_LOW` barren pages.
_HOST_IS_SPENT = 10  # From this cost on, every pattern is suspect.

_TRIES_WHEN_LOW = 3
_FACETED = 8  # A path with more sets of parameters than this is a search, whose pages only recombine its results.
_MAX_PATTERNS, _MAX_DATED = 1000, 4096  # These bound the memory for one host.

# Inspecting a page costs more than parsing it. So after this many pages in a row with new content, only one page in
# `_SAMPLE_GAP` is inspected. A generated URL needs a longer run in its own pattern, and one with several parameters
# needs the longest.
_GOOD_RUN, _GOOD_RUN_IF_GENERATED, _GOOD_RUN_IF_FACETED = 2, 8, 64
_SAMPLE_GAP = 64
# Any pages can make up such a run, so a large one is passed over. The size that is allowed grows by this many bytes
# with each page, so that a host with only large pages is inspected too.
_BYTES_PER_PAGE = 2**15
_MOST_IN_SHORT_LEASES = 32  # Leases are cut short for this many pages in a row that bring no features.


@dataclass(slots=True)
class _PatternRecord:
    """What the pages of one URL pattern have shown lately."""

    new_in_a_row: int = 0  # This many pages in a row had a new line.
    recombined: int = 0  # This many pages have only recombined known lines since the last new line.
    barren: int = 0  # This many pages in a row were barren.
    spent: float = 0.0  # Those barren pages have cost this much of the patience.
    shallowest: int = 0  # The two depths show whether the barren pages form a chain, each leading to the next.
    deepest: int = 0
    # These are the sets of parameter names that a path came with. They are kept in the record of the path's pattern.
    parameter_sets: set[frozenset[str]] = field(default_factory=set)

    def is_out_of(self, patience: int) -> bool:
        is_long_chain = self.barren >= patience and is_chain(self.barren, self.deepest - self.shallowest)
        return self.spent >= patience or is_long_chain

    def restore(self) -> None:
        """Give the pattern its whole patience back."""
        self.barren, self.spent = 0, 0.0


_NO_RECORD = _PatternRecord()


class TrapDetector:
    """The evidence on traps for one host, which it shares with its `www.` twin.

    Before a fetch, `holds_back` says whether the URL must wait, and `bytes_to_inspect` says whether its page should be
    inspected. `add_page` then learns from each inspected page. A `pattern` argument is `pattern_of` the URL. The job's
    `traps` section gives the patience, and the URLs that are never held back.
    """

    def __init__(self, settings: Traps) -> None:
        self._settings = settings
        self._history = ContentHistory()
        self._records: dict[str, _PatternRecord] = {}
        self._barren, self._with_new_content = BitMap(), BitMap()  # These hold the short hashes of inspected URLs.
        self._years: dict[int, frozenset[int]] = {}  # These are the years on the latest pages, by short hash of URL.
        self._spent = 0.0  # This is the cost of the host's barren pages since its last page with new content.
        self._new_in_a_row = self._uninspected = 0
        self._unanswered = 0  # This many pages have been asked for to build a run, since the last inspected one.
        self._tried = self._refused = 0  # These count held URLs since the host's last page with new content.

    def holds_back(self, request: Request, pattern: str) -> bool:
        """Whether the URL must wait until its host has nothing else to fetch."""
        return self._is_from_barren(request) and self.is_suspect(pattern) and not self._settings.allows(request.url)

    def bytes_to_inspect(self, request: Request, pattern: str) -> float:
        """The page is to be inspected unless it is larger than this. Call it once for each request, since it counts."""
        self._uninspected += 1
        if self._is_from_barren(request) or self._uninspected >= _SAMPLE_GAP:
            self._uninspected = 0
            return math.inf
        if self._run_lacks(request, pattern) <= 0:
            return 0
        self._uninspected, self._unanswered = 0, self._unanswered + 1
        was_barren = (self._barren and not self._new_in_a_row) or self.barren_pages(pattern)
        return math.inf if was_barren else _BYTES_PER_PAGE * self._unanswered

    def has_enough_under_way(self, request: Request, inspected: int) -> bool:
        """Whether a lease should end after this page, since its inspected pages may spare the next ones theirs.

        They seldom do if the host has had a barren page or the URL looks generated, so such a lease is not cut short.
        """
        may_cut = not self._barren and self._unanswered <= _MOST_IN_SHORT_LEASES
        return may_cut and 0 < _GOOD_RUN - self._new_in_a_row <= inspected and not looks_generated(request.url)

    def add_page(self, request: Request, pattern: str, features: Features) -> bool:
        """Learn from an inspected page. Returns whether it had new content."""
        self._unanswered = 0
        novelty = self._history.add_page(features, dates_are_echoes=self._continues_calendar(request, features.years))
        record, is_faceted = self._record(pattern), self._is_faceted(request.url)
        if novelty is Novelty.NEW:
            self._with_new_content.add(_short_hash(request.url))
            self._new_in_a_row += 1
            record.new_in_a_row += 1
            record.recombined = 0
            self._restore(request, record)
            return True
        self._barren.add(_short_hash(request.url))
        self._new_in_a_row = record.new_in_a_row = 0
        most_recombined = _MOST_RECOMBINED * self._settings.patience
        if novelty is Novelty.RECOMBINED and not is_faceted and record.recombined < most_recombined:
            record.recombined += 1
            self._restore(request, record)
            return True
        self._charge(request, record, novelty)
        return False

    def note_redirect(self, redirect: Request) -> None:
        """Note a redirect. If a barren page linked to it, its target also counts as found on a barren page."""
        if self._is_from_barren(redirect):
            self._barren.add(_short_hash(redirect.url))

    def reset_pattern(self, pattern: str) -> None:
        """Start again on a pattern whose noise rules have changed, because its earlier verdicts may be wrong."""
        self._with_new_content.clear()
        self._new_in_a_row = 0
        self._record(pattern).restore()

    def barren_pages(self, pattern: str) -> int:
        """How many pages of the pattern in a row have been barren."""
        return self._records.get(pattern, _NO_RECORD).barren

    def is_out_of_patience(self, pattern: str) -> bool:
        """Whether the pattern's own barren pages have used up its patience."""
        return self._records.get(pattern, _NO_RECORD).is_out_of(self._settings.patience)

    def is_suspect(self, pattern: str) -> bool:
        """Whether the pattern is out of patience, or the host as a whole has given too many barren pages."""
        patience = self._settings.patience
        is_host_low = self._spent >= _HOST_IS_LOW * patience and self.barren_pages(pattern) >= _TRIES_WHEN_LOW
        return self.is_out_of_patience(pattern) or is_host_low or self._spent >= _HOST_IS_SPENT * patience

    def trials_due(self, held: int) -> int:
        """How many of the `held` URLs must still be fetched before the others may be refused.

        After the fixed number of trials, one more is due each time that the number of further URLs doubles.
        """
        trials = _TRIALS * self._settings.patience
        beyond_the_trials = max(self._tried + self._refused + held - trials, 0)
        return trials + beyond_the_trials.bit_length() - self._tried

    def count(self, *, tried: int = 0, refused: int = 0) -> None:
        """Count held URLs that have been put on trial or refused."""
        self._tried += tried
        self._refused += refused

    def verdict(self, pattern: str) -> str:
        """The reason that is stored for a URL that is skipped as a trap."""
        return f"{pattern}: no new content in {self._tried} of the host's suspect URLs; traps.allow overrides this"

    def _run_lacks(self, request: Request, pattern: str) -> int:
        """How many more pages in a row must have new content, before pages like this one are only sampled."""
        lacking = _GOOD_RUN - self._new_in_a_row
        in_pattern = self._records.get(pattern, _NO_RECORD).new_in_a_row
        if in_pattern < _GOOD_RUN_IF_FACETED and looks_generated(request.url):
            needed = _GOOD_RUN_IF_GENERATED if len(parameters_of(request.url)) < 2 else _GOOD_RUN_IF_FACETED
            return max(lacking, needed - in_pattern)
        return lacking

    def _restore(self, request: Request, record: _PatternRecord) -> None:
        """After new content, give the patience back to the host, the page's pattern and the linking page's pattern."""
        record.restore()
        self._spent = self._tried = self._refused = 0
        if self._barren and request.via and _is_own_link(request):
            self._record(pattern_of(request.via)).restore()

    def _charge(self, request: Request, record: _PatternRecord, novelty: Novelty) -> None:
        """Take the cost of a barren page from the patience of its pattern and of the host."""
        is_from_barren = self._is_from_barren(request)
        is_generated = looks_generated(request.url) or (is_from_barren and _is_nested(request))
        cost = 1.0 if is_generated else _PLAIN_COST[novelty]
        if not (record.barren and is_from_barren):
            record.shallowest = record.deepest = request.depth
        record.shallowest, record.deepest = min(record.shallowest, request.depth), max(record.deepest, request.depth)
        record.barren, record.spent = record.barren + 1, record.spent + cost
        self._spent += cost

    def _continues_calendar(self, request: Request, years: frozenset[int]) -> bool:
        """Record the page's years. Returns whether they are within a year of those on the linking page, if known."""
        self._years[_short_hash(request.url)] = years
        if len(self._years) > _MAX_DATED:
            del self._years[next(iter(self._years))]
        before = self._years.get(_short_hash(request.via or ""))
        return before is None or all(any(abs(year - other) <= 1 for other in before) for year in years)

    def _is_faceted(self, url: str) -> bool:
        """Record the URL's set of parameters. Returns whether its path has had so many sets that it is a search."""
        if not (names := frozenset(name for name, _ in parameters_of(url))):
            return False
        sets = self._record(path_pattern(url)).parameter_sets
        if len(sets) <= _FACETED:
            sets.add(names)
        return len(sets) > _FACETED

    def _is_from_barren(self, request: Request) -> bool:
        """Whether the URL was found on a barren page.

        A linking page that was not inspected counts as barren if its pattern is out of patience. A URL of depth 1 never
        counts, because a seed or a sitemap names it.
        """
        if (
            not self._barren
            or request.depth <= 1
            or not request.via
            or (via := _short_hash(request.via)) in self._with_new_content
        ):
            return False
        return via in self._barren or (_is_own_link(request) and self.is_out_of_patience(pattern_of(request.via)))

    def _record(self, pattern: str) -> _PatternRecord:
        if pattern not in self._records:
            if len(self._records) >= _MAX_PATTERNS:
                del self._records[next(iter(self._records))]
            self._records[pattern] = _PatternRecord()
        return self._records[pattern]


def _short_hash(url: str) -> int:
    """A 32-bit hash of the URL, which fits a bitmap. It is never used to decide that a URL is a duplicate."""
    return fingerprint(url) >> 32


def _is_own_link(request: Request) -> bool:
    """Whether the URL was found on a page of its own site."""
    return request.via is not None and site_of(host_of(request.via)) == site_of(host_of(request.url))


def _is_nested(request: Request) -> bool:
    """Whether the URL lies in a subfolder of the linking page's folder, as a broken relative link does."""
    folder = route_as_path(request.via or "").partition("?")[0].rpartition("/")[0] + "/"
    url = route_as_path(request.url)
    return folder.count("/") > 3 and url.startswith(folder) and "/" in url[len(folder) :].partition("?")[0]
