"""A web whose pages change, and a copy of it that is kept up in virtual time by the real estimates and policies."""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from raycrawl.config.job import Job, Section
from raycrawl.config.values import Count, PositiveCount, Seconds
from raycrawl.schedule.recrawl.change_rates import HOUR, RATES, YEAR, ChangeEvidence, Floats, Indexes, Observations
from raycrawl.schedule.recrawl.revisits import PageEstimates, choose_revisits, revisit_scores, staleness

DAY = 86400.0

_PLANS_FOR_A_SWEEP, _FEWEST_PLANS, _MOST_PLANS = 10, 100, 2000
_SEARCHES = 3

Share = Annotated[float, Field(ge=0, le=1)]
Interval = Annotated[Seconds, Field(ge=1)]


class ChangeSettings(Section):
    seed: Count = 0
    pages: Annotated[PositiveCount, Field(le=200_000)] = 5000
    hosts: Annotated[PositiveCount, Field(le=200_000)] = 100
    slowest: Interval = YEAR  # between a page's changes, on average
    fastest: Interval = HOUR
    alike: Share = 0.0  # pages that change at their host's rate
    honest_dates: Share = 0.0  # hosts
    false_dates: Share = 0.0
    visits_per_day: Annotated[float, Field(gt=0, le=1e9)] = 500.0
    days: Annotated[float, Field(gt=0, le=10_000)] = 200.0
    rates_known: bool = False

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
        return self.visits_per_day * self.days / self.pages


class Upkeep(NamedTuple):
    """Means over the second half of the time. Ages are in seconds."""

    freshness: float
    estimated_freshness: float
    age: float
    estimated_age: float
    requests: int


class ChangingWeb:
    """It has been changing for ever, and was copied whole at time 0."""

    def __init__(self, settings: ChangeSettings) -> None:
        self._luck = luck = np.random.default_rng(settings.seed)
        self.hosts = np.arange(settings.pages) % settings.hosts
        count = min(settings.hosts, settings.pages)
        own, of_host = self._spread(settings.pages, settings), self._spread(count, settings)[self.hosts]
        self.rates = np.where(luck.random(settings.pages) < settings.alike, of_host, own)
        self.importance = 1 + luck.pareto(1.5, settings.pages)
        place = (self.hosts + 0.5) / count
        self._is_honest, self._is_false = place < settings.honest_dates, 1 - place < settings.false_dates
        self._last_change = -luck.exponential(1 / self.rates)
        self.stale_from = luck.exponential(1 / self.rates)  # each page's first change since its last visit

    def _spread(self, count: int, settings: ChangeSettings) -> Floats:
        """Log-uniform, with one from each quantile: a plain sample would move freshness by as much as a policy does."""
        places = (self._luck.permutation(count) + self._luck.random(count)) / count
        rates: Floats = (settings.slowest / settings.fastest) ** places / settings.slowest
        return rates

    def visit(self, pages: Indexes, times: Floats, gaps: Floats) -> Observations:
        changed, back, ahead = self.stale_from[pages] <= times, *self._luck.exponential(size=(2, len(pages)))
        latest = np.maximum(self.stale_from[pages], times - back / self.rates[pages])
        self._last_change[pages] = np.where(changed, latest, self._last_change[pages])
        self.stale_from[pages] = np.where(changed, times + ahead / self.rates[pages], self.stale_from[pages])
        # Half of the hosts that lie give the time of the request, and half a date that never moves.
        lie = np.where(self.hosts[pages] % 2, 0.0, times + YEAR)
        age = np.where(self._is_honest[pages], times - self._last_change[pages], np.nan)
        return Observations(pages, gaps, changed, np.where(self._is_false[pages], lie, age))


def keep_up(settings: ChangeSettings, job: Job) -> Upkeep:
    figures, requests = zip(*_periods(settings, job), strict=True)
    return Upkeep._make([*np.mean(figures[len(figures) // 2 :], axis=0).tolist(), sum(requests)])


def _periods(settings: ChangeSettings, job: Job) -> Iterator[tuple[list[float], int]]:
    """Each period is planned at its start, and its visits are spread over it in no order."""
    web, luck, count = ChangingWeb(settings), np.random.default_rng([settings.seed, 1]), settings.pages
    plans = min(max(round(_PLANS_FOR_A_SWEEP * settings.sweeps), _FEWEST_PLANS), _MOST_PLANS)
    period, visits = settings.days * DAY / plans, settings.visits_per_day * settings.days / plans
    weights = web.importance / web.importance.mean() if job.recrawl.importance != "equal" else np.ones(count)
    for_a_host = period / max(job.politeness.delay, 1e-3)
    evidence, visited, none = ChangeEvidence(web.hosts), np.zeros(count), np.zeros(count)
    evidence.add(web.visit(np.arange(count), visited, np.full(count, np.nan)))
    for plan in range(plans):
        now, most, room = plan * period, _whole(visits, plan), np.full(count, _whole(for_a_host, plan))
        beliefs = _certainty(web.rates) if settings.rates_known else evidence.beliefs()
        pages = PageEstimates(beliefs, now + period / 2 - visited, weights, none, none)
        chosen = choose_revisits(revisit_scores(pages, job.recrawl, visits / count, now), web.hosts, room, most, luck)
        times = now + period * luck.random(len(chosen))
        moments = now + period * luck.random(count)  # at which each copy is judged
        stale_from, visited_before = web.stale_from.copy(), visited.copy()
        evidence.add(web.visit(chosen, times, times - visited[chosen]))
        visited[chosen] = times
        is_renewed = visited <= moments
        age = np.maximum(moments - np.where(is_renewed, web.stale_from, stale_from), 0)
        guesses = staleness(pages._replace(waited=moments - np.where(is_renewed, visited, visited_before)))
        yield [float(np.mean(weights * each)) for each in (age == 0, guesses[0], age, guesses[1])], len(chosen)


def _whole(mean: float, plan: int) -> int:
    """Whole numbers that keep to a mean from plan to plan."""
    return math.floor((plan + 1) * mean) - math.floor(plan * mean)


def _certainty(rates: Floats) -> Floats:
    """Beliefs that lie on the two of RATES around each true rate."""
    places = np.interp(np.log(rates), np.log(RATES), np.arange(len(RATES)))
    beliefs: Floats = np.maximum(1 - np.abs(places[:, None] - np.arange(len(RATES))), 0)
    return beliefs


def requests_saved(settings: ChangeSettings, job: Job, own: float, wanted: float) -> float | None:
    """The share of the visits that a policy with freshness `own` can do without, and still have `wanted`."""
    if own <= wanted:
        return None
    enough, too_few, cut = (0.0, own), None, -0.4  # logarithms of shares of the visits, each with its freshness
    for _ in range(_SEARCHES):
        fewer = settings.model_copy(update={"visits_per_day": settings.visits_per_day * math.exp(cut)})
        if (freshness := keep_up(fewer, job).freshness) >= wanted:
            enough = cut, freshness
        else:
            too_few = cut, freshness
        if too_few is None:
            cut *= 2
        else:
            cut = float(np.interp(wanted, (too_few[1], enough[1]), (too_few[0], enough[0])))
    return 1 - math.exp(cut if too_few else enough[0])
