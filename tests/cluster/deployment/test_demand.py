"""What a dead crawl leaves with the autoscaler. test_jobs.py has the case of two crawls."""

import pytest

from tests.cluster.deployment.support import demand_keepers, other_crawl, until_requested
from tests.support.processes import Crawl, send, until
from tests.support.ray_cluster import RayCluster
from tests.support.sites import Sites

pytestmark = pytest.mark.benchmark


@pytest.fixture(scope="module")
def cluster():
    with RayCluster(1) as cluster:
        yield cluster


def test_a_killed_crawl_leaves_no_demand_and_no_process(cluster, server, tmp_path):
    job = Sites(server).job_file(tmp_path, tmp_path / "out", politeness__delay=30)
    with Crawl(tmp_path / "crawl.log", job, "--address", cluster.address, env=cluster.environment):
        until_requested(cluster, range(1, 4))
        assert demand_keepers(cluster.nodes[0])
    until(lambda: not demand_keepers(cluster.nodes[0]), 120)
    until_requested(cluster, range(1))


def test_nothing_is_left_if_the_keeper_is_killed_too(cluster):
    with other_crawl(cluster):
        until_requested(cluster, [30])
    [keeper] = demand_keepers(cluster.nodes[0])
    send([keeper])
    until_requested(cluster, range(1))
    until(lambda: not demand_keepers(cluster.nodes[0]), 120)
