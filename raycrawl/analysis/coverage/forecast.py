"""The forecast of how many nodes a longer crawl would see. It is arithmetic on a growth curve, with no I/O.

No one curve fits every web, so several are blended. Each is weighted by how well it would have forecast this crawl's
own past, and the blend's errors on that past give the interval. Every error here is the logarithm of a ratio.
docs/coverage.md describes the curves.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]

LEAST_PAGES = 50
# A forecast is worked out at these multiples, which run from 1 to 1,024.
MULTIPLES: Series = 2 ** (np.arange(321) / 32)

_TESTS = 12
_TESTS_PER_HALVING = 4
_LEAST_PAGES_TO_TEST = 6
_FADING = 0.75  # A back-test has this much weight, relative to the next later one.
_LEAST_ERROR = 0.005  # This is added to each curve's error, so that a lucky curve does not get all the weight.
# The width of an interval has three parts: the blend's past errors, the disagreement between the curves, and the chance
# in a small count. These factors were tuned so that nine intervals in ten hold the truth.
_WIDTH_OF_ERRORS = 1.35
_WIDTH_OF_DISAGREEMENT = 0.6
_WIDTH_OF_COUNTING = 1.645


class Growth(NamedTuple):
    """One level's running totals. Each series has a value for each of the crawl's sizes in `pages`."""

    pages: Series
    seen: Series
    once: Series  # These nodes have been seen exactly once, and those of `twice` exactly twice.
    twice: Series
    finished: Series | None = None  # This counts the URLs that were fetched or have failed. Other levels have None.

    def at(self, pages: float, series: Series | None = None) -> float:
        """Return the value of `series`, or else of `seen`, when the crawl had this many pages."""
        return float(np.interp(pages, self.pages, self.seen if series is None else series))


class Backtest(NamedTuple):
    """What the blend would have forecast for `until` pages, when the crawl had `pages` and nothing later was known."""

    pages: float
    until: float
    estimate: float
    actual: float

    @property
    def error_per_doubling(self) -> float:
        return math.log(max(self.estimate, 1) / max(self.actual, 1)) / math.log2(self.until / self.pages)


class Forecast(NamedTuple):
    """The nodes seen at each of `MULTIPLES`, with a 90% interval. It assumes that the crawl never runs out of URLs."""

    estimate: Series
    low: Series
    high: Series
    weights: dict[str, float]  # This is each curve's share of the blend.
    backtests: list[Backtest]

    @property
    def paths(self) -> tuple[Series, Series, Series]:
        """The estimate and the two ends of its interval, in the order of the fields of a `Range`."""
        return self.estimate, self.low, self.high


def forecast(growth: Growth) -> Forecast:
    pages, seen = float(growth.pages[-1]), float(growth.seen[-1])
    weights, doublings = _weights(growth, pages), np.log2(MULTIPLES)
    middle, disagreement = _blend(growth, pages, MULTIPLES, weights)
    tests = [_backtest(growth, then, multiple) for then, multiple in _earlier_sizes(pages)]
    errors = [test.error_per_doubling for test in tests]
    estimate = np.maximum(np.exp(middle), seen)
    # Where links have never led to a new node, as with the hosts of one site, chance has no part.
    least_variance = np.minimum(doublings, 1) if seen > growth.seen[0] else 0
    counting = np.sqrt(estimate - seen + least_variance) / np.maximum(estimate, 1)
    width = np.sqrt(
        _WIDTH_OF_ERRORS**2 * np.mean(np.square(errors)) * doublings
        + (_WIDTH_OF_DISAGREEMENT * doublings * disagreement) ** 2
        + (_WIDTH_OF_COUNTING * counting) ** 2
    )
    low, high = np.maximum(estimate * np.exp(-width), seen), estimate * np.exp(np.minimum(width, 20))
    return Forecast(estimate, np.maximum.accumulate(low), np.maximum.accumulate(high), weights, tests)


def _gains(growth: Growth, pages: float, multiples: Series) -> dict[str, Series]:
    """Return the new nodes that each curve expects at these multiples, knowing only the first `pages` of the crawl."""
    more, seen = multiples - 1, growth.at(pages)
    eighths = np.diff(np.interp(np.linspace(0, pages, 9), growth.pages, growth.seen))
    power = min(math.log2(max(seen, 1) / max(growth.at(pages / 2), 1)), 1)
    once, twice = growth.at(pages, growth.once), growth.at(pages, growth.twice)
    unseen = once**2 / (2 * twice + 1)
    gains = {
        "usual rate": 8 * np.median(eighths) * more,
        "latest rate": 10 * (seen - growth.at(0.9 * pages)) * more,
        "power law": seen * (multiples**power - 1),
        "decay by halves": _decaying(eighths[:4].sum(), eighths[4:].sum(), 2 * more),
        "decay by quarters": _decaying(eighths[4:6].sum(), eighths[6:].sum(), 4 * more),
        "Good-Turing": once * more,
        "Chao": -unseen * np.expm1(-more * once / max(unseen, 1e-9)),
    }
    if growth.finished is not None:
        gains["steady frontier"] = growth.at(pages, growth.finished) * more
    return gains


def _decaying(earlier: float, latest: float, stretches: Series) -> Series:
    """Return the gain over further stretches of the crawl, if each shrinks by the ratio of `latest` to `earlier`."""
    ratio = min((latest + 0.5) / (earlier + 0.5), 0.9999)
    return latest * ratio * (1 - ratio**stretches) / (1 - ratio)


def _earlier_sizes(pages: float) -> Iterator[tuple[float, float]]:
    """Yield earlier sizes of the crawl, the latest first, each with a multiple at which the truth is now known."""
    for test in range(1, _TESTS + 1):
        if (then := pages * 2 ** (-test / _TESTS_PER_HALVING)) >= _LEAST_PAGES_TO_TEST:
            yield then, min(2, pages / then)


def _weights(growth: Growth, pages: float) -> dict[str, float]:
    """Weigh each curve by the inverse square of its mean error in the back-tests before `pages`."""
    names, errors = list(_gains(growth, pages, MULTIPLES[:1])), []
    for then, multiple in _earlier_sizes(pages):
        guesses = _log_forecasts(growth, then, np.array([multiple]))[:, 0]
        errors.append(abs(guesses - _log(np.array(growth.at(then * multiple)))) / math.log2(multiple))
    usual = np.average(errors, 0, _FADING ** np.arange(len(errors))) if errors else np.ones(len(names))
    merits = (usual + _LEAST_ERROR) ** -2
    return dict(zip(names, (merits / merits.sum()).tolist(), strict=True))


def _log_forecasts(growth: Growth, pages: float, multiples: Series) -> Series:
    """Return the logarithm of the nodes seen, with a row for each curve and a column for each multiple."""
    return _log(growth.at(pages) + np.array(list(_gains(growth, pages, multiples).values())))


def _blend(growth: Growth, pages: float, multiples: Series, weights: dict[str, float]) -> tuple[Series, Series]:
    """Return the weighted mean of the curves' logarithms, and their standard deviation."""
    guesses, shares = _log_forecasts(growth, pages, multiples), np.array(list(weights.values()))
    mean = shares @ guesses
    return mean, np.sqrt(shares @ (guesses - mean) ** 2)


def _backtest(growth: Growth, pages: float, multiple: float) -> Backtest:
    (middle,), _ = _blend(growth, pages, np.array([multiple]), _weights(growth, pages))
    return Backtest(pages, pages * multiple, math.exp(middle), growth.at(pages * multiple))


def _log(counts: Series) -> Series:
    return np.log(np.maximum(counts, 1))
