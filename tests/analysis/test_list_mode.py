"""What the views and the commands say of a crawl with `scope.mode: list`."""

import json

from raycrawl.records.decisions import RequestFailed, Requeued, RunEnded
from raycrawl.records.kinds import Kind
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.resume.journal import Journal
from tests.support.jobs import begin, rows, run
from tests.support.stored_rows import answer, resume_reader, write

PAGE, MOVED, TARGET, LINK = "http://a.test/", "http://a.test/old", "http://b.test/new", "http://a.test/link"
GONE, REFUSED = "http://gone.test/", "http://refused.test/"


def list_crawl(out):
    began = begin(out, [PAGE, MOVED, GONE, REFUSED], scope__mode="list")
    fetches = [
        answer(PAGE, depth=0, links=[LINK, MOVED, "http://c.test/"]),
        answer(MOVED, 301, depth=0, links=[TARGET]),
        answer(TARGET, depth=0, hops=1, via=MOVED),
    ]
    failures = [
        RequestFailed(Kind.PAGE, GONE, "dns_not_found", "no address", None),
        RequestFailed(Kind.PAGE, REFUSED, "connect_error", "refused", None),
    ]
    write(began.folder, fetches, [*failures, RunEnded("finished", 1, 1.0)])
    return began


def waiting(began):
    return [
        request.url for batch, _ in resume_reader(began.folder).backlog(began.job) for request in batch if request.depth
    ]


def test_links_are_stored_but_do_not_wait(tmp_path):
    began = list_crawl(tmp_path)
    assert rows(tmp_path, "select url, state, reason, detail from urls order by url") == [
        (PAGE, "fetched", "ok", None),
        (MOVED, "fetched", "redirect", None),
        (TARGET, "fetched", "ok", None),
        (GONE, "failed", "dns_not_found", "no address"),
        (REFUSED, "failed", "connect_error", "refused"),
    ]
    assert rows(tmp_path, "select count(*) from links") == [(3,)]
    totals = SummaryReader(began.folder).totals()
    assert (totals.is_all_done, totals.left_out, waiting(began)) == (True, {"failed": 1}, [])
    coverage = json.loads(run("coverage", tmp_path, "--format", "json").stdout)
    assert (coverage["waiting"], coverage["failed"], coverage["urls"]["seen"]) == (0, 2, 5)
    assert "Finished: no URL is waiting, but 1 URL was left out." in run("status", tmp_path).stdout
    assert "scope.mode: list follows no link" in run("why", tmp_path, LINK).stdout


def test_the_urls_of_a_dead_host_can_be_tried_again(tmp_path):
    folder = list_crawl(tmp_path).folder
    again = sorted(Journal(folder).requeue_failed())
    assert again == [Requeued(url, "retry_failed", 0, None) for url in (GONE, REFUSED)]
    write(folder, [answer(GONE, depth=0)], again, run=2)
    assert rows(tmp_path, "select url, state from urls where url > 'http://c' order by url") == [
        (GONE, "fetched"),
        (REFUSED, "waiting"),
    ]


def test_a_later_run_with_a_wider_scope_follows_the_stored_links(tmp_path):
    list_crawl(tmp_path)
    assert sorted(waiting(begin(tmp_path, [PAGE]))) == [LINK, "http://c.test/"]
