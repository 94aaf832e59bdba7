"""What a resume does only for a large crawl, made to happen on a small one."""

import pytest

from raycrawl.inputs.lists.seed_lists import SeedList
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

    def one_by_one(journal, job, with_seeds):
        [(requests, is_backlog)] = all_at_once(journal, job)
        for number, request in enumerate(requests):
            until(lambda number=number: number < 2 or len(server.urls()) > 1)
            yield [request], is_backlog

    monkeypatch.setattr(Journal, "backlog", one_by_one)
    monkeypatch.setattr("raycrawl.cluster.driver.shard_loader._ENOUGH_TO_OPEN", 1)
    assert crawl().ended == "finished"
    assert server.urls() == column(out, "select url from pages") == [server.url("a.test", p) for p in ["/", *PATHS]]


def test_a_long_list_is_fetched_while_it_is_read_and_its_last_seed_still_counts_for_the_scope(
    crawl, server, out, tmp_path, monkeypatch
):
    for name in ("inputs.lists.seed_lists.LONG_LIST", "cluster.driver.shard_loader.LONG_LIST"):
        monkeypatch.setattr(f"raycrawl.{name}", 1)
    for name in ("_BATCH_LINES", "_LINES_AT_ONCE"):
        monkeypatch.setattr(f"raycrawl.inputs.lists.row_batches.{name}", 2)
    finish = SeedList.finish
    monkeypatch.setattr(SeedList, "finish", lambda rows: (until(server.urls), finish(rows)))
    linked, seeds = server.url("b.test", "/linked"), [*(server.url("a.test", p) for p in PATHS), server.url("b.test")]
    server.add("a.test", {path: page(linked) for path in PATHS})
    server.add("b.test", {"/": page(), "/linked": page()})
    (listed := tmp_path / "list").write_text("\n".join(seeds))
    first = crawl(seeds_file=str(listed), limits__max_pages=1)
    assert (first.ended, first.waiting) == ("max_pages", 7)
    listed.unlink()
    assert crawl().ended == "finished"
    assert server.urls() == sorted([*seeds, linked])
    assert column(out, "select url from seeds where state = 'fetched'") == seeds


def test_a_query_that_cannot_keep_to_its_memory_gets_more(begun, out):
    journal = SummaryReader(Folder(out))
    journal.limit_memory(2 * 10**6)
    assert (journal.totals().waiting, journal.value("select current_setting('memory_limit') like '%GiB'")) == (6, True)
