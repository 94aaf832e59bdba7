import pytest

from raycrawl.web.documents.pages import Source, read_page
from raycrawl.web.http.headers import robots_directives
from tests.support.fetched import fetched

pytestmark = pytest.mark.usefixtures("either_reader")


def read(html, directives=()):
    return read_page(Source("http://a.test/x/p", html.encode(), directives=set(directives)))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>one</p><p>two</p>three<br>four", "one two three four"),
        ("<ul><li>a<li>b</ul>c<table><tr><td>d<td>e</table>", "a b c d e"),
        ("<b>H</b>ello,\n\t <i>wörld</i>!", "Hello, wörld!"),
        ("a <script>no</script><style>no</style><template>no</template><!-- no --><iframe>no</iframe>b", "a b"),
        ("a<DIV\nid=x>b</Div>c<br/>d<h2><b>e</b></h2><p></p>f", "a b c d e f"),
        ("", ""),
        ("<frameset><frame src=f></frameset>", ""),
    ],
)
def test_text(html, text):
    assert read(html).text.decode() == text


def test_title():
    assert read("<svg><title>icon</title></svg><title> A\n <b>&amp; </title>").title == "A <b>&"
    assert read("<title>a<p>b</title>").title == "a<p>b"
    assert read("<p>none").title is None


@pytest.mark.parametrize(
    ("html", "paths"),
    [
        ('<!-- <base href="/old/"> --><base href="/docs/"><base href="/no/"><a href="g/1">k</a>', ["/docs/g/1"]),
        ('<a href="/one">1</a><a href="http://[here">2</a><a href="/two">3</a>', ["/one", "/two"]),
        ("<a href=a#1>k</a><a href=./a#2>k</a><a href=#top>k</a><a name=n>k</a>", ["/x/a"]),
        ('<meta property=og:url content=/no><script>go("/no")</script><img src=/no><a href=/ok>k</a>', ["/ok"]),
        ("<p>x\0y</p><a href=/after>k</a>", ["/after"]),
        (
            "<a href='/?q=<div>'>k</a><p>x<BASE href=/b/><META http-equiv=refresh content=0;n>",
            ["/?q=%3Cdiv%3E", "/b/n"],
        ),
        ("<map><area><area href=/m></map><iframe src=/i></iframe>", ["/m", "/i"]),
        ('<meta content="0;url=/n" http-equiv="Refresh"><meta http-equiv=refresh content=30>', ["/n"]),
        ("<meta http-equiv=refresh content=\"0; URL=\n'/n'\">", ["/n"]),
    ],
)
def test_links(html, paths):
    assert list(read(html).links.anchors) == ["http://a.test" + path for path in paths]


WORDPRESS = """<link rel=canonical href=/c><link rel=shortlink href=/?p=1><link rel=amphtml href=/amp>
    <link rel=EditURI type=application/rsd+xml href=/xmlrpc.php?rsd><link rel=pingback href=/xmlrpc.php>
    <link rel=https://api.w.org/ href=/wp-json/><link rel=alternate type=application/json href=/wp-json/1>
    <link rel=alternate type=application/json+oembed href=/oembed><link rel=profile href=/xfn>
    <link rel=alternate type=application/rss+xml hreflang=en href=/feed/><link rel=alternate media=print href=/print>
    <link rel=stylesheet href=/s><link rel="alternate stylesheet" hreflang=en href=/t><link rel=icon href=/i>
    <link rel=preload href=/f><link rel=prefetch href=/g><link rel=author type=text/plain href=/humans.txt>"""


@pytest.mark.parametrize(
    ("html", "paths"),
    [
        ("<link rel=next href=2><link rel=' PREV  prefetch' href=0><link rel=next>", ["/x/2", "/x/0"]),
        ("<base href=/b/><body><p>a<link rel=up href=u type='text/html; charset=utf-8'>", ["/b/u"]),
        ("<link rel=alternate hreflang=de href=/de><link rel='canonical first' href=/1>", ["/de", "/1"]),
        ("<svg><a xlink:href=/s><text>s</text></a><a xlink:href=/no href=/t /><use href=/no /></svg>", ["/s", "/t"]),
        ("<svg><a xlink:href=/s>s</a><a xlink:href=#top>t</a><image xlink:href=/no /></svg>", ["/s"]),
        ("<object data=/o.html?a.b></object><object data=//a.test></object>", ["/o.html?a.b", "/"]),
        ("<embed src=/e.x type=text/html><embed src=/film.mp4><embed src=/v type=video/mp4>", ["/e.x"]),
        ("<frameset><frame src=/f></frameset>", ["/f"]),
        (WORDPRESS, []),
    ],
    ids=range(9),
)
def test_whatever_leads_to_another_page_is_a_link(html, paths):
    page = read(html)
    assert (list(page.links.anchors), page.link_count) == (["http://a.test" + path for path in paths], (len(paths), 0))


