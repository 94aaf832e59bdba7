"""A queue and its runs on disk, against a plain dictionary of requests."""

import pickle
import random
from collections import Counter

import pytest

from raycrawl.errors import CrawlError
from raycrawl.records.requests import Request
from raycrawl.schedule.priority.order import order_for
from raycrawl.schedule.priority.waiting_url import Credit, WaitingUrl
from raycrawl.schedule.queues.url_queue import UrlQueue
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.web.urls import fingerprint
from tests.support.jobs import job

A = "http://a.test"
ORDER = order_for(job(limits__max_depth=9), {})


@pytest.fixture(autouse=True)
def _small_runs_and_parts(monkeypatch):
    for name, value in {
        "runs.LONGEST_RUN": 8,
        "tail.LONGEST_RUN": 8,
        "tail._LONGEST_PART": 40,
        "tail._MOST_WEIGHT_IN_MEMORY": 40,
        "url_queue._SHORT_TAIL": 3,
    }.items():
        monkeypatch.setattr(f"raycrawl.schedule.queues.{name}", value)


def any_request(chance, n):
    request = Request(f"{A}/{n}", chance.randint(1, 4), chance.choice([None, f"{A}/é"]), chance.randrange(4) / 4)
    details = [{}, {"fan_out": 9, "origin_links": 5, "new_origin_links": 2}, {"trail": (A,), "hops": 1, "attempt": 2}]
    return request._replace(**chance.choice(details))


def any_credit(chance, n):
    link = Credit(chance.random(), 1, chance.randint(1, 9), f"{A}/via{n}")
    return chance.choice([link, link, Credit(least_relevance=chance.random()), Credit(least_cash=chance.random())])


def credited(request, credit):
    if credit.depth < request.depth:
        request = request._replace(depth=credit.depth, via=credit.via, hops=credit.hops)
    return request._replace(
        cash=max(request.cash + credit.cash, credit.least_cash),
        inlinks=request.inlinks + credit.inlinks,
        relevance=max(request.relevance, credit.least_relevance),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("spills", "credits"), [(False, True), (True, False), (True, True)])
def test_nothing_is_lost_or_given_twice_and_only_credit_on_disk_changes_the_order(seed, spills, credits):
    chance, store = random.Random(seed), SqliteSpillStore()
    queue, model = UrlQueue(A, ORDER, store), {}
    for n in range(600):
        draw, urls = chance.random(), {f"{A}/{chance.randrange(n + 1)}" for _ in range(chance.choice([1, 30]))}
        if draw < 0.04:
            first = Request(f"{A}/{n}", chance.randint(1, 4), f"{A}/via{n}", chance.random(), fan_out=30, inlinks=1)
            alike = [first.url, *(f"{first.url}/{each}" for each in range(chance.choice([0, 3, 20])))]
            by_fingerprint = {fingerprint(url): url.encode() for url in alike}
            queue.push_alike(WaitingUrl.of(first, fingerprint(first.url), 0), by_fingerprint, rank_alike=n % 4 > 0)
            model.update({url: first._replace(url=url) for url in alike})
        elif draw < 0.3:
            queue.push(request := any_request(chance, n))
            model[request.url] = request
        elif draw < 0.75 and credits:
            queue.credit(set(map(fingerprint, urls)), credit := any_credit(chance, n))
            model.update({url: credited(model[url], credit) for url in urls & model.keys()})
        elif 0.75 < draw < 0.8 and spills:
            queue.spill(keep=chance.randrange(5))
        elif 0.8 < draw < 0.82 and spills:
            queue = UrlQueue(A, ORDER, store, pickle.loads(pickle.dumps(queue.packed())))
        elif 0.82 < draw < 0.85:
            queue.load(urls)
            assert {url for url in urls if url in queue} == urls & model.keys()
        elif draw > 0.97 and model:
            request = queue.pop_random(chance)
            assert request == model.pop(request.url)
        elif draw > 0.85 and model:
            best, rank, request = min(model.values(), key=ORDER), queue.best_rank(), queue.pop()
            assert request == model.pop(request.url)
            assert (request, rank) == (best, ORDER(best)) or (spills and credits)
        assert (len(queue), len(store)) == (len(model), queue.spilled)
    assert (queue.spilled > 80) == spills
    assert {request.url: request for request in queue.drain()} == model
    assert len(store) == len(queue) == 0


def spilled_queue(store, urls):
    queue = UrlQueue(A, ORDER, store)
    for n in range(urls):
        queue.push(Request(f"{A}/{n}", 1))
    queue.spill(keep=0)
    return queue


def test_links_move_a_url_on_disk_up_in_the_end_and_their_notes_do_not_pile_up():
    queue, sizes = spilled_queue(store := SqliteSpillStore(), 30), []
    for n in range(600):
        queue.credit({fingerprint(f"{A}/29"), *range(20)}, Credit(1.0, 1))
        if n % 300 == 299:
            sizes.append(store._sql.execute("pragma page_count").fetchone())
    assert sizes[0] == sizes[1]
    assert queue.pop() == Request(f"{A}/29", 1, cash=601.0, inlinks=600)


def test_a_random_url_is_as_likely_to_come_from_any_run_on_disk_as_from_memory():
    """URLs 0 to 9 are in memory and have outdated entries in the heap. The others are in runs of unlike lengths."""
    chance, drawn = random.Random(0), Counter()
    for _ in range(300):
        queue = UrlQueue(A, ORDER, SqliteSpillStore())
        for n in range(30):
            queue.push(Request(f"{A}/{n}", 1))
            if 10 <= n < 20 or n == 29:
                queue.spill(keep=10)
        queue.credit({fingerprint(f"{A}/{n}") for n in range(10)}, Credit(1.0, 1))
        drawn[int(queue.pop_random(chance).url.rpartition("/")[2]) // 10] += 1
    assert [drawn[tens] for tens in range(3)] == pytest.approx([100] * 3, abs=22)


def test_a_full_disk_is_named_as_the_cause():
    store = SqliteSpillStore()
    store._sql.execute("pragma max_page_count = 1")
    with pytest.raises(CrawlError, match="temporary folder: database or disk is full; set TMPDIR"):
        spilled_queue(store, 300)
