"""Decides when to measure a host's noise, and keeps the results. web/similarity/noise.py compares the responses.

*Noise* is whatever differs when one URL is fetched twice, such as a clock, a token or an advertisement. It makes every
page of a trap look new, so the crawl cannot wait for a URL pattern to look barren before it measures. A pattern is
measured when it shows the signs of a trap, or when a rule is about to depend on it.

A *measurement* is a series of probes of one URL. Each response is compared with the one before, and the series ends
when a probe shows no further noise. A later measurement of the same pattern begins with the URL of the previous one,
because even a slow clock on that page will have moved by then.

- A host has at most one measurement under way.
- Measurements of a pattern become rarer for as long as they find nothing.
- Probes are limited to a share of the host's pages. Only the urgent first measurement of a pattern is exempt.
"""

from dataclasses import dataclass

from raycrawl.records.content import Inspection, Noise, NoiseRule
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request
from raycrawl.web.patterns import is_chain, looks_generated
from raycrawl.web.similarity.noise import rules_for

_PAGES_OF_A_SUSPECT = 24  # A pattern that is a chain, or has generated URLs, is measured after this many pages.
_PAGES_OF_ANY_HOST = 5000  # Any pattern is measured after this many pages of its own, or of unmeasured patterns.
_CHANGED_REVISITS = 8  # In a recrawl, noise is measured when this many pages in a row have changed.
_BARREN_BEFORE_A_SURPRISE = 8  # New content after this many barren pages is checked for noise.
# After a measurement that finds nothing, the pattern must grow by the first factor before the next one. After one that
# finds noise, it must grow by the second number of pages.
_THINNING, _GAP_AFTER_A_FIND = 4, 16
_MOST_IN_A_SERIES = 8
# A host may get the first number of probes, and one more each time that it has given the second number of pages.
_FREE_PROBES, _PAGES_FOR_A_PROBE = 16, 8
_MAX_PATTERNS, _MAX_SOURCES = 1000, 8  # These bound the memory for one host. The least recently used entry goes first.


@dataclass(slots=True)
class _Pattern:
    """What is known of one URL pattern. The first two fields are the range of depths of its pages."""

    shallowest: int
    deepest: int
    pages: int = 0
    due_at: int = 0  # The pattern is not measured again before it has this many pages, unless that is urgent.
    surprising_after: int = _BARREN_BEFORE_A_SURPRISE
    noise: Noise | None = None  # This is None until the pattern has been measured.
    latest_url: str | None = None  # This is the latest of its URLs that gave a page.


@dataclass(slots=True)
class _Series:
    """The measurement that is under way."""

    pattern: str
    url: str  # This is the page that prompted the measurement.
    rules_before: tuple[NoiseRule, ...]
    probes: int = 0
    has_found: bool = False  # Some probe of the series has changed what is known of the noise.


