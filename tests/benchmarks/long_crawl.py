"""Crawl two million synthetic pages, with SIGKILL near the end: python -m tests.benchmarks.long_crawl [DIR]

`--in-flight` instead gives every response 300 ms of latency, and counts the requests under way at the server.
"""

import argparse
import heapq
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from raycrawl.cluster.workers.process import raise_open_file_limit
from raycrawl.sim.server import serving
from raycrawl.sim.web import SyntheticWeb
from tests.benchmarks.support.usage import Usage
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, command, rows
from tests.support.processes import family, send

KILL_AT = 0.97


class Log:
    """Records when the server sent each page, and the most requests that were under way at once."""

    def __init__(self):
        self.pages, self.most_in_flight, self._ends = [], 0, []

    def __call__(self, reply):
        now = time.monotonic()
        if reply.status == 200 and reply.content_type != "text/plain":
            self.pages.append(now)
        heapq.heappush(self._ends, now + reply.seconds)
        while self._ends and self._ends[0] <= now:
            heapq.heappop(self._ends)
        self.most_in_flight = max(self.most_in_flight, len(self._ends))

    def wait_for(self, pages, crawl):
        while len(self.pages) < pages:
            if crawl.poll() is not None:
                sys.exit(f"the crawl ended after {len(self.pages):,} pages")
            time.sleep(0.1)


def start(web, out, pages, seeds):
    job = {"seeds": list(map(web.url, range(seeds))), "scope.mode": "any", "limits.max_pages": pages}
    (path := out.with_suffix(".yaml")).write_text(json.dumps(ON_LOOPBACK | NO_DELAYS | job))
    crawl = psutil.Popen(command("crawl", path, "--out", out), stdout=subprocess.DEVNULL)
    return crawl, Usage(crawl.pid)


def describe(name, usage, pages):
    cpu = ", ".join(f"{part} {1000 * seconds / pages:.3f}" for part, seconds in usage.cpu().most_common())
    memory = ", ".join(f"{part} {size / 1e9:.2f}" for part, size in usage.at_peak.most_common())
    print(f"{name}: {usage.peak / 1e9:.2f} GB at most ({memory}); ms of CPU a page: {cpu}", flush=True)


def crawl_and_kill(out, pages):
    """The web has about three times as many pages as the crawl fetches, so millions of URLs wait until the end."""
    log, kill_at = Log(), int(KILL_AT * pages)
    with serving(SyntheticWeb(domains=10_000, largest_domain=pages // 8), log) as web:
        crawl, usage = start(web, out, pages, seeds=100)
        log.wait_for(kill_at, crawl)
        send(family(crawl))
        crawl.wait()
        edges = [log.pages[max(n * kill_at // 10 - 1, 0)] for n in range(11)]
        rates = [kill_at / 10 / (edges[n + 1] - edges[n]) for n in range(10)]
        print(f"pages a second by tenth: {list(map(round, rates))}; last to second: {rates[9] / rates[1]:.2f}")
        print(
            "GB by tenth:",
            [round(max([0, *(m for at, m in usage.history if at <= end)][-5:]) / 1e9, 2) for end in edges[1:]],
        )
        describe("until the kill", usage, kill_at)
        time.sleep(1)
        fetched, restarted = len(log.pages), time.monotonic()
        crawl, usage = start(web, out, pages, seeds=100)
        log.wait_for(fetched + 1, crawl)
        print(f"fetching again after {time.monotonic() - restarted:.0f} s", flush=True)
        crawl.wait()
        print(f"ended {time.monotonic() - log.pages[-1]:.0f} s after its last page")
        describe("after the kill", usage, len(log.pages) - fetched)
    print(rows(out, "select state, count(*) from urls group by all order by all"))
    if rows(out, "select count(*) from _pages") != [(pages,)]:
        sys.exit(f"the crawl does not hold {pages:,} pages")


def count_in_flight(out, pages):
    log, web = Log(), SyntheticWeb(domains=10_000, largest_domain=250_000, latency=0.3)
    with serving(web, log) as web:
        crawl, _usage = start(web, out, pages, seeds=web.domains)
        crawl.wait()
    print(f"{log.most_in_flight:,} requests in flight at most; {pages / (log.pages[-1] - log.pages[0]):,.0f} pages/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?")
    parser.add_argument("--pages", type=int, help="the default is 2,000,000, or 100,000 with --in-flight")
    parser.add_argument("--in-flight", action="store_true")
    options = parser.parse_args()
    raise_open_file_limit()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(options.out or f"{scratch}/out")
        if options.in_flight:
            count_in_flight(out, options.pages or 100_000)
        else:
            crawl_and_kill(out, options.pages or 2_000_000)


if __name__ == "__main__":
    main()
