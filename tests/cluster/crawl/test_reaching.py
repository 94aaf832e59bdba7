"""Sites that a plain request does not reach, seeds that redirect, and a page that kills its task."""

from contextlib import ExitStack

import pytest

from tests.support.chains import issue
from tests.support.dns_server import DnsServer
from tests.support.jobs import column, rows
from tests.support.server import Server, only_in_http1, page, redirect, response


@pytest.mark.parametrize("transport", ["curl", pytest.param("requests", marks=pytest.mark.cluster)])
def test_sites_that_need_a_second_try(crawl, server, out, tmp_path, transport):
    root = issue("Root")
    upper = issue("Upper", root)
    lower = issue("Lower", upper, server.url("ca.test", "/upper"))
    server.add("ca.test", {"/upper": response(200, upper.der), "/lower": response(200, lower.der, content_type=None)})
    (tmp_path / "root.pem").write_bytes(root.pem)
    leaves = {
        "a.test": issue("a.test", lower, server.url("ca.test", "/lower"), is_authority=False),
        "b.test": issue("b.test", lower, server.url("ca.test", "/lower"), is_authority=False),
        "guarded.test": issue("guarded.test", lower, server.url("127.0.0.2", "/lower"), is_authority=False),
        "old.test": issue("old.test", root, is_authority=False),
        "www.shop.test": issue("www.shop.test", root, is_authority=False),
    }
    with ExitStack() as stack:
        sites = {}
        for name, leaf in leaves.items():
            (context := leaf.context(tmp_path)).set_alpn_protocols(["h2", "http/1.1"])
            sites[name] = stack.enter_context(Server(tls=context))
            sites[name].add(name, {"/": only_in_http1(page()) if name == "old.test" else page()})
        guarded = stack.enter_context(Server(port=server.port, address="127.0.0.2"))
        dns = stack.enter_context(DnsServer({}))
        seeds = {name: site.url(name) for name, site in sites.items()}
        summary = crawl(
            *(url.removeprefix("https://www.") for url in seeds.values()),
            fetch__ca_file=str(tmp_path / "root.pem"),
            fetch__transport=transport,
            fetch__retries=0,
            network__allow=["127.0.0.1/32"],
            network__hosts=dict.fromkeys([*leaves, "ca.test"], "127.0.0.1"),
            network__nameservers=[dns.address],
        )
    assert column(out, "select url from pages") == sorted(url for name, url in seeds.items() if name != "guarded.test")
    assert (server.paths("ca.test"), guarded.hits) == (["/robots.txt", "/lower", "/upper"], [])
    assert (summary.skipped, summary.waiting) == ({"www_only": 1}, 1)
    assert [problem for problem in summary.problems if "guarded.test" in problem and "local issuer" in problem]


@pytest.mark.cluster
def test_the_scope_of_a_seeds_redirect_lasts_through_a_resume(crawl, server, out):
    server.add("bakery.test", {"/": redirect(server.url("short.test", "/b"))})
    server.add("short.test", {"/b": redirect(server.url("platform.test", "/bakery"))})
    server.add("platform.test", {"/bakery": page("/bakery/about", "/stranger"), "/bakery/about": page("/", "menu")})
    server.add("old.test", {"/": redirect(server.url("new.test", "/en/"))})
    server.add("new.test", {"/": redirect("/en/"), "/en/": page("/de/"), "/de/": page("/fr/"), "/fr/": page()})
    server.fallback = lambda hit, connection: response(404) if "." in hit.path else page()
    crawl(server.url("bakery.test"), server.url("old.test"), limits__max_depth=0)
    summary = crawl(sitemaps=False)
    assert server.paths("platform.test") == [
        "/robots.txt",
        "/",
        "/bakery",
        "/robots.txt",
        "/bakery/about",
        "/bakery/menu",
    ]
    assert server.paths("new.test") == ["/robots.txt", "/", "/en/", "/robots.txt", "/de/", "/fr/"]
    assert [change.partition(", so ")[2] for change in summary.scope_changes] == [
        "only platform.test/bakery/ and what lies under it is in scope there",
        "all of new.test is in scope",
    ]


@pytest.mark.cluster
def test_a_page_that_kills_its_task_fails_as_one_row(crawl, server, out):
    server.add("a.test", {"/": page("/killer", "/other"), "/other": page()})
    session = "tests.support.plugins:deadly_session"
    summary = crawl(server.url("a.test"), plugins__session=session, fetch__timeout=1, store__flush_interval=0.2)
    assert (summary.ended, summary.pages) == ("finished", 2)
    assert rows(out, "select outcome, error from fetches where url like '%killer'") == [
        ("internal_error", "the task that fetched it died, 3 times")
    ]
