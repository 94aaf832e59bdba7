"""A background kind needs only its row. An enum cannot be extended, so a probe's name stands in for a new one."""

import pytest

from raycrawl.records.decisions import RequestQueued
from raycrawl.records.fetches import Fetch
from raycrawl.records.kinds import KINDS, Body, Kind, background
from raycrawl.records.requests import Request
from raycrawl.store.query.summary import SummaryReader
from tests.support.jobs import begin
from tests.support.stored_rows import resume_reader, write
from tests.support.virtual import NO_ROBOTS, OK, Virtual, status

NEW, A = Kind.COOKIE_PROBE, "http://a.test/"


@pytest.fixture(autouse=True)
def _new_row(monkeypatch):
    monkeypatch.setitem(KINDS, NEW, background(NEW, Body.NONE, "status", switch="budgets"))


def test_it_is_admitted_once_retried_and_made_past_the_limit_on_pages():
    answers = [NO_ROBOTS, status(503), OK]
    request = Request(A + "x", 1, kind=NEW)
    crawl = Virtual(A, request, request, answer=lambda url, now: answers.pop(0), limits__max_pages=1).run(until=60)
    assert (crawl.pages(), crawl.decided(NEW)) == ([A + "x", A + "x"], {A + "x": None})


def test_its_job_key_turns_it_off():
    assert Virtual(Request(A, 1, kind=NEW), budgets=False).run().decided(NEW) == {A: "excluded"}


def test_it_is_stored_and_resumed(out):
    folder, done, waiting = (
        begin(out).folder,
        Request(A + "1", 1, cash=0, kind=NEW),
        Request(A + "2", 1, cash=0, kind=NEW),
    )
    write(folder, [Fetch(done, OK, 1.0)], [RequestQueued(NEW, request.url, 1, None) for request in (done, waiting)])
    assert [list(resume_reader(folder).background_requests(done=is_done)) for is_done in (True, False)] == [
        [[done]],
        [[waiting]],
    ]
    assert SummaryReader(folder).totals().background_waiting == 1
