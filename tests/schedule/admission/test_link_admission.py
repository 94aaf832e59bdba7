"""Links that are judged in groups get what they would get one by one."""

import random
from collections import Counter

import pytest

from raycrawl.records.fetches import Fetch
from raycrawl.records.links import FoundUrls, Links, LinkScores
from raycrawl.records.requests import Request
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.schedule.scheduler import Scheduler
from raycrawl.store.local.seen import SeenSet
from raycrawl.store.local.sqlite_spill import SqliteSpillStore
from raycrawl.web.urls import MAX_URL_LENGTH, origin_of
from tests.support.jobs import job
from tests.support.virtual import OK

SEEDS = [Request("http://a.test/docs/"), Request("http://b.test/")]
ORIGINS = ["http://a.test", "https://www.a.test", "http://sub.a.test", "http://b.test", "http://c.example.test"]
PATHS = [f"/{folder}/{n}" for folder in ("docs", "blog") for n in range(8)] + ["/" + "x" * MAX_URL_LENGTH]


def any_page(chance, n):
    urls = dict.fromkeys((chance.choice(ORIGINS) + chance.choice(PATHS) for _ in range(12)), "")
    nofollow, unsafe = ({url for url in urls if chance.random() < share} for share in (0.2, 0.1))
    return Fetch(Request(f"http://a.test/page/{n}", chance.randrange(4)), OK, 0, links=Links(urls, nofollow, unsafe))


def one_by_one(fetch):
    page, links = fetch.request, fetch.links
    followed = [url for url in links.anchors if url not in links.nofollow]
    context, origins = Request("", page.depth + 1, page.url, 0.0, fan_out=len(followed)), list(map(origin_of, followed))
    requests = [
        context._replace(
            url=url,
            nofollow=url in links.nofollow,
            unsafe=url in links.unsafe,
            origin_links=origins.count(origin_of(url)),
        )
        for url in links.anchors
    ]
    return FoundUrls(requests, []), LinkScores(dict.fromkeys(followed, 1 / len(followed)), Counter(followed), {}, [])


def outcome(scheduler):
    """The marks and the count of new links are left out, since a marked link that is admitted is counted apart."""
    waiting = [request for origin in scheduler.host_table.origins.values() for request in origin.drain()]
    fields = {each.url: (each.cash, each.inlinks, each.fan_out, each.origin_links) for each in waiting}
    return Counter(scheduler.take_decisions()), fields


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scope__mode": "prefix"},
        {"scope__mode": "domain", "limits__max_depth": 2},
        {"scope__mode": "any"},
        {"scope__mode": "any", "scope__suffixes": ["a.test", "b.test"]},
        {"scope__mode": "list", "check_links": True},
        {"scope__exclude": ["/blog/"]},
        {"scope__include": ["/blog/"], "check_links": True},
        {"fetch__hosts": {"a.test": {"own": True}, "b.test": {"username": "me", "password": "${WORD}"}}},
    ],
)
def test_the_decisions_and_the_waiting_urls_are_the_same(settings):
    chance, batch = random.Random(1), LinkBatch(job(**settings))
    grouped, plain = (Scheduler(job(**settings), SeenSet(recent_limit=50), SqliteSpillStore()) for _ in range(2))
    for scheduler in grouped, plain:
        scheduler.intake.offer(SEEDS, 0.0)
    for n in range(25):
        batch.add(fetch := any_page(chance, n))
        for scheduler, (found, scores) in (grouped, batch.take()), (plain, one_by_one(fetch)):
            scheduler.intake.take_in(found, [scores], 0.0)
    decisions, waiting = outcome(grouped)
    assert decisions and waiting
    assert (decisions, waiting) == outcome(plain)


def test_a_url_that_several_pages_of_a_batch_link_to_is_queued_once_with_the_shortest_path_and_all_the_cash():
    batch, scheduler = LinkBatch(job()), Scheduler(job(), SeenSet(), SqliteSpillStore())
    scheduler.intake.offer(SEEDS, 0.0)
    for name, depth in ("deep", 5), ("near", 1), ("also-near", 1):
        links = Links({"http://a.test/new": "", "http://c.test/": ""})
        batch.add(Fetch(Request(f"http://a.test/{name}", depth), OK, 0, links=links))
    scheduler.intake.take_in(batch.take()[0], [], 0.0)
    _, new = scheduler.host_table.origins["http://a.test"].drain()
    assert (new.depth, new.via, new.cash, new.inlinks) == (2, "http://a.test/near", 1.5, 3)
    assert [(each.url, each.via) for each in scheduler.take_decisions()] == [("http://c.test/", "http://a.test/near")]
