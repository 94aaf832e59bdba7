"""Compare the revisit policies, and time the comparison of two versions: python -m tests.benchmarks.revisits"""

import time

import numpy as np

from raycrawl.sim.recrawl import DAY, ChangeSettings, requests_saved, simulate_recrawl
from raycrawl.web.documents.pages import Source, read_page
from raycrawl.web.similarity.edits import Version, size_of_edit
from tests.benchmarks.support.prerequisites import require_manuals
from tests.support.jobs import job

SEEDS = range(10, 15)  # The policy was tuned on other seeds.
CASES = {
    "proportional, rates known": ({"policy": "proportional"}, {"rates_known": True}),
    "proportional": ({"policy": "proportional"}, {}),
    "uniform": ({"policy": "uniform"}, {}),
    "optimal": ({}, {}),
    "optimal, half the hosts with true dates": ({}, {"honest_dates": 0.5}),
    "optimal, every host with false dates": ({}, {"false_dates": 1}),
    "optimal, rates known": ({}, {"rates_known": True}),
    "optimal for age": ({"goal": "age"}, {}),
}


def compare():
    uniform = []
    for name, (settings, web) in CASES.items():
        webs, policy = [ChangeSettings(seed=seed, **web) for seed in SEEDS], job(recrawl=settings)
        fresh, guessed, age, *_ = np.array([simulate_recrawl(each, policy) for each in webs]).T
        uniform = fresh if name == "uniform" else uniform
        share = None if settings else requests_saved(webs[0], policy, fresh[0], uniform[0])
        saved = "-" if share is None else f"{share:.0%}"
        print(
            f"{name}: {fresh.mean():.3f}, least {fresh.min():.3f}, estimated {guessed.mean():.3f};",
            f"age {age.mean() / DAY:.1f} days; saves {saved}",
        )


def time_edit_sizes():
    manual, _ = require_manuals()
    texts = [read_page(Source("http://a.test/", path.read_bytes())).text.decode() for path in manual.glob("*.html")]
    began = time.monotonic()
    for text in texts:
        old, new = (Version(0, clock, 0, "", f"{clock} x {text} x {clock}", []) for clock in ("09:00:01", "10:30:02"))
        assert size_of_edit(old, new) == "none"
    print(f"pages with two clocks, judged: {len(texts) / (time.monotonic() - began):.0f} a second")


if __name__ == "__main__":
    time_edit_sizes()
    compare()
