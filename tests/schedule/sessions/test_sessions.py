import pytest

from raycrawl.config.commands import Overrides
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.leases import LeaseReport, ProcessingReport
from raycrawl.records.logins import LoginResult, Sign
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import AssetContext
from raycrawl.records.requests import Request
from raycrawl.web.http.payloads import Payload, with_payload
from tests.support.members_site import ACCOUNT, HTML, LoginCrawl, MembersSite, redirect
from tests.support.paper_crawl import html, prose

WAYS = ["redirect", "two redirects", "form 200", "form 401", "form 403", "bare 401", "bare 403"]
PRIVATE = [f"/private/{n}" for n in range(20)]
either = pytest.mark.parametrize("success", ["a.account", None])


def assert_whole(crawl, site):
    kept = crawl.kept
    assert not crawl.set_aside
    assert [path for path in site.paths if not (kept[path].text or b"").startswith(b"For members")] == []
    assert crawl.scheduler.host_table.pages == sum(each.result.outcome == "ok" for each in kept.values())


@pytest.mark.parametrize("lifetime", [4, 13])
@pytest.mark.parametrize(
    ("way", "success"),
    [
        *((way, each) for way in WAYS for each in ("a.account", None)),
        ("silent", "a.account"),
        ("bare 404", "a.account"),
    ],
)
def test_a_session_that_keeps_ending_loses_no_page(way, success, lifetime):
    crawl = LoginCrawl(site := MembersSite(40, lifetime, way), form={"success": success})
    assert_whole(crawl, site)
    assert len({post["csrf"] for post in site.posts}) == len(site.posts) <= 2 + 42 / (lifetime - 2)


@either
@pytest.mark.parametrize(
    "reply",
    [
        (419, {}, ""),
        (440, {}, ""),
        (200, HTML, html("Your session has expired.")),
        (200, HTML, '<meta http-equiv="refresh" content="0; url=/login">'),
        (200, {"content-type": "application/json"}, '{"error": "not logged in"}'),
    ],
)
def test_a_notice_in_place_of_a_page_is_a_sign_of_a_lost_session(success, reply):
    site = MembersSite(12, lifetime=8)
    site.routes = dict.fromkeys(["/", *site.paths], lambda request, is_member: None if is_member else reply)
    assert_whole(LoginCrawl(site, form={"success": success}, follow=[{"json": "next"}]), site)


@either
@pytest.mark.parametrize("shows_form", [True, False])
@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ((403, {}, ""), "http_error"),
        ((401, {}, ""), "http_error"),
        (redirect("/login"), "redirect"),
        ((200, HTML, html("You must be logged in as an editor.")), "ok"),
        ((200, HTML, "<form><input name=user><input type=password name=password></form>"), "ok"),
        ((200, HTML, "<title>Sign in to the forum</title><form><input type=password name=pin></form>"), "ok"),
    ],
)
def test_what_members_do_not_get_either_causes_no_login(success, shows_form, reply, outcome):
    site = MembersSite(routes=dict.fromkeys(PRIVATE, reply), links=PRIVATE)
    site.shows_members_the_form = shows_form
    crawl = LoginCrawl(site, form={"success": success}, traps__enabled=False)
    assert_whole(crawl, site)
    assert len(site.posts) == 1
    assert {crawl.kept[path].result.outcome for path in PRIVATE} == {outcome}


@either
@pytest.mark.parametrize("lifetime", [7, 10, 23])
@pytest.mark.parametrize("way", ["redirect", "bare 403"])
def test_forbidden_pages_are_told_from_lost_sessions(success, way, lifetime):
    site = MembersSite(60, lifetime, way)
    forbidden = site.paths[3::4]
    site.routes = dict.fromkeys(forbidden, lambda request, is_member: (403, {}, "") if is_member else None)
    site.links, site.paths = site.paths, []
    site.routes |= {path: members_page for path in site.links if path not in forbidden}
    crawl = LoginCrawl(site, form={"success": success})
    assert not crawl.set_aside
    assert {path: crawl.kept[path].result.status for path in site.links} == {
        path: 403 if path in forbidden else 200 for path in site.links
    }


def members_page(request, is_member):
    return (200, HTML, html(prose(request.url), ACCOUNT)) if is_member else None


@pytest.mark.parametrize("lifetime", [9, 30, 10**6])
def test_success_may_match_only_the_front_page(lifetime):
    site = MembersSite(100, lifetime, "silent")
    plain = lambda request, is_member: (200, HTML, html(f"For members {prose(request.url)}")) if is_member else None  # noqa: E731
    site.routes = dict.fromkeys(site.paths, plain)
    assert_whole(LoginCrawl(site), site)
    assert lifetime < 10**6 or (len(site.posts) == 1 and len(site.requests) < 125)


def test_a_greeting_that_is_shown_once_causes_no_loop():
    site = MembersSite()

    def front_page(request, is_member):
        is_greeted = site.requests[-2].method == "POST"
        return (200, HTML, html("Home", *site.paths, "<b>Hello</b>" if is_greeted else "/")) if is_member else None

    site.routes["/"] = front_page
    assert_whole(LoginCrawl(site, form={"success": "b"}), site)
    assert len(site.posts) <= 2


def test_a_public_front_page_does_not_hide_a_loss():
    site = MembersSite(lifetime=3)
    site.routes["/"] = (200, HTML, html("Public", *site.paths))
    assert_whole(LoginCrawl(site, form={"success": None}), site)


