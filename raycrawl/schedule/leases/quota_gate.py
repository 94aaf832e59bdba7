"""Which hosts must wait for a reason other than politeness: a domain that has used up its budget for this cycle, and
in a focused crawl a host that has nothing on the topic.

Such a host is parked in a lane of the frontier, and is looked at again when the coordinator's allowance changes. An
origin pays for its first page before its name is looked up, so one that has been let through is not stopped halfway.
A host that is spilled while it is over budget waits for the next cycle, or until a link to it has it loaded.
"""

import math
from collections.abc import Iterable

from raycrawl.schedule.hosts.frontier import OFF_TOPIC_LANE, budget_lane
from raycrawl.schedule.hosts.host import Host, Origin
from raycrawl.schedule.hosts.host_table import HostTable
from raycrawl.schedule.hosts.states import State
from raycrawl.schedule.priority.coordinator import Backlog, ShardAllowance
from raycrawl.schedule.priority.domain_budgets import LEAST_BUDGET, Domain, Ranking
from raycrawl.schedule.priority.order import ON_TOPIC, relevance_of
from raycrawl.schedule.queues.spill_store import Clock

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
        self._has_parked_on_topic = False  # In this cycle, a host with a URL on the topic has been over budget.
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
            self._has_parked_on_topic |= self._is_focused and _is_on_topic(origin)
            return budget_lane(domain.name)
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
            self._survey_at, self._has_parked_on_topic = -math.inf, False
            self._unpark(frontier.domains_over_budget())
        new_requests = max(allowance.on_topic_requests - self._on_topic_everywhere, 0)
        self._off_topic_allowed += _EXPLORATION * new_requests / self._shards
        self._has_on_topic, self._on_topic_everywhere = allowance.has_on_topic, allowance.on_topic_requests
        frontier.unpark(OFF_TOPIC_LANE, int(self._off_topic_allowed) if self._has_on_topic else math.inf)

    def unpark_all(self) -> None:
        self._host_table.frontier.unpark(OFF_TOPIC_LANE)
        self._unpark(self._host_table.frontier.domains_over_budget())

    def backlogs(self, now: float) -> tuple[Backlog, Backlog]:
        """The backlog of all hosts, and that of the hosts on the topic. The coordinator ends a cycle by them."""
        table, budgets = self._host_table, self._budgets
        if now >= self._survey_at and (self._is_focused or budgets.domains_by_reputation):
            over_budget = table.frontier.domains_over_budget()
            self._unpark(name for name in over_budget if self._allowed_by_budget(budgets.domain(name)) >= 1)
            active = [host for host in table.hosts.values() if host.work or host.leased]
            on_topic = filter(_has_on_topic, active) if self._is_focused else ()
            has_put_off = table.spilled_hosts.waiting[Clock.CYCLE] > 0
            self._backlogs = (
                self._backlog(active, now, table.spilled_hosts.in_line, has_put_off=has_put_off),
                self._backlog(on_topic, now, 0, has_put_off=has_put_off and self._has_parked_on_topic),
            )
            self._survey_at = now + _SURVEY_SECONDS_PER_HOST * (len(active) + len(table.hosts) / 50)
        return self._backlogs

    def _backlog(self, hosts: Iterable[Host], now: float, spilled_hosts: int, *, has_put_off: bool) -> Backlog:
        """`spilled_hosts` are in line on disk. `has_put_off` says that others wait there for the next cycle."""
        politeness, budgets = self._host_table.job.politeness, self._budgets
        left: dict[Domain, float] = {}  # This is what remains of each budget after the work counted so far.
        has_work, admitted, is_over_budget = bool(spilled_hosts) or has_put_off, float(spilled_hosts), has_put_off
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
        total = max(budgets.budgets_put_off, LEAST_BUDGET) if has_put_off else 0.0
        total += sum(
            budgets.ranking.budget(each) for each in left if not has_put_off or each.put_off_in != budgets.cycle
        )
        return Backlog(has_work, admitted, total, is_over_budget)

    def _unpark(self, domains: Iterable[str]) -> None:
        for domain in domains:
            self._host_table.frontier.unpark(budget_lane(domain))

    def _allowed_by_budget(self, domain: Domain | None) -> float:
        return math.inf if domain is None or domain.is_named_by_seed else self._budgets.left(domain)

    def _allowed_by_topic(self, origin: Origin) -> float:
        if not self._has_on_topic or _is_on_topic(origin):
            return math.inf
        if any(map(_is_on_topic, origin.host.origins)):  # Parking the host would park that other origin too.
            return max(self._off_topic_allowed, 1)
        return self._off_topic_allowed


def _is_on_topic(origin: Origin) -> bool:
    return bool(origin.queue) and origin.state is not State.SET_ASIDE and relevance_of(origin.queue.peek()) >= ON_TOPIC


def _has_on_topic(host: Host) -> bool:
    """A page on the topic that is being fetched is likely to lead to more."""
    return (host.leased and host.last_lease_on_topic) or any(map(_is_on_topic, host.origins))
