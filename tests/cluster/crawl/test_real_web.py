"""Whole crawls on real Ray of sites with sitemaps, duplicates, traps and sloppy servers."""

import gzip
from datetime import UTC, datetime
from functools import partial

import pytest

import raycrawl
from raycrawl.analysis.why import explain
from tests.support import endless_sites as sites
from tests.support.jobs import column, rows
from tests.support.paper_crawl import html, prose
from tests.support.server import page, redirect, response, robots


def serve(server, by_host):
    def reply(hit, _connection):
        body = by_host[hit.host](hit.path)
        return response(200, body) if body else response(404)

    server.fallback = reply


def xml(body):
    return response(200, body, content_type="application/xml")


def urlset(*urls, hints=""):
    return "<urlset>" + "".join(f"<url><loc>{url}</loc>{hints}</url>" for url in urls) + "</urlset>"


@pytest.mark.cluster
def test_sitemaps_are_followed_over_a_resume_and_their_urls_accounted_for(crawl, server, out):
    url = server.url
    index = "".join(f"<sitemap><loc>{url('a.test', path)}</loc></sitemap>" for path in ("/1.xml.gz", "/2", "/gone"))
    hints = "<lastmod>2026-01-02</lastmod><changefreq>daily</changefreq><priority>0.9</priority>"
    server.add(
        "a.test",
        {
            "/robots.txt": robots(f"Sitemap: {url('cdn.test', '/map')}\nSitemap: /index.xml"),
            "/index.xml": xml(f"<sitemapindex>{index}</sitemapindex>"),
            "/1.xml.gz": xml(gzip.compress(urlset(url("a.test", "/p1"), hints=hints).encode())),
            "/2": redirect("/2.txt"),
            "/2.txt": robots(f"{url('a.test', '/p2')}\n{url('other.test')}"),
            **{path: page() for path in ("/", "/p1", "/p2", "/p3")},
        },
    )
    server.add("cdn.test", {"/map": xml(urlset(url("a.test", "/p3")))})
    server.add("b.test", {"/feed": xml(f"<rss><item><link>{url('b.test', '/p')}</link></item></rss>"), "/p": page()})
    assert crawl(url("a.test"), scope__mode="any", limits__max_pages=1).ended == "max_pages"
    assert rows(out, "select count(*) > 0 from sitemaps where state = 'waiting'") == [(True,)]
    summary = crawl(url("b.test", "/feed"), scope__mode="any", shards=2)

    assert (summary.ended, summary.pages, summary.failed, summary.skipped) == ("finished", 5, {}, {"cross_host": 1})
    assert len(server.urls()) == len(set(server.urls()))
    assert rows(out, "select sum(pages) from hosts") == rows(out, "select count(*) from pages") == [(5,)]
    assert column(out, "select url from sitemaps where state <> 'fetched'") == [
        url("a.test", "/gone"),
        url("a.test", "/sitemap.xml"),
        url("b.test", "/sitemap.xml"),
    ]
    assert rows(out, "select url, lastmod, changefreq, priority from sitemap_urls where priority > 0") == [
        (url("a.test", "/p1"), datetime(2026, 1, 2, tzinfo=UTC), "daily", 0.9)
    ]
    sql = raycrawl.open(out)
    assert explain(sql, url("a.test", "/p1")).chain == [url("a.test", path) for path in ("/", "/1.xml.gz", "/p1")]
    assert explain(sql, url("a.test", "/gone")).reason == "http_error"
    assert explain(sql, url("b.test", "/feed")).reason == "sitemap"

    requests = len(server.hits)
    assert crawl(scope__mode="any").ended == "finished"
    assert len(server.hits) == requests
    server.add("a.test", {"/gone": xml(urlset(url("a.test", "/p4"))), "/p4": page()})
    assert crawl(scope__mode="any", retry_failed=True).new_pages == 1


