"""Print the table of docs/coverage.md: python -m tests.benchmarks.forecasts [cnr] [manuals] [synthetic]

Each web is crawled by the simulator. `coverage` is given the folder as it stood after some pages, and is judged by
what the crawl went on to see. The method was tuned on other starts and seeds than these.
"""

import random
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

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

ORDERS = ("blend", "bfs", "opic")
MULTIPLES = (2, 5)
FIRST_SEED = 100
# The method was not tuned on these manuals. Each is listed under the name of its Debian package.
UNTUNED_MANUALS = {
    "sqlite3-doc": "/usr/share/doc/sqlite3",
    "python-django-doc": "/usr/share/doc/python-django-doc/html",
}
TUNING_STARTS = {276926, 316032, 237492, 259750, 235662, 247592, 110076, 119937, 309934}
# The true figures are counted here from the rows themselves, so that a fault in the views cannot hide.
FIRST_SIGHTINGS = """
    with steps as (
        select links, sum((outcome = 'ok')::int) over (order by fetched_at, fetch_id) as step from fetches where final
    ), urls as (
        select url, min(step) as step from (
            select unnest(links).target as url, step from steps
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
        if total := said["urls"]["total"]:
            known = len(firsts["urls"])  # A crawl that was cut short can only show that a total was too small.
            if replay.ending == "finished" or total["high"] < known:
                yield ("urls", "end"), _score(total, known, said["urls"]["seen"])


def _score(guess, truth, line):
    """Return the forecast's error, a straight line's error, whether the interval held, and the interval's width."""
    width = (guess["high"] - guess["low"]) / truth
    return abs(guess["estimate"] / truth - 1), abs(line / truth - 1), guess["low"] <= truth <= guess["high"], width


def cnr():
    if not (path := data_set("cnr-2000/edges.parquet")):
        return
    for pages_per_host, starts in ((None, 9), (500, 3)):
        edges = EdgeList(path, pages_per_host)
        web, chance = GraphWeb(edges.graph, Timing(0.1, 10_000)), random.Random(FIRST_SEED + starts)
        done = 0
        while done < starts:
            if (node := chance.randrange(len(edges.url_of))) in TUNING_STARTS:
                continue
            order = ORDERS[done % len(ORDERS)]
            settings = {"order": order, "scope.mode": "any", "limits.max_pages": 150_000, "traps.enabled": False}
            replay = Replay(web, [edges.url_of[str(node)]], **settings)
            if replay.pages == 150_000:  # From most nodes, links reach only a small part of the graph.
                done += 1
                name = f"cnr-2000, hosts of {pages_per_host}" if pages_per_host else f"cnr-2000, {order}"
                yield name, replay, (5000, 15_000, 30_000, 60_000)


def manuals():
    folders = require_manuals()
    for package, folder in UNTUNED_MANUALS.items():
        if Path(folder, "index.html").exists():
            folders.append(Path(folder))
        else:
            say_skipped(folder, f"install the Debian package {package}")
    for folder in folders:
        crawls = (
            Replay(*webs.manual(folder, seed), order=ORDERS[seed % len(ORDERS)])
            for seed in range(FIRST_SEED, FIRST_SEED + 30)
        )
        for _, replay in zip(range(6), (crawl for crawl in crawls if crawl.pages > 400), strict=False):
            name = folder.relative_to("/usr/share/doc").parts[0]
            yield name, replay, [round(share * replay.pages) for share in (0.1, 0.2, 0.3, 0.5)]


def synthetic():
    for shape in (webs.many_sites, webs.few_sites, webs.uniform, webs.copying, webs.shop, webs.endless):
        for seed, order in enumerate(ORDERS, FIRST_SEED):
            settings = {"order": order, "scope.mode": "any", "limits.max_pages": 15_000}
            yield shape.__name__, Replay(*shape(seed), **settings), (300, 1000, 2500, 6000)


def main():
    parts = {part.__name__: part for part in (cnr, manuals, synthetic)}
    print("web | level | at | trials | median error | straight line | interval holds | median width")
    for part in sys.argv[1:] or parts:
        results = defaultdict(list)
        for name, replay, sizes in parts[part]():
            for key, score in judge(replay, sizes):
                results[(*key, name)].append(score)
                results[(*key, f"all {part}")].append(score)
        for level, at, name in sorted(results, key=str):
            errors, lines, holds, widths = zip(*results[level, at, name], strict=True)
            figures = median(errors), median(lines), mean(map(int, holds)), median(widths)
            print(name, level, at, len(errors), *(f"{figure:.1%}" for figure in figures), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
