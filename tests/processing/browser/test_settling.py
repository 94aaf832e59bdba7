"""When a page is read: virtual time, `render.wait_for`, `render.scroll` and navigation."""

import asyncio
import time

import pytest

from raycrawl.processing.browser import page_requests
from tests.processing.browser.support import ORIGIN, Site, cases, document, page, slow, text, tree

FILES = {
    "/next": "/last",
    "/last": "late",
    "/module.js": "export default 'late'",
    "/worker.js": "onmessage = async () => postMessage(await (await fetch('/last')).text())",
    "/large": "x" * 3_000_000,
}
GET = "const get = async (path) => (await fetch(path)).text();"
BLOB_WORKER = "new Worker(URL.createObjectURL(new Blob([`%s`]))).onmessage = (event) => show(event.data)"
LATE = {
    "timer": "setTimeout(show, 9000, 'late')",
    "growth": """let n = 0; (function add() { document.body.append(document.createElement('p'));
        ++n < 20 ? setTimeout(add, 1000) : show('late') })()""",
    "refused position": "navigator.geolocation.getCurrentPosition(show, () => show('late'))",
    "fetches": "get('/next').then(get).then(show)",
    "timed fetches": "setTimeout(() => get('/next').then((to) => setTimeout(() => get(to).then(show), 4000)), 8000)",
    "import": "import('/module.js').then((module) => show(module.default))",
    "synchronous XHR": "const x = new XMLHttpRequest(); x.open('GET', '/last', false); x.send(); show(x.response)",
    "animation frames": "let n = 0; (function step() { ++n < 100 ? requestAnimationFrame(step) : show('late') })()",
    "idle callback": "requestIdleCallback((deadline) => { while (deadline.timeRemaining() > 0); show('late') })",
    "messages": """const { port1, port2 } = new MessageChannel(); let n = 0;
        port1.onmessage = () => ++n < 500 ? port2.postMessage(0) : show('late'); port2.postMessage(0)""",
    "worker": "const w = new Worker('/worker.js'); w.onmessage = (event) => show(event.data); w.postMessage(0)",
    "module worker": """const w = new Worker('/worker.js', {type: 'module'});
        w.onmessage = (event) => show(event.data); w.postMessage(0)""",
    "busy worker": BLOB_WORKER % "let x = 0; for (let i = 0; i < 5e7; i++) x ^= i; postMessage('late')",
    "worker with a timer": BLOB_WORKER % "setTimeout(() => postMessage('late'), 300)",
    "intersection": """new IntersectionObserver(([entry]) => entry.isIntersecting && get('/last').then(show))
        .observe(document.documentElement)""",
    "resize": "const r = new ResizeObserver(() => { r.disconnect(); show('late') }); r.observe(document.body)",
    "view transition": "document.startViewTransition?.(() => show('late')) ?? show('late')",
    "animation": "document.body.animate({opacity: [0, 1]}, 500).finished.then(() => show('late'))",
    "CSS animation": """document.write('<style>@keyframes a {to {opacity: 0}} body {animation: a 2s}</style>');
        onanimationend = () => show('late')""",
    "visibility": "document.hidden || document.visibilityState != 'visible' || show('late')",
    "lazy frame": "document.write('<p style=height:9000px></p><iframe loading=lazy src=/last></iframe>')",
    "database": "indexedDB.open('d').onsuccess = () => show('late')",
    "lock": "navigator.locks.request('a', () => new Promise(() => show('late')))",
    "digest": "crypto.subtle.digest('SHA-256', new Uint8Array(1e7)).then(() => show('late'))",
    "load event": "document.write('<img src=/a.png><video src=/a.mp4></video>'); onload = () => show('late')",
    "image": "const i = new Image(); i.onload = i.onerror = () => show('late'); i.src = '/a.png'",
    "fonts": "new FontFace('f', 'url(/f.woff)').load().catch(() => document.fonts.ready).then(() => show('late'))",
    "dialogs": "alert(1); confirm(2); prompt(3); print(); show('late')",
    "busy wait": """for (const now of [Date.now, () => +new Date(), () => performance.now()])
        for (const end = now() + 50; now() < end; ); show('late')""",
    "unread body": "fetch('/large').then((response) => { window.kept = response; setTimeout(show, 3000, 'late') })",
}
ENDLESS = {
    "interval": "setInterval(() => document.title = Date.now(), 1)",
    "animation": "(function step() { document.title++; requestAnimationFrame(step) })()",
    "messages": "onmessage = () => postMessage(0); postMessage(0)",
    "polling": "setInterval(() => get('/poll').catch(() => show('failed')), 500)",
    "polling with the time": "setInterval(() => get(`/poll?t=${Date.now()}&r=${Math.random()}`), 500)",
    "long polling": "(function poll() { get('/poll').finally(poll) })()",
    "retrying what is refused": "(function put() { fetch('/poll', {method: 'PUT'}).catch(put) })()",
}


