import json

import pytest

from tests.support.dns_server import DnsServer
from tests.support.jobs import column, rows, run
from tests.support.processes import free_port
from tests.support.server import endless, page, redirect, response, robots


@pytest.fixture
def site(server):
    """A site with one reference of each kind. Returns the settings for a crawl of it, and the broken references."""
    url, closed, dead = server.url, f"http://b.test:{free_port()}/", "http://gone.test/page"
    links = [url("b.test", path) for path in ("/fine", "/missing", "/moved", "/private", "/huge")]
    assets = '<img src="/logo.png"><img src="/lost.png"><script src="/app.js"></script>'
    head = f'<link rel="stylesheet" href="{url("c.test", "/lost.css")}">'
    server.add("a.test", {"/": page("/1", "/nowhere", "/away", dead, closed, *links, assets, head=head)})
    server.add("a.test", {"/1": page(links[0], links[1], assets), "/away": redirect(url("c.test", "/410"))})
    server.add("a.test", {"/logo.png": response(200, b"PNG", content_type="image/png"), "/app.js": response(200, "x")})
    server.add("b.test", {"/robots.txt": robots("User-agent: *\nDisallow: /private"), "/fine": page("/deeper")})
    server.add("b.test", {"/moved": redirect(url("c.test", "/410"))})
    server.add("b.test", {"/huge": endless(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", b"x" * 9999, 0.01)})
    server.add("c.test", {"/410": response(410)})
    home, second = url("a.test"), url("a.test", "/1")
    broken = [
        (home, url("a.test", "/away"), url("c.test", "/410"), 410, "http_error"),
        (home, url("a.test", "/lost.png"), url("a.test", "/lost.png"), 404, "http_error"),
        (home, url("a.test", "/nowhere"), url("a.test", "/nowhere"), 404, "http_error"),
        (home, links[1], links[1], 404, "http_error"),
        (home, links[2], url("c.test", "/410"), 410, "http_error"),
        (home, url("c.test", "/lost.css"), url("c.test", "/lost.css"), 404, "http_error"),
        (home, closed, closed, None, "connect_error"),
        (home, dead, dead, None, "dns_not_found"),
        (second, url("a.test", "/lost.png"), url("a.test", "/lost.png"), 404, "http_error"),
        (second, links[1], links[1], 404, "http_error"),
    ]
    with DnsServer({}) as dns:
        hosts = dict.fromkeys(["a.test", "b.test", "c.test"], "127.0.0.1")
        yield (
            {"check_links": True, "network__hosts": hosts, "network__nameservers": [dns.address], "fetch__retries": 0},
            set(broken),
        )


def broken_links(out):
    return rows(out, "select source, target, final_url, status, reason from broken_links")


@pytest.mark.cluster
def test_every_reference_is_requested_once_and_the_broken_ones_are_listed(crawl, server, out, site):
    settings, broken = site
    summary = crawl(server.url("a.test"), shards=2, politeness__delay=0.05, **settings)
    assert (sorted(broken_links(out)), summary.broken_links) == (sorted(broken, key=lambda row: row[:2]), len(broken))
    assert (summary.ended, summary.pages, summary.hosts_set_aside, summary.waiting) == ("finished", 2, 0, 0)
    requested = server.urls()
    assert len(requested) == len(set(requested))
    assert sorted(server.paths("b.test")) == ["/fine", "/huge", "/missing", "/moved", "/robots.txt"]
    assert server.least_rest() >= 0.05
    assert column(out, "select distinct body from fetches where kind = 'link_check'") == [None]
    assert rows(out, "select url, reason from link_checks where state not in ('ok', 'failed')") == [
        (server.url("b.test", "/private"), "robots")
    ]
    assert "gone.test" in json.dumps(json.loads(run("report", out, "--format", "json").stdout)["broken_links"])

    assert crawl(server.url("a.test"), **settings).ended == "finished"
    assert (server.urls(), set(broken_links(out))) == (requested, broken)


@pytest.mark.cluster
def test_a_later_run_can_turn_the_checks_on_and_a_limit_on_pages_leaves_none_undone(crawl, server, out, site):
    settings, broken = site
    crawl(server.url("a.test"), limits__max_pages=1)
    assert server.paths("b.test") == []
    assert crawl(server.url("a.test"), limits__max_pages=2, **settings).pages == 2
    assert column(out, "select url from link_checks where state = 'waiting'") == []
    assert {row for row in broken if "b.test" in row[1] or "lost.png" in row[1]} - set(broken_links(out)) == {
        (
            server.url("a.test"),
            *[server.url("a.test", "/lost.png")] * 2,
            404,
            "http_error",
        )  # Its assets were not stored.
    }


@pytest.mark.cluster
def test_a_page_that_leaves_the_scope_for_a_cookie_is_not_called_broken(crawl, server, out):
    away, back = server.url("id.site.test", "/in"), server.url("www.site.test", "/gated")
    server.add("www.site.test", {"/": page("/gated")})
    server.add("www.site.test", {"/gated": lambda hit, _: page() if "cookie" in hit.headers else redirect(away, 302)})
    server.add("id.site.test", {"/in": redirect(back, 302, {"Set-Cookie": "s=1; Domain=site.test; Path=/"})})
    assert crawl(server.url("www.site.test"), check_links=True).ended == "finished"
    assert (broken_links(out), server.paths("www.site.test").count("/gated")) == ([], 2)
