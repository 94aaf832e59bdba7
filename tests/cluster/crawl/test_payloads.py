"""Whole crawls of requests that have a body."""

import json

import pytest

import raycrawl
from raycrawl.records.decisions import SeedAdded
from raycrawl.store.files.folder import Folder
from raycrawl.store.tables.writer import DecisionWriter
from raycrawl.web.http.payloads import FORM_TYPE, Payload, with_payload
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, begin, column, rows, run, run_process
from tests.support.processes import Crawl, family, send
from tests.support.server import hang, in_turn, page, redirect, response, robots

pytestmark = pytest.mark.cluster


def posts(server):
    return sorted((hit.host, hit.path, hit.body) for hit in server.hits if hit.method != "GET")


def queue_forms(out, server, *paths):
    """Begin a crawl in which a form is waiting for each path."""
    begin(out, [server.url("a.test")])
    urls = [with_payload(server.url("a.test", path), Payload("POST", FORM_TYPE, b"q=1", True)) for path in paths]
    decisions = DecisionWriter(Folder(out), 1, "forms")
    decisions.record(map(SeedAdded, urls))
    decisions.flush()
    return urls


def test_seeds_with_bodies_are_crawled_recrawled_explained_and_exported(crawl, server, out, tmp_path, monkeypatch):
    monkeypatch.setenv("API_KEY", secret := "s3cr3t&t0ken99")
    server.add(
        "a.test",
        {
            "/robots.txt": robots("User-agent: *\nDisallow: /closed$"),
            "/d/api": lambda hit, _: page("next#POST;;x", f"<p>{hit.body[:99].decode()}", headers={"ETag": '"1"'}),
            "/d/next": page(),
            "/old": redirect("/d/api", 307),
            "/away": redirect(server.url("b.test"), 308),
            "/done": redirect("/done#POST;;x", 303),
        },
    )
    long_query = "{" + "name " * 2000 + "}"
    bodies = {"/old": {"key": "${API_KEY}"}, "/away": "a", "/done": "b", "/closed": "c", "/x.pdf": "d"}
    seeds = [{"url": server.url("a.test", path), "body": body} for path, body in bodies.items()]
    seeds += [{"url": server.url("a.test", "/d/api"), "json": value} for value in ([1], {"query": long_query})]
    crawl(*seeds, scope__exclude=r"\.pdf$")

    key, query = b"key=s3cr3t%26t0ken99", b'{"query":"%s"}' % long_query.encode()
    sent = [("/away", b"a"), ("/d/api", b"[1]"), ("/d/api", key), ("/d/api", query), ("/done", b"b"), ("/old", key)]
    assert posts(server) == [("a.test", *each) for each in sent]
    assert {hit.headers["content-type"] for hit in server.hits if hit.body[:1] in (b"[", b"{")} == {"application/json"}
    assert {hit.path for hit in server.hits if hit.method == "GET"} >= {"/d/next", "/done"}
    assert rows(out, "select count(*) from fetches where method = 'POST'") == [(6,)]
    assert column(out, "select reason from skipped") == ["excluded", "robots"]
    assert column(out, "select outcome from fetches where url like '%/away#%'") == ["bad_redirect"]

    del server.hits[:]
    raycrawl.recrawl(out)
    revisits = [hit for hit in server.hits if hit.path == "/d/api"]
    assert sorted(hit.body for hit in revisits) == [b"[1]", key, query]
    assert not any("if-none-match" in hit.headers for hit in revisits)
    assert (
        secret[:6]
        not in str(rows(out, "from _fetches") + rows(out, "from _decisions")) + (out / "crawl.json").read_text()
    )

    [url] = column(out, "select url from pages where url like '%[1]'")
    assert json.loads(run("why", out, url, "--format", "json").stdout)["state"] == "fetched"
    assert run("export", out, "--warc", tmp_path / "warc").returncode == 0


def test_a_form_is_not_posted_by_a_retry_or_a_recrawl(crawl, server, out):
    server.add("a.test", {"/": page(), "/ok": page(), "/busy": in_turn(response(500), page()), "/cut": None})
    queue_forms(out, server, "/ok", "/busy", "/cut")
    crawl()
    crawl(retry_failed=True)
    raycrawl.recrawl(out)
    assert posts(server) == [("a.test", path, b"q=1") for path in ("/busy", "/cut", "/ok")]
    assert column(out, "select reason from urls where url like '%#%'") == ["connection_closed", "http_error", "ok"]


def test_a_form_is_not_posted_again_after_sigkill(server, out, tmp_path):
    server.add("a.test", {"/": page(), "/1": page(), "/2": hang, "/3": page()})
    urls = queue_forms(out, server, "/1", "/2", "/3")
    job = tmp_path / "job.yaml"
    job.write_text(
        json.dumps(ON_LOOPBACK | NO_DELAYS | {"out": str(out), "store.flush_interval": 600, "fetch.timeout": 8})
    )
    with Crawl(tmp_path / "log", job) as crawl:
        crawl.until(lambda: "/2" in server.paths("a.test"))
        send(family(crawl.process))
        crawl.end()
    run_process("crawl", job, "--retry-failed")
    assert posts(server) == [("a.test", path, b"q=1") for path in ("/1", "/2", "/3")]
    states = {url: rest for url, *rest in rows(out, "select url, state, reason from urls")}
    assert states[urls[1]] == ["failed", "answer_lost"]
    assert all(states[url][0] != "waiting" for url in urls)
