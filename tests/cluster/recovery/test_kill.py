"""A laptop crawl is killed, and the same command is given again."""

import json
import signal
import time
from collections import defaultdict

import pytest

from tests.support.jobs import rows, run, run_process
from tests.support.processes import Crawl, family, ray_workers, send
from tests.support.server import in_turn, response
from tests.support.sites import Sites

pytestmark = pytest.mark.cluster

FLUSH_INTERVAL, WRITE_TIME = 1.0, 0.5


@pytest.mark.parametrize("victims", [family, lambda driver: [driver]], ids=["everything", "only the driver"])
def test_after_sigkill_little_is_fetched_again_and_every_wait_is_kept(server, out, tmp_path, victims):
    sites = Sites(server)
    busy = in_turn(response(429, headers={"Retry-After": 20}), server.routes["site0.test", "/3"])
    server.add("site0.test", {"/3": busy})
    job = sites.job_file(tmp_path, out, store__flush_interval=FLUSH_INTERVAL, shards=2)
    with Crawl(tmp_path / "first.log", job) as crawl:
        crawl.until(lambda: len(sites.page_hits()) > 250)
        everything, tasks = family(crawl.process), ray_workers(crawl.process, "fetch")
        send(victims(crawl.process))
        killed_at = time.time()
        crawl.end()
        assert json.loads(run("status", out, "--format", "json").stdout)["state"] == "died"
        assert run_process("crawl", job, "--set", "shards=3").returncode == 0
        assert [task for task in tasks if ray_workers(task)] == []
        send(everything)  # Ray's agents live on for a while after the driver has died.

    sites.assert_whole_and_polite(out)
    arrivals = defaultdict(list)
    for hit in sites.page_hits():
        arrivals[hit.host, hit.path].append(hit.arrived)
    assert max(server.rests()["site0.test"]) >= 20
    del arrivals["site0.test", "/3"]
    assert all(times[0] > killed_at - FLUSH_INTERVAL - WRITE_TIME for times in arrivals.values() if len(times) > 1)


def test_sigterm_loses_nothing(server, out, tmp_path):
    sites = Sites(server)
    with Crawl(tmp_path / "log", sites.job_file(tmp_path, out, store__flush_interval=600)) as crawl:
        crawl.until(lambda: len(sites.page_hits()) > 50)
        send([crawl.process], signal.SIGTERM)
        assert crawl.end() == 130
    assert rows(out, "select count(*) from fetches") == [(len(server.hits),)]
    assert not (out / ".claim.json").exists()
