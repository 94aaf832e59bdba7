"""The work over a whole crawl, done by tasks as it is for a large crawl on two nodes."""

import pytest

import raycrawl
from raycrawl.cluster.batch.batch_tasks import BatchTasks
from tests.support.jobs import column, dotted, rows
from tests.support.living_site import LivingSite
from tests.support.paper_crawl import html, prose
from tests.support.server import response

pytestmark = pytest.mark.cluster


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr("raycrawl.cluster.batch.batch_tasks._BYTES_FOR_A_PIECE", 1)
    monkeypatch.setattr("raycrawl.cluster.batch.revisit_tasks.PAGES_AT_ONCE", 1)
    monkeypatch.setattr(BatchTasks, "_most_pieces", lambda self: 2)


def test_near_duplicates_edits_and_plans(server, crawl, out, monkeypatch):
    sites = [LivingSite(server, 3, f"{name}.test") for name in "abcd"]
    for n, site in enumerate(sites):
        site.replies["p0"] = response(200, html(f"{prose('same')} Viewed {n} times"))
    crawl(*(site.home for site in sites))
    assert rows(out, "select count(duplicate_of) from pages where url like '%p0'") == [(3,)]

    for site in sites:
        site.write("p1", "All of this has been written anew, from its first word to its last.")
    assert raycrawl.recrawl(out, settings={"shards": 2}).requests == 16
    assert column(out, "select url from _edit_judged") == [site.home + "p1" for site in sites]

    # The first plan returns to the driver, and the second is too large for it.
    monkeypatch.setattr("raycrawl.cluster.batch.revisit_tasks.LARGEST_PLAN", 6)
    settings = dotted({"recrawl__importance": "pagerank", "recrawl__discovery": 0})
    for budget in (6, 7):
        summary = raycrawl.recrawl(out, budget=budget, settings=settings)
        assert (summary.ended, summary.requests) == ("budget", budget)
