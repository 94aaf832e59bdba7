"""How many nodes a longer crawl would have seen. Pure arithmetic on a growth curve; docs/coverage.md has the method.

No one curve fits every web. So several are blended, each by how well it would have foretold this crawl's own past,
and the blend's errors on that past give the interval. Errors are logarithms of ratios throughout.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]

LEAST_PAGES = 50
MULTIPLES: Series = 2 ** (np.arange(321) / 32)  # from 1 to 1,024

_TESTS, _TESTS_PER_HALVING, _LEAST_PAGES_TO_TEST = 12, 4, 6
_FADING = 0.75  # the weight of a test, against the next later one
_LEAST_ERROR = 0.005
# Tuned so that nine intervals in ten hold the truth.
_WIDTH_OF_ERRORS, _WIDTH_OF_DISAGREEMENT, _WIDTH_OF_COUNTING = 1.35, 0.6, 1.645


class Growth(NamedTuple):
    """Running totals, after each number of pages."""

    pages: Series
    seen: Series
    once: Series  # nodes seen exactly once
    twice: Series
    finished: Series | None = None  # of URLs only

    def at(self, pages: float, series: Series | None = None) -> float:
        return float(np.interp(pages, self.pages, self.seen if series is None else series))


class Test(NamedTuple):
    """What the blend would have said at `pages`, knowing nothing later, of the crawl at `until`."""

    pages: float
    until: float
    estimate: float
    actual: float


class Forecast(NamedTuple):
    """Nodes seen, at each of MULTIPLES."""

    estimate: Series
    low: Series
    high: Series
    weights: dict[str, float]
    tests: list[Test]


def forecast(growth: Growth) -> Forecast:
    pages, seen = float(growth.pages[-1]), float(growth.seen[-1])
    weights, doublings = _weights(growth, pages), np.log2(MULTIPLES)
    middle, disagreement = _blend(growth, pages, MULTIPLES, weights)
    tests = [_test(growth, then, multiple) for then, multiple in _past(pages)]
    errors = [_log(np.array(test[2:])) @ (1, -1) / math.log2(test.until / test.pages) for test in tests]
    estimate = np.maximum(np.exp(middle), seen)
    # Where links have never led to a new node, as with the hosts of one site, chance has no part.
    counting = np.sqrt(estimate - seen + np.minimum(doublings, 1) * (seen > growth.seen[0])) / np.maximum(estimate, 1)
    width = np.sqrt(
        _WIDTH_OF_ERRORS**2 * np.mean(np.square(errors)) * doublings
        + (_WIDTH_OF_DISAGREEMENT * doublings * disagreement) ** 2
        + (_WIDTH_OF_COUNTING * counting) ** 2
    )
    low, high = np.maximum(estimate * np.exp(-width), seen), estimate * np.exp(np.minimum(width, 20))
    return Forecast(estimate, np.maximum.accumulate(low), np.maximum.accumulate(high), weights, tests)


def _gains(growth: Growth, pages: float, multiples: Series) -> dict[str, Series]:
    """The new nodes that each curve expects, knowing only the first `pages`."""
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
    """The gain over more stretches of the crawl, if each falls short of the one before as the latest did."""
    ratio = min((latest + 0.5) / (earlier + 0.5), 0.9999)
    return latest * ratio * (1 - ratio**stretches) / (1 - ratio)


def _past(pages: float) -> Iterator[tuple[float, float]]:
    """Earlier sizes of the crawl, the latest first, each with the multiple at which its forecast can be checked."""
    for test in range(1, _TESTS + 1):
        if (then := pages * 2 ** (-test / _TESTS_PER_HALVING)) >= _LEAST_PAGES_TO_TEST:
            yield then, min(2, pages / then)


def _weights(growth: Growth, pages: float) -> dict[str, float]:
    names, errors = list(_gains(growth, pages, MULTIPLES[:1])), []
    for then, multiple in _past(pages):
        guesses = _guesses(growth, then, np.array([multiple]))[:, 0]
        errors.append(abs(guesses - _log(np.array(growth.at(then * multiple)))) / math.log2(multiple))
    usual = np.average(errors, 0, _FADING ** np.arange(len(errors))) if errors else np.ones(len(names))
    merits = (usual + _LEAST_ERROR) ** -2
    return dict(zip(names, (merits / merits.sum()).tolist(), strict=True))


def _guesses(growth: Growth, pages: float, multiples: Series) -> Series:
    return _log(growth.at(pages) + np.array(list(_gains(growth, pages, multiples).values())))


def _blend(growth: Growth, pages: float, multiples: Series, weights: dict[str, float]) -> tuple[Series, Series]:
    """The mean of the curves, and their spread."""
    guesses, shares = _guesses(growth, pages, multiples), np.array(list(weights.values()))
    mean = shares @ guesses
    return mean, np.sqrt(shares @ (guesses - mean) ** 2)


def _test(growth: Growth, pages: float, multiple: float) -> Test:
    middle = _blend(growth, pages, np.array([multiple]), _weights(growth, pages))[0]
    return Test(pages, pages * multiple, math.exp(middle[0]), growth.at(pages * multiple))


def _log(counts: Series) -> Series:
    return np.log(np.maximum(counts, 1))
