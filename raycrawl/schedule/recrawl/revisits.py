"""Chooses the pages to visit again, and estimates how fresh the stored copies are.

*Freshness* is the share of copies that match the live page. *Age* is the mean time since a copy went stale, and is 0
for a fresh copy. The job's `recrawl.goal` says which of the two to optimise.

Under the policy `optimal`, each page has a *gain*, which grows with the time since its last visit. For freshness, with
a rate of change r and a wait t, the gain is (1 - (1 + r * t) * exp(-r * t)) / r, averaged over the belief about r.
Always visiting the page with the greatest gain spaces the visits so that one more visit would help every page equally.
That is the best use of a fixed number of requests.

The gain alone never corrects a wrong belief, and it gives up on pages that change too fast to follow. So the visits are
divided among three scores: the gain, the gain plus the value of what the visit would teach, and the wait.
docs/recrawl.md has measurements.
"""

from typing import NamedTuple

import numpy as np

from raycrawl.config.job import Recrawl
from raycrawl.schedule.recrawl.change_rates import RATES, Floats, Indexes

# Each column of `revisit_scores` chooses this share of the visits.
_SHARES = np.array([0.73, 0.25, 0.02])
_FUTURE_FACTOR = 3  # A crawl is expected to be kept up for this many times as long as it has been so far.
# These are the times between visits that are considered for a page, as multiples of the median wait.
_SPACINGS = np.geomspace(0.03, 300, 24)
_SMALL = 1e-3  # Below this many expected changes, a Taylor series replaces formulas that would lose precision.


class PageEstimates(NamedTuple):
    """What is known of the pages that could be visited. Each array has one entry for each page."""

    beliefs: Floats  # This is the probability of each rate of change: see change_rates.py.
    waited: Floats  # This many seconds have passed since the page was last requested.
    weights: Floats  # This is the page's importance.
    flagged: Floats  # This is the chance that the page has changed, going by its date in a sitemap alone.
    discovery_rates: Floats  # The page leads to this many new pages a second.


def revisit_scores(pages: PageEstimates, settings: Recrawl, share: float, crawl_age: float) -> Floats:
    """A row of three scores for each page: its gain, its gain plus the value of learning, and its wait.

    `share` is the share of the pages that are about to be visited, and `crawl_age` is the seconds since the crawl
    began. The policies `uniform` and `proportional` have one score, which fills all three columns.
    """
    waited, weights = pages.waited, pages.weights
    if settings.policy != "optimal":
        gain = weights * waited * (pages.beliefs @ RATES if settings.policy == "proportional" else 1)
        return np.stack([gain] * len(_SHARES), axis=1)
    changes = np.outer(waited, RATES)
    unchanged = np.exp(-changes)
    # This is (1 - (1 + x) * exp(-x)) / x ** 2, where x is the expected number of changes.
    gain_shape = np.where(changes < _SMALL, 0.5 - changes / 3, (1 - (1 + changes) * unchanged) / (changes**2 + 1e-300))
    # The gain has three parts: the usual gain, the gain if the page is known to be stale, and the gain from new links.
    if settings.goal == "age":
        usual, if_stale, for_links = waited**2 * _mean(pages, 0.5 - gain_shape), waited**2 / 2, waited**3 / 3
    else:
        usual, for_links = waited * _mean(pages, changes * gain_shape), waited**2 / 2
        if_stale = _mean(pages, -np.expm1(-changes) / RATES)
    gain = weights * (usual + pages.flagged * (if_stale - usual)) + pages.discovery_rates * for_links
    if settings.goal == "age":
        return np.stack([gain, gain, waited], axis=1)
    learning = _value_of_learning(pages, unchanged, price=float(np.quantile(gain, 1 - min(share, 1))))
    return np.stack([gain, gain + _FUTURE_FACTOR * crawl_age * learning, waited], axis=1)


def _value_of_learning(pages: PageEstimates, unchanged: Floats, price: float) -> Floats:
    """The freshness that the result of one visit would add, by allowing a better spacing of the later visits.

    Without this, a page that changes every hour is long mistaken for one that changes every week, because both have
    changed at every weekly visit. One early visit tells them apart. `price` is the cost of a visit, which is the least
    gain among the pages that are about to be visited.
    """
    spacings = _SPACINGS * max(float(np.median(pages.waited)), 1.0)
    changes = np.outer(RATES, spacings)
    freshness = -np.expm1(-changes) / changes

    def at_best(beliefs: Floats) -> Floats:
        """The freshness less the cost of the visits, under the best spacing for these beliefs."""
        worth = pages.weights[:, None] * (beliefs @ freshness) - np.outer(beliefs.sum(axis=1), price / spacings)
        best: Floats = worth.max(axis=1)
        return best

    if_same = pages.beliefs * unchanged
    return at_best(if_same) + at_best(pages.beliefs - if_same) - at_best(pages.beliefs)


def choose_revisits(scores: Floats, hosts: Indexes, room: Floats, most: int, rng: np.random.Generator) -> Indexes:
    """The indexes of up to `most` pages to visit, best first.

    The rankings by the three scores are interleaved in proportion to their shares. `room` gives, for each page, the
    most visits that its host can take.
    """
    ranks = np.argsort(np.argsort(-scores, axis=0, kind="stable"), axis=0)
    # A random offset lets a score with a small share pick some pages even when the lists are short.
    order = np.argsort(((ranks + rng.random(len(_SHARES))) / _SHARES).min(axis=1), kind="stable")
    # Count, for each page, the better pages of the same host.
    by_host = np.argsort(hosts[order], kind="stable")
    sorted_hosts, before = hosts[order][by_host], np.empty(len(order), np.int64)
    before[by_host] = np.arange(len(order)) - np.searchsorted(sorted_hosts, sorted_hosts)
    chosen: Indexes = order[before < room[order]][:most]
    return chosen


def staleness(pages: PageEstimates) -> tuple[Floats, Floats]:
    """Two arrays: the chance that each page's copy is fresh, and the copy's expected age in seconds."""
    waited, changes = pages.waited, np.outer(pages.waited, RATES)
    stale_share = np.where(changes < _SMALL, changes / 2, 1 + np.expm1(-changes) / (changes + 1e-300))
    age = waited * _mean(pages, stale_share)
    return (1 - pages.flagged) * _mean(pages, np.exp(-changes)), np.maximum(age, pages.flagged * waited / 2)


def _mean(pages: PageEstimates, by_rate: Floats) -> Floats:
    """Average a quantity over each page's belief about its rate."""
    means: Floats = np.einsum("ij,ij->i", pages.beliefs, by_rate)
    return means
