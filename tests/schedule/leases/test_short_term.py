"""Bandwidth, the tail of a crawl, quiet hours and stopping rules."""

import pytest

from raycrawl.config.quiet_hours import Hours
from raycrawl.schedule.hosts.frontier import Frontier
from raycrawl.schedule.priority.coordinator import Coordinator, ShardUsage
from raycrawl.sim.engine import Machines
from raycrawl.sim.graphs import GeneratedWeb
from raycrawl.sim.web import SyntheticWeb
from tests.support.jobs import NO_DELAYS, job
from tests.support.simulated import Sites, pages_of, simulate

MIDSUMMER, MIDWINTER = 1_781_913_600, 1_797_811_200  # midnights in UTC


@pytest.mark.parametrize(("hosts", "shards", "size"), [(50, 1, 10_000), (50, 4, 300_000), (3, 8, 100_000)])
def test_the_bandwidth_is_used_and_not_passed(hosts, shards, size):
    rate = 10 * size
    web = Sites({f"h{n}.test": 600 // hosts for n in range(hosts)}, size=size)
    crawl = simulate(web, shards=shards, fetch__bandwidth=rate, **NO_DELAYS)
    assert 59 <= crawl.seconds <= 66
    for start in range(60):
        assert sum(r.size for r in crawl.request_log if start <= r.start < start + 10) <= 1.25 * 10 * rate


@pytest.mark.parametrize(("given", "rate"), [("2MB", 2e6), ("2 MiB/s", 2**21), ("8 Mbit/s", 1e6), ("8Mbps", 1e6)])
def test_ways_to_give_a_bandwidth(given, rate):
    assert job(fetch__bandwidth=given).fetch.bandwidth == rate


@pytest.mark.cluster
def test_a_large_host_starts_early(monkeypatch):
    web = Sites({"large.test": 300} | {f"h{n}.test": 6 for n in range(500)})
    machines = Machines(connections=3)
    with_care = simulate(web, None, machines).seconds
    monkeypatch.setattr(Frontier, "expect_end", lambda *_: None)
    assert with_care < 0.75 * simulate(web, None, machines).seconds


def test_a_host_is_left_alone_in_its_quiet_hours():
    hours = {"*.shop.test": "01:01-02:00 Europe/Berlin", "open.shop.test": "12-13"}
    crawl = simulate(Sites({"www.shop.test": 100, "open.shop.test": 100, "b.test": 100}), politeness__quiet_hours=hours)
    quiet = [request.start for request in crawl.request_log if "www" in request.url]
    assert len(pages_of(crawl)) == 300
    assert 57 < max(start for start in quiet if start < 3600) < 60
    assert 3600 < min(start for start in quiet if start > 60) < 3605
    assert max(request.start for request in crawl.request_log if "www" not in request.url) < 130


def test_hours_run_over_midnight_and_follow_summer_time():
    night = Hours.parse("22-06:30 Europe/Berlin")
    assert [night.seconds_left(day) / 3600 for day in (MIDSUMMER, MIDWINTER)] == [4.5, 5.5]
    assert (night.seconds_left(MIDWINTER + 12 * 3600), night.seconds_to_start(MIDWINTER + 12 * 3600)) == (0, 9 * 3600)


@pytest.mark.parametrize("text", ["9", "9-25", "0-24", "9:75-10", "9-17 Mars/Olympus", "9-17 Europe"])
def test_bad_hours(text):
    with pytest.raises(ValueError, match=r"hours|zone"):
        Hours.parse(text)


@pytest.mark.parametrize("shards", [1, 3])
def test_max_bytes(shards):
    web = Sites({f"h{n}.test": 100 for n in range(40)})
    crawl = simulate(web, shards=shards, limits__max_bytes="2MB", **NO_DELAYS)
    assert crawl.ending == "max_bytes"
    assert 2e6 <= sum(request.size for request in crawl.request_log) <= 2.1e6


def test_the_yield_is_judged_over_all_shards_a_window_at_a_time():
    coordinator = Coordinator(job(limits__min_yield=0.2), 2)
    endings = []
    for first, second in [((150, 0), (0, 0)), ((150, 0), (100, 100)), ((400, 0), (140, 140))]:
        coordinator.allowances(
            [
                ShardUsage(pages_judged=pages_judged, pages_with_new_content=pages_with_new_content)
                for pages_judged, pages_with_new_content in (first, second)
            ]
        )
        endings.append(coordinator.ending)
    assert endings == [None, None, "min_yield"]


def test_a_crawl_stops_when_only_a_trap_is_left():
    web = GeneratedWeb(SyntheticWeb(domains=5, largest_domain=50, traps=2))
    crawl = simulate(web, ["http://site0.test/"], scope__mode="any", traps__enabled=False, limits__min_yield=0.1)
    assert crawl.ending == "min_yield"
    assert set(web.true_ranks) < set(pages_of(crawl))
