"""Hosts spilled: a crawl with little memory does what one with plenty does."""

import random
from unittest.mock import patch

import pytest

from raycrawl.config.commands import Overrides
from raycrawl.records.fetches import Fetch
from raycrawl.records.links import LinkScores
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.spilled_hosts import SpilledHosts
from raycrawl.schedule.priority.coordinator import Backlog, Coordinator
from raycrawl.sim.virtual_driver import Response, TaskModel, VirtualDriver
from tests.support.jobs import job
from tests.support.virtual import NO_ROBOTS, OK, REFUSED, Virtual, own_address, rules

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
        crawl = Virtual(
            *urls(30, each), budgets=False, frontier_probes=False, **FEW | {"store__hosts_in_memory": hosts}
        )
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


class Watched:
    """A whole crawl with a coordinator, and the most hosts that its shard had in memory at any request."""

    def __init__(self, seeds, site, look_up=None, address_gap=0.0, **settings):
        self.most_hosts, self.requests = 0, []
        self._site, self._look_up = site, look_up or own_address
        model = TaskModel(connections=40, call_seconds=0.01, address_gap=address_gap)
        driver = VirtualDriver(job(sitemaps=False, **settings), self, self, model)
        self._table = driver.shards[0].scheduler.host_table
        with patch.object(SpilledHosts, "_unpacked", autospec=True, side_effect=SpilledHosts._unpacked) as unpacked:
            driver.offer(seeds)
            assert driver.run(until=1e6) == "finished"
        self.loads = unpacked.call_count

    def look_up(self, host, visit, now):
        return self._look_up(host)

    def send(self, request, visit, now):
        self.requests.append((now, request.url))
        self.most_hosts = max(self.most_hosts, len(self._table.hosts))
        return Response.already_read(Fetch(request, self._site(request.url), now))

    def fetched(self, fetch, *, final):
        pass

    def decided(self, decisions, now):
        pass


def plain(url):
    return NO_ROBOTS if url.endswith("/robots.txt") else OK


def test_hosts_over_budget_wait_on_disk_for_the_next_cycle():
    crawl = Virtual(*(Request(f"http://h{n}.farm{n % 4}.test/", 1) for n in range(400)), **FEW).run()
    scheduler, coordinator = crawl.scheduler, Coordinator(crawl.scheduler.host_table.job, 1)
    assert (len(crawl.requests), len(scheduler.host_table.hosts) <= 10) == (4 * 10, True)
    usage = scheduler.usage(crawl.now)
    assert usage.backlog == Backlog(has_work=True, admitted=0, budgets=4 * 10, is_over_budget=True)
    scheduler.take_allowance(coordinator.allowances([usage])[0], crawl.now)
    assert (len(crawl.run().requests), len(scheduler.host_table.hosts) <= 10) == (2 * 4 * 10, True)


@pytest.mark.parametrize("order", ["opic", "focused"])
def test_domains_that_wait_on_disk_for_cycles_are_fetched_whole(order):
    waiting = [request._replace(relevance=1.0) for request in urls(20, 25)]
    crawl = Watched(waiting, plain, **FEW | {"order": order, "focus__keywords": ["comet"]})
    assert sorted(url for _, url in crawl.requests if "robots" not in url) == sorted(each.url for each in waiting)


def test_hosts_with_a_long_delay_rest_on_disk_and_come_back_on_time():
    few, many = (
        Watched(urls(300, 1), plain, politeness__delay=60, **FEW | {"store__hosts_in_memory": hosts})
        for hosts in (5, 1000)
    )
    assert sorted(url for _, url in few.requests) == sorted(url for _, url in many.requests)
    assert few.most_hosts < 150
    assert 60 < few.requests[-1][0] < many.requests[-1][0] + 1


def test_a_block_reaches_a_host_that_rests_on_disk():
    crawl = Virtual(*urls(30, 1), politeness__delay=200, **FEW).run(until=30)
    crawl.scheduler.apply_overrides(Overrides(blocked=frozenset({"test"})), crawl.now)
    assert len(crawl.run(until=60).decided("skip")) == 30


def test_hosts_that_share_an_address_wait_for_it_on_disk():
    seeds, settings = [Request(f"http://h{n}.test/") for n in range(200)], {"politeness__address_delay": 1} | FEW
    few, many = (
        Watched(seeds, plain, lambda host: own_address("shared"), 1.0, **settings | {"store__hosts_in_memory": hosts})
        for hosts in (5, 1000)
    )
    assert sorted(url for _, url in few.requests) == sorted(url for _, url in many.requests)
    assert few.most_hosts < 100
    assert few.loads < 6 * len(seeds)
    assert few.requests[-1][0] < 1.05 * many.requests[-1][0]
