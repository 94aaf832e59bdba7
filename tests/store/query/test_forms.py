"""The view `forms`, and searches that go on from the output."""

from collections import Counter

import pytest

from raycrawl.cluster.workers.shard_loader import ShardLoader
from raycrawl.engine.shard import Shard
from raycrawl.records.decisions import SeedAdded
from raycrawl.schedule.partition import PARTITIONS
from raycrawl.sim import virtual_driver
from raycrawl.store.checkpoints.manifest import Sources
from raycrawl.store.files.folder import Folder, Run
from tests.support.jobs import begin, rows
from tests.support.paper_crawl import ROOT, PaperCrawl
from tests.support.search_site import SearchSite, made_up_texts
from tests.support.stored_rows import journal_files, write

TEXTS = made_up_texts(200)


class Killed(Exception):
    pass


class StoredCrawl(PaperCrawl):
    """It writes its rows to a folder. It is killed after `most` requests, and the last `lost` rows are not written."""

    def __init__(self, out, site, most=10_000, lost=0, **settings):
        run, self._decided, self._limit = begin(out, [ROOT + "/"], **settings), [], most
        try:
            super().__init__(site, **settings)
        except Killed:
            del self.fetches[len(self.fetches) - lost :]
        write(
            run.folder,
            self.fetches,
            [each for each in self._decided if not isinstance(each, SeedAdded)],
            run=run.number,
        )

    def fetched(self, fetch, *, final):
        if len(self.fetches) == self._limit:
            raise Killed
        self.fetches.append(fetch)

    def decided(self, decisions, now):
        self._decided += decisions


def resumed(out, site, monkeypatch, **settings):
    class LoadedShard(Shard):
        def open(self, now):
            def apply(method, *arguments):
                method(self, *arguments, now)

            run = Run(self.scheduler.host_table.job, Folder(out), number=2, token="")
            ShardLoader(run, range(PARTITIONS), apply).load(Sources([], journal_files(run.folder)))

    monkeypatch.setattr(virtual_driver, "Shard", LoadedShard)
    return StoredCrawl(out, site, **settings)


def test_each_distinct_form_has_one_row(tmp_path):
    def site(path):
        links = "".join(f"<a href=/{name}>{name}</a>" for name in ("one", "two"))
        return f"""{links}<form action=/find><input name=q value={path}><input type=hidden name=t value=x9{path}></form>
            <form method=post><textarea name=comment></textarea></form>
            <form action=/in method=post><input name=user><input type=password name=word></form>"""

    StoredCrawl(tmp_path, site, sitemaps=False)
    assert rows(tmp_path, "from forms order by action") == [
        (f"{ROOT}/", f"{ROOT}/", "POST", ["comment"], False, "post", 0),
        (f"{ROOT}/", f"{ROOT}/find", "GET", ["q", "t"], False, "not_enabled", 0),
        (f"{ROOT}/", f"{ROOT}/in", "POST", ["user", "word"], False, "password", 0),
    ]


@pytest.mark.parametrize(("lost", "limit"), [(0, 5000), (7, 5000), (0, 30)])
def test_a_search_goes_on_from_the_output(tmp_path, monkeypatch, lost, limit):
    site, settings = SearchSite(TEXTS, cap=30, allows_empty=False), {"forms.submit": True, "forms.max_requests": limit}
    first = StoredCrawl(tmp_path, site, most=20, lost=lost, **settings)
    assert rows(tmp_path, "select used, reason from forms") == [(True, "unfinished")]
    second = resumed(tmp_path, site, monkeypatch, **settings)
    requested = Counter(path for path in first.paths + second.paths if path.startswith("/search"))
    assert set(requested.values()) == {1}
    reason = "max_requests" if limit == 30 else "no_yield"
    assert rows(tmp_path, "select reason, requests from forms") == [(reason, len(requested))]
    assert len(requested) == 30 if limit == 30 else len(site.shown) >= 180
    assert sum("view=id" not in path for path in requested) == 2
    assert rows(tmp_path, "select url from urls where state = 'waiting'") == []


def test_a_resumed_search_sends_the_forms_hidden_values(tmp_path, monkeypatch):
    site = SearchSite(TEXTS[:60], cap=10, pager=None)

    def with_engine(path):
        return (page := site(path)) and page.replace("<button>", "<input type=hidden name=cx value=0a7f3c9e21><button>")

    StoredCrawl(tmp_path, with_engine, most=12, forms__submit=True)
    before = len(site.queries)
    resumed(tmp_path, with_engine, monkeypatch, forms__submit=True)
    assert {query.get("cx") for query in site.queries[before:]} == {"0a7f3c9e21"}


def test_forms_that_an_earlier_run_only_listed_are_filled_in(tmp_path, monkeypatch):
    site = SearchSite(TEXTS[:30])
    StoredCrawl(tmp_path, site)
    resumed(tmp_path, site, monkeypatch, forms__submit=True)
    assert len(site.shown) == 30
