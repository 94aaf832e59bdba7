"""The run loop, given statuses that each test spells out."""

import math

import pytest

from raycrawl.engine.calls import Counters
from raycrawl.engine.messages import ShardStatus
from raycrawl.engine.run_loop import RunLoop, RunState
from raycrawl.schedule.hosts.overview import HostOverview
from raycrawl.schedule.priority.coordinator import ShardUsage
from raycrawl.schedule.priority.page_quota import Need, PageQuota
from raycrawl.schedule.recrawl.pending_urls import PendingCounts
from tests.support.jobs import job

BUSY = ShardStatus(
    clock=0.0,
    is_open=True,
    is_loaded=True,
    pages_to_load=0,
    is_idle=False,
    is_quiet=False,
    has_background_work=False,
    activity=0,
    pages=0,
    page_quota=PageQuota(0, 0, Need.HOST_READY),
    queued=1,
    pages_in_progress=0,
    hosts_ready=1,
    counters=Counters(),
    overview=HostOverview(),
    usage=ShardUsage(),
    outage=None,
    pending=PendingCounts(),
    callers={},
)
IDLE = BUSY._replace(is_idle=True, is_quiet=True, queued=0, hosts_ready=0, page_quota=PageQuota(0, 0, Need.NONE))
LOADING = BUSY._replace(is_open=False)
HAS_FIVE_PAGES = BUSY._replace(pages=5, page_quota=PageQuota(5, 5, Need.HOST_READY))
QUIET = HAS_FIVE_PAGES._replace(is_quiet=True)
CHECKING = HAS_FIVE_PAGES._replace(has_background_work=True)


def poll(loop, *statuses, now=0.0, **options):
    """Make one poll, and return the ending or else the state. A status of None is an answer that does not come."""
    loop.ask()
    for index, status in enumerate(statuses):
        if status:
            loop.hear(index, status)
    return loop.decide(now, **options) or loop.state


def caps(loop):
    return {index: request.page_cap for index, request in loop.ask().items()}


def test_a_run_is_finished_when_two_polls_in_a_row_find_every_shard_idle():
    loop = RunLoop(job(), 2)
    polls = [(LOADING, IDLE), (BUSY, IDLE), (IDLE, IDLE), (IDLE, BUSY), (IDLE, IDLE), (IDLE, IDLE)]
    assert [poll(loop, *statuses) for statuses in polls] == [
        RunState.STARTING,
        RunState.CRAWLING,
        RunState.IDLE_ONCE,
        RunState.CRAWLING,
        RunState.IDLE_ONCE,
        "finished",
    ]
    assert loop.state is RunState.ENDED


def test_anything_that_arrives_between_two_idle_polls_calls_for_a_third():
    loop, later = RunLoop(job(), 2), IDLE._replace(activity=1)
    assert [poll(loop, IDLE, each) for each in (IDLE, later, later)] == [RunState.IDLE_ONCE] * 2 + ["finished"]


def test_a_late_answer_is_no_proof_of_idleness_and_its_shard_is_not_asked_twice():
    loop = RunLoop(job(), 2)
    assert [poll(loop, IDLE, IDLE), poll(loop, IDLE, None)] == [RunState.IDLE_ONCE, RunState.CRAWLING]
    assert list(loop.ask()) == [0]
    loop.hear(0, IDLE)
    loop.hear(1, IDLE)
    assert (loop.decide(0.0), loop.state) == (None, RunState.CRAWLING)


def test_idle_shards_do_not_end_a_run_whose_driver_may_have_work_for_them():
    loop = RunLoop(job(), 1)
    assert {poll(loop, IDLE, may_get_work=True) for _ in range(3)} == {RunState.CRAWLING}


def test_each_request_sends_back_the_clock_of_the_shards_last_status():
    loop = RunLoop(job(), 1)
    assert loop.ask()[0].last_clock == -math.inf
    loop.hear(0, BUSY._replace(clock=77.0))
    assert loop.ask()[0].last_clock == 77.0


