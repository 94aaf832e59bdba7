"""Which pages to visit again, and how fresh the copies are. docs/recrawl.md gives the reasons.

A visit's gain is what the wait for it has come to cost. Taking the greatest gain each time spaces a page's visits so
that one more would do as much for it as for any other page, which is the best that a budget can do.
"""

from typing import NamedTuple

import numpy as np

from raycrawl.config.job import Recrawl
from raycrawl.schedule.recrawl.change_rates import RATES, Floats, Indexes

# The shares of the visits that go by each column of `merits`.
_SHARES = np.array([0.73, 0.25, 0.02])
_FUTURE = 3  # a copy is taken to be kept for this many times as long again
_SPACINGS = np.geomspace(0.03, 300, 24)  # that a page might be given, in usual waits
_SMALL = 1e-3


class Pages(NamedTuple):
    """One entry for each page. Times are in seconds."""

    beliefs: Floats  # see rates.py
    waited: Floats  # since it was last asked for
    weights: Floats
    flagged: Floats  # the chance that it has changed, by a sitemap's word alone
    births: Floats  # new pages a second that it leads to


def merits(pages: Pages, settings: Recrawl, share: float, watched: float) -> Floats:
    """For each page its gain; that with what a visit would teach; and its wait, so that none is given up for good.

    `share` of the pages are about to be visited, and the crawl has been kept for `watched`.
    """
    waited, weights = pages.waited, pages.weights
    if settings.policy != "optimal":
        gain = weights * waited * (pages.beliefs @ RATES if settings.policy == "proportional" else 1)
        return np.stack([gain] * len(_SHARES), axis=1)
    changes = np.outer(waited, RATES)
    unchanged = np.exp(-changes)
    # 1 - (1 + x)e^-x, over x squared
    bend = np.where(changes < _SMALL, 0.5 - changes / 3, (1 - (1 + changes) * unchanged) / (changes**2 + 1e-300))
    if settings.goal == "age":
        usual, if_stale, for_links = waited**2 * _mean(pages, 0.5 - bend), waited**2 / 2, waited**3 / 3
    else:
        usual, for_links = waited * _mean(pages, changes * bend), waited**2 / 2
        if_stale = _mean(pages, -np.expm1(-changes) / RATES)
    gain = weights * (usual + pages.flagged * (if_stale - usual)) + pages.births * for_links
    if settings.goal == "age":
        return np.stack([gain, gain, waited], axis=1)
    lesson = _lesson(pages, unchanged, price=float(np.quantile(gain, 1 - min(share, 1))))
    return np.stack([gain, gain + _FUTURE * watched * lesson, waited], axis=1)


def _lesson(pages: Pages, unchanged: Floats, price: float) -> Floats:
    """The freshness that knowing a visit's answer would add, through a better spacing of the later ones.

    Without it a page that changes every hour is long mistaken for one that changes every week, since both have
    changed at every weekly visit. One early visit tells them apart.
    """
    spacings = _SPACINGS * max(float(np.median(pages.waited)), 1.0)
    changes = np.outer(RATES, spacings)
    freshness = -np.expm1(-changes) / changes

    def at_best(beliefs: Floats) -> Floats:
        worth = pages.weights[:, None] * (beliefs @ freshness) - np.outer(beliefs.sum(axis=1), price / spacings)
        best: Floats = worth.max(axis=1)
        return best

    if_same = pages.beliefs * unchanged
    return at_best(if_same) + at_best(pages.beliefs - if_same) - at_best(pages.beliefs)


def choose(merits: Floats, hosts: Indexes, room: Floats, most: int, luck: np.random.Generator) -> Indexes:
    """The pages to visit, best first. `room` is, for each page, the most that its host can take."""
    ranks = np.argsort(np.argsort(-merits, axis=0, kind="stable"), axis=0)
    # By luck, so that a column with a small share gets its turns in short lists too.
    order = np.argsort(((ranks + luck.random(len(_SHARES))) / _SHARES).min(axis=1), kind="stable")
    by_host = np.argsort(hosts[order], kind="stable")
    sorted_hosts, before = hosts[order][by_host], np.empty(len(order), np.int64)
    before[by_host] = np.arange(len(order)) - np.searchsorted(sorted_hosts, sorted_hosts)
    chosen: Indexes = order[before < room[order]][:most]
    return chosen


def staleness(pages: Pages) -> tuple[Floats, Floats]:
    """For each page the chance that its copy is fresh, and the copy's expected age."""
    waited, changes = pages.waited, np.outer(pages.waited, RATES)
    stale_share = np.where(changes < _SMALL, changes / 2, 1 + np.expm1(-changes) / (changes + 1e-300))
    age = waited * _mean(pages, stale_share)
    return (1 - pages.flagged) * _mean(pages, np.exp(-changes)), np.maximum(age, pages.flagged * waited / 2)


def _mean(pages: Pages, by_rate: Floats) -> Floats:
    means: Floats = np.einsum("ij,ij->i", pages.beliefs, by_rate)
    return means
