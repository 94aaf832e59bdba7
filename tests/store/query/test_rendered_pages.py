"""What the views and their readers make of rendered pages, and of pages that still need rendering."""

import shutil
import time

import pytest
from xxhash import xxh3_128_hexdigest

from raycrawl.records.decisions import RENDER, Requeued, Skipped
from raycrawl.records.fetches import Extracted, Result
from raycrawl.records.kinds import Kind
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import StoredVersion
from raycrawl.schedule.recrawl.planner import every_revisit
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import History
from raycrawl.store.query.summary import SummaryReader
from raycrawl.store.runs.duplicates import record_near_duplicates
from raycrawl.store.runs.reextraction import RowGroup
from raycrawl.store.runs.unrendered_pages import queue_for_rendering
from raycrawl.store.tables.columns import ColumnRegistry
from raycrawl.store.tables.merge import merge_small_files
from raycrawl.web.http.validators import version_hash_of
from tests.support.jobs import ROOT, begin, column, job, rows
from tests.support.paper_crawl import prose
from tests.support.stored_rows import SHELL, answer, rendered, resume_reader, shell, write

HOME = "http://a.test/"
PAGE = HOME + "#/guide"


def plain(url, **request):
    return shell(url, None, **request)._replace(needs_rendering=False)


def later():
    """Return a time after that of every decision so far."""
    return time.time() + 60


def test_the_body_is_the_servers_and_the_digest_is_the_doms(out):
    folder = begin(out, [HOME]).folder
    broken = rendered(HOME + "broken", "")._replace(dom=b"<p>\xed\xa0\x80", render_error="\ud800")
    write(folder, [page := rendered(PAGE, "чай"), shell(HOME), broken])
    write(folder, [rendered(HOME + "unkept", "чай")], keep_body=False)
    digest = xxh3_128_hexdigest(page.dom)
    for view in ("fetches", "pages", "versions"):
        query = f"select body, bytes, digest, rendered, dom, needs_rendering, render_error from {view} order by url"
        assert rows(out, query) == [
            (SHELL, len(SHELL), xxh3_128_hexdigest(SHELL), False, None, True, "render.mode is never"),
            (SHELL, len(SHELL), digest, True, page.dom.decode(), False, None),
            (SHELL, len(SHELL), xxh3_128_hexdigest(broken.dom), True, "<p>\ufffd\ufffd\ufffd", False, "?"),
            (None, len(SHELL), digest, True, None, False, None),
        ]
    stored = [RowGroup(folder, name, 0).pages for name in folder.files("fetches") if "schema" not in name]
    doms = {each.request.url: each.dom for pages in stored for each in pages.values()}
    assert (doms[PAGE], doms[HOME]) == (page.dom, None)


def test_rows_of_format_6_were_not_rendered_even_after_a_merge(out, monkeypatch):
    monkeypatch.setattr("raycrawl.store.tables.merge._FEWEST_SOURCES", 2)
    shutil.copytree(ROOT / "tests/data/format-6", out)
    query = "select rendered, dom is null, needs_rendering, render_error from pages order by url"
    assert rows(out, query) == [(False, True, False, None)]
    write(folder := begin(out, []).folder, [rendered(PAGE, "Tea")], run=2)
    merge_small_files(folder, lambda: False)
    assert rows(out, query) == [(False, True, False, None), (True, False, False, None)]


def test_a_field_hides_the_later_column_of_its_name(out):
    shutil.copytree(ROOT / "tests/data/format-6", out)
    folder = begin(out, [], extract={"DOM": "h1"}).folder
    ColumnRegistry(folder).announce([("needs_rendering", "text")])
    fields = Extracted(fields='{"DOM": "mine", "needs_rendering": "yes"}')
    write(Folder(out), [rendered(PAGE, "Tea")._replace(extracted=fields)], run=2)
    for view in ("pages", "versions"):
        assert rows(out, f"select dom, needs_rendering, rendered from {view} where run = 2") == [("mine", "yes", True)]
    assert rows(out, "select needs_rendering, dom like '%Tea%' from fetches where run = 2") == [(False, True)]
    assert rows(out, "from mirrors") == []


def test_shells_are_compared_with_nothing_and_rendered_pages_by_their_doms(out):
    run = begin(out, [HOME])
    filler = plain(HOME + "sitemap.xml", kind=Kind.SITEMAP, via=HOME[:-1])
    filler = filler._replace(result=Result(Outcome.BAD_SITEMAP, 200))
    shells = [
        shell(f"http://{host}.test/{n}")._replace(body=SHELL + b" " * n, soft_404=n == 2)
        for host in "ab"
        for n in range(4)
    ]
    texts = {"one": prose("one"), "two": prose("two"), "copy": prose("one")}
    pages = [rendered(HOME + name, text, at=2.0 + at) for at, (name, text) in enumerate(texts.items())]
    near = rendered(HOME + "near", prose("two"), at=9.0)
    near = near._replace(dom=near.dom + b"<!-- 1 -->", headers={"content-type": "text/html; charset=utf-16"})
    write(run.folder, [filler, *shells, *pages, near, plain(HOME + "missing", at=9.0)])
    record_near_duplicates(run, lambda: False)
    assert rows(out, "select url, duplicate_of from pages where duplicate_of is not null order by url") == [
        (HOME + "copy", HOME + "one"),
        (HOME + "near", HOME + "two"),
    ]
    assert column(out, "select url from pages where soft_404") == [HOME + "missing"]
    assert rows(out, "from mirrors") == []


