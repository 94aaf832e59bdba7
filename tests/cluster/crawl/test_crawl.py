"""Whole crawls on real Ray: what is fetched, and what the output says of it."""

import gzip

import duckdb
import pyarrow.parquet as pq
import pytest

import raycrawl
from raycrawl.analysis.why import explain
from raycrawl.cluster.workers import fetch_task
from raycrawl.sim.server import serving
from raycrawl.sim.web import SyntheticWeb
from tests.support.dns_server import DnsServer
from tests.support.jobs import column, rows
from tests.support.processes import free_port
from tests.support.server import Server, after, endless, hang, in_turn, page, redirect, response, robots, then_close


def tree(size):
    return {"/": page("/1")} | {
        f"/{n}": page(*(f"/{child}" for child in (2 * n, 2 * n + 1) if child < size)) for n in range(1, size)
    }


def test_a_site_becomes_rows_and_every_url_is_accounted_for(crawl, server, out):
    url = server.url
    home = "<title>Café</title><h1>Hello</h1><a href='/a#top'>first</a><a href='/private/x'>no</a><a href=/gone>g</a>"
    home += (
        f"<a href='{url('other.test')}'>away</a><a rel=nofollow href=/ad>ad</a><a href=/old>o</a><a href=/f.pdf>f</a>"
    )
    server.add(
        "a.test",
        {
            "/robots.txt": robots("User-agent: *\nDisallow: /p\nDisallow: /private/\n"),
            "/": response(200, gzip.compress(home.encode()), {"Content-Encoding": "gzip"}),
            "/a": page("/b", "/meta", "/header"),
            "/b": page("/"),
            "/old": redirect("/b"),
            "/meta": page("/under-meta", head="<meta name=robots content='noindex, nofollow'>"),
            "/header": page("/under-header", headers={"X-Robots-Tag": "nofollow"}),
            "/f.pdf": response(200, b"%PDF", content_type="application/pdf"),
        },
    )
    summary = crawl(url("a.test"))

    fetched = ["/", "/a", "/b", "/f.pdf", "/header", "/meta"]
    assert server.urls() == sorted(url("a.test", path) for path in [*fetched, "/gone", "/old"])
    assert server.hits[0].path == "/robots.txt"
    assert server.hits[0].headers["user-agent"] == f"raycrawl/{raycrawl.__version__} (+tests@raycrawl.test)"
    assert column(out, "select url from pages") == [url("a.test", path) for path in fetched]
    assert rows(out, "select title, text, body, host, domain, tld, ip, status from pages where depth = 0") == [
        ("Café", "Hello firstnogawayadof", home.encode(), "a.test", "a.test", "test", "127.0.0.1", 200)
    ]
    assert column(out, "select url from pages where noindex") == [url("a.test", "/meta")]
    assert column(out, "select url from pages where body is null") == [url("a.test", "/f.pdf")]
    assert (url("a.test"), url("a.test", "/a"), "first", False) in rows(out, "from links")
    assert dict(rows(out, "select url, reason from skipped")) == {
        url("a.test", "/private/x"): "robots",
        url("other.test"): "out_of_scope",
        **{url("a.test", path): "nofollow" for path in ("/ad", "/under-meta", "/under-header")},
    }
    assert rows(out, "select count(*), count(distinct url) from urls") == [(13, 13)]
    assert rows(out, "select count(*), count(distinct fetch_id) from fetches") == [(len(server.hits),) * 2]
    assert rows(out, "select host, pages, errors, robots, delay from hosts") == [("a.test", 6, 1, "present", 0)]
    assert rows(out, "from frontier") == rows(out, "select url, event, seen_at from changes") == []
    assert (summary.ended, summary.pages, summary.failed, summary.waiting) == ("finished", 6, {"http_error": 1}, 0)

    assert duckdb.sql(f"select count(*) from '{out}/fetches/**/*.parquet'").fetchall() == [(len(server.hits),)]
    assert pq.read_table(out / "fetches").num_rows == len(server.hits)

    refusal = explain(raycrawl.open(out), url("a.test", "/private/x"))
    assert (refusal.state, refusal.rule) == ("skipped", f"Disallow: /private/ in {url('a.test', '/robots.txt')}")
    chain = explain(raycrawl.open(out), url("a.test", "/under-meta")).chain
    assert chain == [url("a.test", path) for path in ("/", "/a", "/meta", "/under-meta")]

    requests = len(server.hits)
    assert crawl(url("a.test")).new_pages == 0
    assert len(server.hits) == requests


@pytest.mark.cluster
def test_the_synthetic_web_is_fetched_whole_and_once_by_short_lived_tasks(crawl, out, monkeypatch):
    monkeypatch.setattr(fetch_task, "LIFETIME", 0.7)
    with serving(SyntheticWeb(seed=3, domains=40, largest_domain=120)) as web:
        summary = crawl(web.url(0), scope__mode="any", shards=3, politeness__delay=0.02)
    assert column(out, "select url from fetches where kind = 'page'") == sorted(web.urls())
    assert summary.skipped == {"robots": 40}
    assert rows(out, "select count(distinct split_part(fetch_id, '-', 2)) > 4 from fetches") == [(True,)]


