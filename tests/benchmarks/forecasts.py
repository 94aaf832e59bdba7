"""Print the tables of docs/coverage.md: python -m tests.benchmarks.forecasts [--seed N] [PART...]

Each web is crawled by the simulator. `coverage` is given the folder as it stood after some pages, and is judged by
what the crawl went on to see. The method was tuned on other starts and seeds than the default seed gives.
"""

import argparse
import random
import shutil
import tempfile
from collections import defaultdict
from functools import partial
from itertools import islice, product
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import duckdb
import numpy as np

from raycrawl.analysis.coverage.coverage import Coverage
from raycrawl.sim.edge_lists import EdgeList
from raycrawl.sim.graphs import GraphWeb, Timing
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.snapshot import MEMORY, Snapshot
from tests.benchmarks.support.prerequisites import data_set, require_manuals, say_skipped
from tests.support import webs
from tests.support.replay import Replay
from tests.support.simulated import pages_of, simulate

ORDERS = ("blend", "bfs", "opic")
MULTIPLES = (2, 5)
OPEN_WEB = {"scope.mode": "any", "traps.enabled": False}
# Each of these manuals is listed under the name of its Debian package.
FURTHER_MANUALS = {
    "sqlite3-doc": "/usr/share/doc/sqlite3",
    "python-django-doc": "/usr/share/doc/python-django-doc/html",
}
# The true figures are counted here from the rows themselves, so that a fault in the views cannot hide.
FIRST_SIGHTINGS = """
    with steps as (
        select links, entries, sum((final and outcome = 'ok')::int) over (order by fetched_at, fetch_id) as step
        from fetches where concluded
    ), urls as (
        select url, min(step) as step from (
            select unnest(links).target as url, step from steps
            union all select unnest(entries).url, step from steps
            union all select url, 0 from decisions where kind = 'seed'
        ) anti join (from decisions where reason = 'out_of_scope') using (url) group by url
    )
    select min(step)::int as step from urls group by {} order by 1"""


def judge(replay, sizes):
    """Yield ((level, multiple), score) for each forecast made after each number of pages in `sizes`."""
    sql = duckdb.connect()
    sql.register("fetches", replay.fetches)
    sql.register("decisions", replay.decisions)
    keys = {"urls": "url", "hosts": "split_part(url, '/', 3)"}
    firsts = {level: sql.sql(FIRST_SIGHTINGS.format(key)).fetchnumpy()["step"] for level, key in keys.items()}
    for pages in sizes:
        out = Path(tempfile.mkdtemp()) / "out"
        snapshot = Snapshot(Folder(replay.write(out, pages)), MEMORY)
        said = Coverage(snapshot).describe([float(at) for at in MULTIPLES], [])
        shutil.rmtree(out.parent)
        for level, steps in firsts.items():
            if len(steps) < 100:
                continue
            before, now = np.searchsorted(steps, [pages / 2, pages], "right")
            for guess in said[level]["forecasts"]:
                if pages * guess["at"] <= replay.pages or replay.ending == "finished":
                    line = now + 2 * (now - before) * (guess["at"] - 1)
                    truth = np.searchsorted(steps, pages * guess["at"], "right")
                    yield (level, guess["at"]), _score(guess, truth, line)
        # A crawl that was stopped has seen only a part of its total, so it can only show that a total was too small.
        total, known = said["urls"]["total"], len(firsts["urls"])
        if total and (replay.ending == "finished" or total["estimate"] < known):
            yield ("urls", "end"), _score(total, known, said["urls"]["seen"])
            yield ("pages", "end"), _score(said["end"] | {"estimate": said["end"]["pages"]}, replay.pages, pages)


class Score(NamedTuple):
    error: float
    error_of_line: float
    holds: bool
    width: float
    factor: float  # The estimate is this many times too large or too small.


def _score(guess, truth, line):
    ratio, width = guess["estimate"] / truth, (guess["high"] - guess["low"]) / truth
    holds = bool(guess["low"] <= truth <= guess["high"])
    return Score(abs(ratio - 1), abs(line / truth - 1), holds, width, max(ratio, 1 / ratio))


def _cnr_starts(seed, pages_per_host=None):
    """Yield the web with one random start after another. From most nodes, links reach only a small part of it."""
    if not (path := data_set("cnr-2000/edges.parquet")):
        return
    edges = EdgeList(path, pages_per_host)
    web, chance = GraphWeb(edges.graph, Timing(0.1, 10_000)), random.Random(f"{seed} {pages_per_host}")
    while True:
        node = chance.randrange(len(edges.graph.urls))
        if web.reach(node) > 150_000:
            yield web, [edges.graph.urls[node]]


