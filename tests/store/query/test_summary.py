import time

import pytest

from raycrawl.records.decisions import Command
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.tables.command_log import give_commands
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.store.tables.writer import Writer
from tests.support.jobs import begin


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
