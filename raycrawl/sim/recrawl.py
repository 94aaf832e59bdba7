"""Simulates a recrawl: a web whose pages change, and a copy of it that is kept fresh in virtual time.

Each page changes as a Poisson process with a rate of its own. The visits are chosen by the estimates and policies of a
real recrawl, from `schedule.recrawl`. The simulation knows when each page really changed, so it can report the true
freshness beside the estimated one. No page is created or deleted, and a request takes no time.
"""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from raycrawl.config.job import Job
from raycrawl.config.section import Section
from raycrawl.config.values import Count, PositiveCount, Seconds
from raycrawl.schedule.recrawl.change_rates import HOUR, RATES, YEAR, ChangeEvidence, Floats, Indexes, Observations
from raycrawl.schedule.recrawl.revisits import Pace, PageEstimates, choose_revisits, revisit_scores, staleness

DAY = 86400.0

# A sweep is as many visits as there are pages. Each sweep gets this many plans, within the bounds on their total.
_PLANS_FOR_A_SWEEP, _FEWEST_PLANS, _MOST_PLANS = 10, 100, 2000
_SEARCHES = 3  # `requests_saved` runs this many further simulations.

Share = Annotated[float, Field(ge=0, le=1)]
Interval = Annotated[Seconds, Field(ge=1)]


class ChangeSettings(Section):
    """The keys of `--web` for `raycrawl simulate --recrawl`."""

    seed: Count = 0
    pages: Annotated[PositiveCount, Field(le=200_000)] = 5000
    hosts: Annotated[PositiveCount, Field(le=200_000)] = 100
    slowest: Interval = YEAR  # These two bound the mean time between a page's changes.
    fastest: Interval = HOUR
    alike: Share = 0.0  # This share of the pages changes at the rate of their host.
    honest_dates: Share = 0.0  # This share of the hosts sends a true Last-Modified header.
    false_dates: Share = 0.0  # This share of the hosts sends a false one. The others send none.
    visits_per_day: Annotated[float, Field(gt=0, le=1e9)] = 500.0
    days: Annotated[float, Field(gt=0, le=10_000)] = 200.0
    rates_known: bool = False  # The policy is told the true rates, and need not estimate them.

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.fastest > self.slowest:
            raise ValueError("fastest must be no longer than slowest")
        if self.honest_dates + self.false_dates > 1:
            raise ValueError("honest_dates and false_dates add up to more than 1")
        if self.sweeps > _MOST_PLANS:
            raise ValueError(f"a page may get {_MOST_PLANS:,} visits on average; lower days or visits_per_day")
        return self

    @property
    def sweeps(self) -> float:
        """The mean number of visits that a page gets."""
        return self.visits_per_day * self.days / self.pages


class RecrawlScores(NamedTuple):
    """How fresh a policy kept the copy, as means over the second half of the time. Ages are in seconds."""

    freshness: float
    estimated_freshness: float
    age: float
    estimated_age: float
    requests: int  # This is the total over the whole time.


