"""Estimates how often each page changes.

A page is taken to change as a Poisson process. Its rate is never known exactly, so the estimate is a *belief*: a
probability for each rate in the fixed grid `RATES`. The belief is a likelihood times a prior.

- The likelihood comes from the page's own visits. After a gap t, a page with rate r is unchanged with probability
  exp(-r * t). A true Last-Modified header says more, because it gives the time of the latest change. The dates of a
  host are used unless its own responses contradict too many of them.
- A deploy or a checkout gives many files one date, whether or not they have changed. So a date that pages share shows
  only that they have not changed since. Otherwise a site that was just deployed would seem to change every minute.
- A page gets few visits, so the prior matters most. It is fitted to all pages together, and is then mixed with the
  beliefs about the other pages of the same host, as far as the pages of a host prove to be alike.

What a site claims, such as a sitemap's `changefreq`, shifts the belief only a little.

Every two-dimensional array here has a row for each page and a column for each rate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.int64]

HOUR, YEAR = 3600.0, 365 * 86400.0
RATES = np.geomspace(1 / (20 * YEAR), 1.0, 42)  # These are in changes a second.

_LOG_RATES = np.log(RATES)
# Before there is any evidence, all rates from yearly to hourly are equally likely, and those beyond are less so.
_BEYOND = np.maximum(np.maximum(np.log(1 / YEAR) - _LOG_RATES, _LOG_RATES - np.log(1 / HOUR)), 0)
_DEFAULT_PRIOR = np.exp(-_BEYOND) / np.exp(-_BEYOND).sum()
_DEFAULT_PRIOR_PAGES = 20  # In the fit to all pages, the default prior weighs as much as this many pages.
_FITTING_STEPS = 4
# Against the other pages of a host, the prior of all pages weighs as much as one of these numbers of pages.
_COMMON_WEIGHTS = (3.0, 30.0, 300.0, 1e9)
_DATE_TOLERANCE = 2.0  # HTTP dates are in whole seconds, so ages and gaps may disagree by this many seconds.
_MOST_CONTRADICTED = 0.05  # If more than this share of a host's dates is contradicted, none of them is used.
# A hint is a bell curve over the logarithm of the rate, with this width. It multiplies the odds at its peak by 1 + 3.
_HINT_WIDTH, _HINT_ODDS = 1.5, 3.0


class Observations(NamedTuple):
    """Visits that showed whether a page had changed, one entry for each. Times are in seconds, or NaN if unknown."""

    page: Indexes
    gap: Floats  # This is the time since the page's previous visit. It is NaN for a first visit.
    changed: Flags
    age: Floats  # This is the time since the page's last change, according to its Last-Modified header.
    is_date_shared: Flags  # Another page of the host has the same Last-Modified, give or take a few seconds.


class ChangeEvidence:
    """Adds up the observations of a fixed set of pages, and turns them into beliefs.

    It keeps two log-likelihoods for each page, one that ignores Last-Modified and one that trusts it. Which one applies
    is decided last, in `beliefs`, when all of the host's dates have been seen.
    """

    def __init__(self, hosts: Indexes) -> None:
        """`hosts` gives the number of each page's host. Hosts are numbered from 0."""
        self._hosts, pages = hosts, len(hosts)
        self._without_dates = np.zeros((pages, len(RATES)))
        self._with_dates = np.zeros((pages, len(RATES)))
        self._dates, self._contradictions = np.zeros(pages), np.zeros(pages)

    def add(self, observations: Observations) -> None:
        page, gap, changed, age, is_date_shared = observations
        is_first, has_date = np.isnan(gap), ~np.isnan(age)
        changed = changed & ~is_first
        is_dated_change = has_date & ~is_date_shared & (changed | is_first)
        # The log-likelihood of an unchanged page is -rate * gap.
        unchanged = np.outer(self._sums(page, np.where(changed | is_first, 0, gap)), RATES)
        undated = self._log_chance_of_change(page, gap, changed & ~is_dated_change) - unchanged
        self._without_dates += undated + self._log_chance_of_change(page, gap, changed & is_dated_change)
        # A change with a true date has the density rate * exp(-rate * age). A shared date at a first visit gives only
        # the second factor, which is the chance of no change since that date.
        quiet_time = np.where(is_dated_change | (has_date & is_first), np.maximum(age, 0), 0)
        self._with_dates += undated + np.outer(self._sums(page, is_dated_change), _LOG_RATES)
        self._with_dates -= np.outer(self._sums(page, quiet_time), RATES)
        # A changed page must be dated after the previous visit, and an unchanged page before it.
        is_contradicted = np.where(changed, age > gap + _DATE_TOLERANCE, age < gap - _DATE_TOLERANCE)
        self._dates += self._sums(page, has_date)
        # An age of about 0 is false too, because many servers give the time of the request as Last-Modified.
        self._contradictions += self._sums(page, is_contradicted | (age < _DATE_TOLERANCE))

    def hint(self, intervals: Floats) -> None:
        """Add the seconds between changes that the site claims for each page, or NaN if it claims nothing."""
        distance = (_LOG_RATES + np.log(intervals)[:, None]) / _HINT_WIDTH
        nudge = np.nan_to_num(np.log1p(_HINT_ODDS * np.exp(-(distance**2) / 2)))
        self._without_dates += nudge
        self._with_dates += nudge

    def beliefs(self) -> Floats:
        """For each page, the probability of each of RATES."""
        hosts = self._hosts
        is_honest = np.bincount(hosts, self._contradictions) <= _MOST_CONTRADICTED * np.bincount(hosts, self._dates)
        logs = np.where(is_honest[hosts, None], self._with_dates, self._without_dates)
        likelihoods = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
        # Fit one prior to all pages, by a few steps of expectation-maximisation.
        common = _DEFAULT_PRIOR
        for _ in range(_FITTING_STEPS):
            counts = common * (likelihoods.T @ (1 / (likelihoods @ common)))
            common = (counts + _DEFAULT_PRIOR_PAGES * _DEFAULT_PRIOR) / (len(hosts) + _DEFAULT_PRIOR_PAGES)
        return _normalised(likelihoods * self._priors(likelihoods, common))

    def _priors(self, likelihoods: Floats, common: Floats) -> Floats:
        """The prior of each page, not normalised: the beliefs about its host's other pages, plus the common prior.

        The common prior gets the weight that best predicts each page from the other pages of its host.
        """
        hosts, own = self._hosts, _normalised(likelihoods * common)
        neighbours = np.maximum(np.stack([np.bincount(hosts, column) for column in own.T], axis=1)[hosts] - own, 0)
        by_neighbours, by_all = np.einsum("ij,ij->i", neighbours, likelihoods), likelihoods @ common
        others = np.bincount(hosts)[hosts] - 1
        weight = max(_COMMON_WEIGHTS, key=lambda w: float(np.log((by_neighbours + w * by_all) / (others + w)).sum()))
        priors: Floats = neighbours + weight * common
        return priors

    def _sums(self, page: Indexes, amounts: Floats | Flags) -> Floats:
        """The sum of the amounts for each page. For flags, that is the number of true ones."""
        return np.bincount(page, amounts, len(self._hosts)).astype(float)

    def _log_chance_of_change(self, page: Indexes, gap: Floats, among: Flags) -> Floats:
        """The log-likelihood of at least one change in each gap that `among` selects, summed for each page."""
        page, gap = page[among], np.maximum(gap[among], 1e-3)
        return np.stack([self._sums(page, np.log(-np.expm1(-rate * gap))) for rate in RATES], axis=1)


def _normalised(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares
