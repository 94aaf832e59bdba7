import json
from urllib.parse import parse_qs, urlsplit

import pytest
from xxhash import xxh3_128_hexdigest

from raycrawl.processing.extraction.extractor import Extractor, needs_extraction, without_extraction
from raycrawl.processing.responses import ResponseReader
from raycrawl.records.outcomes import Outcome
from raycrawl.web.extraction.cursors import with_parameter
from raycrawl.web.http.payloads import Payload, payload_of, with_payload
from tests.support.fetched import extracted, fetched
from tests.support.jobs import job
from tests.support.paper_crawl import ROOT, PaperCrawl

JSON = "application/json"
LIST = """<base href="/shop/"><nav><a href=/about>About</a></nav><a class=next href="?page=2&utm_source=x#top">Next</a>
    <div class=p><a href=tea rel=nofollow>Tea</a><button data-url=/api/tea></button></div>
    <script id=data>{"more": ["a", "b"]}</script>"""


def paths(fetch):
    return [url.removeprefix(ROOT) for url in fetch.links.anchors]


@pytest.mark.parametrize(
    ("follow", "followed"),
    [
        ([".next"], ["/shop/?page=2"]),
        ([".p, h1", "a.next::attr(href)"], ["/shop/?page=2", "/shop/tea"]),
        (["table"], []),
        (["button::attr(data-url)"], ["/api/tea"]),
        ([{"selector": ".next", "urls": "/other"}], ["/about", "/shop/?page=2", "/shop/tea"]),
        ([{"json": "next"}], ["/about", "/shop/?page=2", "/shop/tea"]),
        (["nav", {"selector": "#data", "json": "more"}], ["/about", "/shop/a", "/shop/b"]),
    ],
)
def test_the_links_of_html(follow, followed):
    assert paths(extracted(LIST, follow=follow)) == followed


def test_a_picked_link_keeps_its_text_and_its_nofollow():
    links = extracted(LIST, follow=[".p"]).links
    assert (links.anchors, links.nofollow) == ({f"{ROOT}/shop/tea": "Tea"}, {f"{ROOT}/shop/tea"})


def test_a_picked_link_is_resolved_in_the_page_s_encoding():
    page = '<a href="/?q=чай">x</a>'.encode("koi8-r")
    assert paths(extracted(page, content_type="text/html; charset=koi8-r", follow=["a"])) == ["/?q=%DE%C1%CA"]


def test_a_rendered_page_keeps_its_routes():
    terms = job(follow=[".in"])
    page = ResponseReader(terms)._pages.read_dom(fetched(""), b'<a class=in href="#/a">a</a><a href="#/b">b</a>')
    assert paths(Extractor(terms).extract(page)) == ["/#/a"]


def test_a_refresh_is_followed_like_a_redirect():
    assert paths(extracted('<meta http-equiv=Refresh content="0; url=/new"><a href=/a>a</a>', follow=[".p"])) == [
        "/new"
    ]


def test_links_stay_limited_if_the_body_is_cut_or_not_kept_or_extraction_crashes():
    terms = job(follow=[".next"], fetch__content_types=["application/pdf"])
    page = fetched(LIST, terms=terms)
    cut = page._replace(result=page.result._replace(outcome=Outcome.TOO_LARGE))
    assert needs_extraction(terms, cut) and paths(Extractor(terms).extract(cut)) == ["/shop/?page=2"]
    assert paths(without_extraction(terms, page, "crashed")) == []
    assert len(paths(without_extraction(job(extract={"a": "a"}), page, "crashed"))) == 3


@pytest.mark.parametrize(
    ("value", "followed"),
    [
        ("?p=2&cftoken=c", ["/api?p=2&cftoken=c"]),
        (["x?utm_source=a", None, "mailto:a@a.test", "/y#POST;a;b"], ["/x", "/y"]),
        (None, []),
        ("", []),
        (False, []),
    ],
)
def test_urls_from_json(value, followed):
    fetch = extracted(json.dumps({"next": value}), "/api?p=1", JSON, follow=[{"json": "next"}])
    assert (paths(fetch), fetch.extracted.error) == (followed, None)


def test_a_number_in_place_of_a_url_is_explained():
    fetch = extracted('{"next": 2}', "/api", JSON, follow=[{"json": "next"}])
    assert not paths(fetch) and "give `parameter`" in fetch.extracted.error


def test_nofollow_in_a_header_holds_for_json():
    terms = job(follow=[{"json": "next"}])
    page = fetched('{"next": "/b"}', JSON, terms=terms, **{"x-robots-tag": "nofollow"})
    assert Extractor(terms).extract(page).links.nofollow == {f"{ROOT}/b"}


