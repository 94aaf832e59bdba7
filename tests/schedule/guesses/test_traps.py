import random
import re
from datetime import date

import pytest

from raycrawl.processing import inspections
from raycrawl.web.patterns import pattern_of
from raycrawl.web.similarity.features import features_of
from tests.support import endless_sites as sites
from tests.support.endless_sites import ARTICLES, TEMPLATE, with_articles
from tests.support.finite_sites import with_noise
from tests.support.paper_crawl import ROOT, PaperCrawl, html, prose

FINNISH = ["", *re.findall(r"\w+", "tammi helmi maalis huhti touko kesä heinä elo syys loka marras joulu")]
# Each has its entrance, and the most requests that it may take.
TRAPS = {
    "years": (sites.years, "/cal?y=1", 815),
    "years and days": (sites.years_and_days, "/cal?y=1", 1000),
    "numbered months": (sites.numbered_months, "/cal/24323", 1955),
    "months and days": (sites.months_and_days(), "/calendar/2026/12", 1330),
    "in another language": (sites.months_and_days(names=FINNISH), "/calendar/2026/12", 1330),
    "month grid": (sites.month_grid, "/cal?time=1767225600", 1500),
    "past the last page": (sites.past_the_last_page, "/list?page=1", 1000),
    "repeating path": (sites.repeating("x/y/"), "/d/", 825),
    "branching path": (sites.repeating("a/", "b/", "c/"), "/d/", 965),
    "broken menu": (sites.repeating(*(f"{prose(n, 1)}/" for n in range(8))), "/d/", 1830),
    "growing query": (sites.growing_query, "/s?q", 825),
    "facets": (sites.facets, "/shop", 4200),
    "maze": (sites.maze, "/maze/", 885),
}


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(4)


def assert_it_ends(name, wrap, order):
    trap, entrance, most = TRAPS[name]
    crawl = PaperCrawl(wrap(with_articles(trap, entrance)), most=most, order=order)
    print(f"{name}, {order}: {len(crawl.paths)} requests")
    assert set(ARTICLES) <= set(crawl.pages)
    assert all("no new content" in detail for detail in crawl.skipped("trap").values())
    assert crawl.skipped("trap")


def traps(mark, *marked):
    return [pytest.param(name, marks=mark if name in marked else ()) for name in TRAPS]


@pytest.mark.parametrize("name", traps(pytest.mark.cluster, "facets", "growing query", "months and days", "month grid"))
def test_a_trap_ends_and_the_real_pages_are_fetched(name):
    assert_it_ends(name, lambda site: site, "blend")


@pytest.mark.parametrize("name", traps(pytest.mark.benchmark, *TRAPS.keys() - {"years", "maze"}))
def test_a_trap_ends_in_another_order_too(name):
    assert_it_ends(name, lambda site: site, "bfs")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.benchmark if "month" in name else pytest.mark.cluster) for name in TRAPS],
)
def test_a_trap_ends_despite_noise(name):
    assert_it_ends(name, with_noise, "blend")


@pytest.mark.cluster
@pytest.mark.parametrize("layout", [" {} {} {}</p>", "</p><p>{}</p><p>{}</p><p>{}</p>"], ids=["inline", "paragraphs"])
@pytest.mark.parametrize("name", ["years", "maze"])
def test_a_trap_ends_despite_a_slow_clock_and_unlabelled_noise(name, layout):
    assert_it_ends(name, lambda site: sites.with_bare_noise(site, layout), "blend")


@pytest.mark.cluster
def test_events_keep_a_calendar_open():
    events = [date(2025, 3, 9), date(2027, 1, 5), date(2029, 6, 1), date(2032, 2, 2)]
    crawl = PaperCrawl(with_articles(sites.months_and_days(events), "/calendar/2026/12"), most=3000)
    assert {f"/event/{day}" for day in events} <= set(crawl.pages)


@pytest.mark.parametrize("size", [1200, pytest.param(3000, marks=pytest.mark.benchmark)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_page": 5, "teaser": lambda n: "Read more"},
        {"item": lambda n: f"Item {n}"},
        {"per_page": 1, "item": lambda n: " ".join(f"w{n * k % 4999}" for k in range(1, 30))},
    ],
    ids=["prose", "dull lists", "dull items", "figures"],
)
def test_an_archive_stays_whole(options, size):
    assert sum(path.startswith("/item/") for path in PaperCrawl(sites.archive(size, **options)).pages) == size


