"""Items in real runs of `crawl`, `recrawl` and `extract`."""

import json

import pytest

import raycrawl
from raycrawl.cli.output.progress import closing_words
from tests.support.jobs import begin, rows, run
from tests.support.server import in_turn, response
from tests.support.stored_rows import answer, write


def stored(path, content_type, body):
    page = answer(f"http://a.test/{path}")
    return page._replace(body=body.encode(), content_type=content_type, headers={"content-type": content_type})


@pytest.mark.cluster
def test_items_are_extracted_again_with_their_new_types(shared_ray, out):
    html = stored("", "text/html", "<li><b>Tea</b><i>$1,299.00</i><li><b>Pot</b><i>ask us</i>")
    write(begin(out).folder, [html, stored("api", "application/json", '{"results": [{"id": 7}, {"id": 8}]}')])
    items = {
        "products": {"selector": "li", "fields": {"name": "b", "price": "i", "badge": "u"}},
        "offers": {"json": "results", "fields": {"id": "id"}},
    }
    summary = raycrawl.extract(out, settings={"items": items})
    assert (summary.items, summary.never_matched) == ({"products": 2, "offers": 2}, ["items.products.badge"])
    assert rows(out, "select position, id from items.offers order by 1") == [(1, 7), (2, 8)]

    done = run("extract", out, "--set", "items.products.fields.price.type=number", "--format", "json")
    assert json.loads(done.stdout)["unconverted"] == {"items.products.price": 1}
    assert "items    products 2, offers 2" in done.stderr
    assert rows(out, "select name, price from items.products order by position") == [("Tea", 1299.0), ("Pot", None)]
    assert rows(out, "select id from items.offers order by 1") == [(7,), (8,)]


@pytest.mark.cluster
def test_a_crawl_and_a_recrawl_count_their_items(crawl, server, out):
    def listing(price):
        return response(200, f'<p>Tea<meta itemprop="price" content="{price}"><a href="/api"></a><a href="/gone"></a>')

    gone = in_turn(response(200, '<meta itemprop="price" content="ask us">'), response(404))
    server.add("a.test", {"/": in_turn(listing(35), listing(20)), "/gone": gone})
    server.add("a.test", {"/api": response(200, "{}", content_type="application/json")})
    offers = {"selector": "meta", "fields": {"price": {"attribute": "content", "type": "integer"}}}
    summary = crawl(server.url("a.test"), items={"offers": offers})
    assert (summary.items, summary.unconverted, summary.json_not_kept) == ({"offers": 2}, {"items.offers.price": 1}, 1)
    assert "--items offers --csv items.csv" in closing_words(summary)
    assert "items    offers 1\n" in run("recrawl", out).stderr
    assert rows(out, "select price from items.offers") == [(20,)]
    assert rows(out, "select url from changes where event = 'updated'") == [(server.url("a.test"),)]
