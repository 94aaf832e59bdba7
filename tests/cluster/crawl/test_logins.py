"""A login goes to its host alone, and into nothing that is kept."""

import json
import os
from urllib.parse import quote

import pytest

from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, rows, run
from tests.support.server import page, redirect

pytestmark = pytest.mark.cluster

SECRETS = {"KEY": "key-4f9a1c77", "SESSION": "session-91b2e0"}
LOGIN = {"headers": {"X-Key": "${KEY}"}, "cookies": {"id": "${SESSION}"}}


def echo(hit, connection):
    said = f"{hit.headers.get('x-key')} {hit.headers.get('cookie')}"
    return page(f"<p>{said}", "/away", headers={"X-Echo": said, "Set-Cookie": "fresh=given-5d1e88aa"})


@pytest.mark.parametrize("transport", ["curl", "requests"])
def test_a_login_reaches_its_host_only_and_is_never_stored(shared_ray, server, out, tmp_path, transport):
    server.add("a.test", {"/": echo, "/away": redirect(server.url("sub.a.test")), "/back": page()})
    server.add("sub.a.test", {"/": redirect(server.url("a.test", "/back")), "/robots.txt": redirect("/none")})
    settings = {"seeds": server.url("a.test"), "scope.mode": "any", "fetch.transport": transport}
    (tmp_path / "job.yaml").write_text(
        json.dumps(ON_LOOPBACK | NO_DELAYS | settings | {"fetch.hosts": {"a.test": LOGIN}})
    )
    done = run("crawl", tmp_path / "job.yaml", "--out", out, env=os.environ | SECRETS)
    assert done.returncode == 0, done.stderr
    assert server.paths("a.test")[-1] == "/back"
    for hit in server.hits:
        assert [secret in str(hit.headers) for secret in SECRETS.values()] == [hit.host == "a.test"] * 2

    kept = [
        done.stdout,
        done.stderr,
        (out / "crawl.json").read_text(),
        *rows(out, f"from '{out}/fetches/**/*.parquet'"),
    ]
    assert "X-Key" in kept[2]
    assert [secret for secret in [*SECRETS.values(), "given-5d1e88aa"] if secret in str(kept)] == []
    resumed = run("crawl", "--out", out)
    assert (resumed.returncode, "KEY is not set" in resumed.stderr) == (2, True)


def test_a_literal_password_is_asked_for_again(crawl, server, out):
    server.add("a.test", {"/": page()})
    crawl(server.url("a.test"), fetch__hosts={"a.test": {"username": "ann", "password": "open sesame"}})
    assert "sesame" not in (out / "crawl.json").read_text()
    assert "fetch.hosts.a.test.password" in run("crawl", "--out", out).stderr


def test_echoed_secrets_are_not_stored_and_a_resumed_crawl_requests_the_true_urls(crawl, server, out):
    key, session = "key-4f9a1c77+d2", "given5d1e88aa"
    login = {"Set-Cookie": f"sid={session}; Path=/"}

    def home(hit, connection):
        said = f"<p>{hit.headers['x-api-key']} {session}"
        return page(said, f"/next?k={quote(key)}", f"/mine?s={session}", server.url("b.test"), headers=login)

    server.add("a.test", {"/": home})
    settings = {"fetch__headers": {"X-Api-Key": key, "X-Team": "blue"}, "scope__mode": "any", "sitemaps": False}
    seeds = server.url("a.test"), server.url("a.test", f"/seed?k={key}")
    crawl(*seeds, limits__max_depth=0, **settings)
    crawl(**settings)
    assert {f"/next?k={quote(key)}", f"/mine?s={session}", f"/seed?k={key}"} < set(server.paths("a.test"))
    sent = {(hit.host, hit.headers.get("x-api-key"), hit.headers["x-team"]) for hit in server.hits}
    assert sent == {("a.test", key, "blue"), ("b.test", None, "blue")}
    kept = str([(out / "crawl.json").read_text(), rows(out, "from _fetches"), rows(out, "from _decisions")])
    assert [part for part in ("4f9a1c77", session) if part in kept] == []


def test_a_sessions_credentials_in_links_are_not_stored_and_are_put_back_after_a_resume(crawl, server, out):
    token, cookie = "tok4f9a1c77d2", "given5d1e88aa"
    links = f"/next?access_token={token}", f"/mine/{cookie}", server.url("b.test", f"/{cookie}")
    server.add("a.test", {"/": page(f"<p>{token} {cookie}", *links), links[0]: page(), links[1]: page()})
    settings = {"plugins__session": "tests.support.plugins:session_with_secrets", "scope__mode": "any"}
    crawl(server.url("a.test"), limits__max_depth=0, sitemaps=False, **settings)
    summary = crawl(sitemaps=False, **settings)
    assert (summary.pages, summary.failed) == (3, {"plugin_error": 1})
    assert (server.paths("b.test"), set(links[:2]) < set(server.paths("a.test"))) == (["/robots.txt"], True)
    kept = str([rows(out, "from _fetches"), rows(out, "from _decisions")])
    assert (token in kept, cookie in kept, "<session.Authorization>" in kept) == (False, False, True)


@pytest.mark.parametrize("session", [None, "tests.support.plugins:session"])
def test_a_link_that_echoes_a_cookie_of_fetch_headers_is_fetched(crawl, server, out, session):
    value = "v1:4f9a1c77d2e0b3865a"
    server.add("a.test", {"/": page(f"/mine/{value}"), f"/mine/{value}": page()})
    summary = crawl(server.url("a.test"), fetch__headers={"Cookie": f"user={value}"}, plugins__session=session)
    assert (summary.pages, summary.skipped) == (2, {})
    assert "4f9a1c77" not in str(rows(out, "from _fetches"))
