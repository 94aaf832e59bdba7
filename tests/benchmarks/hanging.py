"""What hosts that hang cost the others: python -m tests.benchmarks.hanging

38 docs-farm hosts are crawled in turn with and without two more whose pages never answer. With no delays they are
crawled whole, since pages differ so much in size that a fixed time would measure which of them came first.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile

import raycrawl
from tests.benchmarks.farm import NO_DELAYS, PYTHON, on_farm
from tests.support.server import Server, hang, page

HEALTHY, STUCK = 38, 2
TIMEOUT, STUCK_PAGES = 5, 6  # so that they hang for about as long as the others take
LIMITED_BY = {"cpu": NO_DELAYS, "politeness": ["politeness.delay=0.2", "limits.max_time=12"]}


def healthy_rate(settings, extra_seeds):
    settings = [*settings, "fetch.retries=0", f"fetch.timeout={TIMEOUT}", "network.allow=127.0.0.0/8"]
    settings.append("network.hosts={'stuck*.test': 127.0.0.1}")
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "raycrawl", "crawl", *extra_seeds, "--seeds", os.environ["SEEDS"]]
        subprocess.run([*command, "--out", out, *(f"--set={setting}" for setting in settings)], check=True)
        sql = raycrawl.open(out)
        timed_out = sql.execute("select count(distinct host) from fetches where outcome = 'timeout'").fetchone()[0]
        assert timed_out == len(extra_seeds)
        rate = "count(*) / epoch(max(fetched_at) - min(fetched_at))"
        return sql.execute(f"select {rate} from pages where host not like 'stuck%'").fetchone()[0]


def measure(rounds):
    with Server() as server:
        seeds = [server.url(f"stuck{n}.test") for n in range(STUCK)]
        server.fallback = hang
        for n in range(STUCK):
            server.add(f"stuck{n}.test", {"/robots.txt": page(), "/": page(*(f"/{k}" for k in range(STUCK_PAGES)))})
        for limit, settings in LIMITED_BY.items():
            rates = {"without": [], "with": []}
            for number in range(rounds):
                for name in sorted(rates, reverse=number % 2):
                    rates[name].append(round(healthy_rate(settings, seeds if name == "with" else [])))
            ratio = statistics.median(rates["with"]) / statistics.median(rates["without"])
            print(json.dumps({"limited_by": limit, **rates, "ratio_of_medians": round(ratio, 3)}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if "SEEDS" in os.environ:
        measure(rounds)
    else:
        print(*on_farm(f"{PYTHON} -m tests.benchmarks.hanging --rounds {rounds}", hosts=HEALTHY)[:-1], sep="\n")
