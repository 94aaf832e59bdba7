import pytest
import webencodings
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.web.charsets import declared_in, decode
from raycrawl.web.documents.pages import Source, read_page
from tests.support.jobs import shared_data


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"\xef\xbb\xbfcaf\xc3\xa9", "text/html; charset=windows-1252"),
        ("café".encode("utf-16"), "text/html"),
        ("<p>café".encode("utf-16le"), "text/html"),
        (b"<meta charset=utf-8>caf\xe9", 'text/html; charset="latin1"'),
        (b"<!-- <meta charset=koi8-r> --><meta charset=macintosh>caf\x8e", "text/html; charset=nonsense"),
        (b'<meta name=x content="charset=koi8-r"><?xml?>caf\xc3\xa9', ""),
        (b'<?xml version="1.0" encoding="macintosh"?>caf\x8e', ""),
        (b"<meta charset=utf-16>caf\xc3\xa9", ""),
        (b"caf\xc3\xa9", "text/html; charset=iso-2022-kr"),
        (b"caf\xc3\xa9 \xc3", ""),
        ("café ".encode() * 9 + b"\x92s", ""),
        (b"caf\xe9!", ""),
        (b"caf\xe9", ""),
    ],
)
def test_charsets(body, content_type):
    assert "café" in decode(body, content_type).utf8.decode(errors="replace")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Съешь же ещё этих мягких французских булок, да выпей чаю", "windows-1251"),
        ("Съешь же ещё этих мягких французских булок, да выпей чаю", "koi8-r"),
        ("今日は天気がとても良いので、公園へ散歩に行きました。", "shift_jis"),
        ("今日は天気がとても良いので、公園へ散歩に行きました。", "iso-2022-jp"),
        ("今天天气很好。我们一起去公园散步吧。", "gbk"),
        ("오늘은 날씨가 좋아서 공원에 산책을 갔습니다", "euc-kr"),
        ("วันนี้อากาศดีมาก เราไปเดินเล่นที่สวน", "cp874"),
        ("Zażółć gęślą jaźń, proszę księdza", "windows-1250"),
    ],
)
def test_an_undeclared_encoding_is_guessed(text, encoding):
    assert decode(f"<p>{text}</p>".encode(encoding), url="http://a.test/").utf8.decode() == f"<p>{text}</p>"


@pytest.mark.parametrize(
    ("label", "octets", "text"),
    [("gb2312", b"\x94\x39\xfc\x36", "😀"), ("shift_jis", b"\x87\x40", "①"), ("euc-jp", b"\xad\xa1", "①")],
)
def test_a_label_means_what_the_encoding_standard_says(label, octets, text):
    assert decode(octets, f"text/html; charset={label}").utf8.decode() == text


def test_a_query_is_sent_in_the_encoding_of_its_page():
    html, encoding = decode(b"<meta charset=latin1><a href='/caf\xe9?q=caf\xe9&amp;s=&#9731;#\xe9'>k</a>")
    page = read_page(Source("http://a.test/", html, encoding))
    assert list(page.links.anchors) == ["http://a.test/caf%C3%A9?q=caf%E9&s=%26%239731%3B"]


def test_the_html5lib_cases():
    files = sorted(shared_data("html5lib-encoding").glob("*.dat"))
    cases = [case.split(b"\n#encoding\n") for file in files for case in file.read_bytes().split(b"#data\n")[1:]]
    assert len(cases) == 81
    for body, label in cases:
        expected, found = webencodings.lookup(label.decode().strip()).name, decode(body)
        # With no declaration we say UTF-8 where the suite says windows-1252: for ASCII they are the same.
        is_default = body.isascii() and declared_in(body) is None and expected == "windows-1252"
        assert found.encoding == expected or is_default, body[:300]


MARKUP = [b"<meta ", b"charset", b"=", b"'", b'"', b">", b"<!--", b"\xff\xfe", b"\x1b$B", b"<a href=?\xe9>", b"<title>"]


@given(st.lists(st.sampled_from(MARKUP) | st.binary(max_size=8)), st.sampled_from(["", *sorted(webencodings.LABELS)]))
def test_any_bytes_under_any_label_give_a_page(parts, label):
    body = b"".join(parts)
    html, encoding = decode(body, f"text/html; charset={label}", "http://a.test/")
    assert len(html) <= 4 * len(body)
    assert len(read_page(Source("http://a.test/", html, encoding)).text.decode()) <= len(html)
