"""The estimates of how often pages change, and the choice of the pages to visit again."""

import numpy as np
import pytest

from raycrawl.config.job import Recrawl
from raycrawl.schedule.recrawl.change_rates import RATES, ChangeEvidence, Observations
from raycrawl.schedule.recrawl.revisits import Pace, PageEstimates, choose_revisits, revisit_scores, staleness

DAY, NAN = 86400.0, np.nan
PACE = Pace(share=1, crawl_age=0, sweep_time=10 * DAY)


def days_between_changes(hosts, visits, hints=None, *, is_date_shared=False):
    """Each visit is a page, its gap in days, whether it had changed, and its age in days."""
    page, gap, changed, age = map(np.array, zip(*visits, strict=True))
    evidence = ChangeEvidence(np.array(hosts))
    evidence.add(Observations(page, gap * DAY, changed, age * DAY, np.full(len(page), is_date_shared)))
    if hints:
        evidence.hint(np.array(hints) * DAY)
    return np.exp(-evidence.beliefs() @ np.log(RATES)) / DAY


def test_changes_that_fall_between_two_visits_are_allowed_for():
    # A page that changes every 5 days has changed at 1 - e^-2 of the visits. Dividing time by changes would give 11.6.
    visits = [(0, 10.0, n < 86, NAN) for n in range(100)]
    assert days_between_changes([0], visits)[0] == pytest.approx(5, rel=0.15)


def test_honest_dates_tell_what_visits_cannot():
    visits = [(page, 10.0, True, age) for page, age in enumerate((0.1, 3.0)) for _ in range(20)]
    assert days_between_changes([0, 0], visits) == pytest.approx([0.1, 3], rel=0.25)


@pytest.mark.parametrize(("changed", "age"), [(False, 0.0), (False, 1.0), (True, 500.0)])
def test_dates_that_contradict_the_content_count_for_nothing(changed, age):
    with_dates, without = ([(0, 10.0, changed, date)] * 5 for date in (age, NAN))
    assert days_between_changes([0], with_dates) == pytest.approx(days_between_changes([0], without))


def test_a_date_that_pages_share_shows_only_that_they_have_not_changed_since():
    def days(gap, changed, age):
        return days_between_changes([0, 0], [(0, gap, changed, age), (1, gap, changed, age)], is_date_shared=True)

    assert days(NAN, False, 300.0) == pytest.approx(days(300.0, False, NAN))
    assert days(10.0, True, 0.001) == pytest.approx(days(10.0, True, NAN))


def test_a_new_page_is_taken_to_be_like_its_hosts_others():
    visits = [(page, 1.0, page < 20, NAN) for page in range(40) for _ in range(10)]
    *_, among_busy, among_quiet = days_between_changes([0] * 20 + [1] * 20 + [0, 1], visits)
    assert among_busy < 1 < 20 < among_quiet


def test_a_sites_claim_shifts_the_estimate_and_evidence_outweighs_it():
    visits = [(2, 10.0, False, NAN)] * 20
    daily, yearly, disproved = days_between_changes([0, 1, 2], visits, [1, 365, 1])
    assert 2 * daily < yearly < disproved


def certain(places, waited, weights=1.0, flagged=0.0):
    full = (np.broadcast_to(np.array(each, float), len(places)) for each in (waited, weights, flagged, 0, 0))
    return PageEstimates(np.eye(len(RATES))[places], *full)


def test_the_gain_and_the_estimates_are_those_of_a_poisson_process():
    pages, rate = certain([15], 10 * DAY, weights=3), RATES[15]
    fresh = np.exp(-rate * 10 * DAY)
    gains = {goal: revisit_scores(pages, Recrawl(goal=goal), PACE)[0, 0] for goal in ("freshness", "age", "blend")}
    assert gains["freshness"] == pytest.approx(3 / rate * (1 - (1 + rate * 10 * DAY) * fresh))
    assert gains["age"] == pytest.approx(3 * (10 * DAY) ** 2 / 2 - gains["freshness"] / rate)
    assert gains["blend"] == pytest.approx(gains["freshness"] + 0.0035 / DAY * gains["age"])
    assert np.ravel(staleness(pages)) == pytest.approx([fresh, 10 * DAY - (1 - fresh) / rate])
    assert staleness(pages._replace(death_rates=np.array([rate])))[0] == pytest.approx(fresh**2)


@pytest.mark.parametrize(
    ("settings", "first"),
    [({}, 1), ({"goal": "freshness"}, 1), ({"goal": "age"}, 2), ({"policy": "proportional"}, 2)],
)
def test_after_equal_waits_freshness_prefers_the_page_that_a_visit_can_keep_fresh(settings, first):
    assert revisit_scores(certain([0, 14, 30], 10 * DAY), Recrawl(**settings), PACE)[:, 0].argmax() == first


def longest_wait_of_a_page_that_always_changes(settings, sweep, weight):
    """In sweeps, among 99 pages that each change about once in a sweep. Only the gain chooses the visits."""
    places = [len(RATES) - 1] + [np.searchsorted(RATES, 1 / sweep)] * 99
    pages, longest = certain(places, 0, [weight] + [1] * 99)._replace(waited=np.zeros(100)), 0
    for _ in range(100):
        pages.waited[:] += sweep / 5
        longest = max(longest, pages.waited[0])
        pages.waited[np.argsort(-revisit_scores(pages, settings, Pace(0.2, 0, sweep))[:, 0])[:20]] = 0
    return longest / sweep


@pytest.mark.parametrize("sweep", [DAY / 24, 10 * DAY, 365 * DAY], ids=["hourly", "ten days", "yearly"])
def test_by_default_a_page_that_changes_every_second_is_still_visited_whatever_the_budget(sweep):
    assert 2 < longest_wait_of_a_page_that_always_changes(Recrawl(), sweep, weight=1) < 5
    # No page's PageRank is below 0.15 of the mean.
    assert longest_wait_of_a_page_that_always_changes(Recrawl(), sweep, weight=0.15) < 12
    assert longest_wait_of_a_page_that_always_changes(Recrawl(goal="freshness"), sweep, weight=1) == pytest.approx(20)


def test_a_page_that_may_have_died_is_worth_a_visit_however_fast_it_changes():
    pages = certain([30, 30], 10 * DAY)._replace(death_rates=np.array([0, 0.01 / DAY]))
    immortal, mortal = revisit_scores(pages, Recrawl(goal="freshness"), PACE)[:, 0]
    assert mortal - immortal == pytest.approx(0.25 * DAY)


def test_a_page_that_a_sitemap_flags_goes_first():
    assert revisit_scores(certain([0, 14], 10 * DAY, flagged=[0.9, 0]), Recrawl(), PACE)[:, 0].argmax() == 0


def test_a_host_gets_no_more_than_its_room_and_the_longest_wait_has_its_turn():
    gain = -np.arange(1000.0)
    scores, hosts = np.stack([gain, gain, -gain], axis=1), (np.arange(1000) >= 500).astype(int)
    chosen = choose_revisits(scores, hosts, np.where(hosts, 1000, 10), 100, np.random.default_rng(0))
    assert (len(chosen), sorted(chosen[chosen < 500]), 999 in chosen) == (100, list(range(10)), True)
