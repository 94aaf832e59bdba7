"""What is stored of a rendered page, one of whose requests has failed."""

import asyncio

import pytest

from raycrawl.processing.rendering.page_assets import PageAssets, PageToRender
from raycrawl.processing.rendering.verdicts import judged
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import AssetAnswer, AssetRequest, Need, Rendered, Response, Trial
from raycrawl.records.requests import Request, StoredVersion
from raycrawl.web.http.caching import AssetCache
from raycrawl.web.http.logins import NamedHosts
from tests.support.jobs import job
from tests.support.paper_crawl import prose

URL = "http://a.test/page"
MENU = '<nav><a href="/1">One</a> <a href="/2">Two</a></nav>'
SHELL = '<div id="app"></div><script src="/app.js"></script>'
UNCLEAR = f'{MENU}<p>{prose("short", 20)}</p><script src="/app.js"></script>'
ERROR_VIEW = f"{MENU}<p>Something went wrong.</p><footer>{prose('footer')}</footer>"
WHOLE = f"{MENU}<p>{prose('whole')}</p>"

REFUSED = AssetAnswer(None, "robots")
UNREACHABLE = AssetAnswer(None, "no connection", may_pass=True)
DATA, OTHER_DATA = AssetRequest("http://a.test/api/7", "data"), AssetRequest("http://b.test/api/7", "data")
SCRIPT, OTHER_SCRIPT = AssetRequest("http://a.test/app.js", "script"), AssetRequest("http://b.test/app.js", "script")


def status(code):
    return AssetAnswer(Response(code, {}, b""), f"HTTP {code}", may_pass=code >= 500)


def stored(body, rendered, asked=None, answer=None, version=None):
    reader = ResponseReader(job())
    request = Request(URL, 1, stored_version=version)
    plain = reader.read(
        Fetch(request, Result(Outcome.OK, 200), 0.0, headers={"content-type": "text/html"}), body.encode()
    )

    async def ask_shard(request):
        return answer

    assets = PageAssets(PageToRender(plain, Trial("/*"), [], str), NamedHosts(job()), AssetCache(0), ask_shard)
    if asked:
        asyncio.run(assets.load(asked))
    rendered = rendered if isinstance(rendered, Rendered) else Rendered(rendered.encode(), address=URL)
    is_needed = plain.unrendered.need is Need.SHELL
    return judged(plain, reader.read_rendered(plain, rendered), assets.failures, is_needed=is_needed)


@pytest.mark.parametrize(
    ("body", "rendered", "asked", "answer", "expected"),
    [
        (SHELL, WHOLE, DATA, status(500), "dom warning"),
        (SHELL, WHOLE, OTHER_SCRIPT, UNREACHABLE, "dom"),
        (SHELL, ERROR_VIEW, DATA, status(500), "dom needs"),
        (SHELL, ERROR_VIEW, DATA, status(403), "dom needs"),
        (SHELL, ERROR_VIEW, DATA, REFUSED, "dom needs"),
        (SHELL, ERROR_VIEW, OTHER_DATA, UNREACHABLE, "dom needs"),
        (SHELL, ERROR_VIEW, SCRIPT, status(404), "dom needs"),
        (SHELL, ERROR_VIEW, DATA, status(404), "dom"),
        (SHELL, ERROR_VIEW, DATA, status(401), "dom"),
        (SHELL, SHELL, OTHER_SCRIPT, REFUSED, "needs"),
        (SHELL, Rendered(location="http://a.test/error"), DATA, status(503), "needs"),
        (SHELL, Rendered(location="http://a.test/login"), DATA, status(401), "redirect"),
        (SHELL, SHELL, None, None, "dom warning"),
        (UNCLEAR, Rendered(location="http://a.test/new"), None, None, "redirect"),
        (UNCLEAR, UNCLEAR, DATA, status(503), "needs"),
        (UNCLEAR, UNCLEAR, SCRIPT, REFUSED, "dom warning"),
        (UNCLEAR, UNCLEAR, DATA, status(404), "dom"),
        (UNCLEAR, UNCLEAR, OTHER_SCRIPT, UNREACHABLE, "dom"),
    ],
    ids=lambda value: "" if isinstance(value, str) and "<" in value else None,
)
def test_a_failure_counts_only_if_content_is_missing(body, rendered, asked, answer, expected):
    fetch = stored(body, rendered, asked, answer)
    marks = {
        "dom": fetch.dom,
        "needs": fetch.needs_rendering and fetch.render_error,
        "warning": fetch.render_error and not fetch.needs_rendering,
        "redirect": fetch.result.location,
    }
    assert [name for name, is_set in marks.items() if is_set] == expected.split()


@pytest.mark.parametrize(("dom", "outcome"), [(ERROR_VIEW, "not_rendered"), (WHOLE, "ok")], ids=["error", "whole"])
def test_an_error_view_does_not_replace_a_stored_page(dom, outcome):
    fetch = stored(SHELL, dom, OTHER_DATA, UNREACHABLE, StoredVersion("1", "digest", is_rendered=True))
    cause = fetch.result.error or fetch.render_error
    assert (fetch.result.outcome, cause) == (outcome, "its request for http://b.test/api/# failed: no connection")


def test_a_page_with_text_of_its_own_is_kept_when_its_script_goes_elsewhere():
    fetch = stored(f"<p>{prose('download', 100)}</p>{SHELL}", Rendered(location="http://a.test/get"))
    assert (fetch.result.outcome, fetch.text.decode()) == ("ok", prose("download", 100))
    assert list(fetch.links.anchors) == ["http://a.test/get"]


def test_the_queries_of_links_are_in_the_pages_own_encoding():
    fetch = stored('<meta charset="shift_jis">' + SHELL, '<a href="/x?q=語">go</a>')
    assert list(fetch.links.anchors) == ["http://a.test/x?q=%8C%EA"]
