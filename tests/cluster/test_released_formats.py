"""Folders that earlier releases wrote still open and resume. They are never regenerated."""

import shutil

import duckdb
import pyarrow.parquet as pq
import pytest

import raycrawl
from raycrawl.store.files.folder import Folder
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, ROOT, column, rows
from tests.support.server import page, response, robots


def test_the_old_default_goal_gives_way_to_the_new_one_until_the_user_chooses_it(out):
    folder = Folder(shutil.copytree(ROOT / "tests/data/format-4", out))
    assert folder.require_crawl()["job"]["recrawl"]["goal"] == "blend"
    folder.write_manifest(job={"recrawl": {"goal": "freshness"}})
    assert folder.require_crawl()["job"]["recrawl"]["goal"] == "freshness"


@pytest.mark.cluster
def test_format_1(crawl, server, out):
    shutil.copytree(ROOT / "tests/data/format-1", out)
    assert rows(out, "select url, state from urls order by url") == [
        ("http://a.test/", "fetched"),
        ("http://a.test/1", "fetched"),
        ("http://a.test/2", "waiting"),
        ("http://a.test/private", "skipped"),
        ("http://blocked.test/", "waiting"),
    ]
    assert rows(out, "select canonical, soft_404 from pages") == [(None, False)] * 2
    assert rows(out, "from sitemaps") == rows(out, "from mirrors") == rows(out, "from sitemap_urls") == []
    server.add("a.test", {"http://a.test/robots.txt": robots(""), "http://a.test/2": page("/", "/private")})
    summary = crawl(fetch__proxy=server.url("127.0.0.1", ""))  # as a proxy, the server can play port 80
    assert [hit.path for hit in server.hits] == [f"http://a.test/{p}" for p in ("robots.txt", "2", "sitemap.xml")]
    assert (summary.ended, summary.skipped) == ("finished", {"robots": 1, "blocked": 1})
    assert column(out, "select title from pages") == ["T"] * 3
    assert rows(out, "select state, reason from sitemaps") == [("failed", "http_error")]
    requests = rows(out, "select count(*) from fetches")[0][0]
    plain = duckdb.connect().sql(f"select * from '{out}/fetches/**/*.parquet'")
    assert len(plain.fetchall()) == pq.read_table(out / "fetches").num_rows == requests


@pytest.mark.cluster
def test_format_2(crawl, server, out):
    shutil.copytree(ROOT / "tests/data/format-2", out)
    assert column(out, "select url from frontier") == ["http://a.test/listed", "http://a.test/private"]
    assert column(out, "select url from sitemap_urls") == ["http://a.test/listed"]
    assert rows(out, "select url, duplicate_of from pages order by 1") == [
        ("http://a.test/", None),
        ("http://a.test/copy", "http://a.test/"),
    ]
    rules = robots("User-agent: *\nDisallow: /private")
    server.add("a.test", {"http://a.test/robots.txt": rules, "http://a.test/listed": page("/", "/private")})
    summary = crawl(fetch__proxy=server.url("127.0.0.1", ""))
    assert [hit.path for hit in server.hits] == ["http://a.test/robots.txt", "http://a.test/listed"]
    assert (summary.ended, summary.pages, summary.skipped) == ("finished", 3, {"robots": 1})
    counts = "select links_found, links_invalid from pages order by run"
    assert rows(out, counts) == [(None, None), (None, None), (2, 0)]
    plain = duckdb.connect().sql(f"select * from '{out}/fetches/**/*.parquet'")
    assert [(len(plain.fetchall()),)] == rows(out, "select count(*) from fetches")


@pytest.mark.cluster
def test_format_3(crawl, server, out):
    shutil.copytree(ROOT / "tests/data/format-3", out)
    assert rows(out, "select url, links_found, links_invalid from pages") == [("http://a.test/", 3, 1)]
    server.add("a.test", {"http://a.test/robots.txt": robots(""), "http://a.test/next": page("/")})
    summary = crawl(fetch__proxy=server.url("127.0.0.1", ""), sitemaps=False)
    assert [hit.path for hit in server.hits] == ["http://a.test/robots.txt", "http://a.test/next"]
    assert (summary.ended, summary.pages) == ("finished", 2)


