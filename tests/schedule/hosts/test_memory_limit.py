"""Every kind of waiting URL counts towards `store.urls_in_memory`. The tests count the objects that really exist."""

import gc
import re

import pytest

from raycrawl.records.kinds import Kind
from raycrawl.records.requests import Request
from raycrawl.schedule.priority.waiting_url import WaitingUrl
from tests.support.paper_crawl import ROOT, PaperCrawl, html, prose
from tests.support.virtual import NO_ROBOTS, OK, REFUSED, Virtual

LIMIT = 200


@pytest.fixture(autouse=True)
def _without_garbage():
    gc.collect()


def urls_in_memory(part):
    return {thing.url for thing in gc.get_objects() if type(thing) in (Request, WaitingUrl) and part in thing.url}


@pytest.mark.parametrize("origins", [1, 40])
def test_the_urls_of_origins_that_are_set_aside(origins):
    dead = [f"http://dead{n}.test" for n in range(origins)]
    crawl = Virtual(*(origin + "/" for origin in dead), answer=lambda url, now: REFUSED, store__urls_in_memory=LIMIT)
    assert len(crawl.run().decided("set_aside")) == origins
    for batch in range(10):
        crawl.offer(*(Request(f"{dead[n % origins]}/late/{batch}/{n}", 1) for n in range(300)))
        assert len(urls_in_memory("/late/")) <= LIMIT
    kept = [request for origin in crawl.scheduler.host_table.origins.values() for request in origin.drain()]
    assert len(kept) == 10 * 300 + origins


def test_link_checks():
    crawl = Virtual(
        answer=lambda url, now: NO_ROBOTS if "robots" in url else OK, check_links=True, store__urls_in_memory=LIMIT
    )
    urls = [f"http://cdn.test/picture/{n}" for n in range(3 * LIMIT)]
    crawl.offer(*(Request(url, 1, kind=Kind.LINK_CHECK) for url in urls))
    assert len(urls_in_memory("/picture/")) <= LIMIT
    assert sorted(crawl.run().pages()) == sorted(urls)


def branching_trap(path):
    """A calendar of empty pages that each lead to thirty more, beside a long chain of real pages."""
    if path == "/":
        return html(prose("home"), "/cal?d=1", "/article/0")
    if match := re.fullmatch(r"/article/(\d+)", path):
        return html(prose(path), *[f"/article/{int(match[1]) + 1}"][: int(match[1]) < 30])
    if match := re.fullmatch(r"/cal\?d=(\d+)", path):
        return html("", *(f"/cal?d={int(match[1]) * 30 + n}" for n in range(30)))
    return None


@pytest.mark.cluster
def test_urls_that_are_held_as_a_trap():
    fetched, counts = set(), []

    def site(path):
        fetched.add(ROOT + path)
        if len(fetched) % 10 == 0:
            counts.append(len(urls_in_memory("/cal") - fetched))
        return branching_trap(path)

    crawl = PaperCrawl(site, traps__patience=20, store__urls_in_memory=LIMIT)
    assert len(crawl.skipped("trap")) > 10 * LIMIT
    assert max(counts) <= LIMIT + 16  # The URLs on the lease come on top.
    assert len([path for path in crawl.pages if "article" in path]) == 31
