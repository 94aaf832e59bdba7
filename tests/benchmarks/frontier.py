"""Time one shard with 20 million waiting URLs, and with 100,000: python -m tests.benchmarks.frontier

The scheduler, its seen set and its spill store run in this process, in virtual time, with the defaults and scope `any`.
The URLs arrive as the links of pages. Every request succeeds at once, and leads to no new URL.
"""

import argparse
import random
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from raycrawl.cluster.workers.process import prepare_shard
from raycrawl.records.anchors import column_of
from raycrawl.records.kinds import Kind
from raycrawl.records.leases import LeaseReport
from raycrawl.records.links import FoundUrls, PageLinks
from raycrawl.schedule.priority.coordinator import Coordinator
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from tests.support.jobs import job
from tests.support.virtual import NO_ROBOTS, OK, own_address, rules

URLS_PER_HOST, HOSTS_PER_BATCH, LEASES_PER_CALL, SECONDS_PER_CALL = 20, 100, 250, 0.1
RULES = rules("disallow: /private/", "disallow: /search")


def pages_of(host, chance):
    """Three pages link to all of the host's URLs, to four and to one.

    So its best URL is well ahead of the others, and in the large shard the host is spilled again after that page.
    """
    origin = f"https://www.site{host}.test"
    urls = [f"{origin}/articles/{chance.getrandbits(20)}/on-some-topic-{n}" for n in range(URLS_PER_HOST)]
    return [
        PageLinks(f"{origin}/{links}", 2, chance.random(), 40, {origin: column_of(urls[:links])})
        for links in (URLS_PER_HOST, 4, 1)
    ]


def report_on(lease):
    if lease.address is None:
        return LeaseReport(lease.id, lookup=own_address(lease.origin))
    results = {Kind.PAGE: OK, Kind.ROBOTS: RULES, Kind.SITEMAP: NO_ROBOTS}
    return LeaseReport(lease.id, tuple(results[request.kind] for request in lease.requests), file_number=1)


def measure(hosts, leases_wanted):
    prepare_shard(None)
    scheduler, chance = Scheduler(job(scope__mode="any"), SeenSet(), SqliteSpillStore()), random.Random(1)
    began = time.monotonic()
    for first in range(0, hosts, HOSTS_PER_BATCH):
        pages = [page for host in range(first, first + HOSTS_PER_BATCH) for page in pages_of(host, chance)]
        scheduler.intake.take_in(FoundUrls([], pages), [], 0.0)
    waiting, loaded = scheduler.host_table.work, time.monotonic()
    leases, now, coordinator = 0, 0.0, Coordinator(scheduler.host_table.job, 1)
    while leases < leases_wanted and not scheduler.is_idle(now):
        for lease in scheduler.lease(1, LEASES_PER_CALL, now):
            scheduler.settle(report_on(lease), now + lease.wait)
            leases += 1
        scheduler.receive(scheduler.take_messages(), now)
        scheduler.take_decisions()
        scheduler.take_allowance(coordinator.allowances([scheduler.usage(now)])[0], now)
        scheduler.active_leases.confirm_written(1, 1)
        now += SECONDS_PER_CALL
    seconds, peak = time.monotonic() - loaded, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"{waiting:,} URLs on {hosts:,} hosts: {waiting / (loaded - began):,.0f} taken in a second;"
        f" {leases:,} leases at {leases / seconds:,.0f} a second, for {scheduler.host_table.pages / seconds:,.0f} pages"
        f" a second; {peak / 1e9:.2f} GB at most",
        flush=True,
    )
    return leases / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1_000_000)
    parser.add_argument("--leases", type=int, default=300_000)
    options, small = parser.parse_args(), 100_000 // URLS_PER_HOST
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        before, large, after = fresh.map(measure, [small, options.hosts, small], [options.leases] * 3)
    print(f"the large shard leases at {2 * large / (before + after):.2f} of the small one's rate")


if __name__ == "__main__":
    main()
