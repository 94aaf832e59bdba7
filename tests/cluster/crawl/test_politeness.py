"""Politeness as the server sees it, with several shards and tasks, and many domains on one address."""

import os
import signal
import threading
from itertools import pairwise

import psutil
import pytest

from raycrawl.cluster.workers import fetch_task
from raycrawl.schedule.partition import shard_of_host
from tests.support.jobs import column, rows
from tests.support.server import after, hang, in_turn, page, redirect, response, robots


def star(size, wrap=lambda route: route):
    return {"/": wrap(page(*(f"/{n}" for n in range(size))))} | {f"/{n}": wrap(page("/")) for n in range(size)}


@pytest.mark.parametrize("transport", ["curl", "requests"])
@pytest.mark.cluster
def test_hosts_and_their_shared_address_get_their_delays(crawl, server, out, transport, monkeypatch):
    monkeypatch.setattr(fetch_task, "LIFETIME", 2.0)
    hosts = [f"d{n}.test" for n in range(16)]
    assert {shard_of_host(host, 4) for host in hosts} == {0, 1, 2, 3}
    for host, neighbour in zip(hosts, hosts[1:] + hosts[:1], strict=True):
        server.add(host, star(2, lambda route: after(0.02, route)))
        server.add(
            host,
            {
                "/robots.txt": robots("User-agent: *\nDisallow: /no"),
                "/0": page("/no", "/moved", server.url(neighbour, "/1")),
                "/1": in_turn(response(500), page()),
                "/moved": redirect(server.url(neighbour, "/0")),
            },
        )
    politeness = {"delay": 0.3, "address_delay": 0.04}
    crawl(*map(server.url, hosts), shards=4, politeness=politeness, fetch__transport=transport)

    assert server.urls() == sorted(server.url(h, path) for h in hosts for path in ("/", "/0", "/1", "/1", "/moved"))
    assert all(server.paths(host)[0] == "/robots.txt" for host in hosts)
    assert server.least_rest() >= 0.3
    assert server.least_gap() >= 0.04
    assert rows(out, "select count(distinct split_part(fetch_id, '-', 2)) > 2 from fetches") == [(True,)]


@pytest.mark.cluster
def test_the_default_delays(crawl, server):
    for host in ("a.test", "b.test", "c.test"):
        server.add(host, star(1))
    server.add("c.test", {"/": after(0.8, page("/0"))})
    defaults = {"delay": "1s", "latency_factor": 2, "address_delay": "100ms"}
    crawl(*map(server.url, ("a.test", "b.test", "c.test")), shards=2, politeness=defaults)
    assert server.least_rest() >= 1.0
    assert server.least_gap() >= 0.1
    assert server.rests()["c.test"][1] >= 1.6


@pytest.mark.cluster
def test_crawl_delay_and_retry_after_slow_only_their_own_host(crawl, server, out):
    server.add("slow.test", star(2) | {"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.7")})
    server.add("busy.test", star(2) | {"/0": in_turn(response(429, headers={"Retry-After": 2}), page())})
    server.add("never.test", star(2) | {"/0": response(503, headers={"Retry-After": 9000})})
    server.add("free.test", star(5))
    seeds = [server.url(f"{name}.test") for name in ("slow", "busy", "never", "free")]
    assert crawl(*seeds, shards=2).ended == "hosts_set_aside"

    assert min(server.rests()["slow.test"]) >= 0.7
    assert server.paths("busy.test")[2] == "/0"
    assert server.rests()["busy.test"][3] >= 2  # This rest comes after robots.txt, the seed and the sitemap.
    last = {hit.host: hit.arrived for hit in server.hits}
    assert last["free.test"] < last["busy.test"]
    assert column(out, "select url from frontier") == [server.url("never.test", "/0"), server.url("never.test", "/1")]
    crawl()
    assert server.paths("never.test") == ["/robots.txt", "/", "/0"]


def test_robots_txt_across_hosts_and_shards(crawl, server, out):
    hosts = ["a.test", "cdn1.test", "cdn2.test", "cdn3.test", "cdn4.test", "cdn5.test"]
    server.add("a.test", star(2) | {"/robots.txt": redirect(server.url("cdn1.test", "/r"))})
    for here, there in pairwise(hosts[1:]):
        server.add(here, {"/r": redirect(server.url(there, "/r"), 302)})
    server.add("cdn5.test", {"/r": robots("User-agent: *\nDisallow: /1")})
    server.add("cdn2.test", star(4))
    server.add("down.test", star(1) | {"/robots.txt": response(503, "<h1>Back soon</h1>")})
    server.add("late.test", star(1) | {"/robots.txt": in_turn(response(500), robots("User-agent: *\nDisallow: /0"))})
    seeds = map(server.url, ("a.test", "cdn2.test", "down.test", "late.test"))
    crawl(*seeds, shards=3, politeness__delay=0.2, fetch__retries=0)

    assert server.paths("a.test") == ["/robots.txt", "/", "/0"]
    assert server.paths("late.test") == ["/robots.txt", "/robots.txt", "/"]
    assert set(server.paths("down.test")) == {"/robots.txt"}
    assert server.least_rest() >= 0.2
    assert column(out, "select url from frontier") == [server.url("down.test")]
    assert rows(
        out, "select host, robots from hosts where host in ('a.test', 'cdn2.test', 'down.test') order by 1"
    ) == [
        ("a.test", "present"),
        ("cdn2.test", "absent"),
        ("down.test", "unreachable"),
    ]


@pytest.mark.cluster
def test_a_hanging_host_holds_up_nobody(crawl, server):
    released = threading.Event()
    hosts = [f"h{n}.test" for n in range(6)]
    for host in hosts:
        server.add(host, star(4))
    server.add("stuck.test", {"/": lambda hit, _: page() if released.wait(20) else hang})
    last_pages = iter(range(len(hosts) - 1, -1, -1))
    for host in hosts:
        server.add(host, {"/3": lambda hit, _: (next(last_pages) or released.set(), page())[1]})
    summary = crawl(
        server.url("stuck.test"), *map(server.url, hosts), politeness__address_delay=0.01, fetch__timeout=15
    )
    assert summary.pages == 31
    assert server.paths("stuck.test") == ["/robots.txt", "/"]


@pytest.mark.parametrize(("limit", "ending"), [(None, "finished"), (11, "max_pages")])
@pytest.mark.cluster
def test_the_work_of_a_killed_task_is_done_again(crawl, server, out, limit, ending):
    def kill_tasks(hit, connection):
        for process in psutil.Process().children(recursive=True):
            if process.name().startswith("ray::fetch"):
                os.kill(process.pid, signal.SIGKILL)

    server.add("a.test", star(12) | {"/8": in_turn(kill_tasks, page())})
    summary = crawl(server.url("a.test"), fetch__timeout=1, politeness__delay=0.05, limits__max_pages=limit)
    assert (summary.ended, summary.pages) == (ending, limit or 13)
    assert server.paths("a.test").count("/") == 2
    assert server.least_rest() >= 0.05
