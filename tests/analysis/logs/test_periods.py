"""The search for periods finds the true ones under noise, and finds none in random requests."""

import numpy as np
import pytest

from raycrawl.analysis.logs.periods import SLOT, periods_of

DAY = 86400


def found(*times):
    return periods_of(np.unique(np.concatenate(times) // SLOT).astype(int))


def periodic_visits(rng, period, days, jitter=0.0, length=0, kept=1.0):
    starts = np.arange(rng.uniform(0, period), days * DAY, period)
    starts = starts[rng.random(len(starts)) < kept]
    return ((starts + rng.normal(0, jitter, len(starts)))[:, None] + np.arange(0, length + 1, 5)).ravel()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("period", "days", "shape", "noise"),
    [
        (8400, 2, {}, 0),
        (8400, 14, {}, 500),
        (8400, 7, {"jitter": 30}, 250),
        (8400, 7, {"jitter": 60, "kept": 0.8}, 50),
        (8400, 7, {"jitter": 30, "length": 300}, 2000),
        (8400, 7, {"length": 4000}, 1000),
        (8437, 30, {"jitter": 400}, 300),
        (60, 1, {"jitter": 1}, 100),
        (35, 1, {}, 0),
        (DAY, 30, {"jitter": 60, "length": 600}, 200),
    ],
    ids=str,
)
def test_the_fundamental_is_found_under_noise(period, days, shape, noise, seed):
    rng = np.random.default_rng(seed)
    times = periodic_visits(rng, period, days, **shape)
    assert found(times, rng.uniform(0, days * DAY, noise)) == pytest.approx([period], rel=0.005)


def test_two_periods():
    rng = np.random.default_rng(0)
    assert sorted(found(periodic_visits(rng, 8400, 14, 5), periodic_visits(rng, 3000, 14, 5))) == pytest.approx(
        [3000, 8400], rel=0.005
    )


def test_a_crawler_that_rests_at_night_has_no_false_period():
    times = periodic_visits(np.random.default_rng(0), 8400, 30)
    assert found(times[times % DAY < DAY / 2]) == pytest.approx([8400], rel=0.005)


@pytest.mark.parametrize("count", [8, 30, 300, 5000])
def test_random_arrivals_and_sessions_have_none(count):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        assert found(rng.uniform(0, 5 * DAY, count)) == []
        starts = rng.uniform(0, 5 * DAY, 2 + count // 15)
        assert found(*(start + rng.exponential(40, rng.integers(1, 30)).cumsum() for start in starts)) == []


@pytest.mark.parametrize("visits", [9, 15, 40])
def test_visits_of_one_length_at_random_times_have_none(visits):
    for seed in range(20):
        starts = np.random.default_rng(seed).uniform(0, 14 * DAY, visits)
        assert found(*(start + np.arange(0, 1800, 3) for start in starts)) == []


@pytest.mark.parametrize("gap", [1, 11, 12, 15, 18])
def test_a_steady_quick_pace_has_none(gap):
    assert found(np.arange(0, DAY, gap), np.arange(DAY + 100, 2 * DAY, gap)) == []
