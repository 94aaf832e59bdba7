import pytest

from raycrawl.config.commands import Overrides
from raycrawl.engine.load import Load
from raycrawl.records.history import HostHistory
from raycrawl.records.requests import Request
from tests.support.virtual import NO_ROBOTS, OK, Virtual, moved, rules


def pages(host, count=2):
    return [f"http://{host}/{n}" for n in range(count)]


def test_a_block_covers_subdomains_and_the_robots_txt_redirects_that_lead_there():
    def answer(url, now):
        return (
            moved("http://cdn.bad.test/r") if url == "http://a.test/robots.txt" else OK if url[-1] != "t" else NO_ROBOTS
        )

    crawl = Virtual(*pages("bad.test"), *pages("x.y.bad.test"), *pages("notbad.test"), "http://a.test/", answer=answer)
    crawl.scheduler.apply_overrides(Overrides(blocked=frozenset({"bad.test"})), 0)
    crawl.run()
    assert crawl.pages() == pages("notbad.test")
    assert crawl.times(".bad.test") == crawl.times("/bad.test") == []
    assert crawl.decided("skip") == dict.fromkeys(pages("bad.test") + pages("x.y.bad.test"), "blocked")


def test_a_new_delay_applies_to_a_host_that_is_already_resting():
    crawl = Virtual(*pages("a.test"), *pages("www.b.test")).run(until=0.5)
    crawl.scheduler.apply_overrides(Overrides(settings={"politeness.delay": 5}, delays={"b.test": 7}), 0.5)
    crawl.run()
    assert (crawl.times("a.test"), crawl.times("b.test")) == ([0, 5, 10], [0, 7, 14])


def test_a_paused_crawl_gives_no_lease_and_is_not_over():
    crawl = Virtual(*pages("a.test"))
    crawl.scheduler.apply_overrides(Overrides(paused=True), 0)
    assert (crawl.run().requests, crawl.scheduler.is_idle(0)) == ([], False)
    crawl.scheduler.apply_overrides(Overrides(), 0)
    assert crawl.run().pages() == pages("a.test")


@pytest.mark.parametrize(
    ("history", "first_request"),
    [
        (HostHistory("other.test", 0, 0, 0, 0), 1),
        (HostHistory("a.test", 1, delay=9, retry_in=0, last_duration=0), 9),
        (HostHistory("a.test", 1, delay=1, retry_in=50, last_duration=0), 50),
        (HostHistory("a.test", 1, delay=1, retry_in=0, last_duration=4), 8),
        (HostHistory("a.test", 1, delay=9000, retry_in=0, last_duration=0), 300),
    ],
)
def test_a_successor_keeps_the_rests_that_its_predecessor_owed(history, first_request):
    crawl = Virtual()
    crawl.scheduler.host_table.last_contact = 0
    crawl.scheduler.restore_host(history, 0)
    crawl.offer(Request("http://a.test/"))
    assert crawl.run().times("a.test")[0] == first_request


def test_a_former_crawl_delay_holds_until_robots_txt_is_read_again():
    crawl = Virtual(answer=lambda url, now: {"t": moved("http://a.test/r"), "r": rules()}.get(url[-1], OK))
    crawl.scheduler.restore_host(HostHistory("a.test", 1, delay=9, retry_in=0, last_duration=0), 0)
    crawl.offer(Request("http://a.test/"))
    assert crawl.run().times("a.test") == [9, 18, 19]


def test_pages_that_a_lost_task_may_have_written_still_count_against_the_limit():
    crawl = Virtual(*pages("a.test"), *pages("b.test"), limits__max_pages=2)
    crawl.scheduler.page_cap = 2
    crawl.run()
    crawl.scheduler.lose_task(1, crawl.now)
    assert len(crawl.run().pages()) == 2
    assert (crawl.scheduler.host_table.pages, crawl.scheduler.pages_in_doubt) == (0, 2)


CALM = Load(2, 9000, busy_share=0.1, storage_share=0, looking_up=1, requesting=5, ready=0, active=100, possible_rate=90)
