from raycrawl.records.rendering import Trial, TrialResult
from raycrawl.records.requests import Request
from tests.support.virtual import NO_ROBOTS, OK, Virtual

A = "http://a.test"


def test_pages_that_were_stored_plain_are_fetched_again_when_their_pattern_turns_out_to_need_rendering():
    results = {
        "/shop/1": [TrialResult.DID_NOT_HELP],
        "/shop/2": [TrialResult.NOT_TRIED, TrialResult.HELPED],
        "/blog/1": [TrialResult.NOT_TRIED],
        "/shop/3": [TrialResult.HELPED],
        "/shop/4": [TrialResult.NOT_TRIED, TrialResult.HELPED],  # Its task had not yet heard.
    }

    def answer(url, now):
        return NO_ROBOTS if "robots" in url else OK._replace(trial=results[url.removeprefix(A)].pop(0))

    crawl = Virtual(*(A + path for path in results), answer=answer, order="bfs").run()
    assert not any(results.values())
    assert crawl.decided("queue") == {A + "/shop/2": "render", A + "/shop/4": "render"}
    assert crawl.scheduler.host_table.pages == 5


def test_a_lease_carries_what_is_known_and_a_hosts_later_patterns_share_one_trial():
    names = [first + second for first in "abcdefgh" for second in "abcdefgh"]
    in_vain = OK._replace(trial=TrialResult.DID_NOT_HELP)
    crawl = Virtual(
        *(f"{A}/{name}/x" for name in names), answer=lambda url, now: NO_ROBOTS if "robots" in url else in_vain
    )
    crawl.run().offer(*(Request(A + path) for path in ("/aa/y", "/zz/y")))
    (lease,) = crawl.scheduler.lease(2, 9, crawl.now + 10)
    assert lease.trials == {"/aa/*": Trial("/aa/*", in_vain=1), "/zz/*": Trial("**", in_vain=14)}
