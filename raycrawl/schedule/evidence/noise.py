"""When to measure a host's noise, and what has been measured. web/similarity/noise.py does the measuring.

Noise makes every page of a trap look new, so a pattern cannot wait to look barren. It is measured once it has the marks
of a trap, or when a rule is about to rest on it. A measurement is a series of probes of one URL, which ends when a
probe shows nothing new. Later ones begin with the URL of the last, whose clocks have moved on by then, and they thin
out for as long as they find nothing.
"""

from dataclasses import dataclass

from raycrawl.records.content import Inspection, Noise, NoiseRule
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request
from raycrawl.web.patterns import is_chain, looks_generated
from raycrawl.web.similarity.noise import rules_for

_PAGES_OF_A_SUSPECT = 24
_PAGES_OF_ANY_HOST = 5000  # in patterns that were never measured
_CHANGED_REVISITS = 8  # in a row
_BARREN_BEFORE_A_SURPRISE = 8
_THINNING, _GAP_AFTER_A_FIND = 4, 16
_MOST_IN_A_SERIES = 8
_FREE_PROBES, _PAGES_FOR_A_PROBE = 16, 8
_MAX_PATTERNS, _MAX_SOURCES = 1000, 8


@dataclass(slots=True)
class _Pattern:
    shallowest: int
    deepest: int
    pages: int = 0
    due_at: int = 0  # it is not measured again before it has so many pages
    surprising_after: int = _BARREN_BEFORE_A_SURPRISE
    noise: Noise | None = None
    latest_url: str | None = None  # that gave a page


@dataclass(slots=True)
class _Series:
    pattern: str
    url: str  # of the page that prompted it
    rules_before: tuple[NoiseRule, ...]
    probes: int = 0
    has_found: bool = False


class NoiseTracker:
    def __init__(self) -> None:
        self._patterns: dict[str, _Pattern] = {}
        self._rules: dict[str, tuple[NoiseRule, ...]] = {}  # of each pattern that has been measured
        self._sources: dict[str, tuple[str, bytes]] = {}  # the URL and the page of a pattern's last probe
        self._series: _Series | None = None
        self._pages = self._probes = self._unmeasured = self._changed = 0
        self.minted: set[str] = set()  # parameters whose values the host makes anew for each response

    @property
    def is_measuring(self) -> bool:
        return self._series is not None

    def latest_url(self, pattern: str) -> str | None:
        return self._patterns[pattern].latest_url if pattern in self._patterns else None

    def has_measured(self, pattern: str | None = None) -> bool:
        """That pattern, or any."""
        return bool(self._rules) if pattern is None else pattern in self._rules

    def rules(self, pattern: str) -> tuple[NoiseRule, ...]:
        return rules_for(pattern, self._rules) if self._rules else ()

    def count_page(self, request: Request, pattern: str) -> bool:
        """Returns whether the pattern has the marks of a trap."""
        record = self._record(pattern, request.depth)
        record.shallowest, record.deepest = min(record.shallowest, request.depth), max(record.deepest, request.depth)
        record.latest_url = request.url
        if record.noise is None:
            self._unmeasured += 1
        if self._unmeasured >= _PAGES_OF_ANY_HOST or record.pages >= _PAGES_OF_ANY_HOST:
            return True
        if record.pages < max(_PAGES_OF_A_SUSPECT, record.due_at):
            return False
        return is_chain(record.pages, record.deepest - record.shallowest) or looks_generated(request.url)

    def count_revisit(self, pattern: str, *, has_changed: bool) -> bool:
        """Returns whether so many pages have changed that noise is the likely cause."""
        self._record(pattern, 0)
        self._changed = self._changed + 1 if has_changed else 0
        return self._changed >= _CHANGED_REVISITS

    def is_surprise(self, pattern: str, barren_before: int) -> bool:
        """Whether new content after so many barren pages may only be the tick of a slow clock."""
        return pattern in self._patterns and barren_before >= self._patterns[pattern].surprising_after

    def begin(self, url: str, pattern: str, *, is_urgent: bool = False) -> Request | None:
        """The first probe of a measurement, unless it is too soon for one."""
        record = self._patterns.get(pattern)
        if self._series or record is None:
            return None
        can_afford = self._probes < _FREE_PROBES + self._pages // _PAGES_FOR_A_PROBE
        is_first = is_urgent and record.noise is None
        if not (is_first or (can_afford and (is_urgent or record.pages >= record.due_at))):
            return None
        self._series, self._unmeasured = _Series(pattern, url, self.rules(pattern)), 0
        self._changed = 0
        return self._probe(*self._sources.pop(pattern, (url, None)))

    def take_probe(self, probe: Request, result: Result | None) -> Request | None:
        """The next probe of the series. `result` is None if the probe could not be made."""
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
        """The series' next probe will not be made."""
        self._series = None

    def _probe(self, url: str, source: bytes | None) -> Request:
        assert self._series is not None
        self._series.probes += 1
        self._probes += 1
        # What is noise elsewhere on the host has to change only once here.
        noise = self._patterns[self._series.pattern].noise or Noise(candidates=self._series.rules_before)
        return Request.probe(Kind.NOISE_PROBE, url, Inspection(noise, wants_source=True, earlier_source=source))

    def _record(self, pattern: str, depth: int) -> _Pattern:
        """Count a page of the pattern."""
        record = self._patterns[pattern] = self._patterns.pop(pattern, _Pattern(depth, depth))
        if len(self._patterns) > _MAX_PATTERNS:
            del self._patterns[next(iter(self._patterns))]
        record.pages += 1
        self._pages += 1
        return record
