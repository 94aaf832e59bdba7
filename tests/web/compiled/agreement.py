"""Compares the compiled parts with their counterparts in Python. The tests and the fuzzer share these checks.

Each `check_` function takes any bytes, and raises AssertionError if the two give different results.
"""

from raycrawl.web import compiled
from raycrawl.web.documents.links import by_origin, links_of_packed
from raycrawl.web.documents.pages import Source, read_page
from raycrawl.web.forms.parser import forms_in
from raycrawl.web.html.markup import markup_of, scanned
from raycrawl.web.similarity.features import features_of, hashes_of
from raycrawl.web.similarity.sketches import sketch_of
from raycrawl.web.urls import resolve

URL = "https://a.test/news/the-story/?page=3"
DATED_URL = "http://a.test:81/2026/12/a%20b/41"

_PAIRED = """p div span b i font nobr ul ol li dl dd dt h1 h2 table tbody thead tr td th caption colgroup form button
select option optgroup template svg math g polygon foreignObject desc mi noscript object dialog pre ruby rt head body
html textarea title style script iframe noembed noframes section picture x-y""".split()
_SINGLE = """text| more |\n|&amp;|&|<|>|2 > 1|é|\xa0|&nbsp;|&copy 1|&notit;|&notin;|&#x1F600;|&#146;|&#0|&#;|&#10;|&nGt;
<br/>|</br>|<hr>|<col>|<img alt="<p>" src=/i.png?u=/news/the-story/>|<input name=q value='a<p>&amp;'>|<path d=1/>|<svg/>
<a href=/1>|<a href=2 rel=nofollow>|<a href='../3#x'>|</a>|</a>|</a>|<a href=/1>one</a>|<a href=/2#y></a>|<a name=n>
<a href="#top">^</a>|<a title="a > b" href=/3>3</a>|<A HREF = '?a=1&copy=2&amp;b&lt'>q</A>|<a href=/4 href=/5>4</a>
<a href=&#47;5 rel='Nofollow,x'>5</a>|<a xlink:href=/y href=/z>z</a>|<a XLINK:HREF=/y>y</a>|<a href=//b.test>b</a>
<a href=/news/the-story/?page=4>page 4</a>|<a href=mailto:a>m</a>|<span title=it's>|<!-- <a href=/no> -->|<!-->|<!--
-->|<!--a--!>|<?php 1 ?>|</ 1>|<![CDATA[x]]>|<!doctype html>|<script>if (a<b) x='<a href=/no>'</script>
<script><!-- <script></script> --></script>|<script src=/s.js></script>|<style>a>b{background:url(/b.png)}</style>
<script type=application/ld+json>{"a": "&amp;<p>"}</script>|<title>a <p>&lt;</title>|<textarea>\r\n<p></textarea>
<svg><title>icon</title><style><![CDATA[a{}]]></style></svg>|<iframe src=/f><p></iframe>|<area href=/m>|<html lang=de>
<meta name=robots content=noindex>|<meta name=description content='a<br>b'>|<meta http-equiv=refresh content=0;/2>
<meta property=og:image content=/o.png>|<base href=/b/>|<link rel=next href=/n>|<LINK href=/p REL='Prev nofollow'>
<link rel=stylesheet href=/s>|<link rel=n&#101;xt href=/e>|<link rel=alternate hreflang=de href=/de>
<link rel=Canonical href=/c>|<object data=/o.html>|<embed src=/e type=text/html>|<table><tr><td>|</td></tr></table>
<form action=/s><input name=q>|<form id=f>|<input form="f" name=o>
<div data-id=7 class='a b'>|The story, 41 to 60 of 3 May 2026 |20261231 |\f\t"""
PIECES = [
    *(f"<{slash}{name}>" for name in _PAIRED for slash in ("", "/")),
    *_SINGLE.replace("\n<", "|<").replace("\n-->", "|-->").split("|"),
]
URL_PIECES = [
    *"http: https: HTTP: mailto: 1: // / / . .. ./ ../ %2e %2E % ? # a b.test A xn-- 0x1 1 :80 :443".split(),
    *"-@:[]&=' \t\n\\|^{`\0é",
]


def soup(choices):
    """A page in which each byte of `choices` stands for a piece of markup."""
    return "".join(PIECES[choice % len(PIECES)] for choice in choices).encode()


def _check(function, *arguments):
    ours = function(*arguments)
    compiled.IS_BUILT = False
    try:
        counterpart = function(*arguments)
    finally:
        compiled.IS_BUILT = True
    assert ours == counterpart, f"{arguments}\ncompiled: {ours}\nPython:   {counterpart}"


def _reading(html):
    markup = markup_of(html)
    page = read_page(Source(URL, html), markup)
    scripts = [(code, attributes.get("src"), attributes.get("type")) for _, attributes, code in page.scripts]
    in_order = list(page.links.anchors.items())
    return page._replace(scripts=scripts), in_order, forms_in(URL, html, "utf-8", markup.forms)


def check_page(html):
    """Returns whether the scanner read the page. If it gives up, Lexbor reads the page either way."""
    if scanned(html) is None:
        return False
    _check(_reading, html)
    return True


def _links(references, base):
    links, count = links_of_packed(references, base, lambda reference: resolve(base, reference), all_nofollow=False)
    return list(links.anchors.items()), links.nofollow, count, by_origin(links.anchors)


def check_links(references):
    """`references` has an href, a rel and a text in turn, with the byte 255 between them."""
    references += b"\xff" * (3 - references.count(b"\xff") % 3)
    for base in (URL, DATED_URL):
        _check(_links, references, base)


def check_content(html):
    source = html.decode(errors="replace")
    for url in (URL, DATED_URL):
        _check(features_of, url, source)
    _check(hashes_of, URL, None, source)
    _check(sketch_of, html)
