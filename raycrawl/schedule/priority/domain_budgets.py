"""Domain reputation, and the domain budgets that follow from it. The method is that of IRLbot's STAR and BEAST.

Pages and host names are free to a spammer, but domains cost money. So the *reputation* of a domain is the number of
other domains that link to it, and each such domain is one *vote*. All hosts of a domain share one budget of requests,
which rises with the domain's rank by reputation. The crawl goes in *cycles*, and each cycle renews every budget.
coordinator.py decides when a cycle ends, and leases/quota_gate.py makes a domain wait when its budget is used up.

- A URL over budget is put off until a later cycle. It is never dropped.
- A domain that a seed names is never held to its budget.
- Budgets apply only if `Job.has_budgets` is true.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from weakref import WeakValueDictionary

from raycrawl.schedule.tables import Table, TableSpace

LEAST_BUDGET = 10  # Every domain may make this many requests in a cycle.
_RANKED = 10_000  # Only this many of the best domains can get more than the least budget.
_STEEPNESS = 0.75  # With this exponent, the best of 10,000 domains gets a budget of 10,000.
# A budget is also capped by the number of votes, because a small ring of domains can outrank all others early on.
_MOST_PER_VOTE = 2


@dataclass(slots=True, weakref_slot=True, eq=False)
class Domain:
    """A registrable domain, with its reputation and what it has spent."""

    name: str
    reputation: int = 0
    is_named_by_seed: bool = False  # A seed names this domain, or redirects to it.
    cycle: int = 0  # The domain was last charged in this cycle.
    spent: int = 0  # It made this many requests in that cycle.
    put_off_in: int = -1  # In this cycle, one of its hosts was spilled to wait for the next.


class Ranking:
    """The budget for each reputation, given how many of the whole crawl's domains have each reputation.

    Of N ranked domains, the one of rank r gets 10 * (N / r) ** 0.75 requests. Domains with equal reputations all take
    the worst of their ranks.
    """

    def __init__(self, domains_by_reputation: Mapping[int, int]) -> None:
        self._reputations = sorted(domains_by_reputation)
        counts = [domains_by_reputation[each] for each in reversed(self._reputations)]
        # Entry i is the number of domains whose reputation is at least `_reputations[i]`, which is their rank.
        self._at_least = [*accumulate(counts, initial=0)][::-1]
        self._ranked = min(self._at_least[0], _RANKED)

    def budget(self, domain: Domain) -> float:
        """The domain's requests for one cycle, before the cycle's scale is applied."""
        rank = 1 if domain.is_named_by_seed else self._at_least[bisect_left(self._reputations, domain.reputation)]
        budget: float = LEAST_BUDGET * max(self._ranked / max(rank, 1), 1) ** _STEEPNESS
        return budget if domain.is_named_by_seed else min(budget, max(_MOST_PER_VOTE * domain.reputation, LEAST_BUDGET))


class DomainBudgets:
    """The domains of one shard, and what each has spent in the current cycle.

    `ranking`, `cycle` and `scale` come from the coordinator. A new cycle does not touch the
    domains: spending that belongs to an earlier cycle simply counts as 0.

    The hosts of a domain share one `Domain` object. Only this class changes it, so that no change misses the table.
    """

    def __init__(self, space: TableSpace) -> None:
        self._domains = Table[Domain]("domains", space)
        self._in_use = WeakValueDictionary[str, Domain]()  # The table would give a second copy of these once it spills.
        self.domains_by_reputation: Counter[int] = Counter()
        self.ranking = Ranking({})
        self.cycle, self.scale = 0, 1.0
        self.spent = self.spent_in_cycle = 0
        self.budgets_put_off = 0.0  # This is the sum of the unscaled budgets of the domains put off in this cycle.

    def __contains__(self, name: str) -> bool:
        return name in self._in_use or name in self._domains

    def domain(self, name: str) -> Domain:
        """The domain of that name. It is added, with no reputation, if it is new."""
        if domain := self._in_use.get(name):
            return domain
        if not (domain := self._domains.get(name)):
            domain = self._domains[name] = Domain(name)
            self.domains_by_reputation[0] += 1
        self._in_use[name] = domain
        return domain

    def name_by_seed(self, domain: Domain) -> None:
        domain.is_named_by_seed = True
        self._domains[domain.name] = domain

    def put_off(self, domain: Domain) -> None:
        """Note that a host of the domain waits on disk for the next cycle, whose scale has to allow for it."""
        if domain.put_off_in != self.cycle:
            domain.put_off_in = self.cycle
            self._domains[domain.name] = domain
            self.budgets_put_off += self.ranking.budget(domain)

    def add_vote(self, domain: Domain) -> None:
        """Count one more domain that links to this one. The caller makes sure that no voter is counted twice."""
        self.domains_by_reputation[domain.reputation] -= 1
        if not self.domains_by_reputation[domain.reputation]:
            del self.domains_by_reputation[domain.reputation]
        domain.reputation += 1
        self._domains[domain.name] = domain
        self.domains_by_reputation[domain.reputation] += 1

    def begin_cycle(self, number: int, scale: float) -> None:
        """Begin a cycle, in which every budget is renewed and is multiplied by `scale`."""
        self.cycle, self.scale, self.spent_in_cycle, self.budgets_put_off = number, scale, 0, 0.0

    def left(self, domain: Domain) -> int:
        """The requests that the domain has left in this cycle. A new vote can raise this at once."""
        budget = round(self.scale * self.ranking.budget(domain))
        return max(budget - (domain.spent if domain.cycle == self.cycle else 0), 0)

    def charge(self, domain: Domain, count: int) -> None:
        """Count requests against the domain's budget for this cycle."""
        if domain.cycle != self.cycle:
            domain.cycle, domain.spent = self.cycle, 0
        domain.spent += count
        self._domains[domain.name] = domain
        self.spent += count
        self.spent_in_cycle += count
