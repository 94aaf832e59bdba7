"""Which hosts must wait for a reason other than politeness: a domain that has used up its budget for this cycle, and
in a focused crawl a host that has nothing on the topic.

Such a host is parked in a lane of the frontier, and is looked at again when the coordinator's allowance changes. An
origin pays for its first page before its name is looked up, so one that has been let through is not stopped halfway.
"""

import math
from collections.abc import Iterable

from raycrawl.schedule.hosts.frontier import OFF_TOPIC_LANE
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.states import State
from raycrawl.schedule.priority.coordinator import Backlog, ShardAllowance
from raycrawl.schedule.priority.domain_budgets import Domain, Ranking
from raycrawl.schedule.priority.order import ON_TOPIC, relevance_of

# This many requests may be off the topic for each one on it, since a topic's parts are often linked through other
# pages.
_EXPLORATION = 0.05
_SOON = 120.0  # A cycle does not wait for requests that a slow host could take only after this many seconds.
_SURVEY_SECONDS_PER_HOST = 1e-4  # Counting the backlog again waits about fifty times as long as it takes.


class QuotaGate:
    """Charges each lease to its domain budget and to the share of off-topic requests, and says who has run out."""

    def __init__(self, host_table: HostTable, shards: int) -> None:
        self._host_table, self._budgets, self._shards = host_table, host_table.budgets, shards
        self._is_focused = host_table.job.order == "focused"
        self._has_on_topic = self._is_focused
        self._over_budget: set[Domain] = set()
        self._off_topic_allowed = 0.0
        self._on_topic_everywhere = 0
        self._backlogs, self._survey_at = (Backlog(), Backlog()), -math.inf
        self.on_topic_requests = 0

    def lane_for(self, origin: Origin) -> str | None:
        """The lane in which the origin's host has to wait, or None if it may go."""
        if origin.prepaid:
            return None
        if self._allowed_by_topic(origin) < 1:
            return OFF_TOPIC_LANE
        if (domain := origin.host.domain) and self._allowed_by_budget(domain) < 1:
            self._over_budget.add(domain)
            return _budget_lane(domain)
        return None

    def most(self, origin: Origin) -> float:
        """How many requests the origin's next lease may have."""
        return origin.prepaid + min(self._allowed_by_topic(origin), self._allowed_by_budget(origin.host.domain))

    def least_relevance(self, origin: Origin) -> float:
        """The relevance below which a page may not join the lease. A lease that begins on the topic stays on it."""
        return ON_TOPIC if self._is_focused and _is_on_topic(origin) else 0.0

    def charge(self, origin: Origin, count: int, *, ahead: int, is_on_topic: bool) -> None:
        """Pay for `count` requests, and for as many more as it takes to have `ahead` paid for in advance."""
        due = max(count + ahead - origin.prepaid, 0)
        origin.prepaid += due - count
        origin.host.last_lease_on_topic = is_on_topic
        if is_on_topic:
            self.on_topic_requests += due
        else:
            self._off_topic_allowed = max(self._off_topic_allowed - due, 0.0)
        if origin.host.domain:
            self._budgets.charge(origin.host.domain, due)

    def take_allowance(self, allowance: ShardAllowance) -> None:
        budgets, frontier = self._budgets, self._host_table.frontier
        budgets.ranking = Ranking(allowance.domains_by_reputation)
        if allowance.cycle != budgets.cycle:
            budgets.begin_cycle(allowance.cycle, allowance.scale)
            self._survey_at = -math.inf
            self._unpark(list(self._over_budget))
        new_requests = max(allowance.on_topic_requests - self._on_topic_everywhere, 0)
        self._off_topic_allowed += _EXPLORATION * new_requests / self._shards
        self._has_on_topic, self._on_topic_everywhere = allowance.has_on_topic, allowance.on_topic_requests
        frontier.unpark(OFF_TOPIC_LANE, int(self._off_topic_allowed) if self._has_on_topic else math.inf)

    def unpark_all(self) -> None:
        self._host_table.frontier.unpark(OFF_TOPIC_LANE)
        self._unpark(list(self._over_budget))

    def backlogs(self, now: float) -> tuple[Backlog, Backlog]:
        """The backlog of all hosts, and that of the hosts on the topic. The coordinator ends a cycle by them."""
        if now >= self._survey_at and (self._is_focused or self._budgets.domains):
            self._unpark([domain for domain in self._over_budget if self._allowed_by_budget(domain) >= 1])
            active = [host for host in self._host_table.hosts.values() if host.work or host.leased]
            on_topic = filter(_has_on_topic, active) if self._is_focused else ()
            self._backlogs = (
                self._backlog(active, now, self._host_table.spilled_hosts.with_work),
                self._backlog(on_topic, now),
            )
            self._survey_at = now + _SURVEY_SECONDS_PER_HOST * (len(active) + len(self._host_table.hosts) / 50)
        return self._backlogs

    def _backlog(self, hosts: Iterable[Host], now: float, spilled_hosts: int = 0) -> Backlog:
        politeness, budgets = self._host_table.job.politeness, self._budgets
        left: dict[Domain, float] = {}  # This is what remains of each budget after the work counted so far.
        has_work, admitted, is_over_budget = bool(spilled_hosts), float(spilled_hosts), False
        for host in hosts:
            if host.leased:
                admitted += 1
            domain = host.domain
            if host.quiet_until > now:
                continue
            if (domain and left.get(domain) == 0) or not (host.leased or (host.due(politeness) or now) < now + _SOON):
                continue
            has_work = True
            if domain and host.work:
                if domain not in left:
                    left[domain] = budgets.left(domain)
                    is_over_budget |= not (left[domain] or domain.is_named_by_seed)
                soon = min(host.work, _SOON / max(host.pace(politeness), 0.001), left[domain])
                admitted, left[domain] = admitted + soon, left[domain] - soon
        return Backlog(has_work, admitted, sum(map(budgets.ranking.budget, left)), is_over_budget)

    def _unpark(self, domains: list[Domain]) -> None:
        self._over_budget.difference_update(domains)
        for domain in domains:
            self._host_table.frontier.unpark(_budget_lane(domain))

    def _allowed_by_budget(self, domain: Domain | None) -> float:
        return math.inf if domain is None or domain.is_named_by_seed else self._budgets.left(domain)

    def _allowed_by_topic(self, origin: Origin) -> float:
        if not self._has_on_topic or _is_on_topic(origin):
            return math.inf
        if any(map(_is_on_topic, origin.host.origins)):  # Parking the host would park that other origin too.
            return max(self._off_topic_allowed, 1)
        return self._off_topic_allowed


def _budget_lane(domain: Domain) -> str:
    return f"(budget) {domain.name}"


def _is_on_topic(origin: Origin) -> bool:
    return bool(origin.queue) and origin.state is not State.SET_ASIDE and relevance_of(origin.queue.peek()) >= ON_TOPIC


def _has_on_topic(host: Host) -> bool:
    """A page on the topic that is being fetched is likely to lead to more."""
    return (host.leased and host.last_lease_on_topic) or any(map(_is_on_topic, host.origins))
