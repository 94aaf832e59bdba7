"""One crawl, under default settings, of four sites that are built on real frameworks. tests/sites/ has the sources."""

import json
import mimetypes
import re
from collections import Counter
from typing import NamedTuple

import pytest

import raycrawl
from raycrawl.summaries import Summary
from tests.sites.shop import BUILT, NOT_BUILT, Shop, are_sites_built
from tests.support.browser import needs_browser
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, column, rows
from tests.support.processes import free_port
from tests.support.server import Server, response

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif(not are_sites_built(), reason=NOT_BUILT),
    needs_browser,
]

SHOP = Shop(routes=16)
# Each host serves the folder of its name. The docsify site loads docsify from another host, as most do.
SITES = ["react", "vue", "docsify", "hydrated"]
WITH_HISTORY_ROUTES = ["react", "vue"]
TRIAL_PAGES = 3
VALIDATORS = {"Last-Modified": "Mon, 05 Jan 2026 10:00:00 GMT"}
IMMUTABLE = {"Cache-Control": "public, max-age=31536000, immutable"}


class Content(NamedTuple):
    title: str
    paragraphs: list[str]


class Crawled(NamedTuple):
    server: Server
    out: str
    summary: Summary


def react_pages():
    return {path: Content(page["title"], page["paragraphs"]) for path, page in SHOP.pages.items()}


def vue_pages():
    birds = json.loads((BUILT / "vue/birds.json").read_text())
    pages = {f"/birds/{slug}": Content(bird["name"], [bird["text"]]) for slug, bird in birds.items()}
    return pages | {"/birds": Content("All birds", ["These are the birds that visit the marsh in most years."])}


def docsify_pages():
    pages = {}
    for file in (BUILT / "docsify").rglob("[!_]*.md"):
        route = file.relative_to(BUILT / "docsify").as_posix().removesuffix(".md").removesuffix("README")
        heading, *blocks = file.read_text().strip().split("\n\n")
        paragraphs = [block for block in blocks if not re.search(r"^#|\]\(", block)]
        pages[f"/#/{route}" if route else "/"] = Content(f"{heading[2:]} - Kiln", paragraphs)
    # docsify takes a title from the sidebar. A page that is not listed there keeps the title of index.html.
    unlisted = "/#/guide/advanced/crazing"
    return pages | {unlisted: pages[unlisted]._replace(title="Kiln")}


def hydrated_pages():
    pages = json.loads((BUILT / "hydrated.json").read_text())
    return {page["path"]: Content(page["title"], page["paragraphs"]) for page in pages}


PAGES = {"react": react_pages, "vue": vue_pages, "docsify": docsify_pages, "hydrated": hydrated_pages}


def serve_file(hit, connection):
    """Answer as a static host does. The Vue site's host sends no Cache-Control, which is nginx's default."""
    site, path = hit.host.removesuffix(".test"), hit.path.partition("?")[0]
    file = BUILT / site / (f"{path}index.html" if path.endswith("/") else path).lstrip("/")
    if not file.is_file():
        if site not in WITH_HISTORY_ROUTES:
            return response(404)
        file = BUILT / site / "index.html"
    body = file.read_bytes().replace(b"//cdn.test/", b"//cdn.test:%d/" % connection.getsockname()[1])
    headers = VALIDATORS
    if site != "vue":
        headers = VALIDATORS | (IMMUTABLE if path.startswith("/assets/") else {"Cache-Control": "no-cache"})
    return response(200, body, headers, mimetypes.guess_type(file)[0] or "application/octet-stream")


def serve_graphql(hit, connection):
    is_query = hit.method == "POST" and hit.headers.get("content-type") == "application/json"
    if is_query and "stores" in json.loads(hit.body)["query"]:
        return response(200, SHOP.graphql(), content_type="application/json")
    return response(400)


def serve_sites(server):
    server.fallback = serve_file
    api = {path: response(200, data, content_type="application/json") for path, data in SHOP.api().items()}
    server.add("react.test", api | {"/graphql": serve_graphql})
    server.add("hydrated.test", {f"/views?page={path}": response(204) for path in hydrated_pages()})


