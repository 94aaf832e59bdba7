"""What a page yields is in proportion to its size."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from raycrawl.web.html import selectors
from raycrawl.web.html.formatting_elements import with_bounded_copies
from raycrawl.web.html.markup import parsed, unpack
from raycrawl.web.link_limit import LinkLimit
from raycrawl.web.urls import resolve
from tests.support.fetched import extracted, fetched

LONG = "b" * 50_000
KEPT = "<a href=/root>k</a><a href=//b.test/>k</a><a href=https://c.test/>k</a>"


def numbered(template, count):
    return "".join(map(template.format, range(count)))


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    ("path", "base", "link"),
    [
        ("/", f"/{LONG}/", "<a href={}>k</a>"),
        ("/", f"/{LONG[:4000]}/", "<a href=./{}>k</a>"),
        ("/", f"/{LONG}", "<a href=?{}>k</a>"),
        ("/", f"/{LONG}/", "<iframe src={}></iframe>"),
        ("/", f"/{LONG}/", "<link rel=next href={}>"),
        (f"/{LONG[:4000]}/", "", "<area href={}>"),
    ],
    ids=range(6),
)
def test_links_that_repeat_a_long_base_are_counted_and_left_out(path, base, link):
    html = f"<base href='{base}'>{numbered(link, 2000)}{KEPT}"
    fetch = fetched(html, path=path)
    links = fetch.links.anchors
    assert sum(map(len, links)) < 5 * len(html) + 3 * 2**20
    assert links.keys() > {"http://a.test/root", "http://b.test/", "https://c.test/"}
    assert fetch.link_count == (2003, 2003 - len(links))


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    ("path", "html", "count"),
    [
        (f"/{LONG[:800]}/", numbered("<a href={0}.html>{0}</a>", 2000), 2000),
        (
            f"/p?{LONG[:4000]}",
            numbered("<a href={0}></a><a href=?{0}></a><a href=#{0}></a><a href=''></a>", 2000),
            4000,
        ),
        ("/", f"<base href=/?{LONG}>" + numbered("<iframe src=#{0}></iframe><a href=' #{0}'></a>", 2000), 1),
        ("/", f"<a href=/{LONG}>k</a>", 1),
    ],
    ids=range(4),
)
def test_a_long_url_alone_loses_no_link(path, html, count):
    fetch = fetched(html, path=path)
    assert (len(fetch.links.anchors), fetch.link_count.invalid) == (count, 0)


@given(st.lists(st.sampled_from([*"/\\?#.:a \t\0@", "..", "http:", "HTTPS:", "//", "tel:", "\xa0"]), max_size=5))
def test_a_long_base_resolves_as_a_short_one_does(parts):
    base, reference = f"https://a.test:81/{LONG[:200]}/x/p?q/r", "".join(parts)
    assert LinkLimit(0).resolver(base)(reference) == resolve(base, reference)


@pytest.mark.parametrize(
    "opening", [f"<b title={LONG}>", numbered("<font size={}>", 300), f"<a title='>' href={LONG}>"], ids=range(3)
)
def test_open_formatting_elements_are_not_copied_into_every_paragraph(opening):
    html = f"<title>a <b></title><p>{opening}{'<p>x' * 1000}<a href=/ok><i>k</i></a>".encode()
    assert len(LexborHTMLParser(with_bounded_copies(html)).html) < 20 * 2**20
    assert len(LexborHTMLParser(with_bounded_copies(html)).css("*")) < 2000
    text, packed, elements, *_ = parsed(html)
    anchors = unpack(packed)
    assert (text, anchors[-1], elements[-1][2]) == (b" ".join([b"x"] * 1000) + b"k", ("/ok", "", "k"), "a <b>")
    assert sum(len(href) for href, _, _ in anchors) < 20 * 2**20


@pytest.mark.parametrize("opening", ["", f"<u title={LONG}>", numbered("<font size={}>", 300)], ids=range(3))
def test_selectors_get_a_bounded_tree_and_still_find_formatting_elements(opening, monkeypatch):
    trees = []
    monkeypatch.setattr(selectors, "LexborHTMLParser", lambda html: trees.append(LexborHTMLParser(html)) or trees[-1])
    html = f"<p>{opening}{'<p>x' * 1000}<div class=b id=i title='a b'><B>é</B><span>2</span><em>3</em></div>"
    wanted = {"bold": "div.b#i[title~=b] > b", "span": "span", "other": "div > :not(b, span)"}
    fields = json.loads(extracted(html, extract=wanted).extracted.fields)
    assert fields == {"bold": "é", "span": "2", "other": "3"}
    assert len(trees[-1].css("*")) < 2000
    assert len(trees[-1].html) < 2 * len(html) + 20_000


def test_a_files_links_are_counted_only_if_some_are_left_out():
    link = numbered("<{}>; rel=next, ", 1000)
    whole, cut = (fetched("a", "text/plain", f"/{folder}/", link=link) for folder in ("b", LONG[:4000]))
    assert (len(whole.links.anchors), whole.link_count) == (1000, (None, None))
    assert cut.link_count.invalid == 1000 - len(cut.links.anchors) > 0


def test_nested_anchors_do_not_each_hold_the_whole_text():
    html = f"<svg>{numbered('<a href={}>', 1000)}{LONG}".encode()
    anchors = unpack(parsed(html).anchors)
    assert len(anchors) == 1000
    assert sum(len(text) for _, _, text in anchors) < 7 * len(html)


@pytest.mark.parametrize(
    ("html", "selector"),
    [(f"<base href=/?{LONG}>" + "<a href=#x></a>" * 500, "a::attr(href)"), ("<div>" * 200 + LONG, "div")],
    ids=range(2),
)
def test_a_field_far_larger_than_its_page_is_a_named_error(html, selector):
    many = extracted(html, extract={"it": {"selector": selector, "many": True}}).extracted
    assert (many.fields, "the matches of it are over" in many.error) == (None, True)
    assert LONG in json.loads(extracted(html, extract={"it": selector}).extracted.fields)["it"]
