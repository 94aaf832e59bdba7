from collections import Counter
from itertools import pairwise

import pytest

from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome
from tests.support.paper_crawl import ROOT, PaperCrawl, html, prose
from tests.support.virtual import REFUSED, own_address

B = "http://b.test"
ASSETS = ['<img src="/logo.png">', f'<script src="{B}/app.js"></script>', '<link rel="stylesheet" href="/a.css">']


def crawl_of(pages, others=lambda url: html(prose(url), "/deeper"), **settings):
    """`pages` gives the links of each page of ROOT, and `others` answers the rest but robots.txt and sitemaps."""

    def site(url):
        if url in pages:
            return pages[url] if isinstance(pages[url], tuple) else html(prose(url), *pages[url])
        return None if url.endswith(("/robots.txt", "/sitemap.xml")) else others(url)

    return PaperCrawl(site, **{"check_links": True} | settings)


def checks(crawl):
    return Counter(
        fetch.request.url.removeprefix(ROOT) for fetch in crawl.fetches if fetch.request.kind == "link_check"
    )


def verdicts(crawl):
    """The last reason that a decision gave for each check that ended without a row."""
    last = {d.url.removeprefix(ROOT): d.reason for d in crawl.decisions if "link_check" in (d.kind, d.request_kind)}
    return {url: reason for url, reason in last.items() if reason}


@pytest.mark.parametrize("shards", [1, 3])
def test_each_outside_link_and_asset_is_requested_once_and_not_followed(shards):
    links = [B + "/x", f'<a rel="nofollow" href="{B}/y">y</a>', *ASSETS]
    crawl = crawl_of({"/": ["/1", "/2", *links], "/1": links, "/2": links}, shards=shards)
    assert checks(crawl) == dict.fromkeys([B + "/x", B + "/y", "/logo.png", B + "/app.js", "/a.css"], 1)
    assert (sorted(crawl.pages), crawl.ending) == (["/", "/1", "/2"], "finished")
    assert [path for path in crawl.paths if path.startswith(B)].count(B + "/robots.txt") == 1
    assert not {B + "/deeper", "/deeper", B + "/sitemap.xml"} & set(crawl.paths)


def test_nothing_is_checked_by_default():
    assert set(crawl_of({"/": [B + "/x", *ASSETS]}, check_links=False).paths) == {"/robots.txt", "/", "/sitemap.xml"}


def test_checks_keep_the_delay():
    crawl = crawl_of({"/": [f"{B}/{n}" for n in range(20)]}, politeness__delay=2)
    times = [fetch.started for fetch in crawl.fetches if fetch.request.url.startswith(B)]
    assert len(times) == 21
    assert min(later - earlier for earlier, later in pairwise(times)) >= 1.999


def test_robots_txt_the_address_guard_and_the_users_patterns_apply():
    pages = {
        "/": [B + "/private", B + "/excluded", B + "/open", "http://inside.test/"],
        B + "/robots.txt": (200, {}, "User-agent: *\nDisallow: /private"),
    }
    inside = Lookup(Outcome.PRIVATE_ADDRESS, error="10.0.0.1 is not public")
    crawl = crawl_of(
        pages, scope__exclude=["excluded"], look_up=lambda host, now: inside if "inside" in host else own_address(host)
    )
    assert checks(crawl) == {B + "/open": 1}
    assert verdicts(crawl) == {
        B + "/private": "robots",
        B + "/excluded": "excluded",
        "http://inside.test/": "private_address",
    }


def test_a_picture_that_logs_out_is_not_requested():
    crawl = crawl_of({"/": ['<img src="/logout">']}, fetch__hosts={ROOT: {"cookies": {"sid": "secret"}}})
    assert (checks(crawl), verdicts(crawl)) == ({}, {"/logout": "unsafe"})


def test_redirects_are_followed_to_their_end_and_a_circle_ends():
    moves = {B + "/a": "http://c.test/b", "http://c.test/b": "/c", B + "/p": "/q", B + "/q": "/p", "/out": B + "/gone"}
    crawl = crawl_of(
        {"/": [B + "/a", B + "/p", "/out"]} | {url: (302, {"location": to}, "") for url, to in moves.items()}
    )
    assert checks(crawl) == {
        **dict.fromkeys([B + "/a", "http://c.test/b", "http://c.test/c", B + "/q", B + "/gone"], 1),
        B + "/p": 4,  # The circle may have set a cookie, so its start is tried again, with its retries.
    }


def test_an_endless_chain_of_redirects_ends():
    crawl = crawl_of({"/": [B + "/0"]}, others=lambda url: (302, {"location": f"/{int(url.split('/')[-1]) + 1}"}, ""))
    assert (len(checks(crawl)), verdicts(crawl)) == (11, {B + "/11": "too_many_redirects"})


def test_a_dead_origin_fails_its_checks_and_is_not_set_aside():
    def look_up(host, now):
        return Lookup(Outcome.DNS_NOT_FOUND, error="no such name") if host == "dead.test" else own_address(host)

    def site(url):
        chain = {"/": ["/1", "http://dead.test/a", B + "/a"], "/1": ["/2"], "/2": ["http://dead.test/late"]}
        return REFUSED if url.startswith(B) else html(prose(url), *chain[url]) if url in chain else None

    crawl = PaperCrawl(site, look_up=look_up, check_links=True)
    assert verdicts(crawl) == {
        "http://dead.test/a": "dns_not_found",
        "http://dead.test/late": "dns_not_found",
        B + "/a": "connect_error",
    }
    assert (crawl.set_aside, crawl.ending) == ([], "finished")


