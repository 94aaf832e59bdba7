"""One contract for both transports, judged on what a visit reports."""

import gzip
import time

import pytest

from raycrawl.net.transports.transfer import request_headers
from tests.support.jobs import job
from tests.support.processes import free_port
from tests.support.server import Server, endless, hang, only_in_http1, page, redirect, response, then_close

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
B = b"<a href=/ok>k</a>"


def outcomes(fetches):
    return [fetch.result.outcome for fetch in fetches]


@pytest.mark.parametrize(
    ("get", "protocol"),
    [("curl", None), ("curl", "http/1.1"), ("curl", "h2"), ("requests", None), ("requests", "http/1.1")],
    indirect=["get"],
)
def test_compressed_responses_share_a_connection(get, server, tls_server, ca_file, protocol):
    server = tls_server(protocol) if protocol else server
    large = B * 3000
    packed = response(200, gzip.compress(large), {"Content-Encoding": "gzip"})
    server.add(
        "a.test", {"/gzip": packed, "/large": response(200, large), "/moved": redirect("/x"), "/empty": response()}
    )
    paths = ["/gzip", "/moved", "/missing", "/empty", "/large"]
    fetches = get(*(server.url("a.test", path) for path in paths), fetch__ca_file=ca_file)
    assert outcomes(fetches) == ["ok", "redirect", "http_error", "ok", "ok"]
    assert fetches[0].body == fetches[4].body == large
    assert {fetch.http_version for fetch in fetches} == {"2" if protocol == "h2" else "1.1"}
    assert server.paths("a.test") == paths
    assert len(server.connections) == 1
    assert server.hits[0].headers["accept-encoding"] == "gzip, deflate, br, zstd"


def test_certificates_are_verified(get, tls_server, ca_file):
    server = tls_server()
    assert outcomes(get(server.url("a.test"))) == ["tls_error"]
    assert outcomes(get(server.url("b.test"), fetch__ca_file=ca_file)) == ["tls_error"]
    assert server.hits == []


def test_the_path_and_query_are_sent_as_they_are(get, server):
    paths = ["/i.php?/topic/7/&z=1&a=2", "/svc?wsdl", "/b/X%252FY", "/%7eme/%2f", "/a?x[]=1|2", "/100%", "//x", "/q?"]
    get(*(server.url("a.test", path) for path in paths))
    assert server.paths("a.test") == paths


