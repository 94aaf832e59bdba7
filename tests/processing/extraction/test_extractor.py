import json

import pytest

from raycrawl.errors import BadInput
from raycrawl.processing.extraction.extractor import Extractor, check_extraction
from tests.support.fetched import extracted, fetched
from tests.support.jobs import job

SHOP = """<base href="/shop/"><h1 class="x"> Tea <b>pot</b><script>no()</script></h1>
    <ul><li>red<li><p>two</p><p>lines</p></ul><img src="p.png" ALT=" A pot "><input disabled>"""
PLUGINS = "tests.support.plugins"


@pytest.mark.parametrize(
    ("selection", "value"),
    [
        ("h1", "Tea pot"),
        ("h1::text", "Tea pot"),
        ("li", "red"),
        ({"selector": "li", "many": True}, ["red", "two lines"]),
        ({"selector": "h1, .x", "many": True}, ["Tea pot"]),
        ({"selector": "img", "attribute": "src"}, "http://a.test/shop/p.png"),
        ("img::attr(alt)", "A pot"),
        ("input::attr(disabled)", ""),
        ("h2", None),
        ({"selector": "li", "attribute": "id", "many": True}, []),
    ],
)
def test_a_selector(selection, value):
    assert json.loads(extracted(SHOP, extract={"it": selection}).extracted.fields) == {"it": value}


def test_selectors_see_the_page_in_its_own_encoding():
    fetch = extracted("<h1>чай</h1>".encode("koi8-r"), content_type="text/html; charset=koi8-r", extract={"it": "h1"})
    assert json.loads(fetch.extracted.fields) == {"it": "чай"}


@pytest.mark.parametrize("content_type", ["text/html; charset=koi8-r", "application/xhtml+xml; charset=koi8-r"])
def test_a_rendered_page_is_read_from_its_dom_which_is_utf_8_whatever_it_says(content_type):
    body, dom = "<h1>ждите</h1>", '<meta charset="koi8-r"><h1>чай</h1>'
    page = fetched(body.encode("koi8-r"), content_type)._replace(dom=dom.encode())
    fetch = Extractor(job(extract={"it": "h1"}, plugins__processor=f"{PLUGINS}:show_sources")).extract(page)
    assert json.loads(fetch.extracted.fields) == {"it": "чай", "sent": body, "read": dom}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"extract": {"price": "div >"}}, "extract.price: 'div >' is not a CSS selector"),
        ({"extract": {"price": "a[href"}}, "extract.price.*not a CSS selector"),
        ({"extract": {"price": "//div"}}, "XPath is not supported"),
        ({"extract": {"price": ""}}, "extract.price"),
        ({"extract": {"price": None}}, "in quotes if it begins with #"),
        ({"extract": {"price": {"selector": "b", "atribute": "x"}}}, "the keys there are selector, json.*, many"),
        ({"extract": {"URL": "a"}}, "every page has a column url"),
        ({"extract": {"a": "a", "A": "a"}}, "differ only in case"),
        ({"plugins__processor": "nowhere:f"}, "plugins.processor: cannot import nowhere:f"),
        ({"plugins__processor": "__main__:f"}, "a module of its own"),
        ({"plugins__processor": f"{PLUGINS}:awaited"}, "not an async one"),
        ({"plugins__url_filter": f"{PLUGINS}:session"}, "must take one argument"),
        ({"plugins__session": "builtins:dict"}, "must return a requests.Session"),
    ],
    ids=range(13),
)
def test_a_mistake_is_named_before_any_request(settings, message):
    with pytest.raises(BadInput, match=message):
        check_extraction(job(**settings))


def test_a_processor_sees_the_selected_fields_and_adds_its_own():
    fetch = extracted("<h1>Tea</h1>for two", extract={"heading": "h1"}, plugins__processor=f"{PLUGINS}:measure")
    assert json.loads(fetch.extracted.fields) == {"heading": "Tea", "words": 3, "shouted": "TEA"}


@pytest.mark.parametrize(
    ("path", "error"), [("/raises", "ZeroDivisionError"), ("/exits", "SystemExit"), ("/unfit", "cannot hold")]
)
def test_a_processor_that_fails_leaves_the_rest_of_the_row(path, error):
    fetch = extracted("<h1>Tea</h1>", path, extract={"heading": "h1"}, plugins__processor=f"{PLUGINS}:measure")
    assert error in fetch.extracted.error
    assert (fetch.text, json.loads(fetch.extracted.fields)) == (b"Tea", {"heading": "Tea"})


def test_a_parser_gives_another_type_a_title_text_and_links():
    parsers = {"text/*": f"{PLUGINS}:parse_lines"}
    fetch = extracted("List\n../one\nmailto:a@a.test", "/x/", "text/uri-list", plugins__parsers=parsers)
    assert (fetch.title, fetch.text, list(fetch.links.anchors)) == ("List", b"list", ["http://a.test/one"])


def test_main_text_has_no_menu_or_footer():
    article = "The kettle is filled with fresh water and brought to the boil. " * 9
    html = f"<nav><a href=/>Home</a></nav><article><p>{article}</p></article><footer>All rights kept</footer>"
    fetch = extracted(f"<html><body>{html}</body></html>", main_text=True)
    assert fetch.extracted.main_text == article.strip()
    assert b"Home" in fetch.text


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"markdown": True}, (None, "# Der Tee\n\nDas Wasser kocht schon.", "de", None)),
        ({"main_text": True, "content": "p"}, ("Das Wasser kocht schon.", None, "de", None)),
        ({"extract": {"heading": "h1"}}, (None, None, None, None)),
    ],
)
def test_the_job_says_which_forms_of_the_main_content_are_made(settings, expected):
    found = extracted("<nav>Home</nav><h1>Der Tee</h1><p>Das Wasser kocht schon.", **settings).extracted
    assert (found.main_text, found.markdown, found.detected_language, found.error) == expected


def test_a_content_selector_that_matches_nothing_loses_nothing_and_says_so():
    found = extracted("<nav>Home</nav><h1>Tea</h1>", markdown=True, content="#absent").extracted
    assert found.markdown == "# Tea"
    assert found.error.startswith("content: the selector matches nothing")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"markdown": True, "content": "//div"}, "content: .* XPath"), ({"content": "main"}, "content: .* markdown")],
)
def test_a_content_selector_that_cannot_work_is_refused(settings, message):
    with pytest.raises(BadInput, match=message):
        check_extraction(job(**settings))
