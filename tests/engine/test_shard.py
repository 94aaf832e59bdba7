"""One shard, called as tasks and the driver call it, with literal times."""

import math
from itertools import count

import pytest

from raycrawl.config.commands import Overrides
from raycrawl.engine.calls import Call, Counters
from raycrawl.engine.messages import ShardConfig, StatusRequest
from raycrawl.engine.shard import FENCING_LEASE_SECONDS, Shard
from raycrawl.records.history import HostHistory
from raycrawl.records.leases import LeaseReport, Lookup, ProcessingReport
from raycrawl.records.links import FoundUrls
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.frontier import LOOKAHEAD
from raycrawl.schedule.hosts.messages import ShardMessage
from raycrawl.schedule.hosts.robots_fetch import robots_request
from raycrawl.schedule.partition import PARTITIONS, partition_of_host, shard_of_host
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from tests.support.jobs import job
from tests.support.virtual import OK, moved, own_address, rules

SEED = "http://a.test/"


def found(*urls):
    return FoundUrls([Request(url) for url in urls], [])


def new_shard(*seeds, index=0, shards=1, is_open=True):
    """Its fencing lease runs from time 0."""
    shard = Shard(Scheduler(job(sitemaps=False), SeenSet(), SqliteSpillStore(), shards), index, shards)
    if is_open:
        shard.open(0.0)
    shard.offer(found(*seeds).requests, 0.0)
    status(shard)
    return shard


def status(shard, now=0.0, last_clock=0.0):
    return shard.status(StatusRequest(None, None, last_clock), now)


def exchange(shard, task=1, now=0.0, **fields):
    empty = Call(task, found(), [], [], [], [], 10, 0, Counters(), is_busy=False, is_draining=False)
    call = empty._replace(**fields)
    shard.accept(call, now)
    return shard.answer(call, now, now)


def test_a_closed_shard_gives_no_lease_and_keeps_links_until_it_opens():
    shard = new_shard(is_open=False)
    answer = exchange(shard, found_urls=found(SEED))
    assert (answer.leases, status(shard).queued) == ([], 0)
    shard.open(0.0)
    assert [lease.origin for lease in exchange(shard).leases] == ["http://a.test"]


@pytest.mark.parametrize("in_memory", [1, 100])
def test_a_shard_that_awaits_more_seeds_fetches_and_saves_the_links(monkeypatch, in_memory):
    monkeypatch.setattr("raycrawl.engine.early_links._MOST_IN_MEMORY", in_memory)
    shard, links = new_shard(is_open=False), [Request(f"http://c.test/{n}", depth=1) for n in range(6)]
    shard.restore_requests([Request(SEED), Request("http://b.test/")], True, 0.0)
    shard.open_below(PARTITIONS, 1.0, 0.0)
    for start in (0, 2, 4):
        answer = exchange(shard, found_urls=FoundUrls(links[start : start + 2], []), room=1)
        assert len(answer.leases) == (1 if start < 4 else 0)
    shard.restore_requests([Request("http://c.test/")], True, 0.0)
    shard.open(0.0)
    while not (latest := status(shard)).is_loaded:
        assert not latest.is_idle
    assert (latest.queued, shard.take_decisions()) == (9, [])


def test_a_loading_shard_takes_links_and_messages_only_for_the_partitions_that_it_has_opened():
    first, last = sorted(["a.test", "b.test"], key=partition_of_host)
    shard, redirected = new_shard(is_open=False), robots_request(f"http://{last}")._replace(via="http://c.test")
    shard.open_below(partition_of_host(last), 0.5, 0.0)
    shard.take_links_below(partition_of_host(last), 0.0)
    exchange(shard, found_urls=found(f"http://{first}/", f"http://{last}/"), room=0)
    shard.receive([ShardMessage(f"http://{last}", redirected)], 0.0)
    assert (status(shard).queued, list(shard.scheduler.host_table.hosts)) == (1, [first])
    shard.remember_urls([f"http://{last}/"], False, 0.0)
    shard.open(0.0)
    assert shard.scheduler.host_table.origins[f"http://{last}"].robots_requests == [redirected]
    assert status(shard).queued == 2  # The link was to a URL that had been fetched.


