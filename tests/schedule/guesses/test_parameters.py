import random
import re
from itertools import count

import pytest

from tests.support.endless_sites import page_number, with_sessions
from tests.support.finite_sites import with_noise
from tests.support.paper_crawl import PaperCrawl, html, prose


def learned(crawl):
    return {decision.reason for decision in crawl.decisions if decision.kind == "parameter"}


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(4)


@pytest.mark.parametrize("order", ["blend", "bfs"])
@pytest.mark.parametrize(
    "style",
    [
        {},
        {"link": "/index.php?page={n}&amp;{name}={token}"},
        {"link": "/page/{n};{name}={token}"},
        {"link": "/{word}-n{n}?{name}={token}"},
        {"link": "/page/{n}?{name}={token}&amp;other={token}"},
        {"name": "sid"},
        {"token": lambda numbers=count(): str(next(numbers))},  # noqa: B008
        {"link": "/{word}-n{n}?{name}={token}", "token": lambda: "".join(random.choices("abcdefgh", k=6))},
    ],
    ids=["query", "script", "path", "names", "two at once", "sid", "counter", "short"],
)
def test_an_unknown_session_parameter_is_learned(style, order):
    crawl = PaperCrawl(with_sessions(200, **style), most=400, order=order, traps__enabled=False)
    assert set(map(page_number, crawl.pages)) == set(range(200))
    assert style.get("name", "zz") in learned(crawl)
    assert crawl.skipped("ignored_parameter")


@pytest.mark.parametrize(
    ("size", "style", "settings"),
    [(2, {}, {}), (30, {"link": "/{token}/page/{n}"}, {}), (30, {}, {"parameters__keep": "zz"})],
    ids=["too few pages to learn from", "in a segment", "kept"],
)
def test_trap_control_ends_what_is_not_learned(size, style, settings):
    crawl = PaperCrawl(with_sessions(size, **style), most=1500, **settings)
    assert set(map(page_number, crawl.pages)) == set(range(size))
    assert not learned(crawl)


def test_the_parameter_of_a_follow_rule_is_not_learned():
    settings = {"limits__max_pages": 100, "follow": [{"json": "cursor", "parameter": "zz"}]}
    assert learned(PaperCrawl(with_sessions(30), limits__max_pages=100))
    assert not learned(PaperCrawl(with_sessions(30), **settings))


def test_a_session_parameter_is_learned_despite_noise():
    crawl = PaperCrawl(with_noise(with_sessions(200)), most=450, traps__enabled=False)
    assert set(map(page_number, crawl.pages)) == set(range(200))


def test_a_site_that_changes_during_the_crawl_keeps_its_rule():
    site, requests = with_sessions(200), count()
    crawl = PaperCrawl(
        lambda path: (page := site(path)) and f"{page}<p>News: {prose(next(requests) // 50, 5)}", most=450
    )
    assert set(map(page_number, crawl.pages)) == set(range(200))
    assert [decision.via for decision in crawl.decisions if decision.kind == "parameter"] == ["minted"]


def shop(matters):
    """Sixty products, each linked under ten values of `ref`. They are listed a few at a time."""

    def site(path):
        if match := re.fullmatch(r"/product/(\d+)\?ref=(\w+)", path):
            return html(prose(path if matters(int(match[1]), match[2]) else match[1]))
        n = int(match[1] or 0) if (match := re.fullmatch(r"/(\d*)", path)) else None
        links = [f"/product/{each}?ref={ref}" for each in range(3 * (n or 0), 3 * (n or 0) + 3) for ref in "abcdefghij"]
        return match and html(prose(path), *links, *[f"/{n + 1}"] * (n < 19))

    return site


def test_a_parameter_with_fixed_values_saves_most_requests():
    crawl = PaperCrawl(shop(lambda product, ref: False))
    assert {path.partition("?")[0] for path in crawl.pages} >= {f"/product/{n}" for n in range(60)}
    assert len(crawl.skipped("ignored_parameter")) > 250


def test_a_rule_is_lifted_if_the_parameter_matters_for_one_page_and_its_urls_come_back():
    crawl = PaperCrawl(shop(lambda product, ref: product == 55))
    assert len(crawl.skipped("ignored_parameter")) > 150
    assert sum(path.startswith("/product/") for path in set(crawl.pages)) == 600
    assert [decision.via for decision in crawl.decisions if decision.kind == "parameter"] == ["fixed", "lifted"]


def test_a_page_number_is_not_learned_from_short_lists():
    def site(path):
        if match := re.fullmatch(r"/thread\?t=(\d+)&(?:page|n)=(\d+)", path):
            thread, number = map(int, match.groups())
            return html(prose((thread, number if thread == 30 else 1)))
        return html("", *(f"/thread?t={t}&amp;page={n}" for t in range(31) for n in (1, 2, 3)))

    assert {f"/thread?t=30&page={n}" for n in (1, 2, 3)} <= set(PaperCrawl(site).pages)


def test_a_parameter_can_be_noise_on_one_path_and_content_on_another():
    tokens = [f"{random.getrandbits(64):x}a1" for _ in range(12)]

    def site(path):
        if path.startswith("/doc?"):
            return html(prose(path))
        if path.startswith("/page/"):
            n = page_number(path)
            return html(prose(n), *(f"/doc?key={token}" for token in tokens * (n == 9)))
        return html("", *(f"/page/{n}?key={token}" for n in range(10) for token in tokens))

    crawl = PaperCrawl(site)
    assert learned(crawl) == {"key"}
    assert sum(path.startswith("/doc?") for path in crawl.pages) == 12


def test_pages_that_differ_only_in_a_picture_are_not_the_same():
    photos = [f"/photo?album={n // 5}&amp;key={random.getrandbits(64):x}a1" for n in range(50)]

    def site(path):
        return html("", *photos) if path == "/" else html(f"{prose(path[:14])} <img src=/{path[-12:]}.jpg>")

    assert len(PaperCrawl(site).pages) == 51


def test_cleaning_leaves_a_normal_url():
    links = "http://;jsessionid=1", "/x/..;jsessionid=1/private", "http://(S(aaaaaaaaaaaaaaaaaaaaaaaa))/"
    crawl = PaperCrawl(lambda path: html("", *links))
    assert (crawl.pages, len(crawl.skipped("out_of_scope"))) == (["/", "/private"], 2)


def test_known_parameters_go_at_once():
    def site(path):
        n = f"{random.getrandbits(120):030x}a1"
        links = f"/t?id=1&amp;PHPSESSID={n}", f"/p;jsessionid={n}.node2?x=1", "/story?sid=7", "/story?sid=8"
        return html("", *links, "/?utm_source=x&amp;fbclid=y", f"/(S({n}))/a.aspx", "/m?mine=1")

    pages = PaperCrawl(site, parameters__drop="mi*").pages
    assert sorted(pages) == ["/", "/a.aspx", "/m", "/p?x=1", "/story?sid=7", "/story?sid=8", "/t?id=1"]


def test_a_site_that_insists_on_its_session_id_gets_it():
    def site(path):
        return html("in") if "PHPSESSID" in path else (302, {"location": "/?PHPSESSID=1"}, "")

    assert PaperCrawl(site, sitemaps=False).pages == ["/?PHPSESSID=1"]
