"""Simulates a recrawl: it keeps a copy of a web that changes, in virtual time.

The visits are chosen by the estimates and policies of a real recrawl, from `schedule.recrawl`, which are told only what
the visits have shown. The simulation also knows the true state of the web, from changing_web.py, so it can report the
true freshness, age and coverage beside the estimated ones. A request takes no time.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from raycrawl.config.job import Job
from raycrawl.schedule.recrawl.change_rates import RATES, ChangeEvidence, Floats, Indexes
from raycrawl.schedule.recrawl.revisits import (
    WEIGHT_IF_NO_PAGE,
    Pace,
    PageEstimates,
    choose_revisits,
    places_within_hosts,
    revisit_scores,
    staleness,
)
from raycrawl.schedule.recrawl.turnover import UrlHistory, count_pages, coverage, death_rates, discovery_rates
from raycrawl.sim.changing_web import DAY, MOST_SWEEPS, ChangeSettings, ChangingWeb

# A sweep is as many visits as there are pages. Each sweep gets this many plans, within the bounds on their total.
_PLANS_FOR_A_SWEEP, _FEWEST_PLANS, _MOST_PLANS = 10, 100, MOST_SWEEPS
_SEARCHES = 3  # `requests_saved` runs this many further simulations.


class RecrawlScores(NamedTuple):
    """How well a policy kept the copy, as means over the second half of the time. Ages are in seconds."""

    freshness: float
    estimated_freshness: float
    age: float
    estimated_age: float
    coverage: float
    estimated_coverage: float
    requests: int  # This is the total over the whole time.


class _Copy:
    """What the crawler has seen of a web, which it copied whole at time 0. It stands in for a crawl's output.

    Each array has an entry for every page that will ever live. That of a page which was never requested is not used.
    """

    def __init__(self, web: ChangingWeb, settings: ChangeSettings) -> None:
        self._web, count = web, len(web.hosts)
        self.evidence = ChangeEvidence(web.hosts)
        self.seen_at = np.full(count, np.nan)
        self.is_page, self._was_page = np.zeros(count, bool), np.zeros(count, bool)
        # If no page is ever born, the recrawl is taken to look for none, and so gives its seeds no extra visits.
        self._is_seed = np.arange(count) < (web.lives.homes if settings.births_per_day else 0)
        self._births, self._watched = np.zeros(count), np.zeros(count)
        self._credited_to = np.full(count, -1)  # A revisit of this page led to the URL. It is -1 until that happens.
        self.waiting: Indexes = np.zeros(0, np.int64)  # These URLs were found and are not yet requested, oldest first.
        self.visit(np.arange(settings.pages), np.zeros(settings.pages))

    @property
    def known(self) -> Indexes:
        """The URLs that have been requested."""
        return np.flatnonzero(~np.isnan(self.seen_at))

    def visit(self, pages: Indexes, times: Floats) -> None:
        """Request the pages at these times, and let the URLs that they newly link to wait."""
        web, is_new = self._web, np.isnan(self.seen_at)
        gaps, is_live = times - self.seen_at[pages], times < web.lives.dies_at[pages]
        self.evidence.add(web.visit(pages, times, gaps))
        self.seen_at[pages] = times
        self._watched[pages] += np.where(self.is_page[pages], np.where(is_live, gaps, gaps / 2), 0)
        self.is_page[pages] = is_live
        self._was_page |= self.is_page
        np.add.at(self._births, self._credited_to[is_new & self.is_page & (self._credited_to >= 0)], 1)
        sources, targets = web.lives.links(pages, times)
        is_found = self._credited_to[targets] < 0
        sources, targets = sources[is_found], targets[is_found]
        self._credited_to[targets] = np.where(is_new[sources], self._credited_to[sources], sources)
        self.waiting = np.concatenate([self.waiting[~np.isin(self.waiting, pages)], targets])

    def history(self, now: float) -> UrlHistory:
        """The history of the `known` URLs."""
        known, is_deleted, unseen = self.known, self._was_page & ~self.is_page, now - self.seen_at
        every = UrlHistory(
            self._web.hosts, self.is_page, is_deleted, self._is_seed, self._births, self._watched, unseen
        )
        return UrlHistory._make(column[known] for column in every)


def simulate_recrawl(settings: ChangeSettings, job: Job) -> RecrawlScores:
    """Simulate the job's recrawl policy on a web with these settings."""
    figures, requests = zip(*_Recrawl(settings, job).periods(), strict=True)
    return RecrawlScores._make([*np.mean(figures[len(figures) // 2 :], axis=0).tolist(), sum(requests)])


class _Recrawl:
    """One simulation. Each period of its time is planned at its start, and its visits fall at random within it."""

    def __init__(self, settings: ChangeSettings, job: Job) -> None:
        self._settings, self._job, self._rng = settings, job, np.random.default_rng([settings.seed, 1])
        self._web = web = ChangingWeb(settings)
        self._copy = _Copy(web, settings)
        self._plans = min(max(round(_PLANS_FOR_A_SWEEP * settings.sweeps), _FEWEST_PLANS), _MOST_PLANS)
        self._period = settings.days * DAY / self._plans
        self._visits = settings.visits_per_day * settings.days / self._plans  # This is the mean for a period.
        importance = web.importance if job.recrawl.importance == "pagerank" else np.ones(len(web.hosts))
        self._importance = importance / importance.mean()
        self._requests_before = [0]  # So many requests were made before each period that has begun.

    def periods(self) -> Iterator[tuple[list[float], int]]:
        """For each period, the figures of `RecrawlScores` that are means, and the number of requests."""
        web, copy, rng = self._web, self._copy, self._rng
        for plan in range(self._plans):
            now = plan * self._period
            known, history = copy.known, copy.history(now)
            true_coverage = float(np.mean(copy.is_page[web.lives.are_live(now)]))
            coverages = [true_coverage, coverage(count_pages(history), len(copy.waiting) / len(known))]
            pages = self._estimates(known, history._replace(unseen=history.unseen + self._period / 2))
            chosen = self._choose(plan, known, pages)
            times = now + self._period * rng.random(len(chosen))
            moments = now + self._period * rng.random(len(known))  # Each copy is compared with its page at this moment.
            before = web.stale_from[known], copy.seen_at[known], copy.is_page[known]
            copy.visit(chosen, times)
            after = web.stale_from[known], copy.seen_at[known], copy.is_page[known]
            stale_from, seen_at, is_page = np.where(copy.seen_at[known] <= moments, after, before)
            age = np.maximum(moments - stale_from, 0)
            chance_fresh, expected_age = staleness(pages._replace(waited=moments - seen_at))
            weights = np.where(is_page, self._importance[known], 0)
            means = [float(np.average(each, weights=weights)) for each in (age == 0, chance_fresh, age, expected_age)]
            self._requests_before.append(self._requests_before[-1] + len(chosen))
            yield means + coverages, len(chosen)

    def _estimates(self, known: Indexes, history: UrlHistory) -> PageEstimates:
        if self._settings.rates_known:
            beliefs = _certain_beliefs(self._web.rates[known])
        else:
            beliefs = self._copy.evidence.beliefs()[known]
        weights, none = np.where(history.is_live, 1, WEIGHT_IF_NO_PAGE) * self._importance[known], np.zeros(len(known))
        rates = discovery_rates(history) if self._job.recrawl.discovery else none
        return PageEstimates(beliefs, history.unseen, weights, none, rates, death_rates(history))

    def _choose(self, plan: int, known: Indexes, pages: PageEstimates) -> Indexes:
        """The revisits and the new URLs of a period. Each kind gets the requests that the other cannot use."""
        job, hosts, waiting = self._job, self._web.hosts, self._copy.waiting
        now, most = plan * self._period, _whole_number(self._visits, plan)
        room = np.full(self._web.lives.homes, _whole_number(self._period / max(job.politeness.delay, 1e-3), plan))
        new = waiting[:0]
        if len(waiting) and job.recrawl.discovery:
            most_new = min(max(_whole_number(job.recrawl.discovery * self._visits, plan), most - len(known)), most)
            new = waiting[places_within_hosts(hosts[waiting]) < room[hosts[waiting]]][:most_new]
            room -= np.bincount(hosts[new], minlength=len(room))
        requests, stored = self._requests_before, self._copy.is_page.sum()
        sweep_began = self._period * float(np.interp(requests[-1] - stored, requests, np.arange(len(requests))))
        pace = Pace(self._visits / len(known), now, max(now - sweep_began, self._period))
        scores = revisit_scores(pages, job.recrawl, pace)
        revisits = choose_revisits(scores, hosts[known], room[hosts[known]], most - len(new), self._rng)
        return np.concatenate([known[revisits], new])


def _whole_number(mean: float, plan: int) -> int:
    """The whole number for this plan, out of a series that has the given mean."""
    return math.floor((plan + 1) * mean) - math.floor(plan * mean)


def _certain_beliefs(rates: Floats) -> Floats:
    """Beliefs that put all the probability on the two of `RATES` that lie around each true rate."""
    places = np.interp(np.log(rates), np.log(RATES), np.arange(len(RATES)))
    beliefs: Floats = np.maximum(1 - np.abs(places[:, None] - np.arange(len(RATES))), 0)
    return beliefs


class _Trial(NamedTuple):
    """The freshness that a policy reached with a share of the visits. The share is given as its logarithm."""

    log_share: float
    freshness: float


def requests_saved(settings: ChangeSettings, job: Job, own: float, wanted: float) -> float | None:
    """The share of the visits that a policy with freshness `own` can do without, and still have freshness `wanted`.

    It is None if the policy has nothing to spare. The search cuts the visits until they are too few, and then
    interpolates between the last trial that had enough and the last that had too few.
    """
    if own <= wanted:
        return None
    enough, too_few, log_share = _Trial(0.0, own), None, -0.4
    for _ in range(_SEARCHES):
        fewer = settings.model_copy(update={"visits_per_day": settings.visits_per_day * math.exp(log_share)})
        trial = _Trial(log_share, simulate_recrawl(fewer, job).freshness)
        if trial.freshness >= wanted:
            enough = trial
        else:
            too_few = trial
        if too_few is None:
            log_share *= 2
        else:
            freshnesses, log_shares = (too_few.freshness, enough.freshness), (too_few.log_share, enough.log_share)
            log_share = float(np.interp(wanted, freshnesses, log_shares))
    return 1 - math.exp(log_share if too_few else enough.log_share)
