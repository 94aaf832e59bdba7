"""Domain reputation, and the budgets of requests that follow from it: IRLbot's STAR and BEAST.

Pages and host names are free to a spammer, but domains cost money. So reputation is the number of other domains that
link to a domain, and all its hosts share one budget a round. A domain that a seed names is never held to it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

LEAST_BUDGET = 10
_RANKED = 10_000  # domains that get more; all of them in a smaller crawl
_STEEPNESS = 0.75  # so that the best of 10,000 gets 10,000
_MOST_PER_VOTE = 2  # early in a crawl a small ring of domains can outrank all others


@dataclass(slots=True, eq=False)
class Domain:
    name: str
    reputation: int = 0
    is_named: bool = False
    round: int = 0
    spent: int = 0  # in that round


class Ranking:
    """The budget for each reputation, given how many of the crawl's domains have each. Ties take the lowest rank."""

    def __init__(self, domains_by_reputation: Mapping[int, int]) -> None:
        self._reputations = sorted(domains_by_reputation)
        counts = [domains_by_reputation[each] for each in reversed(self._reputations)]
        self._at_least = [*accumulate(counts, initial=0)][::-1]
        self._ranked = min(self._at_least[0], _RANKED)

    def budget(self, domain: Domain) -> float:
        rank = 1 if domain.is_named else self._at_least[bisect_left(self._reputations, domain.reputation)]
        budget: float = LEAST_BUDGET * max(self._ranked / max(rank, 1), 1) ** _STEEPNESS
        return budget if domain.is_named else min(budget, max(_MOST_PER_VOTE * domain.reputation, LEAST_BUDGET))


class DomainBudgets:
    """The domains of one shard."""

    def __init__(self) -> None:
        self.domains: dict[str, Domain] = {}
        self.domains_by_reputation: Counter[int] = Counter()
        self.ranking = Ranking({})
        self.round, self.scale = 0, 1.0
        self.spent = self.spent_in_round = 0

    def domain(self, name: str) -> Domain:
        if name not in self.domains:
            self.domains[name] = Domain(name)
            self.domains_by_reputation[0] += 1
        return self.domains[name]

    def add_vote(self, domain: Domain) -> None:
        self.domains_by_reputation[domain.reputation] -= 1
        if not self.domains_by_reputation[domain.reputation]:
            del self.domains_by_reputation[domain.reputation]
        domain.reputation += 1
        self.domains_by_reputation[domain.reputation] += 1

    def begin_round(self, number: int, scale: float) -> None:
        self.round, self.scale, self.spent_in_round = number, scale, 0

    def left(self, domain: Domain) -> int:
        """The budget is the one that the domain has now, so a new vote counts at once."""
        budget = round(self.scale * self.ranking.budget(domain))
        return max(budget - (domain.spent if domain.round == self.round else 0), 0)

    def charge(self, domain: Domain, count: int) -> None:
        if domain.round != self.round:
            domain.round, domain.spent = self.round, 0
        domain.spent += count
        self.spent += count
        self.spent_in_round += count
