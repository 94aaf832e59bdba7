"""What links and seeds do to a shard: new URLs join its queues, and known ones move up."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from raycrawl.records import Credits, Target
from raycrawl.schedule.admission import Admission
from raycrawl.schedule.hosts import Host
from raycrawl.schedule.queue import UrlQueue
from raycrawl.schedule.roster import Roster
from raycrawl.web.urls import domain_of, host_of, origin_of


class Intake:
    def __init__(self, roster: Roster, admission: Admission) -> None:
        self._roster, self._admission = roster, admission

    def offer(self, targets: Sequence[Target], now: float) -> set[str]:
        """Take in seeds or links, and return the URLs that the scope refused."""
        if not targets:
            return set()
        roster, admitted = self._roster, self._admission.admit(targets)
        roster.decisions += admitted.decisions
        changed: dict[Host, None] = {}
        new_kin = Counter((target.via, origin_of(target.url)) for target in admitted.new)
        for target in admitted.new:
            origin = roster.origin(origin_of(target.url))
            is_news = target.kin and not target.new_kin  # after a resume it is known
            origin.push(target._replace(new_kin=new_kin[target.via, origin.name]) if is_news else target)
            changed[origin.host] = None
        roster.recall(target.url for target in admitted.repeated)
        for target in admitted.repeated:
            known = roster.origins.get(origin_of(target.url))
            if known and known.sight(target):
                changed[known.host] = None
        for seed in (target for target in targets if target.depth == 0) if roster.job.has_budgets else ():
            roster.budgets.domain(domain_of(host_of(seed.url))).is_named = True
        self._review(changed, now)
        return admitted.refused

    def credit(self, credits: Credits, now: float) -> None:
        self._update(credits.cash, lambda queue, url, cash: queue.credit(url, cash, credits.inlinks[url]), now)
        self._update(credits.relevance, UrlQueue.raise_relevance, now)
        domains = self._roster.budgets.domains
        if votes := [vote for vote in credits.votes if vote[1] in domains]:
            for _, domain in self._admission.new_votes(votes):
                self._roster.budgets.add_vote(domains[domain])

    def raise_cash(self, cash_by_url: Mapping[str, float], now: float) -> None:
        self._update(cash_by_url, UrlQueue.raise_cash, now)

    def _update(self, amounts: Mapping[str, float], change: Callable[[UrlQueue, str, float], bool], now: float) -> None:
        origins = self._roster.origins
        changed: dict[Host, None] = {}
        self._roster.recall(amounts)
        for url, amount in amounts.items():
            origin = origins.get(origin_of(url))
            if origin and change(origin.queue, url, amount):
                changed[origin.host] = None
        self._review(changed, now)

    def _review(self, hosts: Mapping[Host, None], now: float) -> None:
        for host in hosts:
            self._roster.review(host, now)
        self._roster.shelve_tails()