@pytest.mark.cluster
@pytest.mark.parametrize("name", ["format-5", "format-6", "format-7", "format-8", "format-9"])
def test_formats_5_to_9(name, crawl, server, out):
    shutil.copytree(ROOT / "tests/data" / name, out)
    assert column(out, "select url from frontier") == ["http://a.test/next", "http://a.test/private"]
    rules = robots("User-agent: *\nDisallow: /private")
    server.add("a.test", {"http://a.test/robots.txt": rules, "http://a.test/next": page("/")})
    summary = crawl(fetch__proxy=server.url("127.0.0.1", ""), sitemaps=False, check_links=True)
    assert (summary.ended, summary.pages, summary.skipped) == ("finished", 2, {"out_of_scope": 1, "robots": 1})
    assert rows(out, "select source, target, status from broken_links") == [("http://a.test/", "http://b.test/", 404)]
    assert rows(out, "select rendered, dom, needs_rendering, render_error from pages") == [(False, None) * 2] * 2


@pytest.mark.cluster
@pytest.mark.parametrize("name", ["format-3-recrawled", *(f"format-{number}" for number in range(1, 9))])
def test_a_recrawl(name, shared_ray, server, out):
    shutil.copytree(ROOT / "tests/data" / name, out)
    before = column(out, "select url from pages")
    server.add("a.test", {"http://a.test/robots.txt": robots(""), "http://a.test/": response(200, "<p>Edited")})
    summary = raycrawl.recrawl(out, settings=ON_LOOPBACK | NO_DELAYS | {"fetch.proxy": server.url("127.0.0.1", "")})
    changes = rows(out, f"select url, event from changes where round = {summary.round} order by url")
    assert changes == [(url, "updated" if url == "http://a.test/" else "deleted") for url in before]


def test_format_3_recrawled():
    folder = ROOT / "tests/data/format-3-recrawled"
    assert rows(folder, "select url[15:], event, size, round from changes order by 1") == [
        ("edited", "updated", "minor", 1),
        ("gone", "deleted", None, 1),
    ]
    assert rows(folder, "select url[15:], text, checked_at > fetched_at from pages order by 1") == [
        ("", "wordskk", True),
        ("edited", "after", False),
    ]
    assert column(folder, "select text from versions") == ["after", "before", "brief", "wordskk"]


def test_format_4(crawl, server, out):
    shutil.copytree(ROOT / "tests/data/format-4", out)
    assert rows(out, "select language, description, heading, items, words from pages") == [("en", "D", "Tea", ["a"], 3)]
    server.add("a.test", {"http://a.test/robots.txt": robots(""), "http://a.test/next": page("<h1>Pot</h1>")})
    summary = crawl(fetch__proxy=server.url("127.0.0.1", ""), sitemaps=False, extract={"heading": "h1"})
    assert (summary.ended, column(out, "select heading from pages")) == ("finished", ["Pot", "Tea"])


def test_format_8():
    folder = ROOT / "tests/data/format-8"
    assert rows(folder, "select markdown, detected_language from pages") == [("T", None)]  # `markdown` is a field.
    assert column(folder, "select target[8:] from items.anchors") == ["a.test/next", "a.test/private", "b.test/"]


@pytest.mark.cluster
@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3", "format-3-recrawled", "format-8"])
def test_extracting_again(name, shared_ray, out):
    shutil.copytree(ROOT / "tests/data" / name, out)
    before = rows(out, "from urls order by url")
    raycrawl.extract(out, settings={"extract.name": "title"})
    assert rows(out, "select bool_and(name is not distinct from title) from pages") == [(True,)]
    assert rows(out, "from urls order by url") == before
    plain = duckdb.connect().sql(f"select * from '{out}/fetches/**/*.parquet'")
    assert [(len(plain.fetchall()),)] == rows(out, "select count(*) from fetches")
