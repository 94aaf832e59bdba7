"""The compiled parts must give what their counterparts in Python give. fuzz.py searches for longer."""

import gzip
import json
import random
from pathlib import Path

import pytest

from raycrawl.web import compiled
from raycrawl.web.html.markup import scanned
from tests.support.jobs import MANUALS, shared_data_path
from tests.web.compiled.agreement import PIECES, URL_PIECES, check_content, check_links, check_page, soup

pytestmark = pytest.mark.skipif(not compiled.IS_BUILT, reason="the compiled parts were not built")

READ_BY_THE_SCANNER = [
    "<a href=/1><svg><g><polygon points=1></polygon><path/></g><title>Icon</title></svg>One</a>",
    "<svg><style><![CDATA[a > b {}]]></style><a xlink:href=/1><text>One</text></a></svg>",
    "<script><!-- document.write('<script src=/s></script>'); --></script>text",
    '<script type=application/ld+json>{"text": "a<p>b"}</script><meta name=description content=\'a<br>b\'>',
    "<script>\f\t<p></script>",
    "<p><i><p><textarea><h2></textarea>",
    "<ul><li>Next ></li><li>Last</ul><p>It&#146;s &#x1F600 &#0;<textarea>\n<p></textarea>",
    "<div><p>a</div><a href=/1><div><h2>Title</h2><p>Text</div></a>",
    "<table><form><tr><td><a href=/1><b>One</a></b><td>Two</form></table>",
    "<head><noscript><img src=/pixel></noscript><link rel=canonical href=/c></head><body><link rel=canonical href=/d>",
]
LEFT_TO_THE_TREE = [
    "<table><tr><td>after</td>before</table>",
    "<p><a href=/1>One<div>Two</div></a>",
    "<a href=/1><div>One</a>Two</div>",
    "<a href=/1><noscript><div></noscript></a>",
    "<template><a href=/1><object></template>text",
    "<li><a href=/1>One<li>Two</a>",
    "<svg><foreignObject><style><a href=/1></style></foreignObject></svg>",
    "<div>" * 300,
]


@pytest.mark.parametrize("html", READ_BY_THE_SCANNER)
def test_what_real_pages_contain(html):
    assert check_page(html.encode())


@pytest.mark.parametrize("html", LEFT_TO_THE_TREE, ids=range(len(LEFT_TO_THE_TREE)))
def test_the_scanner_gives_up_where_a_tree_would_differ(html):
    assert scanned(html.encode()) is None


def test_tag_soup():
    """Each soup is made of a few kinds of piece, so that they meet each other often."""
    chance = random.Random(1)
    links = [PIECES.index(piece) for piece in ("text", "<a href=/1>", "</a>")]
    kinds = (links + chance.choices(range(len(PIECES)), k=8) for _ in range(4000))
    assert sum(check_page(soup(chance.choices(each, k=chance.randint(1, 12)))) for each in kinds) > 1200


def test_pages_that_are_cut_and_garbled():
    chance, read = random.Random(2), 0
    for _ in range(1000):
        html = bytearray(soup(chance.randbytes(4)))
        html[chance.randrange(len(html))] = chance.choice(b"\0\xff\xc3<>&\"'/=#; -!")
        html = bytes(html[: chance.randrange(2 * len(html))])
        read += check_page(html)
        check_content(html)
    assert read > 300


def test_references():
    chance = random.Random(3)
    for _ in range(300):
        starts = chance.choices(["", "/", "//", "https://", "https://b.test/"], k=20)
        hrefs = (start + "".join(chance.choices(URL_PIECES, k=chance.randint(0, 4))) for start in starts)
        texts = ["", " a \x1c b ", "é\xa0é", "word " * 70, "x" * 299 + " é"]
        anchors = ((href, chance.choice(["", "", "NoFollow,ugc"]), chance.choice(texts)) for href in hrefs)
        check_links(b"\xff".join(value.encode() for anchor in anchors for value in anchor))


def test_the_references_of_the_url_standards_tests():
    path = shared_data_path("wpt-url/urltestdata.json")
    if not path.exists():
        pytest.skip(f"there is no {path}")
    inputs = [case["input"] for case in json.loads(path.read_text()) if isinstance(case, dict)]
    assert len(inputs) > 500
    for reference in inputs:
        check_links(reference.encode(errors="replace"))


def test_real_pages():
    pages = [gzip.decompress(file.read_bytes()) for file in sorted(shared_data_path("real-pages").glob("*.html.gz"))]
    if not pages:
        pytest.skip("the data set real-pages is missing")
    assert all(map(check_page, pages))
    for html in pages[::20]:
        check_content(html)


@pytest.mark.parametrize("manual", MANUALS)
def test_manuals(manual):
    files = sorted(Path(manual).rglob("*.html"))[::6]
    if not files:
        pytest.skip(f"there is no manual in {manual}")
    assert sum(check_page(file.read_bytes()) for file in files) > 0.95 * len(files)
