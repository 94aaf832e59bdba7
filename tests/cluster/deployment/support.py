"""What watches a cluster in these tests: `ray status`, and a Prometheus with the configuration in deploy/."""

import json
import re
import shutil
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager, suppress

import psutil
import pytest
import yaml
from ray.autoscaler._private.auth_token import AUTH_TOKEN_REMOTE_PATH

from tests.support.jobs import ROOT
from tests.support.processes import free_port, ray_workers, send, until

CLUSTER_FILE = yaml.safe_load((ROOT / "cluster.yaml").read_text())

_OTHER_CRAWL = """
import sys, time, ray
from raycrawl.cluster.workers.demand import Demand
ray.init(sys.argv[1])
demand = Demand()
for _ in range(2500):
    demand.ask(30)
    time.sleep(0.2)
"""


@contextmanager
def other_crawl(cluster):
    """Run a driver that only asks for 30 CPUs, and end it with SIGKILL."""
    with psutil.Popen([sys.executable, "-c", _OTHER_CRAWL, cluster.address], env=cluster.environment) as process:
        try:
            yield
        finally:
            send([process])


def until_requested(cluster, cpus):
    """Wait until the autoscaler is asked for a number of CPUs in this range. A busy machine makes it more."""

    def is_so():
        time.sleep(2)  # `ray status` is slow to start, and its figures change only every few seconds.
        status = cluster.ray("status", "--address", cluster.address)
        return sum(map(int, re.findall(r"\{'CPU': 1(?:\.0)?\}: (\d+) from request_resources", status))) in cpus

    until(is_so, 120)


def demand_keepers(node):
    return ray_workers(node, "_Keeper")


@contextmanager
def prometheus(cluster, folder):
    """Yield a function that returns the series for a query.

    `folder` stands for the head's HOME. Only the path of Ray's temporary folder is changed in the configuration.
    """
    if not (program := shutil.which("prometheus")):
        pytest.skip("this test needs the Debian package prometheus")
    config, token = folder / "raycrawl/deploy/prometheus.yml", folder / AUTH_TOKEN_REMOTE_PATH.removeprefix("~/")
    config.parent.mkdir(parents=True)
    token.parent.mkdir()
    token.write_text(cluster.environment["RAY_AUTH_TOKEN"])
    address = f"127.0.0.1:{free_port()}"
    ray_folder = f"{cluster.environment['RAY_TMPDIR']}/ray/"
    config.write_text((ROOT / "deploy/prometheus.yml").read_text().replace("/tmp/ray/", ray_folder))
    flags = [f"--web.listen-address={address}", f"--config.file={config}", f"--storage.tsdb.path={folder}/series"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with suppress(OSError), opener.open(url, timeout=20) as response:
            return [series for series in json.load(response)["data"]["result"] if series["value"][1] != "NaN"]
        return []

    with psutil.Popen([program, *flags], env={}, stdout=subprocess.DEVNULL) as process:
        try:
            yield query
        finally:
            send([process])


def dashboard_queries(query):
    """Return the panels' queries, with the variables filled in as Grafana would for the crawl that it finds."""
    dashboard = json.loads((ROOT / "deploy/grafana-dashboard.json").read_text())
    [variable] = [each for each in dashboard["templating"]["list"] if each["name"] == "crawl"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    crawls = "|".join(series["metric"][label] for series in until(lambda: query(metric)))
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    return [each.replace("$crawl", crawls).replace("$__rate_interval", "1m") for each in expressions]
