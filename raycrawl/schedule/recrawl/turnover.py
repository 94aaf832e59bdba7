"""Estimates how many pages have been born and have died since the last visits, and from that the crawl's coverage.

*Coverage* is the share of the live pages that the crawl holds. A new page is found by a revisit of a page that links to
it, and counts as a *birth* of that page. Each page has births at a steady rate of its own, and the pages of a host die
at a common rate. Both are estimated from the time for which each page has been watched.

A page's own count is not enough. The recrawl returns soonest to the pages that have had births, so most undiscovered
pages hang from those that have had none yet. Each rate is therefore drawn towards the mean of all, as far as the counts
prove to be alike. docs/recrawl.md compares the estimate with the simulator's truth.
"""

import math
from typing import NamedTuple

import numpy as np

from raycrawl.schedule.recrawl.change_rates import Flags, Floats, Indexes

_BIRTHS_OF_A_SEED = (
    0.5  # In choosing visits, a seed is credited with this many more, as new links tend to appear there.
)
# These are the shapes that are tried for the gamma prior of a rate. The larger the shape, the more alike are the rates.
_SHAPES = np.geomspace(0.003, 30, 9)
_FITTING_STEPS = 5
_INSTANT = 1e-3  # A time that is divided by is taken to be at least this many seconds.


class UrlHistory(NamedTuple):
    """What the visits have shown of each URL that was requested. Each array has one entry for each URL."""

    hosts: Indexes  # This is the number of the URL's host. Hosts are numbered from 0.
    is_live: Flags  # The URL was a page at its last visit.
    is_deleted: Flags  # It had been a page, and a recrawl has found it gone.
    is_seed: Flags
    births: Floats
    # These seconds lie between the first visit and the last. A deleted page is taken to have been watched until halfway
    # between the last visit that found it live and the next.
    watched: Floats
    unseen: Floats  # This many seconds have passed since the last visit.


class PageCounts(NamedTuple):
    """The numbers from which coverage follows. Those of several sets of URLs can be added up."""

    stored: float = 0.0  # This many URLs were live at their last visits.
    surviving: float = 0.0  # This many of those are expected to be live now.
    deleted: float = 0.0
    undiscovered: float = 0.0  # This many pages are expected to have been born since the last visits.


def discovery_rates(urls: UrlHistory) -> Floats:
    """The new pages a second that each URL is credited with when visits are chosen."""
    births = np.where(urls.is_deleted, 0, urls.births + np.where(urls.is_seed, _BIRTHS_OF_A_SEED, 0))
    rates: Floats = births / np.maximum(urls.watched + urls.unseen, _INSTANT)
    return rates


def death_rates(urls: UrlHistory) -> Floats:
    """For each URL, the chance that it dies in a second. That is the same for all live pages of a host."""
    deaths = np.bincount(urls.hosts, urls.is_deleted).astype(float)
    watched = np.bincount(urls.hosts, np.where(urls.is_live | urls.is_deleted, urls.watched, 0)).astype(float)
    return np.where(urls.is_live, _expected_rates(deaths, watched)[urls.hosts], 0)


def count_pages(urls: UrlHistory) -> PageCounts:
    birth_rates, was_page = np.zeros(len(urls.births)), urls.is_live | urls.is_deleted
    # Seeds get a prior of their own, because they tend to be the pages that announce new ones.
    for group in (was_page & urls.is_seed, was_page & ~urls.is_seed):
        birth_rates[group] = _expected_rates(urls.births[group], urls.watched[group])
    return PageCounts(
        stored=float(urls.is_live.sum()),
        surviving=float(np.exp(-death_rates(urls) * urls.unseen)[urls.is_live].sum()),
        deleted=float(urls.is_deleted.sum()),
        undiscovered=float((birth_rates * urls.unseen)[urls.is_live].sum()),
    )


def coverage(counts: PageCounts, waiting_share: float) -> float:
    """The share of the live pages that are stored.

    `waiting_share` is the number of URLs that are waiting or were left out, divided by the number that are finished.
    They are expected to give pages as often as the finished URLs did, and those pages to die and to lead to new ones as
    the stored pages do.
    """
    waiting = waiting_share * (counts.stored + counts.deleted) / max(counts.stored, 1)
    return 1 / ((1 + waiting) * (1 + counts.undiscovered / max(counts.surviving, 1)))


def _expected_rates(events: Floats, watched: Floats) -> Floats:
    """The expected rate of each of several Poisson processes, which had these events in these times.

    The rates are taken to come from one gamma distribution, which is fitted to the counts by maximum likelihood.
    """
    if not events.any():
        return np.zeros(len(events))
    watched, (counts, repeats) = np.maximum(watched, _INSTANT), np.unique(events, return_counts=True)

    def prior_time(shape: float) -> float:
        """The prior with this shape weighs as much as watching for this long, and seeing `shape` events."""
        mean = events.sum() / watched.sum()
        for _ in range(_FITTING_STEPS):
            weights = 1 / (watched + shape / mean)
            mean = (events @ weights) / (watched @ weights)
        return float(shape / mean)

    def log_likelihood(prior: tuple[float, float]) -> float:
        shape, time = prior
        ways = repeats @ [math.lgamma(count + shape) - math.lgamma(shape) for count in counts]
        return float(ways + len(events) * shape * math.log(time) - (events + shape) @ np.log(watched + time))

    shape, time = max(((shape, prior_time(shape)) for shape in _SHAPES), key=log_likelihood)
    rates: Floats = (events + shape) / (watched + time)
    return rates
