"""Work that is done in pieces gives what it gives in one."""

import shutil
from functools import reduce

import numpy as np
import pytest

from raycrawl.records.decisions import Skipped
from raycrawl.records.outcomes import Skip
from raycrawl.schedule.recrawl.planner import Planner, PlanTerms
from raycrawl.store.files.folder import Folder
from raycrawl.store.query.history import History
from raycrawl.store.query.link_graph import GraphReader, best_ranks, earlier_ranks
from raycrawl.store.query.pieces import WHOLE, Piece
from raycrawl.store.runs.duplicates import record_near_duplicates
from raycrawl.web.pagerank import pagerank
from tests.support.jobs import begin, column, job, rows
from tests.support.paper_crawl import prose
from tests.support.stored_rows import answer, rendered, write

PIECES = [Piece(0, 2), Piece(1, 2)]
URLS = [f"http://site{n % 8}.test/{n}" for n in range(24)]


def page(url, text, title="App", **request):
    return rendered(url, text, **request)._replace(title=title)


@pytest.fixture(scope="module")
def recrawled(tmp_path_factory):
    """The run of a recrawl that has found six edits, and eight new pages through pages of other hosts."""
    out = tmp_path_factory.mktemp("recrawled")
    refusals = [Skipped(f"http://closed{n}.test/", Skip.ROBOTS, depth=1) for n in range(6)]
    refusals += [Skipped(f"{url}/deep", Skip.MAX_DEPTH, depth=9) for url in URLS[:5]]
    links = answer(URLS[0], links=URLS[:4]).links
    pages = [page(url, prose(url), at=1.0 + n)._replace(links=links) for n, url in enumerate(URLS)]
    write(begin(out, URLS[:1]).folder, pages, refusals)
    edits = [page(url, prose(url + "new"), at=100.0 + n) for n, url in enumerate(URLS[:6])]
    new = [page(f"http://new{n}.test/", prose(n), at=200.0 + n, via=URLS[n % 6]) for n in range(8)]
    run = begin(out, URLS[:1])._replace(round=1)
    write(run.folder, edits + new, run=2, round=1)
    return run


def test_near_duplicates_cross_hosts_and_an_old_version_is_no_twin(out, tmp_path, monkeypatch):
    monkeypatch.setattr("raycrawl.store.runs.duplicates._SKETCHES_AT_ONCE", 3)
    run = begin(out, URLS[:1])
    pages = [page(url, prose(n // 2), f"Title {n // 4}", at=1.0 + n) for n, url in enumerate(URLS)]
    pages = [each._replace(dom=each.dom + b"<!-- %d -->" % n) for n, each in enumerate(pages)]
    renamed = [page(url, prose(url), f"New {url}", at=99.0) for url in URLS[::4]]
    write(run.folder, pages + renamed)
    whole = run._replace(folder=Folder(shutil.copytree(out, tmp_path / "whole")))
    record_near_duplicates(whole, lambda: False)
    for piece in [*PIECES, PIECES[0]]:
        record_near_duplicates(run, lambda: False, piece)
    keys = "select digest, key from _content_key order by all"
    assert len(found := rows(whole.folder.name, keys)) == 12
    assert rows(out, keys) == found
    assert column(out, "select url from pages where duplicate_of is not null") == sorted(URLS[3::4])


def test_each_edit_is_judged_and_each_url_counted_once(recrawled, out):
    run, counts, left_out = recrawled._replace(folder=Folder(shutil.copytree(recrawled.folder.name, out))), [], []
    histories = [History(run.folder) for _ in PIECES]
    for history, piece in zip(histories, PIECES, strict=True):
        history.narrow_to_urls(piece)
        history.record_edits(run)
        counts.append(history.count_known_pages())
        left_out.append(history.urls_left_out())
    assert rows(out, "select url, size from _edit_judged order by url") == [(url, "major") for url in sorted(URLS[:6])]
    urls, first_at = zip(*counts, strict=True)
    assert all(urls)
    assert (sum(urls), min(first_at)) == History(run.folder).gather(2) == (32, 1.0)
    assert sum(left_out) == 5


def test_a_sweep_is_the_latest_requests_that_are_as_many_as_the_pages(recrawled, out):
    assert History(recrawled.folder).sweep_began() == 7  # There are 32 pages, and 38 requests from time 1 on.
    assert History(begin(out, URLS[:1]).folder).sweep_began() is None


def test_the_pieces_of_a_plan_have_the_same_history_and_choose_the_same_pages(recrawled):
    ranks = best_ranks(recrawled.folder)

    def read(piece):
        history = History(recrawled.folder)
        history.narrow_to_hosts(piece)
        history.gather(2, ranks=ranks)
        [(pages, visits)] = history.parts()
        # A host has room for two visits. The policy `optimal` would fit a prior to each piece.
        planner = Planner(job(recrawl__policy="uniform"), 1000.0, 999.0, 32, PlanTerms(most=12, within=2.0))
        planner.add_batch(pages, visits)
        known = {row["url"]: row for row in pages.drop_columns(["page", "host_number"]).to_pylist()}
        return known, [row for batch in history.forbidden(2) for row in batch], planner

    (known, forbidden, planner), (knowns, forbiddens, planners) = read(WHOLE), zip(*map(read, PIECES), strict=True)
    assert sum(map(len, knowns)) == 32
    assert knowns[0] | knowns[1] == known
    assert sum(row["births"] for row in known.values()) == 8
    assert known[URLS[0]]["importance"] > 1 > known[URLS[9]]["importance"] == known["http://new0.test/"]["importance"]
    assert len(forbidden) == 6
    assert sorted(forbiddens[0] + forbiddens[1]) == sorted(forbidden)
    merged = reduce(Planner.merge, planners)
    assert len(planner.revisits()) == 12
    assert sorted(merged.revisits()) == sorted(planner.revisits())
    # Each piece fits its own prior to the births.
    assert merged.freshness(0.5).coverage == pytest.approx(planner.freshness(0.5).coverage, rel=0.1)


def test_pagerank_is_that_of_the_stored_links_and_only_waiting_urls_get_cash(out):
    links = {0: [1, 2, 3], 1: [0, 3], 2: [3, 4]}
    write(folder := begin(out, URLS[:1]).folder, [answer(URLS[n], links=[URLS[m] for m in links[n]]) for n in links])
    edges = np.array([(source, target) for source in links for target in links[source]], np.int32)
    ranks = dict(zip(URLS, pagerank(*edges.T, 5).tolist(), strict=False))
    assert earlier_ranks(folder) == pytest.approx(ranks)
    [cash] = GraphReader(folder).waiting_cash()
    assert dict(cash) == pytest.approx({url: ranks[url] - 0.15 for url in URLS[3:5]})


def test_a_crawl_with_no_link_has_no_ranks(out):
    folder = begin(out, URLS[:1]).folder
    assert (earlier_ranks(folder), len(best_ranks(folder))) == ({}, 0)
