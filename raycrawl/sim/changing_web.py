"""The web on which a recrawl is simulated. Its pages change, and may also be born and die.

Each page changes as a Poisson process with a rate of its own. A new page gets one link, from a live page of its host.
That changes the linking page, and is the only way in which a crawler can learn of the new one. When a page dies, the
links that it held move to its host's home page, which never dies. So every live page can be reached.
"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from raycrawl.config.section import Section
from raycrawl.config.values import Count, PositiveCount, Seconds
from raycrawl.schedule.recrawl.change_rates import HOUR, YEAR, Flags, Floats, Indexes, Observations

DAY = 86400.0

MOST_SWEEPS = 2000
_MOST_PAGES = 200_000
_DRAWS_OF_A_PARENT = 20  # If so many draws give only dead pages, a home page gets the link to the new page.

Share = Annotated[float, Field(ge=0, le=1)]
Interval = Annotated[Seconds, Field(ge=1)]


class ChangeSettings(Section):
    """The keys of `--web` for `raycrawl simulate --recrawl`."""

    seed: Count = 0
    pages: Annotated[PositiveCount, Field(le=_MOST_PAGES)] = 5000
    hosts: Annotated[PositiveCount, Field(le=_MOST_PAGES)] = 100
    slowest: Interval = YEAR  # These two bound the mean time between a page's changes.
    fastest: Interval = HOUR
    alike: Share = 0.0  # This share of the pages changes at the rate of their host.
    honest_dates: Share = 0.0  # This share of the hosts sends a true Last-Modified header.
    false_dates: Share = 0.0  # This share of the hosts sends a false one. The others send none.
    visits_per_day: Annotated[float, Field(gt=0, le=1e9)] = 500.0
    days: Annotated[float, Field(gt=0, le=10_000)] = 200.0
    births_per_day: Annotated[float, Field(ge=0, le=1e9)] = 0.0
    linked_from_home: Share = 0.5  # This share of the new pages is linked from a home page, and the rest from any page.
    lifetime: Interval | None = None  # This is the mean time for which a page lives. By default none dies.
    rates_known: bool = False  # The policy is told the true rates, and need not estimate them.

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.fastest > self.slowest:
            raise ValueError("fastest must be no longer than slowest")
        if self.honest_dates + self.false_dates > 1:
            raise ValueError("honest_dates and false_dates add up to more than 1")
        if self.sweeps > MOST_SWEEPS:
            raise ValueError(f"a page may get {MOST_SWEEPS:,} visits on average; lower days or visits_per_day")
        if self.births_per_day * self.days > _MOST_PAGES:
            raise ValueError(f"at most {_MOST_PAGES:,} pages may be born; lower days or births_per_day")
        return self

    @property
    def has_turnover(self) -> bool:
        """Whether pages are born or die."""
        return self.births_per_day > 0 or self.lifetime is not None

    @property
    def sweeps(self) -> float:
        """The mean number of visits that a page gets."""
        return self.visits_per_day * self.days / self.pages


class Lives:
    """When each page is born and dies, and which page links to it. All of that is drawn in advance.

    The pages of time 0 come first, starting with the home pages. The others follow in the order of their births.
    """

    def __init__(self, settings: ChangeSettings) -> None:
        rng, old, end = np.random.default_rng([settings.seed, 2]), settings.pages, settings.days * DAY
        self.homes = min(settings.hosts, old)
        births = np.sort(end * rng.random(round(settings.births_per_day * settings.days)))
        self.born_at = np.concatenate([np.zeros(old), births])
        self.dies_at = np.full(len(self.born_at), np.inf)
        if settings.lifetime:
            mortal = self.born_at[self.homes :]
            self.dies_at[self.homes :] = mortal + rng.exponential(settings.lifetime, len(mortal))
        self._new = np.arange(old, len(self.born_at))
        self._parents = self._draw_parents(settings.linked_from_home, rng)
        self.hosts = np.arange(len(self.born_at)) % self.homes  # The number of a host is that of its home page.
        for page, parent in zip(self._new, self._parents, strict=True):
            self.hosts[page] = self.hosts[parent]
        # Each of these events changes a page: it gains a link, it takes over a dead page's link, or it dies.
        has_moved = self.dies_at[self._parents] < self.dies_at[self._new]
        pages = np.concatenate([self._parents, self.hosts[self._new][has_moved], np.arange(len(self.hosts))])
        times = np.concatenate([births, self.dies_at[self._parents][has_moved], self.dies_at])
        self._event_pages, self._event_times = pages[times <= end], times[times <= end]

    def _draw_parents(self, linked_from_home: float, rng: np.random.Generator) -> Indexes:
        """For each new page, the page that first links to it. A few pages get most of the links, by a Pareto law."""
        new = self._new
        weights = np.cumsum(rng.pareto(1.5, len(self.born_at)))
        parents: Indexes = np.searchsorted(weights, weights[self.homes - 1] * rng.random(len(new)))
        is_open = rng.random(len(new)) >= linked_from_home
        for _ in range(_DRAWS_OF_A_PARENT):
            drawn = np.searchsorted(weights, weights[new - 1] * rng.random(len(new)))
            is_taken = is_open & (self.dies_at[drawn] > self.born_at[new])
            parents[is_taken], is_open = drawn[is_taken], is_open & ~is_taken
        return parents

    def are_live(self, now: float) -> Flags:
        return (self.born_at <= now) & (now < self.dies_at)

    def next_events(self, pages: Indexes, times: Floats) -> Floats:
        """For each of these pages, when it next gains a link or dies after its time. That may be infinite."""
        is_later = self._event_times > self._by_page(pages, times)[self._event_pages]
        firsts = np.full(len(self.hosts), np.inf)
        np.minimum.at(firsts, self._event_pages[is_later], self._event_times[is_later])
        return firsts[pages]

    def links(self, pages: Indexes, times: Floats) -> tuple[Indexes, Indexes]:
        """The links to new pages that visits at these times see, as the sources and the targets.

        A link to a page goes away when that page dies.
        """
        new, visited_at, homes = self._new, self._by_page(pages, times), self.hosts[self._new]
        moved_at = self.dies_at[self._parents]
        is_on_parent = visited_at[self._parents] < moved_at
        sources = np.where(is_on_parent, self._parents, homes)
        seen_at = visited_at[sources]
        is_seen = (
            (is_on_parent | (seen_at >= moved_at)) & (self.born_at[new] <= seen_at) & (seen_at < self.dies_at[new])
        )
        return sources[is_seen], new[is_seen]

    def _by_page(self, pages: Indexes, times: Floats) -> Floats:
        """The time of each page's visit, or NaN for a page that has none."""
        by_page = np.full(len(self.hosts), np.nan)
        by_page[pages] = times
        return by_page


