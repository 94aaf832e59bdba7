import gzip
import html
import re
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.web.documents import sitemaps
from raycrawl.web.documents.sitemaps import MAX_ENTRIES, NotASitemap, looks_like_sitemap, read_sitemap
from raycrawl.web.http.codings import BadCompression
from tests.support.jobs import shared_data

P, Q = "http://a.test/p", "http://a.test/q"
TWO = f"<urlset><url><loc>{P}</loc></url><url><loc>{Q}</loc></url></urlset>"


def read(body):
    return read_sitemap("http://a.test/map", body.encode() if isinstance(body, str) else body, "http://a.test")


def urls(body):
    return [entry.url for entry in read(body).entries]


@pytest.mark.parametrize(
    "body",
    [
        f'\n <?xml version="1.0"?><s:urlset xmlns:s="x"><s:url><s:loc>\n {P}\n</s:loc></s:url><url><loc>/q</loc></url>',
        gzip.compress(TWO.encode()),
        gzip.compress(TWO.encode())[:-8],
        TWO.encode("utf-16"),
        "\ufeff" + TWO,
        f"<br><b>Warning</b>: headers already sent<br>{TWO}<!-- cached --><p>",
        TWO.replace(P, f"<![CDATA[{P}]]>").replace("</url><url>", "<x:title>a\x0b & b</x:title></url><url>"),
        TWO.replace("</url><url>", "</url><url><loc>http://a.test/<broken</loc></url><url>"),
        TWO.replace("<loc>", "<image:image><image:loc>http://a.test/i.png</image:loc></image:image><loc>"),
        f"\ufeff{P}\r\n\r\n# a note\r\n  {Q}  \r{P}",
        f"<rss><channel><link>http://a.test/</link><item><link>{P}</link></item><item><guid>{Q}</guid></item>",
        f"<rdf:RDF><channel><items/></channel><item><link>{P}</link></item><item><link>{Q}</link></item></rdf:RDF>",
        f'<feed><entry><link rel="edit" href="/e"/><link href="{P}"/></entry><entry><link href="/q"/></entry></feed>',
    ],
    ids=range(13),
)
def test_forms(body):
    assert urls(body) == [P, Q]


def test_ampersands_escaped_or_not():
    for query in ("a=1&amp;copy=2", "a=1&copy=2", "a=1&#38;copy=2", "<![CDATA[a=1&copy=2]]>"):
        assert urls(f"<urlset><url><loc>{P}?{query}</loc></url></urlset>") == [P + "?a=1&copy=2"]


def test_what_is_no_sitemap():
    assert urls("") == urls("<urlset/>") == []
    for body in (f"<!doctype html><p>\n{P}", "Not found", '{"error": 404}'):
        assert not looks_like_sitemap(body.encode())
        with pytest.raises(NotASitemap):
            read(body)


@pytest.mark.parametrize(
    ("fields", "hints"),
    [
        (
            "<lastmod>2005-01</lastmod><changefreq> Daily</changefreq>",
            (datetime(2005, 1, 1, tzinfo=UTC), "daily", None),
        ),
        (
            "<lastmod>2005-01-01T02:00+02:00</lastmod><priority>0,8</priority>",
            (datetime(2005, 1, 1, tzinfo=UTC), None, 0.8),
        ),
        ("<pubDate>Sat, 01 Jan 2005 00:00:00 GMT</pubDate>", (datetime(2005, 1, 1, tzinfo=UTC), None, None)),
        ("<lastmod>0001-01-01T00:00+09:00</lastmod><changefreq>now</changefreq><priority>99</priority>", (None,) * 3),
        ("<lastmod>soon</lastmod><priority>nan</priority>", (None,) * 3),
    ],
)
def test_hints(fields, hints):
    assert read(f"<urlset><url><loc>{P}</loc>{fields}</url></urlset>").entries[0][3:] == hints


def test_the_cross_host_rule():
    body = b"https://www.a.test/\nhttp://cdn.test/\nhttp://sub.a.test/\nhttp://other.test/"
    entries = read_sitemap("http://cdn.test/map", body, "http://a.test").entries
    assert [entry.is_foreign for entry in entries] == [False, False, True, True]


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "secret").write_text("secret")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    doctype = f'<!DOCTYPE urlset [<!ENTITY e0 "ha">{laughs}<!ENTITY file SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    lures = f"<url><loc>{P}&e12;</loc></url><url><loc>{P}&file;</loc></url></urlset>"
    assert urls(doctype + TWO.replace("</urlset>", lures)) == [P, Q]


