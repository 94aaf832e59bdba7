"""`ray job submit` on two real nodes, with the output on a real S3 server."""

import json
import re
import secrets
import subprocess
import urllib.request

import pytest

from tests.cluster.deployment.support import (
    CLUSTER_FILE,
    dashboard_queries,
    demand_keepers,
    other_crawl,
    prometheus,
    until_requested,
)
from tests.support.jobs import PATIENCE, ROOT, rows, run
from tests.support.processes import Crawl, free_port, ray_workers, until
from tests.support.ray_cluster import RAY, RayCluster
from tests.support.s3_server import BUCKET
from tests.support.sites import Sites


@pytest.fixture(scope="module")
def cluster(s3):
    cluster = RayCluster(2, dashboard=True)
    cluster.environment |= re.findall(r"(RAY_JOB_\w+)=(\S+)", CLUSTER_FILE["head_start_ray_commands"][-1])
    # Prometheus scrapes these ports too, and by default every Ray on the machine has the same ones.
    cluster.environment |= {name: str(free_port()) for name in ("AUTOSCALER_METRIC_PORT", "DASHBOARD_METRIC_PORT")}
    with cluster:
        yield cluster


INSTALLED = "--working-dir jobs -- raycrawl crawl broad.yaml"
FROM_CLONE = "--working-dir . -- python -m raycrawl crawl jobs/broad.yaml"


