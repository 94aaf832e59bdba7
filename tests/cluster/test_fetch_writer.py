"""What a task leaves in the output for a request with a body, if it is killed at each point."""

import asyncio
import math
import threading
import time
from contextlib import contextmanager
from unittest.mock import Mock

from raycrawl.cluster.workers.fetch_writer import FetchWriter
from raycrawl.engine.recorder import FetchRecorder
from raycrawl.engine.visit import Visit
from raycrawl.net.visit import VisitContext, VisitDriver
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.decisions import Skipped
from raycrawl.records.fetches import Fetch
from raycrawl.records.leases import Lease
from raycrawl.records.outcomes import Skip
from raycrawl.records.requests import Request
from raycrawl.web.http.payloads import FORM_TYPE, Payload, with_payload
from tests.support.jobs import PATIENCE, begin, rows
from tests.support.virtual import OK, REFUSED, status

FORM = Request(with_payload("http://a.test/", Payload("POST", FORM_TYPE, b"q=1", True)), 1)


def test_a_form_is_settled_from_just_before_it_is_sent(out):
    run = begin(out)
    writer = FetchWriter(run, 1)
    recorder = FetchRecorder(run.job, writer.add_fetch, None, writer.store_decision)

    def settled():
        assert asyncio.run(writer.wait_until_written(PATIENCE))
        return rows(out, "select state, reason from _settled")

    recorder.before_sending(FORM, 100.0)
    assert settled() == [("failed", "answer_lost")]
    recorder.record(Fetch(FORM, REFUSED, 100.0))
    assert settled() == []

    recorder.before_sending(FORM, 200.0)
    writer.store_decision(
        Skipped(FORM.url, Skip.MAX_PAGES_PER_HOST, "a later run would judge this anew", 1, None), 300.0
    )
    assert settled() == [("failed", "answer_lost")]
    recorder.record(Fetch(FORM, status(503), 200.0))
    assert settled() == [("failed", "http_error")]
    assert writer.committed == writer.file_number


def test_only_a_row_with_a_payload_hastens_its_file(out):
    writer = FetchWriter(begin(out), 1)
    writer.add_fetch(Fetch(Request("http://a.test/"), OK, 0), True)
    assert writer.commit_by == math.inf
    writer.add_fetch(Fetch(Request(FORM.url.replace("-form;", ";")), OK, 0), True)
    assert writer.commit_by < math.inf
    writer.flush()
    assert writer.commit_by == math.inf


@contextmanager
def storage_held_up(folder):
    is_released, new_file = threading.Event(), folder.storage.new_file
    folder.storage.new_file = lambda name: is_released.wait(PATIENCE) and new_file(name)
    try:
        yield
    finally:
        is_released.set()


def test_a_writer_that_is_held_up_says_that_it_is_full_and_does_not_block(out):
    run = begin(out)
    writer = FetchWriter(run, 1)
    with storage_held_up(run.folder):
        for number in range(9):
            writer.add_fetch(Fetch(Request(f"http://a.test/{number}"), OK, 0), True)
            writer.commit()
        assert writer.is_full and not asyncio.run(writer.wait_until_written(0.01))
    writer.flush()
    assert (writer.is_full, rows(out, "select count(*) from fetches")) == (False, [(9,)])


def test_a_form_whose_mark_is_held_up_is_not_sent_and_stays_waiting(out):
    run = begin(out)
    writer = FetchWriter(run, 1)
    recorder = FetchRecorder(run.job, writer.add_fetch, None, writer.store_decision)
    transports = Mock()
    context = VisitContext(recorder, transports, ResponseReader(run.job), output=writer)
    visit = Visit(Lease(1, "http://a.test", "127.0.0.1", (FORM,), 0, 0, 0.2), recorder, time.monotonic())
    with storage_held_up(run.folder):
        asyncio.run(VisitDriver(visit, context).make_requests(None))
    writer.flush()
    assert (transports.mock_calls, visit.report(time.monotonic()).results) == ([], ())
    assert rows(out, "select state from _settled") == []
