"""What is masked, what is left alone, and that decisions are made on the true response."""

import json

import pytest

from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Extracted, Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request, StoredVersion
from raycrawl.store.tables.schema import FETCHES, fetch_row
from raycrawl.web.http import cookies
from raycrawl.web.http.logins import Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.http.validators import version_hash_of
from tests.support.jobs import job
from tests.support.paper_crawl import PaperCrawl, html

TOKEN = "4f9a1c77d2e0"
LOGIN = {"fetch__hosts": {"a.test": {"headers": {"X-Key": "${KEY}"}}}}


def stored(body, headers=(), *, set_cookie=None, set_by=None, stored_version=None, url="http://a.test/", **settings):
    settings, request = job(**settings), Request(url, 1, stored_version=stored_version)
    masking = Masking(settings, Logins(settings.fetch.hosts, {"KEY": TOKEN}))
    jar = cookies.updated((), set_by or url, set_cookie, 0) if set_cookie else ()
    fetch = Fetch(request, Result(Outcome.OK, 200), 0.0, headers={"content-type": "text/html", **dict(headers)})
    return masking.to_store(ResponseReader(settings).read(fetch, body), request, jar)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("settings", [LOGIN, {"fetch__headers": {"X-Api-Key": TOKEN}}])
def test_no_column_holds_a_secret(encoding, settings):
    page = (
        f"\ufeff<title>{TOKEN}</title><meta name=description content={TOKEN}><link rel=canonical href=/?c={TOKEN}>"
        f'<script type=application/ld+json>{{"key": "{TOKEN}"}}</script><p>{TOKEN}<a href=/{TOKEN}>{TOKEN}</a>'
    )
    fetch = stored(page.encode(encoding), {"x-echo": TOKEN}, **settings)
    assert fetch.body == page.replace(TOKEN, "*" * 12).encode(encoding)
    row = dict(zip(FETCHES.names, fetch_row(fetch, "1", 1, final=True, keep_body=True), strict=True))
    assert [name for name, value in row.items() if TOKEN in str(value)] == []
    assert json.loads(row["json_ld"]) == [{"key": "*" * 12}]


def test_a_password_is_masked_in_the_pages_own_encoding():
    login = {"a.test": {"username": "ann", "password": "пароль-2026"}}
    fetch = stored("<meta charset=windows-1251><p>это пароль-2026".encode("cp1251"), fetch__hosts=login)
    assert fetch.body.decode("cp1251").endswith("это ***********")


def test_fields_stay_json():
    settings = job(fetch__headers={"X-Pin-Key": "12345678"})
    fields = Extracted(fields='{"pin": 12345678, "said": "is 12345678", "n": 1}')
    fetch = Fetch(Request("http://a.test/"), Result(Outcome.OK, 200), 0.0, extracted=fields)
    masked = Masking(settings).to_store(fetch, fetch.request, ()).extracted.fields
    assert json.loads(masked) == {"pin": None, "said": "is ********", "n": 1}


def test_a_session_cookie_is_masked_only_for_a_host_with_a_login():
    body, cookie = b"<p>given-5d1e88aa dark-mode<a href=/?s=given-5d1e88aa>k</a>", "sid=given-5d1e88aa\ntheme=dark-mode"
    fetch = stored(body, set_cookie=cookie, **LOGIN)
    assert (fetch.body, list(fetch.links.anchors)) == (
        body.replace(b"given-5d1e88aa", b"*" * 14),
        ["http://a.test/?s=<cookie.sid>"],
    )
    assert stored(body, set_cookie=cookie).body == body


@pytest.mark.parametrize("settings", [LOGIN, {"fetch__headers": {"X-Api-Key": TOKEN}}])
def test_a_session_cookie_for_a_whole_domain_is_masked_on_a_sibling_host(settings):
    body, cookie = b"<p>given-5d1e88aa<a href=/?s=given-5d1e88aa>k</a>", "sid=given-5d1e88aa; Domain=a.test"
    headers = {"set-cookie": cookie}
    fetch = stored(body, headers, set_cookie=cookie, set_by="http://a.test/", url="http://shop.a.test/", **settings)
    assert list(fetch.links.anchors) == ["http://shop.a.test/?s=<cookie.sid>"]
    assert "5d1e88aa" not in str(fetch)


def test_a_login_makes_no_secret_of_the_cookies_of_another_domain():
    body = b"<p>given-5d1e88aa"
    assert stored(body, set_cookie="sid=given-5d1e88aa; Domain=b.test", url="http://b.test/", **LOGIN).body == body


