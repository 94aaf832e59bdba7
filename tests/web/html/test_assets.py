"""The images, scripts and stylesheets of a page, as `read_page` lists them for link checks."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.config.job import Parameters
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web.documents.pages import Source, read_page
from raycrawl.web.html.assets import asset_references
from raycrawl.web.http.masking import Masking
from raycrawl.web.parameters import LinkCleaner
from tests.support.jobs import job

HOME = "http://a.test"


def links_in(html, encoding="utf-8"):
    return read_page(Source(f"{HOME}/x/p", html.encode(), encoding, wants_assets=True)).links


@pytest.mark.parametrize(
    ("html", "kind", "paths"),
    [
        ("<IMG alt='>' SRC=' a.png#x ' src=no><img src=a.png><img src=/b/>", "image", ["/x/a.png", "/b/"]),
        ("<img srcset='/a 1x,/b,c 2x, /d, /e (a, b) ,, /f'>", "image", ["/a", "/b,c", "/d", "/e", "/f"]),
        ("<img srcset='data:image/gif;base64,R0 1x, /a 2x'>", "image", ["/a"]),
        ("<picture><source srcset=/a><img src=/b></picture><source srcset=/no>", "image", ["/a", "/b"]),
        ("<input type=IMAGE src=/a><input src=/no><video poster=/b src=/no><source src=/no>", "image", ["/a", "/b"]),
        ("<link rel='shortcut ICON' href=/a><noscript><img src=/b></noscript>", "image", ["/a", "/b"]),
        ("<img src='/?a&amp;b&copy=1&region&#65;&#x42;&notit;'>", "image", ["/?a&b&copy=1&regionAB&notit;"]),
        ("<img src=a><base href=/b/>", "image", ["/b/a"]),
        ("<svg><title/><style/></svg><svg/><!--><img src=/a><!-- --!><img src=/b>", "image", ["/a", "/b"]),
        ("<template><template></template><img src=/no></template></template><img src=/a>", "image", ["/a"]),
        ("<script src=/a></script><script type=module src=/b></script>", "script", ["/a", "/b"]),
        ("<script type=text/javascript src=/a></SCRIPT ><link rel=modulepreload href=/b>", "script", ["/a", "/b"]),
        ("<link href=/a rel=stylesheet><link rel='alternate stylesheet' href=/b>", "stylesheet", ["/a", "/b"]),
    ],
)
@pytest.mark.usefixtures("either_reader")
def test_what_a_browser_loads_is_an_asset(html, kind, paths):
    assert links_in(html).assets == {HOME + path: kind for path in paths}


@pytest.mark.parametrize(
    "html",
    [
        "<img><img src><img src=' '><img src=#a><img src=DATA:,a><img src=blob:a><script src=ftp://a.test/></script>",
        "<!-- <img src=/no> --><p title='<img src=/no>'><!-- <img src=/no>",
        "<script>'<img src=/no>'</script><textarea><img src=/no></textarea><title><img src=/no></title>",
        "<script type=text/template src=/no></script><link rel=next href=/no><a href=/no>k</a>",
        "<plaintext><img src=/no>",
        "<img src=/no alt='",
    ],
)
def test_what_a_browser_does_not_load_is_no_asset(html):
    assert links_in(html).assets == {}


def test_assets_are_looked_for_only_on_request(monkeypatch):
    monkeypatch.delattr("raycrawl.web.documents.links.asset_references")
    assert read_page(Source(f"{HOME}/", b"<img src=a>")).links.assets == {}


def test_a_query_is_in_the_encoding_of_the_page():
    assert list(links_in("<img src=/é?é>", "windows-1252").assets) == [f"{HOME}/%C3%A9?%E9"]


def test_assets_stay_within_the_link_limit_and_displace_no_link():
    images = "".join(f"<img src={number}>" for number in range(2000))
    links = links_in(f"<base href=/{'b' * 4000}/>{images}<img src=/root><a href=last>k</a>")
    assert sum(map(len, links.assets)) < 3 * 2**20
    assert (f"{HOME}/root" in links.assets, len(links.anchors)) == (True, 1)


@pytest.mark.parametrize(
    ("start", "repeated", "end"),
    [
        *(("", each, "") for each in ["<", "<a ", "<!--", "<img a='", "<b>", "<script>", "<svg><title/>", "</"]),
        *(("<img srcset='", each, "'>") for each in [",", " ", "a (", "&", "&a", "a"]),
        *(("<img a", each, ">") for each in [" ", "/", " /", "="]),
        ("<img src=&#", "9", ">"),
        ("<img src=&", "a", "=>"),
    ],
)
def test_no_page_stalls_the_search(start, repeated, end):
    html, started = (start + repeated * 200_000 + end).encode(), time.process_time()
    assert sum(len(reference) for reference, _ in asset_references(html)) <= len(html)
    assert time.process_time() - started < 5


@given(st.lists(st.sampled_from([*"<>/='\" ,&#;\0é", "<img src=", " srcset=", "<svg", "<!--", "http:", "//"])))
def test_every_asset_is_an_http_url_without_a_fragment(parts):
    assert [url for url in links_in("".join(parts)).assets if not url.startswith("http://") or "#" in url] == []


@pytest.mark.parametrize("link", ["/a", "/a?utm_source=b"])
def test_cleaning_keeps_assets_and_takes_session_ids_out_of_them(link):
    links = links_in(f"<a href={link}>k</a><img src=/i?w=1><img src=/j;jsessionid=1><img src=/j;jsessionid=2>")
    assert list(LinkCleaner(Parameters()).links(links).assets) == [f"{HOME}/i?w=1", f"{HOME}/j"]


def test_a_secret_in_an_asset_becomes_a_placeholder():
    request, links = Request(f"{HOME}/"), links_in("<script src=/s?key=4f9a1c77d2e0></script>")
    masking = Masking(job(fetch__headers={"X-Api-Key": "4f9a1c77d2e0"}))
    stored = masking.to_store(Fetch(request, Result(Outcome.OK, 200), 0.0, links=links), request, ())
    assert stored.links.assets == {f"{HOME}/s?key=<X-Api-Key>": "script"}
