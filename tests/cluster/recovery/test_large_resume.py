"""What only a large crawl does, made to happen on a small one by a low `store.urls_in_memory`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import raycrawl
from raycrawl.cli.commands.control import control
from raycrawl.inputs.lists.seed_lists import SeedList
from raycrawl.store.checkpoints.manifest import Manifest
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.summary import SummaryReader
from tests.support.jobs import column, rows
from tests.support.processes import until
from tests.support.server import page
from tests.support.sites import GrowingSites, Sites

pytestmark = pytest.mark.cluster

PATHS = [f"/{n}" for n in range(6)]
AS_IF_LARGE = {"store__urls_in_memory": 40, "store__flush_interval": 0.1}


@pytest.fixture
def begun(crawl, server):
    server.add("a.test", {"/": page(*PATHS)} | {path: page("/", "/0", "/5") for path in PATHS})
    crawl(server.url("a.test"), limits__max_pages=1)


def cut_short(checkpoints):
    for path in checkpoints.glob("*-sightings.parquet"):
        path.write_bytes(path.read_bytes()[:-20])


def test_each_resume_goes_on_exactly_whether_the_checkpoint_is_intact_damaged_or_gone(crawl, server, out, caplog):
    sites, checkpoints = Sites(server, hosts=6, size=30), out / "checkpoints"
    seeds, settings = sites.job(out)["seeds"], AS_IF_LARGE | {"scope__mode": "any"}
    assert crawl(*seeds, **settings, limits__max_pages=60).pages == 60
    for pages, shards, harm in ((90, 2, None), (120, 1, cut_short), (150, 1, shutil.rmtree)):
        assert json.loads((checkpoints / "manifest.json").read_text())["covered"]
        if harm:
            harm(checkpoints)
        caplog.clear()
        summary = crawl(**settings, limits__max_pages=pages, shards=shards)
        assert (summary.ended, summary.pages, summary.new_pages) == ("max_pages", pages, 30)
        assert [(summary.waiting,)] == rows(out, "select count(*) from frontier")
        assert ("the checkpoint is made again" in caplog.text) == (harm is cut_short)
    assert crawl(**settings).ended == "finished"
    assert column(out, "select url from pages") == sites.urls
    assert len(sites.page_hits()) == len(sites.urls)
    parts = Manifest.read(Folder(out)).parts
    assert len(list(checkpoints.iterdir())) == 1 + sum(len(part.checksums) for part in parts)


def test_a_running_crawl_writes_layers_and_merges_files_and_a_resume_reads_them(
    shared_ray, server, anywhere, monkeypatch
):
    monkeypatch.setattr("raycrawl.store.checkpoints.manifest._SEGMENTS_FOR_A_LAYER", 2)
    # Each merge starts a process, so much smaller ones would fall behind the crawl on a busy machine.
    monkeypatch.setattr("raycrawl.store.tables.merge._MOST_SOURCES", 25)
    sites, folder = GrowingSites(server, hosts=3), Folder(anywhere)
    job = sites.job(anywhere, **AS_IF_LARGE, shards=2)

    def has_merged():
        return any("merged" in name for name in folder.files("fetches", ".parquet"))

    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(raycrawl.crawl, job)
        try:
            until(lambda: first.done() or (has_merged() and Manifest.read(folder).layers))
        finally:
            control(anywhere, "stop", [], None, None)
        assert first.result().ended == "stopped"
    sites.close()
    assert raycrawl.crawl(job | {"shards": 1}).ended == "finished"
    sites.assert_whole_and_polite(anywhere)
    assert rows(anywhere, "select count(*) - count(distinct fetch_id) from fetches") == [(0,)]


def test_a_long_list_is_fetched_while_it_is_read_and_its_last_seed_still_counts_for_the_scope(
    crawl, server, out, tmp_path, monkeypatch
):
    monkeypatch.setattr("raycrawl.inputs.lists.seed_lists.LONG_LIST", 1)
    for name in ("_BATCH_LINES", "_LINES_AT_ONCE"):
        monkeypatch.setattr(f"raycrawl.inputs.lists.row_batches.{name}", 2)
    finish = SeedList.finish
    monkeypatch.setattr(SeedList, "finish", lambda rows: (until(server.urls), finish(rows)))
    linked, seeds = server.url("b.test", "/linked"), [*(server.url("a.test", p) for p in PATHS), server.url("b.test")]
    server.add("a.test", {path: page(linked) for path in PATHS})
    server.add("b.test", {"/": page(), "/linked": page()})
    (listed := tmp_path / "list").write_text("\n".join(seeds))
    first = crawl(seeds_file=str(listed), limits__max_pages=1, shards=3)
    assert (first.ended, first.waiting) == ("max_pages", 7)
    listed.unlink()
    assert crawl().ended == "finished"
    assert server.urls() == sorted([*seeds, linked])
    assert column(out, "select url from seeds where state = 'fetched'") == seeds


def test_a_query_that_cannot_keep_to_its_memory_gets_more(begun, out):
    journal = SummaryReader(Folder(out))
    journal.limit_memory(2 * 10**6)
    assert (journal.totals().waiting, journal.value("select current_setting('memory_limit') like '%GiB'")) == (6, True)
