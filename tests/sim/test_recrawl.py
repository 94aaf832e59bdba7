"""In a simulated recrawl, each policy reaches its known freshness, and the estimates are near the truth."""

import json
from functools import cache

import numpy as np
import pytest

from raycrawl.sim.changing_web import DAY, ChangeSettings, Lives
from raycrawl.sim.recrawl import simulate_recrawl
from tests.support.jobs import job, run

BASELINE = {"pages": 5000, "visits_per_day": 500}
SMALL = {"pages": 1000, "visits_per_day": 100}


@cache
def upkeep(policy="optimal", goal="blend", importance="equal", **web):
    return simulate_recrawl(
        ChangeSettings(**web), job(recrawl={"policy": policy, "goal": goal, "importance": importance})
    )


def test_uniform_beats_proportional():
    uniform, proportional = (upkeep(policy, rates_known=True, **SMALL) for policy in ("uniform", "proportional"))
    assert (uniform.freshness, proportional.freshness) == pytest.approx((0.444, 0.106), abs=0.01)
    assert uniform.age < proportional.age


@pytest.mark.parametrize("size", [SMALL, pytest.param(BASELINE, marks=pytest.mark.benchmark)], ids=["small", "whole"])
@pytest.mark.parametrize(("honest_dates", "least"), [(0, 0.465), (0.5, 0.47)])
def test_the_default_on_the_baseline(honest_dates, least, size):
    result = upkeep(honest_dates=honest_dates, **size)
    assert least <= result.freshness < 0.497
    assert result.age <= 5 * DAY
    assert result.estimated_freshness == pytest.approx(result.freshness, abs=0.01)
    assert result.requests == 200 * size["visits_per_day"]


@pytest.mark.cluster
@pytest.mark.parametrize("policy", ["uniform", "optimal"])
@pytest.mark.parametrize(
    "web",
    [{}, {"false_dates": 1}, {"alike": 0.9, "honest_dates": 0.3}, {"fastest": "100d"}, {"slowest": "2d"}],
    ids=str,
)
def test_estimated_freshness_is_near_the_truth(policy, web):
    result = upkeep(policy, **SMALL, **web)
    assert result.estimated_freshness == pytest.approx(result.freshness, abs=0.05)


@pytest.mark.cluster
def test_each_goal_is_best_at_its_own_measure():
    assert upkeep(goal="age", **SMALL).age < upkeep("uniform", **SMALL).age < upkeep(**SMALL).age
    assert upkeep(**SMALL).freshness < upkeep(goal="freshness", **SMALL).freshness
    weighted = [upkeep(policy, importance="pagerank", **SMALL).freshness for policy in ("uniform", "optimal")]
    assert upkeep("uniform", **SMALL).freshness < weighted[0] < weighted[1]


@pytest.mark.parametrize(
    ("births_per_day", "lifetime", "visits_per_day"), [(1, None, 10), (2, "200d", 10), (4, "100d", 20)]
)
def test_estimated_coverage_is_near_the_truth(births_per_day, lifetime, visits_per_day):
    web = {"pages": 400, "hosts": 8, "births_per_day": births_per_day, "lifetime": lifetime}
    result = upkeep(seed=20, visits_per_day=visits_per_day, **web)
    assert 0.8 < result.coverage < 0.98
    assert 1 - result.estimated_coverage == pytest.approx(1 - result.coverage, rel=0.3)
    assert result.estimated_freshness == pytest.approx(result.freshness, abs=0.03)


def test_the_default_soon_finds_out_that_pages_have_died():
    web = {"pages": 400, "hosts": 8, "births_per_day": 4, "lifetime": "100d"}
    assert upkeep(seed=20, visits_per_day=20, **web).age < 0.6 * 20 * DAY  # A sweep takes 20 days.


def test_a_recrawl_that_follows_no_new_link_holds_only_the_first_pages():
    web = ChangeSettings(pages=100, births_per_day=1, visits_per_day=5, rates_known=True)
    result = simulate_recrawl(web, job(recrawl__discovery=0))
    assert result.coverage == pytest.approx(np.mean(100 / (100 + np.arange(100, 200))), abs=0.03)


def test_each_live_new_page_is_linked_from_one_live_page_of_its_host():
    lives = Lives(ChangeSettings(pages=50, hosts=5, births_per_day=2, lifetime="30d", linked_from_home=0.1))
    for now in (10 * DAY, 150 * DAY):
        live = np.flatnonzero(lives.are_live(now))
        sources, targets = lives.links(live, np.full(len(live), now))
        assert targets.tolist() == live[live >= 50].tolist() != []
        assert lives.hosts[sources].tolist() == lives.hosts[targets].tolist()
        source = sources[0]
        assert set(lives.links(np.array([source]), np.array([now]))[1]) == set(targets[sources == source])


def test_politeness_bounds_a_hosts_visits():
    web = ChangeSettings(pages=100, hosts=1, visits_per_day=100, days=100)
    assert simulate_recrawl(web, job(politeness__delay="6h")).requests == 400


@pytest.mark.cluster
def test_the_command_compares_the_policies():
    result = run("simulate", "--recrawl", "--web", "pages=300", "--web", "visits_per_day=30", "--format", "json")
    policies = {row["policy"]: row for row in json.loads(result.stdout)["policies"]}
    assert sorted(policies, key=lambda name: policies[name]["freshness"]) == ["proportional", "uniform", "optimal"]
    assert 0.1 < policies["optimal"]["requests_saved"] < 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--web domains=5", "the keys are"), ("--web fastest=400d", "than slowest"), ("--policy bfs", "recrawl.policy")],
)
def test_bad_input_is_named(arguments, cause):
    result = run("simulate", "--recrawl", *arguments.split())
    assert (result.returncode, cause in result.stderr) == (2, True)


def test_too_many_births_are_refused():
    with pytest.raises(ValueError, match="lower days or births_per_day"):
        ChangeSettings(births_per_day=1e6)