def test_a_copy_that_was_not_read_as_a_page_does_not_hide_a_near_duplicate(out):
    run, page = begin(out, [HOME]), rendered(HOME + "page", prose("one"), at=2.0)
    unread = rendered(HOME + "unread", prose("one"), at=1.0)._replace(text=None)
    near = rendered(HOME + "near", prose("one"), at=3.0)._replace(dom=page.dom + b"<!-- 1 -->")
    write(run.folder, [unread, page, near])
    record_near_duplicates(run, lambda: False)
    assert column(out, "select duplicate_of is not null from pages where url like '%/near'") == [True]


@pytest.mark.parametrize(
    ("result", "state", "pages", "left_out"),
    [
        (rendered(PAGE, "Tea"), ("fetched", "ok"), [(True, False)], {}),
        (shell(PAGE), ("fetched", "ok"), [(False, True)], {"needs_rendering": 1}),
        (answer(PAGE, 500), ("fetched", "ok"), [(False, True)], {"needs_rendering": 1}),
        (answer(PAGE, 404), ("fetched", "ok"), [(False, True)], {"needs_rendering": 1}),
        (Skipped(PAGE, "robots"), ("fetched", "ok"), [(False, True)], {"needs_rendering": 1}),
        (answer(PAGE, links=[HOME])._replace(result=Result(Outcome.REDIRECT, 200)), ("fetched", "redirect"), [], {}),
    ],
    ids=["rendered", "shell", "failed", "gone", "refused", "navigated"],
)
def test_a_page_that_is_queued_for_rendering_waits_and_is_never_lost(out, result, state, pages, left_out):
    folder = begin(out, [HOME]).folder
    # No stored row links to the page, as after a crash.
    write(folder, [answer(HOME, depth=0), plain(PAGE, via=HOME)], [Requeued(PAGE, RENDER, 1, HOME)])
    if not pages:  # What comes before the result is the same in every case, so it is checked in one.
        journal, totals = resume_reader(folder), SummaryReader(folder).totals()
        assert (totals.pages, totals.fetched, totals.waiting) == (2, 1, 1)
        assert [request.url for batch, _ in journal.backlog(job()) for request in batch] == [HOME, PAGE]
        assert [host.pages for hosts in journal.hosts() for host in hosts] == [1]
    if isinstance(result, Skipped):
        write(folder, decisions=[result])
    else:
        write(folder, [result._replace(started=later())])
    assert rows(out, f"select state, reason from urls where url = '{PAGE}'") == [state]
    assert rows(out, "select rendered, needs_rendering from pages where depth = 1") == pages
    assert SummaryReader(folder).totals().left_out == left_out


def test_only_a_run_that_queues_a_page_waits_for_it(out):
    folder = begin(out, [HOME]).folder
    write(folder, [answer(HOME, depth=0, links=[PAGE]), plain(PAGE)], [Requeued(PAGE, RENDER, 1, HOME)])
    second = begin(out, [HOME])
    totals = SummaryReader(folder).totals()
    assert (totals.is_all_done, totals.left_out) == (True, {"needs_rendering": 1})
    assert [host.pages for hosts in resume_reader(folder).hosts() for host in hosts] == [2]
    assert queue_for_rendering(second) is None
    assert column(out, "select url from frontier") == [PAGE]
    short_run = queue_for_rendering(begin(out, [HOME], limits__max_pages_per_host=1))
    assert short_run.job.limits.max_pages_per_host is None
    assert [[request.url for request in batch] for batch in resume_reader(folder).awaiting_render()] == [[PAGE]]


def test_a_rendered_page_is_no_witness(out):
    write(folder := begin(out, [HOME]).folder, [rendered(HOME, "Tea", depth=0), answer(HOME + "static")])
    [[history]] = resume_reader(folder).hosts()
    assert history.witness.url == HOME + "static"


def test_a_recrawl_goes_by_the_dom_and_not_by_the_shells_headers(out):
    headers = {"etag": '"1"', "last-modified": "Thu, 01 Jan 1970 00:00:00 GMT", "cache-control": "max-age=999999"}
    headers |= {"x-robots-tag": "noarchive"}
    folder, edited = begin(out, [HOME]).folder, rendered(PAGE, prose("new"), at=9.0)
    first = [rendered(PAGE, prose("old")), shell(HOME + "shell"), plain(HOME + "static"), plain(HOME + "tried")]
    write(folder, [page._replace(headers=headers) for page in first], [Requeued(HOME + "tried", RENDER, 1, HOME)])
    begin(out, [HOME])
    write(folder, [edited._replace(headers=headers)], run=2, round=1)
    failed = answer(PAGE, at=20.0, stored_version=StoredVersion("id"))
    write(folder, [failed._replace(result=Result(Outcome.NOT_RENDERED, 200))], run=2, round=2, final=False)
    assert rows(out, "select url, event, size from changes") == [(PAGE, "updated", "major")]
    assert rows(out, "select text from pages where rendered") == [(prose("new"),)]

    history = History(folder)
    history.gather(3)
    [(pages, visits)] = history.parts()
    assert pages.select(["is_rendered", "needs_rendering", "promised"]).to_pydict() == {
        "is_rendered": [True, False, False, False],
        "needs_rendering": [False, True, False, True],
        "promised": [None, None, 999999, None],
    }
    assert [visit["page"] for visit in visits.to_pylist() if visit["age"] is not None] == [2]
    stored = [request.stored_version for request in every_revisit(job(), pages, 30.0)]
    assert [bool(version.conditions) for version in stored] == [False, False, True, False]
    assert stored[0].mark == version_hash_of(xxh3_128_hexdigest(edited.dom), headers)
    assert [version.is_rendered for version in stored] == [True, False, False, False]
    assert [version.needs_rendering for version in stored] == [False, True, False, True]
