"""What a seed's redirect brings into scope."""

import pytest

from raycrawl.records.requests import Request
from raycrawl.schedule.admission.scope import Scope
from tests.support.jobs import job
from tests.support.paper_crawl import PaperCrawl, html


def moved(location):
    return 301, {"location": location}, ""


@pytest.mark.parametrize(
    ("mode", "seed", "landing", "inside", "outside"),
    [
        ("host", "a.test/", "p.test/bakery", "p.test/bakery/about", "p.test/stranger"),
        ("domain", "a.test/", "p.test/bakery/", "www.p.test/bakery/about", "shop.p.test/bakery/"),
        ("host", "a.test/", "p.test/bakery/index.html", "p.test/bakery/about", "p.test/"),
        ("host", "a.test/", "p.test/bakery.html", "p.test/bakery.html", "p.test/stranger.html"),
        ("host", "a.test/", "p.test/u/ann.lee", "p.test/u/ann.lee/posts", "p.test/u/bob"),
        ("host", "a.test/", "p.test/profile.php?id=5", "p.test/profile.php?id=5", "p.test/profile.php?id=6"),
        ("host", "a.test/", "p.test/?shop=5", "p.test/?shop=5", "p.test/stranger"),
        ("host", "a.test/", "p.test/bakery?from=a", "p.test/bakery/about", "p.test/stranger"),
        ("host", "a.test/", "p.test/?shop=5#/home", "p.test/?shop=5#/about", "p.test/?shop=6#/home"),
        ("host", "a.test/x", "b.test/#/home?tab=1", "b.test/all", "shop.b.test/"),
        ("prefix", "a.test/docs/#/v1/intro", "a.test/docs/#/v1/", "a.test/docs/#/v2/x", "a.test/#/docs/x"),
        ("host", "a.test/x", "b.test/", "b.test/all", "shop.b.test/"),
        ("host", "a.test/sitemap.xml", "b.test/sitemap.xml", "b.test/all", "shop.b.test/"),
        ("host", "a.test/", "blog.a.test/2026/", "blog.a.test/all", "shop.a.test/"),
        ("prefix", "a.test/old/", "a.test/", "a.test/old/x", "a.test/other"),
        ("prefix", "a.test/old/", "www.a.test/login.php", "a.test/old/x", "a.test/other"),
        ("prefix", "a.test/docs/v1/", "a.test/docs/", "a.test/docs/v1/x", "a.test/docs/v2/"),
        ("prefix", "a.test/old/", "a.test/new/intro.html", "a.test/new/x", "a.test/other"),
        ("prefix", "a.test/docs/", "docs.a.test/", "docs.a.test/x", "a.test/other"),
        ("prefix", "a.test/docs/intro.html", "b.test/a/intro.html", "b.test/a/x", "b.test/other"),
    ],
)
def test_the_scope_grows_no_wider_than_was_meant(mode, seed, landing, inside, outside):
    scope = Scope(job(scope__mode=mode))
    scope.add_seed(Request(f"http://{seed}"))
    scope.add_seed(Request(f"http://{landing}", hops=1, trail=(f"http://{seed}",)))
    is_refused = [bool(scope.refusal(Request(f"http://{url}", 1))) for url in (landing, inside, outside)]
    assert is_refused == [False, False, True]


@pytest.mark.parametrize(
    ("front_page", "is_whole"),
    [
        ([html("A platform", "/en/")], False),
        ([moved("/signup")], False),
        ([moved("/")] * 3, False),
        ([moved("/en/")], True),
        ([moved("/en")], True),
        ([(503, {}, ""), moved("/en/")], True),
    ],
)
def test_all_of_a_site_is_in_scope_if_its_front_page_leads_to_the_same_place(front_page, is_whole):
    pages = {
        "/": moved("http://b.test/en/"),
        "http://b.test/en": moved("/en/"),
        "http://b.test/en/": html("Bread", "about", "/de/"),
        "http://b.test/en/about": html("About"),
        "http://b.test/de/": html("Brot"),
    }
    replies = iter(front_page)
    crawl = PaperCrawl(lambda path: next(replies) if path == "http://b.test/" else pages.get(path))
    assert set(crawl.pages) == {"http://b.test/en/", "http://b.test/en/about", *["http://b.test/de/"] * is_whole}


def test_what_was_refused_before_the_front_page_answered_is_fetched():
    pages = {
        "/": moved("http://b.test/en/"),
        "http://c.test/": html("A friend", "http://b.test/de/"),
        "http://b.test/": moved("/en/"),
        "http://b.test/en/": html("Bread"),
        "http://b.test/de/": html("Brot"),
    }
    crawl = PaperCrawl(pages.get, ["http://a.test/", "http://c.test/"])
    assert list(crawl.skipped("out_of_scope")) == ["http://b.test/de/"]
    assert "http://b.test/de/" in crawl.pages


def test_a_front_page_that_robots_forbids_is_not_asked():
    pages = {
        "/": moved("http://b.test/en/"),
        "http://b.test/robots.txt": (200, {"content-type": "text/plain"}, "User-agent: *\nDisallow: /$"),
        "http://b.test/en/": html("Bread"),
    }
    crawl = PaperCrawl(pages.get)
    assert (crawl.pages, "http://b.test/" in crawl.paths) == (["http://b.test/en/"], False)


def test_redirects_that_go_on_after_a_resume_are_still_the_first_seeds():
    scope, landing = Scope(job()), "http://p.test/bakery"
    scope.add_seed(Request("http://a.test/"))
    scope.add_seed(Request(landing, hops=1, trail=("http://a.test/",)))
    scope.add_seed(Request(landing + "/", via=landing, hops=2, trail=(landing,)))
    assert scope.refusal(Request("http://p.test/stranger", 1))


def test_where_the_front_page_leads_is_no_new_prefix_either():
    pages = {"/old/": moved("/"), "/": moved("/en/"), "/en/": html("Home", "shop"), "/en/shop": html("Shop")}
    assert PaperCrawl(pages.get, ["http://a.test/old/"], scope__mode="prefix").pages == ["/en/"]
