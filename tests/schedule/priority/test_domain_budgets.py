"""Domain budgets hold back spam, and do not slow down honest sites."""

import pytest

from raycrawl.records.links import LinkScores
from raycrawl.records.requests import Request
from raycrawl.schedule.priority.coordinator import Coordinator
from raycrawl.schedule.priority.domain_budgets import Domain, Ranking
from raycrawl.sim.graphs import GeneratedWeb
from raycrawl.sim.web import SyntheticWeb
from tests.support.jobs import NO_DELAYS
from tests.support.simulated import Sites, pages_of, simulate
from tests.support.virtual import Virtual

HOME = ["http://site0.test/"]


def test_budgets_rise_with_rank_from_10_to_10_000():
    ranking = Ranking({1: 5_000_000, 9000: 9990, 20_000: 9, 50_000: 1})
    budgets = [round(ranking.budget(Domain("d", reputation))) for reputation in (0, 1, 9000, 20_000, 50_000)]
    assert budgets == [10, 10, 10, 1778, 10_000]
    assert Ranking({1: 200, 7: 5}).budget(Domain("in a ring", 7)) == 14


def test_hosts_share_a_budget_and_those_over_it_are_not_even_looked_up():
    crawl = Virtual("http://a.test/", scope__mode="any")
    crawl.offer(*(Request(f"http://h{n}.spam.test/", 1) for n in range(100)))
    crawl.run()
    assert (len(crawl.times("spam")), len(crawl.lookups)) == (10, 6)
    assert not crawl.scheduler.is_idle(crawl.now)

    votes = [(f"voter{n % 8}.test", "spam.test") for n in range(20)]
    crawl.offer(*(Request(f"http://voter{n}.test/", 1) for n in range(8)))
    crawl.scheduler.intake.credit(LinkScores.none()._replace(votes=votes), crawl.now)
    crawl.run()
    (allowance,) = Coordinator(crawl.scheduler.host_table.job, 1).allowances([crawl.scheduler.usage(crawl.now)])
    crawl.scheduler.take_allowance(allowance, crawl.now)
    assert (allowance.cycle, len(crawl.run().times("spam"))) == (1, 10 + 16)


@pytest.mark.cluster
@pytest.mark.parametrize("settings", [{}, {"shards": 4}, NO_DELAYS, {"order": "bfs"}])
def test_spam_is_starved(settings):
    web = GeneratedWeb(SyntheticWeb(spam_domains=3, latency=0.01))

    def share(**more):
        crawl = simulate(web, HOME, scope__mode="any", limits__max_pages=1000, **settings, **more)
        return sum("spam" in request.url for request in crawl.request_log) / len(crawl.request_log)

    assert share() < 0.05
    assert share(budgets=False) > 0.15


@pytest.mark.parametrize("settings", [{}, NO_DELAYS])
def test_sites_that_the_user_named_are_not_slowed(settings):
    web = Sites({"large.test": 400, "sub.small.test": 30})
    on, off = (simulate(web, scope__mode="any", budgets=budgets, **settings) for budgets in (True, False))
    assert on.request_log == off.request_log


class _LinkedSites(Sites):
    def fetch(self, request, reader):
        fetch = super().fetch(request, reader)
        if request.url == self.seeds[0]:
            fetch.links.anchors.update(dict.fromkeys(self.seeds, ""))
        return fetch


@pytest.mark.cluster
@pytest.mark.parametrize("settings", [{}, NO_DELAYS])
def test_a_large_site_with_no_reputation_is_fetched_whole_in_good_time(settings):
    web = _LinkedSites({"named.test": 1, "large.test": 2000})
    on, off = (simulate(web, web.seeds[:1], scope__mode="any", budgets=b, **settings) for b in (True, False))
    assert len(pages_of(on)) == 2001
    assert on.seconds < 1.1 * off.seconds


def test_a_slow_host_does_not_hold_up_the_cycles():
    web = _LinkedSites({"named.test": 30, "large.test": 300}, crawl_delays={"named.test": 250})
    crawl = simulate(web, web.seeds[:1], scope__mode="any")
    assert max(request.end for request in crawl.request_log if "large" in request.url) < 250 + 1.3 * 330
