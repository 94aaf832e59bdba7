"""A search form, filled in by a real crawl."""

from collections import Counter

import pytest

from tests.support.jobs import rows
from tests.support.search_site import SearchSite, made_up_texts
from tests.support.server import response


@pytest.mark.cluster
def test_a_search_is_stopped_and_resumed(crawl, server, out):
    site = SearchSite(made_up_texts(120), cap=30, allows_empty=False)
    server.fallback = lambda hit, _: response(200, page) if (page := site(hit.path)) else response(404)
    assert crawl(server.url("a.test"), forms__submit=True, limits__max_pages=30).ended == "max_pages"
    assert rows(out, "select used, reason from forms") == [(True, "unfinished")]
    assert crawl(server.url("a.test"), forms__submit=True, limits__max_pages=None).ended == "finished"
    requested = Counter(path for path in server.paths("a.test") if path.startswith("/search"))
    assert set(requested.values()) == {1}
    assert rows(out, "select fields, reason, requests from forms") == [
        (["q", "topic", "kind", "view"], "no_yield", len(requested))
    ]
    assert rows(out, "select count(*) from pages where url like '%/record/%'") == [(len(site.shown),)]
    assert len(site.shown) >= 108
