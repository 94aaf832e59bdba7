import random
import re
from itertools import count

import pytest

from tests.support.endless_sites import page_number, with_sessions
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
        {"token": lambda numbers=count(): str(next(numbers))},  # noqa: B008
        {"link": "/{word}-n{n}?{name}={token}", "token": lambda: "".join(random.choices("abcdefgh", k=6))},
    ],
    ids=["query", "script", "path", "names", "two at once", "counter", "short"],
)
def test_an_unknown_session_parameter_is_learned(style, order):
    crawl = PaperCrawl(with_sessions(200, **style), most=400, order=order, traps__enabled=False)
    assert set(map(page_number, crawl.pages)) == set(range(200))
    assert "zz" in learned(crawl)
    assert crawl.skipped("ignored_parameter")


@pytest.mark.parametrize(
    ("size", "style", "settings"),
    [(2, {}, {}), (30, {"link": "/{token}/page/{n}"}, {}), (30, {}, {"parameters__keep": "zz"})],
    ids=["too few pages to learn from", "in a segment", "kept"],
)
def test_trap_control_ends_what_is_not_learned(size, style, settings):
    crawl = PaperCrawl(with_sessions(size, **style), most=1000, **settings)
    assert set(map(page_number, crawl.pages)) == set(range(size))
    assert not learned(crawl)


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
        return html("", *links, f"/forum?sid={n}", "/?utm_source=x&amp;fbclid=y", f"/(S({n}))/a.aspx", "/m?mine=1")

    pages = PaperCrawl(site, parameters__drop="mi*").pages
    assert sorted(pages) == ["/", "/a.aspx", "/forum", "/m", "/p?x=1", "/story?sid=7", "/story?sid=8", "/t?id=1"]


def test_a_site_that_insists_on_its_session_id_gets_it():
    def site(path):
        return html("in") if "PHPSESSID" in path else (302, {"location": "/?PHPSESSID=1"}, "")

    assert PaperCrawl(site, sitemaps=False).pages == ["/?PHPSESSID=1"]
