"""Crawl 4,000 hosts of the farm at the default politeness, start-up included: python -m tests.benchmarks.polite"""

import sys
import tempfile
from functools import partial

from tests.benchmarks.farm.crawlers import checkouts, run_raycrawl
from tests.benchmarks.farm.server import Farm
from tests.benchmarks.farm.sites import manual_sites
from tests.benchmarks.farm.trials import RATES, argument_parser, print_medians, require_whole_crawls, run_in_turn
from tests.support.jobs import rows


def crawl(farm, checkout, pages):
    with tempfile.TemporaryDirectory() as out:
        figures = run_raycrawl(farm, out, {"limits.max_pages": pages}, checkout=checkout)
        [(size, links)] = rows(out, "select avg(bytes)::int, sum(len(links)) from _pages")
        [(waiting,)] = rows(out, "select count(*) from frontier")
    return figures | {"missed": pages - figures["pages"], "bytes_a_page": size, "links": links, "waiting": waiting}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--hosts", type=int, default=4000)
    parser.add_argument("--pages", type=int, default=80_000)
    options = parser.parse_args()
    with manual_sites() as sites, Farm(sites, options.hosts) as farm:
        crawlers = {
            name: partial(crawl, farm, path, options.pages) for name, path in checkouts(options.against).items()
        }
        runs = run_in_turn(crawlers, options.trials)
    print_medians(runs, RATES)
    least_gap = min(run["least_gap_s"] for run in runs["raycrawl"])
    print(f"\nThe least gap between two requests of raycrawl to one host was {least_gap} s.")
    require_whole_crawls(runs)
    if least_gap < 1:
        sys.exit("a host got two requests within a second")


if __name__ == "__main__":
    main()
