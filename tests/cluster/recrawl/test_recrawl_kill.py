"""Recrawls that run continuously, get an operator's commands, and are killed."""

import json
import signal
import time
from collections import Counter

import pytest

from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, column, rows, run
from tests.support.living_site import LivingSite
from tests.support.processes import Crawl, family, ray_workers, send

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("shared_ray")]


def crawled(out, *sites, **settings):
    given = ON_LOOPBACK | NO_DELAYS | {"store.flush_interval": 0.5, "fetch.timeout": 2} | settings
    flags = [f"--set={key}={json.dumps(value)}" for key, value in given.items()]
    assert run("crawl", *(site.home for site in sites), "--out", out, *flags).returncode == 0
    sites[0].requests()


def events(out):
    return column(out, "select event || ' ' || split_part(url, '/', 4) from changes")


def seldom(condition):
    """Opening a running crawl takes a good part of a second, so polling with no rest would take a core from it."""
    return lambda: condition() or time.sleep(1)


def status(out):
    return json.loads(run("status", out, "--format", "json").stdout)


@pytest.mark.deadline  # Planning has to keep up with a real rate.
@pytest.mark.xdist_group("second")
def test_a_continuous_recrawl_keeps_its_rate_sees_changes_and_survives_a_kill(server, out, tmp_path):
    site, arguments = LivingSite(server, 30), (out, "--continuous", "--rate", "10/s", "--set", "recrawl.round_time=8")
    crawled(out, site, shards=2)
    with Crawl(tmp_path / "first.log", *arguments, verb="recrawl") as recrawl:
        site.write("p1", "Edited.")
        site.write("new", "Added.")
        recrawl.until(seldom(lambda: events(out) == ["created new", "updated ", "updated p1"]))
        recrawl.until(seldom(lambda: (now := status(out))["state"] == "running" and now["freshness"]))
        site.robots = "User-agent: *\nDisallow: /p29\n"
        recrawl.until(seldom(lambda: rows(out, "from _decisions where kind = 'skip' and url like '%/p29'")))
        send(family(recrawl.process))
        recrawl.end()
    times = [hit.arrived for hit in site.requests()]
    assert len(times) <= 10 * (times[-1] - times[0] + 1) + 1
    del site.texts["p2"]
    with Crawl(tmp_path / "second.log", *arguments, verb="recrawl") as recrawl:
        recrawl.until(seldom(lambda: "deleted p2" in (seen := events(out)) and seen.count("updated ") == 2))
        send([recrawl.process], signal.SIGTERM)
        assert recrawl.end() == 130
    assert events(out) == ["created new", "deleted p2", "updated ", "updated ", "updated p1"]
    assert "/p29" not in [hit.path for hit in site.requests()]
    assert rows(out, "select count(*), count(distinct url) from pages") == [(31, 31)]


@pytest.mark.deadline  # Planning has to keep up with a real rate.
@pytest.mark.xdist_group("second")
def test_a_continuous_recrawl_gives_discovery_its_share(server, out):
    crawled(out, LivingSite(server, 200), **{"limits.max_pages": 100})
    result = run("recrawl", out, "--continuous", "--rate", "20", "--budget", "80", "--format", "json")
    summary = json.loads(result.stdout)
    assert (summary["ended"], summary["requests"]) == ("budget", 80)
    assert 16 <= summary["created"] <= 24


def test_a_round_that_is_killed_goes_on_where_it_stood(server, out, tmp_path):
    site = LivingSite(server, 100)
    crawled(out, site)
    site.write("p99", "Edited.")
    with Crawl(tmp_path / "log", out, "--set", "politeness.delay=0.05", verb="recrawl") as recrawl:
        recrawl.until(lambda: len(server.hits) > 60)
        send(family(recrawl.process))
        recrawl.end()
    result = run("recrawl", out, "--format", "json")
    summary, asked = json.loads(result.stdout), Counter(hit.path for hit in site.requests())
    assert (summary["round"], summary["requests"], summary["updated"]) == (1, 101, 1)
    assert len(asked) == 101
    assert asked.total() < 101 + 25


def test_a_round_outlives_a_shard_and_obeys_commands(server, out, tmp_path):
    site = LivingSite(server, 100)
    crawled(out, site)
    with Crawl(tmp_path / "log", out, "--set", "politeness.delay=0.05", verb="recrawl") as recrawl:
        recrawl.until(lambda: len(server.hits) > 10)
        assert run("control", out, "pause").returncode == 0
        send(ray_workers(recrawl.process, "Shard"))
        recrawl.until(lambda: "was lost" in recrawl.log)
        assert run("control", out, "resume").returncode == 0
        assert recrawl.end() == 0
    assert server.least_rest() >= 0.05
    assert sorted(Counter(hit.path for hit in site.requests()).values()) == [1] * 101