class ChangingWeb:
    """The true state of every page. The web has always been changing, and was copied whole at time 0.

    Changes are drawn only when a page is visited, which is exact because a Poisson process has no memory.
    """

    def __init__(self, settings: ChangeSettings) -> None:
        self._rng = rng = np.random.default_rng(settings.seed)
        self.hosts = np.arange(settings.pages) % settings.hosts
        count = min(settings.hosts, settings.pages)
        own, of_host = self._draw_rates(settings.pages, settings), self._draw_rates(count, settings)[self.hosts]
        self.rates = np.where(rng.random(settings.pages) < settings.alike, of_host, own)
        self.importance = 1 + rng.pareto(1.5, settings.pages)
        place = (self.hosts + 0.5) / count
        self._is_honest, self._is_false = place < settings.honest_dates, 1 - place < settings.false_dates
        self._last_change = -rng.exponential(1 / self.rates)
        self.stale_from = rng.exponential(1 / self.rates)  # This is each page's first change after its last visit.

    def _draw_rates(self, count: int, settings: ChangeSettings) -> Floats:
        """Log-uniform rates, one from each quantile.

        The luck of a plain random sample would move the freshness by as much as the choice of policy does.
        """
        places = (self._rng.permutation(count) + self._rng.random(count)) / count
        rates: Floats = (settings.slowest / settings.fastest) ** places / settings.slowest
        return rates

    def visit(self, pages: Indexes, times: Floats, gaps: Floats) -> Observations:
        """Visit the pages at these times, and return what a crawler would observe. `gaps` are passed through."""
        changed = self.stale_from[pages] <= times
        # These give the time back to the latest change, and the time ahead to the next.
        back, ahead = self._rng.exponential(size=(2, len(pages)))
        latest = np.maximum(self.stale_from[pages], times - back / self.rates[pages])
        self._last_change[pages] = np.where(changed, latest, self._last_change[pages])
        self.stale_from[pages] = np.where(changed, times + ahead / self.rates[pages], self.stale_from[pages])
        # Half of the hosts with false dates give the time of the request, and half give a date that never moves.
        false_age = np.where(self.hosts[pages] % 2, 0.0, times + YEAR)
        age = np.where(self._is_honest[pages], times - self._last_change[pages], np.nan)
        return Observations(pages, gaps, changed, np.where(self._is_false[pages], false_age, age))


def simulate_recrawl(settings: ChangeSettings, job: Job) -> RecrawlScores:
    """Simulate the job's recrawl policy on a web with these settings."""
    figures, requests = zip(*_periods(settings, job), strict=True)
    return RecrawlScores._make([*np.mean(figures[len(figures) // 2 :], axis=0).tolist(), sum(requests)])


def _periods(settings: ChangeSettings, job: Job) -> Iterator[tuple[list[float], int]]:
    """For the period of each plan, the first four figures of `RecrawlScores` and the number of visits.

    A period is planned at its start, and its visits are made at random times within it.
    """
    web, rng, count = ChangingWeb(settings), np.random.default_rng([settings.seed, 1]), settings.pages
    plans = min(max(round(_PLANS_FOR_A_SWEEP * settings.sweeps), _FEWEST_PLANS), _MOST_PLANS)
    period, visits = settings.days * DAY / plans, settings.visits_per_day * settings.days / plans
    weights = web.importance / web.importance.mean() if job.recrawl.importance != "equal" else np.ones(count)
    for_a_host = period / max(job.politeness.delay, 1e-3)
    evidence, visited, none = ChangeEvidence(web.hosts), np.zeros(count), np.zeros(count)
    evidence.add(web.visit(np.arange(count), visited, np.full(count, np.nan)))
    for plan in range(plans):
        now, most, room = plan * period, _whole_number(visits, plan), np.full(count, _whole_number(for_a_host, plan))
        beliefs = _certain_beliefs(web.rates) if settings.rates_known else evidence.beliefs()
        pages = PageEstimates(beliefs, now + period / 2 - visited, weights, none, none)
        pace = Pace(
            visits / count, now, min(now + period / 2, period * count / min(visits, for_a_host * settings.hosts))
        )
        chosen = choose_revisits(revisit_scores(pages, job.recrawl, pace), web.hosts, room, most, rng)
        times = now + period * rng.random(len(chosen))
        moments = now + period * rng.random(count)  # Each copy is compared with its page at this moment.
        stale_from, visited_before = web.stale_from.copy(), visited.copy()
        evidence.add(web.visit(chosen, times, times - visited[chosen]))
        visited[chosen] = times
        is_renewed = visited <= moments
        age = np.maximum(moments - np.where(is_renewed, web.stale_from, stale_from), 0)
        waited = moments - np.where(is_renewed, visited, visited_before)
        chance_fresh, expected_age = staleness(pages._replace(waited=waited))
        yield [float(np.mean(weights * each)) for each in (age == 0, chance_fresh, age, expected_age)], len(chosen)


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
