import pytest

from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Need
from raycrawl.records.requests import Request
from raycrawl.web.documents.pages import Source, read_page
from raycrawl.web.documents.shells import adds_content, need_of, stayed_empty

URL = "http://a.test/page"
APP = '<script src="/app.js"></script>'
SENTENCE = "The harbour was built in stone, and it has sheltered the fleet ever since. "
ARTICLE = f"<h1>The harbour</h1>{f'<p>{SENTENCE * 4}</p>' * 5}"
LINKS = '<a href="/a">First</a> <a href="/b">Second</a> <a href="/c">Third</a>'
ITEMS = "".join(f'<li><a href="/section/{n}">Department number {n}</a></li>' for n in range(150))
MENU = f"<header><h1>Shop</h1><nav><ul>{ITEMS}</ul></nav></header>"
FOOTER = f"<footer><p>{'All rights are reserved by the company and its partners. ' * 25}</p></footer>"
COOKIES = "We use cookies to improve your experience and to analyse our traffic. Accept all Reject all"
ANALYTICS = """<script async src="https://www.googletagmanager.com/gtag/js?id=G-1"></script><script>
window.dataLayer = window.dataLayer || []; function gtag(){dataLayer.push(arguments);}
gtag('js', new Date());</script>"""

SHELLS = {
    "create-react-app": f'{APP}<noscript>You need to enable JavaScript.</noscript><div id="root"></div>',
    "vite": '<script type="module" crossorigin src="/assets/index.js"></script><div id="app"></div>',
    "angular": f"<app-root>Loading</app-root>{APP}",
    "sveltekit": '<div style="display: contents"><script>import("/start.js").then(app => app.start())</script></div>',
    "ember": f"<body>{APP}</body>",
    "flutter": f'<picture id="splash"><img src="light.png"></picture>{APP}',
    "docsify": f'<nav>{LINKS}</nav><div id="app">Please wait</div><script>window.$docsify = {{}}</script>{APP}',
    "swagger": f'<div id="swagger-ui"></div>{APP}',
    "next": f'<div id="__next"></div><script type="application/json">{{"props": {{}}, "page": "/"}}</script>{APP}',
    "nuxt": f'<div id="__nuxt"><div id="nuxt-loading"><div>Loading...</div></div></div>{APP}',
    "custom element": f"<shop-front></shop-front>{APP}",
    "loading in Swedish": f'<div id="app">Laddar</div>{APP}',
    "loading in a paragraph": f"<div><p>Töltés&hellip;</p></div>{APP}",
    "notice in Japanese": f'<p>このサイトを表示するにはJavaScriptを有効にしてください。</p><div id="root"></div>{APP}',
    "template in the page": f'<div id="app"><h1>{{{{ title }}}}</h1><p>{{{{ body }}}}</p></div>{APP}',
    "redirect": '<script>location = "/new"</script>',
    "redirect with words": '<p>Redirecting</p><script>location.replace("/new")</script>',
    "redirect after counting": "<script>gtag('event', 'left'); location.href = '/new'</script>",
    "onload": """<BODY ONLOAD="document.body.innerHTML = 'Hello'">""",
    "written by hand": '<div id="out"></div><script>out.textContent = "a"; fetch("/data")</script>',
    "heading and list": f'<h1>Products</h1><ul id="products"></ul>{APP}',
    "tag manager": f'<noscript><iframe src="//t.test/"></iframe></noscript><div id="root"></div>{ANALYTICS}{APP}',
    "in a frame of its own": f'{MENU}<main id="app"></main>{FOOTER}<div class="cookie-banner">{COOKIES}</div>{APP}',
    "before a long notice": f'{MENU}<div id="root"></div><div id="cookie-notice"><p>{COOKIES * 12}</p></div>{APP}',
    "with a long footer": f'{LINKS}<div id="root"></div>{FOOTER * 3}{APP}',
    "with a long heading": f'<h1>Welcome to the shop of lamps, tables and rugs</h1>{LINKS}<div id="app"></div>{APP}',
    "asking for patience": f'<div id="app"><p>Please wait while we fetch the catalogue for you.</p></div>{APP}',
    "with no call": '<div id="a"></div><script>a.innerHTML = "<p>Hello"</script>',
    "after a comment": """<div id="a"></div><script>/* it's late */ run()</script>""",
    "beside a data layer": '<div id="app"></div><script>dataLayer = []; app.append("Hello")</script>',
    "with its menu twice": f'{MENU}{MENU}<div id="content"></div>{FOOTER}{APP}',
}
UNCLEAR = {
    "short and real": f"<h1>Hello</h1><p>{SENTENCE}</p>{LINKS}{APP}",
    "a heading alone": f"<h1>Hello</h1>{APP}",
    "all in its header": f"<header><h1>Hello</h1><p>{SENTENCE}</p></header>{APP}",
    "about JavaScript": f"<h1>JavaScript</h1><p>JavaScript is a language.</p>{APP}",
    "gallery": f'<div id="gallery"><img src="/1.jpg"><img src="/2.jpg"></div><div id="zoom"></div>{APP}',
    "data and a heading": '<h1>Lamp</h1><div id="price"></div><script>var p = {"price": 12}; show(p)</script>',
    "frameset": f'{APP}<frameset><frame src="/menu"><frame src="/main"></frameset>',
    "form": f'<form><input name="user"></form>{APP}',
    "hidden until loaded": f'<div class="loading">{ARTICLE}</div>{APP}',
    "no links": f"{ARTICLE * 5}{APP}",
    "only links to other sites": f'{ARTICLE * 5}<a href="//b.test/">b</a><a href="//c.test/">c</a>{APP}',
    "only routes": f'{ARTICLE * 5}<a href="#/a">a</a><a href="#/b">b</a>{APP}',
    "empty list": f'{MENU}<main><h1>Lamps</h1><p>{SENTENCE}</p><div id="list"></div></main>{FOOTER}{APP}',
    "empty table": f"{MENU}<main><h1>Prices</h1><table><tr><th>Item<tbody></tbody></table></main>{FOOTER}{APP}",
    "spinner": f'{MENU}<main><h1>Lamps</h1><p>{SENTENCE}</p><div class="spinner"></div></main>{FOOTER}{APP}',
    "nothing between menu and footer": f"{MENU}{FOOTER}{APP}",
    "menu with no markup": f'<ul>{ITEMS}</ul><div id="content"></div><p>{SENTENCE}</p>{APP}',
    "empty main and a blurb": f"{MENU}<div><p>{SENTENCE * 8}</p></div><main><div></div></main>{APP}",
    "empty main before a blurb": f"<main></main><h1>Us</h1><p>{SENTENCE * 8}</p>{LINKS}<!--{' ' * 50_000}-->{APP}",
    "numbered": f'<div id="app">Page 7 of 9</div>{APP}',
    "with a portal": f'<h1>Contact</h1><p>Call us.</p><div id="portal-root"></div>{APP}',
    "lunch menu": f'<h1>Lunch</h1><div class="menu">{SENTENCE}</div><div id="map"></div>{APP}',
    "small, with reviews to come": f'{LINKS}<h1>Lamp</h1><p>{SENTENCE * 10}</p><div id="reviews"></div>{APP}',
    "small, and mostly footer": f'{LINKS}<h1>Lamp</h1><p>{SENTENCE}</p><div class="reviews"></div>{FOOTER}{APP}',
    "small, and seen to fetch": f"{LINKS}<h1>Lamp</h1><p>{SENTENCE * 10}</p><script>fetch('/more').then(show)</script>",
    "declared shadow tree": f'<my-page><template shadowrootmode="open">{ARTICLE}</template></my-page>',
    "written in place": f"{MENU}<p>{SENTENCE}</p><script>document.write(quotes)</script>{FOOTER}",
}
STATIC = {
    "empty": "",
    "no script": '<div id="root"></div>',
    "JSON-LD": '<h1>Lamp</h1><script type="application/ld+json">{"a": 1}</script>',
    "template": '<div id="app"></div><script type="text/template"><p>f(x)</p></script>',
    "script in a comment": f'<div id="app"></div><!-- {APP} -->',
    "onclick": '<button onclick="go()">Go</button>',
    "data alone": '<script>var product = {"name": "Lamp (red)"}; window.state = JSON.parse("{}")</script>',
    "console": '<h1>Soon</h1><div id="app"></div><script>console.log("Hello")</script>',
    "small article": f"{LINKS}<h1>Lamp</h1><p>{SENTENCE * 10}</p>{APP}",
    "analytics": f"<p>Soon</p>{ANALYTICS}",
    "article": f"{MENU}{ARTICLE}{FOOTER}{APP}",
    "long article": f"{LINKS}{ARTICLE * 9}{APP}",
    "article and a widget": f'{MENU}<div id="app"></div><div>{SENTENCE * 20}</div>{APP}',
    "hydrated": f'<div id="root">{LINKS}{ARTICLE}</div>{APP}',
    "index": f"<main><h1>Index</h1><ul>{ITEMS}</ul></main>{APP}",
    "search form": f'{MENU}<main><h1>Search</h1><p>{SENTENCE}</p><div id="search-results"></div></main>{APP}',
    "wrapper named for its sidebar": f'<div class="sidebar">{MENU}<main><div>{SENTENCE * 9}</div></main></div>{APP}',
}


