"""A recrawl divides its requests between revisits and new URLs."""

import math

from hypothesis import given
from hypothesis import strategies as st

from raycrawl.records.requests import Request, StoredVersion
from raycrawl.schedule.priority.order import revisits_first
from raycrawl.schedule.queues.url_queue import UrlQueue
from raycrawl.schedule.recrawl.pending_urls import PendingCounts, PendingUrls
from raycrawl.schedule.recrawl.request_budget import RateBudget, RoundBudget, divide_among_shards
from raycrawl.store.local.sqlite_spill import SqliteSpillStore


def test_a_round_keeps_a_reserve_for_new_links_and_then_spends_it_on_revisits():
    request_budget = RoundBudget(100, 0.25)
    assert request_budget.next_stage(0) == 75
    assert request_budget.new_urls(75, PendingCounts(found=5, backlog=1000), is_idle=False) == 5
    assert (request_budget.next_stage(80), request_budget.next_stage(95)) == (15, 5)


def test_new_urls_get_no_more_than_their_share_while_there_are_revisits():
    request_budget = RoundBudget(100, 0.25)
    assert request_budget.new_urls(0, PendingCounts(backlog=1000), is_idle=True) == 0
    request_budget.next_stage(0)
    assert request_budget.new_urls(10, PendingCounts(20, 1000), is_idle=True) == 25
    assert request_budget.new_urls(35, PendingCounts(1000, 1000), is_idle=True) == 0
    request_budget.run_out_of_revisits()
    assert request_budget.new_urls(35, PendingCounts(1000, 1000), is_idle=True) == 65


def test_a_round_with_no_budget_leaves_the_backlog():
    request_budget = RoundBudget(math.inf, 0.25, most_new=10)
    assert [request_budget.new_urls(0, PendingCounts(6, 1000), is_idle=True) for _ in range(3)] == [6, 4, 0]


def granted(request_budget, seconds, revisits, new, start=0.0):
    totals = [0, 0]
    request_budget.begin_round()
    for tick in range(int(seconds * 4) + 1):
        grant = request_budget.grant(sum(totals), 0, revisits, new, start + tick / 4)
        totals = [total + part for total, part in zip(totals, grant, strict=True)]
    return totals


def test_a_rate_is_divided_and_what_one_side_cannot_use_goes_to_the_other():
    assert granted(RateBudget(2, 0.25), 99.5, 1000, 1000) == [150, 50]
    assert granted(RateBudget(2, 0.25), 99.5, 1000, 0) == [200, 0]
    assert granted(RateBudget(2, 0.25), 99.5, 0, 1000) == [0, 200]
    assert granted(RateBudget(2, 0), 99.5, 0, 1000) == [0, 0]


def test_a_lull_is_not_made_up_for_and_retries_are_paid_for():
    request_budget = RateBudget(2, 0.25)
    granted(request_budget, 100, 0, 0)
    assert request_budget.grant(0, 0, 1000, 0, 5000) == (3, 0)
    assert request_budget.grant(3 + 4, 0, 1000, 0, 5002) == (0, 0)
    assert request_budget.grant(7, 120, 1000, 0, 6000) == (0, 0)  # A minute's requests are already queued.


@given(st.integers(0, 100), st.lists(st.integers(0, 50), min_size=1, max_size=6), st.integers(0, 9))
def test_shares_add_up_and_no_shard_gets_more_than_it_has(total, available, turn):
    parts = divide_among_shards(total, available, turn)
    assert sum(parts) == min(total, sum(available))
    assert all(part <= pending for part, pending in zip(parts, available, strict=True))


def test_found_urls_leave_first_and_the_best_of_the_backlog_is_kept():
    pending_urls = PendingUrls(lambda request: (request.depth,), most=2)
    pending_urls.hold([Request("c", 3), Request("a", 1)], is_backlog=True)
    pending_urls.hold([Request("b", 2)], is_backlog=True)
    pending_urls.hold([Request(url, 9) for url in "xyz"], is_backlog=False)
    assert [request.url for request in pending_urls.take(10)] == ["x", "y", "a", "b"]


def test_a_spilled_revisit_is_loaded_whole():
    request = Request("http://a.test/", stored_version=StoredVersion("1", "d", 2**63, (("If-None-Match", "x"),)))
    queue = UrlQueue("http://a.test", revisits_first(lambda request: (request.depth,)), SqliteSpillStore())
    queue.push(request)
    queue.spill(keep=0)
    assert (queue.spilled, queue.best_rank(), queue.pop()) == (1, (-math.inf, -1.0), request)
