"""What a rendered page asks for is leased under the same rules as a page, and every request gets one answer."""

from itertools import count

import pytest

from raycrawl.config.commands import Overrides
from raycrawl.records.fetches import Result
from raycrawl.records.kinds import Kind
from raycrawl.records.leases import LeaseReport, Lookup, ProcessingReport
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import AssetContext, Response
from raycrawl.records.requests import Request
from raycrawl.schedule.leases.lease_maker import Taker
from tests.support.virtual import NO_ROBOTS, OK, TIMED_OUT, Virtual, own_address, rules, status

A, CDN = "http://a.test", "http://cdn.test"
BROWSER = 7  # This is the number of the task that waits.
AWAITING = Taker(awaits_assets=True)
_numbers = count(1)


def served(url, now):
    if url.endswith("/robots.txt"):
        return rules("Disallow: /private") if url.startswith(A) else NO_ROBOTS
    return OK._replace(response=Response(200, {}, url.encode()))


def ask(crawl, url, type="script", task=BROWSER, **fields):
    asset = AssetContext(type, task=task, number=next(_numbers))
    crawl.scheduler.offer_assets([Request(url, 1, A + "/", kind=Kind.ASSET, asset=asset, **fields)], crawl.now)
    return asset.number


def answers(crawl, task=BROWSER):
    return crawl.scheduler.assets.take_answers(task)


def test_assets_go_before_pages_and_keep_the_delay():
    crawl = Virtual(A + "/1", A + "/2", answer=served).run(until=1.5)
    script, data = ask(crawl, A + "/app.js"), ask(crawl, A + "/api", "data")
    crawl.run()
    assert [(round(at, 3), url.removeprefix(A)) for at, url in crawl.requests] == [
        (0.0, "/robots.txt"),
        (1.0, "/1"),
        (2.0, "/app.js"),
        (3.0, "/api"),
        (4.0, "/2"),
    ]
    bodies = {number: answer.response.body for number, answer in answers(crawl).items()}
    assert bodies == {script: f"{A}/app.js".encode(), data: f"{A}/api".encode()}
    assert crawl.scheduler.host_table.pages == 2


def test_a_script_is_fetched_once_for_all_tasks_and_data_each_time():
    crawl = Virtual(answer=served)
    for task in (2, 3, 4):
        ask(crawl, CDN + "/app.js", task=task)
        ask(crawl, CDN + "/api", "data", task=task)
    crawl.run()
    late = ask(crawl, CDN + "/app.js")
    assert [url.removeprefix(CDN) for _, url in crawl.requests] == ["/robots.txt", "/app.js", "/api", "/api", "/api"]
    assert [len(answers(crawl, task)) for task in (2, 3, 4)] == [2, 2, 2]
    assert answers(crawl)[late].response.status == 200


@pytest.mark.parametrize(
    ("url", "reason", "may_pass"),
    [
        (A + "/private/x.js", "robots", False),
        (A + "/ads.js", "excluded", False),
        (A + "/logout", "unsafe", False),
        ("http://inside.test/x.js", "private_address", False),
        ("http://gone.test/x.js", "host_unavailable", True),
        ("http://blocked.test/x.js", "blocked", False),
    ],
)
def test_a_refused_asset_is_answered_and_recorded_once(url, reason, may_pass):
    lookups = {"inside.test": Lookup(Outcome.PRIVATE_ADDRESS), "gone.test": Lookup(Outcome.DNS_NOT_FOUND)}
    crawl = Virtual(
        answer=served,
        look_up=lambda host, now: lookups.get(host) or own_address(host),
        scope__exclude=["ads"],
        fetch__hosts={"a.test": {"cookies": {"id": "4f9a1c77"}}},
    )
    crawl.scheduler.apply_overrides(Overrides(blocked=frozenset({"blocked.test"})), 0.0)
    ask(crawl, url)
    ask(crawl, url)
    given = [(each.response, each.error.split()[0], each.may_pass) for each in answers(crawl.run()).values()]
    assert given == [(None, reason, may_pass)] * 2
    assert crawl.pages() == []
    assert [(each.url, each.reason) for each in crawl.decisions if each.kind == "asset"] == [(url, reason)]
    assert crawl.scheduler.is_idle(crawl.now + 1000)


@pytest.mark.parametrize(
    ("type", "method", "result", "tries"),
    [
        ("script", "GET", status(500), 3),
        ("script", "GET", TIMED_OUT, 3),
        ("data", "GET", TIMED_OUT, 1),
        ("data", "POST", status(500), 1),
        ("data", "POST", status(503), 3),
    ],
)
def test_a_failure_is_tried_again_only_where_that_is_safe_and_is_then_remembered(type, method, result, tries):
    crawl = Virtual(answer=lambda url, now: NO_ROBOTS if "robots" in url else result)
    ask(crawl, A + "/x", type, method=method)
    crawl.run()
    ask(crawl, A + "/x", type, method=method)
    assert [(each.error, each.may_pass) for each in answers(crawl.run()).values()] == [(result.error, True)] * 2
    assert len(crawl.pages()) == tries


