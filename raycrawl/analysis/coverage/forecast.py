"""The forecast of how many nodes a longer crawl would see. It is arithmetic on a growth curve, with no I/O.

No one curve fits every web, so several are blended. Each is weighted by how well it would have forecast this crawl's
own past. Frontier probes, where there are any, join the blend with a weight that grows as the curves do worse. The
blend's errors on the past give the interval. Every error here is the logarithm of a ratio. docs/coverage.md describes
the method.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from raycrawl.analysis.coverage.growth import Growth, Series
from raycrawl.analysis.coverage.probes import ProbeForecast, probe_forecast

LEAST_PAGES = 50
PROBES = "frontier probes"  # This is their name among the weights.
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
_UPWARD_OF_DISAGREEMENT, _UPWARD_OF_FEW_PROBES = 1.9, 2.5  # These were tuned likewise: see `_upward_width`.
_CLEAR_CONTRADICTION = 3  # The probes contradict the curves if they differ by more than this many times their error.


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
    weights: dict[str, float]  # This is each member's share of the blend.
    backtests: list[Backtest]

    @property
    def paths(self) -> tuple[Series, Series, Series]:
        """The estimate and the two ends of its interval, in the order of the fields of a `Range`."""
        return self.estimate, self.low, self.high


class _Blend(NamedTuple):
    """The logarithm of the nodes seen at some multiples."""

    middle: Series
    disagreement: Series  # This is the standard deviation among the blend's members.
    weights: dict[str, float]


def forecast(growth: Growth) -> Forecast:
    pages, seen, doublings = float(growth.pages[-1]), float(growth.seen[-1]), np.log2(MULTIPLES)
    blend = _blend(growth, pages, MULTIPLES)
    tests = [_backtest(growth, then, multiple) for then, multiple in _earlier_sizes(pages)]
    errors = [test.error_per_doubling for test in tests]
    estimate = np.maximum(np.exp(blend.middle), seen)
    # Where links have never led to a new node, as with the hosts of one site, chance has no part.
    least_variance = np.minimum(doublings, 1) if seen > growth.seen[0] else 0
    counting = np.sqrt(estimate - seen + least_variance) / np.maximum(estimate, 1)
    width = np.sqrt(
        _WIDTH_OF_ERRORS**2 * np.mean(np.square(errors)) * doublings
        + (_WIDTH_OF_DISAGREEMENT * doublings * blend.disagreement) ** 2
        + (_WIDTH_OF_COUNTING * counting) ** 2
    )
    upward = _upward_width(growth, blend, width)
    low, high = np.maximum(estimate * np.exp(-width), seen), estimate * np.exp(np.minimum(upward, 20))
    return Forecast(estimate, np.maximum.accumulate(low), np.maximum.accumulate(high), blend.weights, tests)


def _upward_width(growth: Growth, blend: _Blend, width: Series) -> Series:
    """Return the width from the estimate to the high end, which is greater than `width` in a crawl with probes.

    A crawl finds far more than was expected much more often than far less. That is likeliest where the probes and the
    curves disagree, and where there are few probes for many URLs that have only one link to them.
    """
    if not (probed := probe_forecast(growth, growth.pages[-1])):
        return width
    multiples = np.minimum(MULTIPLES, 2)  # Further ahead, `width` grows enough by itself.
    disagreement = np.interp(multiples, MULTIPLES, blend.disagreement)
    unmeasured = (multiples - 1) * growth.once[-1] / growth.seen[-1] / probed.sample_size
    least: Series = np.log1p(_UPWARD_OF_FEW_PROBES * unmeasured)
    return np.maximum(np.hypot(width, _UPWARD_OF_DISAGREEMENT * disagreement), least)


def _gains(growth: Growth, pages: float, multiples: Series) -> dict[str, Series]:
    """Return the new nodes that each curve expects at these multiples, knowing only the first `pages` of the crawl."""
    more, seen = multiples - 1, growth.at(pages)
    eighths = np.diff(np.interp(np.linspace(0, pages, 9), growth.pages, growth.seen))
    power = min(math.log2(max(seen, 1) / max(growth.at(pages / 2), 1)), 1)
    once, unseen = growth.at(pages, growth.once), growth.unseen(pages)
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


def _past_errors(growth: Growth, pages: float) -> Series:
    """Return each curve's mean error for a doubling, in the back-tests before `pages`."""
    errors = []
    for then, multiple in _earlier_sizes(pages):
        guesses = _log_forecasts(growth, then, np.array([multiple]))[:, 0]
        errors.append(abs(guesses - _log(np.array(growth.at(then * multiple)))) / math.log2(multiple))
    if not errors:
        return np.ones(len(_gains(growth, pages, MULTIPLES[:1])))
    return np.array(np.average(errors, 0, _FADING ** np.arange(len(errors))))


def _log_forecasts(growth: Growth, pages: float, multiples: Series) -> Series:
    """Return the logarithm of the nodes seen, with a row for each curve and a column for each multiple."""
    return _log(growth.at(pages) + np.array(list(_gains(growth, pages, multiples).values())))


def _blend(growth: Growth, pages: float, multiples: Series) -> _Blend:
    """Weigh each curve by the inverse square of its past error, and then the probes against the curves likewise."""
    errors = _past_errors(growth, pages)
    merits = (errors + _LEAST_ERROR) ** -2
    shares, guesses = merits / merits.sum(), _log_forecasts(growth, pages, multiples)
    names = list(_gains(growth, pages, MULTIPLES[:1]))
    if probed := probe_forecast(growth, pages):
        share = _share_of_probes(growth, pages, probed, shares, errors)
        names.append(PROBES)
        shares = np.append(shares * (1 - share), share)
        guesses = np.vstack([guesses, _log(growth.at(pages) + probed.gain_at(multiples))])
    middle = shares @ guesses
    return _Blend(middle, np.sqrt(shares @ (guesses - middle) ** 2), dict(zip(names, shares.tolist(), strict=True)))


def _share_of_probes(growth: Growth, pages: float, probed: ProbeForecast, shares: Series, errors: Series) -> float:
    """Weigh the probes against the curves, which have these shares among themselves and these past errors.

    Curves that have always been right still lose their weight if the probes clearly contradict them. Probes measure the
    present rate, so they are no contradiction as long as they lie between that rate and the curves' forecast.
    """
    seen, twice = growth.at(pages), np.array([2.0])
    (by_curves,) = np.exp(shares @ _log_forecasts(growth, pages, twice)) - seen
    (by_latest_rate,) = _gains(growth, pages, twice)["latest rate"]
    nearest = np.clip(probed.gain, *sorted([by_curves, by_latest_rate]))
    contradiction = max(abs(probed.gain - nearest) - _CLEAR_CONTRADICTION * probed.error, 0)
    error_of_curves = math.hypot((shares @ errors) * (seen + probed.gain), contradiction)
    return error_of_curves**2 / (error_of_curves**2 + probed.error**2)


def _backtest(growth: Growth, pages: float, multiple: float) -> Backtest:
    (middle,) = _blend(growth, pages, np.array([multiple])).middle
    return Backtest(pages, pages * multiple, math.exp(middle), growth.at(pages * multiple))


def _log(counts: Series) -> Series:
    return np.log(np.maximum(counts, 1))
