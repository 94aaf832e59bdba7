"""What a resume does only for a large crawl, made to happen on a small one."""

import pytest

from raycrawl.store.files.folder import Folder
from raycrawl.store.query.journal import Journal
from raycrawl.store.query.summary import SummaryReader
from tests.support.jobs import column
from tests.support.processes import until
from tests.support.server import page

pytestmark = pytest.mark.cluster

PATHS = [f"/{n}" for n in range(6)]


@pytest.fixture
def begun(crawl, server):
    server.add("a.test", {"/": page(*PATHS)} | {path: page("/", "/0", "/5") for path in PATHS})
    crawl(server.url("a.test"), limits__max_pages=1)


def test_fetching_begins_before_all_urls_are_loaded_and_none_is_lost_or_repeated(
    begun, crawl, server, out, monkeypatch
):
    all_at_once = Journal.backlog

    def one_by_one(journal, job):
        [(requests, is_backlog)] = all_at_once(journal, job)
        for number, request in enumerate(requests):
            until(lambda number=number: number < 2 or len(server.urls()) > 1)
            yield [request], is_backlog

    monkeypatch.setattr(Journal, "backlog", one_by_one)
    monkeypatch.setattr("raycrawl.cluster.driver.shard_loader._ENOUGH_TO_OPEN", 1)
    assert crawl().ended == "finished"
    assert server.urls() == column(out, "select url from pages") == [server.url("a.test", p) for p in ["/", *PATHS]]


def test_a_query_that_cannot_keep_to_its_memory_gets_more(begun, out):
    journal = SummaryReader(Folder(out))
    journal.limit_memory(2 * 10**6)
    assert (journal.totals().waiting, journal.value("select current_setting('memory_limit') like '%GiB'")) == (6, True)
