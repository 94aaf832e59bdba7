"""Flattening a page must not change what is read from it."""

import random
from pathlib import Path

import pytest

from raycrawl.web.flatten import flatten
from raycrawl.web.pages import Source, read_page
from raycrawl.web.tags import survey
from tests.support.jobs import MANUALS

PADDING = "<p>" + "<span>word</span> " * 3000 + "</p>"
PIECES = """<p>|</p>|<div class='a b'>|</div>|<span>|</span>|<b>|</b>|<br/>|<ul><li>|</ul>|text| more |&amp;|&|<|2 > 1
1 < 2|<a href=/1>one</a>|<a href="/2" rel=nofollow><i>two</i></a>|<a title="a > b" href=/3>3</a>|<img alt="<b>">
<!-- <a href=/no> -->|<!-->|<script>if (a<b) x='<a href=/no>'</script>|<style>a>b{}</style>|<title>a <b></title>
<textarea><p></textarea>|<svg><title>icon</title></svg>|<iframe src=/f><p></iframe>|<template><p>t</template>
<meta name=robots content=noindex>|<base href=/b/>|<a href=open>|</a>|<span title=it's>|<noscript>|</noscript>"""
MARKUP = PIECES.replace("\n", "|").split("|")


def readings(html):
    """With and without flattening; None if the page is left to the parser."""
    source, flat = Source("http://a.test/x/", html), flatten(html)
    return flat and (read_page(source, flat), read_page(source, survey(html)))


def less_anchor_texts(page):
    """The parser splits a link that is badly nested with a block, and then finds only a part of its text."""
    return page._replace(links=(list(page.links.anchors), page.links.nofollow))


def test_tag_soup():
    chance = random.Random(1)
    soups = ["".join(chance.choices(MARKUP, k=chance.randint(1, 12))) for _ in range(400)]
    pairs = {soup: pair for soup in soups if (pair := readings(f"<body>{PADDING}{soup}".encode()))}
    assert len(pairs) > 100
    assert [soup for soup, (flat, whole) in pairs.items() if less_anchor_texts(flat) != less_anchor_texts(whole)] == []


@pytest.mark.parametrize("manual", MANUALS)
def test_real_pages(manual):
    files = sorted(Path(manual).rglob("*.html"))[::3]
    if not files:
        pytest.skip(f"there is no manual in {manual}")
    pairs = {file.name: pair for file in files if (pair := readings(file.read_bytes()))}
    assert len(pairs) > 10
    assert [name for name, (flat, whole) in pairs.items() if flat != whole] == []
