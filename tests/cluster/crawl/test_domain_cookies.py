import pytest

import raycrawl
from tests.support.jobs import column, rows
from tests.support.server import redirect, response


@pytest.mark.cluster
def test_pages_behind_a_siblings_cookie_are_fetched_and_rechecked(crawl, server, out):
    texts = {"/": '<a href="/news">news</a>', "/news": "Nothing has happened."}

    def gated(hit, connection):
        if "s=1" in hit.headers.get("cookie", ""):
            return response(200, f"<title>T</title><p>{texts[hit.path]}")
        return redirect(server.url("id.site.test", f"/in?back={hit.path}"), 302)

    server.add("www.site.test", dict.fromkeys(texts, gated))
    for path in texts:
        back = redirect(server.url("www.site.test", path), 302, {"Set-Cookie": "s=1; Domain=site.test; Path=/"})
        server.add("id.site.test", {f"/in?back={path}": back})
    login = {"www.site.test": {"headers": {"X-Key": "key-of-www"}, "cookies": {"own": "cookie-of-www"}}}
    crawl(server.url("www.site.test"), scope__mode="domain", fetch__hosts=login)
    assert column(out, "select url from pages") == [server.url("www.site.test", path) for path in texts]
    assert not [hit for hit in server.hits if hit.host == "id.site.test" and "of-www" in str(hit.headers)]

    # A recrawl begins without cookies, so it is sent to the sibling again.
    texts["/news"] = "A great deal has happened since, and here is the whole long story of it."
    raycrawl.recrawl(out, settings={"fetch.hosts": login})
    assert rows(out, "select url from changes where event = 'updated'") == [(server.url("www.site.test", "/news"),)]
    assert column(
        out, "select count(*) from pages where checked_at > (select min(fetched_at) from fetches where round = 1)"
    ) == [2]
