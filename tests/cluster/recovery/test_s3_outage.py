"""Real crawls to an S3 server that fails."""

import os
import random
import signal
import time
from contextlib import ExitStack, contextmanager

import pytest

from raycrawl.store.files.folder import Folder
from tests.support.jobs import rows
from tests.support.processes import Crawl, until
from tests.support.s3_proxy import slow_writes, write_keys
from tests.support.sites import Sites

OLD_KEY, NEW_KEY = "old-key-1234", "new-key-5678"


def is_table(request):
    return request.method == "PUT" and request.path.endswith(".parquet")


@pytest.fixture
def start(s3_proxy, s3_out, tmp_path):
    """Starts a crawl whose keys are in a credentials file."""
    write_keys(tmp_path / "credentials", OLD_KEY)
    environment = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    environment["AWS_SHARED_CREDENTIALS_FILE"] = str(tmp_path / "credentials")
    return lambda sites, **settings: Crawl(
        tmp_path / "log", sites.job_file(tmp_path, s3_out, **settings), env=environment
    )


@contextmanager
def expired_keys(proxy, credentials):
    proxy.expired.add(OLD_KEY)
    yield
    write_keys(credentials, NEW_KEY)


def assert_nothing_was_lost(sites, out, crawl):
    sites.assert_whole_and_polite(out)
    assert len(sites.page_hits()) == len(sites.urls)
    assert "was lost" not in crawl.log and "Traceback" not in crawl.log
    folder = Folder(out)
    for text in (crawl.log.encode(), *map(folder.storage.read, folder.files("", ""))):
        assert OLD_KEY.encode() not in text and NEW_KEY.encode() not in text


@pytest.mark.cluster
def test_a_crawl_says_what_it_waits_for_and_goes_on_with_new_keys(start, s3_proxy, s3_out, server, tmp_path):
    sites = Sites(server, hosts=4, size=12)
    with start(sites, extract={"heading": "title"}) as crawl:
        with s3_proxy.failing("slow_down", only=lambda request: is_table(request) and server.hits):
            crawl.until(lambda: f"for {s3_out}: S3 answered 503 SlowDown" in crawl.log)
            s3_proxy.expired.add(OLD_KEY)
        write_keys(tmp_path / "credentials", NEW_KEY)
        assert crawl.end() == 0
    assert_nothing_was_lost(sites, s3_out, crawl)


@pytest.mark.benchmark
@pytest.mark.timeout(900)
def test_a_crawl_rides_out_five_minutes_of_errors_and_a_change_of_keys(start, s3_proxy, s3_out, server, tmp_path):
    sites = Sites(server, hosts=12, size=20)
    outages = [
        (50, s3_proxy.failing("slow_down", only=is_table)),
        (50, s3_proxy.failing("slow_down")),
        (40, s3_proxy.refusing_connections()),
        (40, s3_proxy.failing("hang")),
        (30, s3_proxy.failing("reset")),
        (30, s3_proxy.failing("error", only=lambda request: is_table(request) or random.random() < 0.7)),
        (60, expired_keys(s3_proxy, tmp_path / "credentials")),
    ]
    with start(sites, politeness__delay=1, extract={"heading": "title"}) as crawl:
        crawl.until(lambda: len(sites.page_hits()) > 30)
        for seconds, outage in outages:
            with outage:
                time.sleep(seconds)
        assert len(sites.page_hits()) < len(sites.urls)
        assert crawl.end() == 0
    assert_nothing_was_lost(sites, s3_out, crawl)
    assert server.least_rest() >= 1
    assert "keys have expired" in crawl.log and "works again" in crawl.log


@pytest.mark.benchmark
def test_a_crawl_that_begins_and_ends_in_an_outage_keeps_its_rows(start, s3_proxy, s3_out, server):
    sites = Sites(server, hosts=4, size=12)
    with start(sites, store__flush_interval=600) as crawl:
        with s3_proxy.failing("slow_down"):
            crawl.until(lambda: "SlowDown" in crawl.log)
            time.sleep(6)
        with s3_proxy.failing("reset", only=lambda request: is_table(request) and server.hits):
            crawl.until(lambda: len(sites.page_hits()) == len(sites.urls))
            time.sleep(45)
        assert crawl.end() == 0
    assert_nothing_was_lost(sites, s3_out, crawl)


@pytest.mark.benchmark
def test_sigterm_ends_a_crawl_that_waits(start, s3_proxy, server):
    sites = Sites(server)
    with start(sites, politeness__delay=1) as crawl:
        crawl.until(sites.page_hits)
        with s3_proxy.failing("slow_down"):
            crawl.until(lambda: "SlowDown" in crawl.log)
            crawl.process.send_signal(signal.SIGTERM)
            assert crawl.end(120) == 1
    assert "SlowDown" in crawl.log.splitlines()[-1] and "Traceback" not in crawl.log


@pytest.mark.benchmark
@pytest.mark.parametrize("has_dead_claim", [False, True])
def test_of_20_crawls_that_start_together_exactly_one_runs(s3_proxy, s3_out, server, tmp_path, has_dead_claim):
    sites = Sites(server, hosts=4, size=12)
    job = sites.job_file(tmp_path, s3_out)
    if has_dead_claim:
        dead = {"token": "x", "machine": "far", "at": time.time() - 3600, "linger": 40, "news": {}}
        Folder(s3_out).write_json(".claim.json", dead)
    slow = slow_writes(lambda: random.uniform(0, 3))

    def claims():
        return [seen for seen in s3_proxy.seen[before:] if seen.method == "PUT" and seen.path.endswith(".claim.json")]

    def fault(request):
        """Hold each crawl's write of the claim until all have sent theirs."""
        if request.method == "PUT" and request.path.endswith(".claim.json"):
            until(lambda: len({seen.key for seen in claims()}) == 20)
            slow(request)

    before, s3_proxy.fault = len(s3_proxy.seen), fault
    with ExitStack() as stack:
        crawls = [
            stack.enter_context(Crawl(tmp_path / f"{n}.log", job, env=os.environ | {"AWS_ACCESS_KEY_ID": f"crawl-{n}"}))
            for n in range(20)
        ]
        assert sorted(crawl.end() for crawl in crawls) == [0] + [2] * 19
    assert sum("is in use" in crawl.log for crawl in crawls) == 19
    sites.assert_whole_and_polite(s3_out)
    assert rows(s3_out, "select distinct run from fetches") == [(1,)]
