from itertools import pairwise

import pytest

from raycrawl.records.history import HostHistory
from raycrawl.records.leases import LeaseReport
from raycrawl.store.tables.schema import fetch_row
from raycrawl.web.urls import origin_of
from tests.support.members_site import ACCOUNT, HTML, PASSWORD, LoginCrawl, MembersSite, redirect
from tests.support.paper_crawl import ROOT, html
from tests.support.virtual import REFUSED, TIMED_OUT


def steps(crawl):
    return [(each.request.method, each.request.url) for each in crawl.fetches if each.request.kind == "login"]


def on_post(*replies):
    """A route that gives these replies to the first posts."""
    left = list(replies)
    return lambda request, is_member: left.pop(0) if request.method == "POST" and left else None


@pytest.mark.parametrize("success", ["a.account", None])
def test_the_right_form_is_posted_once_and_politely_before_any_page(success):
    crawl = LoginCrawl(site := MembersSite(), form={"success": success}, politeness__delay=2, shards=2)
    assert crawl.paths[:5] == ["/robots.txt", "/login", "/login", "/", "/"]
    assert steps(crawl) == [("GET", f"{ROOT}/login"), ("POST", f"{ROOT}/login"), ("GET", f"{ROOT}/")]
    assert sorted(crawl.pages) == sorted(["/", *site.paths])
    headers = dict(site.requests[2].login.headers)
    assert (headers["Referer"], headers["Origin"]) == (f"{ROOT}/login", ROOT)
    assert min(later - earlier for earlier, later in pairwise(crawl.times)) >= 2


@pytest.mark.parametrize("form", ["method=post", "method=get"])
def test_no_row_holds_a_secret(form):
    echo = lambda request, is_member: (200, HTML, html(f"A reader, {PASSWORD}", ACCOUNT))  # noqa: E731
    crawl = LoginCrawl(site := MembersSite(form=form, routes={"/item/1": echo}))
    rows = [fetch_row(each, "id", 1, final=False, keep_body=True) for each in crawl.fetches[:4]]
    stored = repr([rows, crawl.fetches[4:], crawl.decisions])
    assert len(site.posts) == 1 and "s3cret" not in stored and "10000000000000" not in stored
    assert crawl.kept["/item/1"].text.startswith(b"A reader, ***")
    assert crawl.fetches[2].request.body is None and crawl.paths[2] == "/login"


@pytest.mark.parametrize("success", ["a.account", None])
@pytest.mark.parametrize(
    "reply", [None, (401, {}, ""), (403, {}, ""), (422, {}, ""), redirect("/login?failed=1"), redirect("/login")]
)
def test_a_refusal_stops_that_host_after_one_post(success, reply):
    site = MembersSite(routes={"/login": on_post(reply), "http://b.test/": (200, HTML, html("Another site"))})
    crawl = LoginCrawl(site, [f"{ROOT}/", "http://b.test/"], form={"success": success}, password="wrong-one")
    assert len(site.posts) == 1 and crawl.pages == ["http://b.test/"]
    (cause,) = crawl.set_aside
    assert "the login was refused" in cause and "fetch.hosts.a.test.form" in cause
    assert len(crawl.scheduler.host_table.origins[ROOT].queue) == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, HTML, html("Wrong password. Go back.")), "says that the credentials are wrong"),
        ((200, HTML, html("No. Go back.")), "gave no access"),
        (redirect("/"), "gave no access"),
        (redirect("/flash", set_cookie="flash=1"), "gave no access"),
        ((429, {}, "Wrong password"), "was refused"),
        ((500, {}, '{"error": "invalid credentials"}'), "was refused"),
        ((403, {}, "Invalid CSRF token or password"), "was refused"),
    ],
)
def test_an_unusual_refusal_is_not_posted_again_on_a_site_with_public_pages(reply, cause):
    site = MembersSite(routes={"/login": on_post(reply), "/flash": (200, HTML, html("Invalid email or password."))})
    site.routes["/"] = (200, HTML, html("Public", *site.paths))
    crawl = LoginCrawl(site, form={"success": None})
    assert len(site.posts) == 1 and set(crawl.kept) <= {"/"} and cause in crawl.set_aside[0]


@pytest.mark.parametrize("landing", [(200, {}, '{"ok": true}'), (200, HTML, html("Thanks")), (404, {}, "")])
@pytest.mark.parametrize("success", ["a.account", "a.other"])
def test_success_may_match_the_front_page_in_place_of_the_landing(landing, success):
    members = MembersSite(3, routes={"/profile": landing})

    def site(request, cookie):
        status, headers, body = members(request, cookie)
        return status, headers | {"location": "/profile"} if request.method == "POST" else headers, body

    crawl = LoginCrawl(site, form={"success": success})
    assert len(members.posts) == 1
    if success == "a.account":
        assert len(crawl.pages) == 4
    else:
        assert not crawl.kept and "matches nothing on http://a.test/profile" in crawl.set_aside[0]


def test_two_ports_of_a_host_keep_their_sessions_apart():
    members = {f"{ROOT}:{port}": MembersSite(80) for port in (81, 82)}

    def site(request, cookie):
        status, headers, body = members[origin_of(request.url)](request, cookie)
        return status, {name: value.removesuffix("; Domain=a.test") for name, value in headers.items()}, body

    crawl = LoginCrawl(site, [f"{origin}/" for origin in members], hosts=members)
    assert [len(each.posts) for each in members.values()] == [1, 1] and len(crawl.pages) == 162