def need(html):
    return need_of(read_page(Source(URL, html.encode())), html.encode())


@pytest.mark.parametrize(("pages", "right"), [(SHELLS, Need.SHELL), (UNCLEAR, Need.UNCLEAR), (STATIC, Need.NONE)])
def test_need(pages, right):
    assert {name: found for name, html in pages.items() if (found := need(html)) is not right} == {}


@pytest.mark.parametrize(
    "piece", ["<div id=a>", "</p>", "<a b='", "<!--", "<p>", "<p><b", "{{", "<x-y>", " ", "onload "]
)
def test_repeated_markup_ends(piece):
    page = read_page(Source(URL, f"{MENU}{APP}".encode()))
    html = f"<main><h1>a</h1>{piece * 15_000}".encode()
    assert need_of(page, html) is not Need.SHELL


def reading(html):
    page = read_page(Source(URL, html.encode(), is_rendered=True))
    return Fetch(Request(URL), Result(Outcome.OK), 0, title=page.title, text=page.text, links=page.links)


NOTHING = [
    "",
    ARTICLE,
    f'<div>{COOKIES} <a href="/privacy-policy">Privacy policy</a></div>',
    "<p>Wir verwenden Cookies, um Inhalte zu personalisieren und Zugriffe zu messen. Alle akzeptieren Ablehnen</p>",
    "<p>Wed Mar 04 2026 12:30:59 GMT+0000 (Coordinated Universal Time)</p>",
    '<a href="https://social.test/share?u=a">Share on Facebook</a> <a href="?share=email">Email</a>',
    "<button>Copy to clipboard</button>" * 40,
    '<a href="#top">Back to top</a><a href="/page#part">¶</a><a href="#/">Top</a>',
]
SOMETHING = [
    "<ul><li>Brass lamp $12</li><li>Oak table $340</li><li>Wool rug $95</li></ul>",
    "<table><tr><td>12,50 €<td>13,90 €<td>7,25 €</table>",
    "<p>Autumn storms broke through its outer wall twice, so engineers raised a second barrier further north.</p>",
    f"<p>{COOKIES}</p><p>Oat cookies $3</p><p>Ginger cookies $4</p><p>Almond cookies $5</p>",
    "<p>港は石で造られ、それ以来ずっと漁船を嵐から守り続けてきたと言われています。</p>",
    '<a href="/item/1"></a>',
    '<a href="#/guide">Guide</a>',
]


