"""How often pages change. A page changes as a Poisson process, and its rate is known only as a spread over RATES.

A page gets few visits, so most of what is known of it is borrowed: from all pages, from its host's other pages as far
as they prove alike, and from what the site says. A host's Last-Modified counts until its own answers contradict it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.int64]

HOUR, YEAR = 3600.0, 365 * 86400.0
RATES = np.geomspace(1 / (20 * YEAR), 1.0, 42)  # changes a second

_LOG_RATES = np.log(RATES)
# Before any evidence: every rate from yearly to hourly is as likely, and those beyond fade out.
_BEYOND = np.maximum(np.maximum(np.log(1 / YEAR) - _LOG_RATES, _LOG_RATES - np.log(1 / HOUR)), 0)
_USUAL = np.exp(-_BEYOND) / np.exp(-_BEYOND).sum()
_USUAL_PAGES, _FITS = 20, 4  # _USUAL weighs as much as this many pages
_STRANGERS = (3.0, 30.0, 300.0, 1e9)  # how much all pages may weigh, against each of a host's own
_SLACK = 2.0  # dates are in whole seconds
_MOST_CONTRADICTED = 0.05
_HINT_WIDTH, _HINT_ODDS = 1.5, 3.0


class Looks(NamedTuple):
    """Visits that showed how a page stood. Times are in seconds, and NaN where they are not known."""

    page: Indexes
    gap: Floats  # since the look before
    changed: Flags
    age: Floats  # by Last-Modified


class Evidence:
    def __init__(self, hosts: Indexes) -> None:
        """`hosts` numbers each page's host, from 0."""
        self._hosts, pages = hosts, len(hosts)
        self._plain = np.zeros((pages, len(RATES)))  # log-likelihoods from changes alone
        self._dated = np.zeros((pages, len(RATES)))  # and if the dates are true
        self._dates, self._contradictions = np.zeros(pages), np.zeros(pages)

    def add(self, looks: Looks) -> None:
        page, gap, changed, age = looks
        is_first, has_date = np.isnan(gap), ~np.isnan(age)
        changed, is_dated_change = changed & ~is_first, has_date & (changed | is_first)
        quiet = np.outer(self._sums(page, np.where(changed | is_first, 0, gap)), RATES)
        undated = self._some_change(page, gap, changed & ~has_date) - quiet
        self._plain += undated + self._some_change(page, gap, changed & has_date)
        self._dated += undated + np.outer(self._sums(page, is_dated_change), _LOG_RATES)
        self._dated -= np.outer(self._sums(page, np.where(is_dated_change, np.maximum(age, 0), 0)), RATES)
        is_amiss = np.where(changed, age > gap + _SLACK, age < gap - _SLACK)
        self._dates += self._sums(page, has_date)
        self._contradictions += self._sums(page, is_amiss | (age < _SLACK))  # many give the time of the request

    def hint(self, intervals: Floats) -> None:
        """What sites say of the time between changes. It only tips the balance."""
        distance = (_LOG_RATES + np.log(intervals)[:, None]) / _HINT_WIDTH
        nudge = np.nan_to_num(np.log1p(_HINT_ODDS * np.exp(-(distance**2) / 2)))
        self._plain += nudge
        self._dated += nudge

    def beliefs(self) -> Floats:
        """For each page, the probability of each of RATES."""
        hosts = self._hosts
        is_honest = np.bincount(hosts, self._contradictions) <= _MOST_CONTRADICTED * np.bincount(hosts, self._dates)
        logs = np.where(is_honest[hosts, None], self._dated, self._plain)
        likelihoods = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
        common = _USUAL
        for _ in range(_FITS):
            counts = common * (likelihoods.T @ (1 / (likelihoods @ common)))
            common = (counts + _USUAL_PAGES * _USUAL) / (len(hosts) + _USUAL_PAGES)
        return _normalised(likelihoods * self._priors(likelihoods, common))

    def _priors(self, likelihoods: Floats, common: Floats) -> Floats:
        """A page's neighbours count for as much as best predicts each page from the others."""
        hosts, own = self._hosts, _normalised(likelihoods * common)
        neighbours = np.maximum(np.stack([np.bincount(hosts, column) for column in own.T], axis=1)[hosts] - own, 0)
        by_neighbours, by_all = np.einsum("ij,ij->i", neighbours, likelihoods), likelihoods @ common
        others = np.bincount(hosts)[hosts] - 1
        weight = max(_STRANGERS, key=lambda w: float(np.log((by_neighbours + w * by_all) / (others + w)).sum()))
        priors: Floats = neighbours + weight * common
        return priors

    def _sums(self, page: Indexes, amounts: Floats | Flags) -> Floats:
        return np.bincount(page, amounts, len(self._hosts)).astype(float)

    def _some_change(self, page: Indexes, gap: Floats, among: Flags) -> Floats:
        page, gap = page[among], np.maximum(gap[among], 1e-3)
        return np.stack([self._sums(page, np.log(-np.expm1(-rate * gap))) for rate in RATES], axis=1)


def _normalised(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares
