import random
import re
import uuid
from itertools import count

import pytest

from tests.support.paper_crawl import ROOT, PaperCrawl, html, prose

HTML = {"content-type": "text/html"}
LOGIN = {"fetch__hosts": {"a.test": {"cookies": {"session": "s"}}}}
WALLS = {
    "header": lambda path: (202, HTML | {"x-amzn-waf-action": "challenge"}, "<script></script>"),
    "known title": lambda path: f"<title>Just a moment...</title>Checking your browser. Id: {random.getrandbits(64):x}",
    "unknown stub": lambda path: f"<title>Bitte warten</title>Wir prüfen Sie. {random.getrandbits(64):x}",
    "stub with the site's title": lambda path: html(f"Hold on, {path}"),
    "stub with ids": lambda path: (
        f"<title>Blocked {random.getrandbits(64):x}</title>Please ask the administrator about {path}, incident "
        f"{uuid.UUID(int=random.getrandbits(128))} at node fra{random.randrange(99)}."
        f"<a href=http://gate.test/verify/{random.getrandbits(64):x}>Continue</a>"
    ),
    "403": lambda path: (403, HTML, "No"),
    "redirect": lambda path: (302, {"location": f"http://gate.test/check?back={path}"}, ""),
}
PAGES = {"/", *(f"/{n}" for n in range(1, 300))}


def tree(path):
    n = int(match[1] or 0) if (match := re.fullmatch(r"/(\d*)", path)) else None
    return match and html(prose(n), *(f"/{child}" for child in range(5 * n + 1, min(5 * n + 6, 300))))


def behind(wall, first, last=10**9):
    """The tree, with a wall that stands for the requests of those numbers."""
    requests = count()
    return lambda path: wall(path) if first <= next(requests) <= last else tree(path)


@pytest.mark.parametrize("name", WALLS)
def test_a_lasting_wall_sets_the_host_aside_with_its_urls_waiting(name):
    crawl = PaperCrawl(behind(WALLS[name], 22))
    assert len(crawl.pages) == 20
    assert len(crawl.paths) < 22 + 15
    assert len(crawl.set_aside) == 1
    assert not crawl.skipped("trap")


@pytest.mark.parametrize("length", [3, 6])
@pytest.mark.parametrize("name", WALLS)
def test_a_passing_wall_loses_no_page(name, length):
    crawl = PaperCrawl(behind(WALLS[name], 22, 21 + length))
    assert sorted(crawl.pages) == sorted(PAGES)
    assert (crawl.set_aside, crawl.scheduler.host_table.pages) == ([], 300)
    texts = {fetch.request.url: fetch.text for fetch in crawl.fetches if fetch.request.kind == "page"}
    assert all(texts[ROOT + path].startswith(prose(int(path[1:] or 0)).encode()) for path in PAGES)


def test_the_pauses_grow():
    crawl = PaperCrawl(behind(WALLS["403"], 22))
    times = [fetch.started for fetch in crawl.fetches if fetch.request.rules.stored_as == "probe"]
    assert [round(later - times[0]) for later in times] == [0, 1, 3, 7]


@pytest.mark.parametrize("name", ["header", "known title"])
def test_a_challenge_is_no_robots_txt(name):
    crawl = PaperCrawl(WALLS[name])
    assert set(crawl.paths) == {"/robots.txt"}
    assert "a bot challenge" in crawl.set_aside[0]


@pytest.mark.parametrize("name", ["403", "redirect", "unknown stub"])
def test_a_site_with_many_such_answers_is_crawled_to_its_end(name):
    crawl = PaperCrawl(lambda path: WALLS[name](path) if path[1:].isdigit() and int(path[1:]) >= 60 else tree(path))
    assert set(crawl.paths) >= PAGES
    assert len(crawl.paths) < 300 + 25
    assert crawl.set_aside == []
    assert not [decision for decision in crawl.decisions if decision.kind == "wall"]


def test_a_challenge_around_one_section_holds_up_no_other():
    crawl = PaperCrawl(lambda path: WALLS["header"](path) if re.fullmatch(r"/[6-9]\d", path) else tree(path))
    assert len(crawl.pages) == 260
    assert crawl.set_aside == ["a bot challenge (x-amzn-waf-action: challenge)"]


@pytest.mark.parametrize("seed", range(4))
def test_a_gallery_with_a_rotating_tip_is_no_wall(seed):
    chance = random.Random(seed)

    def site(path):
        if path == "/":
            return html(prose(path), *(f"/photo/{n}" for n in range(60)), title="Index")
        return html(f"<img src=/i{path}.jpg> {prose(chance.randrange(2), 12)}", "/")

    crawl = PaperCrawl(site, sitemaps=False)
    assert (len(crawl.pages), crawl.set_aside) == (61, [])


def test_a_login_box_in_the_template_is_no_wall():
    box = "<div hidden><h2>Sign in</h2><input type=password></div>"
    assert len(PaperCrawl(lambda path: (page := tree(path)) and page + box, **LOGIN).pages) == 300


def test_a_poem_is_no_challenge():
    assert PaperCrawl(lambda path: html("of quiet, by the sea", title="Just a moment")).pages == ["/"]


@pytest.mark.parametrize(
    "answer",
    [
        (302, {"location": "/users/sign_in?next=1"}, ""),
        (302, {"location": "/wp-login.php"}, ""),
        (401, HTML, ""),
        "<title>Log in</title><form><input name=user><input type=password></form>",
    ],
    ids=["redirect", "wordpress", "401", "form"],
)
def test_a_lost_login_leaves_the_urls_waiting(answer):
    requests = count()
    crawl = PaperCrawl(lambda path: answer if next(requests) >= 22 and path != "/" else tree(path), **LOGIN)
    assert len(crawl.pages) == 20
    assert "login" in crawl.set_aside[0]
    assert not [fetch for fetch in crawl.fetches if fetch.result.outcome in ("redirect", "http_error")][2:]