@pytest.mark.cluster
def test_an_archive_with_a_long_gap_stays_whole():
    site = sites.archive(3000, item=lambda n: "Withdrawn" if 500 < n < 2500 else prose(n))
    assert sum(path.startswith("/item/") for path in PaperCrawl(site).pages) == 3000


@pytest.mark.parametrize(
    ("text", "children", "size"),
    [
        (lambda n: "", lambda n: (2 * n, 2 * n + 1), 500),
        (lambda n: f"Page {n}", lambda n: (2 * n, 2 * n + 1), 3000),
        (lambda n: f"{prose('long template', 3000)} {prose(n, 60)}", lambda n: [n + 1], 400),
        (lambda n: f'Photo {n} <img src="/img/{n}.jpg">', lambda n: [n + 1], 400),
        (lambda n: "".join(random.Random(n).choices("山川海空雨雪花鳥風月火水木金土日", k=30)), lambda n: [n + 1], 400),
    ],
    ids=["no text", "numbered", "a long template", "a gallery", "no spaces"],
)
def test_a_finite_site_that_says_little_stays_whole(text, children, size):
    def site(path):
        n = int(match[1]) if (match := re.fullmatch(r"/p/(\d+)", path)) else None
        return n and html(text(n), *(f"/p/{child}" for child in children(n) if child <= size))

    assert len(PaperCrawl(site, [ROOT + "/p/1"]).pages) == size


def test_a_long_gap_in_a_chain_is_crossed():
    def site(path):
        n = int(match[1]) if (match := re.fullmatch(r"/log\?day=2020-(\d+)", path)) else None
        return n and html("No entries." if 10 < n < 500 else prose(n), *[f"/log?day=2020-{n + 1}"] * (n < 520))

    assert len(PaperCrawl(site, [ROOT + "/log?day=2020-1"]).pages) == 520


@pytest.mark.parametrize(("etag", "is_probed"), [('"6931f2a0-1b3"', False), ('"made-on-request"', True)])
def test_static_files_are_not_probed_for_noise(etag, is_probed):
    headers = {"content-type": "text/html", "etag": etag, "last-modified": "Thu, 01 Jan 2026 00:00:00 GMT"}

    def site(path):
        n = int(match[1]) if (match := re.fullmatch(r"/2026/(\d+)", path)) else None
        return n and (200, headers, html(prose(n), *[f"/2026/{n + 1}"] * (n < 40)))

    assert (
        any(fetch.request.rules.stored_as == "probe" for fetch in PaperCrawl(site, [ROOT + "/2026/1"]).fetches)
        == is_probed
    )


def test_suspect_urls_go_last():
    crawl = PaperCrawl(with_articles(sites.maze, "/maze/"), order="bfs")
    assert crawl.paths.index(ARTICLES[-1]) < 250 < 500 < len(crawl.paths)


def test_refused_urls_are_still_sampled_and_come_back():
    """The first drawers are empty, and are refused. Another host's link to a later one comes only afterwards."""

    def site(path):
        if match := re.fullmatch(r"http://b\.test/(\d+)", path):
            n = int(match[1])
            return html(prose(path), f"/{n + 1}" if n < 300 else f"{ROOT}/drawer?a=1&amp;b=2000")
        if not (match := re.fullmatch(r"/drawer\?a=1&b=(\d+)", path)):
            return None
        n = int(match[1])
        links = range(2, 4) if n == 1 else range(4, 800) if n == 2 else ()
        return html(prose(n) if n == 2000 else "Empty", *(f"/drawer?a=1&amp;b={each}" for each in links))

    crawl = PaperCrawl(site, [ROOT + "/drawer?a=1&b=1", "http://b.test/1"])
    refused = crawl.skipped("trap")
    assert len(refused) > 200
    assert set(refused) == set(crawl.skipped("rule_lifted", kind="queue")) <= set(crawl.pages)


def test_a_pattern_that_yields_again_is_let_go():
    def site(path):
        if match := re.fullmatch(r"/cal\?y=(\d+)", path):
            year = int(match[1])
            return html(prose(year) if year in (180, 5000) else TEMPLATE, f"/cal?y={year + 1}")
        n = int(match[1]) if (match := re.fullmatch(r"/slow/(\d+)", path)) else None
        return n and html(prose(path), f"/slow/{n + 1}" if n < 300 else "/cal?y=5000")

    assert "/cal?y=180" in PaperCrawl(site, [ROOT + "/cal?y=1", ROOT + "/slow/1"]).pages


