"""What shards and tasks share: addresses, the page limit, and cash."""

from hypothesis import given
from hypothesis import strategies as st

from raycrawl.records.fetches import Fetch
from raycrawl.records.links import Links
from raycrawl.records.requests import Request
from raycrawl.schedule.leases.address_turns import AddressTurns
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.schedule.priority.page_quota import Need, PageQuota, next_caps
from tests.support.jobs import job
from tests.support.virtual import OK


def test_an_address_goes_to_one_task_at_a_time_in_the_order_asked():
    turns = AddressTurns(longest_request=30)
    assert turns.ask(1, "x", 0.0).wait == 0
    assert turns.ask(2, "x", 0.5) is turns.ask(3, "x", 0.5) is None
    assert turns.ask(2, "y", 0.5)
    turns.hand_back(1, "x", 0.25, 1.0)
    assert turns.ask(1, "x", 1.0) is turns.ask(3, "x", 1.0) is None
    turn = turns.ask(2, "x", 1.125)
    assert (turn.wait, turn.contended) == (0.125, True)


def test_a_turn_that_is_never_handed_back_lapses_after_its_last_request_must_have_ended():
    turns = AddressTurns(longest_request=30)
    turns.ask(1, "x", 0.0)
    assert turns.ask(2, "x", 31.9) is None
    assert turns.ask(2, "x", 32.0)
    turns.hand_back(1, "x", 0, 32.1)
    assert turns.ask(3, "x", 32.2) is None


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.sampled_from(Need)), min_size=1), st.integers(0, 20))
def test_caps_never_pass_the_limit_and_all_of_it_reaches_the_shards_that_need_it(shards, free):
    quotas = [PageQuota(used + unused, used, need) for used, unused, need in shards]
    limit = sum(quota.cap for quota in quotas) + free
    caps = next_caps(limit, quotas)
    # A shard may use its old cap until it hears of the new one.
    assert sum(max(cap, quota.cap) for cap, quota in zip(caps, quotas, strict=True)) <= limit
    caps = next_caps(limit, [quota._replace(cap=cap) for quota, cap in zip(quotas, caps, strict=True)])
    assert sum(caps) == limit
    if any(quota.need for quota in quotas):
        assert all(cap == quota.used for quota, cap in zip(quotas, caps, strict=True) if not quota.need)


def test_a_page_splits_its_cash_and_a_known_link_sends_only_its_score():
    x, y, ad, p = (f"http://a.test/{name}" for name in ("x", "y", "ad", "p"))
    batch = LinkBatch(job())
    batch.add(Fetch(Request(p, 1, cash=1.0), OK, 0, links=Links(dict.fromkeys([x, y, ad], ""), {ad})))
    batch.add(Fetch(Request(p + "2", 5, cash=0.25), OK, 0, links=Links({x: ""})))
    found_urls, scores = batch.take()
    assert [(url, context.depth, context.via) for url, context in found_urls.contexts.items()] == [(x, 2, p), (y, 2, p)]
    assert [(t.url, t.depth, t.via, t.nofollow) for t in found_urls.requests] == [(ad, 2, p, True)]
    assert (scores.cash, scores.inlinks) == ({x: 0.75, y: 0.5}, {x: 2, y: 1})

    batch.confirm(found_urls, refused={y, ad})
    batch.add(Fetch(Request(p + "3", 1), OK, 0, links=Links({x: "", y: ""})))
    found_urls, scores = batch.take()
    assert (list(found_urls.contexts), scores.cash) == ([y], {x: 0.5, y: 0.5})
    batch.add(Fetch(Request(p + "4", 0), OK, 0, links=Links({x: ""})))
    assert batch.take()[0].contexts[x].depth == 1
