"""Chooses the pages to visit again, and estimates how fresh the stored copies are.

*Freshness* is the share of copies that match the live page. *Age* is the mean time since a copy went stale, and is 0
for a fresh copy. The job's `recrawl.goal` says which of the two to optimise. Its default, `blend`, is the
freshness less a cost for the age.

Under the policy `optimal`, each page has a *gain*, which grows with the time since its last visit. For freshness, with
a rate of change r and a wait t, the gain is (1 - (1 + r * t) * exp(-r * t)) / r, averaged over the belief about r.
Always visiting the page with the greatest gain spaces the visits so that one more visit would help every page equally.
That is the best use of a fixed number of requests.

The gain in freshness never exceeds 1 / r, so that goal gives up on pages that change too fast to follow. The gain in
age approaches t ** 2 / 2 for such a page, so under the other two goals its turn always comes.

The gain alone never corrects a wrong belief. So the visits are divided among three scores: the gain, the gain plus the
value of what the visit would teach, and the wait. docs/recrawl.md has measurements.
"""

from typing import NamedTuple

import numpy as np

from raycrawl.config.job import Recrawl
from raycrawl.schedule.recrawl.change_rates import RATES, Floats, Indexes

WEIGHT_IF_NO_PAGE = 0.1  # This is the importance of a URL that gave a redirect or an error. A page has 1.
# Each column of `revisit_scores` chooses this share of the visits.
_SHARES = np.array([0.73, 0.25, 0.02])
# Under the goal `blend`, an age of one sweep costs this much freshness. A cost for each day would suit only one budget:
# it would count for nothing if pages were visited hourly, and for everything if they were visited yearly.
_COST_OF_AGE = 0.035
# Dropping a dead page's copy raises the freshness, by about this share of what making a stale copy fresh would.
_WORTH_OF_A_REMOVAL = 0.5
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
    death_rates: Floats  # This is the chance that the page dies in a second.


class Pace(NamedTuple):
    """How the whole crawl is being kept up. It is the same for all batches, so that their scores can be compared."""

    share: float  # This share of the pages is about to be visited.
    crawl_age: float  # The crawl began this many seconds ago.
    sweep_time: float  # The latest *sweep*, which is as many requests as there are pages, began this many seconds ago.


class _Goal(NamedTuple):
    """The policy `optimal` maximises `freshness` times the freshness, less `age` times the age in seconds."""

    freshness: float
    age: float


def revisit_scores(pages: PageEstimates, settings: Recrawl, pace: Pace) -> Floats:
    """A row of three scores for each page: its gain, its gain plus the value of learning, and its wait.

    The policies `uniform` and `proportional` have one score, which fills all three columns.
    """
    waited = pages.waited
    if settings.policy != "optimal":
        gain = pages.weights * waited * (pages.beliefs @ RATES if settings.policy == "proportional" else 1)
        return np.stack([gain] * len(_SHARES), axis=1)
    goals = {"blend": _Goal(1, _COST_OF_AGE / max(pace.sweep_time, 1.0)), "freshness": _Goal(1, 0), "age": _Goal(0, 1)}
    goal, unchanged = goals[settings.goal], np.exp(-np.outer(waited, RATES))
    gain = _gain(pages, unchanged, goal)
    if settings.goal == "age":
        return np.stack([gain, gain, waited], axis=1)
    price = float(np.quantile(gain, 1 - min(pace.share, 1)))
    learning = _value_of_learning(pages, unchanged, goal, price)
    future = _FUTURE_FACTOR * pace.crawl_age
    # What is learned of a page is of use only for as long as the page lives.
    return np.stack([gain, gain + learning * future / (1 + future * pages.death_rates), waited], axis=1)


def _gain(pages: PageEstimates, unchanged: Floats, goal: _Goal) -> Floats:
    """What a visit now would gain. `unchanged` is the chance, at each rate, that the page has not changed."""
    waited, changes = pages.waited, np.outer(pages.waited, RATES)
    # This is (1 - (1 + x) * exp(-x)) / x ** 2, where x is the expected number of changes.
    shape = np.where(changes < _SMALL, 0.5 - changes / 3, (1 - (1 + changes) * unchanged) / (changes**2 + 1e-300))
    # The parts are the usual gain, that if the page is known to be stale, and those from new links and from deaths.
    usual = goal.freshness * waited * _mean(pages, changes * shape) + goal.age * waited**2 * _mean(pages, 0.5 - shape)
    if_stale = goal.freshness * _mean(pages, -np.expm1(-changes) / RATES) + goal.age * waited**2 / 2
    for_links = goal.freshness * waited**2 / 2 + goal.age * waited**3 / 3
    for_deaths = goal.freshness * _WORTH_OF_A_REMOVAL * waited**2 / 2 + goal.age * waited**3 / 3
    own = usual + pages.flagged * (if_stale - usual) + pages.death_rates * for_deaths
    gain: Floats = pages.weights * own + pages.discovery_rates * for_links
    return gain


def _value_of_learning(pages: PageEstimates, unchanged: Floats, goal: _Goal, price: float) -> Floats:
    """What the result of one visit would add to the goal, by allowing a better spacing of the later visits.

    Without this, a page that changes every hour is long mistaken for one that changes every week, because both have
    changed at every weekly visit. One early visit tells them apart. `price` is the cost of a visit, which is the least
    gain among the pages that are about to be visited.
    """
    spacings = _SPACINGS * max(float(np.median(pages.waited)), 1.0)
    changes = np.outer(RATES, spacings)
    freshness = -np.expm1(-changes) / changes
    age = spacings * np.where(changes < _SMALL, changes / 6, 0.5 - (1 - freshness) / changes)
    value = goal.freshness * freshness - goal.age * age

    def at_best(beliefs: Floats) -> Floats:
        """The value less the cost of the visits, under the best spacing for these beliefs."""
        worth = pages.weights[:, None] * (beliefs @ value) - np.outer(beliefs.sum(axis=1), price / spacings)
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
    chosen: Indexes = order[places_within_hosts(hosts[order]) < room[order]][:most]
    return chosen


def places_within_hosts(hosts: Indexes) -> Indexes:
    """For each entry of a list of hosts, how many earlier entries name the same host."""
    by_host, places = np.argsort(hosts, kind="stable"), np.empty(len(hosts), np.int64)
    places[by_host] = np.arange(len(hosts)) - np.searchsorted(hosts[by_host], hosts[by_host])
    return places


def staleness(pages: PageEstimates) -> tuple[Floats, Floats]:
    """Two arrays: the chance that each page's copy is fresh, and the copy's expected age in seconds."""
    # A copy goes stale when its page changes, and also when it dies.
    waited, changes = pages.waited, pages.waited[:, None] * (RATES + pages.death_rates[:, None])
    stale_share = np.where(changes < _SMALL, changes / 2, 1 + np.expm1(-changes) / (changes + 1e-300))
    age = waited * _mean(pages, stale_share)
    return (1 - pages.flagged) * _mean(pages, np.exp(-changes)), np.maximum(age, pages.flagged * waited / 2)


def _mean(pages: PageEstimates, by_rate: Floats) -> Floats:
    """Average a quantity over each page's belief about its rate."""
    means: Floats = np.einsum("ij,ij->i", pages.beliefs, by_rate)
    return means