def test_a_loading_shard_leaves_room_under_its_cap_for_the_hosts_to_come():
    def leases(cap=None):
        if cap:
            shard.status(StatusRequest(cap, None, 0.0), 0.0)
        return len(exchange(shard).leases)

    shard = Shard(Scheduler(job(sitemaps=False, limits__max_pages=100), SeenSet(), SqliteSpillStore()), 0, 1)
    shard.expect_pages(100, 0.0)
    shard.restore_hosts([HostHistory("done.test", 60, 0, 0, 0)], 0.0)
    shard.open_below(PARTITIONS, 0.5, 0.0)
    shard.offer([Request(SEED)], 0.0)
    assert (leases(cap=100), status(shard).pages, status(shard).pages_to_load) == (0, 100, 40)
    shard.expect_pages(39, 0.0)  # One page had been counted twice.
    assert leases() == leases(cap=100) == 0  # This cap was worked out from the count that was too high.
    assert leases(cap=100) == 0  # Half of the one page that is left is not enough.
    shard.open(0.0)
    assert leases() == 1


def test_a_successor_leaves_a_failing_host_alone_for_the_rest_of_its_pause():
    old, new = new_shard(SEED), new_shard(is_open=False)
    with old.scheduler.host_table.changing(0.0):
        old.scheduler.host_table.origin("http://a.test").not_before = 32.0
    assert (old.rests(2.0), old.rests(32.0)) == ({"a.test": 30.0}, {})
    new.restore_rests(old.rests(2.0), 100.0)
    new.restore_hosts([HostHistory("a.test", 1, delay=1, retry_in=0, last_duration=0)], 101.0)
    new.restore_requests([Request(SEED)], True, 101.0)
    new.open(101.0)
    assert new.scheduler.next_wakeup(101.0) == pytest.approx(130.0 - LOOKAHEAD)


def test_a_retired_shard_gives_no_lease_and_lets_every_task_drain():
    shard = new_shard(SEED)
    shard.retire()
    answer = exchange(shard, task=10**6, turns_wanted=["x"])
    assert (answer.leases, answer.turns, answer.drain, answer.stop) == ([], [], True, False)


def test_leases_and_turns_are_given_only_while_the_fencing_lease_lasts():
    shard, late = new_shard(SEED), FENCING_LEASE_SECONDS
    status(shard, now=late, last_clock=0.0)  # This request was held up on its way, so it renews nothing.
    answer = exchange(shard, now=late, turns_wanted=["x"])
    assert (answer.leases, answer.turns) == ([], [])
    status(shard, now=late, last_clock=late)
    answer = exchange(shard, now=late, turns_wanted=["x"])
    assert (len(answer.leases), len(answer.turns)) == (1, 1)


def test_a_lease_brings_a_turn_at_its_address_which_another_task_can_have_recalled():
    shard = new_shard(SEED)
    [lookup] = exchange(shard).leases
    answer = exchange(shard, reports=[LeaseReport(lookup.id, lookup=Lookup(Outcome.OK, ("192.0.2.1",), 300.0))])
    [lease], [turn] = answer.leases, answer.turns
    assert turn.address == lease.address
    assert turn.duration >= lease.duration
    assert exchange(shard, task=2, turns_wanted=[lease.address]).turns == []
    assert exchange(shard).recalled == {lease.address}


def test_ready_hosts_are_shared_between_the_tasks_that_ask():
    shard = new_shard()
    exchange(shard, task=2)
    shard.offer([Request(f"http://h{n}.test/") for n in range(8)], 0.0)
    assert [len(exchange(shard, task).leases) for task in (1, 1, 2)] == [4, 0, 4]


def test_a_retired_task_is_told_to_drain_and_a_newer_one_gets_the_work():
    shard = new_shard(SEED)
    shard.configure(ShardConfig((1,), Overrides(), last_retired_task=1, longest_request=30), 0.0)
    old, new = exchange(shard, task=1, room=0), exchange(shard, task=2)
    assert (old.drain, old.stop, new.drain, len(new.leases)) == (True, False, False, 1)


