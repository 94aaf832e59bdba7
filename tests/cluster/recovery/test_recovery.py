"""A crawl on one node, in which an actor dies, the disk fills up, or an operator gives commands."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import raycrawl
from raycrawl.analysis.status import status_of
from raycrawl.cli.commands.control import control
from raycrawl.schedule.partition import shard_of_host
from raycrawl.store.files.folder import Folder
from tests.support.jobs import column, rows, run
from tests.support.processes import ray_workers, send, until
from tests.support.server import page, response
from tests.support.sites import Sites

pytestmark = pytest.mark.cluster


@pytest.fixture
def start(shared_ray, out):
    with ThreadPoolExecutor(1) as thread:
        yield lambda job: thread.submit(raycrawl.crawl, job)
        give_command(out, "stop")


def give_command(out, verb, *values, domain=None):
    control(str(out), verb, list(values), None, domain)


@pytest.mark.parametrize("title", ["Shard", "SeenSet"])
def test_an_actor_is_replaced_and_nothing_is_fetched_again(start, server, out, title, caplog):
    sites = Sites(server, hosts=6, size=20)
    assert {shard_of_host(host, 2) for host in sites.hosts} == {0, 1}
    crawl = start(sites.job(out, shards=2, store__flush_interval=600, limits__max_pages=len(sites.urls) - 5))
    until(lambda: len(sites.page_hits()) > 15)
    send([max(ray_workers(psutil.Process(), title), key=psutil.Process.create_time)])
    assert crawl.result().pages == len(sites.urls) - 5
    assert max(Counter((hit.host, hit.path) for hit in sites.page_hits()).values()) == 1
    assert "is being rebuilt" in caplog.text
    raycrawl.crawl(sites.job(out, shards=1))
    sites.assert_whole_and_polite(out)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
def test_a_full_disk_stops_the_crawl_and_what_was_committed_stays(start, server, out):
    sites, has_begun, is_prepared = Sites(server, hosts=4, size=30), threading.Event(), threading.Event()
    routes, server.routes = server.routes, {}

    def reply_once_prepared(hit, _connection):
        has_begun.set()
        is_prepared.wait(90)
        return routes.get((hit.host, hit.path), response(404))

    server.fallback = reply_once_prepared
    crawl = start(sites.job(out, store__flush_interval=0.5))
    assert has_begun.wait(90)
    for task in range(1, psutil.cpu_count() + 1):
        (out / f"fetches/.00001-{task:06}-4.parquet.partial").symlink_to("/dev/full")
    is_prepared.set()
    until(lambda: list(out.glob("fetches/00001-*-2.parquet")))
    committed = column(out, "select url from pages")
    with pytest.raises(raycrawl.CrawlError, match=f"cannot write to {out}: .*No space left"):
        crawl.result()
    assert set(column(out, "select url from pages")) >= set(committed) > set()
    raycrawl.crawl(sites.job(out))
    sites.assert_whole_and_polite(out)


def test_commands_act_at_once_and_outlast_a_restart(start, server, out):
    def since(moment, host=None):
        return [hit for hit in server.hits if hit.arrived > moment and host in (None, hit.host)]

    hosts = ["a.test", "www.bad.test", "bad.test", "notbad.test", "slow.test"]
    for host in hosts:
        server.add(host, {"/": page(*(f"/{n}" for n in range(500)))})
    server.add("a.test", {"/0": response(404)})
    server.add("new.test", {"/": page()})
    server.fallback = page()
    job = Sites(server, hosts=0).job(out, seeds=[*map(server.url, hosts)], scope__mode="host", shards=2)
    crawl = start(job)
    until(lambda: len(server.hits) > 100)
    # While the tasks start on a busy machine, the rate is rightly said to be limited by something else.
    status = until(lambda: (s := status_of(Folder(out))).failing and s.limited_by == "politeness" and s)
    assert status.state == "running"
    assert {host.host for host in status.busiest} == set(hosts)
    assert [(host.host, host.problem) for host in status.failing] == [("a.test", "HTTP 404")]
    assert "is in use" in run("crawl", "--out", out).stderr

    give_command(out, "block", "BAD.test")
    give_command(out, "set", "politeness.delay=700ms", domain="slow.test")
    ordered_at = time.time()
    give_command(out, "add", server.url("new.test"))
    until(lambda: "/" in server.paths("new.test") and len(since(ordered_at, "slow.test")) > 1)
    give_command(out, "set", "delay=0.3")
    slowed_at = time.time()
    until(lambda: len(since(slowed_at, "a.test")) > 2)
    give_command(out, "pause")
    paused_at = time.time() + 0.1
    assert status_of(Folder(out)).state == "paused"
    time.sleep(1)
    give_command(out, "stop")
    assert crawl.result().ended == "stopped"

    crawl = start(job)
    until(lambda: status_of(Folder(out)).state == "paused" and status_of(Folder(out)).rate is not None)
    assert since(paused_at) == []
    give_command(out, "resume")
    until(lambda: len(since(paused_at, "slow.test")) > 2)
    give_command(out, "stop")
    crawl.result()

    assert since(ordered_at, "bad.test") == since(ordered_at, "www.bad.test") == []
    assert since(paused_at, "notbad.test")
    assert min(server.rests()["slow.test"][-len(since(ordered_at, "slow.test")) + 1 :]) >= 0.7
    assert min(server.rests()["a.test"][-len(since(slowed_at, "a.test")) + 1 :]) >= 0.3
    assert rows(out, "select distinct reason, detail from skipped") == [("blocked", "raycrawl control block bad.test")]
    status = json.loads(run("status", out, "--format", "json").stdout)
    assert (status["state"], status["ended"], status["blocked"]) == ("ended", "stopped", ["bad.test"])
    assert [(host["host"], host["errors"], host["problem"]) for host in status["failing"]] == [
        ("a.test", 1, "HTTP 404")
    ]
    assert status["pages"] == rows(out, "select count(*) from pages")[0][0]