@pytest.mark.parametrize(
    "reply", [(429, {"retry-after": "86400"}, ""), (403, {"cf-mitigated": "challenge"}, "")], ids=["rest", "wall"]
)
def test_a_host_that_turns_us_away_is_not_called_broken(reply):
    crawl = crawl_of({"/": [B + "/1", B + "/2"]}, others=lambda url: reply)
    assert (verdicts(crawl), crawl.set_aside) == (dict.fromkeys([B + "/1", B + "/2"], "host_unavailable"), [])


def test_a_passing_failure_is_tried_again():
    replies = [(503, {}, ""), (200, {}, "")]
    crawl = crawl_of({"/": [B + "/x"]}, others=lambda url: replies.pop(0))
    assert [fetch.result.status for fetch in crawl.fetches if fetch.request.url == B + "/x"] == [503, 200]


def test_a_picture_that_is_also_linked_as_a_page_is_requested_once():
    crawl = crawl_of({"/": ["/1", '<img src="/big.png">'], "/1": ["/big.png"], "/big.png": (200, {}, "x")})
    assert crawl.paths.count("/big.png") == 1


def test_a_url_that_only_a_sitemap_lists_is_not_checked():
    sitemap = "".join(f"<url><loc>{ROOT}/blog/{n}</loc></url>" for n in range(3))
    pages = {"/docs/": ["/blog/1"], "/sitemap.xml": (200, {}, f"<urlset>{sitemap}</urlset>")}
    crawl = crawl_of(pages, seeds=[ROOT + "/docs/"], scope__mode="prefix", sitemaps=True)
    assert (checks(crawl), len(crawl.skipped("out_of_scope"))) == ({"/blog/1": 1}, 3)


@pytest.mark.parametrize("limit", ["max_pages", "max_pages_per_host"])
@pytest.mark.parametrize("shards", [1, 3])
def test_a_limit_on_pages_does_not_cut_the_checks_short(limit, shards):
    pages = {f"/{n}": [f"/{n + 1}", f"http://site{n}.test/", f'<img src="/{n}.png">'] for n in range(20)}
    crawl = crawl_of(pages, seeds=[ROOT + "/0"], shards=shards, politeness__delay=1, **{f"limits__{limit}": 5})
    assert len(crawl.pages) == 5
    assert set(checks(crawl)) == {url for n in range(5) for url in (f"http://site{n}.test/", f"/{n}.png")}


def test_checks_survive_the_spilling_of_their_hosts():
    links = [f"http://site{n % 30}.test/{n}" for n in range(300)]
    crawl = crawl_of({"/": links}, store__hosts_in_memory=3, store__urls_in_memory=20, politeness__delay=1)
    assert checks(crawl) == dict.fromkeys(links, 1)


@pytest.mark.parametrize("settings", [{"order": "focused", "focus__keywords": ["comet"]}, {"scope__mode": "any"}])
def test_neither_the_topic_nor_a_domain_budget_holds_checks_back_at_the_limit_on_pages(settings):
    def links(n):
        return [f'<a href="/{n + 1}">comet</a>', f'<a href="/{n + 2}">comet</a>', *pictures(n)]

    def pictures(n):
        return [f'<img src="http://cdn.test/{n}/{each}.png">' for each in range(40)]

    crawl = crawl_of({f"/{n}": links(n) for n in range(20)}, seeds=[ROOT + "/0"], limits__max_pages=5, **settings)
    assert (crawl.ending, len(checks(crawl))) == ("max_pages", 200)


def test_the_limit_on_pages_does_not_bring_every_spilled_host_into_memory():
    seeds = [f"http://site{n}.test/" for n in range(400)]
    settings = {"scope__mode": "any", "limits__max_pages": 5, "store__hosts_in_memory": 20}
    crawl = crawl_of({}, lambda url: html(prose(url), f'<img src="{url}logo.png">'), seeds=seeds, **settings)
    assert len(checks(crawl)) == 5
    assert len(crawl.scheduler.host_table.hosts) <= 45


def test_a_picture_is_checked_if_a_limit_keeps_it_from_being_fetched_as_a_page():
    crawl = crawl_of({"/": ["/1", "/2", "/z.png", '<img src="/z.png">']}, limits__max_pages_per_host=2)
    assert ("/z.png" in crawl.skipped("max_pages_per_host"), checks(crawl)) == (True, {"/z.png": 1})


def test_a_host_that_keeps_answering_429_is_not_called_broken():
    assert verdicts(crawl_of({"/": [B + "/x"]}, others=lambda url: (429, {}, ""))) == {B + "/x": "host_unavailable"}


def test_an_origin_whose_check_only_redirected_is_not_set_aside_with_its_host():
    moved = {B + "/x": (301, {"location": "https://b.test/x"}, "")}
    assert crawl_of({"/": [B + "/x"]} | moved, others=lambda url: (429, {"retry-after": "86400"}, "")).set_aside == []
