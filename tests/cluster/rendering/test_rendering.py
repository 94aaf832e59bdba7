"""Whole crawls of small apps, in a real browser."""

from collections import Counter

import pytest

import raycrawl
from raycrawl.cluster.workers import fetch_task
from tests.support.apps import APP, app, content, data, needs_browser, script, shell
from tests.support.jobs import column, rows
from tests.support.paper_crawl import prose
from tests.support.server import response, robots

pytestmark = needs_browser


def paths(server, host, out, where="true"):
    urls = column(out, f"select url from pages where host = '{host}' and ({where})")
    return [url.removeprefix(server.url(host, "")) for url in urls]


def article(name, source, *links):
    """A page with a menu and a little text of its own, so that only a trial can tell whether `source` matters."""
    menu = "".join(f'<a href="{link}">Section</a> ' for link in links)
    return response(
        200, f"<title>{name}</title>{menu}<p>{prose(name, 30)}</p><div id=app></div><script>{source}</script>"
    )


def test_each_kind_of_site_is_crawled_whole_under_default_settings(crawl, server, out):
    history = {"/": ["/1", "/2", "/moved", "/routed"], "/1": ["/3"], "/2": [], "/3": []}
    server.add("history.test", app(history, src=server.url("cdn.test", "/app.js")))
    server.add("cdn.test", {"/app.js": script(APP, {"Cache-Control": "no-store"})})
    server.add(
        "history.test", {"/moved": shell("location.href = '/2'"), "/routed": shell("history.replaceState(0, '', '/1')")}
    )
    server.add(
        "hash.test",
        app({"/": ["#/guide", "#!/faq", "#top"]}) | {"/api/guide": content("guide", "#/"), "/api/faq": content("faq")},
    )
    # This server has only files, so it cannot answer for the path to which its router goes.
    server.add("files.test", app({"/": []}) | {"/": shell(APP + "history.replaceState(0, '', '/home')")})
    numbered = [f"/{section}/{number}" for section in ("shop", "blog") for number in range(12)]
    server.add("mixed.test", {"/": response(200, "".join(f'<a href="{path}">go</a>' for path in numbered))})
    for path in numbered:
        source = APP if "shop" in path else "fetch('/tried')"
        server.add("mixed.test", {path: article(path, source, "/", "/shop/0"), "/api" + path: content("new" + path)})

    summary = crawl(
        *map(server.url, ["history.test", "hash.test", "mixed.test", "files.test"]), extract={"heading": "h1"}
    )

    assert (summary.ended, summary.left_out) == ("finished", [])
    assert paths(server, "history.test", out, "rendered") == sorted(history)
    assert paths(server, "hash.test", out, "rendered") == ["/", "/#!/faq", "/#/guide"]
    assert paths(server, "mixed.test", out, "rendered") == sorted(numbered[:12])
    assert paths(server, "files.test", out, "rendered") == ["/"]
    assert len(paths(server, "mixed.test", out)) == 25
    assert 3 <= server.paths("mixed.test").count("/tried") <= 6
    assert rows(out, "from pages where needs_rendering or soft_404 or duplicate_of is not null") == []

    ((title, text, heading, body, dom),) = rows(
        out, f"select title, text, heading, body, dom from pages where url = '{server.url('history.test', '/3')}'"
    )
    assert (title, text, heading) == ("Title /3", f"Heading /3 {prose('/3')}", "Heading /3")
    assert server.routes["history.test", "/3"].endswith(body)
    assert "<h1>Heading /3</h1>" in dom
    redirects = column(out, "select url from urls where reason = 'redirect'")
    assert redirects == [server.url("history.test", path) for path in ("/moved", "/routed")]

    assert server.paths("cdn.test") == ["/robots.txt", "/app.js"]
    assert max(Counter(server.paths("history.test")).values()) == 1
    stored = Counter(url.partition("#")[0] for url in column(out, "select url from fetches"))
    assert stored == Counter(server.url(hit.host, hit.path) for hit in server.hits)


@pytest.mark.cluster
def test_a_page_keeps_its_plain_content_if_it_cannot_be_rendered_and_a_later_run_takes_it_up(crawl, server, out):
    links = ["/loops", "/forbidden", "/failing"]
    server.add(
        "a.test", app({"/": links, "/failing": []}) | {"/robots.txt": robots("User-agent: *\nDisallow: /private")}
    )
    server.add("a.test", {"/loops": shell("for (;;);"), "/forbidden": shell(src="/private.js")})
    server.add("a.test", {"/api/failing": response(500)})

    summary = crawl(server.url("a.test"), render__mode="never")
    assert [(each["reason"], each["urls"]) for each in summary.left_out] == [("needs_rendering", 1)]
    assert server.paths("a.test") == ["/robots.txt", "/"]

    summary = crawl(server.url("a.test"), render__mode="auto", render__timeout=3, fetch__retries=0)
    assert [(each["reason"], each["urls"]) for each in summary.left_out] == [("needs_rendering", 3)]
    left = rows(out, "select title, rendered, duplicate_of, render_error from pages where needs_rendering order by url")
    assert [row[:3] for row in left] == [("App", False, None)] * 3
    assert [cause in row[3] for cause, row in zip(["HTTP 500", "robots", "3 s"], left, strict=True)] == [True] * 3
    assert (paths(server, "a.test", out, "rendered"), "/private.js" in server.paths("a.test")) == (["/"], False)


