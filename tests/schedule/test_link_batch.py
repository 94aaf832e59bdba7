from raycrawl.records.anchors import values_of
from raycrawl.records.fetches import Fetch
from raycrawl.records.links import Links
from raycrawl.records.requests import Request
from raycrawl.schedule.link_batch import LinkBatch
from raycrawl.web.urls import fingerprint
from tests.support.jobs import job
from tests.support.virtual import OK

A, LONGER = "http://a.test", "http://a.test.test:81"


def test_a_page_splits_its_cash_and_its_links_are_grouped_by_origin():
    x, y, ad, out, other = f"{A}/x", f"{A}/y//é", f"{A}/ad", f"{A}/logout", f"{LONGER}/{A}/"
    batch = LinkBatch(job(scope__mode="any"))
    links = Links(dict.fromkeys([x, other, ad, y, out], ""), nofollow={ad}, unsafe={out})
    batch.add(Fetch(Request(f"{A}/p", 1, cash=2.0), OK, 0, links=links))
    (requests, [page]), scores = batch.take()
    assert {origin: values_of(urls) for origin, urls in page.by_origin.items()} == {A: [x, ad, y, out], LONGER: [other]}
    assert (page.url, page.depth, page.cash, page.fan_out) == (f"{A}/p", 2, 0.5, 4)
    assert (page.nofollow, page.unsafe) == ({fingerprint(ad)}, {fingerprint(out)})
    assert (requests, scores) == ([], ({}, {}, {}, [("a.test", "test.test")]))
    assert not any(batch.take()[0])


def test_a_nofollow_link_is_no_vote():
    batch, urls = LinkBatch(job(scope__mode="any")), ["http://b.test/1", "http://b.test/2", "http://c.test/"]
    batch.add(Fetch(Request(f"{A}/"), OK, 0, links=Links(dict.fromkeys(urls, ""), nofollow=set(urls[1:]))))
    assert batch.take()[1].votes == [("a.test", "b.test")]
