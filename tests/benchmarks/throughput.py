"""Time raycrawl beside Scrapy and wget2 on the farm, start-up included: python -m tests.benchmarks.throughput

The crawlers take turns, and every second trial runs them in reverse order, because a shared machine's speed drifts.
The benchmark fails unless each run of raycrawl fetches every page once and stores it whole.
"""

import argparse
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.farm.crawlers import installed_peers, prepare_checkout, run_raycrawl
from tests.benchmarks.farm.floor import floors
from tests.benchmarks.farm.server import Farm
from tests.benchmarks.farm.sites import manual_sites
from tests.support.jobs import NO_DELAYS, ROOT, column

WHOLE_PAGES = "select count(distinct url) from pages where title <> '' and text <> '' and octet_length(body) = bytes"


def crawl_whole(farm, checkout):
    with tempfile.TemporaryDirectory() as out:
        figures = run_raycrawl(farm, out, NO_DELAYS, checkout=checkout)
        [whole_pages] = column(out, WHOLE_PAGES)
    if (figures["pages"], whole_pages, figures["repeats"]) != (farm.pages, farm.pages, 0):
        sys.exit(f"{checkout} did not fetch {farm.pages} pages once each: it stored {whole_pages} whole; {figures}")
    return figures


def choose_crawlers(options, plain_farm, tls_farm):
    """Return a function for each crawler to time, by its name."""
    checkouts = {"raycrawl": ROOT}
    if options.against:
        checkouts["other"] = options.against.resolve()
    for checkout in checkouts.values():
        prepare_checkout(checkout)
    crawlers = {name: partial(crawl_whole, plain_farm, checkout) for name, checkout in checkouts.items()}
    if options.tls:
        crawlers |= {f"{name}, TLS": partial(crawl_whole, tls_farm, checkout) for name, checkout in checkouts.items()}
    if options.peers:
        crawlers |= {name: partial(run, plain_farm) for name, run in installed_peers().items()}
    return crawlers


def print_medians(rates):
    medians = {name: statistics.median(trials) for name, trials in rates.items()}
    for name, median in medians.items():
        line = f"{name:15} median {median:6.0f} pages/s"
        if "scrapy" in medians:
            line += f", {median / medians['scrapy']:.2f} times Scrapy"
        other = name.replace("raycrawl", "other")
        if other != name and other in medians:
            line += f", {median / medians[other]:.3f} times the other checkout"
        print(line)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=96)
    parser.add_argument("--trials", type=int, default=3, help="how many times each crawler runs")
    parser.add_argument("--against", type=Path, metavar="PATH", help="also time the checkout of raycrawl in PATH")
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="leave out Scrapy, wget2 and the floors")
    parser.add_argument("--no-tls", dest="tls", action="store_false", help="leave out the crawls over HTTPS")
    options = parser.parse_args()
    with (
        manual_sites() as sites,
        Farm(sites, options.hosts) as plain_farm,
        Farm(sites, options.hosts, tls=True) as tls_farm,
    ):
        crawlers = choose_crawlers(options, plain_farm, tls_farm)
        rates, names = {name: [] for name in crawlers}, list(crawlers)
        for _ in range(options.trials):
            for name in names:
                figures = crawlers[name]()
                rates[name].append(figures["pages_per_s"])
                print(f"{name:15} {figures}", flush=True)
            names.reverse()
            if options.peers:
                print(floors(), flush=True)
    print_medians(rates)


if __name__ == "__main__":
    main()
