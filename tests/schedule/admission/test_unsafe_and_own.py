"""Links that are left alone with a login, and rules that an owner may ignore."""

import pytest

from raycrawl.errors import BadInput
from tests.support.jobs import job
from tests.support.paper_crawl import ROOT, PaperCrawl, html, prose

LOGIN = {"fetch__hosts": {"a.test": {"cookies": {"session": "s"}}}, "sitemaps": False}


def linking_to(*links):
    return lambda path: html(prose(path), *links * (path == "/"))


@pytest.mark.parametrize(
    "link",
    [
        "/logout",
        "/users/sign_out",
        "/Account/LogOff.aspx",
        "/order/7/delete",
        "/deleteOrder.do?id=7",
        "/cart/remove-item/7",
        "/mail/7/archive",
        "/doku.php?do=logout",
        "/index.php?route=account/logout",
        "/shop?add-to-cart=7",
        "/admin?action=trash&amp;post=7",
        "/konto/abmelden",
        "/account/delete-your-account",
        "/cart/add/7",
        "<a href=/go/7>Log out alice@a.test</a>",
        '<a href=/go/7>Delete "Quarterly sales report"</a>',
        "<a href=/go/7><i class='fa fa-trash'></i></a>",
        "/go?id=7&amp;_wpnonce=a8f7e6d5c4",
        "/go?id=7&amp;csrf_token=x",
        "<a href=/go/7>Log out</a>",
        "<a href=/go/7><b>Cancel</b> order #7</a>",
        "<a href=/go/7>Bestellung löschen</a>",
        "<a href=/go/7>ログアウト</a>",
        "<a href=/go/7><img src=bin.png alt=Delete></a>",
        "<a href=/go/7 data-method=post>Go</a>",
        "<a href=/go/7 data-turbo-confirm='Sure?'>Go</a>",
        "<a href=/go/7 onclick='return confirm(1)'>Go</a>",
    ],
)
def test_a_link_that_changes_something_is_skipped_with_a_login_alone(link):
    crawl = PaperCrawl(linking_to(link), **LOGIN)
    assert (crawl.paths, len(crawl.skipped("unsafe"))) == (["/robots.txt", "/"], 1)
    assert len(PaperCrawl(linking_to(link)).pages) == 2
    assert len(PaperCrawl(linking_to(link), scope__allow_unsafe="a.test", **LOGIN).pages) == 2


@pytest.mark.parametrize(
    "link",
    [
        "<a href=/docs/how-to-delete-a-file>How to delete a file</a>",
        "<a href=/docs/how-to-delete-a-file>Delete files</a>",
        "/blog/why-we-log-out-idle-users",
        "/orders/cancelled",
        "/deleted-scenes",
        "/2024/05/star-wars",
        "/people/ban-ki-moon",
        "/docs/git-reset",
        "<a href=/issues/7>Remove unused imports</a>",
        "/archive/2026",
        "/search?q=delete",
        "/list?page_token=a8f7e6d5c4b3",
        "<a href=/orders/7 data-method=delete>Delete</a><a href=/orders/7>Order 7</a>",
    ],
)
def test_a_link_that_only_speaks_of_it_is_followed(link):
    assert len(PaperCrawl(linking_to(link), **LOGIN).pages) == 2


def test_a_redirect_to_log_out_is_not_followed_but_a_seed_is():
    crawl = PaperCrawl(lambda path: (301, {"location": "/logout"}, ""), [ROOT + "/a/delete"], **LOGIN)
    assert (list(crawl.skipped("unsafe")), crawl.paths[-1]) == (["/logout"], "/a/delete")


@pytest.mark.parametrize(
    ("rule", "link", "is_followed"),
    [
        ({"parameter": "token"}, "/?token=a8f7e6d5c4b3a2f1", True),
        ({"parameter": "nonce"}, "/?nonce=7", True),
        ({}, "/?token=a8f7e6d5c4b3a2f1&limit=20", True),
        ({}, "/?token=a8f7e6d5c4b3a2f1&id=7", False),
        ({"parameter": "token"}, "/?token=a8f7e6d5c4b3a2f1&id=7", False),
        ({"parameter": "token"}, "/go?token=a8f7e6d5c4b3a2f1", False),
        ({"parameter": "token", "urls": "/api"}, "/?token=a8f7e6d5c4b3a2f1", False),
        ({"parameter": "page"}, "/?page=logout", False),
    ],
)
def test_the_cursor_of_a_follow_rule_is_no_csrf_token(rule, link, is_followed):
    crawl = PaperCrawl(linking_to(link), follow=[{"json": "next"} | rule], **LOGIN)
    assert (link in crawl.pages) == is_followed


def test_a_cookie_for_every_host_is_a_login_too():
    assert PaperCrawl(linking_to("/logout"), fetch__headers={"Cookie": "s=1"}).skipped("unsafe")


def test_an_owner_may_ignore_nofollow_and_robots_txt_on_that_host_alone():
    def site(path):
        if path.endswith("/robots.txt"):
            return 200, {"content-type": "text/plain"}, "User-agent: *\nDisallow: /private\nCrawl-delay: 2"
        return html(prose(path), "<a rel=nofollow href=/next>next</a>", "/private", "/logout")

    seeds = [ROOT + "/", "http://www.a.test/"]
    crawl = PaperCrawl(site, seeds, sitemaps=False, fetch__hosts={"a.test": {"own": True}})
    assert {path for path in crawl.pages if path.startswith("/")} == {"/", "/next", "/private", "/logout"}
    assert (list(crawl.skipped("nofollow")), list(crawl.skipped("robots"))) == (
        ["http://www.a.test/next"],
        ["http://www.a.test/private"],
    )
    assert crawl.scheduler.host_table.hosts["a.test"].delay(crawl.job.politeness) == 2


@pytest.mark.parametrize("name", ["*", "*.a.test"])
def test_own_takes_no_wildcard(name):
    with pytest.raises(BadInput, match="no path or wildcard"):
        job(fetch={"hosts": {name: {"own": True}}})