@pytest.mark.parametrize("name", cases(LATE, quick=["timer", "growth", "timed fetches", "import", "intersection"]))
def test_late_content_is_there(render, name):
    assert text(render(page(GET + LATE[name]), Site(FILES))) == "late"


@pytest.mark.parametrize("name", cases(ENDLESS, quick=["polling"]))
def test_a_page_that_never_rests_settles(render, name, monkeypatch):
    monkeypatch.setattr(page_requests, "_MAX_REPLAYS", 30)
    monkeypatch.setattr(page_requests, "_MAX_REFUSALS", 30)
    site = Site(FILES)
    rendered = render(page(f"{GET} {ENDLESS[name]}; setTimeout(() => get('/last').then(show), 7000)"), site)
    assert text(rendered) == "late"
    assert len(site.requests) <= 1 + page_requests.MAX_SAME_REQUESTS


@slow
def test_many_parts_of_a_page_may_ask_for_the_same_thing(render):
    assert (
        text(render(page(GET + "for (let i = 0; i < 60; i++) get('/last').then(show)"), Site(FILES))).count("late")
        == 60
    )


@slow
def test_waiting_for_a_response_costs_neither_the_timeout_nor_the_pages_own_time(render):
    async def slow(request):
        await asyncio.sleep(2.5)
        return "late"

    render(page())
    script = "fetch('/slow', {signal: AbortSignal.timeout(100)}).then((response) => response.text()).then(show)"
    assert text(render(page(script), Site({"/slow": slow}), render__timeout=2)) == "late"


def test_each_page_starts_at_the_real_time(render):
    for _ in range(3):
        before = time.time()
        shown = text(render(page("show(Date.now()); show(+new Date())")))
        assert all(before - 1 < int(number) / 1000 < time.time() + 1 for number in shown.split())


def test_a_page_that_keeps_asking_for_new_things_gets_a_warning(render):
    rendered = render(page("let n = 0; setInterval(() => fetch('/' + n++).then((response) => response.text()), 4000)"))
    assert rendered.warning == "the page was still making new requests after 30 s on its own clock"


def test_a_page_has_a_budget_of_requests(render, monkeypatch):
    monkeypatch.setattr(page_requests, "MAX_DATA_REQUESTS", 5)
    site = Site()
    rendered = render(page("(async () => { for (let n = 0; ; n++) await fetch('/n' + n) })(); show('kept')"), site)
    assert (text(rendered), len(site.requests)) == ("kept", 5)
    assert "limit of 5 requests" in rendered.warning


@pytest.mark.parametrize(
    "parent",
    [
        "document.body",
        pytest.param("host.attachShadow({mode: 'open'})", marks=slow),
        pytest.param("host.attachShadow({mode: 'closed'})", marks=slow),
        pytest.param("frames[0].document.body", marks=slow),
    ],
)
def test_wait_for(render, parent):
    late = page(
        f"setTimeout(() => {parent}.innerHTML = '<b class=it>late</b>', 40000)", "<p id=host></p><iframe></iframe>"
    )
    rendered = render(late, render__wait_for="b.it")
    assert (text(rendered), rendered.warning) == ("late", None)


def test_wait_for_that_cannot_match(render):
    rendered = render(page("show('kept')"), render__wait_for="#never")
    assert (text(rendered), rendered.warning) == ("kept", "nothing matched render.wait_for, '#never'")
    assert render(page(), render__wait_for="a[").error == "render.wait_for is not a valid CSS selector: 'a['"


LIST = """
    let batches = 0, isLoading = false;
    async function more() {
        if (isLoading || batches == 3) return;
        isLoading = true;
        await fetch('/more', {method: 'POST'});
        list.insertAdjacentHTML('beforeend', '<p style="height: 1500px">item</p>');
        history.replaceState(null, '', '?batch=' + ++batches);
        isLoading = false;
    }
    more();
"""
PLAIN = "<div id=list></div><div id=end style='height: 1px'></div>"
BOXED = f"<div id=box style='height: 300px; overflow: auto'>{PLAIN}</div>"
SENTINEL = "new IntersectionObserver((entries) => entries.at(-1).isIntersecting && more()).observe(end)"
LISTS = {
    "scroll events": (PLAIN, "onscroll = () => scrollY + innerHeight > document.body.scrollHeight - 50 && more()"),
    "sentinel": (PLAIN, SENTINEL),
    "box with events": (BOXED, "box.onscroll = () => box.scrollTop > box.scrollHeight - 350 && setTimeout(more, 300)"),
    "box with a sentinel": (BOXED, SENTINEL),
}


