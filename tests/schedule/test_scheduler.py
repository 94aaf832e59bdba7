from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.records.leases import LeaseReport, Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.web.urls import host_of
from tests.support.virtual import NO_ROBOTS, OK, REFUSED, TIMED_OUT, Virtual, moved, rules, status

A = "http://a.test/"
ROBOTS = A + "robots.txt"


def urls(count, root=A):
    return [f"{root}{n}" for n in range(count)]


def answers(table, otherwise=OK):
    """A list is played in turn, its last entry for ever."""

    def answer(url, now):
        result = table.get(url, NO_ROBOTS if url.endswith("/robots.txt") else otherwise)
        return (result.pop(0) if len(result) > 1 else result[0]) if isinstance(result, list) else result

    return answer


def test_robots_txt_comes_first_and_the_delay_spans_schemes_and_ports():
    crawl = Virtual(A, "https://a.test/", "http://a.test.:81/").run()
    assert crawl.requests[0][1].endswith("/robots.txt")
    assert crawl.times("a.test") == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(("crawl_delay", "times"), [(0.1, [0, 1, 2]), (3, [0, 3, 6]), (900, [0])])
def test_the_longer_of_delay_and_crawl_delay_holds(crawl_delay, times):
    crawl = Virtual(*urls(2), answer=answers({ROBOTS: rules(crawl_delay=crawl_delay)})).run()
    assert crawl.times(A) == times
    assert crawl.decided("skip") == (dict.fromkeys(urls(2), "crawl_delay") if crawl_delay == 900 else {})


@pytest.mark.parametrize(("duration", "times"), [(0.2, [0, 1, 2]), (4, [0, 1, 9]), (25, [0, 1, 31])])
def test_a_slow_response_earns_a_longer_rest(duration, times):
    assert Virtual(*urls(2), answer=answers({}, OK._replace(duration=duration))).run().times(A) == times


def test_a_leased_host_is_not_leased_again_and_rests_from_its_last_response():
    crawl = Virtual(*urls(3)).run(until=0.5)
    (lease,) = crawl.scheduler.lease(1, 9, 1.0)
    assert crawl.scheduler.lease(2, 9, 4.0) == []
    crawl.scheduler.settle(LeaseReport(lease.id, (OK,), idle=0.25), 5.0)
    assert crawl.scheduler.lease(2, 9, 5.5) == []
    assert crawl.scheduler.lease(2, 9, 5.625)[0].wait == 0.125


def test_retry_after_pauses_the_whole_host_and_no_other():
    answer = answers({A + "0": [status(429, retry_after=7), OK]})
    crawl = Virtual(*urls(2), *urls(2, "http://b.test/"), answer=answer).run()
    assert (crawl.times(A), crawl.times("b.test")) == ([0, 1, 8, 9], [0, 1, 2])


def test_back_off_grows_and_retries_are_bounded():
    crawl = Virtual(A, answer=answers({A: status(503)}), fetch__retries=4).run()
    assert crawl.times(A) == [0, 1, 3, 7, 15, 31]
    assert crawl.decided("set_aside") == {}


@pytest.mark.parametrize("code", [400, 403, 404, 410, 501])
def test_a_definite_answer_is_not_retried(code):
    assert Virtual(A, answer=answers({A: status(code)})).run().pages() == [A]


@pytest.mark.parametrize(("result", "requests"), [(REFUSED, 6), (status(503), 6), (TIMED_OUT, 12)])
def test_a_host_that_dies_is_set_aside_with_its_urls_waiting(result, requests):
    crawl = Virtual(*urls(100), answer=answers({}, result)).run()
    assert len(crawl.pages()) == requests
    assert list(crawl.decided("set_aside")) == [A]
    assert len(list(crawl.scheduler.host_table.origins["http://a.test"].drain())) == 100


def test_a_few_broken_pages_do_not_condemn_their_host():
    crawl = Virtual(*urls(11), answer=answers(dict.fromkeys(urls(10), status(500)))).run()
    assert sorted(crawl.pages()) == sorted(urls(10) * 3 + [A + "10"])


def test_a_dead_port_does_not_take_its_host_with_it():
    crawl = Virtual("http://a.test:81/", *urls(9), answer=answers({"http://a.test:81/robots.txt": REFUSED})).run()
    assert (crawl.pages(), list(crawl.decided("set_aside"))) == (urls(9), ["http://a.test:81/"])


@pytest.mark.parametrize(
    ("result", "allowed"),
    [(status(401), True), (status(404), True), (status(429), False), (status(500), False), (TIMED_OUT, False)],
)
def test_what_the_status_of_robots_txt_allows(result, allowed):
    assert Virtual(A, answer=answers({ROBOTS: result})).run().pages() == [A] * allowed


def test_robots_txt_expires_after_a_day():
    crawl = Virtual(A, answer=answers({ROBOTS: [rules(), rules("Disallow: /1")]})).run()
    crawl.now = 86_000.0
    crawl.offer(Request(A + "0", 1))
    crawl.run(until=90_000).now = 86_401.0
    crawl.offer(Request(A + "1", 1))
    assert crawl.run(until=90_000).times("robots.txt") == [0, 86_401]
    assert (crawl.pages(), crawl.decided("skip")) == ([A, A + "0"], {A + "1": "robots"})


