"""The scanner must read from a page what Lexbor does."""

import random
from pathlib import Path

import pytest

from raycrawl.web.documents.pages import Source, read_page
from raycrawl.web.html import markup
from raycrawl.web.html.markup import parsed, scanned
from tests.support.jobs import MANUALS

pytestmark = pytest.mark.skipif(not markup.HAS_SCANNER, reason="the scanner was not compiled")

PIECES = """<p>|</p>|<div class='a b'>|</div>|<span>|</span>|<b>|</b>|<br/>|<ul><li>|</ul>|text| more |&amp;|&|<|2 > 1
1 < 2|<a href=/1>one</a>|<a href="/2" rel=nofollow><i>two</i></a>|<a title="a > b" href=/3>3</a>|<img alt="<b>">
<!-- <a href=/no> -->|<!-->|<script>if (a<b) x='<a href=/no>'</script>|<style>a>b{}</style>|<title>a <b>&lt;</title>
<textarea><i></textarea>|<svg><title>icon</title></svg>|<iframe src=/f><p></iframe>|<template><p>t</template>
<meta name=robots content=noindex>|<base href=/b/>|<a href=open>|</a>|<span title=it's>
<A HREF = '?a=1&copy=2&amp;b&lt'>q</A>
&copy 1|&notit;|&notin;|&#x1F600;|&#233;|&#146;|&#;|&nGt;|&unknown;|é|<!--a--!>|<!--->|<?php 1 ?>|</ 1>|<![CDATA[x]]>
<script><!-- <script></script> --></script>|<area href=/m>|<html lang=de>|<a href=/4 href=/5>4</a>|<a href="#top">^</a>
<script type=application/ld+json>{"a": "&amp;<"}</script>|<meta name=description content='a &amp; b'>
<noframes>n</noframes>|<a href=/1#x rel=nofollow>1</a>|<a href=/2#y></a>|<a href=&#47;5>5</a>|<a href=&#47;6>6</a>
<link rel=next href=/n>|<LINK href=/p REL='Prev nofollow'>|<link rel=stylesheet href=/s>|<link rel=n&#101;xt href=/e>
<link rel=alternate hreflang=de href=/de>|<object data=/o.html>o</object>|<embed src=/e type=text/html>
<svg><a xlink:href=/x><text>x</text></a><line/></svg>|<a xlink:href=/y href=/z>z</a>|<a XLINK:HREF=#y>y</a>
<meta http-equiv=refresh content=0;/2>"""
MARKUP = PIECES.replace("\n", "|").split("|")


def readings(html):
    """The page as the scanner reads it and as Lexbor does, or None if the scanner gives up."""
    source, found = Source("http://a.test/x/", html), scanned(html)
    return found and (read_page(source, found), read_page(source, parsed(html)))


def without_anchor_texts(page):
    """Lexbor splits a link that is badly nested with a block, and then finds a part of its text, and a repeat."""
    return page._replace(links=(list(page.links.anchors), page.links.nofollow), link_count=None)


@pytest.mark.parametrize("start", ["", "<head><link rel=Canonical href=/c></head><body>"])
def test_tag_soup(start):
    chance = random.Random(1)
    soups = [start + "".join(chance.choices(MARKUP, k=chance.randint(1, 12))) for _ in range(3000)]
    pairs = {soup: pair for soup in soups if (pair := readings(soup.encode()))}
    assert len(pairs) > 1000
    assert [
        soup for soup, (ours, tree) in pairs.items() if without_anchor_texts(ours) != without_anchor_texts(tree)
    ] == []


def test_pages_that_are_cut_and_garbled_give_text_or_are_given_up():
    chance, answers = random.Random(2), []
    for _ in range(20_000):
        html = bytearray("".join(chance.choices(MARKUP, k=4)).encode())
        html[chance.randrange(len(html))] = chance.choice(b"\0\xff\xc3<>&\"'/=#; -!")
        if found := scanned(bytes(html[: chance.randrange(2 * len(html))])):
            answers.append(len(found.text.decode()) <= len(html))
    assert len(answers) > 5000
    assert all(answers)


@pytest.mark.parametrize("manual", MANUALS)
def test_real_pages(manual):
    files = sorted(Path(manual).rglob("*.html"))[::3]
    if not files:
        pytest.skip(f"there is no manual in {manual}")
    pairs = {file.name: pair for file in files if (pair := readings(file.read_bytes()))}
    assert len(pairs) > 0.95 * len(files)
    assert [name for name, (ours, tree) in pairs.items() if ours != tree] == []