@pytest.mark.parametrize(
    ("value", "followed"),
    [("a+b/=", ["a%2Bb%2F%3D"]), (0, ["0"]), ([2, 3], ["2", "3"]), (None, []), (False, []), ("", []), ([], [])],
)
def test_a_cursor_changes_one_parameter(value, followed):
    rule = {"json": "cursor", "parameter": "gclid"}
    fetch = extracted(json.dumps({"cursor": value}), "/api?q=a+%7e&gclid=old&flag", JSON, follow=[rule])
    assert paths(fetch) == [f"/api?q=a+%7e&gclid={each}&flag" for each in followed]


@pytest.mark.parametrize(
    ("content_type", "body", "name", "after"),
    [
        (JSON, b'{"key":"${KEY}"}', "page", b'{"key":"${KEY}","page":2}'),
        (JSON, b'{"variables":{"after":null}}', "variables.after", b'{"variables":{"after":2}}'),
        ("application/x-www-form-urlencoded", b"page=1&q=a+b", "page", b"page=2&q=a+b"),
    ],
)
def test_a_cursor_goes_into_the_body(content_type, body, name, after):
    url = with_parameter(with_payload(f"{ROOT}/api", Payload("POST", content_type, body)), name, 2)
    assert url == with_payload(f"{ROOT}/api", Payload("POST", content_type, after))


def test_a_cursor_cannot_name_a_variable():
    with pytest.raises(ValueError, match="environment variable"):
        with_parameter(with_payload(f"{ROOT}/api", Payload("POST", JSON, b"{}")), "after", "${KEY}")


@pytest.mark.parametrize("label", [JSON, "text/plain", "application/vnd.api+json"])
def test_json_is_kept_if_the_job_reads_it_or_a_seed_answers_with_it(label):
    body = json.dumps({"rows": list(range(20_000))}).encode()
    assert fetched(body, label, terms=job(follow=[{"json": "next"}])).body == body
    assert fetched(body, label, terms=job(follow=[{"selector": "script", "json": "next"}])).body is None
    assert fetched(b"[1] A note", "text/plain", terms=job(follow=[{"json": "next"}])).body is None
    seed = fetched(b"", label)._replace(body=None)
    assert ResponseReader(job()).read(seed._replace(request=seed.request._replace(depth=0)), body).body == body


@pytest.mark.parametrize("per_page", [1, 5])
@pytest.mark.parametrize("style", ["offset", "token", "body"])
def test_a_long_chain_of_small_pages_is_followed_to_its_end(style, per_page, monkeypatch):
    pages = 300
    cursors = [xxh3_128_hexdigest(bytes(n)) if style == "token" else n * per_page for n in range(pages)]

    def api(path):
        if not path.startswith("/api"):
            return None
        payload = payload_of(path)
        given = json.loads(payload.body) if payload else {k: v[0] for k, v in parse_qs(urlsplit(path).query).items()}
        page = list(map(str, cursors)).index(str(given.get("after", cursors[0])))
        rows = [{"id": page * per_page + n} for n in range(per_page)]
        return 200, {"content-type": JSON}, json.dumps({"rows": rows, "cursor": [*cursors, None][page + 1]})

    settings = {
        "items": {"rows": {"json": "rows", "fields": {"id": "id"}}},
        "follow": [{"json": "cursor", "parameter": "after"}],
    }
    seed = with_payload(f"{ROOT}/api", Payload("POST", JSON, b"{}")) if style == "body" else f"{ROOT}/api"
    assert ids_found(api, seed, settings, monkeypatch) == list(range(pages * per_page))


@pytest.mark.parametrize(("selector", "is_whole"), [(".row", True), ("html", False)])
def test_items_that_only_echo_the_page_s_number_are_no_trap(selector, is_whole, monkeypatch):
    def shop(path):
        if not path.startswith("/list"):
            return None
        page = int(path.partition("=")[2])
        return f"<p class=row><b>{page}</b></p>" + f'<a href="/list?page={page + 1}">Next</a>' * (page < 100)

    settings = {"items": {"rows": {"selector": selector, "fields": {"id": "b"}}}, "traps__patience": 5}
    assert (len(ids_found(shop, f"{ROOT}/list?page=1", settings, monkeypatch)) == 100) == is_whole


def ids_found(site, seed, settings, monkeypatch):
    read, extractor = ResponseReader.read, Extractor(terms := job(**settings))

    def read_and_extract(*arguments):
        fetch = read(*arguments)
        return extractor.extract(fetch) if needs_extraction(terms, fetch) else fetch

    monkeypatch.setattr(ResponseReader, "read", read_and_extract)
    crawl = PaperCrawl(site, [seed], **{"traps__patience": 20} | settings)
    return [row["id"] for fetch in crawl.fetches for row in json.loads(fetch.extracted.items or "{}").get("rows", [])]
