"""What hosts that hang cost the others: python -m tests.benchmarks.hanging

95 docs-farm hosts are crawled for a fixed time, in turn with and without five more whose pages never answer.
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

SECONDS = 20
TIMEOUT = 5
LIMITED_BY = {"cpu": NO_DELAYS, "politeness": ["politeness.delay=0.2"]}


def healthy_rate(settings, extra_seeds):
    settings = [*settings, f"limits.max_time={SECONDS}", f"fetch.timeout={TIMEOUT}", "network.allow=127.0.0.0/8"]
    settings.append("network.hosts={'stuck*.test': 127.0.0.1}")
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "raycrawl", "crawl", *extra_seeds, "--seeds", os.environ["SEEDS"]]
        subprocess.run([*command, "--out", out, *(f"--set={setting}" for setting in settings)], check=True)
        sql = raycrawl.open(out)
        timed_out = sql.execute("select count(distinct host) from fetches where outcome = 'timeout'").fetchone()[0]
        assert timed_out == len(extra_seeds)
        return sql.execute("select count(*) from pages where host not like 'stuck%'").fetchone()[0] / SECONDS


def measure(rounds):
    with Server() as server:
        seeds = [server.url(f"stuck{n}.test") for n in range(5)]
        server.fallback = hang
        for n in range(5):
            server.add(f"stuck{n}.test", {"/robots.txt": page(), "/": page(*(f"/{k}" for k in range(200)))})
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
        print(*on_farm(f"{PYTHON} -m tests.benchmarks.hanging --rounds {rounds}", hosts=95)[:-1], sep="\n")
