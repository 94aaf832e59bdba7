"""Crawl orders, domain budgets and limits on real Ray, and a comparison of the simulator with a real crawl."""

import json
import os
import threading
from datetime import UTC, datetime, timedelta

import pytest

from raycrawl.config.job import Job
from raycrawl.schedule.priority.domain_budgets import Domain, Ranking
from raycrawl.sim.engine import Machines
from raycrawl.sim.graphs import GeneratedWeb
from raycrawl.sim.server import serving
from raycrawl.sim.web import SyntheticWeb
from raycrawl.store.files.folder import Folder
from tests.support.jobs import column, rows, run, run_process
from tests.support.paper_crawl import html, prose
from tests.support.processes import until
from tests.support.server import page, redirect, response
from tests.support.simulated import pages_of, simulate
from tests.support.stored_rows import resume_reader

SPAN = "select epoch(max(fetched_at + to_milliseconds(duration_ms)) - min(fetched_at)) from fetches"
pytestmark = pytest.mark.cluster


def test_spam_is_starved_across_shards_and_a_resume(crawl, out):
    with serving(SyntheticWeb(domains=200, largest_domain=400, spam_domains=4)) as web:
        for most in (1500, 2500):
            crawl(web.url(0), scope__mode="any", limits__max_pages=most, shards=2)
    ((share,),) = rows(out, "select avg((domain like 'spam%')::int) from fetches")
    assert 0 < share < 0.05

    domains = rows(out, "select domain, reputation, budget, backlog, named from domains")
    ranking = Ranking(dict(rows(out, "select reputation, count(*) from domains group by 1")))
    assert [(name, budget) for name, _, budget, _, named in domains if named] == [("site0.test", None)]
    assert all(budget == round(ranking.budget(Domain(name, votes))) for name, votes, budget, _, n in domains if not n)
    assert [votes for name, votes, *_ in domains if name == "spam0.test"] == [3 + 2]
    assert [sum(domain[3] for domain in domains)] == column(out, "select count(*) from frontier")


def test_the_order_survives_a_resume(crawl, server, out):
    links = {"/": ["/old", "/new", "/k1", "/k2"], "/old": ["/k1", "/k2", "/a"], "/new": ["/b", "/c", "/k2", "/d"]}
    server.add("a.test", {path: page(*targets) for path, targets in links.items()})
    crawl(server.url("a.test"), order="bfs", limits__max_pages=3)
    waiting = [request for batch, _ in resume_reader(Folder(out)).backlog(Job()) for request in batch if request.depth]
    assert {
        t.url.rpartition("/")[2]: (round(t.cash, 3), t.inlinks, t.fan_out, t.new_origin_links) for t in waiting
    } == {
        "k1": (0.333, 2, 4, 4),
        "k2": (0.396, 3, 4, 4),
        "a": (0.083, 1, 3, 1),
        **dict.fromkeys("bcd", (0.062, 1, 4, 3)),
    }
    crawl(store__urls_in_memory=1)
    assert server.paths("a.test")[-6:-4] == ["/k2", "/k1"]
    assert server.paths("a.test")[-1] == "/a"


def test_an_order_of_the_users_own_from_the_working_folder(server, out, tmp_path):
    (tmp_path / "mine.py").write_text("def priority(candidate):\n    return candidate.url.count('/')\n")
    seed = server.url("127.0.0.1")
    server.add("127.0.0.1", {"/": page("/1", "/x/y/3", "/x/2")})
    flags = ["--out", out, "--set", "order=mine:priority", "--set", "politeness.delay=0"]
    assert run_process("crawl", seed, *flags, cwd=tmp_path, env=os.environ | {"PYTHONSAFEPATH": "1"}).returncode == 0
    assert server.paths("127.0.0.1")[2:] == ["/x/y/3", "/x/2", "/1"]


def test_pagerank_is_recomputed_and_an_earlier_crawl_can_start_it(crawl, server, out, tmp_path, monkeypatch):
    # /hub is fetched early, before the many links to it are known. Only a recomputation credits the pages it links to.
    fans = [f"/fan{n}" for n in range(40)]
    rest = [f"/rest{n}" for n in range(60)]
    links = {"/": ["/fans", "/rest", "/hub"], "/hub": [f"/heir{n}" for n in range(100)], "/fans": fans}
    links |= {fan: ["/hub"] for fan in fans} | {"/rest": rest}

    def reply(hit, _connection):
        # The crawl waits for each recomputation, so the result does not depend on how busy the machine is.
        until(lambda: all(thread.name != "reranker" for thread in threading.enumerate()))
        return page(*links.get(hit.path, ()))

    server.fallback = reply
    monkeypatch.setattr("raycrawl.cluster.batch.reranker._REST_FACTOR", 0)
    settings = {"order": "pagerank", "store__flush_interval": 0.2, "politeness__delay": 0.08}
    crawl(server.url("a.test"), **settings, limits__max_pages=100)
    assert sum("heir" in path for path in server.paths("a.test")) > 15

    server.hits.clear()
    monkeypatch.setattr("raycrawl.cluster.batch.batch_tasks._BYTES_FOR_A_PIECE", 1)  # A task now reads the ranks.
    crawl(server.url("a.test"), order="pagerank", pagerank__start=out, out=tmp_path / "next", limits__max_pages=2)
    assert server.paths("a.test")[-1] == "/hub"


