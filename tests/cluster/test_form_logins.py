import pytest

from raycrawl.store.files.folder import Folder
from tests.support.jobs import column
from tests.support.shop import PASSWORD, USER, Shop
from tests.support.stored_rows import resume_reader


@pytest.mark.cluster
def test_a_refused_login_waits_for_the_right_password(crawl, server, out, monkeypatch):
    server.fallback, origin = (shop := Shop()), f"http://shop.test:{server.port}"
    form = {"url": "/login", "fields": {"user": USER, "password": "${SHOP_PASSWORD}"}, "success": "a.account"}
    settings = {"fetch__hosts": {origin: {"form": form}}, "limits__max_depth": 0}

    def failures_for_a_new_shard():
        return [host.login_failure for hosts in resume_reader(Folder(str(out))).hosts() for host in hosts]

    monkeypatch.setenv("SHOP_PASSWORD", "not the password")
    summary = crawl(f"{origin}/account", **settings)
    assert (summary.ended, summary.waiting, shop.refusals) == ("hosts_set_aside", 1, 1)
    assert "the login was refused" in summary.problems[0]
    assert "the login was refused" in failures_for_a_new_shard()[0]

    monkeypatch.setenv("SHOP_PASSWORD", PASSWORD)
    assert crawl(f"{origin}/account", **settings).ended == "finished"
    assert (shop.refusals, shop.logins, failures_for_a_new_shard()) == (1, 1, [None])
    assert column(out, "select title from pages") == ["Your account"]
    post = next(hit for hit in server.hits if hit.method == "POST")
    assert (post.headers["referer"], post.headers["origin"]) == (f"{origin}/login", origin)
