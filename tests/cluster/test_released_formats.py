"""Folders that earlier releases wrote still open and resume. They are never regenerated."""

import shutil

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
    server.add("a.test", {"http://a.test/robots.txt": robots(""), "http://a.test/2": page("/", "/private")})
    summary = crawl(fetch__proxy=server.url("127.0.0.1", ""))  # as a proxy, the server can play port 80
    assert [hit.path for hit in server.hits] == ["http://a.test/robots.txt", "http://a.test/2"]
    assert (summary.ended, summary.skipped) == ("finished", {"robots": 1, "blocked": 1})
    assert column(out, "select title from pages") == ["T"] * 3
