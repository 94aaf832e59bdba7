"""Finite sites put together at random from a shape of links, a style of URL, a kind of value and its carrier."""

import random
from datetime import date, timedelta
from urllib.parse import quote

from tests.support.finite_sites.noise import with_noise
from tests.support.finite_sites.pages import LANGUAGES, FiniteSite, Layout, link, token

# A shape gives the numbers of the pages that page n links to. Numbers outside the site are dropped.
SHAPES = {
    "chain": lambda n: [n + 1],
    "two-way chain": lambda n: [n - 1, n + 1],
    "pager": lambda n: [0, *range(n - 2, n + 3)],
    "tree": lambda n: [(n - 1) // 3, 3 * n + 1, 3 * n + 2, 3 * n + 3],
    "grid": lambda n: [n + 12] if n % 12 == 11 else [n + 1, n + 12],
    "chain of hubs": lambda n: [] if n % 10 else range(n + 1, n + 11),
    "one hub": lambda n: [0] if n else range(1000),
}
URLS = {
    "number": lambda n: f"/entry/{n}",
    "offset": lambda n: f"/list?limit=25&offset={25 * n}",
    "date in the path": lambda n: f"/{_day(n):%Y/%m/%d}/",
    "date in the query": lambda n: f"/show.php?day={_day(n)}&unit=metric",
    "date in three parameters": lambda n: f"/cal?d={_day(n).day}&m={_day(n).month}&y={_day(n).year}",
    "timestamp": lambda n: f"/log?ts={1_700_000_000 + 3600 * n}",
    "token in the path": lambda n: f"/s/{token(n, 32)}",
    "token in the query": lambda n: f"/view?key={token(n, 24)}",
    "several parameters": lambda n: f"/index.php?a={n % 4}&b={n // 4 % 5}&c={n // 20}&option=item",
    "nested folders": lambda n: "/" + "/".join(f"{n:03}") + "/",
    "encoded slug": lambda n: f"/{quote('記事')}/{quote(chr(0x4E00 + 7 * n))}",
}
VALUES = {
    "digit": lambda chance, language: language.number(chance.randrange(10)),
    "number": lambda chance, language: language.number(chance.randrange(100_000)),
    "clock time": lambda chance, language: language.number(f"{chance.randrange(24):02}:{chance.randrange(60):02}"),
    "hash": lambda chance, language: f"{chance.getrandbits(128):032x}",
    "word": lambda chance, language: language.words(chance.random(), 1),
    "shuffled symbols": lambda chance, language: " ".join(chance.sample("ABCDEFG", 7)),
}
CARRIERS = {
    "text": lambda value: f"<p>{value}</p>",
    "cell": lambda value: f"<table><tr><td>{value}</td></tr></table>",
    "picture path": lambda value: f'<img src="/pictures/{quote(value)}.jpg">',
    "picture query": lambda value: f'<img src="/thumb?w=800&amp;f={quote(value)}">',
    "srcset": lambda value: f'<img srcset="/pictures/{quote(value)}.jpg 2x">',
    "background": lambda value: f'<div style="background: url(/pictures/{quote(value)}.jpg)"></div>',
    "video": lambda value: f'<video><source src="/clips/{quote(value)}.mp4"></video>',
    "attribute": lambda value: f'<span data-value="{value}"></span>',
    "microdata": lambda value: f'<meta itemprop="value" content="{value}">',
    "script": lambda value: f'<script>show("{value}");</script>',
    "JSON": lambda value: f'<script type="application/json">{{"value": "{value}"}}</script>',
    "outside link": lambda value: link(f"http://files.test/{quote(value)}", "↓"),
}


def generated_site(seed):
    """Returns a site function with the attribute `pages`, and a description of the choices that made it."""
    chance = random.Random(f"site {seed}")
    shape, url, value, carrier = (chance.choice(list(options)) for options in (SHAPES, URLS, VALUES, CARRIERS))
    language, size, values = chance.choice(LANGUAGES), chance.randint(130, 220), chance.choice((1, 1, 3, 10))
    boilerplate, is_noisy = chance.choice((0, 30, 200)), chance.random() < 0.5

    layout, path_of = Layout(language.words(seed, 2), language, boilerplate), URLS[url]
    pages = layout.home(path_of(0))
    for n in range(size):
        content = "".join(CARRIERS[carrier](VALUES[value](chance, language)) for _ in range(values))
        links = "".join(link(path_of(other), language.next) for other in SHAPES[shape](n) if 0 <= other < size)
        pages[path_of(n)] = layout.page(content + links)

    site = FiniteSite(pages)
    description = (
        f"{size} pages, shape: {shape}, URL: {url}, content: {values} x {value} in {carrier}, "
        f"language: {language.code}, boilerplate: {boilerplate} words, noise: {is_noisy}"
    )
    return with_noise(site, seed) if is_noisy else site, description


def _day(n):
    return date(2023, 11, 1) + timedelta(n)