class ChangingWeb:
    """The true state of every page. The web has always been changing, and was copied whole at time 0.

    Changes are drawn only when a page is visited, which is exact because a Poisson process has no memory.
    """

    def __init__(self, settings: ChangeSettings) -> None:
        self._rng = rng = np.random.default_rng(settings.seed)
        self.lives = Lives(settings)
        self.hosts, pages, count = self.lives.hosts, len(self.lives.hosts), self.lives.homes
        own, of_host = self._draw_rates(pages, settings), self._draw_rates(count, settings)[self.hosts]
        self.rates = np.where(rng.random(pages) < settings.alike, of_host, own)
        self.importance = 1 + rng.pareto(1.5, pages)
        place = (self.hosts + 0.5) / count
        self._is_honest, self._is_false = place < settings.honest_dates, 1 - place < settings.false_dates
        self._last_change = self.lives.born_at - rng.exponential(1 / self.rates)
        # This is each page's first change after its last visit.
        self.stale_from = self.lives.born_at + rng.exponential(1 / self.rates)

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
        edited_at = np.where(changed, times + ahead / self.rates[pages], self.stale_from[pages])
        is_live = times < self.lives.dies_at[pages]
        self.stale_from[pages] = np.where(is_live, np.minimum(edited_at, self.lives.next_events(pages, times)), np.inf)
        # Half of the hosts with false dates give the time of the request, and half give a date that never moves.
        false_age = np.where(self.hosts[pages] % 2, 0.0, times + YEAR)
        age = np.where(self._is_honest[pages], times - self._last_change[pages], np.nan)
        age = np.where(self._is_false[pages], false_age, age)
        return Observations(pages, gaps, changed, np.where(is_live, age, np.nan), np.zeros(len(pages), bool))