@pytest.mark.cluster
def test_a_recrawl_renders_again_although_the_shell_has_not_changed(crawl, server, out):
    def validated(hit, connection):
        return response(304) if "if-none-match" in hit.headers else shell(headers={"ETag": '"1"'})

    server.add("a.test", app({"/": ["/1"], "/1": []}) | {"/": validated, "/1": validated})
    crawl(server.url("a.test"))
    server.add("a.test", {"/api/1": content("changed")})
    raycrawl.recrawl(out)
    assert rows(out, "select url, event from changes") == [(server.url("a.test", "/1"), "updated")]
    outcomes = "select outcome from fetches where kind = 'page' and round = "
    assert column(out, outcomes + "1") == ["ok", "unchanged"]

    (problem,) = raycrawl.recrawl(out, settings={"render.mode": "never"}).problems
    assert "render.mode is never" in problem
    assert column(out, outcomes + "2") == ["not_rendered"] * 2
    assert column(out, "select title from pages where rendered") == ["Title /", "Title changed"]


@pytest.mark.cluster
def test_tasks_that_drain_finish_their_pages_and_the_page_limit_is_exact(crawl, server, out, monkeypatch):
    monkeypatch.setattr(fetch_task, "LIFETIME", 1.5)
    routes = [f"/{number}" for number in range(30)]
    server.add("a.test", app({"/": routes} | {path: [] for path in routes}))
    summary = crawl(server.url("a.test"), limits__max_pages=20, politeness__delay=0.1)
    assert (summary.ended, len(paths(server, "a.test", out, "rendered"))) == ("max_pages", 20)
    assert (len(server.paths("a.test")), len(set(server.paths("a.test")))) == (42, 42)
    assert server.least_rest() >= 0.1


@pytest.mark.cluster
def test_a_login_serves_its_own_sites_pages_only_and_is_never_stored(crawl, server, out):
    secret, renewed = "session-91b2e0", "given5d1e88aa"

    def account(hit, connection):
        is_in = f"id={secret}" in hit.headers.get("cookie", "") and hit.headers.get("x-token") == "token=abc"
        return (
            data({"html": f"<p>{prose('account')} {secret}"}, {"Set-Cookie": f"sid={renewed}"})
            if is_in
            else response(401)
        )

    own = f"""
        fetch("/logout");
        fetch("/ping?key={secret}");
        fetch("/account", {{method: "POST", headers: {{"X-Token": document.cookie.match(/token=\\w+/)}}, body: "{{}}"}})
            .then(response => response.json()).then(({{html}}) => {{
                app.innerHTML = html + `<a href="/next?${{document.cookie.match(/sid=\\w+/)}}"></a>`;
                fetch("/ping?" + document.cookie.match(/sid=\\w+/));
            }});
    """
    home = response(200, '<a href="/app">go</a>', {"Set-Cookie": "token=abc"})
    server.add("a.test", {"/": home, "/app": shell(own), "/account": account})
    forgery = (
        f"fetch('{server.url('a.test', '/transfer')}', {{method: 'POST', mode: 'no-cors', credentials: 'include'}})"
    )
    server.add("b.test", {"/": shell(forgery)})
    crawl(server.url("a.test"), server.url("b.test"), fetch__hosts={"a.test": {"cookies": {"id": secret}}})

    assert column(out, "select text from pages where url like '%/app'") == [f"{prose('account')} {'*' * len(secret)}"]
    assert [hit.headers.get("cookie") for hit in server.hits if hit.path == "/transfer"] == [None]
    assert ("/logout" in server.paths("a.test"), f"/ping?key={secret}" in server.paths("a.test")) == (False, True)
    for table in ("fetches", "decisions"):
        stored = str(rows(out, f"from '{out}/{table}/*.parquet'"))
        assert (secret in stored, renewed in stored) == (False, False)
    assert {f"/ping?sid={renewed}", f"/next?sid={renewed}"} <= set(server.paths("a.test"))


@pytest.mark.cluster
def test_trap_control_measures_noise_in_the_dom(crawl, server, out):
    calendar = """
        const day = Number(location.pathname.split("/").pop());
        app.innerHTML = `<h1>No events</h1><p>Request <b>${crypto.getRandomValues(new Uint32Array(1))}</b></p>
            <a href="/calendar/2026/${day + 1}">Next</a> <a href="/calendar/2026/${day + 2}">After that</a>`;
    """
    server.fallback = lambda hit, connection: shell(calendar) if "calendar" in hit.path else response(404)
    summary = crawl(server.url("a.test", "/calendar/2026/1"), traps__patience=3, limits__max_pages=150)
    assert (summary.ended, list(summary.skipped)) == ("finished", ["trap"])