def test_max_time_counts_neither_the_start_nor_a_pause_nor_an_audit():
    loop = RunLoop(job(), 1, seconds_allowed=10)
    poll(loop, LOADING, now=100)
    poll(loop, BUSY, now=130)
    poll(loop, BUSY, now=134)
    assert poll(loop, BUSY, now=200, is_paused=True) is RunState.PAUSED
    assert [poll(loop, IDLE, now=201), poll(loop, IDLE, now=202)] == [RunState.IDLE_ONCE, "finished"]
    loop.go_on(500)
    assert (poll(loop, BUSY, now=503), loop.seconds) == (RunState.CRAWLING, 9)
    assert poll(loop, BUSY, now=504) == "max_time"


def test_the_coordinator_can_end_a_run():
    loop, spent = RunLoop(job(limits__max_bytes=100), 2), BUSY._replace(usage=ShardUsage(bytes=50))
    assert [poll(loop, spent, spent) for _ in range(2)] == [RunState.CRAWLING, "max_bytes"]


def test_pages_are_shared_out_only_once_every_shard_has_said_what_it_has_used():
    loop, resumed = RunLoop(job(limits__max_pages=10), 2), BUSY._replace(page_quota=PageQuota(4, 4, Need.HOST_READY))
    poll(loop, BUSY, LOADING)
    assert caps(loop) == {0: 0, 1: 0}
    loop.hear(0, BUSY)
    loop.hear(1, resumed)
    assert caps(loop) == {0: 3, 1: 7}


def test_a_lost_shards_share_of_the_pages_goes_to_no_other_while_it_is_rebuilt():
    loop = RunLoop(job(limits__max_pages=10), 2)
    poll(loop, BUSY, BUSY)
    assert caps(loop) == {0: 5, 1: 5}
    loop.hear(0, HAS_FIVE_PAGES)
    loop.replace_shard(1)
    assert loop.decide(0.0) is None
    assert caps(loop) == {0: 5, 1: 0}


def test_max_pages_is_not_reached_while_a_page_is_in_progress():
    loop = RunLoop(job(limits__max_pages=10), 2)
    assert poll(loop, HAS_FIVE_PAGES, HAS_FIVE_PAGES._replace(pages_in_progress=1)) is RunState.CRAWLING
    assert poll(loop, HAS_FIVE_PAGES, HAS_FIVE_PAGES) == "max_pages"


def test_link_checks_are_finished_after_max_pages():
    loop, later = RunLoop(job(limits__max_pages=10, check_links=True), 2), QUIET._replace(activity=1)
    polls = [HAS_FIVE_PAGES, QUIET, CHECKING, QUIET, later, later]
    assert [poll(loop, QUIET, status) for status in polls] == [
        RunState.CHECKING_LINKS,  # A task is busy, so links may be on their way.
        RunState.QUIET_ONCE,
        RunState.CHECKING_LINKS,
        RunState.QUIET_ONCE,
        RunState.QUIET_ONCE,
        "max_pages",
    ]


def test_max_time_ends_the_link_checks():
    loop = RunLoop(job(limits__max_pages=5, check_links=True), 1, seconds_allowed=10)
    assert [poll(loop, CHECKING, now=now) for now in (0, 10)] == [RunState.CHECKING_LINKS, "max_time"]


@pytest.mark.parametrize(
    ("status", "is_urgent"),
    [
        (LOADING, True),
        (IDLE, True),
        (BUSY, True),
        (BUSY._replace(page_quota=PageQuota(5, 1, Need.HOST_READY)), False),
        (CHECKING, False),
    ],
    ids=["loading", "idle", "out of pages", "crawling", "checking links"],
)
def test_the_next_poll_is_urgent_when_the_crawl_waits_for_it(status, is_urgent):
    loop = RunLoop(job(limits__max_pages=5, check_links=True), 1)
    poll(loop, status)
    assert loop.is_urgent == is_urgent
