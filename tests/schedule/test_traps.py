import random
import re
from datetime import date

import pytest

from raycrawl.schedule.patterns import pattern_of
from tests.support import endless_sites as sites
from tests.support.endless_sites import ARTICLES, TEMPLATE, with_articles
from tests.support.paper_crawl import ROOT, PaperCrawl, html, prose

FINNISH = ["", *re.findall(r"\w+", "tammi helmi maalis huhti touko kesä heinä elo syys loka marras joulu")]
TRAPS = {
    "years": (sites.years, "/cal?y=1"),
    "years and days": (sites.years_and_days, "/cal?y=1"),
    "numbered months": (sites.numbered_months, "/cal/24323"),
    "months and days": (sites.months_and_days(), "/calendar/2026/12"),
    "in another language": (sites.months_and_days(names=FINNISH), "/calendar/2026/12"),
    "repeating path": (sites.repeating("x/y/"), "/d/"),
    "branching path": (sites.repeating("a/", "b/", "c/"), "/d/"),
    "broken menu": (sites.repeating(*(f"{prose(n, 1)}/" for n in range(8))), "/d/"),
    "growing query": (sites.growing_query, "/s?q"),
    "facets": (sites.facets, "/shop"),
    "maze": (sites.maze, "/maze/"),
}


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(4)


@pytest.mark.parametrize("order", ["blend", "bfs"])
@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_ends_and_the_real_pages_are_fetched(name, order):
    crawl = PaperCrawl(with_articles(*TRAPS[name]), most=1500 if name == "facets" else 500, order=order)
    print(f"{name}, {order}: {len(crawl.paths)} requests")
    assert set(ARTICLES) <= set(crawl.pages)
    assert all("no new content" in detail for detail in crawl.skipped("trap").values())
    assert crawl.skipped("trap")


def test_events_keep_a_calendar_open():
    events = [date(2025, 3, 9), date(2027, 1, 5), date(2029, 6, 1), date(2032, 2, 2)]
    crawl = PaperCrawl(with_articles(sites.months_and_days(events), "/calendar/2026/12"), most=1000)
    assert {f"/event/{day}" for day in events} <= set(crawl.pages)


@pytest.mark.parametrize(
    "site",
    [
        sites.archive(3000),
        sites.archive(3000, per_page=5, teaser=lambda n: "Read more"),
        sites.archive(3000, item=lambda n: f"Item {n}"),
        sites.archive(3000, item=lambda n: "Withdrawn" if 500 < n < 2500 else prose(n)),
        sites.archive(3000, per_page=1, item=lambda n: " ".join(f"w{n * k % 4999}" for k in range(1, 30))),
    ],
    ids=["prose", "dull lists", "dull items", "a long gap", "figures"],
)
def test_an_archive_stays_whole(site):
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

    assert PaperCrawl(site, [ROOT + "/cal?y=1"], most=500).skipped("trap")


@pytest.mark.parametrize("content_types", ["text/html", "application/pdf"])
def test_a_dull_list_of_documents_stays_whole(content_types):
    def site(path):
        n = int(match[1]) if (match := re.search(r"(\d+)", path)) else None
        if n and path.endswith(".pdf"):
            return 200, {"content-type": "application/pdf", "content-length": str(5000 + n)}, b"%PDF-" + bytes(4995 + n)
        return n and html("Download", f"/{n}.pdf", *[f"/docs?page={n + 1}"] * (n < 300))

    assert len(PaperCrawl(site, [ROOT + "/docs?page=1"], fetch__content_types=content_types).pages) == 600


def test_a_sitemap_frees_a_url_that_was_held():
    maps = {f"/{n}.xml": f"{ROOT}/" for n in range(150)} | {"/last.xml": f"{ROOT}/cal?y=102"}
    maps["/robots.txt"] = "".join(f"Sitemap: {path}\n" for path in maps)

    def site(path):
        return (200, {"content-type": "text/plain"}, maps[path]) if path in maps else sites.years(path)

    crawl = PaperCrawl(site, [ROOT + "/cal?y=2"])
    assert crawl.paths.index("/cal?y=102") > crawl.paths.index("/last.xml")


@pytest.mark.parametrize("settings", [{"traps__enabled": False}, {"traps__allow": r"/cal\?"}, {"traps__patience": 400}])
def test_overrides(settings):
    site = with_articles(lambda path: sites.years(path) if path != "/cal?y=300" else None, "/cal?y=1")
    assert "/cal?y=299" not in PaperCrawl(site).pages
    assert "/cal?y=299" in PaperCrawl(site, **settings).pages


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