def test_focused_learns_from_an_example_and_goes_on_after_a_resume(crawl, out):
    with serving(SyntheticWeb(topics=10)) as web:
        settings = {"scope__mode": "any", "order": "focused", "focus__examples": web.url(3), "shards": 2}
        assert web.topic(3, 0) == 3
        assert [crawl(web.url(0), **settings, limits__max_pages=n).pages for n in (60, 120)] == [60, 120]
    is_on_topic = GeneratedWeb(web).topic_test(["astronomy"])
    share = sum(map(is_on_topic, column(out, "select url from pages"))) / 120
    assert share >= 0.3


def test_an_example_on_another_site_is_fetched_alone(crawl, server, out):
    server.add("wiki.test", {"/old": redirect("/comets"), "/comets": response(200, html("comet " * 9, "/more"))})
    server.add("a.test", {"/": page(*(f"/{n}" for n in range(30)), "/comet")})
    server.fallback = page()
    crawl(server.url("a.test"), order="focused", focus__examples=server.url("wiki.test", "/old"), limits__max_pages=3)
    assert server.paths("wiki.test") == ["/robots.txt", "/old", "/comets"]
    assert column(out, "select url from skipped") == [server.url("wiki.test", "/more")]
    assert server.paths("a.test")[1:] == ["/", "/comet"]


@pytest.mark.parametrize(("delay", "address_delay"), [(0.2, 0), (0.05, 0.05)])
def test_the_simulator_agrees_with_a_real_crawl(crawl, out, delay, address_delay):
    settings = {"scope__mode": "any", "politeness__delay": delay, "politeness__address_delay": address_delay}
    settings |= {"politeness__latency_factor": 2, "sitemaps": True, "shards": 2}
    with serving(SyntheticWeb(domains=20, largest_domain=40, latency=0.03)) as web:
        crawl(web.url(0), **settings)
    generated = GeneratedWeb(web)
    generated.address = lambda host: "127.0.0.1"
    simulated, ((seconds,),) = simulate(generated, [web.url(0)], Machines(), **settings), rows(out, SPAN)
    (replayed,) = json.loads(run("simulate", out, "--policy", "blend", "--format", "json").stdout)["policies"]

    assert sorted(pages_of(simulated)) == column(out, "select url from pages")
    assert sorted(request.url for request in simulated.request_log) == column(out, "select url from fetches")
    assert replayed["pages"] == len(pages_of(simulated))
    # A busy machine can only lengthen the real crawl, so tests/benchmarks/orders.py judges the other side.
    assert max(simulated.seconds, replayed["seconds"]) < 1.15 * seconds


def test_bandwidth_and_max_bytes(crawl, server, out):
    server.fallback = lambda hit, _: response(200, html("x" * 50_000, *(f"{hit.path}{n}" for n in range(5))))
    seeds = [server.url(f"h{n}.test") for n in range(6)]
    settings = {"fetch__bandwidth": "1MB/s", "limits__max_bytes": "3MB", "shards": 2, "traps__enabled": False}
    assert crawl(*seeds, **settings).ended == "max_bytes"
    assert 3e6 <= rows(out, "select sum(wire_bytes) from fetches")[0][0] < 3.2e6
    assert rows(out, SPAN)[0][0] > 2.2
    requests = len(server.hits)
    assert (crawl(**settings).ended, len(server.hits)) == ("max_bytes", requests)


def test_min_yield_and_quiet_hours(crawl, server):
    def reply(hit, _connection):
        n = int(hit.path[1:]) if hit.path[1:].isdigit() else 0
        return response(200, html(prose(min(n, 100)), f"/{2 * n + 1}", f"/{2 * n + 2}"))

    server.fallback, now = reply, datetime.now(UTC)
    quiet = {"b.test": f"{now - timedelta(hours=1):%H:%M}-{now + timedelta(hours=1):%H:%M}"}
    summary = crawl(server.url("a.test"), server.url("b.test"), limits__min_yield=0.05, politeness__quiet_hours=quiet)
    assert (summary.ended, server.paths("b.test")) == ("min_yield", [])
