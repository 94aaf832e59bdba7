import time

import pytest

from raycrawl.records.decisions import Command
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.resume.journal import Journal
from raycrawl.store.tables.command_log import give_commands
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import Writer
from tests.support.jobs import begin
from tests.support.stored_rows import write


def test_a_killed_run_took_as_long_as_its_requests_less_its_pauses(out, monkeypatch):
    folder = begin(out).folder
    writer = Writer(folder, "fetches/1", FETCHES)
    for at in (1000, 5000):
        fetch = Fetch(Request(f"http://a.test/{at}"), Result(Outcome.OK, 200), at)
        writer.add(fetch_row(fetch, str(at), 1, final=True, keep_body=True))
    writer.flush()
    assert SummaryReader(folder).seconds_spent() == 4000
    for at, verb in ((1100, "pause"), (1200, "pause"), (4900, "resume"), (6000, "pause")):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda at=at: at * 10**9)
            give_commands(folder, 1, [Command(verb)])
    assert SummaryReader(folder).seconds_spent() == pytest.approx(200)


def test_a_retry_finishes_a_url_that_a_recrawl_had_found_gone(out):
    folder = begin(out, seeds=[url := "http://a.test/"]).folder
    gone = Result(Outcome.HTTP_ERROR, 404, error="HTTP 404")
    write(folder, [Fetch(Request(url), gone, 1.0)], run=2, round=1)
    write(folder, decisions=list(Journal(folder).requeue_failed()), run=3)
    assert SummaryReader(folder).totals().waiting == 1
    write(folder, [Fetch(Request(url), gone, time.time() + 1)], run=3)
    assert SummaryReader(folder).totals().failed == {"http_error": 1}