def test_a_trap_that_redirects_between_a_sites_two_names_ends():
    def site(path):
        if path.startswith("/cal"):
            return 301, {"location": "http://www.a.test" + path}, ""
        match = re.search(r"y=(\d+)", path)
        return match and html("", f"{ROOT}/cal?y={int(match[1]) + 1}")

    assert PaperCrawl(site, [ROOT + "/cal?y=1"], most=1200).skipped("trap")


@pytest.mark.parametrize("content_types", ["text/html", "application/pdf"])
def test_a_dull_list_of_documents_stays_whole(content_types):
    def site(path):
        n = int(match[1]) if (match := re.search(r"(\d+)", path)) else None
        if n and path.endswith(".pdf"):
            return 200, {"content-type": "application/pdf", "content-length": str(5000 + n)}, b"%PDF-" + bytes(4995 + n)
        return n and html("Download", f"/{n}.pdf", *[f"/docs?page={n + 1}"] * (n < 300))

    assert len(PaperCrawl(site, [ROOT + "/docs?page=1"], fetch__content_types=content_types).pages) == 600


def test_a_sitemap_frees_a_url_that_was_held():
    def depth_of_the_first_page_after_the_sitemaps(listed):
        def site(path):
            if path == "/robots.txt":
                return 200, {"content-type": "text/plain"}, "".join(f"Sitemap: /{n}.xml\n" for n in range(100))
            if path.endswith(".xml"):
                return 200, {"content-type": "text/plain"}, listed if path == "/99.xml" else ROOT + "/"
            return sites.years(path)

        crawl = PaperCrawl(site, [ROOT + "/cal?y=2"], traps__patience=20)
        after = crawl.fetches[crawl.paths.index("/99.xml") :]
        return next(
            (f.request.url, f.request.depth) for f in after if f.request.kind == "page" and "cal" in f.request.url
        )

    held, depth = depth_of_the_first_page_after_the_sitemaps(ROOT + "/")
    assert 20 < depth < 99
    assert depth_of_the_first_page_after_the_sitemaps(held) == (held, 1)


@pytest.mark.parametrize("settings", [{"traps__enabled": False}, {"traps__allow": r"/cal\?"}, {"traps__patience": 40}])
def test_overrides(settings):
    site = with_articles(lambda path: sites.years(path) if path != "/cal?y=190" else None, "/cal?y=1")
    assert "/cal?y=189" not in PaperCrawl(site, traps__patience=10).pages
    assert "/cal?y=189" in PaperCrawl(site, **{"traps__patience": 10} | settings).pages


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("/about", "/*"),
        ("/blog/2026/hello", "/blog/#/*"),
        ("/cal?y=2026", "/cal?y="),
        ("/cal;m=3?y=2026", "/cal?*&*"),
        ("/a/b/c/d/e/f", "/a/*/*/*/**"),
        ("/d/x/y/x/y/", "/** with a repeated segment"),
    ],
)
def test_patterns(path, pattern):
    assert pattern_of(ROOT + path) == pattern


def inspected_sizes(monkeypatch, site, **settings):
    """Crawl the site, and return the crawl and the size of each page whose features were worked out."""
    sizes = []
    monkeypatch.setattr(inspections, "features_of", lambda url, page: sizes.append(len(page)) or features_of(url, page))
    return PaperCrawl(site, **settings), sizes


def test_an_honest_host_is_inspected_little_and_by_its_small_pages(monkeypatch):
    def site(path):
        if path == "/":
            return html("Home", *(f"/{word}-{other}" for word in "abcdef" for other in "abcdefghij"))
        padding = f"<!--{' ' * 500_000}-->" if path[-1] in "abcde" else ""
        return None if "." in path else html(prose(path) + padding)

    crawl, sizes = inspected_sizes(monkeypatch, site)
    assert len(crawl.pages) == 61
    assert len(sizes) == 2
    assert max(sizes) < 10_000


def test_a_trap_of_large_pages_ends(monkeypatch):
    def site(path):
        page = with_articles(sites.years, "/cal?y=1")(path)
        return f"{page}<!--{' ' * 300_000}-->" if isinstance(page, str) else page

    crawl, sizes = inspected_sizes(monkeypatch, site, most=400, traps__patience=20)
    assert crawl.skipped("trap")
    assert min(sizes) > 300_000