def submit(cluster, *arguments, wait=False, crawl=INSTALLED, seconds_to_stop=None):
    name = secrets.token_hex(4)
    flags = ["--address", cluster.dashboard, "--submission-id", name, *["--no-wait"] * (not wait)]
    if seconds_to_stop:
        flags += ["--runtime-env-json", json.dumps({"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(seconds_to_stop)}})]
    submission = [*RAY, "job", "submit", *flags, *crawl.split(), *map(str, arguments)]
    done = subprocess.run(
        submission, cwd=ROOT, env=cluster.environment, capture_output=True, text=True, timeout=PATIENCE
    )
    return name, done


def as_flags(job, seeds_file):
    seeds_file.write_text("\n".join(job.pop("seeds")))
    return ["--seeds", seeds_file, *(f"--set={key}={json.dumps(value)}" for key, value in job.items())]


def get(url, cluster):
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {cluster.environment['RAY_AUTH_TOKEN']}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20) as response:
        return response.read().decode()


# The cluster allows a stopped crawl as long as cluster.yaml does. Ray's own three seconds take a machine that is idle.
@pytest.mark.parametrize(
    "seconds_to_stop",
    [
        pytest.param(None, marks=[pytest.mark.cluster, pytest.mark.deadline, pytest.mark.xdist_group("first")]),
        pytest.param(3, marks=pytest.mark.benchmark),
    ],
)
def test_a_job_is_watched_stopped_and_resumed_on_s3(cluster, server, tmp_path, request, seconds_to_stop):
    sites, out = Sites(server), f"s3://{BUCKET}/job-{seconds_to_stop}"
    flags = as_flags(sites.job(out, politeness__delay=4, store__flush_interval=600), tmp_path / "seeds.txt")
    name, submitted = submit(cluster, *flags, seconds_to_stop=seconds_to_stop)
    assert submitted.returncode == 0, submitted.stdout + submitted.stderr
    request.addfinalizer(lambda: print(cluster.ray("job", "logs", "--address", cluster.dashboard, name)))
    until(sites.page_hits)

    for node in cluster.nodes:
        until(lambda node=node: ray_workers(node, "Shard") and ray_workers(node, "fetch"))
    actors = get(f"{cluster.dashboard}/api/v0/actors", cluster)
    assert set(re.findall(r'"((?:shard|dedup)-\d)\.1-', actors)) == {"shard-0", "shard-1", "dedup-0", "dedup-1"}
    until(lambda: '"fetch-2"' in get(f"{cluster.dashboard}/api/v0/tasks", cluster))
    until_requested(cluster, range(1, 4))
    assert [len(demand_keepers(node)) for node in cluster.nodes] == [1, 0]

    charted = set(re.findall(r"ray_raycrawl_\w+", (ROOT / "deploy/grafana-dashboard.json").read_text()))
    metrics_url = f"http://127.0.0.1:{cluster.metrics_port}/metrics"
    until(lambda: charted <= set(re.findall(r"^\w+", get(metrics_url, cluster), re.MULTILINE)))
    pages = re.search(r"^ray_raycrawl_pages_total\{.*\} (.*)", get(metrics_url, cluster), re.MULTILINE)
    assert 0 < float(pages[1]) <= len(sites.page_hits())

    status = json.loads(run("status", out, "--format", "json").stdout)
    assert (status["state"], status["limited_by"]) == ("running", "politeness")
    second = run("crawl", "--out", out)
    assert (second.returncode, "is in use" in second.stderr) == (2, True)

    cluster.ray("job", "stop", "--address", cluster.dashboard, name)
    assert rows(out, "select count(*) from fetches") == [(len(server.hits),)]
    until(lambda: not demand_keepers(cluster.nodes[0]))
    until_requested(cluster, range(1))
    log = cluster.ray("job", "logs", "--address", cluster.dashboard, name)
    assert re.search(r"\d+ pages .*/s +frontier", log)
    assert re.search(r"shard-\d open: ", log)

    flags += ["--set=politeness.delay=0.1", "--set=store.flush_interval=1"]
    _, resumed = submit(cluster, *flags, wait=True, crawl=FROM_CLONE)
    assert "Finished" in resumed.stdout, resumed.stdout
    sites.assert_whole_and_polite(out)
    assert len(sites.page_hits()) == len(sites.urls)
    counted = run("sql", out, "select count(*) as pages from pages", "--format", "json")
    assert json.loads(counted.stdout) == [{"pages": len(sites.urls)}]
    assert "fetched" in run("why", out, sites.urls[-1]).stdout


@pytest.mark.cluster
def test_prometheus_has_every_chart_of_a_crawl_that_outlives_another(cluster, server, tmp_path):
    """One test has both, because each waits for about 20 seconds."""
    job = Sites(server, size=400).job_file(tmp_path, tmp_path / "out", politeness__delay=1)
    with (
        prometheus(cluster, tmp_path) as query,
        Crawl(tmp_path / "crawl.log", job, "--address", cluster.address, env=cluster.environment) as crawl,
    ):
        with other_crawl(cluster):
            until_requested(cluster, range(31, 34))
        for expression in dashboard_queries(query):
            crawl.until(lambda expression=expression: query(expression))
        until_requested(cluster, range(1, 4))


@pytest.mark.cluster
def test_output_in_the_jobs_own_folder_is_refused(cluster, server, tmp_path):
    _, done = submit(cluster, *as_flags(Sites(server).job("out"), tmp_path / "seeds.txt"), wait=True)
    assert done.returncode != 0
    assert "which Ray deletes" in done.stdout
    assert server.connections == []


@pytest.mark.cluster
def test_a_store_that_stays_away_stops_the_crawl(cluster, s3_proxy, server, tmp_path):
    sites, out = Sites(server), f"s3://{BUCKET}/gone"
    job = sites.job_file(tmp_path, out, politeness__delay=1, store__max_outage=2)
    environment = cluster.environment | {"AWS_ENDPOINT_URL": s3_proxy.url}
    with Crawl(tmp_path / "crawl.log", job, "--address", cluster.address, env=environment) as crawl:
        crawl.until(sites.page_hits)
        with s3_proxy.refusing_connections():
            assert crawl.end() == 1
    assert re.search(f"raycrawl: .*cannot (read|write to) {out}", crawl.log)
    assert "Traceback" not in crawl.log
