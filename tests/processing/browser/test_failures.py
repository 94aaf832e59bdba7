"""A page that misbehaves costs only itself, and a browser that ends is replaced."""

import asyncio

import psutil
import pytest

from raycrawl.processing.browser import browser
from tests.processing.browser.support import ORIGIN, Site, page, processes, renderers, slow, text
from tests.support.processes import send, until

TIMEOUT = "rendering took over render.timeout, 1 s"
CRASH = "the page crashed its tab, or ran out of memory"


def beside_a_good_page(render, misbehave):
    """Call `misbehave` while a good page of the same site waits for a response. Return the result of each."""

    async def both():
        waiting, done = asyncio.Event(), asyncio.Event()

        async def hold(request):
            waiting.set()
            await done.wait()
            return ""

        render.configure()
        good = page("fetch('/hold').then(() => show('good'))")
        rendering = asyncio.create_task(render.browser.render(f"{ORIGIN}/good", good, Site({"/hold": hold})))
        await waiting.wait()
        result = await misbehave()
        render.configure()
        done.set()
        return result, text(await rendering)

    return render.run(both())


@pytest.mark.parametrize(
    ("script", "timeout", "error"),
    [
        ("for (;;);", 1, TIMEOUT),
        pytest.param("(function again() { Promise.resolve().then(again) })()", 1, TIMEOUT, marks=slow),
        pytest.param("for (;;) alert()", 1, TIMEOUT, marks=slow),
        pytest.param("for (const all = []; ; ) all.push(new Array(1e6).fill(1.5))", 120, CRASH, marks=slow),
    ],
)
def test_a_bad_page_costs_only_itself(render, script, timeout, error):
    def bad():
        render.configure(render__timeout=timeout)
        return render.browser.render(f"{ORIGIN}/bad", page(script), Site())

    rendered, good = beside_a_good_page(render, bad)
    assert (rendered.error, good) == (error, "good")
    render.run(asyncio.to_thread(until, lambda: is_at_rest(render)))


def is_at_rest(render):
    return all(process.status() != psutil.STATUS_RUNNING for process in renderers(render))


@slow
def test_array_buffers_are_limited_too(render):
    script = """
        const all = [];
        try { while (all.length < 40) all.push(new ArrayBuffer(2 ** 28)) } catch { fetch('/' + all.length) }
    """
    site = Site()
    assert render(page(script), site).error == CRASH
    assert int(site.paths[0][1:]) < 8


@slow
@pytest.mark.parametrize(
    "script",
    [
        "onbeforeunload = onpagehide = onunload = () => { for (;;); }",
        "onload = () => frames[0].onpagehide = frames[0].onunload = () => { for (;;); }",
        "navigation.onnavigate = navigation.oncurrententrychange = () => { for (;;); }",
        "const { port1, port2 } = new MessageChannel(); (port1.onmessage = () => port2.postMessage(0))()",
        "new Worker(URL.createObjectURL(new Blob(['for (;;);'])))",
    ],
)
def test_what_a_page_leaves_behind_does_not_harm_the_next(render, script, monkeypatch):
    monkeypatch.setattr("raycrawl.processing.browser.page._CLEAR_SECONDS", 0.3)
    monkeypatch.setattr("raycrawl.processing.browser.page._MAX_TASK_SECONDS", 0.3)
    assert text(render(page(script, "first<iframe></iframe>"))) == "first"
    assert text(render(page("show('next')"))) == "next"
    render.run(asyncio.to_thread(until, lambda: is_at_rest(render)))


@slow
def test_a_page_is_tried_again_if_the_browser_is_killed(render):
    async def kill():
        send(processes(render))

    assert beside_a_good_page(render, kill) == (None, "good")


@slow
def test_an_idle_tab_that_was_killed_is_replaced(render):
    render(page())
    send(renderers(render))
    assert text(render(page("show('next')"))) == "next"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("missing()", "one of its scripts failed"),
        ("fetch('/data', {method: 'PUT'}).catch(() => {})", "other than GET or POST"),
        ("new WebSocket('wss://a.test/').onmessage = show", "WebSocket"),
        ("document.cookie = 'a=1'; location.reload()", "reloaded"),
    ],
)
def test_a_page_that_stays_empty_for_a_known_cause_is_an_error(render, script, cause):
    assert cause in render(page(script, "<div id=app></div>")).error


def test_an_empty_page_is_no_error_if_load_can_explain_it_or_nothing_went_wrong(render):
    assert text(render(page("fetch('/data').then(show)"), Site({"/data": None}))) == ""
    assert text(render(page())) == ""
    assert text(render(page("show('kept'); missing()", "<div id=app></div>"))) == "kept"


def test_an_exception_of_load_reaches_the_caller(render):
    with pytest.raises(ZeroDivisionError):
        render(page("fetch('/data')"), Site({"/data": lambda request: 1 / 0}))


@slow
def test_the_number_of_tabs_is_bounded(render, monkeypatch):
    monkeypatch.setattr(browser, "TABS", 1)
    for number in range(3):
        assert text(render(page("show(location.host)"), url=f"http://s{number}.test/")) == f"s{number}.test"
    render.run(asyncio.to_thread(until, lambda: len(renderers(render)) <= 2))  # The browser may have one of its own.