@pytest.fixture(scope="module")
def crawled(shared_ray, tmp_path_factory):
    out = str(tmp_path_factory.mktemp("frameworks") / "out")
    with Server(port=free_port()) as server:
        serve_sites(server)
        seeds = [server.url(f"{site}.test") for site in SITES]
        summary = raycrawl.crawl(ON_LOOPBACK | NO_DELAYS | {"seeds": seeds, "out": out})
    return Crawled(server, out, summary)


@pytest.mark.parametrize("site", SITES)
def test_every_page_is_stored_with_its_title_and_text(crawled, site):
    wanted = {crawled.server.url(f"{site}.test", path): content for path, content in PAGES[site]().items()}
    stored = rows(crawled.out, f"select url, title, text from pages where host = '{site}.test'")
    assert sorted((url, title) for url, title, _ in stored) == sorted((url, wanted[url].title) for url in wanted)
    every_paragraph = {paragraph for content in wanted.values() for paragraph in content.paragraphs}
    for url, _, text in stored:
        assert {paragraph for paragraph in every_paragraph if paragraph in text} == set(wanted[url].paragraphs), url


def test_the_crawl_is_complete(crawled):
    summary = crawled.summary
    assert (summary.ended, summary.waiting, summary.failed, list(summary.left_out)) == ("finished", 0, {}, [])
    assert summary.pages == sum(len(pages()) for pages in PAGES.values())
    assert rows(crawled.out, "select url, render_error from pages where needs_rendering or render_error <> ''") == []


def test_no_page_is_taken_for_a_duplicate_or_a_soft_404(crawled):
    query = "select url, duplicate_of, soft_404 from pages where duplicate_of is not null or soft_404"
    assert rows(crawled.out, query) == []


@pytest.mark.parametrize("site", ["react", "vue", "docsify"])
def test_a_rendered_page_keeps_the_body_that_the_server_sent(crawled, site):
    shell = (BUILT / site / "index.html").read_text().replace("//cdn.test", f"//cdn.test:{crawled.server.port}")
    query = f"select distinct rendered, dom is not null, body from pages where host = '{site}.test'"
    assert rows(crawled.out, query) == [(True, True, shell.encode())]


def test_each_script_is_fetched_once_and_no_picture_or_font_at_all(crawled):
    fetched = Counter(f"{hit.host.removesuffix('.test')}{hit.path}" for hit in crawled.server.hits)
    scripts = {file.relative_to(BUILT).as_posix() for file in BUILT.glob("*/assets/*.js")}
    needed = {script for script in scripts if not script.startswith("hydrated/")}
    assert {script: fetched[script] for script in needed} == dict.fromkeys(needed, 1)
    assert all(fetched[script] <= 1 for script in scripts - needed)
    assert [path for path in fetched if path.endswith((".png", ".svg", ".woff", ".woff2", ".ico"))] == []


def test_every_request_has_a_row(crawled):
    asked = sorted(crawled.server.url(hit.host, hit.path) for hit in crawled.server.hits)
    assert column(crawled.out, "select split_part(url, '#', 1) from fetches") == asked


def test_the_hydrated_site_is_not_rendered_apart_from_a_trial(crawled):
    # The site's script reports each page that it runs on, so this also sees a trial whose DOM was thrown away.
    tried = [hit.path.partition("=")[2] for hit in crawled.server.hits if hit.path.startswith("/views?")]
    assert [path for path in tried if path.startswith("/posts/")] == []
    # Each fetch task makes its own trial. The middle part of a `fetch_id` is the task's number.
    task_of = dict(rows(crawled.out, "select url, split_part(fetch_id, '-', 2) from pages"))
    notes = [crawled.server.url("hydrated.test", path) for path in tried if path.startswith("/notes/")]
    assert 0 < max(Counter(task_of[url] for url in notes).values()) <= TRIAL_PAGES
    rendered = column(crawled.out, "select url from pages where host = 'hydrated.test' and rendered")
    assert set(rendered) <= {crawled.server.url("hydrated.test", path) for path in tried}
