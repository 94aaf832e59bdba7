"""Three real nodes, on which things die or freeze. CHAOS_SEEDS says how many seeds to run."""

import os
import random
import re
import signal
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.support.jobs import rows, run
from tests.support.processes import Crawl, family, ray_workers, send, until
from tests.support.ray_cluster import RayCluster
from tests.support.sites import DELAY, Sites

# Every seed kills each kind of victim once. Further seeds only change the order and the moments.
SEEDS = (
    [pytest.param(seed, marks=pytest.mark.cluster) for seed in range(int(os.environ["CHAOS_SEEDS"]))]
    if "CHAOS_SEEDS" in os.environ
    else [pytest.param(seed, marks=pytest.mark.benchmark if seed else pytest.mark.cluster) for seed in range(3)]
)
TITLES = {"task": "fetch", "shard": "Shard", "dedup": "SeenSet"}


@pytest.fixture(scope="module")
def shared_cluster():
    with RayCluster(3) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.grow_to(3)
    return shared_cluster


@pytest.fixture
def start(cluster, tmp_path):
    with ExitStack() as crawls:

        def start(*arguments):
            log = tmp_path / f"{time.monotonic_ns()}.log"
            return crawls.enter_context(Crawl(log, *arguments, "--address", cluster.address, env=cluster.environment))

        yield start


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_is_killed_nothing_is_lost_and_no_site_is_hurt(cluster, start, server, out, tmp_path, seed):
    chance, sites = random.Random(seed), Sites(server)
    job = sites.job_file(tmp_path, out)
    crawl = start(job)
    moments = sorted(chance.randrange(1, len(sites.urls) // 2) for _ in range(5))
    for moment, victim in zip(moments, chance.sample([*TITLES, "node", "driver"], 5), strict=True):
        crawl.until(lambda moment=moment: len(server.hits) >= moment)
        time.sleep(chance.uniform(0, 0.3))
        if victim == "node":
            cluster.kill(chance.choice(cluster.nodes[1:]))
        elif victim == "driver":
            send([crawl.process])
            crawl.end()
            crawl = start(job, "--set", f"shards={chance.randint(1, 4)}")
        else:
            found = until(
                lambda victim=victim: [p for node in cluster.nodes for p in ray_workers(node, TITLES[victim])]
            )
            send([chance.choice(found)])
    assert crawl.end() == 0
    sites.assert_whole_and_polite(out)


@pytest.mark.cluster
@pytest.mark.deadline  # The driver tells a frozen process from a slow one by the clock.
@pytest.mark.parametrize(
    "what",
    [
        pytest.param(family, id="the whole node", marks=pytest.mark.xdist_group("second")),
        pytest.param(ray_workers, id="only its workers, unknown to Ray", marks=pytest.mark.xdist_group("third")),
    ],
)
def test_a_frozen_node_starts_no_request_when_it_thaws(cluster, start, server, out, tmp_path, what):
    sites, node = Sites(server), cluster.nodes[2]
    crawl = start(sites.job_file(tmp_path, out, politeness__delay=0.3))
    crawl.until(lambda: len(sites.page_hits()) > 100 and ports_of(ray_workers(node, "fetch"), server))
    assert [len(ray_workers(each, "Shard")) for each in cluster.nodes] == [1, 1, 1]
    frozen = what(node)
    send(frozen, signal.SIGSTOP)
    try:
        # The kernel may give one of these ports to another task later, so the connections are noted now.
        its_ports = ports_of(frozen, server)
        its_connections = {hit.connection for hit in server.hits if hit.port in its_ports}
        crawl.until(lambda: "was lost" in crawl.log)
        crawl.until(lambda: re.search(r"rebuilding a shard\n.* left for", crawl.log))
    finally:
        thawed_at = time.time()
        send(frozen, signal.SIGCONT)
    assert crawl.end() == 0
    cluster.kill(node)  # Ray may already have given the node up.
    assert its_connections
    assert [hit for hit in server.hits if hit.connection in its_connections and hit.arrived > thawed_at] == []
    sites.assert_whole_and_polite(out)


def ports_of(processes, server):
    ports = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            ports |= {c.laddr.port for c in process.net_connections() if c.raddr and c.raddr.port == server.port}
    return ports


@pytest.mark.cluster
@pytest.mark.deadline  # Ray gives a node half a minute to start.
@pytest.mark.xdist_group("third")
def test_a_node_that_joins_gets_work(cluster, start, server, out, tmp_path):
    sites = Sites(server, size=20)
    cluster.kill(cluster.nodes[2])
    crawl = start(sites.job_file(tmp_path, out, politeness__delay=0.5))
    crawl.until(sites.page_hits)
    assert run("control", out, "set", "delay=4").returncode == 0  # The crawl must outlast the start of the node.
    node = cluster.add_node()
    crawl.until(lambda: ports_of(ray_workers(node, "fetch"), server))
    assert run("control", out, "set", f"delay={DELAY}").returncode == 0
    assert crawl.end() == 0
    sites.assert_whole_and_polite(out)


@pytest.mark.cluster
@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="it needs /proc")  # noqa: PTH110
def test_a_folder_that_the_nodes_do_not_share_is_caught_before_the_first_request(cluster, server, tmp_path):
    # This path is a different folder for each working directory, and so for each node.
    job = Sites(server).job_file(tmp_path, "/proc/self/cwd/out")
    with Crawl(tmp_path / "log", job, "--address", cluster.address, env=cluster.environment, cwd=tmp_path) as crawl:
        assert crawl.end() == 2
    assert "does not share /proc/self/cwd/out" in crawl.log
    assert server.connections == []
    assert rows(tmp_path / "out", "select count(*) from frontier") == [(12,)]
