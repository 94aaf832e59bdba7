"""What a page may ask for, and what it shares with other pages."""

import asyncio

import pytest

from raycrawl.records.rendering import Response
from raycrawl.web.documents.trackers import is_tracker
from tests.processing.browser.support import ORIGIN, Site, page, slow, text
from tests.support.jobs import job


def test_allowed_requests(render):
    script = """
        const post = (path, body) => fetch(path, {method: 'POST', body, headers: {'X-Own': 'mine'}});
        post('/bytes', new Uint8Array([0, 255, 128, 13])); post('/blob', new Blob([new Uint8Array([254, 0])]));
        post('/empty'); post('/large', 'é'.repeat(200000));
        const x = new XMLHttpRequest(); x.open('POST', '/xhr'); x.send('{}');
        show(navigator.userAgent);
    """
    site = Site({"/a.css": "@import '/b.css';"})
    rendered = render(page(script, "<link rel=stylesheet href=/a.css><script src='//cdn.test/a.js#x'></script>"), site)
    assert text(rendered) == job().user_agent
    requests = dict(zip(site.paths, site.requests, strict=True))
    assert {path: (request.type, request.method, request.body) for path, request in requests.items()} == {
        "/a.css": ("stylesheet", "GET", None),
        "/b.css": ("stylesheet", "GET", None),
        "https://cdn.test/a.js": ("script", "GET", None),
        "/bytes": ("data", "POST", b"\0\xff\x80\r"),
        "/blob": ("data", "POST", b"\xfe\0"),
        "/empty": ("data", "POST", b""),
        "/large": ("data", "POST", "é".encode() * 200_000),
        "/xhr": ("data", "POST", b"{}"),
    }
    headers = {"accept": "*/*", "origin": ORIGIN, "referer": f"{ORIGIN}/page", "x-own": "mine"}
    assert dict(requests["/bytes"].headers) == headers


def test_forbidden_requests_are_never_loaded(render):
    body = """
        <img src=/no><img srcset='/no 1x'><video src=/no poster=/no autoplay></video><audio src=/no></audio>
        <object data=/no></object><embed src=/no><link rel=icon href=/no><link rel=manifest href=/no>
        <link rel=prefetch href=/no1><link rel=prefetch as=script href=/no2><link rel=prerender href=/no3>
        <link rel=preload as=font href=/no4><link rel=preload as=image href=/no5>
        <style>@font-face {font-family: f; src: url(/no)} body {font-family: f; background: url(/no)}</style>
        <script type=speculationrules>{"prefetch": [{"urls": ["/no7"]}], "prerender": [{"urls": ["/no8"]}]}</script>
        <iframe src=https://b.test/no></iframe><iframe name=sink></iframe><iframe name=sink2></iframe>
        <form action=/no9 target=sink></form><form action=/no10 method=post target=sink2><button></button></form>
        <a href=/no11 download></a><a href=/no12 target=_blank></a><a href=#here ping=/no13></a>
        <script src=https://www.googletagmanager.com/gtm.js></script>
    """
    script = """
        for (const method of ['PUT', 'DELETE', 'PATCH', 'HEAD', 'OPTIONS']) fetch('/no', {method});
        fetch('https://b.test/no', {method: 'DELETE'});
        navigator.sendBeacon('/no14', 'x'); fetch('/no15', {method: 'POST', keepalive: true});
        fetch(new Request('/no16', {method: 'POST', keepalive: true})); new EventSource('/no17'); open('/no18');
        navigator.serviceWorker.register('/no19.js');
        for (const form of document.forms) form.requestSubmit();
        for (const link of document.links) link.click();
        fetch('file:///etc/passwd').then(() => show('file'));
        try { eval('1') } catch { show('kept') }
        fetch('/yes', {keepalive: true});
    """
    policy = "script-src 'unsafe-inline' *; report-uri /no20"
    site = Site()
    rendered = render(page(script, body, content_security_policy=policy, link="</no21>; rel=preload; as=script"), site)
    assert (text(rendered), site.paths) == ("kept", ["/yes"])