@pytest.mark.parametrize(("code", "seconds"), [(502, 30), (503, 47)])
def test_a_broken_endpoint_neither_sets_its_site_aside_nor_stalls_it(code, seconds):
    crawl = Virtual(A + "/1", answer=lambda url, now: status(code) if "widget" in url else served(url, now))
    for number in range(16):
        ask(crawl, f"{A}/widget/{number}", "data")
    assert (len(crawl.run().times("widget")), len(answers(crawl))) == (18, 16)
    assert crawl.pages()[-1] == A + "/1"
    assert crawl.times(A + "/1")[0] <= seconds


def test_a_retry_after_holds_the_next_asset_back():
    replies = [status(429, retry_after=20), served(A, 0)]
    crawl = Virtual(answer=lambda url, now: NO_ROBOTS if "robots" in url else replies.pop(0))
    number = ask(crawl, A + "/app.js")
    assert (crawl.run().times("app.js"), answers(crawl)[number].error) == ([1.0, 21.0], None)


@pytest.mark.parametrize("ending", ["withdrawn", "task lost"])
def test_what_nobody_waits_for_is_not_requested(ending):
    crawl = Virtual(answer=served)
    number = ask(crawl, A + "/app.js")
    if ending == "withdrawn":
        crawl.scheduler.assets.withdraw(BROWSER, [number])
    else:
        crawl.scheduler.lose_task(BROWSER, 0.0)
    assert (crawl.run().pages(), answers(crawl), crawl.scheduler.is_idle(100.0)) == ([], {}, True)


@pytest.mark.parametrize("check_links", [False, True])
def test_a_task_with_no_room_gets_its_assets_and_nothing_else_even_at_the_page_limit(check_links):
    crawl = Virtual(A + "/1", "http://b.test/1", answer=served, limits__max_pages=1, check_links=check_links)
    scheduler, number = crawl.scheduler, ask(crawl, CDN + "/app.js")
    assert scheduler.lease(BROWSER, 0, 0.0) == []
    while leases := scheduler.lease(BROWSER, 0, crawl.now, AWAITING):
        (lease,) = leases
        scheduler.settle(crawl.scripted_report(lease), crawl.now)
        scheduler.receive(scheduler.take_messages(), crawl.now)
        crawl.now += 2
    assert [url for _, url in crawl.requests] == [CDN + "/robots.txt", CDN + "/app.js"]
    assert list(answers(crawl)) == [number]


def test_a_paused_crawl_requests_no_asset():
    crawl = Virtual(answer=served)
    crawl.scheduler.apply_overrides(Overrides(paused=True), 0.0)
    ask(crawl, A + "/app.js")
    assert crawl.scheduler.lease(BROWSER, 9, 5.0, AWAITING) == []


def in_processing(result):
    """Return a scheduler whose task 1 has fetched /1 with this result and is processing it, and the lease's id."""
    scheduler = Virtual(A + "/1", A + "/2").run(until=0.5).scheduler
    (lease,) = scheduler.lease(1, 9, 1.0)
    scheduler.settle(LeaseReport(lease.id, (result,), unprocessed=(0,)), 1.0)
    return scheduler, lease.id


def test_a_host_with_shells_is_kept_from_a_task_that_leaves_them_to_others():
    scheduler, lease_id = in_processing(OK._replace(wants_browser=True))
    scheduler.finish_processing(ProcessingReport(lease_id, 0, None), 1.0)
    assert scheduler.lease(1, 9, 5.0, Taker(takes_shells=False)) == []
    (lease,) = scheduler.lease(2, 9, 5.0)
    assert lease.requests[0].url == A + "/1"


@pytest.mark.parametrize(
    ("result", "urls"),
    [
        (Result(Outcome.REDIRECT, 200, location=A + "/3"), ["/2"]),
        (Result(Outcome.WALL, 200, error="the login was lost"), ["/2", "/1"]),
    ],
)
def test_a_page_that_rendering_shows_to_be_none_is_not_counted(result, urls):
    scheduler, lease_id = in_processing(OK)
    scheduler.finish_processing(ProcessingReport(lease_id, 0, result), 1.0)
    assert scheduler.host_table.pages == 0
    now, requested = 1.0, []
    while leases := scheduler.lease(2, 9, now := now + 100):
        requested += [request.url.removeprefix(A) for request in leases[0].requests]
        scheduler.settle(LeaseReport(leases[0].id, (OK,) * len(leases[0].requests)), now)
    assert requested == urls
