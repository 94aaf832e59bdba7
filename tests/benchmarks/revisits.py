"""Compare the revisit policies, check the estimate of coverage, and time the comparison of two versions.

python -m tests.benchmarks.revisits
"""

import time

import numpy as np

from raycrawl.sim.changing_web import DAY, ChangeSettings
from raycrawl.sim.recrawl import requests_saved, simulate_recrawl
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
    "optimal for freshness": ({"goal": "freshness"}, {}),
    "optimal for age": ({"goal": "age"}, {}),
}
SAVINGS = ("optimal", "optimal for freshness")
# Each has the births a day, the mean lifetime and the visits a day. In the last two, new URLs come faster than their
# share of the requests can fetch them.
TURNOVERS = [
    (2, None, 100), (2, None, 20), (2, "500d", 20), (5, "200d", 100), (5, "200d", 25), (10, None, 100),
    (10, "100d", 100), (10, None, 20), (10, "100d", 20),
]  # fmt: skip


def compare():
    uniform = []
    for name, (settings, web) in CASES.items():
        webs, policy = [ChangeSettings(seed=seed, **web) for seed in SEEDS], job(recrawl=settings)
        fresh, guessed, age, *_ = np.array([simulate_recrawl(each, policy) for each in webs]).T
        uniform = fresh if name == "uniform" else uniform
        saved = "-"
        if name in SAVINGS:
            saved = spread([100 * requests_saved(webs[n], policy, fresh[n], uniform[n]) for n in range(len(webs))], 0)
        print(
            f"{name}: {spread(fresh, 3)}, estimated {guessed.mean():.3f}; age {spread(age / DAY, 1)} days;",
            f"% saved {saved}",
            flush=True,
        )


def spread(values, digits):
    return f"{np.mean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def compare_budgets():
    """The same web, whose pages each get a visit an hour or a visit a year, for 20 sweeps."""
    for name, days in {"an hour": 1 / 24, "a year": 365}.items():
        webs = [ChangeSettings(seed=seed, pages=1000, visits_per_day=1000 / days, days=20 * days) for seed in SEEDS]
        for settings in ({"policy": "uniform"}, {"goal": "freshness"}, {}):
            fresh, _, age, *_ = np.mean([simulate_recrawl(web, job(recrawl=settings)) for web in webs], axis=0)
            print(f"a visit {name}, {settings}: {fresh:.3f}; age {age / DAY / days:.3f} sweeps", flush=True)


def check_coverage():
    for births, lifetime, visits in TURNOVERS:
        web = {"pages": 1000, "hosts": 20, "births_per_day": births, "lifetime": lifetime, "visits_per_day": visits}
        results = [simulate_recrawl(ChangeSettings(seed=seed, **web), job()) for seed in SEEDS]
        true, estimated = np.array([(each.coverage, each.estimated_coverage) for each in results]).T
        print(
            f"{births} births a day, lifetime {lifetime}, {visits} visits a day: coverage {true.mean():.3f},",
            f"estimated {estimated.mean():.3f}, largest error {np.abs(estimated - true).max():.3f}",
            flush=True,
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
    compare_budgets()
    check_coverage()
