"""The estimates of the pages that have been born and have died since the last visits."""

import numpy as np
import pytest

from raycrawl.schedule.recrawl.turnover import UrlHistory, count_pages, coverage, death_rates, discovery_rates


def urls(count, **columns):
    """Live pages of one host, each watched for 100 s and then unseen for 10 s."""
    usual = UrlHistory(hosts=0, is_live=True, is_deleted=False, is_seed=False, births=0.0, watched=100.0, unseen=10.0)
    return UrlHistory._make(np.broadcast_to(column, count) for column in usual._replace(**columns))


def test_without_births_or_deaths_only_waiting_urls_are_missing():
    assert coverage(count_pages(urls(8)), waiting_share=0.25) == pytest.approx(0.8)
    assert coverage(count_pages(urls(8, watched=0.0)), waiting_share=0) == 1


def test_a_page_goes_on_at_the_rate_at_which_it_was_watched_however_long_it_is_unseen():
    assert count_pages(urls(1, births=5.0, unseen=1000.0)).undiscovered == pytest.approx(50)


def test_pages_that_were_hardly_watched_are_expected_to_be_like_the_others():
    history = urls(100, births=[2.0] * 50 + [0] * 50, watched=[100.0] * 50 + [0] * 50, unseen=[0.0] * 50 + [100] * 50)
    assert count_pages(history).undiscovered == pytest.approx(100, rel=0.01)


def test_one_hub_says_little_of_the_other_pages():
    history = urls(100, births=[100.0] + [0] * 99, unseen=[0.0] + [100] * 99)
    assert count_pages(history).undiscovered < 2


def test_a_host_that_is_emptied_says_little_of_the_others():
    is_deleted = np.arange(1000) < 50
    rates = death_rates(urls(1000, hosts=np.arange(1000) // 100, is_live=~is_deleted, is_deleted=is_deleted))
    assert rates[50] == pytest.approx(50 / (100 * 100), rel=0.05)
    assert rates[-1] < rates[50] / 100


def test_a_deleted_page_leads_to_no_more_pages():
    history = urls(2, is_live=[True, False], is_deleted=[False, True], births=11.0)
    assert discovery_rates(history) == pytest.approx([0.1, 0])
    assert count_pages(history).undiscovered == pytest.approx(1.1)
