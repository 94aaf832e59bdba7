"""Folders that earlier releases wrote still open and resume. They are never regenerated."""

import shutil

import duckdb
import pyarrow.parquet as pq

from tests.support.jobs import ROOT, column, rows
from tests.support.server import page, robots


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