def test_a_public_site_with_forbidden_pages_is_logged_in_to_twice_at_most():
    routes = dict.fromkeys(PRIVATE, redirect("/login")) | {"/": (200, HTML, html("Public", *PRIVATE))}
    crawl = LoginCrawl(site := MembersSite(routes=routes), form={"success": None})
    assert len(site.posts) <= 2 and len(crawl.kept) == 21 and not crawl.set_aside


def test_a_session_that_ends_at_once_stops_the_host():
    crawl = LoginCrawl(site := MembersSite(lifetime=1))
    assert len(site.posts) == 2 and not crawl.kept and "gave no access" in crawl.set_aside[0]


def test_a_password_that_stops_working_is_posted_once_more():
    site = MembersSite(lifetime=10)
    site.routes["/login"] = lambda request, is_member: (403, {}, "") if len(site.posts) > 1 else None
    crawl = LoginCrawl(site)
    assert len(site.posts) == 2 and len(crawl.kept) == 9 and "refused" in crawl.set_aside[0]


def test_a_sitemap_waits_for_the_session_too():
    sitemap = (200, {}, "<urlset><url><loc>http://a.test/unlinked</loc></url></urlset>")
    routes = {"/sitemap.xml": lambda request, is_member: sitemap if is_member else None, "/unlinked": members_page}
    site = MembersSite(3, 2, routes=routes)
    assert "/unlinked" in LoginCrawl(site).pages


def test_sessions_that_are_used_up_by_sitemaps_count_as_useful():
    def sitemap(request, is_member):
        return (200, {}, "<urlset></urlset>") if is_member else None

    sitemaps = [f"/map-{n}.xml" for n in range(6)]
    robots = "".join(f"Sitemap: http://a.test{path}\n" for path in sitemaps)
    site = MembersSite(3, 2, routes=dict.fromkeys(sitemaps, sitemap) | {"/robots.txt": (200, {}, robots)})
    assert_whole(LoginCrawl(site), site)


@either
def test_broken_links_are_fetched_once_and_cause_no_login(success):
    crawl = LoginCrawl(site := MembersSite(links=PRIVATE), form={"success": success})
    assert len(site.posts) == 1 and all(crawl.paths.count(path) == 1 for path in PRIVATE)


def test_links_that_end_the_session_or_change_things_are_not_followed():
    crawl = LoginCrawl(site := MembersSite(links=["/logout", "/order/7/delete", "/login?next=/", "/login/"]))
    assert_whole(crawl, site)
    assert set(crawl.skipped("unsafe")) == {"/logout", "/order/7/delete"}
    assert set(crawl.skipped("excluded")) == {"/login?next=/", "/login/"}


def test_a_posted_form_that_was_turned_away_is_sent_again():
    form = with_payload("http://a.test/stock", Payload("POST", "text/plain", b"town=Bath", is_form=True))
    accepted = []

    def stock(request, is_member):
        return (accepted.append(request) or members_page(request, is_member)) if is_member else None

    site = MembersSite(0, lifetime=2, routes={"/stock": stock})
    crawl = LoginCrawl(site, ["http://a.test/", form])
    assert len(site.posts) == 2 and len(accepted) == 1
    assert crawl.kept[form.removeprefix("http://a.test")].result.status == 200


@pytest.mark.parametrize(("lifetime", "reply", "logins"), [(2, (200, {}, "[1]"), 2), (99, (401, {}, "no"), 1)])
def test_a_rendered_page_gets_what_a_member_would(lifetime, reply, logins):
    site = MembersSite(0, lifetime, "bare 401", {"/api": lambda request, is_member: reply if is_member else None})
    crawl = LoginCrawl(site)
    asset = Request("http://a.test/api", 1, kind=Kind.ASSET, asset=AssetContext("data", task=7, number=1))
    crawl.scheduler.offer_assets([asset], crawl.driver.now)
    crawl.driver.run(until=1e5)
    assert crawl.scheduler.assets.take_answers(7)[1].response.status == reply[0]
    assert len(site.posts) == logins


def test_a_host_that_is_blocked_in_mid_login_gets_no_post():
    crawl = LoginCrawl(site := MembersSite(), runs=False, politeness__delay=10)
    crawl.driver.run(until=15)
    assert crawl.paths == ["/robots.txt", "/login"]
    crawl.scheduler.apply_overrides(Overrides(blocked=frozenset({"a.test"})), crawl.driver.now)
    assert crawl.driver.run(until=1000) and not site.posts


def test_a_page_whose_scripts_show_the_login_form_is_fetched_again():
    crawl = LoginCrawl(site := MembersSite(0, lifetime=2, routes={"/app": members_page}))
    scheduler, now = crawl.scheduler, crawl.driver.now + 1
    crawl.driver.offer([Request("http://a.test/app")])
    (lease,) = scheduler.lease(2, 1, now)
    shell = Result(Outcome.OK, 200, login=LoginResult())
    scheduler.settle(LeaseReport(lease.id, (shell,), cookies=lease.cookies, unprocessed=(0,)), now)
    wall = Result(Outcome.WALL, 200, login=LoginResult(sign=Sign.LOGIN_FORM, is_rendered=True))
    scheduler.finish_processing(ProcessingReport(lease.id, 0, wall), now)
    assert crawl.driver.run(until=1e5)
    assert (len(site.posts), crawl.pages, scheduler.host_table.pages) == (2, ["/", "/app"], 2)
