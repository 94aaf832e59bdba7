"""Each crawl order takes the URLs that it should, also when they have been spilled to disk."""

from collections import Counter

import pytest

from raycrawl.config import plugins
from raycrawl.errors import BadInput
from raycrawl.records.links import LinkScores
from raycrawl.records.requests import Request
from raycrawl.sim.engine import Machines
from raycrawl.sim.graphs import GeneratedWeb
from raycrawl.sim.web import SyntheticWeb
from raycrawl.web.urls import host_of
from tests.support.jobs import job
from tests.support.simulated import Sites, pages_of, simulate
from tests.support.virtual import NO_ROBOTS, OK, TIMED_OUT, Virtual

A = "http://a.test/"


def shortest_first(candidate):
    return -len(candidate.url) if "liked" not in candidate.url else 1 / 0


@pytest.fixture(scope="module")
def web():
    return GeneratedWeb(SyntheticWeb(domains=60, largest_domain=200, topics=10, latency=0.2))


@pytest.mark.parametrize("in_memory", [1, 100])
@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("opic", "liked far poor"),
        ("pagerank", "liked far poor"),
        ("blend", "liked far poor"),
        ("bfs", "poor liked far"),
        ("dfs", "far liked poor"),
        ("focused", "poor liked far"),
        ("tests.schedule.priority.test_orders:shortest_first", "far poor liked"),
    ],
)
def test_links_move_a_waiting_url_also_when_it_is_on_disk(order, expected, in_memory):
    crawl = Virtual(A, order=order, focus__keywords="x", store__urls_in_memory=in_memory).run()
    crawl.offer(Request(A + "far", 3, cash=0.3), Request(A + "poor", 1, cash=0.2), Request(A + "liked", 4, cash=0.1))
    assert crawl.scheduler.host_table.origins[A[:-1]].queue.spilled == (2 if in_memory == 1 else 0)
    crawl.offer(Request(A + "liked", 2))
    relevance = {A + "poor": 0.9, A + "liked": 0.5, A + "far": 0.5}
    scores = LinkScores({A + "liked": 0.25, A: 9.0, "http://b.test/": 9.0}, Counter(), relevance, [])
    crawl.scheduler.intake.credit(scores, crawl.now)
    assert [url.removeprefix(A) for url in crawl.run().pages()[1:]] == expected.split()


@pytest.mark.cluster
def test_a_crawl_is_the_same_with_little_memory(web):
    crawls = [simulate(web, ["http://site0.test/"], scope__mode="any", store__urls_in_memory=n) for n in (20, 10**6)]
    assert sorted(pages_of(crawls[0])) == sorted(web.true_ranks)
    assert crawls[0].seconds == pytest.approx(crawls[1].seconds)


def test_larger_sites_go_first():
    web = Sites({"small.test": 5, "large.test": 60})
    crawl = simulate(
        web, None, Machines(connections=1), order="larger-sites", politeness__delay=0, limits__max_pages=40
    )
    assert Counter(map(host_of, pages_of(crawl)))["large.test"] >= 30


@pytest.mark.parametrize("order", ["blend", "opic", "pagerank"])
def test_well_linked_pages_come_first(web, order):
    def collected(order):
        settings = {"scope__mode": "any", "limits__max_pages": len(web.true_ranks) // 4, "order": order}
        crawl = simulate(web, ["http://site0.test/"], Machines(connections=5), **settings)
        return sum(map(web.true_ranks.get, pages_of(crawl)))

    assert collected(order) > max(collected("bfs"), collected("dfs"))


@pytest.mark.parametrize("shards", [1, 4])
def test_focused_triples_the_share_on_the_topic_though_every_host_could_be_asked(web, shards):
    def share(order):
        settings = {"scope__mode": "any", "limits__max_pages": 120, "focus__keywords": "astronomy", "shards": shards}
        pages = pages_of(simulate(web, ["http://site0.test/"], order=order, **settings))
        return sum(map(web.topic_test(["astronomy"]), pages)) / len(pages)

    assert share("focused") >= 3 * share("bfs") > 0


@pytest.mark.cluster
@pytest.mark.parametrize("keyword", ["astronomy", "nowhere"])
def test_focused_puts_pages_off_and_drops_none(web, keyword):
    crawl = simulate(web, ["http://site0.test/"], scope__mode="any", order="focused", focus__keywords=keyword, shards=2)
    assert sorted(pages_of(crawl)) == sorted(web.true_ranks)


def test_an_origin_off_the_topic_does_not_park_its_hosts_other_origin():
    failures = [TIMED_OUT]

    def answer(url, now):
        return failures.pop() if failures and url == A + "on" else OK if "robots" not in url else NO_ROBOTS

    crawl = Virtual(
        Request(A + "on", 1, relevance=1),
        Request(A + "more", 1, relevance=0.5),
        Request("https://a.test/", 1),
        answer=answer,
        order="focused",
        focus__keywords="x",
        scope__mode="any",
    )
    assert crawl.run().pages().count(A + "on") == 2


def test_blend_prefers_a_page_whose_links_were_new():
    crawl = Virtual(A).run()
    known, old, new = (
        [Request(A + to, 1, A + page, fan_out=3, origin_links=3) for to in page] for page in ("xy", "xya", "bcd")
    )
    crawl.offer(*known)
    crawl.run().offer(*old, *new)
    assert [url.removeprefix(A) for url in crawl.run().pages()[3:]] == list("bcda")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("no_such_module:f", "No module named"), ("math:pi", "not a function"), ("math:sqrt", "must take a Candidate")],
)
def test_a_broken_order_is_refused_at_once(path, cause):
    with pytest.raises(BadInput, match=cause):
        plugins.check(job(order=path).import_paths, [])