@pytest.mark.cluster
def test_max_pages_is_exact_across_shards_and_counts_over_runs(crawl, server, out):
    hosts = [f"s{n}.test" for n in range(6)]
    for host in hosts:
        server.add(host, tree(20) | {"/": page("/missing", "/moved", "/1"), "/moved": redirect("/1")})
    seeds = map(server.url, hosts)
    assert crawl(*seeds, shards=3, limits__max_pages=37).ended == "max_pages"
    assert rows(out, "select count(*) from pages") == [(37,)]
    assert rows(out, "select count(*) > 0 from frontier") == [(True,)]
    assert crawl(shards=2, limits__max_pages=50).new_pages == 13
    before = dict(rows(out, "select host, pages from hosts"))
    summary = crawl(limits__max_pages_per_host=15)
    assert dict(rows(out, "select host, pages from hosts")) == {host: max(before[host], 15) for host in hosts}
    assert list(summary.skipped) == ["max_pages_per_host"]
    assert crawl().pages == 120
    assert len(server.urls()) == len(set(server.urls()))


@pytest.mark.cluster
def test_max_depth_and_a_wider_limit_later(crawl, server, out):
    server.add("a.test", tree(32))
    assert crawl(server.url("a.test"), limits__max_depth=3).skipped == {"max_depth": 8}
    assert sorted(server.paths("a.test")) == sorted(["/robots.txt", *tree(8)])
    assert crawl(limits__max_depth=4, scope__exclude=["/15$"]).pages == 15
    assert rows(out, "select max(depth) from pages") == [(4,)]


@pytest.mark.cluster
def test_max_time_abandons_a_hanging_request_and_counts_over_runs(crawl, server, out):
    server.add("a.test", {"/": page("/stuck"), "/stuck": hang})
    assert crawl(server.url("a.test"), limits__max_time=2).ended == "max_time"
    assert column(out, "select url from frontier") == [server.url("a.test", "/stuck")]
    assert column(out, "select outcome from fetches where kind = 'page'") == ["interrupted", "ok"]
    requests = len(server.hits)
    assert crawl(limits__max_time=2).ended == "max_time"
    assert len(server.hits) == requests


@pytest.mark.parametrize(("order", "expected"), [("bfs", ["/a", "/b", "/c", "/rich"]), ("opic", ["/a", "/b", "/rich"])])
def test_the_order_decides_what_a_limit_leaves(crawl, server, order, expected):
    leaves = {path: page() for path in ("/c", "/rich")}
    server.add("a.test", {"/": page("/a", "/b", "/c"), "/a": page("/rich"), "/b": page("/rich"), **leaves})
    crawl(server.url("a.test"), order=order, limits__max_pages=len(expected) + 1)
    assert server.paths("a.test")[2:] == expected


def test_redirects_scope_and_cookies(crawl, server, out):
    url = server.url
    server.add("old.test", {"/": redirect(url("new.test"))})
    server.add("new.test", {"/": page(url("www.new.test", "/p"), "/out", "/cookie", "/loop", "/r0", "/t", "/to-t")})
    server.add("www.new.test", {"/p": page()})
    set_cookie = redirect("/cookie", 302, {"Set-Cookie": "s=1; Path=/"})
    server.add(
        "new.test",
        {
            "/out": redirect(url("other.test")),
            "/cookie": lambda hit, _: page() if hit.headers.get("cookie") == "s=1" else set_cookie,
            "/loop": redirect("/loop"),
            "/t": page(),
            "/to-t": in_turn(response(500), redirect("/t")),
            **{f"/r{n}": redirect(f"/r{n + 1}") for n in range(50)},
        },
    )
    summary = crawl(url("old.test"), shards=2)
    assert column(out, "select url from pages") == sorted(
        [url("new.test"), url("new.test", "/cookie"), url("new.test", "/t"), url("www.new.test", "/p")]
    )
    assert summary.skipped == {"out_of_scope": 1, "too_many_redirects": 1}
    assert summary.failed == {"redirect_loop": 1}
    assert server.paths("other.test") == []
    assert server.paths("new.test").count("/t") == 1
    assert all("cookie" not in hit.headers for hit in server.hits if hit.host != "new.test")


