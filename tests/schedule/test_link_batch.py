from raycrawl.records.fetches import Fetch
from raycrawl.records.links import Links
from raycrawl.records.requests import Request
from raycrawl.schedule.link_batch import LinkBatch
from tests.support.jobs import job
from tests.support.virtual import OK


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
