"""The forecast that the frontier probes give. They are a random sample of the pages that a crawl has yet to fetch.

A probe's worth is the number of URLs that it alone links to. By Good-Turing, the mean of that over a random sample is
how many new URLs one more waiting page would bring.

A few pages bring most of the new URLs, and a small sample has either none of those or too many. So the mean is taken of
square roots, and scaled back by the ratio that holds over the crawl's pages. This is a ratio estimator.
"""

import math
from typing import NamedTuple

import numpy as np

from raycrawl.analysis.coverage.growth import Growth, Series

_START = 1 / 16  # This first share of a crawl is left out of the ratio, since its index pages are like no later ones.
_LEAST_SPREAD = 0.15  # Probes that all found the same are still taken to have this standard deviation.
_GROWTH_POWER = 0.8  # The new URLs grow as this power of the crawl's size, since later pages repeat more links.
# A forecast's error is taken to have two parts: this share of the sample's standard error, and this share of the gain.
# They were tuned to give the probes the weight that makes the best blend.
_SAMPLING_ERROR, _BIAS = 0.4, 0.15


class ProbeForecast(NamedTuple):
    """The new URLs that are expected from doubling the crawl, and the likely error in that number."""

    gain: float
    error: float
    sample_size: float  # The probes are worth as much as this many of equal weight.

    def gain_at(self, multiples: Series) -> Series:
        return np.array(self.gain * (multiples**_GROWTH_POWER - 1) / (2**_GROWTH_POWER - 1))


def probe_forecast(growth: Growth, pages: float) -> ProbeForecast | None:
    """Forecast from the first `pages` of the crawl alone. It returns None if those have no probe."""
    probes = growth.probes
    if probes is None or not len(roots := np.sqrt(probes.exclusive(pages))):
        return None
    # An early probe was drawn from a frontier that has largely been fetched since, so it counts for less.
    weights = probes.steps[: len(roots)] ** 2
    weights /= weights.sum()
    mean = float(weights @ roots)
    standard_error = math.sqrt(weights**2 @ ((roots - mean) ** 2 + _LEAST_SPREAD**2))
    linked, damped = (
        growth.at(pages, each) - growth.at(_START * pages, each) for each in (probes.linked, probes.damped)
    )
    scale = pages * (linked + 1) / (damped + 1)
    error = math.hypot(_SAMPLING_ERROR * standard_error, _BIAS * mean)
    return ProbeForecast(scale * mean, scale * error, sample_size=1 / float(weights @ weights))
