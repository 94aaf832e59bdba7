import json
import random

import pytest

from raycrawl.web.html.xhtml import html_of
from tests.support.fetched import extracted, fetched

pytestmark = pytest.mark.usefixtures("either_reader")

XHTML = "application/xhtml+xml"
NAMESPACE = "http://www.w3.org/1999/xhtml"
LINK = '<a href="/ok">k</a>'


def page(body="", head="", prolog=""):
    return f'{prolog}<html xmlns="{NAMESPACE}"><head>{head}</head><body>{body}{LINK}</body></html>'


def reading(body, content_type=XHTML):
    fetch = fetched(body, content_type)
    return fetch.text.decode(), [url.removeprefix("http://a.test") for url in fetch.links.anchors]


@pytest.mark.parametrize("content_type", [XHTML, "Application/XML; charset=utf-8"])
@pytest.mark.parametrize("name", "title script style textarea iframe noframes template select xmp svg a".split())
def test_an_empty_element_holds_nothing(name, content_type):
    assert reading(page(f'<{name} title="a/>"\n/>', f"<{name}/>"), content_type) == ("k", ["/ok"])


def test_under_the_label_of_html_it_is_html():
    assert reading(page(head="<title/>"), "text/html") == ("", [])


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<![CDATA[1 < 2 &amp; <a href='/no'>]]> ", "1 < 2 &amp; <a href='/no'> k"),
        ("&eacute;&euro;&apos;&#x41;&amp;lt; ", "é€'A&lt; k"),
        ("<script><![CDATA[ a = '</script><!--<script><a href=/no>' ]]></script>", "k"),
        ("<!--> <title/> <a href='/no'> --><?pi a > b ?>", "k"),
        ('<x xmlns="urn:x"><x><title>a</title></x><script>b</script></x><script>no</script>', "abk"),
        # The rest are ill-formed.
        ("a & b<br>c <p class=d>e</i> &unknown; ", "a & b c e &unknown; k"),
        ("<title/><script>if (a<b && c) d('<p/>')</script>", "k"),
        ("<![CDATA[a ", "a k"),
        ("a\0 <b <i>b ", "a b k"),
    ],
)
def test_text(body, text):
    assert reading(page(body)) == (text, ["/ok"])


def test_prefixes():
    fetch = fetched(
        f'<h:html xmlns:h="{NAMESPACE}" xmlns:s="http://www.w3.org/2000/svg" xmlns:l="http://www.w3.org/1999/xlink">'
        '<h:head><h:title>T</h:title><h:script>no</h:script><h:link rel="next" href="/n"/></h:head><h:body>'
        '<h:p>a</h:p><h:p xmlns:h="urn:x"><h:a href="/no">b</h:a></h:p><h:br/><h:a href="/a">c</h:a>'
        '<s:svg><s:a l:href="/s"/></s:svg></h:body></h:html>',
        XHTML,
    )
    assert (fetch.title, fetch.text) == ("T", b"a b c")
    assert list(fetch.links.anchors) == ["http://a.test/a", "http://a.test/s", "http://a.test/n"]


@pytest.mark.parametrize(
    ("prolog", "head", "encoding", "content_type"),
    [
        ('<?xml version="1.0" encoding="KOI8-R"?>', '<meta charset="utf-8"/>', "koi8-r", XHTML),
        ('<?xml version="1.0" encoding="KOI8-R"?>', "", "cp1251", XHTML + "; charset=windows-1251"),
        ("", '<meta charset="koi8-r"/>', "utf-8", XHTML),
        ("", '<meta charset="koi8-r"/>', "koi8-r", XHTML),
        ('<?xml version="1.0" encoding="UTF-16"?>', "", "utf-16", XHTML),
        ('<?xml version="1.0" encoding="UTF-16"?>', "", "utf-16le", XHTML),
    ],
)
def test_encodings(prolog, head, encoding, content_type):
    assert reading(page("чай ", head, prolog).encode(encoding), content_type) == ("чай k", ["/ok"])


def test_a_pages_own_entities_are_expanded_within_bounds_and_no_file_is_read(tmp_path):
    (tmp_path / "secret").write_text("secret")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 1000}">' for n in range(9))
    prolog = (
        f'<!DOCTYPE html [<!-- ]> --><!ENTITY co "<b>A &amp; &b;</b>"><!ENTITY b \'B]>\'><!ENTITY e0 "ha">{laughs}'
        f'<!ENTITY file SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    )
    assert reading(page("&co; <![CDATA[&co;]]> &file; ", prolog=prolog)) == ("A & B]> &co; &file; k", ["/ok"])
    bomb = page("&e9;", prolog=prolog)
    text, links = reading(bomb)
    assert links == ["/ok"]
    assert len(text) < 3 * len(bomb)


def test_selectors_and_metadata_see_the_same_document():
    head = '<title/><script type="application/ld+json">{"a": "&lt;/script> &amp;<![CDATA[ &amp;]]>"}</script>'
    body = page('<div class="a"/><h1>Tea<br></br><![CDATA[<pot>]]></h1>', head)
    fetch = extracted(body, content_type=XHTML, extract={"a": ".a", "h": "body > h1", "b": "br + br"})
    assert json.loads(fetch.extracted.fields) == {"a": "", "h": "Tea <pot>", "b": None}
    assert json.loads(fetch.metadata.json_ld) == [{"a": "</script> & &amp;"}]


def test_any_pieces_give_html_in_proportion():
    pieces = """<a|</a>|<h:p xmlns:h="x">|</h:p>|<script>|/>|>|="|'|<![CDATA[|]]>|<!--|-->|<?|&e;|<|&| xmlns
        |<!DOCTYPE a [<!ENTITY e "<![CDATA[">]>|<!DOCTYPE a [|</script>| :href""".split("|")
    chance = random.Random(1)
    for _ in range(1000):
        xml = "".join(chance.choices(pieces, k=10)).encode()
        assert len(html_of(xml, XHTML, None).utf8) <= 6 * len(xml)