@pytest.mark.parametrize("transport", ["curl", "requests"])
@pytest.mark.cluster
def test_each_bad_page_costs_one_row_and_retry_failed_tries_again(crawl, server, out, transport):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    faults = {
        "/hang": (hang, "timeout"),
        "/drip": (endless(head, b"x", 0.1), "timeout"),
        "/flood": (endless(head, b"x" * 65536), "too_large"),
        "/bomb": (response(200, gzip.compress(b" " * 10**7), {"Content-Encoding": "gzip"}), "too_large"),
        "/dropped": (then_close(b""), "connection_closed"),
        "/500": (response(500), "http_error"),
    }
    server.add("a.test", {"/": page(*faults, "/fine"), "/fine": page()} | {p: f for p, (f, _) in faults.items()})
    settings = {"fetch": {"timeout": 0.5, "max_bytes": "100kB", "retries": 1, "transport": transport}}
    assert crawl(server.url("a.test"), **settings).ended == "finished"
    assert dict(rows(out, "select url, reason from urls where state = 'failed'")) == {
        server.url("a.test", path): outcome for path, (_, outcome) in faults.items()
    }
    assert [server.paths("a.test").count(path) for path in faults] == [2, 2, 1, 1, 2, 2]
    assert rows(out, "select max(bytes) from fetches") == [(100_000,)]

    server.add("a.test", dict.fromkeys(faults, page()))
    summary = crawl(retry_failed=True, **settings)
    assert (summary.pages, summary.failed) == (8, {})
    assert server.paths("a.test").count("/fine") == 1


@pytest.mark.cluster
def test_a_page_that_would_hold_the_parser_for_ever_costs_one_row(crawl, server):
    deep = response(200, "<a>" + "<div>" * 300_000)  # The open link makes the scanner give up.
    server.add("a.test", {"/": page("/deep", "/after"), "/deep": deep, "/after": page()})
    summary = crawl(server.url("a.test"))
    assert (summary.ended, summary.pages, summary.failed) == ("finished", 2, {"too_complex": 1})
    assert server.paths("a.test") == ["/robots.txt", "/", "/deep", "/after"]


@pytest.mark.cluster
def test_https_and_bare_domains(crawl, server, tls_server, ca_file, out):
    secure = tls_server("h2")
    secure.add("a.test", {"/": page()})
    server.add("plain.test", {"/": page("/more"), "/more": page()})
    summary = crawl(f"a.test:{secure.port}", f"plain.test:{server.port}", secure.url("b.test"), fetch__ca_file=ca_file)
    assert rows(out, "select url, http_version from pages order by url") == [
        (server.url("plain.test"), "1.1"),
        (server.url("plain.test", "/more"), "1.1"),
        (secure.url("a.test"), "2"),
    ]
    assert summary.skipped == {"no_https": 1}
    assert column(out, "select distinct outcome from fetches where host = 'b.test'") == ["tls_error"]
    assert explain(raycrawl.open(out), f"plain.test:{server.port}").state == "fetched"


@pytest.mark.cluster
def test_a_dead_host_is_set_aside_and_the_next_run_tries_it(crawl, server, out):
    with Server(port=free_port()) as late, DnsServer({"a.test": ["127.0.0.1"], "late.test": ["127.0.0.1"]}) as dns:
        late.stop()
        late.add("late.test", {"/": page()})
        server.add("a.test", tree(10))
        seeds = [server.url("a.test"), late.url("late.test"), server.url("nowhere.test")]
        settings = {"network__hosts": {}, "network__nameservers": [dns.address], "fetch__retries": 1}
        summary = crawl(*seeds, **settings)
        assert (summary.ended, summary.pages, summary.hosts_set_aside) == ("hosts_set_aside", 10, 2)
        assert column(out, "select url from frontier") == sorted(seeds[1:])
        assert "DNS has no address" in explain(raycrawl.open(out), seeds[2]).rule
        assert dns.asked.count("a.test") == 1
        late.start()
        assert crawl(**settings).pages == 11


@pytest.mark.cluster
def test_when_the_network_goes_away_the_crawl_waits(crawl, server, out):
    hosts = [f"s{n}.test" for n in range(4)]
    for host in hosts:
        server.add(host, {path: after(0.02, route) for path, route in tree(25).items()})
    server.add("s0.test", {"/5": in_turn(lambda hit, _: go_away(), server.routes["s0.test", "/5"])})

    def go_away():
        server.stop()
        after(6, None)(None, None)
        server.start()

    summary = crawl(*map(server.url, hosts), fetch__retries=0)
    assert (summary.ended, summary.pages, summary.failed) == ("finished", 100, {})
    assert rows(out, "select count(*) > 0 from fetches where outcome = 'connect_error'") == [(True,)]


def test_the_address_guard(crawl, server, out):
    with Server() as inner:
        lures = [inner.url(host) for host in ("127.0.0.1", "localhost", "inner.test", "[::ffff:7f00:1]", "2130706433")]
        server.add("127.0.0.1", {"/": page(*lures, "/bounce"), "/bounce": redirect(inner.url("127.0.0.1", "/x"))})
        summary = crawl(server.url("127.0.0.1"), server.url("named.test"), network__allow=[], scope__mode="any")
        assert (summary.pages, summary.skipped) == (1, {"private_address": 6})
        assert inner.connections == server.paths("named.test") == []
    server.add("named.test", {"/": page()})
    assert crawl(scope__mode="host", scope__exclude=[f":{inner.port}/"]).new_pages == 1