def test_the_limit_on_entries():
    lines = [f"{P}{n}" for n in range(MAX_ENTRIES + 1)]
    whole, cut = read("\n".join(lines[:-1])), read("<urlset>" + "".join(f"<url><loc>{u}</loc></url>" for u in lines))
    assert (len(whole.entries), whole.is_cut, len(cut.entries), cut.is_cut) == (MAX_ENTRIES, False, MAX_ENTRIES, True)


@pytest.mark.parametrize("filling", [b" ", b"&", b"<a>", b"<url><", b"<url><loc>x", b"\n"])
def test_a_bomb_costs_a_few_times_the_limit(filling, monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_BYTES", 2**21)
    bomb = gzip.compress(TWO.removesuffix("</urlset>").encode() + filling * (2**25 // len(filling)), 1)
    tracemalloc.start()
    listing = read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ([entry.url for entry in listing.entries], listing.is_cut) == ([P, Q], True)
    assert peak < 10 * 2**21


PIECES = [
    "<urlset>",
    "<feed>",
    "<url>",
    "</url>",
    "<loc>",
    "</loc>",
    "<entry>",
    "<lastmod>",
    "<![CDATA[",
    "&#0;",
    "&",
    "<",
    "\n",
    "/x",
    "http://a.test/",
]


@given(st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=5)), st.booleans())
def test_any_bytes_give_good_urls_or_a_named_error(parts, packed):
    body = b"".join(parts)
    with suppress(NotASitemap, BadCompression):
        found = urls(gzip.compress(body) if packed else body)
        assert len(found) <= len(parts)
        assert all(url.startswith("http") and url.isascii() for url in found)


def test_every_sitemap_of_crawler_commons_gives_its_urls():
    files = [path for path in shared_data("crawler-commons/sitemaps").rglob("*") if path.is_file()]
    assert len(files) == 17
    for path in files:
        body = path.read_bytes()
        text = (gzip.decompress(body) if path.suffix == ".gz" else body).decode("utf-8-sig")
        pattern = r"<(?:loc|sit:loc|sitemap)>\s*(http[^<\s]+)" if "<" in text else r"http\S+"
        expected = [html.unescape(url) if "<" in text else url for url in re.findall(pattern, text)]
        if path.name == "atom.xml":
            expected = ["http://example.org/2003/12/13/atom03"]
        assert looks_like_sitemap(body), path.name
        assert urls(body) == list(dict.fromkeys(expected)) != [], path.name


@pytest.mark.parametrize(
    ("feed", "paths"),
    [
        ('<feed><entry><link href="post1"/></entry><entry><link href=""/></entry></feed>', ["/post1"]),
        (
            '<feed xml:base="/a/"><entry xml:base="b/"><link xml:base="c/" href="1"/></entry>'
            '<entry><title xml:base="/no/"/><link href="2"/></entry><entry><link href="../3"/></entry></feed>',
            ["/a/b/c/1", "/a/2", "/3"],
        ),
        ('<feed xml:base="http://a.test/a&b/"><entry><link href="?p=1"/></entry></feed>', ["/a&b/?p=1"]),
        (
            '<rss xml:base="/a/"><channel xml:base="b/"><item xml:base="/no/"><link><</link></item>'
            '<item><link xml:base="c/">1</link></item><item><link>2</link></item><item><guid>3</guid></item>',
            ["/a/b/c/1", "/a/b/2"],
        ),
        (f'<feed xml:base="urn:x"><entry><link href="1"/></entry><entry><link href="{P}"/></entry></feed>', ["/p"]),
        ("<urlset><url><loc>www.a.test/1</loc></url></urlset>", []),
    ],
    ids=range(6),
)
def test_relative_links_in_feeds(feed, paths):
    assert urls(feed) == ["http://a.test" + path for path in paths]


@pytest.mark.parametrize("length", [4000, 50_000])
@pytest.mark.parametrize(
    "entry", ['<entry><link href="{}"/></entry>', '<entry xml:base="x/"><link href="{}"/></entry>']
)
def test_a_long_base_cuts_a_feed_and_spares_its_absolute_links(entry, length):
    feed = f'<feed xml:base="/{"b" * length}/">' + "".join(map(entry.format, [*range(2000), P])) + "</feed>"
    entries, is_cut = read(feed)
    assert (entries[-1].url, is_cut) == (P, True)
    assert sum(len(entry.url) for entry in entries) < 5 * len(feed) + 3 * 2**20
