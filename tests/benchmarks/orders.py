"""Print the figures of docs/orders.md that no test prints: python -m tests.benchmarks.orders [PART...]"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import raycrawl
from raycrawl.cluster.session import ray_session
from raycrawl.config.values import ORDERS
from raycrawl.sim.graphs import GeneratedWeb
from raycrawl.sim.server import serving
from raycrawl.sim.web import SyntheticWeb
from tests.benchmarks.support.prerequisites import data_set, require_manuals
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, column, command, rows
from tests.support.server import Server, response
from tests.support.simulated import pages_of, simulate

POLICIES = [f"--policy={order}" for order in ORDERS if order != "focused"]
TOPICS = [("text search", "/textsearch"), ("asyncio", "/library/asyncio")]


def compare(name, *arguments):
    done = subprocess.run(command("simulate", *arguments, "--format=json"), capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    print(f"{name}, from {[seeds[0] for seeds in result['starts']]}")
    for row in [*result["policies"], {"policy": "oracle", "pagerank": result["oracle"], "on_topic": None}]:
        marks = " ".join(f"{value:.3f}" for mark in (10, 25) if (value := row["pagerank"][mark]))
        on_topic = f"; on topic {row['on_topic'][5]:.3f} at 5%" if row["on_topic"] else ""
        print(f"  {row['policy']:14} PageRank at 10% and 25%: {marks}{on_topic}", flush=True)


def crawl(out, seed, **settings):
    raycrawl.crawl(ON_LOOPBACK | NO_DELAYS | {"seeds": [seed], "out": out} | settings)
    return out


def cnr(_folder):
    if edges := data_set("cnr-2000/edges.parquet"):
        settings = "--set=limits.max_pages=81390", "--set=frontier_probes=false"
        compare("cnr-2000", edges, *POLICIES, "--trials=5", *settings)


def synthetic(_folder):
    compare(
        "synthetic",
        *POLICIES,
        "--policy=focused",
        "--set=focus.keywords=astronomy",
        "--trials=3",
        "--set=limits.max_pages=2800",
    )


def manuals(folder):
    for manual, (keywords, pattern) in zip(require_manuals(), TOPICS, strict=True):

        def reply(hit, _connection, manual=manual):
            file = manual / hit.path[1:]
            return response(200, file.read_bytes()) if file.suffix == ".html" and file.is_file() else response(404)

        with Server() as server:
            server.fallback = reply
            out = crawl(folder / keywords, server.url("a.test", "/index.html"))
        topic = [f"--set=focus.keywords={keywords}", f"--on-topic={pattern}", "--policy=focused"]
        compare(manual.parent.name, out, *POLICIES, *topic, "--set=politeness.delay=1")


def real(folder):
    with serving(SyntheticWeb(domains=300, largest_domain=1000, spam_domains=5)) as web:
        for budgets in (True, False):
            settings = {"scope.mode": "any", "limits.max_pages": 5000, "budgets": budgets}
            out = crawl(folder / f"spam-{budgets}", web.url(0), **settings)
            print(f"budgets {budgets}: spam", column(out, "select avg((domain like 'spam%')::int) from fetches"))
    with serving(SyntheticWeb(domains=300, largest_domain=1000, topics=10)) as web:
        is_on_topic = GeneratedWeb(web).topic_test(["astronomy"])
        for order in ("focused", "bfs"):
            settings = {"scope.mode": "any", "limits.max_pages": 550, "focus.keywords": "astronomy", "order": order}
            out = crawl(folder / order, web.url(0), **settings)
            print(f"{order}: on topic", sum(map(is_on_topic, column(out, "select url from pages"))) / 550)
    settings = {"scope.mode": "any", "politeness.delay": 1, "politeness.latency_factor": 2, "sitemaps": True}
    with serving(SyntheticWeb(domains=50, largest_domain=60, latency=0.1)) as web:
        out = crawl(folder / "timed", web.url(0), **settings)
    simulated = simulate(GeneratedWeb(web), [web.url(0)], **NO_DELAYS | settings)
    span = "select epoch(max(fetched_at + to_milliseconds(duration_ms)) - min(fetched_at)), count(*) from fetches"
    print("real seconds and requests", *rows(out, span), "simulated", (simulated.seconds, len(simulated.request_log)))
    if sorted(pages_of(simulated)) != column(out, "select url from pages"):
        sys.exit("the simulator fetched other pages")


def main():
    parts = {part.__name__: part for part in (cnr, synthetic, manuals, real)}
    with tempfile.TemporaryDirectory() as folder, ray_session(None, dashboard=False, notify=print):
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
