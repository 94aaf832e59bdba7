"""A later run takes up the stored pages that need rendering. The site has dropped its scripts, so no browser starts."""

import sys

import pytest

from tests.support.jobs import ON_LOOPBACK, begin, column, rows
from tests.support.server import page, response
from tests.support.stored_rows import shell, write

WITH_A_BROWSER = {"render__browser": sys.executable, "sitemaps": False, "fetch__retries": 0}


@pytest.fixture
def home(server, out):
    """A crawl that holds three shells. One of their URLs now fails, and the others link to new pages."""
    home = server.url("a.test")
    shells = [shell(home, depth=0, links=[home + "1", home + "fails"]), shell(home + "1"), shell(home + "fails")]
    write(begin(out, [home], **ON_LOOPBACK).folder, shells)
    server.add("a.test", {"/": page("/1", "/fails", "/new"), "/1": page("/newer"), "/fails": response(403)})
    server.add("a.test", {"/new": page(), "/newer": page()})
    return home


def left_out(summary):
    return {each["reason"]: each["urls"] for each in summary.left_out}


@pytest.mark.cluster
def test_each_is_fetched_once_and_only_by_a_run_that_can_render(crawl, server, out, home):
    for settings in ({"render__mode": "never"}, {"render__browser": "no-such-browser"}):
        summary = crawl(**WITH_A_BROWSER | settings)
        assert (summary.ended, left_out(summary), server.hits) == ("finished", {"needs_rendering": 3}, [])
    summary = crawl(**WITH_A_BROWSER)
    assert sorted(server.paths("a.test")) == ["/", "/1", "/fails", "/new", "/newer", "/robots.txt"]
    assert (summary.ended, summary.pages, summary.new_pages, summary.failed) == ("finished", 5, 2, {})
    assert column(out, "select url from pages where needs_rendering") == [home + "fails"]


@pytest.mark.parametrize(
    ("limit", "most", "pages"),
    [("max_pages", 4, 4), pytest.param("max_pages_per_host", 2, 3, marks=pytest.mark.cluster)],
)
def test_a_limit_on_pages_stays_exact_and_keeps_none_from_being_fetched(crawl, server, out, home, limit, most, pages):
    summary = crawl(**WITH_A_BROWSER | {f"limits__{limit}": most})
    fetched = [path for path in server.paths("a.test") if path != "/robots.txt"]
    assert (sorted(fetched[:3]), len(fetched)) == (["/", "/1", "/fails"], pages)
    assert (summary.pages, rows(out, "select count(*) from pages")) == (pages, [(pages,)])
    assert left_out(summary)["needs_rendering"] == 1
