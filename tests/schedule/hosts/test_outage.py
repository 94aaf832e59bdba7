from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome
from tests.support.virtual import NO_ROBOTS, OK, REFUSED, TIMED_OUT, Virtual, own_address

SEEDS = [f"http://h{host}.test/{n}" for host in range(10) for n in range(20)]
RESOLVER_DOWN = Lookup(Outcome.RESOLVER_DOWN, error="no resolver")


def failing(when, failure=REFUSED):
    good = set()

    def answer(url, now):
        if when(url, now):
            return failure
        good.add(url)
        return NO_ROBOTS if url.endswith("/robots.txt") else OK

    return answer, good


def test_an_outage_is_waited_out_with_few_requests_and_nothing_is_lost():
    answer, good = failing(lambda url, now: 5 < now < 400, TIMED_OUT)
    crawl = Virtual(*SEEDS, answer=answer, fetch__retries=0).run()
    assert good >= set(SEEDS)
    assert crawl.decided("set_aside") == {}
    assert sum(20 < time < 400 for time, _ in crawl.requests) < 30


def test_a_failure_heard_just_before_the_last_answer_is_pardoned_too():
    answer, good = failing(lambda url, now: 5.5 < now < 100 or (4.5 < now < 100 and "h0" in url), TIMED_OUT)
    Virtual(*SEEDS, answer=answer, fetch__retries=0).run()
    assert good >= set(SEEDS)


def test_patience_runs_out():
    crawl = Virtual(*SEEDS, answer=failing(lambda url, now: now > 5)[0], network__patience=100).run()
    assert len(crawl.decided("set_aside")) == 10
    assert 100 < crawl.now < 300


def test_hosts_that_die_together_are_no_outage_while_another_answers():
    answer, _ = failing(lambda url, now: now > 5 and "alive" not in url)
    crawl = Virtual(*SEEDS[:60], "http://alive.test/", answer=answer).run()
    assert len(crawl.decided("set_aside")) == 3
    assert crawl.now < 100


def test_a_list_of_dead_hosts_ends_quickly():
    crawl = Virtual(*(f"http://h{n}.test/" for n in range(50)), answer=lambda url, now: REFUSED).run()
    assert (len(crawl.decided("set_aside")), round(crawl.now)) == (50, 6)


def test_a_resolver_that_stops_is_waited_for():
    def look_up(host, now):
        return RESOLVER_DOWN if host != "h0.test" and now < 200 else own_address(host)

    assert sorted(Virtual(*SEEDS, look_up=look_up).run().pages()) == sorted(SEEDS)


def test_a_resolver_that_never_worked_gets_a_minute_and_one_seed_not_even_that():
    late = Virtual(*SEEDS, look_up=lambda host, now: RESOLVER_DOWN if now < 40 else own_address(host)).run()
    assert len(late.pages()) == len(SEEDS)
    assert 60 < Virtual(*SEEDS, look_up=lambda host, now: RESOLVER_DOWN).run().now < 80
    assert Virtual(SEEDS[0], look_up=lambda host, now: RESOLVER_DOWN).run().now < 10