def cnr(seed):
    for pages_per_host, starts in ((None, 15), (500, 3)):
        for order, (web, seeds) in zip(ORDERS * (starts // 3), _cnr_starts(seed, pages_per_host), strict=False):
            name = f"cnr-2000, hosts of {pages_per_host}" if pages_per_host else f"cnr-2000, {order}"
            replay = Replay(web, seeds, order=order, limits__max_pages=150_000, **OPEN_WEB)
            yield name, replay, (5000, 15_000, 30_000, 60_000)


def manuals(first_seed):
    folders = require_manuals()
    for package, folder in FURTHER_MANUALS.items():
        if Path(folder, "index.html").exists():
            folders.append(Path(folder))
        else:
            say_skipped(folder, f"install the Debian package {package}")
    for folder in folders:
        crawls = (
            Replay(*webs.manual(folder, seed), order=ORDERS[seed % len(ORDERS)])
            for seed in range(first_seed, first_seed + 30)
        )
        for _, replay in zip(range(6), (crawl for crawl in crawls if crawl.pages > 400), strict=False):
            yield folder.relative_to("/usr/share/doc").parts[0], replay, _shares_of(replay)


def synthetic(first_seed):
    for shape in (webs.many_sites, webs.few_sites, webs.uniform, webs.copying, webs.shop, webs.endless):
        for seed, order in enumerate(ORDERS, first_seed):
            settings = {"order": order, "scope.mode": "any", "limits.max_pages": 15_000}
            yield shape.__name__, Replay(*shape(seed), **settings), (300, 1000, 2500, 6000)


def sitemaps(first_seed):
    for shape, share in product((webs.uniform, webs.shop), (0.3, 0.6, 0.9)):
        for seed, order in enumerate(ORDERS, first_seed):
            replay = Replay(*webs.partly_listed(shape, seed, share, size=8000), order=order, sitemaps=True)
            yield f"{shape.__name__}, partly listed", replay, _shares_of(replay)


def depths(first_seed):
    """Crawl each web to the least depth that has 3,000 pages."""
    graphs = [shape(seed) for shape in (webs.uniform, webs.copying, webs.shop) for seed in (first_seed, first_seed + 1)]
    named = [("synthetic", *graph) for graph in graphs] + [
        ("cnr-2000", *s) for s in islice(_cnr_starts(first_seed), 12)
    ]
    for name, web, seeds in named:
        first = Replay(web, seeds, limits__max_depth=999, limits__max_pages=3000, **OPEN_WEB)
        replay = Replay(web, seeds, limits__max_depth=max(first.fetches["depth"].to_pylist()), **OPEN_WEB)
        yield f"{name}, to a depth", replay, _shares_of(replay)


def _shares_of(replay):
    return [round(share * replay.pages) for share in (0.1, 0.2, 0.3, 0.5)]


def print_accuracy(part, seed):
    print("web | level | at | trials | median error | straight line | interval holds | median width | worst factor")
    results, trials = defaultdict(list), 0
    for name, replay, sizes in part(seed):
        trials += len(sizes)
        for key, score in judge(replay, sizes):
            results[(*key, name)].append(score)
            results[(*key, f"all {part.__name__}")].append(score)
    for level, at, name in sorted(results, key=str):
        errors, lines, holds, widths, factors = zip(*results[level, at, name], strict=True)
        shares = (f"{share:.1%}" for share in (median(errors), median(lines), mean(holds), median(widths)))
        print(name, level, at, len(errors), *shares, f"{max(factors):.2f}", sep=" | ")
    print(
        f"{part.__name__}: {len(results['urls', 'end', f'all {part.__name__}'])} totals in {trials} trials", flush=True
    )


def print_cost(seed):
    """Print the share of the PageRank that the default order collects without probes, and how probes change it."""
    groups = {"cnr-2000": islice(_cnr_starts(seed), 10)}
    groups["synthetic"] = (webs.copying(each) for each in range(seed, seed + 3))
    for name, starts in groups.items():
        plain, probed = np.mean([[_collected(*start, probes) for probes in (False, True)] for start in starts], 0)
        print(f"{name}: PageRank at 10% and 25% of the pages {plain.round(4)}, change {(probed - plain).round(4)}")


def _collected(web, seeds, probes):
    size = len(web.graph.urls)
    pages = pages_of(simulate(web, seeds, frontier_probes=probes, limits__max_pages=size // 4, **OPEN_WEB))
    return [sum(map(web.true_ranks.get, pages[: size // part])) for part in (10, 4)]


def main():
    parts = {part.__name__: partial(print_accuracy, part) for part in (cnr, manuals, synthetic, sitemaps, depths)}
    parts["cost"] = print_cost
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument("--seed", type=int, default=200)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.seed)


if __name__ == "__main__":
    main()
