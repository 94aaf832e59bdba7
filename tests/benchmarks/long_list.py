"""Measure how soon a long list is being fetched, and the driver's memory: python -m tests.benchmarks.long_list

Each list has an id, a URL and a quoted caption in each row. It is crawled for a while, and then resumed with the same
command and with no list. The times run from the start of the command to the first request for a page that the server
sees. The memory is the peak resident size of the command's own process, with its closing summary. For comparison,
DuckDB copies the list's distinct URLs to a Parquet file.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import duckdb

from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, PATIENCE, column, command
from tests.support.server import Server, page, response

FEW_HOSTS = 10


def write_list(path, urls, hosts, port):
    url = f"'http://h' || n % {hosts} || '.test:{port}/item/' || md5(n::varchar)"
    duckdb.sql(
        f"copy (select n as id, {url} as url, 'A caption, number ' || n as caption from range({urls}) t(n)) to '{path}'"
    )


def seconds_for_duckdb(path):
    began = time.monotonic()
    duckdb.sql(f"copy (select distinct url from '{path}') to '{path.with_name('distinct.parquet')}'")
    return round(time.monotonic() - began, 1)


def crawl(server, out, seconds, *arguments):
    """Crawl until the crawl has had that many seconds in all its runs."""
    settings = ON_LOOPBACK | NO_DELAYS | {"scope.mode": "list", "limits.max_time": seconds}
    flags = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    server.hits.clear()
    began, first_page, peak = time.monotonic(), None, 0
    with subprocess.Popen(command("crawl", *arguments, "--out", out, *flags), stderr=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            if time.monotonic() > began + seconds + PATIENCE:
                driver.terminate()
            with suppress(OSError, TypeError):  # The process may just have ended.
                peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{driver.pid}/status").read_text())[1]) * 1024
            if first_page is None and any(hit.path != "/robots.txt" for hit in server.hits):
                first_page = round(time.monotonic() - began, 1)
            time.sleep(0.1)
    assert driver.returncode == 0
    pages = sum(hit.path != "/robots.txt" for hit in server.hits)
    seconds_in_all, load = round(time.monotonic() - began), round(os.getloadavg()[0], 1)
    return {
        "first_page_s": first_page,
        "driver_mb": peak // 10**6,
        "pages": pages,
        "all_s": seconds_in_all,
        "load": load,
    }


def measure(server, kind, hosts, options):
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, f"list.{kind}"), Path(scratch, "out")
        write_list(path, options.urls, hosts, server.port)
        print(json.dumps({"list": kind, "hosts": hosts, "duckdb_s": seconds_for_duckdb(path)}), flush=True)
        runs = {"first": ["--seeds", path], "same command": ["--seeds", path], "no list": []}
        for number, (name, arguments) in enumerate(runs.items(), 1):
            print(json.dumps({"run": name, **crawl(server, out, number * options.seconds, *arguments)}), flush=True)
        began = time.monotonic()
        assert column(out, "select count(state) from seeds") == [options.urls]
        print(json.dumps({"count_by_state_s": round(time.monotonic() - began, 1)}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=int, default=10_000_000, help="how many rows each list has")
    parser.add_argument("--seconds", type=int, default=15, help="how long each run crawls")
    parser.add_argument("--kinds", nargs="+", default=["csv", "parquet"], choices=["csv", "parquet"])
    parser.add_argument("--hosts", nargs="+", type=int, help="by default 10, and then one for each URL")
    options = parser.parse_args()
    with Server() as server:
        server.fallback = lambda hit, connection: response(404) if hit.path == "/robots.txt" else page(head=hit.path)
        for kind in options.kinds:
            for hosts in options.hosts or [FEW_HOSTS, options.urls]:
                measure(server, kind, hosts, options)


if __name__ == "__main__":
    main()
