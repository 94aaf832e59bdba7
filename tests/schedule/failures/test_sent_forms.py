"""A shard never leases a form again once it may have been sent."""

import pytest

from raycrawl.records.fetches import Result, TransportOptions
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web.http.payloads import FORM_TYPE, Payload, with_payload
from tests.support.virtual import NO_ROBOTS, OK, REFUSED, TIMED_OUT, Virtual, status

FORM, OTHER_FORM = (with_payload("http://a.test/f", Payload("POST", FORM_TYPE, body, True)) for body in (b"1", b"2"))
SEED = with_payload("http://a.test/f", Payload("POST", FORM_TYPE, b"1"))


def answering(url, *results):
    left = list(results)
    return lambda asked, now: NO_ROBOTS if asked.endswith(".txt") else left.pop(0) if asked == url and left else OK


@pytest.mark.parametrize(
    "result",
    [
        TIMED_OUT,
        status(503),
        Result(Outcome.INTERRUPTED),
        Result(Outcome.BAD_RESPONSE, retry_options=TransportOptions(lenient=True)),
        Result(Outcome.WALL, 403, error="a challenge"),
    ],
    ids=lambda result: result.outcome,
)
@pytest.mark.parametrize(("url", "times"), [(FORM, 1), (SEED, 2)], ids=["form", "seed"])
def test_a_seed_is_tried_again_and_a_form_is_not(result, url, times):
    assert Virtual(url, answer=answering(url, result)).run().pages().count(url) == times


def test_a_form_that_never_left_is_tried_again():
    assert Virtual(FORM, answer=answering(FORM, REFUSED)).run().pages() == [FORM, FORM]


def test_a_form_whose_row_was_lost_with_its_task_is_given_up():
    crawl = Virtual(FORM, SEED).run()
    crawl.scheduler.lose_task(1, crawl.now)
    crawl.offer(Request("http://a.test/later"))
    assert sorted(crawl.run().pages()) == sorted([FORM, SEED, SEED, "http://a.test/later"])
    assert crawl.decided("skip") == {FORM: "answer_lost"}


def test_a_lost_lease_costs_only_one_form():
    crawl = Virtual(*(f"http://a.test/{number}" for number in range(20)), politeness__delay=0).run()
    crawl.offer(Request(FORM), Request(OTHER_FORM))
    [lease] = crawl.scheduler.lease(2, 10, crawl.now + 1)
    assert [request.url for request in lease.requests] == [FORM]
    crawl.scheduler.lose_task(2, crawl.now + 1)
    assert crawl.run().pages()[20:] == [OTHER_FORM]


def test_no_probe_sends_a_payload():
    crawl = Virtual("http://a.test/").run()
    with crawl.scheduler.host_table.changing(crawl.now):
        crawl.scheduler.host_table.origin("http://a.test").push(Request.probe(Kind.NOISE_PROBE, SEED))
    crawl.offer(Request("http://a.test/later"))
    assert crawl.run().pages() == ["http://a.test/", "http://a.test/later"]
