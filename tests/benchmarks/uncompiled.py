"""Crawl the same hosts with and without the compiled parts, and compare: python -m tests.benchmarks.uncompiled

The benchmark fails unless the two crawls store the same rows.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb

from raycrawl.web import compiled
from tests.benchmarks.farm.crawlers import run_raycrawl
from tests.benchmarks.farm.real_pages import web_sites
from tests.benchmarks.farm.server import Farm
from tests.benchmarks.farm.sites import manual_sites
from tests.benchmarks.support.prerequisites import data_set
from tests.support.jobs import NO_DELAYS, ROOT

# These differ between any two crawls, because they depend on the time or on the order in which the pages arrive.
_OF_THE_RUN = "fetch_id, fetched_at, duration_ms, headers, wire_bytes, depth, via, cash"
_ROWS = f"select * exclude ({_OF_THE_RUN}) from read_parquet(? || '/fetches/*.parquet')"


def compare(sites, hosts, scratch):
    """Return the number of rows that only one of the two crawls has."""
    with Farm(sites, hosts) as farm, tempfile.TemporaryDirectory() as folder:
        outs = {"compiled": f"{folder}/compiled", "Python": f"{folder}/python"}
        for (name, out), checkout in zip(outs.items(), [ROOT, scratch], strict=True):
            print(f"{name:9}", run_raycrawl(farm, out, NO_DELAYS, checkout=checkout), flush=True)
        one, other = outs.values()
        difference = f"select count(*) from (({_ROWS}) except all ({_ROWS}))"
        differing = sum(duckdb.execute(difference, pair).fetchone()[0] for pair in ([one, other], [other, one]))
        [rows] = duckdb.execute(f"select count(*) from ({_ROWS})", [one]).fetchone()
    print(f"{differing:,} of {rows:,} rows differ")
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=4, help="every fourth host has the Python manual")
    hosts = parser.parse_args().hosts
    if not compiled.IS_BUILT:
        sys.exit("This benchmark needs the compiled parts. Install a C compiler, and then raycrawl.")
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(ROOT / "raycrawl", Path(scratch, "raycrawl"), ignore=shutil.ignore_patterns("*.so"))
        with manual_sites() as sites:
            differing = compare(sites, hosts, scratch)
        if folder := data_set("real-pages"):
            with web_sites(folder) as sites:
                differing += compare(sites, hosts, scratch)
    if differing:
        sys.exit("the compiled parts change the rows")


if __name__ == "__main__":
    main()
