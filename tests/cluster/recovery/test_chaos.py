"""Three real nodes, which come and go, and on which things die or freeze. CHAOS_SEEDS says how many seeds to run."""

import os
import random
import re
import signal
import time
from contextlib import ExitStack, suppress
from functools import partial

import psutil
import pytest

from tests.support.jobs import rows
from tests.support.processes import Crawl, family, ray_workers, send, until
from tests.support.ray_cluster import RayCluster
from tests.support.sites import GrowingSites, Sites

SEEDS = (
    [pytest.param(seed, marks=pytest.mark.cluster) for seed in range(int(os.environ["CHAOS_SEEDS"]))]
    if "CHAOS_SEEDS" in os.environ
    else [pytest.param(seed, marks=pytest.mark.benchmark if seed else pytest.mark.cluster) for seed in range(3)]
)
TITLES = {"task": "fetch", "shard": "Shard", "dedup": "SeenSet"}


@pytest.fixture(scope="module")
def shared_cluster():
    with RayCluster(3, is_lean=True) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    for node in shared_cluster.nodes[3:]:
        shared_cluster.kill(node)
    shared_cluster.grow_to(3)
    return shared_cluster


@pytest.fixture
def start(cluster, tmp_path):
    with ExitStack() as crawls:

        def start(*arguments):
            log = tmp_path / f"{time.monotonic_ns()}.log"
            return crawls.enter_context(Crawl(log, *arguments, "--address", cluster.address, env=cluster.environment))

        yield start


class Chaos:
    """The faults that can strike a crawl. Each method returns when its fault has struck, and not when it is mended."""

    KILLS = ("task", "shard", "dedup", "node", "driver")

    def __init__(self, cluster, start, job, chance):
        self._cluster, self._start, self._job, self._chance = cluster, start, job, chance
        self.crawl = start(job)

    def kill(self, victim):
        cluster, chance = self._cluster, self._chance
        if victim == "node":
            cluster.grow_to(2)
            cluster.kill(chance.choice(cluster.nodes[1:]))
        elif victim == "driver":
            send([self.crawl.process])
            self.crawl.end()
            self.crawl = self._start(self._job, "--set", f"shards={chance.choice(['null', 1, 2, 4])}")
        else:
            send([chance.choice(self._wait_for_workers(TITLES[victim]))])

    def add_node(self):
        self._cluster.add_node()

    def kill_during_a_checkpoint(self):
        writers = self._wait_for_workers("write_segment")
        time.sleep(self._chance.uniform(0, 1))
        victim = self._chance.choice(["writer", "shard", "node", "driver"])
        send(writers) if victim == "writer" else self.kill(victim)

    def kill_during_a_hand_over(self):
        """A node is drained, something dies just as its shard has been told to move, and then the node is gone."""
        cluster = self._cluster
        if not (hosts := [node for node in cluster.nodes[1:] if ray_workers(node, "Shard")]):
            self.add_node()
            send([self.crawl.process])
            self.crawl.end()
            self.crawl = self._start(self._job, "--set", f"shards={len(cluster.nodes)}")
            hosts = until(lambda: [node for node in cluster.nodes[1:] if ray_workers(node, "Shard")])
        node, notices = self._chance.choice(hosts), self.crawl.log.count("of the cluster's nodes")
        cluster.drain(node)
        self.crawl.until(lambda: self.crawl.log.count("of the cluster's nodes") > notices or not ray_workers(node))
        time.sleep(self._chance.uniform(0, 0.7))
        self.kill(self._chance.choice(["task", "shard", "dedup", "driver"]))
        time.sleep(self._chance.uniform(0, 2))
        cluster.kill(node)

    def _wait_for_workers(self, title):
        def find():
            return [each for node in self._cluster.nodes for each in ray_workers(node, title)]

        found = until(lambda: self.crawl.process.poll() is not None or find())
        assert found is not True, "the crawl ended too early"
        return found


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_is_killed_nothing_is_lost_and_no_site_is_hurt(cluster, start, server, out, tmp_path, seed):
    chance, sites = random.Random(seed), GrowingSites(server)
    # With so few URLs in memory, the crawl keeps a checkpoint as a large one does.
    job = sites.job_file(tmp_path, out, store__urls_in_memory=100)
    chaos = Chaos(cluster, start, job, chance)
    # The first seed kills every kind of victim, and each other seed one kind.
    faults = [partial(chaos.kill, victim) for victim in chance.sample(Chaos.KILLS, 1 if seed else len(Chaos.KILLS))]
    faults += [chaos.add_node, chaos.kill_during_a_checkpoint, chaos.kill_during_a_hand_over]
    chaos.crawl.until(sites.page_hits)
    for fault in chance.sample(faults, len(faults)):
        fault()
        if chance.random() < 0.7:  # Otherwise the next fault strikes while this one is being mended.
            hits = len(server.hits) + chance.randint(1, 30)
            chaos.crawl.until(lambda hits=hits: len(server.hits) >= hits)
    sites.close()
    assert chaos.crawl.end() == 0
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
@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="it needs /proc")  # noqa: PTH110
def test_a_folder_that_the_nodes_do_not_share_is_caught_before_the_first_request(cluster, server, tmp_path):
    # This path is a different folder for each working directory, and so for each node.
    job = Sites(server).job_file(tmp_path, "/proc/self/cwd/out")
    with Crawl(tmp_path / "log", job, "--address", cluster.address, env=cluster.environment, cwd=tmp_path) as crawl:
        assert crawl.end() == 2
    assert "does not share /proc/self/cwd/out" in crawl.log
    assert server.connections == []
    assert rows(tmp_path / "out", "select count(*) from frontier") == [(12,)]
