import pytest

from raycrawl.records.leases import Lookup
from raycrawl.records.outcomes import Outcome
from raycrawl.records.requests import Request
from raycrawl.schedule.hosts.states import TRANSITIONS, State
from tests.support.virtual import OK, REFUSED, Virtual, rules

A = "http://a.test"


def state_of(crawl):
    return crawl.scheduler.host_table.origins[A].state


def test_an_origin_is_looked_up_then_asked_for_robots_txt_and_only_then_for_a_page():
    crawl = Virtual(A + "/")
    states = [state_of(crawl)]
    for now in (0.0, 0.0):
        (lease,) = crawl.scheduler.lease(1, 9, now)
        states.append(state_of(crawl))
        crawl.scheduler.settle(crawl.scripted_report(lease), now)
        states.append(state_of(crawl))
    assert states == [State.UNRESOLVED, State.UNRESOLVED, State.NEEDS_ROBOTS, State.AWAITING_ROBOTS, State.OPEN]


@pytest.mark.parametrize(
    ("script", "state"),
    [
        ({"answer": lambda url, now: REFUSED}, State.SET_ASIDE),
        ({"look_up": lambda host, now: Lookup(Outcome.DNS_NOT_FOUND, error="no such name")}, State.SET_ASIDE),
        ({"look_up": lambda host, now: Lookup(Outcome.PRIVATE_ADDRESS, error="private")}, State.REFUSED),
        ({"answer": lambda url, now: rules(crawl_delay=1e6) if "robots" in url else OK}, State.REFUSED),
    ],
)
def test_an_origin_that_cannot_be_crawled_ends_in_a_state_that_says_why(script, state):
    crawl = Virtual(A + "/", **script).run()
    assert (state_of(crawl), crawl.pages()) == (state, [])


def test_expired_rules_are_read_again_before_the_next_page():
    crawl = Virtual(A + "/1").run()
    crawl.now = 25 * 3600
    crawl.offer(Request(A + "/2"))
    assert [url.removeprefix(A) for _, url in crawl.run(until=1e6).requests] == [
        "/robots.txt",
        "/1",
        "/robots.txt",
        "/2",
    ]


def test_every_state_has_a_row_and_can_be_reached():
    reached = {state for row in TRANSITIONS.values() for state in row.values()}
    assert set(TRANSITIONS) == set(State) == reached | {State.UNRESOLVED}


def test_a_host_cannot_be_changed_behind_the_tables_back():
    with pytest.raises(AssertionError, match=r"HostTable\.changing"):
        Virtual().scheduler.host_table.origin(A)
