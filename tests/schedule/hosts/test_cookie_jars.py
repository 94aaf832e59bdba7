import pytest

from raycrawl.records.fetches import Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request, StoredVersion
from tests.support.paper_crawl import PaperCrawl, html, prose
from tests.support.virtual import NO_ROBOTS, OK, Virtual

A, WWW, ID = "http://a.test", "http://www.site.test", "http://id.site.test"


def visit_in_turn(steps, **settings):
    """Crawl a chain of pages. Each step is a URL and its Set-Cookie. Returns the Cookie header that each was sent."""
    urls, sent = [url for url, _ in steps], {}

    def site(url, cookie):
        if url not in urls:
            return None
        sent[url], following, set_cookie = cookie, urls[urls.index(url) + 1 :][:1], dict(steps)[url]
        headers = {"content-type": "text/html"} | ({"set-cookie": set_cookie} if set_cookie else {})
        return 200, headers, html(prose(url), *following)

    PaperCrawl(site, urls[:1], scope__mode="any", **settings)
    return [sent[url] for url in urls]


@pytest.mark.parametrize("shards", [1, 3])
def test_a_page_that_sends_us_to_a_sibling_for_a_cookie_is_fetched(shards):
    def site(url, cookie):
        if url == WWW + "/":
            return html(prose("home")) if cookie == "s=1" else (302, {"location": ID + "/in"}, "")
        return (302, {"location": WWW + "/", "set-cookie": "s=1; Domain=site.test"}, "") if url == ID + "/in" else None

    assert PaperCrawl(site, [WWW + "/"], shards=shards).pages == [WWW + "/"]


@pytest.mark.parametrize(
    ("set_cookie", "to_sibling", "to_parent", "to_itself"),
    [
        ("s=1; Domain=site.test", "s=1", "s=1", "s=1"),
        ("s=1; Domain=.SITE.test", "s=1", "s=1", "s=1"),
        ("s=1", None, None, "s=1"),
        ("s=1; Domain=id.site.test", None, None, "s=1"),
        ("s=1; Domain=www.site.test", None, None, None),
        ("s=1; Domain=test", None, None, None),
        ("s=1; Domain=site.test; Secure", None, None, None),
    ],
)
def test_who_is_sent_a_cookie(set_cookie, to_sibling, to_parent, to_itself):
    others = [WWW + "/", "http://site.test/", ID + "/again", "http://othersite.test/"]
    sent = visit_in_turn([(ID + "/", set_cookie), *((url, None) for url in others)])
    assert sent == [None, to_sibling, to_parent, to_itself, None]


def test_a_sibling_can_replace_and_delete_a_cookie_of_the_domain():
    steps = [
        (ID + "/1", "s=1; Domain=site.test\nown=id"),
        (WWW + "/2", "s=2; Domain=site.test"),
        (ID + "/3", None),
        (WWW + "/4", "s=; Domain=site.test; Max-Age=0"),
        (ID + "/5", None),
    ]
    assert visit_in_turn(steps) == [None, "s=1", "s=2; own=id", "s=2", "own=id"]


def test_hosts_that_are_leased_at_once_do_not_undo_each_others_cookies():
    hosts, sent = [f"http://h{n}.site.test" for n in range(5)], []

    def site(url, cookie):
        if url.endswith("/last"):
            sent.append(cookie)
            return html(prose(url))
        headers = {"content-type": "text/html", "set-cookie": f"{url[7:9]}=1; Domain=site.test"}
        return (200, headers, html(prose(url), WWW + "/last")) if url.endswith("/") else None

    PaperCrawl(site, [host + "/" for host in hosts], scope__mode="domain")
    assert sorted(sent[0].split("; ")) == [f"h{n}=1" for n in range(5)]


def test_the_jars_of_many_domains_come_back_from_disk():
    first = [(f"http://id.site{n}.test/", f"s={n}; Domain=site{n}.test") for n in range(12)]
    second = [(f"http://www.site{n}.test/", None) for n in range(12)]
    assert visit_in_turn(first + second, store__hosts_in_memory=3)[12:] == [f"s={n}" for n in range(12)]


def test_a_cookie_that_renews_a_configured_login_stays_with_the_named_host():
    steps = [(WWW + "/", "sid=renewed; Domain=site.test\ntheme=dark; Domain=site.test"), (ID + "/", None)]
    sent = visit_in_turn([*steps, (WWW + "/2", None)], fetch__hosts={WWW: {"cookies": {"sid": "configured"}}})
    assert sent[1:] == ["theme=dark", "theme=dark; sid=renewed"]


def revisits_of(paths, answer):
    crawl = Virtual(
        A + "/", answer=lambda url, now: NO_ROBOTS if "robots" in url else answer(url.removeprefix(A))
    ).run()
    crawl.requests.clear()
    revisits = [Request(A + path, 1, stored_version=StoredVersion("1-1-1")) for path in paths]
    crawl.scheduler.intake.revisit(revisits, crawl.now)
    return [url.removeprefix(A) for url in crawl.run().pages()]


def sent_to(path):
    return Result(Outcome.REDIRECT, 302, location=A + path)


def test_a_revisit_follows_a_detour_that_leads_back_and_is_then_made_only_once_more():
    moves = {"/p": sent_to("/check"), "/check": sent_to("/set"), "/set": sent_to("/p")}
    assert revisits_of(["/p"], lambda path: moves.get(path, OK)) == ["/p", "/check", "/set", "/p"]


def test_a_site_under_maintenance_is_probed_only_a_few_times():
    paths = revisits_of([f"/{n}" for n in range(20)], lambda path: sent_to("/sorry") if path[1:].isdigit() else OK)
    assert (len(paths), paths.count("/sorry")) == (23, 3)


def test_a_siblings_cookie_does_not_replace_a_configured_login():
    steps = [(ID + "/", "sid=anonymous; Domain=site.test\ntheme=dark; Domain=site.test"), (WWW + "/", None)]
    assert visit_in_turn(steps, fetch__hosts={WWW: {"cookies": {"sid": "configured"}}})[1] == "theme=dark"


def test_a_host_with_many_cookies_does_not_push_out_those_of_its_domain():
    many = "\n".join(f"own{n}=1" for n in range(80))
    assert visit_in_turn([(WWW + "/", "s=1; Domain=site.test"), (ID + "/", many), (WWW + "/2", None)])[2] == "s=1"
