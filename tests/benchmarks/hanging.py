"""Measure how much hosts that hang slow down the others: python -m tests.benchmarks.hanging

38 hosts of the farm are crawled in turn with and without two more whose pages never answer. With no delays they are
crawled whole, since pages differ so much in size that a fixed time would measure which of them came first.
"""

import argparse
import json
import statistics
import tempfile

from tests.benchmarks.farm.crawlers import run_raycrawl
from tests.benchmarks.farm.server import Farm
from tests.benchmarks.farm.sites import manual_sites
from tests.support.jobs import NO_DELAYS, column
from tests.support.server import Server, hang, page

STUCK_HOSTS = 2
# With these two values, the stuck hosts hang for about as long as the crawl of the others takes.
TIMEOUT, STUCK_PAGES = 5, 6
SETTINGS = {"fetch.retries": 0, "fetch.timeout": TIMEOUT, "network.hosts": {"stuck*.test": "127.0.0.1"}}
LIMITED_BY = {"cpu": NO_DELAYS, "politeness": {"politeness.delay": 0.2, "limits.max_time": 12}}
HEALTHY_RATE = "select count(*) / epoch(max(fetched_at) - min(fetched_at)) from pages where host not like 'stuck%'"


def healthy_rate(farm, settings, stuck_seeds):
    """Crawl once, and return the pages a second of the hosts that do not hang."""
    with tempfile.TemporaryDirectory() as out:
        figures = run_raycrawl(farm, out, SETTINGS | settings, more_seeds=stuck_seeds)
        [timed_out] = column(out, "select count(distinct host) from fetches where outcome = 'timeout'")
        assert (figures["exit"], timed_out) == (0, len(stuck_seeds))
        [rate] = column(out, HEALTHY_RATE)
    return round(rate)


def compare(farm, stuck_seeds, trials):
    for limit, settings in LIMITED_BY.items():
        rates, turns = {"without": [], "with": []}, [("with", stuck_seeds), ("without", [])]
        for _ in range(trials):
            for name, seeds in turns:
                rates[name].append(healthy_rate(farm, settings, seeds))
            turns.reverse()
        ratio = statistics.median(rates["with"]) / statistics.median(rates["without"])
        print(json.dumps({"limited_by": limit, **rates, "ratio_of_medians": round(ratio, 3)}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=38, help="how many hosts do not hang")
    parser.add_argument("--trials", type=int, default=5, help="how many times each crawl runs")
    options = parser.parse_args()
    names = [f"stuck{number}.test" for number in range(STUCK_HOSTS)]
    with manual_sites() as sites, Farm(sites, options.hosts) as farm, Server() as server:
        server.fallback = hang
        for name in names:
            server.add(name, {"/robots.txt": page(), "/": page(*(f"/{number}" for number in range(STUCK_PAGES)))})
        compare(farm, list(map(server.url, names)), options.trials)


if __name__ == "__main__":
    main()