@pytest.mark.cluster
def test_duplicates_mirrors_and_soft_404s_across_shards(crawl, server, out):
    def manual(stamp):
        def site(path):
            if path == "/":
                return html(prose("home"), *(f"/{n}" for n in range(8)), title="Home")
            return html(f"{prose(path, 200)} {stamp}", title=f"On {prose(path, 2)}") if path[1:].isdigit() else None

        return site

    def shop(path):
        if path == "/":
            return html(prose("shop"), "/real", "/copy", "/says-so", "/withdrawn")
        if path in ("/real", "/copy"):
            return "<link rel=canonical href=/real>" + html(prose("real"), "/under-copy" if path == "/copy" else "/")
        if path in ("/says-so", "/under-copy"):
            return html(prose(path), title="Page not found" if path == "/says-so" else "More")
        return html(f"{prose('filler', 100)} Nothing at {path}")

    url = server.url
    serve(server, {"a.test": manual(""), "b.test": manual(""), "c.test": manual("Built 2026-12-25"), "d.test": shop})
    crawl(url("a.test"))
    crawl(*map(url, ("b.test", "c.test", "d.test")), shards=3)

    paths = ["/", *(f"/{n}" for n in range(8))]
    assert dict(rows(out, "select url, duplicate_of from pages where duplicate_of is not null")) == {
        url("d.test", "/copy"): url("d.test", "/real"),
        **{url(host, path): url("a.test", path) for host in ("b.test", "c.test") for path in paths},
    }
    assert rows(out, "select host, mirror_of, shared from mirrors order by 1") == [
        ("b.test", "a.test", 9),
        ("c.test", "a.test", 9),
    ]
    assert column(out, "select canonical from pages where canonical is not null") == [url("d.test", "/real")] * 2
    assert column(out, "select url from pages where soft_404") == [
        url("d.test", "/says-so"),
        url("d.test", "/withdrawn"),
    ]
    assert "/under-copy" in server.paths("d.test")
    assert rows(out, "select robots from hosts where host = 'd.test'") == [("filler",)]
    assert url("a.test", "/1") in explain(raycrawl.open(out), url("c.test", "/1")).rule


@pytest.mark.cluster
def test_endless_sites_end_stay_ended_and_can_be_overridden(crawl, server, out):
    by_host = {
        "calendar.test": sites.with_articles(sites.months_and_days(), "/calendar/2026/12"),
        "path.test": sites.with_articles(sites.repeating("x/y/"), "/d/"),
        "session.test": sites.with_sessions(200),
    }
    serve(server, by_host)
    crawl = partial(crawl, traps__patience=20)
    summary = crawl(*map(server.url, by_host), shards=2)
    assert (summary.ended, set(summary.skipped)) == ("finished", {"trap", "ignored_parameter"})
    assert all(len(server.paths(host)) < 700 for host in by_host)
    assert set(sites.ARTICLES) <= set(server.paths("calendar.test")) & set(server.paths("path.test"))
    assert set(map(sites.page_number, server.paths("session.test"))) == set(range(200))
    assert column(out, "select distinct name from parameters") == ["zz"]
    (trapped,) = column(out, "select url from skipped where url like '%path.test%'")
    assert "repeated segment" in explain(raycrawl.open(out), trapped).rule

    requests = len(server.hits)
    assert crawl().skipped == summary.skipped
    assert len(server.hits) == requests
    summary = crawl(trapped)
    assert summary.new_pages > 0
    assert crawl(traps__allow="path.test", limits__max_pages=summary.pages + 150).ended == "max_pages"
    assert {hit.host for hit in server.hits[requests:]} == {"path.test"}


@pytest.mark.parametrize(
    "items", [pytest.param(2000, marks=pytest.mark.cluster), pytest.param(20_000, marks=pytest.mark.benchmark)]
)
def test_an_archive_stays_whole(crawl, server, items):
    serve(server, {"a.test": sites.archive(items)})
    summary = crawl(server.url("a.test"))
    assert (summary.ended, summary.pages, summary.skipped) == ("finished", items + items // 20, {})


def test_a_site_that_libcurl_cannot_read_is_read_by_the_second_transport(crawl, server, out):
    def sloppy(reply):
        return reply.replace(b"\r\n", b"\r\nX-Policy: a;\r\nimg-src b;\r\n", 1)

    routes = {"/robots.txt": robots("User-agent: *\nDisallow: /no"), "/": page("/1", "/no"), "/1": page()}
    server.add("a.test", {path: sloppy(reply) for path, reply in routes.items()})
    server.add("b.test", routes | {"/1": sloppy(page())})
    summary = crawl(server.url("a.test"), server.url("b.test"), fetch__retries=0, politeness__delay=0.05)
    assert (summary.pages, summary.failed, summary.skipped) == (4, {}, {"robots": 2})
    assert rows(out, "select count(*) from fetches where outcome = 'bad_response'") == [(2,)]
    assert server.least_rest() >= 0.05


def test_redirects_in_a_circle(crawl, server, out):
    routes = {
        "/": page("/gated", "/a"),
        "/gated": lambda hit, _: page() if "cookie" in hit.headers else redirect("/check", 302),
        "/check": redirect("/set", 302),
        "/set": redirect("/gated", 302, {"Set-Cookie": "s=1"}),
        "/a": redirect("/b"),
        "/b": redirect("/a"),
    }
    server.add("a.test", routes)
    summary = crawl(server.url("a.test"), fetch__retries=0)
    assert column(out, "select url from pages") == [server.url("a.test"), server.url("a.test", "/gated")]
    assert (summary.ended, summary.failed) == ("finished", {"redirect_loop": 1})
    assert [server.paths("a.test").count(path) for path in routes] == [1, 2, 1, 1, 2, 1]
