"""What links and an earlier run's scores do to URLs that wait on disk."""

from unittest.mock import Mock

import pytest

from raycrawl.records.fetches import Fetch
from raycrawl.records.links import Links
from raycrawl.records.requests import Request
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.web.patterns import pattern_of
from tests.support.jobs import job
from tests.support.virtual import OK

A = "http://a.test"
URLS = [f"{A}/day/{n}" for n in range(1000)]


def with_waiting_urls(store, **settings):
    scheduler = Scheduler(job(scope__mode="any", store__urls_in_memory=100, **settings), SeenSet(), store)
    scheduler.intake.offer([Request(url, 3) for url in URLS], 0.0)
    return scheduler, scheduler.host_table.origins[A]


@pytest.mark.parametrize("source", ["sitemap", "seeds", "deeper pages"])
def test_held_urls_on_disk_are_freed_with_one_search_for_the_whole_batch(source):
    scheduler, origin = with_waiting_urls(store := SqliteSpillStore())
    with scheduler.host_table.changing(0.0):
        for request in origin.queue.drain():
            origin.hold(pattern_of(request.url), request)
        origin.spill_lists()
    named, store.runs = URLS[::25], Mock(wraps=store.runs)
    if source == "sitemap":
        scheduler.intake.offer([Request(url, 1, listed=True) for url in named], 0.0)
    else:
        batch = LinkBatch(job())
        for n, url in enumerate(named):
            batch.add(Fetch(Request(f"{A}/page/{n}", 0 if source == "seeds" else 1), OK, 0, links=Links({url: ""})))
        scheduler.intake.take_in(batch.take()[0], [], 0.0)
    assert store.runs.call_count <= len(origin.held)
    assert [request.url for request in origin.queue] == ([] if source == "deeper pages" else named)
    assert sorted(request.url for request in origin.drain()) == sorted(URLS)


def test_after_a_resume_the_urls_on_the_topic_go_first_although_they_were_spilled():
    scheduler, origin = with_waiting_urls(SqliteSpillStore(), order="focused", focus__keywords=["stars"])
    scheduler.intake.restore_relevance({URLS[500]: 0.3, URLS[900]: 0.6, URLS[901]: 0.0}, 0.0)
    assert [origin.queue.pop().url for _ in range(3)] == [URLS[900], URLS[500], URLS[0]]
