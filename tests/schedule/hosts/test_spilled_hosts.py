"""Hosts spilled: a crawl with little memory does what one with plenty does."""

import random

import pytest

from raycrawl.config.commands import Overrides
from raycrawl.records.links import LinkScores
from raycrawl.records.requests import Request
from tests.support.virtual import NO_ROBOTS, OK, REFUSED, Virtual, rules

FEW = {"store__hosts_in_memory": 5, "scope__mode": "any", "order": "opic"}


def urls(hosts, each):
    chance = random.Random(1)
    return [Request(f"http://h{h}.test/{n}", 1, cash=chance.random()) for n in range(each) for h in range(hosts)]


def leased_one_by_one(crawl):
    """The clock moves so far between leases that every host has rested, and only the order decides."""
    while leases := crawl.scheduler.lease(1, 1, crawl.now):
        crawl.scheduler.settle(crawl.scripted_report(leases[0]), crawl.now)
        crawl.now += 2
    return crawl.pages()


@pytest.mark.parametrize("each", [3, 40])
def test_the_order_is_kept_and_credit_reaches_a_spilled_hosts_urls(each):
    last, pages = min(urls(30, each), key=lambda target: target.cash).url, []
    for hosts in (5, 1000):
        crawl = Virtual(*urls(30, each), budgets=False, **FEW | {"store__hosts_in_memory": hosts})
        assert bool(crawl.scheduler.host_table.spilled_hosts) == (hosts == 5)
        scores = LinkScores.none()
        scores.cash[last] = 9.0
        crawl.scheduler.intake.credit(scores, 0)
        pages.append(leased_one_by_one(crawl))
    assert pages[0] == pages[1]
    assert (pages[0][0], len(pages[0])) == (last, 30 * each)


def test_a_spilled_host_keeps_its_rules_timers_and_counts():
    def answer(url, now):
        return rules("disallow: /private", crawl_delay=200) if url.endswith("/robots.txt") else OK

    crawl = Virtual(
        *(f"http://h{n}.test/" for n in range(50)), answer=answer, limits__max_pages_per_host=2, **FEW
    ).run()
    assert len(crawl.scheduler.host_table.hosts) == len(crawl.scheduler.host_table.origins) == 5
    crawl.offer(*(Request(f"http://h{n}.test/{path}") for n in range(50) for path in ("private", "a", "b")))
    crawl.run()
    assert [len(times := crawl.times("//h0.test")), round(times[2] - times[1])] == [3, 200]
    assert [crawl.decided("skip")[f"http://h0.test/{path}"] for path in ("private", "b")] == [
        "robots",
        "max_pages_per_host",
    ]
    assert len(crawl.pages()) == 100


def test_a_block_reaches_a_spilled_host():
    crawl = Virtual(*urls(30, 2), **FEW)
    crawl.scheduler.apply_overrides(Overrides(blocked=frozenset({"test"})), 0)
    assert (crawl.run().requests, len(crawl.decided("skip"))) == ([], 60)


def test_hosts_that_are_set_aside_become_spilled_and_are_not_tried_again():
    crawl = Virtual(*urls(30, 1), answer=lambda url, now: REFUSED, **FEW).run()
    requests = len(crawl.requests)
    crawl.offer(*urls(30, 2))
    assert (len(crawl.run().requests), len(crawl.decided("set_aside"))) == (requests, 30)
    assert len(crawl.scheduler.host_table.hosts) == 5


def test_a_small_limit_on_pages_does_not_wake_them_all():
    crawl = Virtual(*(f"http://h{n}.test/" for n in range(500)), limits__max_pages=3, **FEW)
    crawl.scheduler.update_page_quota(3, 0)
    assert len(crawl.run().pages()) == 3
    assert len(crawl.scheduler.host_table.hosts) < 30


def test_an_outage_loses_no_spilled_hosts_urls():
    def answer(url, now):
        return REFUSED if 3 < now < 100 else NO_ROBOTS if url.endswith("/robots.txt") else OK

    crawl = Virtual(*urls(40, 6), answer=answer, budgets=False, **FEW).run()
    assert len({url for time, url in crawl.requests if not 3 < time < 100 and "robots" not in url}) == 240
