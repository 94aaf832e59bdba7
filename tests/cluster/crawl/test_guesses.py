"""Whole crawls on real Ray of sites that a guess could get wrong, and what the commands then say of them."""

import json
import random
import shutil

import pytest

import raycrawl
from raycrawl.cli.output.progress import closing_words
from tests.support import misjudged_site as misjudged
from tests.support.jobs import ROOT, column, rows, run
from tests.support.paper_crawl import html, prose
from tests.support.server import page, redirect, response, robots

CHALLENGES = {
    "header": lambda: response(202, "<script></script>", {"x-amzn-waf-action": "challenge"}),
    "unknown": lambda: response(200, f"<title>Bitte warten</title>Wir prüfen Sie. {random.getrandbits(64):x}"),
}


def json_of(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def counts(left_out):
    return {each["reason"]: each["urls"] for each in left_out}


class WalledSite:
    """Pages with a wall that goes up after so many requests for them."""

    def __init__(self, server, size, wall, after=None):
        self.size, self.wall, self.left = size, wall, after
        server.fallback = self._reply

    def _reply(self, hit, _connection):
        if self.left is not None and self.left <= 0 and hit.path != "/robots.txt":
            return self.wall()
        if not (hit.path == "/" or hit.path[1:].isdigit()):
            return response(404)
        self.left = self.left and self.left - 1
        return response(200, html(prose(hit.path), *[f"/{n}" for n in range(1, self.size)] * (hit.path == "/")))


@pytest.mark.cluster
def test_different_products_are_no_duplicates_and_an_article_about_errors_is_no_error(crawl, server, out):
    def product(title, detail):
        return response(200, html(f"{prose('phone', 50)} {detail}", title=title))

    routes = {f"/{size}": product(f"Phone {size} GB", f"<b>{size + 400}</b> EUR") for size in (128, 256, 512)}
    routes |= {f"/colour/{n}": product("Phone", f"<img src=/image?id={n}>") for n in range(2)}
    routes |= {f"/stock/{n}": product("Stock", f"<i class=left-{n}></i> Viewed {n} times") for n in range(2)}
    routes |= {f"/copy/{n}": product("Copy", f"Viewed {n} times") for n in range(2)}
    title = "File not found - Troubleshooting"
    routes["/help"] = response(200, f"<title>{title}</title><h1>{title}</h1><p>{prose('help', 300)}")
    server.add("a.test", routes | {"/robots.txt": robots("User-agent: *\nDisallow: /no")})
    server.add("a.test", {"/": page(*routes, "/no", "/gone", "http://b.test/")})
    summary = crawl(server.url("a.test"), extract={"left": "i::attr(class)"})

    marked = "select regexp_extract(url, '/(\\w+)/\\d$', 1) from pages where duplicate_of is not null or soft_404"
    assert column(out, marked) == ["copy"]
    coverage = json_of("coverage", out)
    assert (summary.left_out, coverage["outlook"], coverage["by_host"][0]["completeness"]) == ([], "nothing_left", 1)
    assert sum(summary.failed.values()) == coverage["failed"] == json_of("status", out)["failed"] == 1


@pytest.mark.cluster
def test_a_change_outside_the_text_is_a_change_and_measured_noise_is_none(crawl, server, out):
    state = {"price": 35, "stock": 5}

    def reply(hit, _connection):
        if hit.path == "/":
            return response(200, html("Shop", "/offer", "/field", *(f"/{n}" for n in range(12))))
        if hit.path == "/offer":
            data = f'<script type="application/ld+json">{{"price": {state["price"]}}}</script>'
            return response(200, html(f"Tea {data}<meta itemprop=price content={state['price']}>"))
        if hit.path == "/field":
            return response(200, html(f"Pot <i class=left-{state['stock']}></i>"))
        advertisement = f"</p><div class=ad>{prose(random.random(), 6)}</div><p>"
        return response(200, html(prose(hit.path) + advertisement)) if hit.path[1:].isdigit() else response(404)

    server.fallback = reply
    crawl(server.url("a.test"), extract={"price": "[itemprop=price]::attr(content)", "left": "i::attr(class)"})
    state.update(price=20, stock=4)
    raycrawl.recrawl(out)
    assert rows(out, "select url, event from changes order by url") == [
        (server.url("a.test", path), "updated") for path in ("/field", "/offer")
    ]


@pytest.mark.cluster
@pytest.mark.parametrize("wall", [CHALLENGES["unknown"], lambda: response(403)], ids=["a stub", "403"])
def test_urls_wait_behind_a_wall_and_are_fetched_once_it_is_gone(crawl, server, out, wall):
    site = WalledSite(server, 300, wall, after=20)
    summary = crawl(server.url("a.test"))
    assert (summary.ended, summary.pages, summary.waiting, summary.failed) == ("hosts_set_aside", 20, 280, {})
    assert summary.problems[0].startswith(server.url("a.test") + ": a wall")
    assert counts(summary.left_out) == {"unreachable": 280}
    assert len(server.hits) < 50
    assert rows(out, "select count(*) from fetches where kind = 'page' and outcome not in ('ok', 'wall')") == [(0,)]

    site.left = None
    summary = crawl()
    assert (summary.ended, summary.pages, summary.left_out) == ("finished", 300, [])
    assert rows(out, "select distinct title from pages") == [("Site",)]


@pytest.mark.cluster
@pytest.mark.parametrize(("name", "budget"), [("header", None), ("unknown", None), ("unknown", 1)])
def test_a_recrawl_during_a_challenge_keeps_the_stored_versions(crawl, server, out, name, budget):
    site = WalledSite(server, 30, CHALLENGES[name])
    crawl(server.url("a.test"), fetch__retries=0)
    before = rows(out, "select url, text from pages order by url")
    site.left = 0
    summary = raycrawl.recrawl(out, budget=budget)
    assert rows(out, "select url, text from pages order by url") == before
    assert rows(out, "from changes") == []
    assert (summary.ended, summary.hosts_set_aside) == (("budget", 0) if budget else ("hosts_set_aside", 1))


@pytest.mark.cluster
def test_with_a_login_no_link_logs_out_or_deletes_even_after_a_resume(crawl, server, out):
    orders = [f"/order/{n}" for n in range(30)]
    links = ["/logout", "/docs/how-to-delete-a-file", "<a href=/go/7>Remove</a>", *orders]
    routes = {"/account": page(*links, *(f"{order}/delete" for order in orders)), "/logout": redirect("/login")}
    server.add("a.test", routes | {path: response(200, html(prose(path))) for path in [*orders, links[1]]})
    login = {"a.test": {"cookies": {"session": "s"}}}
    crawl(server.url("a.test", "/account"), fetch__hosts=login, limits__max_pages=1)
    summary = crawl(fetch__hosts=login)
    assert (summary.pages, summary.skipped, counts(summary.left_out)) == (32, {"unsafe": 32}, {"unsafe": 31})
    assert set(server.paths("a.test")) == {"/robots.txt", "/account", links[1], *orders}


@pytest.mark.cluster
def test_nofollow_cuts_a_crawl_short_until_its_owner_says_so(crawl, server, out):
    server.add(
        "a.test",
        {
            "/robots.txt": robots("User-agent: *\nDisallow: /private"),
            "/": page("/1", "/2", head='<meta name=robots content="index, nofollow">'),
            "/open": page("/private"),
            **{path: page() for path in ("/1", "/2", "/private")},
        },
    )
    summary = crawl(server.url("a.test"), server.url("a.test", "/open"))
    assert (summary.pages, counts(summary.left_out)) == (2, {"nofollow": 2})
    for words in (closing_words(summary), *(run(command, out).stdout for command in ("status", "coverage", "report"))):
        said = " ".join(words.split())
        assert "2 URLs were left out" in said
        assert "fetch.hosts.HOST.own: true" in said
        assert "is complete" not in said
        assert "100.0% of the pages known" not in said
    coverage = json_of("coverage", out)
    assert (coverage["outlook"], coverage["by_host"][0]["completeness"]) == ("cut_short", 0.5)

    summary = crawl(fetch__hosts={"a.test": {"own": True}})
    assert (summary.pages, summary.skipped, summary.left_out) == (5, {}, [])


def test_why_accounts_for_a_link_that_was_rewritten(crawl, server, out):
    server.add("a.test", {"/": page("/a?utm_source=x&amp;mine=1"), "/a": page()})
    crawl(server.url("a.test"), parameters__drop="mine")
    told = json_of("why", out, server.url("a.test", "/a?utm_source=x&mine=1"))
    assert (told["url"], told["state"]) == (server.url("a.test", "/a"), "fetched")


@pytest.mark.cluster
def test_a_crawl_of_format_4_gets_back_what_it_lost(crawl, server, out):
    shutil.copytree(ROOT / "tests/data/format-4-cut", out)
    assert counts(json_of("coverage", out)["left_out"]) == {"ignored_parameter": 11, "trap": 1, "failed": 1}
    server.fallback = misjudged.misjudged_site(has_walls=False)
    summary = crawl(fetch__proxy=server.url("127.0.0.1", ""), traps__patience=5)
    assert column(out, "select url[14:] from pages") == sorted(misjudged.PAGES)
    assert rows(out, "select distinct title, duplicate_of from pages") == [("Site", None)]
    assert (summary.skipped, summary.left_out, rows(out, "from parameters")) == ({}, [], [])