@pytest.mark.parametrize("content_type", ["text/html", "text/plain"])
def test_links_in_headers(content_type):
    link = (
        '</s>; rel=preload, <2>; title="a, <b>; rel=x"; REL="last next", </wp-json/>; rel="https://api.w.org/"\n'
        '</de>; rel=alternate; hreflang=de, </no>; rel=next; anchor="/other", </c>;rel=canonical'
    )
    fetch = fetched("a <base href=/b/>", content_type, "/x/p", link=link, refresh="0; url=r")
    assert list(fetch.links.anchors) == ["http://a.test/x/2", "http://a.test/de", "http://a.test/x/r"]
    assert fetch.canonical == "http://a.test/c"


@pytest.mark.parametrize(
    ("other", "headers", "is_followed"),
    [
        ("<iframe src=/x#top></iframe>", {}, True),
        ("<meta http-equiv=refresh content='5; url=x'>", {}, True),
        ("<link rel=next href=/x>", {}, True),
        ("<area href=/x?utm_source=a>", {}, True),
        ("", {"refresh": "5; url=/x"}, True),
        ("", {"link": "</x>; rel=next"}, True),
        ("<link rel='next nofollow' href=/x><link rel=prefetch href=/x>", {}, False),
        ("<iframe src=/x></iframe>", {"x-robots-tag": "nofollow"}, False),
    ],
)
def test_nofollow_yields_to_any_other_reference(other, headers, is_followed):
    links = fetched(f"<a rel=nofollow href=/x>k</a>{other}<a rel=nofollow href=x>l</a>", **headers).links
    assert (links.anchors, links.nofollow) == ({"http://a.test/x": "k"}, set() if is_followed else {"http://a.test/x"})


def test_references_are_counted_with_their_repeats():
    links = '<a href=/a>1</a><a href="/a#b">2</a><a href=#top>3</a>' + "<a href=tel:1>4</a>" * 2
    html = f"<body>{links}<iframe src=/b></iframe><iframe src=about:blank></iframe>"
    page = read_page(Source("http://a.test/", html.encode()))
    assert (page.link_count, len(page.links.anchors)) == ((6, 3), 2)


def test_a_link_is_nofollow_only_if_every_mention_is():
    page = read('<a href=a rel="ugc NOFOLLOW">1</a><a href=b rel=nofollow><img></a><a href=b> the <b>b</b> </a>')
    assert (page.links.anchors, page.links.nofollow) == (
        {"http://a.test/x/a": "1", "http://a.test/x/b": "the b"},
        {"http://a.test/x/a"},
    )


@pytest.mark.parametrize(
    ("meta", "header", "noindex", "nofollow"),
    [
        ('<meta name=ROBOTS content="NOINDEX">', "", True, False),
        ("<meta name=raycrawl content=none>", "", True, True),
        ("<meta name=otherbot content=none>", "", False, False),
        ("", "max-snippet: 5, nofollow", False, True),
        ("", "otherbot: noindex, nofollow\nraycrawl: noindex", True, False),
        ("", "unavailable_after: Friday, 25 Jun 2010 15:00:00 PST, noindex", True, False),
        ("", "max-image-preview:none", False, False),
        ("", "noindex max-snippet:0", True, False),
        ("", "noindex;max-snippet:0;nofollow", True, True),
        ("", "max-image-preview: none nofollow", False, True),
        ("", "unavailable_after: 2030-01-01T00:00:00+01:00; noindex", True, False),
        ("", "nofollow; 360spider: noindex; noarchive", False, True),
        ("", "otherbot: nofollow raycrawl : max-snippet:-1 noindex", True, False),
        ("<meta name=robots content='max-snippet:-1; noindex\tnofollow'>", "", True, True),
    ],
)
def test_robots_directives(meta, header, noindex, nofollow):
    page = read(meta + "<a href=a>k</a>", robots_directives(header))
    assert (page.noindex, bool(page.links.nofollow)) == (noindex, nofollow)


@pytest.mark.parametrize(
    ("html", "canonical"),
    [
        ('<base href=/b/><link rel="alternate CANONICAL" href="c?x#y">', "http://a.test/b/c?x"),
        ("<link rel=stylesheet href=s><p><link rel=canonical href=/in-a-comment>", None),
    ],
)
def test_canonical(html, canonical):
    assert read(html).canonical == canonical