@pytest.mark.parametrize("name", cases(LISTS, quick=["scroll events"]))
def test_scrolling(render, name):
    body, trigger = LISTS[name]
    endless = page(LIST + trigger, body)
    assert text(render(endless)).count("item") == 1
    cut = render(endless, render__scroll=1)
    assert (text(cut).count("item"), cut.address) == (2, f"{ORIGIN}/page?batch=1")
    assert "still growing" in cut.warning
    whole = render(endless, render__scroll=1000)
    assert (text(whole).count("item"), whole.warning) == (3, None)


@slow
def test_scrolling_passes_through_the_middle_of_a_page(render):
    script = "new IntersectionObserver((all) => all.some((one) => one.isIntersecting) && show('seen')).observe(middle)"
    body = "<p style='height: 4000px'></p><p id=middle style='height: 9px'></p><p style='height: 4000px'></p>"
    assert text(render(page(script, body), render__scroll=1)) == "seen"


@pytest.mark.parametrize(
    ("response", "location"),
    [
        (page("location.href = '/other#/route'"), f"{ORIGIN}/other#/route"),
        (page("setTimeout(() => location.assign('?page=2'), 3000)"), f"{ORIGIN}/page?page=2"),
        (page("location.replace('http://b.test/')"), "http://b.test/"),
        (page("location = '/moved.pdf'"), f"{ORIGIN}/moved.pdf"),
        (page("link.click()", "<a id=link href=/other></a>"), f"{ORIGIN}/other"),
        (page(body="<meta http-equiv=refresh content='2; url=/other'>"), f"{ORIGIN}/other"),
    ],
)
def test_loading_another_document_gives_its_location(render, response, location):
    site = Site()
    assert (render(response, site).location, site.requests) == (location, [])


@pytest.mark.parametrize(
    ("markup", "path"),
    [
        ("<script>setTimeout(() => location = 'file.zip?v=2', 2000)</script>", "/file.zip?v=2"),
        ("<meta http-equiv=Refresh content='5; url=/next'>", "/next"),
    ],
)
def test_a_download_or_a_delayed_refresh_becomes_a_link_on_a_page_with_content(render, markup, path):
    words = "Thank you. Your download will start in a moment."
    rendered = render(page(body=words + markup))
    assert (text(rendered), tree(rendered).css_first("a").attributes["href"]) == (words, ORIGIN + path)


@slow
@pytest.mark.parametrize(
    "script",
    [
        "location.reload()",
        "location.href = location.href",
        "location = 'mailto:a@a.test'",
        "location = 'about:blank'",
        "location = 'file:///etc/passwd'",
        "location = URL.createObjectURL(new Blob(['other'], {type: 'text/html'}))",
        "setTimeout(() => history.back())",
        "setTimeout(() => history.go(-2))",
        "document.forms[0].submit()",
        "document.forms[0].requestSubmit()",
        "close()",
        "Object.assign(document.createElement('a'), {href: 'https://b.test/file', download: ''}).click()",
        "document.write('<meta http-equiv=refresh content=1>')",
    ],
)
def test_other_navigations_are_stopped_and_the_page_goes_on(render, script):
    site = Site()
    body = f"<form action=/form></form><script>{script}</script>kept"
    assert (text(render(page("setTimeout(show, 2000, 'late')", body), site)), site.requests) == ("kept late", [])


def test_each_route_gets_a_new_document(render):
    for route in ("#/one", "#!two", ""):
        rendered = render(page("show(location.hash)"), url=f"{ORIGIN}/page{route}")
        assert (text(rendered), rendered.address) == (route, f"{ORIGIN}/page{route}")
    assert render(page("location.hash = '/home'")).address == f"{ORIGIN}/page#/home"
    assert render(page("history.pushState(null, '', '/home')")).address == f"{ORIGIN}/home"


def test_a_document_is_shown_whatever_its_headers_ask(render):
    headers = {"content_disposition": "attachment", "content_encoding": "gzip", "content_length": "1", "x_odd": "\0é"}
    assert text(render(page("show('kept')", **headers)._replace(status=404))) == "kept"
    assert text(render(page(body="kept", content_security_policy="sandbox"))) == "kept"
    assert tree(render(document(""))).body is not None
