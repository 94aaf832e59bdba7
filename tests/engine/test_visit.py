"""The rules of a lease, with literal times."""

import pytest

from raycrawl.engine.recorder import FetchRecorder
from raycrawl.engine.visit import Visit, VisitState
from raycrawl.records.fetches import Extracted, Fetch, Result
from raycrawl.records.leases import Lease, Lookup, ProcessingReport
from raycrawl.records.links import Links
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from tests.support.jobs import job

ORIGIN = "http://a.test"
OK = Result(Outcome.OK, 200)
NOT_FOUND = Lookup(Outcome.DNS_NOT_FOUND, error="no such name")


class Driver:
    """A visit with three requests, a delay of 1 s and 10 s to start them in. It begins at time 0."""

    def __init__(self, **changes):
        requests = tuple(Request(f"{ORIGIN}/{n}") for n in range(3))
        self.rows = []
        self.recorder = FetchRecorder(job(fetch__timeout=5), lambda *row: self.rows.append(row))
        self.visit = Visit(
            Lease(7, ORIGIN, "192.0.2.1", requests, 1.0, 0.5, 10.0)._replace(**changes), self.recorder, 0
        )
        self.visit.begin(0.0, 1000.0)

    def respond(self, result=OK, **parts):
        start = self.visit.due
        fetch = Fetch(self.visit.start_request(start, 1000 + start), result, 1000 + start, **parts)
        return self.visit.finish_response(fetch, start + result.duration)

    def fetch(self, result=OK, **parts):
        self.visit.finish_reading(self.respond(result, **parts))

    @property
    def outcomes(self):
        return [(fetch.result.outcome, final) for fetch, final in self.rows]


def test_the_delay_runs_from_the_end_of_each_response():
    driver, due = Driver(), []
    while driver.visit.state is VisitState.WAITING:
        due.append(driver.visit.due)
        driver.fetch(OK._replace(duration=0.125))
    report = driver.visit.report(3.0, file_number=4)
    assert due == [0.5, 1.625, 2.75]
    assert (report.lease_id, len(report.results), report.idle, report.file_number) == (7, 3, 0.125, 4)
    assert driver.recorder.take_counters()["pages"] == 3


def test_no_request_starts_after_the_lease_has_run_out():
    late, slow = Driver(), Driver(delay=9.5)
    assert late.visit.start_request(10.0, 1010.0) is None
    slow.fetch()
    assert late.visit.state is slow.visit.state is VisitState.ENDED


@pytest.mark.parametrize("result", [Result(Outcome.HTTP_ERROR, 503), Result(Outcome.INTERRUPTED)])
def test_trouble_ends_the_lease_and_its_links_are_not_followed(result):
    driver = Driver()
    driver.fetch(result, links=Links({f"{ORIGIN}/new": ""}))
    assert (driver.visit.state, driver.outcomes) == (VisitState.ENDED, [(result.outcome, False)])
    assert not any(driver.recorder.links.take()[0])


def test_a_request_that_has_killed_three_tasks_fails_without_being_sent():
    driver = Driver(losses=3)
    assert (driver.visit.state, driver.outcomes) == (VisitState.ENDED, [(Outcome.INTERNAL_ERROR, True)])


def test_cookies_go_to_the_next_request_and_into_the_report():
    driver = Driver()
    driver.fetch(headers={"set-cookie": "id=1; Max-Age=60"})
    assert [driver.visit.cookie_header(f"{ORIGIN}/1", at) for at in (1002, 1100)] == ["id=1", None]
    assert [cookie.name for cookie in driver.visit.report(2.0).cookies] == ["id"]


@pytest.mark.parametrize(("seconds", "outcome"), [(5.1, Outcome.TIMEOUT), (60, Outcome.INTERRUPTED)])
def test_a_timeout_that_comes_far_too_late_is_not_held_against_the_server(seconds, outcome):
    assert Driver().respond(Result(Outcome.TIMEOUT, duration=seconds)).result.outcome is outcome


def test_a_stop_lets_the_request_under_way_be_recorded():
    driver = Driver()
    fetch = driver.respond()
    driver.visit.stop()
    driver.visit.finish_reading(fetch)
    assert (driver.visit.state, driver.outcomes) == (VisitState.ENDED, [(Outcome.OK, True)])


@pytest.mark.parametrize(
    ("twin", "rows"), [(Lookup(Outcome.OK, ("192.0.2.1",)), []), (NOT_FOUND, [(Outcome.DNS_NOT_FOUND, False)])]
)
def test_a_missing_name_gets_a_row_unless_its_www_twin_exists(twin, rows):
    driver = Driver(address=None, requests=(), tries_www=True, trusted=True)
    visit, asked = driver.visit, []
    for answer in (NOT_FOUND, twin):
        asked.append((visit.host_to_look_up, visit.is_lookup_trusted))
        visit.finish_lookup(answer, 1.0)
    assert asked == [("a.test", True), ("www.a.test", False)]
    assert (driver.outcomes, visit.report(1.0).lookup.has_www) == (rows, not rows)


def test_a_lookup_that_is_stopped_before_the_twin_has_answered_reports_nothing():
    visit = Driver(address=None, requests=(), tries_www=True).visit
    visit.finish_lookup(NOT_FOUND, 1.0)
    assert visit.report(1.0).lookup is None


def test_the_visit_goes_on_while_its_pages_wait_for_processing():
    driver = Driver()
    visit = driver.visit
    first, second = (visit.defer_processing(driver.respond(links=Links({f"{ORIGIN}/new": ""}))) for _ in range(2))
    assert (visit.state, driver.rows, any(driver.recorder.links.take()[0])) == (VisitState.WAITING, [], False)
    visit.finish_processing(first, first.fetch._replace(extracted=Extracted(fields="{}")))
    assert any(driver.recorder.links.take()[0])
    assert visit.take_processing_reports() == []
    assert visit.report(3.0).unprocessed == (0, 1)
    visit.finish_processing(second, None)
    assert visit.take_processing_reports(2) == [ProcessingReport(7, 0, OK, 2), ProcessingReport(7, 1, None, 2)]
    assert visit.take_processing_reports() == []
    assert driver.outcomes == [(Outcome.OK, True), (Outcome.INTERRUPTED, False)]
