"""What a crawl's output says of the pages that were born and have died, and of when they changed."""

from email.utils import formatdate

import pytest

from raycrawl.records.kinds import Kind
from raycrawl.records.links import SitemapEntry
from raycrawl.schedule.recrawl.planner import Planner, PlanTerms
from raycrawl.store.query.history import History
from tests.support.jobs import begin, job
from tests.support.stored_rows import answer, rendered, write

HOME = "http://a.test/"


def page(name, links=(), *, at, via=""):
    found = answer(HOME, links=[HOME + link for link in links]).links
    return rendered(HOME + name, f"{name} {at}", at=at, via=HOME + via)._replace(links=found)


def sitemap(names, at):
    entries = [SitemapEntry(HOME + name) for name in names]
    return answer(f"{HOME}sitemap.xml", kind=Kind.SITEMAP, via=HOME[:-1], at=at)._replace(entries=entries)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The crawl left `waiting` and `listed` unfetched. The recrawl fetches them, and also finds pages that are new."""
    folder = begin(tmp_path_factory.mktemp("turnover"), [HOME]).folder
    write(folder, [page("", ["dying", "waiting"], at=100.0), page("dying", at=100.0), sitemap(["listed"], 100.0)])
    recrawl = [
        page("", ["waiting", "new", "moved", "broken"], at=200.0),
        answer(f"{HOME}dying", 404, at=200.0),
        page("waiting", ["behind"], at=201.0),
        page("behind", via="waiting", at=202.0),
        page("new", ["deeper"], at=201.0),
        page("deeper", via="new", at=202.0),
        answer(f"{HOME}moved", 301, links=[f"{HOME}target"], via=HOME, at=201.0),
        page("target", via="moved", at=202.0),
        answer(f"{HOME}broken", 404, via=HOME, at=201.0),
        sitemap(["listed", "announced"], 150.0),
        page("listed", via="sitemap.xml", at=201.0),
        page("announced", via="sitemap.xml", at=201.0),
    ]
    write(folder, recrawl, run=2, round=1)
    return folder


def column(pages, name):
    """The values that are not null, zero or false, by the page's path."""
    return {row["url"].removeprefix(HOME): row[name] for row in pages.to_pylist() if row[name]}


def test_only_pages_that_are_new_to_the_site_count_as_births(folder):
    (history := History(folder)).gather(2)
    [(pages, visits)] = history.parts()
    assert column(pages, "births") == {"": 3}
    assert column(pages, "sitemap_watched") == {"announced": 50}
    assert column(pages, "is_deleted") == {"dying": True}
    assert column(pages, "watched") == {"": 100, "dying": 50}
    planner = Planner(job(), 200.0, 100.0, len(pages), PlanTerms())
    planner.add_batch(pages, visits)
    # The eight live pages have just been seen. The sitemap gained a page in 50 s, and was read 50 s ago.
    assert planner.freshness(0).coverage == pytest.approx(8 / 9, abs=0.001)


def test_a_sample_holds_the_page_that_leads_to_the_new_ones_with_its_share_of_them(folder):
    (history := History(folder)).gather(2, most=5)  # One URL in three is taken.
    [(pages, _)] = history.parts()
    assert len(pages) < 11
    assert column(pages, "births") == {"": 1}


def freshness_after_15_minutes(out, ages):
    """Each page was this many seconds old when it was crawled."""
    folder, now = begin(out, [HOME]).folder, 1e9
    dates = [{"last-modified": formatdate(now - age, usegmt=True)} for age in ages]
    write(folder, [answer(f"{HOME}{n}", at=now)._replace(headers=date) for n, date in enumerate(dates)])
    (history := History(folder)).gather(0)
    planner = Planner(job(), now + 900, 900.0, len(ages), PlanTerms())
    planner.add_batch(*next(history.parts()))
    return planner.freshness(0).freshness


def test_a_site_that_was_just_deployed_is_not_taken_to_change_every_minute(tmp_path):
    deployed = freshness_after_15_minutes(tmp_path / "deployed", [60, 60, 61, 63, 66, 70])
    busy = freshness_after_15_minutes(tmp_path / "busy", [10, 30, 60, 90, 140, 200])
    assert busy < 0.3 < 0.8 < deployed