@pytest.mark.parametrize(
    ("routes", "form", "cause"),
    [
        (
            {},
            {"fields": {"email": "x"}},
            "no form on http://a.test/login has the fields email; its forms have: q; user",
        ),
        ({"/login": (404, {}, "")}, {}, "gave no form (HTTP 404)"),
        ({"/login": (500, {}, "")}, {}, "HTTP 500"),
        ({"/login": redirect("/login")}, {}, "redirects without end"),
        ({"/login": redirect("http://sso.test/?secret=1")}, {}, "leads to another site, http://sso.test"),
        (
            {"/robots.txt": (200, {}, "User-agent: *\nDisallow: /login")},
            {},
            "robots.txt forbids it; if the site is yours, set `own: true`",
        ),
        ({}, {"success": "form"}, "`success` matches http://a.test/login before any login"),
    ],
)
def test_a_form_that_cannot_be_posted_is_explained(routes, form, cause):
    crawl = LoginCrawl(site := MembersSite(routes=routes), form=form)
    assert not site.posts and not crawl.kept and cause in crawl.set_aside[0]


def test_an_owner_logs_in_despite_robots_txt():
    site = MembersSite(routes={"/robots.txt": (200, {}, "User-agent: *\nDisallow: /login")})
    assert len(LoginCrawl(site, own=True).pages) == 31


@pytest.mark.parametrize(
    ("action", "cause"), [("https://cdn.a.test/login", "the job does not name"), ("http://a.test/login", "from HTTPS")]
)
@pytest.mark.parametrize("way", ["action", "307", "query"])
def test_credentials_stay_on_their_host_and_on_https(action, cause, way):
    routes = {"/login": on_post(redirect(action, 307) if way == "307" else redirect(f"{action}?p=s3cret+%26+long"))}
    site = MembersSite(form=f"method=post action={action}") if way == "action" else MembersSite(routes=routes)
    crawl = LoginCrawl(site, ["https://a.test/"])
    assert all(each.url.startswith("https://a.test/") for each in site.requests)
    assert cause in crawl.set_aside[0] and "s3cret" not in crawl.set_aside[0]


def test_the_form_may_be_on_a_host_of_the_domain_that_the_job_names():
    site = MembersSite(routes={"http://id.a.test/": redirect(f"{ROOT}/")})
    crawl = LoginCrawl(site, form={"url": "http://id.a.test/login"})
    assert len(site.posts) == 1 and len(crawl.pages) == 31
    assert crawl.paths.index("http://id.a.test/robots.txt") < crawl.paths.index("http://id.a.test/login")


def test_a_form_on_a_dead_host_stops_the_host_that_needs_it():
    site = MembersSite(routes={"http://id.a.test/robots.txt": REFUSED})
    site.routes["/robots.txt"] = (404, {}, "")
    assert "cannot log in at http://id.a.test/login" in LoginCrawl(site, form={"url": "//id.a.test/login"}).set_aside[0]


def test_two_origins_of_a_host_share_one_login():
    site = MembersSite(routes={f"{ROOT}/login": redirect("https://a.test/login", 301)})
    crawl = LoginCrawl(site, [f"{ROOT}/", "https://a.test/"])
    assert len(site.posts) == 1 and len(crawl.pages) == 62


def test_a_refresh_after_the_post_is_followed():
    notice = (200, HTML, '<meta http-equiv="Refresh" content="2; url=/item/0">Welcome')
    left = [notice]
    site = MembersSite(routes={"/": lambda request, is_member: left.pop() if left else None})
    assert len(LoginCrawl(site).pages) == 31 and len(site.posts) == 1


@pytest.mark.parametrize(
    "failure",
    [
        TIMED_OUT,
        (503, {}, ""),
        (419, {}, ""),
        (403, HTML, "<h1>Forbidden</h1><p>CSRF verification failed. Request aborted."),
        (200, HTML, "<p>The form has expired.<form><input name=user><input name=password></form>"),
    ],
)
def test_a_post_with_no_clear_answer_or_a_stale_token_is_repeated_once_from_a_fresh_form(failure):
    crawl = LoginCrawl(site := MembersSite(routes={"/login": on_post(failure)}))
    assert len({post["csrf"] for post in site.posts}) == 2 and len(crawl.pages) == 31
    crawl = LoginCrawl(site := MembersSite(routes={"/login": on_post(*[failure] * 9)}))
    assert len(site.posts) == 2 and "posted twice" in crawl.set_aside[0]


def test_a_post_that_never_left_is_made_again():
    assert len(LoginCrawl(MembersSite(routes={"/login": on_post(REFUSED, REFUSED)})).pages) == 31


def test_a_post_that_is_lost_with_its_task_counts_as_sent():
    crawl = LoginCrawl(site := MembersSite(), runs=False)
    scheduler, posts = crawl.scheduler, 0
    for now in range(0, 3000, 100):
        for lease in scheduler.lease(1, 1, now):
            if not lease.requests:
                scheduler.settle(LeaseReport(lease.id, lookup=crawl.look_up("a.test", None, now)), now)
            elif lease.requests[0].method == "POST":
                posts += 1
                scheduler.lose_task(1, now)
            else:
                scheduler.settle(LeaseReport(lease.id, (crawl.result_of(lease.requests[0]),)), now)
    assert posts == 2 and not site.posts
    assert "its task was lost" in scheduler.take_decisions()[-1].detail


def test_a_rebuilt_shard_does_not_post_what_was_refused():
    crawl = LoginCrawl(site := MembersSite(), runs=False)
    crawl.scheduler.restore_host(HostHistory("a.test", 0, 0, 0, 0, login_failure="the login was refused"), 0)
    assert crawl.driver.run(until=1000)
    assert not site.posts and crawl.set_aside == ["the login was refused"]