def test_a_stopping_shard_tells_every_task_to_stop():
    shard = new_shard(SEED)
    shard.stop()
    answer = exchange(shard)
    assert (answer.stop, answer.leases) == (True, [])


def test_a_task_that_was_given_up_is_stopped_and_only_its_links_are_taken():
    shard = new_shard(SEED)
    (lease,) = exchange(shard).leases
    shard.end_task(1, True, 0.0)
    report = LeaseReport(lease.id, lookup=own_address("a.test"))
    answer = exchange(shard, reports=[report], found_urls=found("http://b.test/"), is_busy=True)
    assert (answer.stop, answer.leases, answer.call_again_in) == (True, [], math.inf)
    assert {lease.origin: lease.address for lease in exchange(shard, task=2).leases} == {
        "http://a.test": None,
        "http://b.test": None,
    }


def test_a_shard_is_neither_idle_nor_quiet_while_it_loads_or_a_task_is_busy():
    def is_idle_and_quiet():
        latest = status(shard)
        return latest.is_idle, latest.is_quiet

    shard = new_shard(is_open=False)
    shard.open_below(PARTITIONS, 1.0, 0.0)
    assert is_idle_and_quiet() == (False, False)
    shard.open(0.0)
    assert is_idle_and_quiet() == (True, True)
    exchange(shard, is_busy=True)
    assert is_idle_and_quiet() == (False, False)
    shard.end_task(1, False, 0.0)
    shard.offer([Request(SEED)], 0.0)
    assert is_idle_and_quiet() == (False, True)
    exchange(shard, task=2)
    assert is_idle_and_quiet() == (False, False)


def test_activity_grows_with_links_and_reports_but_not_with_an_empty_call():
    shard = new_shard(SEED)
    before = status(shard).activity
    (lease,) = exchange(shard).leases
    assert status(shard).activity == before
    exchange(shard, reports=[LeaseReport(lease.id)], room=0)
    exchange(shard, found_urls=found(SEED), room=0)
    assert status(shard).activity == before + 2


def test_a_hosts_page_counts_as_waiting_until_it_has_a_row():
    def waiting_on_host_and_in_all():
        shard.survey(4.0)
        latest = status(shard, now=4.0)
        (line,) = latest.overview.notable_hosts
        return line.waiting, latest.queued + latest.pages_in_progress

    shard = new_shard(SEED)
    (lookup,) = exchange(shard).leases
    (robots,) = exchange(shard, reports=[LeaseReport(lookup.id, lookup=own_address("a.test"))]).leases
    (page,) = exchange(shard, now=4.0, reports=[LeaseReport(robots.id, (rules(),), idle=4.0)]).leases
    assert [request.url for request in page.requests] == [SEED]
    assert waiting_on_host_and_in_all() == (1, 1)
    exchange(shard, now=4.0, reports=[LeaseReport(page.id, (OK,), unprocessed=(0,))])
    assert waiting_on_host_and_in_all() == (1, 1)
    exchange(shard, now=4.0, processed=[ProcessingReport(page.id, 0, OK)])
    assert waiting_on_host_and_in_all() == (0, 0)


def test_a_robots_txt_redirect_to_another_shards_host_goes_through_the_outbox():
    home = shard_of_host("a.test", 2)
    other = next(host for n in count() if shard_of_host(host := f"h{n}.test", 2) != home)
    shard, peer = new_shard(SEED, index=home, shards=2), new_shard(index=1 - home, shards=2)
    (lookup,) = exchange(shard).leases
    (robots,) = exchange(shard, reports=[LeaseReport(lookup.id, lookup=own_address("a.test"))]).leases
    exchange(shard, reports=[LeaseReport(robots.id, (moved(f"http://{other}/rules"),))])
    mail = shard.take_messages(0.0)
    assert (list(mail), shard.take_messages(0.0)) == ([1 - home], {})
    peer.receive(mail[1 - home], 0.0)
    assert [lease.origin for lease in exchange(peer).leases] == [f"http://{other}"]
