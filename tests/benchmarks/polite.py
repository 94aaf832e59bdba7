"""Crawl 4,000 hosts of the farm at the default politeness, start-up included: python -m tests.benchmarks.polite"""

import argparse
import sys
import tempfile

from tests.benchmarks.farm.crawlers import run_raycrawl
from tests.benchmarks.farm.server import Farm
from tests.benchmarks.farm.sites import manual_sites
from tests.support.jobs import rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=4000)
    parser.add_argument("--pages", type=int, default=200_000)
    options = parser.parse_args()
    with manual_sites() as sites, Farm(sites, options.hosts) as farm, tempfile.TemporaryDirectory() as out:
        figures = run_raycrawl(farm, out, {"limits.max_pages": options.pages})
        [(size, links)] = rows(out, "select avg(bytes)::int, sum(len(links)) from _pages")
        [(waiting,)] = rows(out, "select count(*) from frontier")
    print(figures, f"{size:,} bytes a page, {links:,} links, {waiting:,} URLs left waiting", sep="\n")
    if (figures["pages"], figures["repeats"]) != (options.pages, 0) or figures["least_gap_s"] < 1:
        sys.exit("a page was missed or repeated, or a host got two requests within a second")


if __name__ == "__main__":
    main()