@pytest.mark.parametrize("plain", [f"{MENU}{ARTICLE}", f"{LINKS}{ARTICLE}", ARTICLE + "<p>Loading…</p>"])
def test_what_rendering_adds(plain):
    assert [added for added in NOTHING + SOMETHING if adds_content(reading(plain), reading(plain + added))] == SOMETHING


def test_a_little_is_enough_for_an_empty_page():
    plain = reading("<title>App</title>Loading…")
    assert adds_content(plain, reading("<title>App</title>Hello"))
    assert not adds_content(plain, reading(f"<title>App</title>{COOKIES}"))
    assert not adds_content(plain, reading("<title>App</title>"))
    assert not adds_content(plain, reading("<title>App</title>Something went wrong. Please try again later."))


@pytest.mark.parametrize(
    ("content", "is_empty"),
    [("", True), ("<p>Loading…</p>", True), ("done", False), ("<img src=a.png>", False), ("<a href=/x></a>", False)],
)
def test_stayed_empty(content, is_empty):
    page = f"<h1>Lamps &amp; rugs</h1>{LINKS}<div id=app>%s</div><div id=more></div>{APP}"
    assert stayed_empty((page % "").encode(), (page % content).encode()) is is_empty


def test_a_short_page_with_no_empty_place_has_not_stayed_empty():
    assert not stayed_empty(b"<h1>Hello</h1>", b"<h1>Hello</h1>")
