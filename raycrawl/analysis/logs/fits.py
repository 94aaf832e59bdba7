"""Fits of the Zipf, Pareto and log-normal laws. Each function takes distinct values, and how often each occurs."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_RELIABLE_COUNT = 5  # A URL with this many requests has a count that chance does not distort much.
_FEWEST_RANKS = 10
_FEWEST_SIZES_IN_TAIL = 50
_FEWEST_DISTINCT = 10
_TAIL_STARTS_TRIED = 60
_NORMAL = NormalDist()


class _Tail(NamedTuple):
    """A Pareto law that was fitted to the sizes from the index `start` up. The best fit sorts first."""

    distance: float  # This is the largest difference between the law and the data, as in the Kolmogorov-Smirnov test.
    alpha: float
    start: int


def zipf_slope(requests: Array, urls: Array) -> float | None:
    """Return the s in requests ∝ rank^-s, by maximum likelihood, or None if there are too few URLs.

    `urls[i]` URLs were each requested `requests[i]` times, and `requests` is in descending order. URLs that were
    requested only a few times are left out where there are enough others. Most URLs as unpopular as those were never
    requested at all, so they would bend the line.
    """
    least = next((n for n in (_RELIABLE_COUNT, 2, 1) if urls[requests >= n].sum() >= _FEWEST_RANKS), None)
    if least is None:
        return None
    counts = np.repeat(requests[requests >= least], urls[requests >= least])[: 10**6]
    log_ranks = np.log(np.arange(1, len(counts) + 1))
    wanted, low, high = np.average(log_ranks, weights=counts), 0.0, 16.0
    # The likeliest slope is the one at which the law has the same mean log rank as the data. Bisection finds it.
    for _ in range(16):
        slope = (low + high) / 2
        if np.average(log_ranks, weights=np.exp(-slope * log_ranks)) > wanted:
            low = slope
        else:
            high = slope
    return round(low, 3)


def concentration(requests: Array, urls: Array, shares: Array) -> list[float]:
    """For each of `shares`, return the share of the requests that goes to that share of the most requested URLs."""
    by_urls, by_requests = np.cumsum([0, *urls]), np.cumsum([0, *(requests * urls)])
    return list(np.interp(np.ceil(shares * by_urls[-1]), by_urls, by_requests / by_requests[-1]).tolist())


def size_laws(sizes: Array, counts: Array) -> dict[str, dict[str, float] | None]:
    """Fit a Pareto tail and a log-normal body to `sizes`, which are in ascending order.

    In the tail, P(size > x) falls as x^-alpha. The tail starts in the upper half of the data, at the size from which
    the law fits best. A law is None if there is too little data for it.
    """
    logs, above = np.log(sizes), np.cumsum(counts[::-1])[::-1]
    starts = np.flatnonzero(((above >= _FEWEST_SIZES_IN_TAIL) & (2 * above <= counts.sum()))[:-_FEWEST_DISTINCT])
    if not len(starts):
        return {"lognormal": _lognormal(logs, counts, math.inf), "pareto": None}
    wanted = np.geomspace(above[starts[0]], above[starts[-1]], _TAIL_STARTS_TRIED)
    tried = np.unique(np.clip(np.searchsorted(-above, -wanted), starts[0], starts[-1]))
    _, alpha, start = min(_tail(logs[i:] - logs[i], counts[i:], i) for i in tried.tolist())
    pareto = {"alpha": alpha, "from_bytes": round(sizes[start]), "share": float(above[start] / above[0])}
    return {"lognormal": _lognormal(logs[:start], counts[:start], logs[start]), "pareto": pareto}


def _tail(logs: Array, counts: Array, start: int) -> _Tail:
    """Fit a Pareto law. `logs` are the logarithms of the ratios of the tail's sizes to its first size."""
    alpha, below = float(counts.sum() / (counts @ logs)), np.cumsum(counts) / counts.sum()
    law = -np.expm1(-alpha * logs)
    return _Tail(float(max(np.abs(law - below).max(), np.abs(law[1:] - below[:-1]).max())), alpha, start)


def _lognormal(logs: Array, counts: Array, cut: float) -> dict[str, float] | None:
    """Fit a normal law to the logarithms of the sizes, which have been cut off at `cut`.

    Both mu and sigma would be too low if the part above the cut were ignored. So that part is filled in from the law
    itself, and the fit is repeated (expectation-maximisation).
    """
    if counts.sum() < _FEWEST_DISTINCT or len(logs) < 2:
        return None
    seen_mean = mu = float(np.average(logs, weights=counts))
    seen_square = float(np.average(logs**2, weights=counts))
    sigma = math.sqrt(max(seen_square - mu**2, 1e-12))
    for _ in range(100 if cut < math.inf else 0):
        z = (cut - mu) / sigma
        missing, density = min(1 - _NORMAL.cdf(z), 0.9), _NORMAL.pdf(z)
        square = (1 - missing) * seen_square + missing * (mu**2 + sigma**2) + sigma * (cut + mu) * density
        mu = (1 - missing) * seen_mean + missing * mu + sigma * density
        sigma = math.sqrt(max(square - mu**2, 1e-12))
    return {"mu": mu, "sigma": sigma}
