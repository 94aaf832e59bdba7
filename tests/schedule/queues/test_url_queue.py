import random

import pytest

from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import order_for
from raycrawl.schedule.queues.url_queue import UrlQueue
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from tests.support.jobs import job

A = "http://a.test/"


@pytest.mark.parametrize("seed", range(5))
def test_a_queue_with_an_indexed_tail_gives_the_same_urls_in_the_same_order(seed, monkeypatch):
    monkeypatch.setattr("raycrawl.schedule.queues.url_queue.MOST_BUNDLED", 0)
    rng, spill_store, order = random.Random(seed), SqliteSpillStore(), order_for(job(limits__max_depth=9), {})
    plain, spilled = UrlQueue(A, order, SqliteSpillStore()), UrlQueue(A, order, spill_store)
    for n in range(3000):
        url, cash, draw = f"{A}{rng.randrange(n + 1)}", rng.choice([0.0, 0.5, rng.random()]), rng.random()
        if draw < 0.5:
            request = Request(f"{A}{n}", rng.randint(1, 2), cash=cash, trail=(url,))
            plain.push(request), spilled.push(request)
        elif draw < 0.75:
            spilled.load(spill_store.take_urls([url]))
            assert plain.credit(url, cash, 1) == spilled.credit(url, cash, 1)
        elif draw < 0.77:
            spilled.spill(keep=rng.randint(1, 5))
        elif plain:
            assert plain.pop() == spilled.pop()
    assert len(spill_store) == spilled.spilled > 0
    assert sorted(plain.drain()) == sorted(spilled.drain())


@pytest.mark.parametrize("most_bundled", [100, 10**6])
def test_a_bundled_tail_loses_no_url_score_or_shorter_path(most_bundled, monkeypatch):
    monkeypatch.setattr("raycrawl.schedule.queues.url_queue.MOST_BUNDLED", most_bundled)
    rng, spill_store, order = random.Random(1), SqliteSpillStore(), order_for(job(order="opic"), {})
    plain, spilled = UrlQueue(A, order, SqliteSpillStore()), UrlQueue(A, order, spill_store)
    for n in range(5000):
        url, draw, depth = f"{A}{rng.randrange(n + 1)}", rng.random(), rng.randint(1, 9)
        spilled.load(spill_store.take_urls([url]))
        for queue in (plain, spilled):
            if draw < 0.2:
                queue.push(Request(f"{A}{n}", depth, cash=n % 7))
            elif draw < 0.9:
                queue.credit(url, depth, 1), queue.record_path(url, depth, f"{A}via{n}", 0)
        if draw > 0.99:
            spilled = UrlQueue(A, order, spill_store, spilled.packed(keep=depth))
        elif draw > 0.9 and plain:
            plain.remove(spilled.pop().url)
        assert (len(plain), len(spill_store)) == (len(spilled), spilled.spilled)
    assert (spilled.spilled > 100, spilled.is_indexed) == (True, most_bundled == 100)
    assert sorted(plain.drain()) == sorted(spilled.drain())
