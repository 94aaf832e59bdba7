"""A crawl that starts on a head with no CPU, while real worker nodes come and go."""

import time

import pytest

from tests.support.browser import needs_browser
from tests.support.jobs import rows, run_process
from tests.support.processes import Crawl, ray_workers
from tests.support.ray_cluster import RayCluster
from tests.support.server import response
from tests.support.sites import GrowingSites

APP = "<title>App</title><div id=root></div><script>root.innerHTML = '<h1>Written by a script</h1>'</script>"


def shards_on(*nodes):
    return [len(ray_workers(node, "Shard")) for node in nodes]


def fetches_more(crawl, sites):
    hits = len(sites.page_hits())
    crawl.until(lambda: len(sites.page_hits()) > hits + 10)


@pytest.mark.cluster
@pytest.mark.deadline  # Ray gives a node half a minute to start.
@pytest.mark.xdist_group("third")
def test_shards_move_to_workers_leave_a_drained_one_and_outlive_them_all(server, out, tmp_path):
    sites = GrowingSites(server)
    with (
        RayCluster(head_cpus=0, is_lean=True) as cluster,
        Crawl(
            tmp_path / "log", sites.job_file(tmp_path, out), "--address", cluster.address, env=cluster.environment
        ) as crawl,
    ):
        crawl.until(lambda: "waiting for one" in crawl.log)
        head, first, second = cluster.nodes[0], cluster.add_node(), cluster.add_node()
        crawl.until(lambda: shards_on(head, first, second) == [0, 1, 1])
        fetches_more(crawl, sites)

        cluster.drain(first)
        crawl.until(lambda: not (ray_workers(first, "Shard") or ray_workers(first, "fetch")))
        fetches_more(crawl, sites)
        assert "was lost" not in crawl.log
        assert len(sites.page_hits()) == len({(hit.host, hit.path) for hit in sites.page_hits()})

        for node in (first, second):
            cluster.kill(node)
        crawl.until(lambda: shards_on(head) == [1])
        cluster.add_node()
        fetches_more(crawl, sites)
        sites.close()
        assert crawl.end() == 0
        extract = "extract", out, "--set=extract.heading=title", "--address", cluster.address
        assert run_process(*extract, env=cluster.environment).returncode == 0
    sites.assert_whole_and_polite(out)


@needs_browser
@pytest.mark.benchmark
def test_ordinary_workers_run_plugins_and_render_and_one_that_is_not_needed_is_given_back(server, out, tmp_path):
    sites = GrowingSites(server, hosts=3)
    server.add("app.test", {"/": response(200, APP)})
    settings = {"render__mode": "auto", "plugins__processor": "tests.support.plugins:measure"}
    seeds = [*sites.job(out)["seeds"], server.url("app.test")]
    job = sites.job_file(tmp_path, out, seeds=seeds, **settings)
    with (
        RayCluster(head_cpus=0) as cluster,
        Crawl(tmp_path / "log", job, "--address", cluster.address, env=cluster.environment) as crawl,
    ):
        crawl.until(lambda: "waiting for one" in crawl.log)
        workers = [cluster.add_node(), cluster.add_node()]
        joined_at = time.monotonic()
        crawl.until(lambda: shards_on(*cluster.nodes) == [0, 1, 1])
        print(f"each worker had a shard {time.monotonic() - joined_at:.0f} s after the second had joined")

        def is_unused(node):
            return not any(ray_workers(node, title) for title in ("fetch", "Shard", "SeenSet"))

        crawl.until(lambda: any(map(is_unused, workers)))
        print(f"one was given back after {time.monotonic() - joined_at:.0f} s")
        fetches_more(crawl, sites)
        sites.close()
        assert crawl.end() == 0
    assert rows(out, "select text from pages where rendered") == [("Written by a script",)]
    assert rows(out, "select count(*), count(fields), count(plugin_error) from pages") == [
        (len(sites.urls) + 1,) * 2 + (0,)
    ]
    assert server.least_rest() >= 0.3
