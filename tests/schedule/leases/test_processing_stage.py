"""A page that a task is still processing is neither on a lease nor finished."""

import pytest

from raycrawl.records.leases import LeaseReport, ProcessingReport
from tests.support.virtual import OK, Virtual

A = "http://a.test"


@pytest.fixture
def scheduler():
    """Task 1 has fetched /1, and is processing it. /2 is waiting."""
    scheduler = Virtual(A + "/1", A + "/2").run(until=0.5).scheduler
    (lease,) = scheduler.lease(1, 9, 1.0)
    scheduler.settle(LeaseReport(lease.id, (OK,), unprocessed=(0,)), 1.0)
    scheduler.lease_id = lease.id
    return scheduler


def fetch_all(scheduler, now):
    urls = []
    while leases := scheduler.lease(2, 9, now := now + 10):
        urls += [request.url for request in leases[0].requests]
        scheduler.settle(LeaseReport(leases[0].id, (OK,) * len(leases[0].requests)), now)
    return urls


def test_its_host_is_free_and_it_is_never_requested_again_however_long_that_takes(scheduler):
    assert fetch_all(scheduler, 1.0) == [A + "/2"]
    scheduler.expire(3000.0)
    assert (fetch_all(scheduler, 3000.0), scheduler.is_idle(3100.0), scheduler.pages_in_progress) == ([], False, 1)
    scheduler.finish_processing(ProcessingReport(scheduler.lease_id, 0, OK, 1), 3100.0)
    assert (scheduler.is_idle(3100.0), scheduler.pages_in_progress, scheduler.host_table.pages) == (True, 0, 2)


@pytest.mark.parametrize("ending", ["dropped", "task lost", "task lost before its file was written"])
def test_it_waits_again_if_it_gets_no_row(scheduler, ending):
    if ending != "task lost":
        scheduler.finish_processing(
            ProcessingReport(scheduler.lease_id, 0, None if ending == "dropped" else OK, 1), 2.0
        )
    if ending != "dropped":
        scheduler.lose_task(1, 2.0, has_died=True)
    assert (sorted(fetch_all(scheduler, 2.0)), scheduler.host_table.pages) == ([A + "/1", A + "/2"], 2)


def test_a_page_whose_processing_kills_its_task_is_blamed(scheduler):
    losses = []
    for task in (1, 2, 3):
        scheduler.lose_task(task, 100.0 * task, has_died=True)
        (lease,) = scheduler.lease(task + 1, 9, 100.0 * task + 50)
        losses.append((lease.requests[0].url, lease.losses))
        scheduler.settle(LeaseReport(lease.id, (OK,), unprocessed=(0,)), 100.0 * task + 50)
    assert losses == [(A + "/1", 1), (A + "/1", 2), (A + "/1", 3)]