@pytest.mark.parametrize(
    ("route", "outcome", "body"),
    [
        (then_close(HEAD + b"\r\n" + B), "ok", B),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n11\r\n" + B + b"\r\n0\r\nX-Trailer: 1\r\n\r\n", "ok", B),
        (b"HTTP/1.1 100 Continue\r\n\r\n" + response(200, B), "ok", B),
        (then_close(b"HTTP/1.0 200\nContent-Type: text/html\n\n" + B), "ok", B),
        (response(200, B, {"X-Long": "x" * 20000}), "ok", B),
        (response(200, B, content_type=None), "ok", B),
        (response(200, B, content_type="image/png"), "ok", None),
        (endless(b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n", b"x" * 9999), "ok", None),
        (response(302, b"moved", {"Location": "/n", "Content-Encoding": "gzip"}), "redirect", None),
        (endless(b"HTTP/1.1 302 X\r\nLocation: /n\r\n\r\n", b"x" * 9999), "redirect", None),
        (redirect("ftp://a.test/"), "bad_redirect", None),
        (response(302), "bad_redirect", None),
        (then_close(HEAD + b"Content-Length: 500\r\n\r\n" + B), "incomplete", B),
        (then_close(HEAD + b"Transfer-Encoding: chunked\r\n\r\n11\r\n" + B + b"\r\n"), "incomplete", B),
        (response(200, gzip.compress(B)[:20], {"Content-Encoding": "gzip"}), "bad_compression", None),
        (then_close(b"SSH-2.0-OpenSSH\r\n\r\n"), "bad_response", None),
        (endless(HEAD, b"X-More: " + b"x" * 999 + b"\r\n"), "bad_response", None),
        (then_close(b""), "connection_closed", None),
        (hang, "timeout", None),
        (endless(HEAD, b"X", 0.05), "timeout", None),
        (endless(HEAD + b"\r\n", b" " * 9999), "too_large", b" " * 5000),
        (response(200, b" " * 5000), "ok", b" " * 5000),
        (response(200, gzip.compress(b" " * 10**6), {"Content-Encoding": "gzip"}), "too_large", b" " * 5000),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_response_comes_to_and_the_next_request_is_unharmed(get, server, route, outcome, body):
    server.add("a.test", {"/": route, "/next": page()})
    urls = server.url("a.test"), server.url("a.test", "/next")
    first, second = get(*urls, fetch__timeout=0.5, fetch__max_bytes=5000, politeness__delay=0.02)
    assert (first.result.outcome, first.body) == (outcome, body)
    assert second.title == "T"


def test_the_deadline_covers_a_body_that_trickles(get, server):
    server.add("a.test", {"/": endless(HEAD + b"\r\n", b"x", 0.05)})
    (fetch,) = get(server.url("a.test"), fetch__timeout=0.4)
    assert (fetch.result.outcome, fetch.result.status) == ("timeout", 200)


def test_a_request_dropped_on_a_kept_connection_is_not_resent(get, server):
    server.add("a.test", {"/": page(), "/drop": then_close(b"")})
    assert outcomes(get(server.url("a.test"), server.url("a.test", "/drop"))) == ["ok", "connection_closed"]
    assert server.paths("a.test") == ["/", "/drop"]


def test_a_refused_connection(get, server):
    server.stop()
    assert outcomes(get(server.url("a.test"))) == ["connect_error"]


def test_nothing_starts_after_the_lease_ends(get, server):
    get(server.url("a.test"), duration=0)
    assert server.hits == []
    get(server.url("a.test", "/1"), server.url("a.test", "/2"), duration=1, politeness__delay=1)
    assert server.paths("a.test") == ["/1"]


def test_only_the_proxy_of_the_job_is_used(get, server, monkeypatch):
    with Server() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy.url("127.0.0.1"))
        monkeypatch.setenv("no_proxy", "b.test")
        get(server.url("a.test"))
        assert (len(server.hits), proxy.hits) == (1, [])
        get(server.url("b.test", "/p"), fetch__proxy=proxy.url("127.0.0.1"))
        assert (len(server.hits), proxy.paths("b.test")) == (1, [server.url("b.test", "/p")])


def test_the_job_sets_headers(get, server):
    get(server.url("a.test"), fetch__headers={"accept-language": "es", "user-agent": "mine"})
    assert (server.hits[0].headers["accept-language"], server.hits[0].headers["user-agent"]) == ("es", "mine")


def test_a_process_that_stood_still_while_it_connected_sends_nothing(get, server, monkeypatch):
    monkeypatch.setattr("raycrawl.net.visit.monotonic", lambda real=time.monotonic: real() - 10)
    fetches = get(server.url("a.test"), fetch__timeout=5)
    assert (outcomes(fetches), server.hits) == (["connect_error"], [])


def test_a_failure_while_our_process_stood_still_is_not_held_against_the_page(get, server, monkeypatch):
    lost_time = []
    monkeypatch.setattr("raycrawl.net.visit.monotonic", lambda real=time.monotonic: real() + sum(lost_time))
    server.add("a.test", {"/": lambda hit, connection: lost_time.append(60)})
    assert outcomes(get(server.url("a.test"))) == ["interrupted"]


@pytest.mark.parametrize("earlier", [[], ["/any"]])
@pytest.mark.parametrize("get", ["curl"], indirect=True)
def test_a_server_that_requires_http1_gets_it(get, tls_server, ca_file, earlier):
    server = tls_server("h2", "http/1.1")
    server.add("a.test", {"/any": page(), "/": only_in_http1(page())})
    fetches = get(*(server.url("a.test", path) for path in [*earlier, "/"]), fetch__ca_file=ca_file)
    assert set(outcomes(fetches)) == {"ok"}
    assert [hit.protocol for hit in server.hits if hit.path == "/"] == ["h2", "http/1.1"]


@pytest.mark.parametrize("url", ["http://a.test/", "https://a.test/"])
def test_a_proxy_that_refuses_the_login_is_named(get, server, url):
    server.fallback = response(407, "no", {"Proxy-Authenticate": "Basic"})
    [fetch] = get(url, fetch__proxy=f"http://ann:wrong-4f9a1c@127.0.0.1:{server.port}")
    assert (fetch.result.outcome, "wrong" in str(fetch)) == ("proxy_error", False)
    assert f"the proxy 127.0.0.1:{server.port} refused the login (HTTP 407)" in fetch.result.error


@pytest.mark.parametrize("url", ["http://a.test/", "https://a.test/"])
def test_a_proxy_that_is_down_is_named(get, url):
    [fetch] = get(url, fetch__proxy=f"http://127.0.0.1:{(port := free_port())}")
    assert fetch.result.outcome == "proxy_error"
    assert f"cannot reach the proxy 127.0.0.1:{port}" in fetch.result.error


def test_a_host_that_the_proxy_cannot_reach_is_not_the_proxys_fault(get, server):
    server.fallback = response(502)
    [fetch] = get("https://a.test/", fetch__proxy=server.url("127.0.0.1"))
    assert fetch.result.outcome == "connect_error"


def test_the_proxys_own_header_goes_to_no_host(get, server):
    settings = {"fetch__proxy": server.url("127.0.0.1"), "fetch__headers": {"Proxy-Authorization": "Bearer k"}}
    get("http://a.test/", **settings)
    assert server.hits[0].headers["proxy-authorization"] == "Bearer k"
    assert "Proxy-Authorization" not in request_headers(job(**settings))


def test_a_route_is_sent_to_no_server_and_no_proxy(get, server):
    get(server.url("a.test", "/p?q#/route?id=1"))
    assert server.paths("a.test") == ["/p?q"]
    with Server() as proxy:
        get(server.url("b.test", "/p#!route"), fetch__proxy=proxy.url("127.0.0.1"))
        assert proxy.paths("b.test") == [server.url("b.test", "/p")]