@pytest.mark.parametrize(("attribute", "value", "missing"), [("; Domain=a.test", TOKEN, None), ("", "", "cookie.sid")])
def test_a_cookie_is_put_back_only_for_a_host_that_gets_it(attribute, value, missing):
    masking, jar = Masking(job()), cookies.updated((), "http://a.test/", f"sid={TOKEN}{attribute}", 0)
    request = Request("http://shop.a.test/?s=<cookie.sid>", trail=("http://a.test/?s=<cookie.sid>",))
    true_request = masking.true_request(request, jar)
    assert true_request.url == masking.true_url(request.url, jar) == f"http://shop.a.test/?s={value}"
    assert true_request.trail == (f"http://a.test/?s={TOKEN}",)
    assert masking.missing_secret(request.url, jar) == missing


def test_a_page_that_echoes_a_secret_is_unchanged_on_a_revisit():
    body = f"<p>{TOKEN}".encode()
    digest = fetch_row(stored(body, **LOGIN), "1", 1, final=True, keep_body=True)[FETCHES.names.index("digest")]
    assert (
        stored(body, stored_version=StoredVersion("1", digest, version_hash_of(digest, {})), **LOGIN).result.outcome
        == "unchanged"
    )


def test_a_password_that_is_a_word_changes_no_rule_link_or_text():
    pages = {
        "/robots.txt": (200, {"content-type": "text/plain"}, "User-agent: *\nDisallow: /\nAllow: /postgresql"),
        "/postgresql": html("postgresql", "/postgresql/install", "/private", title="postgresql"),
        "/postgresql/install": html("steps"),
    }
    login = {"a.test": {"username": "ann", "password": "postgresql"}}
    crawl = PaperCrawl(pages.get, ["http://a.test/postgresql"], fetch__hosts=login)
    assert (crawl.paths, crawl.fetches[1].title) == (list(pages), "postgresql")


def test_rules_and_requests_see_the_true_url_and_nothing_else_does():
    pages, asked = (
        {
            "/robots.txt": (200, {"content-type": "text/plain"}, f"User-agent: *\nDisallow: /{TOKEN}/no"),
            "/": (302, {"location": f"/{TOKEN}/first"}, ""),
            f"/{TOKEN}/first": html("first", "next", "no", "excluded", f"/?token={TOKEN}"),
            f"/{TOKEN}/next": html("next", "first"),
            f"/?token={TOKEN}": html("Our own token is no CSRF token."),
        },
        [],
    )
    crawl = PaperCrawl(
        lambda path: asked.append(path) or pages.get(path),
        environment={"KEY": TOKEN},
        sitemaps=False,
        scope__exclude=f"{TOKEN[-4:]}/excluded",
        **LOGIN,
    )
    assert asked == list(pages)
    assert (list(crawl.skipped("robots")), list(crawl.skipped("excluded"))) == (["/<KEY>/no"], ["/<KEY>/excluded"])
    assert TOKEN not in str(crawl.decisions)


@pytest.mark.parametrize(
    ("url", "cookie"),
    [
        ("http://a.test/", "last_viewed=sku-2026-0001; HttpOnly"),
        ("http://a.test/", "author=sku-2026-0001"),
        ("http://a.test/sku-2026-0001", "session_item=sku-2026-0001"),
    ],
)
def test_a_cookie_that_names_an_item_is_no_secret(url, cookie):
    fetch = stored(b"<a href=/sku-2026-0001/reviews>k</a>", set_cookie=cookie, url=url, **LOGIN)
    assert list(fetch.links.anchors) == ["http://a.test/sku-2026-0001/reviews"]


def test_literal_cookies_of_a_login_are_masked():
    login = {"a.test": {"cookies": {"session": "482915736204", "auth": "hunter!2024x", "lang": "en-GB-oxendict"}}}
    fetch = stored(b"<p>482915736204 hunter!2024x en-GB-oxendict", fetch__hosts=login)
    assert fetch.text == b"************ ************ en-GB-oxendict"


def test_a_url_whose_cookie_is_not_to_be_had_is_skipped_and_not_requested_without_it():
    crawl = PaperCrawl(
        lambda path: html(path), ["http://a.test/s/<cookie.sid>/1"], sitemaps=False, **LOGIN, environment={"KEY": TOKEN}
    )
    assert (crawl.paths, list(crawl.skipped("missing_secret"))) == (["/robots.txt", "/"], ["/s/<cookie.sid>/1"])