def test_robots_txt_that_redirects_for_ever_counts_as_absent():
    crawl = Virtual(A, answer=answers({ROBOTS: moved(ROBOTS)})).run()
    assert (len(crawl.times("robots.txt")), crawl.pages()) == (11, [A])


def test_robots_txt_redirected_to_a_forbidden_address_forbids_all():
    def look_up(host, now):
        return Lookup(Outcome.OK, ("x",), 60) if host == "a.test" else Lookup(Outcome.PRIVATE_ADDRESS, error="no")

    crawl = Virtual(A, answer=answers({ROBOTS: moved("http://inner.test/r")}), look_up=look_up).run()
    assert {url for _, url in crawl.requests} == {ROBOTS}
    assert list(crawl.decided("set_aside")) == [A]


def test_a_redirect_to_the_https_robots_txt_serves_both_origins():
    secure = "https://a.test/"
    crawl = Virtual(A, answer=answers({ROBOTS: moved(secure + "robots.txt"), secure + "robots.txt": rules()})).run()
    crawl.offer(Request(secure, hops=1))
    assert [url for _, url in crawl.run().requests] == [ROBOTS, secure + "robots.txt", A, secure]


def test_only_a_bare_seed_falls_back_to_http():
    answer = answers({"https://a.test/robots.txt": REFUSED, "https://b.test/robots.txt": REFUSED})
    crawl = Virtual(Request("https://a.test/", bare=True), "https://b.test/", answer=answer).run()
    assert (crawl.pages(), crawl.decided("skip")) == ([A], {"https://a.test/": "no_https"})
    assert list(crawl.decided("set_aside")) == ["https://b.test/"]


def test_an_address_is_kept_for_its_ttl_and_the_next_is_tried_when_it_fails():
    crawl = Virtual(*urls(150), look_up=lambda host, now: Lookup(Outcome.OK, ("x", "y"), 100.5)).run(until=120)
    assert [round(time) for time, _ in crawl.lookups] == [0, 101]
    (lease,) = crawl.scheduler.lease(1, 1, 130.0)
    crawl.scheduler.settle(LeaseReport(lease.id, (REFUSED,)), 130.0)
    assert (lease.address, crawl.scheduler.lease(1, 1, 140.0)[0].address) == ("x", "y")


def test_hosts_on_one_address_leave_room_for_others():
    def look_up(host, now):
        return Lookup(Outcome.OK, ("own" if host == "a.test" else "shared",), 3600)

    crawl = Virtual(*(f"http://h{n}.test/" for n in range(100)), A, look_up=look_up).run(until=0.5)
    addresses = [lease.address for lease in crawl.scheduler.lease(1, 1000, 2.0)]
    assert (addresses.count("shared"), addresses.count("own")) == (32, 1)


def test_a_small_page_limit_disturbs_few_hosts():
    crawl = Virtual(*(f"http://h{n}.test/" for n in range(1000)), limits__max_pages=5)
    crawl.scheduler.page_cap = 5
    assert len(crawl.run().pages()) == 5
    assert len(crawl.lookups) < 40


def test_only_a_written_file_finishes_a_url():
    crawl = Virtual(*urls(2)).run()
    crawl.scheduler.lose_task(1, crawl.now)
    assert crawl.scheduler.host_table.pages == 0
    assert sorted(crawl.run().pages()) == sorted(urls(2) * 2)
    crawl.scheduler.active_leases.confirm_written(1, 1)
    crawl.scheduler.lose_task(1, crawl.now)
    assert crawl.scheduler.is_idle(crawl.now)


def test_a_silent_task_keeps_its_host_until_its_lease_must_be_over():
    scheduler = Virtual(A).run(until=0.5).scheduler
    (lost,) = scheduler.lease(1, 9, 1.0)
    scheduler.expire(60.0)
    assert scheduler.lease(2, 9, 60.0) == []
    scheduler.expire(70.0)
    scheduler.settle(LeaseReport(lost.id, (OK,)), 70.0)
    assert scheduler.lease(2, 9, 71.0)[0].requests == lost.requests


@given(
    st.lists(st.sampled_from([OK, OK, OK, REFUSED, TIMED_OUT, status(404), status(500), status(429, 5)]), max_size=60)
)
def test_whatever_goes_wrong_hosts_rest_and_the_run_ends(results):
    seeds = [url for host in "abc" for url in urls(4, f"http://{host}.test/")]
    script = iter(results)

    def answer(url, now):
        result = next(script, OK)
        return rules() if result is OK and url.endswith("/robots.txt") else result

    crawl = Virtual(*seeds, answer=answer).run()
    assert crawl.scheduler.is_idle(crawl.now)
    for host in {host_of(seed) for seed in seeds}:
        times = crawl.times(host)
        assert all(later - earlier >= 0.999 for earlier, later in pairwise(times))
    waiting = [target.url for origin in crawl.scheduler.host_table.origins.values() for target in origin.drain()]
    assert set(crawl.pages()) | set(waiting) == set(seeds)