class NoiseTracker:
    """The measured noise of one host, by URL pattern.

    The caller reports each page to `count_page` or `count_revisit`, which say whether a measurement is called for. It
    starts one with `begin`, passes each probe's result to `take_probe` until that returns None, and then calls
    `finish`. A measurement that cannot go on is ended with `abandon`.
    """

    def __init__(self) -> None:
        self._patterns: dict[str, _Pattern] = {}
        self._rules: dict[str, tuple[NoiseRule, ...]] = {}  # This has an entry for each measured pattern.
        self._sources: dict[str, tuple[str, bytes]] = {}  # This holds the URL and page of each pattern's last probe.
        self._series: _Series | None = None
        self._pages = self._probes = self._unmeasured_pages = self._changed_in_a_row = 0
        self.minted: set[str] = set()  # The host gives these URL parameters a new value in every response.

    @property
    def is_measuring(self) -> bool:
        return self._series is not None

    def latest_url(self, pattern: str) -> str | None:
        """The latest URL of the pattern that gave a page, which is a good one to probe."""
        return self._patterns[pattern].latest_url if pattern in self._patterns else None

    def has_measured(self, pattern: str | None = None) -> bool:
        """Whether that pattern has been measured. With no argument, whether any pattern has."""
        return bool(self._rules) if pattern is None else pattern in self._rules

    def rules(self, pattern: str) -> tuple[NoiseRule, ...]:
        """The places to mask on a page of this pattern."""
        return rules_for(pattern, self._rules) if self._rules else ()

    def count_page(self, request: Request, pattern: str) -> bool:
        """Count a fetched page. Returns whether its pattern shows the signs of a trap, and so should be measured."""
        record = self._count(pattern, request.depth)
        record.shallowest, record.deepest = min(record.shallowest, request.depth), max(record.deepest, request.depth)
        record.latest_url = request.url
        if record.noise is None:
            self._unmeasured_pages += 1
        if self._unmeasured_pages >= _PAGES_OF_ANY_HOST or record.pages >= _PAGES_OF_ANY_HOST:
            return True
        if record.pages < max(_PAGES_OF_A_SUSPECT, record.due_at):
            return False
        return is_chain(record.pages, record.deepest - record.shallowest) or looks_generated(request.url)

    def count_revisit(self, pattern: str, *, has_changed: bool) -> bool:
        """Count a revisited page. Returns whether so many in a row have changed that noise is the likely cause."""
        self._count(pattern, 0)
        self._changed_in_a_row = self._changed_in_a_row + 1 if has_changed else 0
        return self._changed_in_a_row >= _CHANGED_REVISITS

    def is_surprise(self, pattern: str, barren_before: int) -> bool:
        """Whether new content after so many barren pages is suspicious. It may only be a slow clock that moved."""
        return pattern in self._patterns and barren_before >= self._patterns[pattern].surprising_after

    def begin(self, url: str, pattern: str, *, is_urgent: bool = False) -> Request | None:
        """Start a measurement and return its first probe. Returns None if one is under way, or it is too soon."""
        record = self._patterns.get(pattern)
        if self._series or record is None:
            return None
        can_afford = self._probes < _FREE_PROBES + self._pages // _PAGES_FOR_A_PROBE
        is_first = is_urgent and record.noise is None
        if not (is_first or (can_afford and (is_urgent or record.pages >= record.due_at))):
            return None
        self._series, self._unmeasured_pages = _Series(pattern, url, self.rules(pattern)), 0
        self._changed_in_a_row = 0
        return self._probe(*self._sources.pop(pattern, (url, None)))

    def take_probe(self, probe: Request, result: Result | None) -> Request | None:
        """Learn from a probe, and return the next one of the series, if any. `result` is None if it was not made."""
        series = self._series
        assert series is not None
        record = self._patterns.setdefault(series.pattern, _Pattern(0, 0))
        source, measurement = (result.source, result.measurement) if result else (None, None)
        has_found = (
            measurement is not None and probe.inspection is not None and measurement.noise != probe.inspection.noise
        )
        if measurement:
            record.noise = measurement.noise
            self.minted |= measurement.minted
        series.has_found |= has_found
        was_compared = probe.inspection is not None and probe.inspection.earlier_source is not None
        if source and (has_found or not was_compared) and series.probes < _MOST_IN_A_SERIES:
            return self._probe(probe.url, source)
        # The URL of the previous measurement showed nothing new, so try the page that prompted this one.
        if probe.url != series.url and not series.has_found:
            return self._probe(series.url, None)
        if source:
            self._sources[series.pattern] = probe.url, source
            if len(self._sources) > _MAX_SOURCES:
                del self._sources[next(iter(self._sources))]
        return None

    def finish(self) -> tuple[str, bool]:
        """End the series. Returns its pattern, and whether that pattern's rules have changed."""
        series, self._series = self._series, None
        assert series is not None
        record = self._patterns[series.pattern]
        record.noise = record.noise or Noise()
        self._rules[series.pattern] = record.noise.rules
        if series.has_found:
            record.due_at, record.surprising_after = record.pages + _GAP_AFTER_A_FIND, _BARREN_BEFORE_A_SURPRISE
        else:
            record.due_at, record.surprising_after = _THINNING * record.pages, 2 * record.surprising_after
        return series.pattern, set(record.noise.rules) != set(series.rules_before)

    def abandon(self) -> None:
        """End the series without a result, because its next probe will not be made."""
        self._series = None

    def _probe(self, url: str, source: bytes | None) -> Request:
        assert self._series is not None
        self._series.probes += 1
        self._probes += 1
        # A place counts as noise after two changes. One that is noise elsewhere on the host needs only one change here.
        noise = self._patterns[self._series.pattern].noise or Noise(candidates=self._series.rules_before)
        return Request.probe(Kind.NOISE_PROBE, url, Inspection(noise, wants_source=True, earlier_source=source))

    def _count(self, pattern: str, depth: int) -> _Pattern:
        """Count a page of the pattern, mark the pattern as the most recently used, and return its record."""
        record = self._patterns[pattern] = self._patterns.pop(pattern, _Pattern(depth, depth))
        if len(self._patterns) > _MAX_PATTERNS:
            del self._patterns[next(iter(self._patterns))]
        record.pages += 1
        self._pages += 1
        return record