def test_redirects_failures_and_cors(render):
    site = Site(
        {
            "/moved": Response(302, {"location": "/target"}, b""),
            "/target": "target",
            "/refused": None,
            "/odd": Response(599, {"bad name": "x"}, b"odd"),
            "/login": Response(401, {"www-authenticate": "Basic"}, b"login"),
            "/to-file": Response(302, {"location": "file:///etc/passwd"}, b""),
            "https://api.test/open": Response(200, {"access-control-allow-origin": "*"}, b"open"),
            "https://api.test/shut": "secret",
        }
    )
    script = """(async () => {
        for (const url of ['/moved', '/refused', '/odd', '/login', '/to-file', '//api.test/open', '//api.test/shut'])
            show(await fetch(url, {headers: {'X-Own': '1'}}).then((response) => response.text(), () => 'failed'));
    })()"""
    assert text(render(page(script), site)) == "target failed odd login failed open failed"
    assert {request.method for request in site.requests} == {"GET"}


def test_a_refused_request_is_an_error_to_the_page(render):
    script = "const x = new XMLHttpRequest(); x.onerror = () => show('XHR'); x.open('GET', '/refused'); x.send()"
    body = "<script src=/refused onerror=\"show('script')\"></script>"
    assert text(render(page(script, body), Site({"/refused": None}))) == "script XHR"


def test_cookies_pass_both_ways(render):
    site = Site({"/first": Response(200, {"set-cookie": "c=3"}, b"")})
    script = "document.cookie = 'd=4'; fetch('/first').then(() => fetch('/second')).then(() => show(document.cookie))"
    assert text(render(page(script, set_cookie="a=1\nb=2; HttpOnly"), site)) == "a=1; d=4; c=3"
    assert dict(site.requests[1].headers)["cookie"] == "a=1; b=2; d=4; c=3"


@pytest.mark.parametrize(
    "extra", ["", pytest.param("indexedDB.open('d');", marks=slow), pytest.param("caches.open('c');", marks=slow)]
)
def test_a_page_finds_nothing_of_the_pages_before_it(render, extra):
    store = "function store() { document.cookie = 'a=1'; localStorage.a = sessionStorage.a = window.name = 'a' }"
    render(page(f"{store} {extra} store(); onpagehide = onunload = store; setInterval(store, 1)"))
    script = """Promise.all([indexedDB.databases(), caches.keys()]).then((lists) =>
        show([document.cookie, window.name, localStorage.length, sessionStorage.length, lists.flat().length]))"""
    assert text(render(page(script))) == ",,0,0,0"


def test_sites_share_no_storage_even_at_the_same_time(render):
    async def both():
        stored, read = asyncio.Event(), asyncio.Event()

        async def hold(request):
            stored.set()
            await read.wait()

        script = "document.cookie = 'a=1; domain=a.test'; fetch('/hold')"
        first = asyncio.create_task(render.browser.render(f"{ORIGIN}/", page(script), hold))
        await stored.wait()
        second = await render.browser.render("https://www.a.test/", page("show(`[${document.cookie}]`)"), Site())
        read.set()
        await first
        return second

    assert text(render.run(both())) == "[]"


def test_a_tab_keeps_scripts_but_not_data(render):
    headers = {"content-type": "text/javascript", "cache-control": "no-cache"}
    site = Site({"/kept.js": Response(200, headers, b"fetch('/data').then(() => show('ran'))")})
    for _ in range(2):
        assert text(render(page(body="<script src=/kept.js></script>"), site)) == "ran"
    assert site.paths == ["/kept.js", "/data", "/data"]


@slow
def test_loads_are_cancelled_when_their_page_ends(render):
    async def cancel_and_go_on():
        started, ended = asyncio.Event(), asyncio.Event()

        async def hang(request):
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                ended.set()

        rendering = asyncio.create_task(render.browser.render(f"{ORIGIN}/", page("fetch('/hang')"), hang))
        await started.wait()
        rendering.cancel()
        await ended.wait()

    render.run(cancel_and_go_on())
    assert text(render(page("show('next')"))) == "next"


@pytest.mark.parametrize(
    ("host", "page_host", "expected"),
    [
        ("www.google-analytics.com", "a.test", True),
        ("doubleclick.net.", "a.test", True),
        ("notdoubleclick.net", "a.test", False),
        ("www.google.com", "a.test", False),
        ("plausible.io", "docs.plausible.io", False),
    ],
)
def test_trackers(host, page_host, expected):
    assert is_tracker(host, page_host) is expected
